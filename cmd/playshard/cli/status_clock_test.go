package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestStatusNamesNodesWhoseClocksAreWrong(t *testing.T) {
	lines := buildHealthLines(&pb.ClusterStatus{Healthy: true, Balanced: true, Nodes: []*pb.ClusterStatus_Node{
		{Name: "n1", ClockOffsetMs: 5000}, {Name: "n2", ClockOffsetMs: 7_200_000}, {Name: "n3", ClockOffsetMs: -6000},
	}})
	require.Equal(t, [][]string{
		{"The clock of node n2 is 2h0m0s ahead of the cluster time, so the node leads no group."},
		{"The clock of node n3 is 6s behind the cluster time, so the node leads no group."},
	}, lines[1:])
}
