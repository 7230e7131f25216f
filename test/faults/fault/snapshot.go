//go:build faults && linux

package fault

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/hosts"
)

const (
	// largeKeyCount is how many values of the greatest size a snapshot holds, so that it takes a while to send.
	largeKeyCount = 4
	// maxLargeWriteCount values of that size are more than the 128 MB of log that a leader may keep for a follower,
	// and the 32 MB between two snapshots. It is a count because one write can take seconds on a busy machine.
	maxLargeWriteCount = 48
)

// laggingReplica is a replica of a durable group that has restarted, and needs more than the others' logs hold.
type laggingReplica struct {
	*injection
	groupID     string
	statusIndex int      // In a status, where the coordinator is first.
	stateDirs   []string // From before the snapshot.
}

// prepareSnapshot keeps the large values in their group until the round ends.
func prepareSnapshot(in *injection) {
	in.finish = in.SuspendMoves()
	in.Cluster.WaitUntilBalanced()
	in.Traffic.SetPlacement(in.Cluster.GetPlacement())
}

func killSnapshotReceiver(in *injection) {
	r := newLaggingReplica(in)
	r.interruptSnapshot(func() *hosts.Node { return r.node })
}

func killSnapshotSender(in *injection) {
	r := newLaggingReplica(in)
	r.interruptSnapshot(r.getLeader)
}

// newLaggingReplica kills a follower, and writes large values until the other replicas have truncated their logs.
func newLaggingReplica(in *injection) laggingReplica {
	group := in.pickGroup(in.status)
	var followers []*hosts.Node
	for _, name := range group.Replicas {
		if name != group.Leader {
			followers = append(followers, in.Cluster.GetNode(name))
		}
	}
	followers = shuffleList(in.Random, followers)
	r := laggingReplica{injection: in, groupID: group.Id, statusIndex: slices.Index(in.status.Groups, group)}
	r.node = followers[0]
	in.Cluster.Logf("kill -9 %s, and write until the log of %s is truncated", r.node, r.groupID)
	r.node.Kill()
	r.stateDirs = r.node.ListStateDirs(r.groupID)
	r.writeUntilTruncated(in.Cluster.GetNode(group.Leader), followers[1])
	return r
}

func (r laggingReplica) getLeader() (leader *hosts.Node) {
	r.Cluster.WaitUntil("a leader", func() error {
		name := r.Cluster.GetStatus().Groups[r.statusIndex].Leader
		if name == "" {
			return errors.New(r.groupID + " has none")
		}
		leader = r.Cluster.GetNode(name)
		return nil
	})
	return leader
}

// writeUntilTruncated returns once the log of each of nodes holds less than has been written meanwhile.
func (r laggingReplica) writeUntilTruncated(nodes ...*hosts.Node) {
	const randomBytes = (pb.MaxDataValueBytes/4 - 1) * 3
	content := make([]byte, randomBytes)
	_, _ = rand.Read(content) // It never fails.
	value := `"` + base64.StdEncoding.EncodeToString(content) + `"`
	for i := range maxLargeWriteCount {
		require.NoError(r.T, r.Traffic.SetUnrecorded(r.T.Context(), r.statusIndex-1, strconv.Itoa(i%largeKeyCount), value))
		if !slices.ContainsFunc(nodes, func(n *hosts.Node) bool { return n.GetLogBytes(r.groupID) >= float64(i*randomBytes) }) {
			r.Cluster.Logf("the logs of %s are truncated after %d writes", r.groupID, i+1)
			return
		}
	}
	r.T.Fatalf("a log of %s is not truncated after %d writes of %d bytes", r.groupID, maxLargeWriteCount, len(value))
}

// interruptSnapshot starts the replica, and kills a node as soon as the snapshot starts to arrive.
func (r laggingReplica) interruptSnapshot(getTarget func() *hosts.Node) {
	target := getTarget()
	r.Cluster.Logf("start %s", r.node)
	r.node.Start()
	for deadline := time.Now().Add(hosts.Timeout); slices.Equal(r.stateDirs, r.node.ListStateDirs(r.groupID)); time.Sleep(time.Millisecond) {
		require.True(r.T, time.Now().Before(deadline), "no snapshot reached %s", r.node)
	}
	target.Kill()
	r.Cluster.Logf("kill -9 %s, with %v on %s", target, r.node.ListStateDirs(r.groupID), r.node)
	target.Start()
	resumeMoves := r.finish
	r.finish = func() {
		r.verifySnapshot()
		resumeMoves()
	}
}

// verifySnapshot compares the replicas in this round, since a later fault may replace this one.
func (r laggingReplica) verifySnapshot() {
	r.Cluster.WaitUntil("the snapshot", func() error {
		if current := r.node.ListStateDirs(r.groupID); len(current) != 1 || slices.Equal(current, r.stateDirs) {
			return errors.New("it has not been installed")
		}
		return nil
	})
	r.Cluster.RunCommand("check")
}
