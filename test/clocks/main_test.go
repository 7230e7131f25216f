// Package clocks tests real clusters whose wall clocks are wrong.
package clocks

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	day  = 24 * time.Hour
	year = 365 * day
	// keyCount is enough keys to reach every memory group.
	keyCount = 16
)

// fixture is a cluster whose true time is frozen except for Advance, so that lifetimes are exact.
type fixture struct {
	*clustertest.Cluster
	t      *testing.T
	client *client.Client
}

func startCluster(t *testing.T, cfg clustertest.Config) *fixture {
	cfg.FrozenClock, cfg.LimitsOff = true, true
	return newFixture(t, clustertest.Start(t, cfg))
}

// newFixture dials with a client whose own clock is ten years slow.
func newFixture(t *testing.T, c *clustertest.Cluster) *fixture {
	dialed, err := client.Dial(t.Context(), client.Config{
		Addrs: c.Addrs(), APIKey: c.APIKey, Universe: clustertest.Universe, Now: func() time.Time { return c.Now().Add(-10 * year) },
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dialed.Close()) })
	return &fixture{Cluster: c, t: t, client: dialed}
}

func (f *fixture) waitUntil(condition func(*assert.CollectT)) {
	f.t.Helper()
	require.EventuallyWithT(f.t, condition, testutil.Timeout, testutil.PollInterval)
}

// waitForClusterTime waits until every node has the cluster time at offset from the true time.
func (f *fixture) waitForClusterTime(offset time.Duration) {
	f.t.Helper()
	f.waitUntil(func(t *assert.CollectT) {
		for i := range f.Nodes {
			placement, err := pb.NewMemoryStoreClient(f.Conn(i)).GetPlacement(f.t.Context(), &pb.GetPlacementRequest{})
			require.NoError(t, err)
			require.Equal(t, f.Now().Add(offset).UnixMilli(), placement.NowMs)
		}
	})
}

func (f *fixture) stepAllClocks(offset time.Duration) {
	f.t.Helper()
	for i := range f.Nodes {
		f.SetClockOffset(i, offset)
	}
	f.waitForClusterTime(offset)
}

// waitForReportedOffset waits until the status names the offset of a node's clock, and the cluster is
// healthy and balanced. Unless the offset is zero, the node must then lead nothing.
func (f *fixture) waitForReportedOffset(node int, offset time.Duration) {
	f.t.Helper()
	name := f.Nodes[node].Name
	f.waitUntil(func(t *assert.CollectT) {
		status, err := pb.NewControlClient(f.Conn(node)).GetClusterStatus(f.t.Context(), &pb.GetClusterStatusRequest{})
		require.NoError(t, err)
		index := slices.IndexFunc(status.Nodes, func(n *pb.ClusterStatus_Node) bool { return n.Name == name })
		require.GreaterOrEqual(t, index, 0)
		require.Equal(t, offset.Milliseconds(), status.Nodes[index].ClockOffsetMs)
		require.True(t, status.Healthy && status.Balanced, "%v", status)
		for _, group := range status.Groups {
			require.False(t, offset != 0 && group.Leader == name, "%s leads %s", name, group.Id)
		}
	})
}

