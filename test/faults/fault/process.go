//go:build faults && linux

package fault

import (
	"context"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/faults/hosts"
)

const minNodes = 3

func killLeader(in *injection) {
	n := in.claimLeader()
	in.Cluster.Logf("kill -9 %s", n)
	n.Kill()
	in.undo = n.Start
}

func killAllNodes(in *injection) { killNodes(in, in.Cluster.GetNodes()) }

func killSeveralNodes(in *injection) {
	nodes := shuffleList(in.Random, in.Cluster.GetNodes())
	killNodes(in, nodes[:2+in.Random.IntN(len(nodes)-2)])
}

// killNodes leaves a node that another fault has claimed for that fault to start.
func killNodes(in *injection, nodes []*hosts.Node) {
	in.Cluster.Logf("kill -9 %v", nodes)
	hosts.KillNodes(nodes...)
	in.undo = func() {
		for _, n := range nodes {
			if !slices.Contains(in.claimed, n) {
				n.Start()
			}
		}
	}
}

func stopLeader(in *injection) {
	n := in.claimLeader()
	in.Cluster.Logf("stop %s", n)
	n.Stop()
	in.undo = n.Start
}

func pauseLeader(in *injection) {
	n := in.claimLeader()
	in.Cluster.Logf("pause %s", n)
	n.Pause()
	in.undo = func() {
		if n.IsRunning() {
			n.Resume()
		} else {
			n.Start()
		}
	}
}

func injectStaleWrites(in *injection) {
	n := in.pickNodeExcept()
	live := in.pickNodeExcept(n)
	in.Cluster.Logf("pause %s with writes that are retried through %s", n, live)
	ctx, cancel := context.WithTimeout(in.T.Context(), hosts.Timeout)
	defer cancel()
	n.Pause()
	require.NoError(in.T, in.Traffic.SendStaleWrites(ctx, n.Conn, live.Conn, n.Resume))
}

// prepareJoin removes a node if there is no spare host.
func prepareJoin(in *injection) {
	if len(in.Cluster.GetNodes()) == hosts.MaxNodes {
		n := in.pickNodeExcept()
		in.Cluster.Logf("drain and remove %s, to free its host", n)
		in.Cluster.RemoveNode(n)
		in.WaitUntilBalanced()
	}
}

func joinNode(in *injection) {
	in.Cluster.Logf("join %s", in.Cluster.JoinNode())
	in.finish = func() { in.WaitUntilBalanced() }
}

// prepareDrain adds a node if the replicas would have nowhere to go.
func prepareDrain(in *injection) {
	if len(in.Cluster.GetNodes()) == minNodes {
		in.Cluster.Logf("join %s, to take the replicas", in.Cluster.JoinNode())
		in.WaitUntilBalanced()
	}
}

func drainLeader(in *injection) {
	n := in.pickLeader()
	in.Cluster.Logf("drain %s", n)
	in.Cluster.StartDrain(n)
	in.finish = func() {
		in.Cluster.Logf("remove %s", n)
		in.Cluster.RemoveNode(n)
		in.WaitUntilBalanced()
	}
}
