package clocks

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestOneSteppedClockChangesNothing(t *testing.T) {
	t.Parallel()
	for _, nodeCount := range []int{2, 3} {
		t.Run(fmt.Sprint(nodeCount, " nodes"), func(t *testing.T) {
			t.Parallel()
			f := startCluster(t, clustertest.Config{Nodes: nodeCount})
			hourItems, history := f.writeTimedItems(time.Hour), f.writeHistory()
			steps := []time.Duration{day, year, -year}
			for _, offset := range steps {
				leader := f.LeaderOf(cluster.DefaultPartitions) // Of the durable group, and of a memory group too.
				f.SetClockOffset(leader, offset)
				f.requireWritesSucceed()
				hourItems.requireLive(true)
				f.waitForReportedOffset(leader, offset)
				f.requireWritesSucceed()
				f.writeTimedItems(2 * time.Second).requireEndAfter(2 * time.Second)

				f.SetClockOffset(leader, 0)
				f.requireWritesSucceed()
				f.waitForReportedOffset(leader, 0)
				f.writeTimedItems(2 * time.Second).requireEndAfter(2 * time.Second)
			}
			hourItems.requireEndAfter(time.Hour - time.Duration(len(steps))*4*time.Second)
			history.requireKept(true)
		})
	}
}

// setWhenAvailable returns the result of a write, which it repeats while the node's search for a leader times out.
func (f *fixture) setWhenAvailable(store pb.MemoryStoreClient, key string) (err error) {
	pollErr := testutil.Poll(f.t.Context(), func() error {
		_, err = store.HashMapSet(f.t.Context(), &pb.SetRequest{Universe: 1, Name: "probe", Key: key, Value: "1"})
		if err != nil && pb.ErrorFrom(err).Cause == pb.Cause_UNAVAILABLE {
			return err
		}
		return nil
	})
	return cmp.Or(pollErr, err)
}

func TestOneClockThatIsWrongAtStartChangesNothing(t *testing.T) {
	t.Parallel()
	for _, nodeCount := range []int{2, 3} {
		t.Run(fmt.Sprint(nodeCount, " nodes"), func(t *testing.T) {
			t.Parallel()
			f := startCluster(t, clustertest.Config{Nodes: nodeCount, HeartbeatTimeout: time.Second})
			hourItems := f.writeTimedItems(time.Hour)
			key, err := pb.NewControlClient(f.Conn(0)).CreateKey(t.Context(),
				&pb.CreateKeyRequest{Key: &pb.ApiKey{Name: "brief", Admin: true, ExpiresAtMs: f.Now().Add(day).UnixMilli()}})
			require.NoError(t, err)
			for _, offset := range []time.Duration{year, -year} {
				for i := range f.Nodes {
					f.Crash(i)
				}
				f.SetClockOffset(0, offset)
				f.Restart(0) // It reaches no peer, and then one whose clock disagrees.
				_, err := pb.NewMemoryStoreClient(f.ConnWithKey(0, key.Secret)).GetPlacement(t.Context(), &pb.GetPlacementRequest{})
				if offset > 0 {
					require.True(t, pb.ErrorFrom(err).Retryable(), "%v", err)
				} else {
					require.NoError(t, err)
				}
				earlyWrite, store := make(chan error, 1), pb.NewMemoryStoreClient(f.Conn(0))
				go func() { // The node dates it by its wrong clock, and must date it again.
					earlyWrite <- f.setWhenAvailable(store, "early")
				}()
				f.Restart(1)
				require.NoError(t, <-earlyWrite)
				hourItems.requireLive(true)
				for i := 2; i < nodeCount; i++ {
					f.Restart(i)
				}
				f.requireWritesSucceed()
				f.waitForReportedOffset(0, offset)
			}
			hourItems.requireEndAfter(time.Hour)
		})
	}
}

func TestFastNodeThatJoinsLeadsNothingAndIsNamed(t *testing.T) {
	t.Parallel()
	const joiner, offset = 3, 2 * time.Hour
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	f := startCluster(t, clustertest.Config{Node: func(i int, cfg *cluster.Config) {
		if now := cfg.Now; i == joiner {
			cfg.Now, cfg.Logger = func() time.Time { return now().Add(offset) }, slog.New(slog.NewTextHandler(log, nil))
		}
	}})
	hourItems := f.writeTimedItems(time.Hour)

	f.AddNode()
	f.requireWritesSucceed()
	f.waitForReportedOffset(joiner, offset)
	_, err = pb.NewControlClient(f.Conn(1)).DrainNode(t.Context(), &pb.NodeRequest{Node: f.Nodes[0].Name})
	require.NoError(t, err)
	f.waitForReportedOffset(joiner, offset)
	f.requireWritesSucceed()
	hourItems.requireEndAfter(time.Hour)

	require.Contains(t, f.sendHTTP(joiner, http.MethodGet, "/metrics", ""), "\nplayshard_clock_offset_seconds 7200\n")
	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.Regexp(t, `level=WARN .*wall clock.* name=n4 offset=2h0m0s`, string(logged))
}

// The other tests freeze the true time. Here it runs, and calls continue while a leader's clock steps.
func TestRunningClusterKeepsTrueTimeWhileOneClockSteps(t *testing.T) {
	t.Parallel()
	f := newFixture(t, clustertest.Start(t, clustertest.Config{LimitsOff: true}))
	items := client.NewHashMap[int](f.client, "items")
	for _, offset := range []time.Duration{year, -year} {
		leader := f.LeaderOf(0)
		f.SetClockOffset(leader, offset)
		deadline := time.Now().Add(testutil.Timeout)
		for isLeading := true; isLeading; isLeading = f.LeaderOf(0) == leader {
			require.True(t, time.Now().Before(deadline), "the node still leads")
			f.requireWritesSucceed()
			before := time.Now()
			_, err := items.Set(t.Context(), "key", 1, client.TTL(time.Hour))
			require.NoError(t, err)
			item, found, err := items.GetItem(t.Context(), "key")
			require.NoError(t, err)
			require.True(t, found)
			require.WithinRange(t, item.ExpiresAt.Add(-time.Hour), before.Add(-time.Second), time.Now().Add(time.Second))
		}
		f.SetClockOffset(leader, 0)
	}
}