// sendHTTP returns the body of a request that must succeed.
func (f *fixture) sendHTTP(node int, method, path, body string) string {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, "http://"+f.Nodes[node].HTTP+path, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Close = true
	request.Header.Set("X-Api-Key", f.APIKey)
	if strings.Contains(path, ":increment") {
		request.Header.Set("Idempotency-Key", rand.Text())
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	require.Equal(f.t, http.StatusOK, response.StatusCode, "%s", content)
	return string(content)
}

// requireWritesSucceed writes to both kinds of store by the Go client, and through every node by unary gRPC and REST.
func (f *fixture) requireWritesSucceed() {
	f.t.Helper()
	ctx, key := f.t.Context(), rand.Text()
	_, err := client.NewHashMap[int](f.client, "probe").Set(ctx, key, 1)
	require.NoError(f.t, err)
	_, err = client.NewDataStore[int](f.client, "probe").Set(ctx, key, 1)
	require.NoError(f.t, err)
	for i := range f.Nodes {
		_, err = pb.NewMemoryStoreClient(f.Conn(i)).HashMapSet(ctx, &pb.SetRequest{Universe: 1, Name: "probe", Key: key, Value: "2"})
		require.NoError(f.t, err)
		_, err = pb.NewDataStoreClient(f.Conn(i)).Set(ctx, &pb.SetEntryRequest{Universe: 1, Store: "probe", Key: key, Value: "2"})
		require.NoError(f.t, err)
		f.sendHTTP(i, http.MethodPost, "/cloud/v2/universes/1/memory-store/hash-maps/probe/items:increment?id="+key, `{"amount":1}`)
		f.sendHTTP(i, http.MethodPatch, "/cloud/v2/universes/1/data-stores/probe/entries/"+key, `{"value":3}`)
	}
}

// timedItems names one of each thing that ends after a duration: items of each structure, a lock, and a hidden queue item.
type timedItems struct {
	*fixture
	name string
}

func (f *fixture) writeTimedItems(lifetime time.Duration) timedItems {
	f.t.Helper()
	ctx, name := f.t.Context(), rand.Text()
	for i := range keyCount {
		_, err := client.NewHashMap[int](f.client, name).Set(ctx, fmt.Sprint(i), i, client.TTL(lifetime))
		require.NoError(f.t, err)
	}
	_, err := client.NewSortedMap[int](f.client, name).Set(ctx, "key", 1, client.TTL(lifetime))
	require.NoError(f.t, err)
	_, err = client.NewQueue[int](f.client, name).Add(ctx, 1, client.TTL(lifetime))
	require.NoError(f.t, err)
	_, err = client.NewLocks(f.client, name).WithTTL(lifetime).Take(ctx, "lock")
	require.NoError(f.t, err)
	hidden := client.NewQueue[int](f.client, name+"-hidden").WithInvisibility(lifetime)
	_, err = hidden.Add(ctx, 1)
	require.NoError(f.t, err)
	_, err = hidden.Read(ctx, 1)
	require.NoError(f.t, err)
	return timedItems{f, name}
}

func (items timedItems) requireLive(expected bool) {
	items.t.Helper()
	t, ctx := items.t, items.t.Context()
	for i := range keyCount {
		_, found, err := client.NewHashMap[int](items.client, items.name).Get(ctx, fmt.Sprint(i))
		require.NoError(t, err)
		require.Equal(t, expected, found, "hash-map key %d", i)
	}
	_, found, err := client.NewHashMap[string](items.client, items.name).Get(ctx, "lock")
	require.NoError(t, err)
	require.Equal(t, expected, found, "lock")
	_, found, err = client.NewSortedMap[int](items.client, items.name).Get(ctx, "key")
	require.NoError(t, err)
	require.Equal(t, expected, found, "sorted-map item")
	size, err := client.NewQueue[int](items.client, items.name).Size(ctx)
	require.NoError(t, err)
	require.Equal(t, expected, size == 1, "queue item")
	size, err = client.NewQueue[int](items.client, items.name+"-hidden").VisibleSize(ctx)
	require.NoError(t, err)
	require.Equal(t, expected, size == 0, "invisibility")
}

// requireEndAfter advances the true time by remaining, and requires the items to end in its last millisecond.
func (items timedItems) requireEndAfter(remaining time.Duration) {
	items.t.Helper()
	items.Advance(remaining - time.Millisecond)
	items.requireLive(true)
	items.Advance(time.Millisecond)
	items.requireLive(false)
}

// history is durable data that a purge would take: a replaced version behind a tombstone, and a deleted store.
type history struct {
	*fixture
	version string
}

func (f *fixture) writeHistory() history {
	f.t.Helper()
	ctx, players := f.t.Context(), client.NewDataStore[int](f.client, "players")
	version, err := players.Set(ctx, "ana", 7)
	require.NoError(f.t, err)
	_, _, err = players.Remove(ctx, "ana")
	require.NoError(f.t, err)
	_, err = client.NewDataStore[int](f.client, "deleted").Set(ctx, "ana", 8)
	require.NoError(f.t, err)
	f.sendHTTP(0, http.MethodDelete, "/cloud/v2/universes/1/data-stores/deleted", "")
	return history{f, version}
}

func (h history) requireKept(expected bool) {
	h.t.Helper()
	_, found, err := client.NewDataStore[int](h.client, "players").GetVersion(h.t.Context(), "ana", h.version)
	require.NoError(h.t, err)
	require.Equal(h.t, expected, found, "the replaced version")
	stores := h.sendHTTP(0, http.MethodGet, "/cloud/v2/universes/1/data-stores?showDeleted=true", "")
	require.Equal(h.t, expected, strings.Contains(stores, "data-stores/deleted"), "the deleted store in %s", stores)
}
