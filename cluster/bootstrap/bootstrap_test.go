package bootstrap

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/membership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// newConfig describes a node in path that has no join addresses and may create a cluster alone.
func newConfig(t *testing.T, path string) Config {
	dir, err := datadir.Open(path, "n1")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	logger := slog.New(slog.DiscardHandler)
	self := &peerv1.Member{Name: "n1", Incarnation: dir.Identity().Incarnation, ClusterId: dir.Identity().ClusterID, Founders: 1}
	return Config{
		Dir: dir, Members: membership.New(membership.Config{Self: self, Logger: logger}), Logger: logger,
		Shape:     planner.Shape{Partitions: 4, MemoryGroups: 1},
		AdminKey:  func() (string, error) { return "key", nil },
		WasCalled: func() bool { return false },
	}
}

func TestBootstrapCreatesClusterOnlyOnce(t *testing.T) {
	path := t.TempDir()
	var clusterIDs []string
	for range 2 {
		cfg := newConfig(t, path)
		b := New(cfg)
		require.NoError(t, b.BootstrapOrJoin(t.Context()))
		require.Equal(t, b.InitialDirectory().Layout.ClusterId, cfg.Members.Self().ClusterId)
		clusterIDs = append(clusterIDs, cfg.Dir.Identity().ClusterID)
		require.NoError(t, cfg.Dir.Close())
	}
	require.NotEmpty(t, clusterIDs[0])
	require.Equal(t, clusterIDs[0], clusterIDs[1])
}

func TestPossibleMemberWaitsBeforeBootstrap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, startedAt := newConfig(t, t.TempDir()), time.Now()
		cfg.MayBeUnlistedMember = true
		require.NoError(t, New(cfg).BootstrapOrJoin(t.Context()))
		require.Equal(t, bootstrapDelay, time.Since(startedAt))
	})
}

func TestNodeThatAClusterCallsNeverBootstraps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := newConfig(t, t.TempDir())
		cfg.WasCalled = func() bool { return true }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorContains(t, New(cfg).BootstrapOrJoin(ctx), "a cluster has a member of this name")
		require.Empty(t, cfg.Dir.Identity().ClusterID)
	})
}
