//go:build faults && linux

package fault

import (
	"regexp"

	"github.com/playshard/playshard/test/faults/hosts"
)

// lowDiskBytes is too little for a node to accept growth, and enough that no write to a file fails.
const lowDiskBytes = 96 << 20

// diskFullPattern is what a node may say as it exits on a full disk.
var diskFullPattern = regexp.MustCompile(`no space left on device|disk.* full`)

func wipeLeader(in *injection) {
	n := in.claimLeader()
	in.Cluster.Logf("kill -9 and wipe %s", n)
	n.Kill()
	n.WipeData()
	in.undo = n.Start
}

// copyDataDir copies the directory of a stopped node, which then runs again and acknowledges more writes.
func copyDataDir(in *injection) {
	in.status = in.Cluster.WaitUntilHealthy()
	in.node = in.claimLeader()
	if in.Random.IntN(2) == 0 {
		in.Cluster.Logf("stop %s and copy its directory", in.node)
		in.node.Stop()
	} else {
		in.Cluster.Logf("kill -9 %s and copy its directory", in.node)
		in.node.Kill()
	}
	in.node.CopyData()
	in.node.Start()
	in.Cluster.WaitUntilHealthy()
	in.WaitForProgress()
}

func rollBackDataDir(in *injection) {
	in.Cluster.Logf("kill -9 %s and roll back its directory", in.node)
	in.node.Kill()
	in.node.RollBackData()
	in.undo = in.node.Start
}

func flipBitWhileStopped(in *injection) {
	n := in.claimLeader()
	in.Cluster.Logf("kill -9 %s", n)
	n.Kill()
	flipBit(in, n)
}

func flipBitWhileRunning(in *injection) { flipBit(in, in.claimLeader()) }

// flipBit ends with a restart, at which the node checks its files. Otherwise the damage could stay
// undetected until a later fault damages a second node.
func flipBit(in *injection, n *hosts.Node) {
	in.Cluster.Logf("flip %s on %s", n.FlipBit(in.Random), n)
	in.undo = func() {
		n.Kill()
		n.Start()
	}
}

func limitFreeSpace(in *injection, freeBytes int64) {
	n := in.claimLeader()
	in.Cluster.Logf("leave %d bytes free on the disk of %s", freeBytes, n)
	if freeBytes < lowDiskBytes {
		n.AllowExit(diskFullPattern)
	}
	disallowNodeFull := in.Traffic.AllowNodeFull()
	restoreSpace := n.LimitFreeSpace(freeBytes)
	in.poll = func() {
		if !n.IsRunning() {
			in.Cluster.Logf("start %s", n)
			n.Start()
		}
	}
	in.undo = func() {
		restoreSpace()
		in.poll()
	}
	in.finish = func() {
		in.WaitForProgress()
		n.AllowExit(nil)
		disallowNodeFull()
	}
}
