package healing

import (
	"context"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// responseDropper discards, while enabled, everything that nodes write on their gRPC ports.
type responseDropper struct {
	mu          sync.Mutex
	isEnabled   bool
	brokenConns []net.Conn // Connections on which bytes were dropped.
}

func (g *responseDropper) configureNode(_ int, cfg *cluster.Config) {
	listen, port := cfg.Listen, cfg.Addresses.GRPC
	cfg.Listen = func(network, address string) (net.Listener, error) {
		listener, err := listen(network, address)
		if err == nil && address == port {
			listener = droppingListener{listener, g}
		}
		return listener, err
	}
}

func (g *responseDropper) setEnabled(on bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, conn := range g.brokenConns {
		_ = conn.Close() // It may be closed already.
	}
	g.isEnabled, g.brokenConns = on, nil
}

func (g *responseDropper) shouldDrop(conn net.Conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isEnabled {
		g.brokenConns = append(g.brokenConns, conn)
	}
	return g.isEnabled
}

type droppingListener struct {
	net.Listener
	dropper *responseDropper
}

func (l droppingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return droppingConn{conn, l.dropper}, err
}

type droppingConn struct {
	net.Conn
	dropper *responseDropper
}

func (c droppingConn) Write(p []byte) (int, error) {
	if c.dropper.shouldDrop(c.Conn) {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// getRESTStatus gets a path below the universe, and returns 0 if that fails.
func (f *fixture) getRESTStatus(path string) int {
	request, err := http.NewRequestWithContext(f.Context(), http.MethodGet, "http://"+f.Nodes[f.entryNode].HTTP+"/cloud/v2/universes/1/"+path, nil)
	if err != nil {
		return 0
	}
	request.Close = true
	request.Header.Set(pb.KeyHeader, f.APIKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestDataStoreWriteAppliesOnceWhenLeaderCrashesBeforeResponse(t *testing.T) {
	var g responseDropper
	f := startCluster(t, clustertest.Config{LimitsOff: true, Node: g.configureNode})
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()
	leader := f.LeaderOf(partition.OfData(len(f.readDirectory().Layout.PartitionGroups), clustertest.Universe, pb.Kind_DATA_STORE, "s", "global", "k"))
	c := f.dialAddrs(f.Nodes[leader].GRPC) // So the first call opens the leader's stream. None opens while responses are dropped.
	store, ordered := client.NewDataStore[int](c, "s"), client.NewOrderedDataStore(c, "s")
	require.NoError(t, discardResult(store.Set(ctx, "removed", 7)))

	g.setEnabled(true)
	var calls sync.WaitGroup
	defer calls.Wait()
	calls.Go(func() {
		sum, err := store.Increment(ctx, "counted", 1)
		assert.NoError(t, err)
		assert.EqualValues(t, 1, sum.Value)
	})
	calls.Go(func() {
		sum, err := ordered.Increment(ctx, "counted", 1)
		assert.NoError(t, err)
		assert.EqualValues(t, 1, sum)
	})
	calls.Go(func() {
		old, _, err := store.Remove(ctx, "removed")
		assert.NoError(t, err)
		assert.Equal(t, 7, old.Value)
	})
	calls.Go(func() {
		create := &pb.SetEntryRequest{Universe: clustertest.Universe, Store: "s", Key: "created", Value: "1", MustNotExist: true}
		assert.NoError(t, discardResult(c.Do(ctx, &pb.Call{Request: &pb.Call_Data{Data: &pb.DataCall{Request: &pb.DataCall_Set{Set: create}}}})))
	})
	for path, committed := range map[string]int{
		"data-stores/s/entries/counted": http.StatusOK, "ordered-data-stores/s/scopes/global/entries/counted": http.StatusOK,
		"data-stores/s/entries/created": http.StatusOK, "data-stores/s/entries/removed": http.StatusNotFound,
	} {
		require.Eventually(t, func() bool { return f.getRESTStatus(path) == committed }, testutil.Timeout, 5*time.Millisecond, path)
	}
	f.Crash(leader)
	g.setEnabled(false)
	calls.Wait()

	sum, _, err := store.Get(ctx, "counted", client.SkipCache)
	require.NoError(t, err)
	require.Equal(t, 1, sum)
	score, _, err := ordered.Get(ctx, "counted", client.SkipCache)
	require.NoError(t, err)
	require.EqualValues(t, 1, score)
}
