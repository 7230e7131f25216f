package fairness

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
)

func TestOneUniverseCannotExhaustAPool(t *testing.T) {
	t.Parallel()
	const openFileLimit, httpConnectionsPerUniverse = 512, 64
	c := startCluster(t, clustertest.Config{Nodes: 1, Node: func(_ int, cfg *cluster.Config) { cfg.OpenFileLimit = openFileLimit }})

	t.Run("HTTP connections", func(t *testing.T) {
		get := func(universe int64, path string) int {
			url := fmt.Sprintf("http://%s/cloud/v2/universes/%d/memory-store/%s", c.Nodes[0].HTTP, universe, path)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
			require.NoError(t, err)
			request.Header.Set(pb.KeyHeader, c.APIKey)
			request.Close = true
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			t.Cleanup(func() { response.Body.Close() })
			return response.StatusCode
		}
		const watchPath, readPath = "sorted-maps/m/items:watch", "queues/q/items:read?waitTimeout=0.01s"
		for range httpConnectionsPerUniverse {
			require.Equal(t, http.StatusOK, get(busyUniverse, watchPath))
		}
		require.Equal(t, http.StatusServiceUnavailable, get(busyUniverse, watchPath))
		require.Equal(t, http.StatusServiceUnavailable, get(busyUniverse, readPath))
		require.Equal(t, http.StatusOK, get(otherUniverse, watchPath))
		require.Equal(t, http.StatusNotFound, get(otherUniverse, readPath), "the read waits, and finds no item")
	})

	t.Run("waiting reads", func(t *testing.T) {
		store := pb.NewMemoryStoreClient(c.Conn(0))
		stream, err := store.Stream(t.Context())
		require.NoError(t, err)
		frame := &pb.CallFrame{}
		for id := range uint64(api.MaxWaitingReads + 1) {
			read := &pb.ReadRequest{Universe: busyUniverse, Name: "q", Count: 1, WaitMs: -1}
			frame.Calls = append(frame.Calls, &pb.Call{Id: id + 1, Request: &pb.Call_QueueRead{QueueRead: read}})
			if len(frame.Calls) == wire.MaxFrameCalls || id == api.MaxWaitingReads {
				require.NoError(t, stream.Send(frame))
				frame = &pb.CallFrame{}
			}
		}
		replies, err := stream.Recv()
		require.NoError(t, err)
		require.Equal(t, pb.Cause_OVERLOADED, replies.Replies[0].GetError().GetCause())

		_, err = store.QueueRead(t.Context(), &pb.ReadRequest{Universe: otherUniverse, Name: "q", Count: 1, WaitMs: 10})
		require.NoError(t, err)
	})

	t.Run("watches", func(t *testing.T) {
		openWatch := func(universe int64) error {
			stream, err := pb.NewWatcherClient(c.Conn(0)).Watch(t.Context(), &pb.WatchRequest{Universe: universe, Kind: pb.Kind_HASH_MAP, Name: "m"})
			if err == nil {
				_, err = stream.Recv()
			}
			return err
		}
		var opens errgroup.Group
		opens.SetLimit(64)
		for range 1700 {
			opens.Go(func() error { return openWatch(busyUniverse) })
		}
		require.ErrorContains(t, opens.Wait(), "universe 1 has reached its limit of 5000 watches")
		require.NoError(t, openWatch(otherUniverse))
	})
}
