package healing

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestFencingTokensRiseAcrossLostWritesAndARestore(t *testing.T) {
	t.Parallel()
	startSingleNode := func(configureNode func(int, *cluster.Config)) *fixture {
		return &fixture{T: t, Cluster: clustertest.Start(t, clustertest.Config{
			Nodes: 1, HeartbeatTimeout: time.Second,
			Node: func(i int, cfg *cluster.Config) { configureNode(i, cfg); cfg.MemoryGroups = 1 },
		})}
	}
	var last uint64
	acquireLock := func(f *fixture) {
		token := f.takeToken()
		require.Greater(t, token, last)
		last = token
	}
	m, file := newSimulatedHosts(), filepath.Join(t.TempDir(), "cluster.backup")
	old := startSingleNode(m.configureNode)
	acquireLock(old)
	old.mustRun("backup " + file)
	for range 2 {
		m.cutPowerAfter(old, func() { acquireLock(old) })
		old.Restart(0)
		acquireLock(old)
	}
	require.Len(t, old.waitUntilReplicated(1).Losses, 2)

	restored := startSingleNode(func(int, *cluster.Config) {})
	restored.mustRun("restore " + file)
	acquireLock(restored)
	restored.waitUntilReplicated(1)
	restored.recoverEmptyGroup("memory-0")
	acquireLock(restored)
}

// recoverEmptyGroup deletes the log of a single node's group, and runs `playshard recover`.
func (f *fixture) recoverEmptyGroup(groupID string) {
	f.Stop(0)
	require.NoError(f, os.RemoveAll(filepath.Join(f.Dir(0), "replicas", "logs", "groups", groupID)))
	f.Restart(0)
	f.waitForRecoveryRequest(func(s *pb.ClusterStatus) bool {
		return slices.ContainsFunc(s.Groups, func(g *pb.ClusterStatus_Group) bool { return strings.Contains(g.Problem, "playshard recover") })
	})
	f.mustRun("recover --yes")
}

// takeToken acquires and releases the lock "k", and returns its fencing token.
func (f *fixture) takeToken() uint64 {
	locks := client.NewLocks(f.dialClient(), "locks")
	lease, err := locks.Take(f.Context(), "k")
	require.NoError(f, err)
	require.NoError(f, locks.Release(f.Context(), "k", lease.Token))
	return lease.Token
}

func TestFencingTokensRiseWhenRecoveryLosesMovedPartition(t *testing.T) {
	f := startMovingCluster(t, clustertest.Config{})
	moved := partition.Of(4, clustertest.Universe, pb.Scope_LIVE, pb.Kind_HASH_MAP, "locks", "k")
	source, target := findOwner(f.waitUntilReplicated(1), moved), "memory-0"
	if source == target {
		target = "memory-1"
	}
	f.recoverEmptyGroup(source) // The target's next epoch is then no higher than the source's.
	f.mustRun(fmt.Sprintf("partition move %d %s", moved, target))
	lostToken := f.takeToken()
	f.recoverEmptyGroup(target)
	require.Greater(t, f.takeToken(), lostToken)
}

func TestGroupThatRecoveredCoordinatorLacksIsQuarantined(t *testing.T) {
	if testing.Short() {
		t.Skip("TestRecoveredCoordinatorKeepsChangesMissingFromLog recovers a coordinator with fewer steps")
	}
	f := startCluster(t, clustertest.Config{DurableGroups: 1, Node: func(i int, cfg *cluster.Config) {
		if cfg.Partitions, cfg.MemoryGroups = 2, 1; i == 3 {
			cfg.MemoryGroups = 2
		}
	}})
	f.Stop(2)
	f.AddNode()
	f.waitForFailover()
	f.mustRun("node remove n3")
	require.Len(t, f.waitUntilReplicated(3).Groups, 4)
	f.crashNodes(0, 1, 3)

	f.entryNode = 2
	f.Restart(2)
	f.waitForRecoveryRequest(needsRecovery)
	f.mustRun("recover --yes")
	require.Greater(t, f.takeToken()>>memstore.EpochShift, uint64(16), "the lost layouts may have re-formed the group")
	f.mustRun("node remove n1")
	f.mustRun("node remove n2")
	f.Restart(3) // Its flag adds another memory-1.
	testutil.WaitUntilTrue(t, "the first memory-1 is in quarantine", func() bool {
		logs, _ := filepath.Glob(filepath.Join(f.Dir(3), "replicas", "quarantine", "memory-1", "*", "log"))
		return len(logs) > 0
	})
	f.waitUntilReplicated(2)
	require.DirExists(t, filepath.Join(f.Dir(3), "replicas", "quarantine", "memory-1"))
}
