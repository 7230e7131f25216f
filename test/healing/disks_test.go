package healing

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// corruptReplicas overwrites the middle of the tables and write-ahead logs under a node's replicas.
func (f *fixture) corruptReplicas(node int) {
	f.Helper()
	damaged := 0
	require.NoError(f, filepath.WalkDir(filepath.Join(f.Dir(node), "replicas"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".sst") && !strings.HasSuffix(path, ".log") {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		copy(content[len(content)/2:], bytes.Repeat([]byte{0xA5}, 64))
		damaged++
		return os.WriteFile(path, content, 0o600)
	}))
	require.Positive(f, damaged)
}

func TestNodeWithLostLogsRejoinsWithNewIDs(t *testing.T) {
	t.Parallel()
	losses := map[string]func(*fixture){
		"wiped":   func(f *fixture) { f.DeleteNodeData(0) },
		"corrupt": func(f *fixture) { f.Stop(0); f.corruptReplicas(0) },
		"deleted": func(f *fixture) { f.Stop(0); require.NoError(f, os.RemoveAll(filepath.Join(f.Dir(0), "replicas"))) },
	}
	for _, c := range []struct {
		loss  string
		nodes int
	}{{"wiped", 3}, {"corrupt", 3}, {"deleted", 3}, {"wiped", 2}, {"corrupt", 2}} {
		t.Run(fmt.Sprintf("%s, one of %d", c.loss, c.nodes), func(t *testing.T) {
			f := startCluster(t, clustertest.Config{Nodes: c.nodes})
			f.entryNode = 1
			f.writeItems("before")
			f.writeEntries("before")
			old := f.getIncarnations("n1")
			losses[c.loss](f)
			f.Restart(0)
			if c.nodes == 2 {
				f.waitForRecoveryRequest(onlyDurableNeedsRecovery)
				require.Regexp(t, `durable-0 +n2 +nothing`, f.mustRun("recover --yes"))
			}
			require.Empty(t, f.waitUntilReplicated(c.nodes).Losses)
			for group, id := range f.getIncarnations("n1") {
				assert.NotEqual(t, old[group], id, group)
			}
			if c.nodes == 3 {
				f.DeleteNodeData(1) // The new replicas must now carry the groups.
			}
			require.Equal(t, mapItemCount, f.countItems("before"))
			require.Equal(t, dataEntryCount, f.countEntries("before"))
			f.writeItems("after")
			f.writeEntries("after")
		})
	}
}

func TestOnlyTheReplicaWithACorruptSnapshotIsReplaced(t *testing.T) {
	const snapshotBytes, valueBytes = 1 << 20, 32_000
	f := startCluster(t, clustertest.Config{LimitsOff: true, Node: func(_ int, cfg *cluster.Config) { cfg.SnapshotBytes = snapshotBytes }})
	f.writeItems("before")
	listSnapshots := func() []string {
		files, err := filepath.Glob(filepath.Join(f.Dir(2), "replicas", "groups", "*", "snapshots", "*[0-9]", "state.bin"))
		require.NoError(t, err)
		return files
	}
	large, value := client.NewHashMap[string](f.dialClient(), "large"), strings.Repeat("x", valueBytes)
	for range snapshotBytes/valueBytes + 1 {
		_, err := large.Set(t.Context(), "one key", value)
		require.NoError(t, err)
	}
	testutil.WaitUntilTrue(t, "n3 has a snapshot", func() bool { return len(listSnapshots()) > 0 })
	old := f.getIncarnations("n3")
	f.Stop(2)
	snapshot := listSnapshots()[0]
	require.NoError(t, os.WriteFile(snapshot, []byte("rot"), 0o600))
	f.Restart(2)

	require.Empty(t, f.waitUntilReplicated(3).Losses)
	for group, id := range f.getIncarnations("n3") {
		assert.Equal(t, strings.Contains(snapshot, filepath.Join("groups", group)), id != old[group], group)
	}
	f.DeleteNodeData(0)
	require.Equal(t, mapItemCount, f.countItems("before"))
}

// appendTornRecord leaves the start of a record at the end of a memory group's log.
func (m *simulatedHosts) appendTornRecord(f *fixture, node int) {
	disk, dir := m.disks[node], filepath.Join(f.Dir(node), "replicas", "logs", "groups", "memory-0")
	names, err := disk.List(dir)
	require.NoError(f, err)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") })
	file, err := disk.OpenReadWrite(filepath.Join(dir, slices.Max(names)), vfs.WriteCategoryUnspecified)
	require.NoError(f, err)
	defer file.Close()
	info, err := file.Stat()
	require.NoError(f, err)
	_, err = file.WriteAt([]byte{0x12, 0x34, 0x56, 0x78, 0xFF}, info.Size())
	require.NoError(f, err)
}

