package memory

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestNewNodeGetsOnlyTheReplicasThatFit(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, LimitsOff: true, Node: func(i int, cfg *cluster.Config) {
		if i == 1 {
			cfg.MemoryLimit = 2 << 20
		}
	}})
	node{Cluster: c, store: pb.NewMemoryStoreClient(c.Conn(0))}.fillSortedMap(t, "large", 100, largeValue)
	c.AddNode()

	var status *pb.ClusterStatus
	var unreplicated []*pb.ClusterStatus_Group
	testutil.WaitUntilTrue(t, "no move is left", func() bool {
		var err error
		status, err = pb.NewControlClient(c.Conn(0)).GetClusterStatus(t.Context(), &pb.GetClusterStatusRequest{})
		unreplicated = slices.DeleteFunc(slices.Clone(status.GetGroups()), func(g *pb.ClusterStatus_Group) bool { return len(g.Replicas) == 2 })
		// The cluster is also balanced while n2 is a member that accepts no replicas yet.
		return err == nil && len(status.Groups[0].Replicas) == 2 && status.Balanced
	})
	require.Len(t, unreplicated, 1, "only the group that has the sorted map stays on n1: %v", status)
}
