package recovery

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/playshard/playshard/cluster/coordinator"
	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// fakeCluster has two nodes and a coordinator without a leader. Only the replica on n1 runs.
type fakeCluster struct {
	grpc.ClientConnInterface
	directory *peerv1.Directory
	reports   map[string]*peerv1.NodeReport
	sent      map[string]*peerv1.Directory
	// electedAt is the earliest time at which a new epoch has a leader.
	electedAt time.Time
}

func (c *fakeCluster) Invoke(context.Context, string, any, any, ...grpc.CallOption) error {
	if len(c.sent) > 0 && !time.Now().Before(c.electedAt) {
		return nil
	}
	return pb.Unavailablef("no leader")
}

func (c *fakeCluster) GetReport(_ context.Context, node string) *peerv1.NodeReport {
	return c.reports[node]
}

func (c *fakeCluster) GetDirectory(context.Context, string) (*peerv1.Directory, error) {
	return c.directory, nil
}

func (c *fakeCluster) SendDirectory(_ context.Context, node string, directory *peerv1.Directory) error {
	c.sent[node] = directory
	return nil
}

// newRecovery returns the QuorumRecovery of n1, while n2 is down.
func newRecovery() (*QuorumRecovery, *fakeCluster) {
	ids := []replica.ID{{Node: "n1", Incarnation: "a"}, {Node: "n2", Incarnation: "b"}}
	c := &fakeCluster{directory: coordinator.NewInitialDirectory(ids, planner.Shape{Partitions: 4, MemoryGroups: 1}, "key"), sent: map[string]*peerv1.Directory{}}
	c.reports = map[string]*peerv1.NodeReport{"n1": {Name: "n1", Incarnation: "a", Replicas: map[string]*peerv1.ReplicaReport{
		coordinator.GroupID: {Condition: peerv1.ReplicaReport_RUNNING, Incarnation: "a", LastIndex: 7, Voters: []string{"a", "b"}},
	}}}
	return &QuorumRecovery{
		Node: "n1", Coordinator: c, Peers: c, Now: time.Now, Logger: slog.New(slog.DiscardHandler),
		Directories: dircache.New(c.directory, func(*peerv1.Directory) error { return nil }),
		Members:     func() []*peerv1.Member { return []*peerv1.Member{{Name: "n1"}, {Name: "n2"}} },
	}, c
}

func TestRunStartsNextEpochOnlyWhenNoWriteCanBeLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newRecovery()
		runForOneMinute := func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r.Run(ctx)
		}
		runForOneMinute()
		require.Empty(t, c.sent, "n2 may return with its log")

		c.reports["n2"] = &peerv1.NodeReport{Name: "n2", Incarnation: "wiped", Replicas: map[string]*peerv1.ReplicaReport{coordinator.GroupID: {}}}
		runForOneMinute()
		require.Contains(t, c.sent, "n1")
		require.EqualValues(t, 1, c.sent["n1"].Layout.Coordinator.Epoch)
		require.Empty(t, c.sent["n1"].Layout.Losses)
	})
}

func TestStatusWithoutLeaderUsesReportsAndLatestDirectory(t *testing.T) {
	r, c := newRecovery()
	c.directory = c.directory.CloneVT()
	c.directory.Version, c.reports["n1"].DirectoryVersion = 9, 9
	status, err := pb.NewControlClient(r).GetClusterStatus(t.Context(), &pb.GetClusterStatusRequest{})
	require.NoError(t, err)
	require.False(t, status.Healthy)
	require.Equal(t, "down", status.Nodes[1].State)
	require.EqualValues(t, 9, r.Directories.Latest().Version)
}

func TestRecoverStartsNextEpochOnlyIfCoordinatorIsNamed(t *testing.T) {
	r, c := newRecovery()
	control := pb.NewControlClient(r)
	listed, err := control.Recover(t.Context(), &pb.RecoverRequest{})
	require.NoError(t, err)
	require.Equal(t, coordinator.GroupID, listed.Groups[0].Id)
	_, err = control.Recover(t.Context(), &pb.RecoverRequest{Groups: []string{"memory-0"}})
	require.ErrorContains(t, err, "must be among the groups")
	require.Empty(t, c.sent)

	recovered, err := control.Recover(t.Context(), &pb.RecoverRequest{Groups: []string{coordinator.GroupID}})
	require.NoError(t, err)
	require.Equal(t, "n1", recovered.Groups[0].Source)
	require.Contains(t, c.sent, "n1")
}

func TestRecoverWaitsForSlowStartOfNextEpoch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newRecovery()
		c.electedAt = time.Now().Add(newEpochTimeout / 2)
		_, err := pb.NewControlClient(r).Recover(t.Context(), &pb.RecoverRequest{Groups: []string{coordinator.GroupID}})
		require.NoError(t, err)

		r, c = newRecovery()
		c.electedAt = time.Now().Add(2 * newEpochTimeout)
		_, err = pb.NewControlClient(r).Recover(t.Context(), &pb.RecoverRequest{Groups: []string{coordinator.GroupID}})
		require.ErrorContains(t, err, "no leader")
	})
}