func TestKilledProcessKeepsReplicas(t *testing.T) {
	m := newSimulatedHosts()
	f := startCluster(t, clustertest.Config{Node: m.configureNode})
	f.writeItems("before")
	old := f.getIncarnations("n1")
	m.killProcesses(f, 0, 1, 2)
	m.appendTornRecord(f, 0)
	for node := range 3 {
		f.Restart(node)
	}
	require.Empty(t, f.waitUntilReplicated(3).Losses)
	require.Equal(t, old, f.getIncarnations("n1"))
	require.Equal(t, mapItemCount, f.countItems("before"))
}

func needsRecovery(status *pb.ClusterStatus) bool {
	for _, g := range status.Groups {
		if !strings.Contains(g.Problem, "playshard recover") {
			return false
		}
	}
	return !status.Healthy
}

func TestLossOfDiskMajorityRequiresManualRecovery(t *testing.T) {
	t.Parallel()
	for name, back := range map[string]bool{"the nodes are back empty": true, "the nodes stay down": false} {
		t.Run(name, func(t *testing.T) {
			f := startCluster(t, clustertest.Config{})
			f.entryNode = 2
			require.Contains(t, f.mustRun("recover"), "No group needs")
			f.writeItems("before")
			f.writeEntries("before")
			f.Restart(2)
			f.waitUntilReplicated(3) // It has caught up, so it has every item.
			version := f.readDirectory().Version
			f.DeleteNodeData(0)
			f.DeleteNodeData(1)
			if back {
				f.Restart(0)
				f.Restart(1)
				f.entryNode = 0
			}
			f.waitForRecoveryRequest(needsRecovery)

			_, prompt, exit := f.runCommand("no\n", "recover")
			require.NotZero(t, exit)
			require.Regexp(t, `memory-1 +n3 +every write that had not reached`, prompt)
			require.Contains(t, f.mustRun("status"), "playshard recover")

			_, prompt, exit = f.runCommand("yes\n", "recover")
			require.Zero(t, exit, prompt)
			nodes := 3
			if !back {
				f.mustRun("node remove n1")
				f.mustRun("node remove n2")
				nodes = 1
			}
			require.Len(t, f.waitUntilReplicated(nodes).Losses, 5)
			require.Greater(t, f.readDirectory().Version, version)
			require.Equal(t, mapItemCount, f.countItems("before"))
			require.Equal(t, dataEntryCount, f.countEntries("before"))
			f.writeItems("after")
			f.writeEntries("after")
		})
	}
}

func TestSingleNodeRecoversFromDirectoryFile(t *testing.T) {
	f := startCluster(t, clustertest.Config{Nodes: 1})
	f.writeItems("before")
	f.Stop(0)
	require.NoError(t, os.RemoveAll(filepath.Join(f.Dir(0), "replicas")))
	f.Restart(0)
	f.waitForRecoveryRequest(needsRecovery)
	require.Contains(t, f.mustRun("recover --yes"), "all of the group's data")
	f.waitUntilReplicated(1)
	require.Zero(t, f.countItems("before"))
	f.writeItems("after") // The key, the universe and its quota are back.

	f.flushUniverse()
	require.Zero(t, f.countItems("after"))
}

func TestRecoveredCoordinatorKeepsChangesMissingFromLog(t *testing.T) {
	f := startCluster(t, clustertest.Config{})
	f.Stop(2)
	f.writeItems("flushed")
	f.createUniverse(2)
	f.flushUniverse()
	f.entryNode = f.AddNode() // No replica moves to it while n3 is down.
	f.waitForStatus("n4 is a member, and so has the latest directory", func(s *pb.ClusterStatus) bool { return len(s.Nodes) == 4 && s.Nodes[3].State == "up" })
	f.DeleteNodeData(0)
	f.DeleteNodeData(1)
	f.Restart(2)
	f.waitForRecoveryRequest(func(s *pb.ClusterStatus) bool { return strings.Contains(s.Groups[0].Problem, "playshard recover") })
	f.mustRun("recover --yes")
	f.waitForStatus("every group serves", isServing)
	f.mustRun("universe show 2")

	f.writeItems("after")
	f.flushUniverse() // Its generation must be above that of the flush which the new log never saw.
	require.Zero(t, f.countItems("after"))
}

func TestOldReplicasAreKeptWhileRecoveredGroupHasOneReplica(t *testing.T) {
	f := startCluster(t, clustertest.Config{})
	f.entryNode = 2
	f.writeItems("before")
	f.Restart(0)
	f.waitUntilReplicated(3) // It has caught up, so it has every item.
	f.Crash(0)
	f.DeleteNodeData(1)
	f.waitForRecoveryRequest(needsRecovery)
	f.mustRun("recover --yes")
	f.mustRun("node drain n1") // So the groups stay on n3 alone when it is back.
	f.Restart(0)
	f.waitForStatus("n1 has acted on the new layout", func(s *pb.ClusterStatus) bool { return s.Nodes[0].State == "up" && s.Balanced })

	f.entryNode = 0
	f.DeleteNodeData(2)
	f.Restart(2)
	f.waitForRecoveryRequest(needsRecovery)
	f.mustRun("recover --yes")
	require.Equal(t, mapItemCount, f.countItems("before"))
}
