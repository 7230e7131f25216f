package coordinator

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/node/replica"
)

func newReplicaIDs(count int) (ids []replica.ID) {
	for i := range count {
		ids = append(ids, replica.ID{Node: fmt.Sprint("n", count-i), Incarnation: "first"})
	}
	return ids
}

func TestInitialDirectoryBalancesLeadersAndPartitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, groups := rapid.IntRange(1, 9).Draw(t, "nodes"), rapid.IntRange(1, 12).Draw(t, "groups")
		layout := NewInitialDirectory(newReplicaIDs(nodes), planner.Shape{Partitions: rapid.IntRange(groups, 256).Draw(t, "partitions"), MemoryGroups: groups}, "secret").Layout
		requireEven := func(counts []int) { require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1, counts) }

		leads := make([]int, nodes)
		for _, group := range append(slices.Clone(layout.MemoryGroups), layout.Coordinator) {
			leads[slices.Index(layout.Nodes, group.PreferredLeader)]++
			requireEven(leads)
			hosts := map[string]bool{}
			for _, r := range group.Replicas {
				hosts[r.Node] = true
			}
			require.Len(t, hosts, min(3, nodes))
			require.Contains(t, slices.Collect(maps.Keys(hosts)), group.PreferredLeader)
		}

		partitions := make([]int, groups)
		for _, group := range layout.PartitionGroups {
			partitions[group]++
		}
		requireEven(partitions)
		require.True(t, slices.IsSorted(layout.PartitionGroups))
	})
}

func TestInitialDirectoryStoresOnlyAdminKeyHash(t *testing.T) {
	directory := NewInitialDirectory(newReplicaIDs(3), planner.Shape{Partitions: 64, MemoryGroups: 3}, "open-sesame")
	hash := sha256.Sum256([]byte("open-sesame"))
	require.Equal(t, hash[:], directory.Keys[0].SecretSha256)
	require.True(t, directory.Keys[0].Key.Admin)
	require.NotContains(t, directory.String(), "open-sesame")
}
