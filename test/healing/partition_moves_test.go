package healing

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func configurePartitions(count int) func(int, *cluster.Config) {
	return func(_ int, cfg *cluster.Config) { cfg.Partitions = count }
}

// findOwner returns the id of the group that has a partition.
func findOwner(status *pb.ClusterStatus, partition uint32) string {
	return status.Groups[slices.IndexFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool { return slices.Contains(g.Partitions, partition) })].Id
}

// startMoving moves the partitions of a cluster that has 4 of each kind and 2 groups of each, until stop is called.
func (f *fixture) startMoving() (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	control := f.newControlClient()
	var wg sync.WaitGroup
	var moveCount atomic.Uint32
	wg.Go(func() {
		for ctx.Err() == nil {
			partition, round := moveCount.Load()%8, moveCount.Load()/8
			group := fmt.Sprintf("%s-%d", []string{"memory", "durable"}[partition/4], (round+partition)%2)
			if _, err := control.MovePartition(ctx, &pb.MovePartitionRequest{Partition: partition, Group: group}); err == nil {
				moveCount.Add(1)
			} else if ctx.Err() == nil && !assert.True(f, pb.ErrorFrom(err).Retryable(), err) {
				return
			}
		}
	})
	f.Cleanup(wg.Wait)
	return func() {
		testutil.WaitUntilTrue(f, "every partition has moved", func() bool { return moveCount.Load() >= 16 || f.Failed() })
		cancel()
		wg.Wait()
	}
}

func startMovingCluster(t *testing.T, cfg clustertest.Config) *fixture {
	cfg.Nodes, cfg.DurableGroups = 1, 2
	cfg.Node = func(_ int, cfg *cluster.Config) { cfg.Partitions, cfg.MemoryGroups = 4, 2 }
	f := startCluster(t, cfg)
	f.mustRun("balancer pause")
	return f
}

func TestOperatorMovesPartitionsAndPausesBalancer(t *testing.T) {
	f := startMovingCluster(t, clustertest.Config{})
	f.writeItems("before")
	f.writeEntries("before")
	f.requireFails("partition move 8 memory-0", "must be from 0 to 7")
	f.requireFails("partition move one memory-0", "must be a partition's number")
	f.requireFails("partition move 0 memory-2", `no memory or durable group named "memory-2"`)
	f.requireFails("partition move 0 durable-0", "memory groups hold the partitions below 4")
	for _, line := range []string{"0 memory-1", "1 memory-1", "1 memory-1", "4 durable-1"} {
		f.mustRun("partition move " + line)
	}
	require.Regexp(t, `(?s)balancer is paused.*memory-1 +n1 +n1 +0-3\n.*durable-1 +n1 +n1 +4, ?6-7\n`, f.mustRun("status"))
	require.Contains(t, f.scrapeMetrics(), `playshard_partition_owner{group="durable-1",partition="4"} 1`)
	require.Equal(t, []int{mapItemCount, dataEntryCount}, []int{f.countItems("before"), f.countEntries("before")})

	f.mustRun("balancer resume")
	for _, g := range f.waitUntilReplicated(1).Groups[1:] {
		require.Len(t, g.Partitions, 2, g.Id)
	}
	require.Equal(t, []int{mapItemCount, dataEntryCount}, []int{f.countItems("before"), f.countEntries("before")})
}

func TestWholeClusterOperationsAreRightWhilePartitionsMove(t *testing.T) {
	f := startMovingCluster(t, clustertest.Config{})
	stop := f.startMoving()
	for range 3 {
		f.writeItems("flushed")
		f.flushUniverse()
		require.Zero(t, f.countItems("flushed"))
	}
	f.writeItems("kept")
	f.writeEntries("kept")
	file := filepath.Join(t.TempDir(), "cluster.backup")
	f.mustRun("check")
	f.mustRun("backup " + file)

	f.mustRun("universe delete 1")
	f.createUniverse(clustertest.Universe)
	require.Zero(t, f.countItems("kept")+f.countEntries("kept"))

	f.mustRun("restore " + file)
	require.Equal(t, []int{mapItemCount, dataEntryCount}, []int{f.countItems("kept"), f.countEntries("kept")})
	f.mustRun("check")
	stop()
}

func TestMemoryQuotaIsExactWhilePartitionsMove(t *testing.T) {
	const expectedCount = 150
	f := startMovingCluster(t, clustertest.Config{Overrides: &pb.Limits{MemoryQuotaBytes: new(int64(itemBytes * expectedCount))}})
	stop := f.startMoving()
	m := client.NewHashMap[string](f.dialClient(), "quota")
	setItem := func(index int) error {
		_, err := m.Set(t.Context(), fmt.Sprintf("%04d", index), strings.Repeat("x", itemBytes-len(`0000""`)))
		return err
	}
	for index := range expectedCount {
		require.NoError(t, setItem(index), index)
	}
	for index := range 50 {
		require.ErrorIs(t, setItem(expectedCount+index), client.ErrTotalMemoryOverLimit)
	}
	stop()
	require.ErrorIs(t, setItem(expectedCount), client.ErrTotalMemoryOverLimit)
	f.mustRun("check")
}

// driverStopper is a log handler that ends the goroutine which has logged a step of a move, so that no later step runs.
type driverStopper struct {
	slog.Handler
	step    string
	stopped chan struct{}
}

func (driverStopper) Enabled(context.Context, slog.Level) bool { return true }

func (s driverStopper) WithAttrs([]slog.Attr) slog.Handler { return s }

func (s driverStopper) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "change" && strings.HasSuffix(attr.Value.String(), ": "+s.step) {
			close(s.stopped)
			runtime.Goexit()
		}
	}
	return nil
}

func TestPowerLossAtEachStepOfAMoveLosesNothing(t *testing.T) {
	t.Parallel()
	for step, isCommitted := range map[string]bool{"freezing": false, "activating": true, "releasing": true, "ended": true} {
		t.Run(step, func(t *testing.T) {
			m, stopper := newSimulatedHosts(), driverStopper{slog.DiscardHandler, step, make(chan struct{})}
			f := startCluster(t, clustertest.Config{Nodes: 1, Node: func(i int, cfg *cluster.Config) {
				if m.configureNode(i, cfg); m.bootCounts[i] == 0 {
					cfg.Logger = slog.New(stopper)
				}
			}})
			board := client.NewSortedMap[int](f.dialClient(), "board")
			for i := range mapItemCount {
				_, err := board.Set(t.Context(), strconv.Itoa(i), i)
				require.NoError(t, err)
			}
			f.Restart(0) // The items are fsynced, so only the move can lose them.
			moved := partition.Of(cluster.DefaultPartitions, clustertest.Universe, pb.Scope_LIVE, pb.Kind_SORTED_MAP, "board", "")
			source, target := findOwner(f.waitUntilReplicated(1), moved), "memory-0"
			if source == target {
				target = "memory-1"
			}
			_, err := f.newControlClient().MovePartition(t.Context(), &pb.MovePartitionRequest{Partition: moved, Group: target})
			require.NoError(t, err)
			testutil.ReceiveWithTimeout(t, stopper.stopped)
			if step != "ended" {
				require.Regexp(t, fmt.Sprintf(`MOVING.*\n%d +%s +%s +%s `, moved, source, target, step), f.mustRun("status"))
			}

			m.cutPower(f, 0)
			f.Restart(0)
			require.Equal(t, isCommitted, findOwner(f.waitUntilReplicated(1), moved) == target)
			size, err := board.Size(t.Context())
			require.NoError(t, err)
			require.EqualValues(t, mapItemCount, size)
			f.mustRun("check")
		})
	}
}
