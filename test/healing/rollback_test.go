package healing

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/node/replica/raftlog"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// copyDirectory stops a node, copies its directory and starts it. rollBack puts the copy back.
func (f *fixture) copyDirectory(node int) (rollBack func()) {
	copied := f.TempDir()
	f.Stop(node)
	require.NoError(f, os.CopyFS(copied, os.DirFS(f.Dir(node))))
	f.Restart(node)
	return func() {
		require.NoError(f, os.RemoveAll(f.Dir(node)))
		require.NoError(f, os.CopyFS(f.Dir(node), os.DirFS(copied)))
	}
}

func (f *fixture) readIncarnation(node int) string {
	identity, err := datadir.ReadIdentity(f.Dir(node))
	require.NoError(f, err)
	return identity.Incarnation
}

// setTerms sets the raft term of each replica on a stopped node.
func (f *fixture) setTerms(node int, term uint64) {
	store, err := raftlog.Open(vfs.Default, filepath.Join(f.Dir(node), "replicas", "logs"), "", slog.New(slog.DiscardHandler))
	require.NoError(f, err)
	for _, g := range f.readDirectory().Layout.Groups() {
		assert.NoError(f, store.Votes(g.Id).SetUint64([]byte("CurrentTerm"), term))
	}
	require.NoError(f, store.Close())
}

func TestRolledBackDirectoryDoesNotVote(t *testing.T) {
	t.Parallel()
	for name, startOrder := range map[string][]int{"the peer starts first": {1, 2}, "the copy starts first, twice": {2, 2, 1}} {
		t.Run(name, func(t *testing.T) {
			f := startCluster(t, clustertest.Config{})
			rollBack, incarnation := f.copyDirectory(2), f.readIncarnation(2)
			f.waitUntilReplicated(3)
			f.Stop(1)
			f.writeItems("acknowledged")
			f.writeEntries("acknowledged")
			f.crashNodes(0, 2)
			rollBack()
			for _, node := range startOrder {
				f.Restart(node)
			}
			f.entryNode = 1
			f.waitForStatus("no group serves", func(s *pb.ClusterStatus) bool {
				return needsRecovery(s) && !slices.ContainsFunc(s.Groups, func(g *pb.ClusterStatus_Group) bool {
					return !strings.Contains(g.Problem, "n3 lost its log")
				})
			})
			require.NotEqual(t, incarnation, f.readIncarnation(2))

			f.Restart(0)
			require.Empty(t, f.waitUntilReplicated(3).Losses)
			require.Equal(t, mapItemCount, f.countItems("acknowledged"))
			require.Equal(t, dataEntryCount, f.countEntries("acknowledged"))
			f.mustRun("check")
		})
	}
}

func TestUndetectableRollbackIsReportedWhenTheLostWritesReturn(t *testing.T) {
	f := startCluster(t, clustertest.Config{})
	f.Stop(1) // So n2 never observes the later start of n3.
	// Detection is certain only if the later writes have higher terms than the lost ones, however many elections there are.
	f.setTerms(1, 1000)
	rollBack := f.copyDirectory(2)
	f.writeEntries("lost")
	for universe := int64(2); universe < 22; universe++ { // The directory of n1 gets far ahead.
		f.createUniverse(universe)
	}
	f.crashNodes(0, 2)
	rollBack()
	f.Restart(1)
	f.Restart(2)
	f.entryNode = 1
	f.WaitHealthy()
	require.Zero(t, f.countEntries("lost"))
	f.writeEntries("later")
	f.createUniverse(99)

	f.Restart(0)
	f.waitForStatus("the losses are reported", func(s *pb.ClusterStatus) bool { return hasLoss(s, "coordinator") && hasLoss(s, "durable-0") })
	f.waitUntilReplicated(3)
	require.NotEmpty(t, f.listQuarantined())
	f.mustRun("check")
	f.writeEntries("after")
}

func TestReplicaWithWritesDiscardedByRecoveryIsQuarantined(t *testing.T) {
	f := startCluster(t, clustertest.Config{})
	f.Stop(2)
	f.writeEntries("only on n1")
	f.Crash(0)
	f.DeleteNodeData(1)
	f.Restart(2)
	f.Restart(1)
	f.entryNode = 2
	f.waitForRecoveryRequest(needsRecovery)
	f.mustRun("recover --yes")
	require.Zero(t, f.countEntries("only on n1"))

	f.Restart(0)
	f.waitUntilReplicated(3)
	require.True(t, slices.ContainsFunc(f.listQuarantined(), func(dir string) bool {
		return strings.Contains(dir, "durable-0") && strings.Contains(fmt.Sprint(readFiles(t, dir)), "only on n1")
	}))
}
