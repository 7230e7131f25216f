package replica_test

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// appendFunc sends an append from leader to a follower, and reports whether the follower accepted it.
type appendFunc func(leader string, term uint64, body *peerv1.RaftAppend) bool

// startFollower starts a replica without members, which starts no election.
func startFollower(t *testing.T) (*group, appendFunc) {
	g := startGroup(t, options{nodes: 1, joiners: 1})
	conn, err := grpc.NewClient("passthrough:///"+g.Nodes[0].Name, g.Dial()...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	stream, err := peerv1.NewRaftClient(conn).Exchange(t.Context())
	require.NoError(t, err)
	return g, func(leader string, term uint64, body *peerv1.RaftAppend) bool {
		require.NoError(t, stream.Send(&peerv1.RaftRequest{
			Group: groupName, From: leader + "/first", To: g.Nodes[0].ID.String(), Term: term, Body: &peerv1.RaftRequest_Append{Append: body},
		}))
		reply, err := stream.Recv()
		require.NoError(t, err)
		return reply.Success
	}
}

func newRaftEntry(term uint64, data string) *peerv1.RaftEntry {
	return &peerv1.RaftEntry{Term: term, Type: uint32(raft.LogCommand), Data: []byte(data)}
}

// A voter whose directory is rolled back forgets its vote, and so can elect a second leader in one term.
func TestReplicaDetectsSecondLeaderOfOneTerm(t *testing.T) {
	t.Parallel()
	g, sendAppend := startFollower(t)
	lost := &peerv1.RaftAppend{Entries: []*peerv1.RaftEntry{newRaftEntry(5, "lost")}}
	require.True(t, sendAppend("n2", 5, lost))
	require.True(t, sendAppend("n2", 5, lost), "a repeated append")
	require.False(t, g.replicas[0].Diverged())
	require.False(t, sendAppend("n3", 5, &peerv1.RaftAppend{Entries: []*peerv1.RaftEntry{newRaftEntry(5, "later")}}))
	require.True(t, g.replicas[0].Diverged())
}

func TestEntryOfLowerTermMayReplaceOnlyUncommittedEntries(t *testing.T) {
	t.Parallel()
	for name, commitIndex := range map[string]uint64{"uncommitted": 0, "committed": 2} {
		t.Run(name, func(t *testing.T) {
			g, sendAppend := startFollower(t)
			entries := []*peerv1.RaftEntry{newRaftEntry(5, "a"), newRaftEntry(5, "b")}
			require.True(t, sendAppend("n2", 5, &peerv1.RaftAppend{Entries: entries, CommitIndex: commitIndex}))
			waitUntil(t, "the committed entries", func() bool { return g.replicas[0].Stats().AppliedIndex == commitIndex })
			accepted := sendAppend("n3", 6, &peerv1.RaftAppend{Entries: []*peerv1.RaftEntry{newRaftEntry(4, "c")}})
			require.Equal(t, commitIndex == 0, accepted)
			require.Equal(t, !accepted, g.replicas[0].Diverged())
		})
	}
}
