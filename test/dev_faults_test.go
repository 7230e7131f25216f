package test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

// countingWriter counts upward. At each step it adds the count to a queue and increments a key, so a
// write that is lost or applied twice shows in one or the other.
type countingWriter struct {
	name  string
	steps atomic.Int64 // How many were acknowledged in full.
}

func (w *countingWriter) writeNextCount(ctx context.Context, conn *client.Client) error {
	if _, err := client.NewQueue[int64](conn, w.name).Add(ctx, w.steps.Load()); err != nil {
		return err
	}
	_, _, err := client.NewHashMap[int64](conn, "counts").Update(ctx, w.name, func(n int64, _ bool) (int64, error) { return n + 1, nil })
	if err == nil {
		w.steps.Add(1)
	}
	return err
}

// requireApplied requires steps <= applied writes <= steps + unknown, where unknown counts unacknowledged steps.
func (w *countingWriter) requireApplied(t *testing.T, conn *client.Client, unknown int64) {
	t.Helper()
	count, _, err := client.NewHashMap[int64](conn, "counts").Get(t.Context(), w.name)
	require.NoError(t, err)
	queue, added := client.NewQueue[int64](conn, w.name).WithInvisibility(time.Hour), int64(0)
	for {
		batch, err := queue.Read(t.Context(), 100, client.Wait(0))
		require.NoError(t, err)
		if len(batch.Items) == 0 {
			break
		}
		for _, value := range batch.Values() {
			require.Equal(t, added, value, "queue %s", w.name)
			added++
		}
	}
	for _, applied := range []int64{count, added} {
		require.GreaterOrEqual(t, applied, w.steps.Load(), w.name)
		require.LessOrEqual(t, applied, w.steps.Load()+unknown, w.name)
	}
}

// writeLoad is enough writers to reach every group.
type writeLoad struct {
	writers    []*countingWriter
	group      errgroup.Group
	isStopping atomic.Bool
	failed     atomic.Bool
}

func startWriteLoad(ctx context.Context, t *testing.T, conn *client.Client) *writeLoad {
	l := &writeLoad{}
	for i := range 16 {
		w := &countingWriter{name: "w" + strconv.Itoa(i)}
		l.writers = append(l.writers, w)
		l.group.Go(func() error {
			for !l.isStopping.Load() {
				if err := w.writeNextCount(ctx, conn); err != nil {
					l.failed.Store(true)
					return fmt.Errorf("writer %s: %w", w.name, err)
				}
			}
			return nil
		})
	}
	t.Cleanup(func() { _ = l.stopWriters() })
	return l
}

func (l *writeLoad) stopWriters() error {
	l.isStopping.Store(true)
	return l.group.Wait()
}

// waitForProgress waits until every writer has made progress, and requires that none has seen an error.
func (l *writeLoad) waitForProgress(t *testing.T) {
	t.Helper()
	goals := map[*countingWriter]int64{}
	for _, w := range l.writers {
		goals[w] = w.steps.Load() + 10
	}
	isBehind := func(w *countingWriter) bool { return w.steps.Load() < goals[w] }
	require.Eventually(t, func() bool { return l.failed.Load() || !slices.ContainsFunc(l.writers, isBehind) }, testutil.Timeout, testutil.PollInterval)
	if l.failed.Load() {
		require.NoError(t, l.stopWriters())
	}
}

func TestDevWritesApplyOnceDuringSingleNodeFaults(t *testing.T) {
	t.Parallel()
	for fault, repair := range map[string]string{"kill": "start", "pause": "resume"} {
		t.Run(fault, func(t *testing.T) {
			c := devcluster.Start(t, "--limits", "off")
			conn := dialDevCluster(t, c)
			load := startWriteLoad(t.Context(), t, conn)
			for _, node := range c.Info().Nodes {
				waitForBalance(t, c)
				load.waitForProgress(t)
				runDevCommand(t, c, "dev", fault, node.Name)
				load.waitForProgress(t)
				require.False(t, isNodeReady(node))
				runDevCommand(t, c, "dev", repair, node.Name)
			}
			waitForBalance(t, c)
			load.waitForProgress(t)
			require.NoError(t, load.stopWriters())
			for _, w := range load.writers {
				w.requireApplied(t, conn, 0)
			}
		})
	}
}

func TestDevKillOfEveryNodeKeepsEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t, "--limits", "off")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	load := startWriteLoad(ctx, t, dialDevCluster(t, c))
	for range 5 {
		load.waitForProgress(t)
	}
	for _, node := range c.Info().Nodes {
		process, err := os.FindProcess(node.PID)
		require.NoError(t, err)
		require.NoError(t, process.Kill())
	}
	c.Kill()
	cancel()
	require.Error(t, load.stopWriters())

	c.Resume()
	conn := dialDevCluster(t, c)
	for _, w := range load.writers {
		w.requireApplied(t, conn, 1)
	}
}

func TestDevQuickRestartsNeverReturnNotFound(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t, "--limits", "off")
	items := client.NewHashMap[int](dialDevCluster(t, c), "m")
	var keys []string
	for i := range 30 {
		keys = append(keys, strconv.Itoa(i))
		_, err := items.Set(t.Context(), keys[i], i)
		require.NoError(t, err)
	}
	readAll := func() error {
		for _, key := range keys {
			if _, found, err := items.Get(t.Context(), key); err != nil || !found {
				return fmt.Errorf("key %s: found is %t: %w", key, found, err)
			}
		}
		return nil
	}
	var reader errgroup.Group
	var restarted atomic.Bool
	reader.Go(func() (err error) {
		for err == nil && !restarted.Load() {
			err = readAll()
		}
		return err
	})
	for _, end := range []string{"stop", "kill"} {
		for _, node := range c.Info().Nodes {
			runDevCommand(t, c, "dev", end, node.Name)
			runDevCommand(t, c, "dev", "start", node.Name) // It waits for /readyz and nothing else.
		}
	}
	restarted.Store(true)
	require.NoError(t, reader.Wait())
	require.NoError(t, readAll())
}

func TestDevReplayDoesNotResetTTL(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t, "--limits", "off")
	items := client.NewHashMap[int](dialDevCluster(t, c), "m")
	// These keys reach every group, so also the one that n2 will replay and then lead.
	var keys []string
	for i := range 30 {
		keys = append(keys, strconv.Itoa(i))
		_, err := items.Set(t.Context(), keys[i], i, client.TTL(time.Hour))
		require.NoError(t, err)
	}
	_, err := items.Set(t.Context(), "lasting", 1)
	require.NoError(t, err)
	runDevCommand(t, c, "dev", "stop", "n2")
	runDevCommand(t, c, "dev", "clock", "advance", "61m")

	runDevCommand(t, c, "dev", "start", "n2")
	waitForBalance(t, c)
	left, err := items.GetMany(t.Context(), slices.Concat(keys, []string{"lasting"})...)
	require.NoError(t, err)
	require.Len(t, left, 1)
	require.Equal(t, "lasting", left[0].Key)
}
