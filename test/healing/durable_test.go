package healing

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// dataEntryCount is enough to reach two durable groups.
const dataEntryCount = 8

// writeEntries writes dataEntryCount entries to store.
func (f *fixture) writeEntries(store string) {
	f.Helper()
	s := client.NewDataStore[int](f.dialClient(), store)
	for i := range dataEntryCount {
		_, err := s.Set(f.Context(), strconv.Itoa(i), i)
		require.NoError(f, err)
	}
}

// countEntries returns how many of the entries that writeEntries wrote are in store.
func (f *fixture) countEntries(store string) (count int) {
	f.Helper()
	s := client.NewDataStore[int](f.dialClient(), store)
	for i := range dataEntryCount {
		value, found, err := s.Get(f.Context(), strconv.Itoa(i))
		require.NoError(f, err)
		if found {
			require.Equal(f, i, value)
			count++
		}
	}
	return count
}

func TestRecoveredDurableGroupReappliesMissedDeletion(t *testing.T) {
	f := startCluster(t, clustertest.Config{Nodes: 5, DurableGroups: 1, Node: func(_ int, cfg *cluster.Config) { cfg.MemoryGroups = 1 }})
	require.Equal(t, []string{"n5", "n1", "n2"}, f.readDirectory().Layout.DurableGroups[0].Nodes(), "the other groups can do without n1 and n5")
	f.entryNode = 2
	f.writeEntries("erased")
	f.mustRun("check") // Every replica has the entries.
	f.Stop(1)
	f.mustRun("universe delete 1")
	f.createUniverse(clustertest.Universe)
	f.DeleteNodeData(0)
	f.DeleteNodeData(4)
	f.Restart(1)
	f.waitForRecoveryRequest(onlyDurableNeedsRecovery)
	require.Regexp(t, `durable-0 +n2 +every write that had not reached`, f.mustRun("recover --yes"))
	require.Zero(t, f.countEntries("erased"))
	f.writeEntries("after")
}

func onlyDurableNeedsRecovery(status *pb.ClusterStatus) bool {
	last := len(status.Groups) - 1
	return isServing(&pb.ClusterStatus{Groups: status.Groups[:last]}) && needsRecovery(&pb.ClusterStatus{Groups: status.Groups[last:]})
}
