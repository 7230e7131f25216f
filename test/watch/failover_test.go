package watch

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Writers count up while each node in turn crashes or stops, and restarts. Every node leads a group and
// may be the entry node of the watch.
func TestNothingIsLostOrRepeatedAcrossFailovers(t *testing.T) {
	t.Parallel()
	const keys, stride = 12, 20
	c := clustertest.Start(t, clustertest.Config{HeartbeatTimeout: 500 * time.Millisecond})
	f := newFixture(t, c, &pb.CreateUniverseRequest{LimitsOff: true})
	m := client.NewHashMap[int](f.client, "m")
	w := must(m.Watch(f.ctx))

	// Each writer may be up to stride writes ahead of the watcher, so that some writes are always in flight.
	var allowed [keys]chan struct{}
	ctx, stop := context.WithCancel(f.ctx)
	var writers errgroup.Group
	for key := range allowed {
		allowed[key] = make(chan struct{}, stride)
		writers.Go(func() error {
			for n := 0; ; n++ {
				select {
				case allowed[key] <- struct{}{}:
				case <-ctx.Done():
					return nil
				}
				if _, err := m.Set(ctx, strconv.Itoa(key), n); err != nil && ctx.Err() == nil {
					return err
				}
			}
		})
	}
	defer func() {
		stop()
		require.NoError(t, writers.Wait())
	}()

	var next [keys]int
	receiveChanges := func(changes int) {
		t.Helper()
		for range changes {
			change, err := w.Next()
			require.NoError(t, err)
			require.Equal(t, client.ChangeSet, change.Type)
			key := must(strconv.Atoi(change.Key))
			require.Equal(t, next[key], change.Value, "key %d", key)
			next[key]++
			<-allowed[key]
		}
	}
	for node, end := range []func(int){c.Crash, c.Stop, c.Crash} {
		receiveChanges(keys * stride)
		end(node)
		for before := next; !haveAllAdvanced(next[:], before[:], stride+1); {
			receiveChanges(1)
		}
		c.Restart(node)
		c.WaitHealthy()
	}
	receiveChanges(3 * keys * stride)
}

func haveAllAdvanced(now, before []int, by int) bool {
	for i := range now {
		if now[i] < before[i]+by {
			return false
		}
	}
	return true
}
