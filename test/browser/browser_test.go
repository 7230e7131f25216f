//go:build browser

// Package browser drives the dashboard in headless Chromium. It needs `chromium` on the path, Node.js 26
// or later, and `npm ci --ignore-scripts` in this directory.
package browser

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	hotMap   = "<i>boss</i>"
	hotKey   = `<img src=x onerror="document.title='injected'">`
	hotValue = `{"html":"<script>document.title='injected'</script>","big":12345678901234567890}`
)

func TestDashboardWorksInBrowser(t *testing.T) {
	t.Parallel()
	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err)
	overrides := &pb.Limits{KeyWriteUnits: new(int64(100)), DataKeyWriteBytes: new(int64(4 << 10))}
	start := time.Now().Truncate(time.Hour).Add(25 * time.Second)
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenAt: start, Overrides: overrides})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	populateMemoryStores(ctx, t, c)
	populateDataStores(ctx, t, pb.NewDataStoreClient(c.Conn(2)))
	advanceClock(ctx, t, c, time.Second)

	control := httptest.NewServer(newControlHandler(t, c))
	defer control.Close()
	node := exec.CommandContext(ctx, "node", "--test-reporter=spec", "dashboard.test.js")
	node.Env = append(os.Environ(),
		"CHROMIUM="+chromium, "PLAYSHARD_API_KEY="+c.APIKey, "CONTROL_URL="+control.URL,
		"PLAYSHARD_HTTP="+c.Nodes[0].HTTP, "SECOND_HTTP="+c.Nodes[1].HTTP,
		"HOT_MAP="+hotMap, "HOT_KEY="+hotKey, "HOT_VALUE="+hotValue,
		fmt.Sprint("HOT_PARTITION=", partition.Of(64, 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, hotMap, hotKey)))
	node.Stdout, node.Stderr = t.Output(), t.Output()
	require.NoError(t, node.Run())
}

// newControlHandler serves what the script cannot do through the dashboard. A request's body is a message in JSON.
func newControlHandler(t *testing.T, c *clustertest.Cluster) http.Handler {
	control := pb.NewControlClient(c.Conn(0))
	mux := http.NewServeMux()
	serveMethod(mux, "/CreateKey", control.CreateKey)
	serveMethod(mux, "/CreateUniverse", control.CreateUniverse)
	serveMethod(mux, "/UpdateUniverse", control.UpdateUniverse)
	serveMethod(mux, "/Publish", pb.NewMessagingClient(c.Conn(0)).Publish)
	mux.HandleFunc("/advance", func(_ http.ResponseWriter, r *http.Request) { advanceClock(r.Context(), t, c, 3*time.Hour) })
	mux.HandleFunc("/crash-third-node", func(http.ResponseWriter, *http.Request) { c.Crash(2) })
	mux.HandleFunc("/crash-first-node", func(http.ResponseWriter, *http.Request) { c.Crash(0) })
	return mux
}

func serveMethod[Request any, Response proto.Message](mux *http.ServeMux, path string, call func(context.Context, *Request, ...grpc.CallOption) (Response, error)) {
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		request := new(Request)
		body, err := io.ReadAll(r.Body)
		if err = cmp.Or(err, protojson.Unmarshal(body, any(request).(proto.Message))); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if response, err := call(r.Context(), request); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		} else {
			_, _ = io.WriteString(w, protojson.Format(response)) // The script fails without it.
		}
	})
}

// advanceClock also queries the usage, which makes every node count in the new second.
func advanceClock(ctx context.Context, t *testing.T, c *clustertest.Cluster, d time.Duration) {
	c.Advance(d)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Nodes[0].HTTP+"/api/usage?universe=1&scope=LIVE&minutes=1", nil)
	require.NoError(t, err)
	request.Header.Set(pb.KeyHeader, c.APIKey)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
}

// populateMemoryStores leaves a queue, and a key that is throttled across a minute, among six busier ones.
func populateMemoryStores(ctx context.Context, t *testing.T, c *clustertest.Cluster) {
	store := pb.NewMemoryStoreClient(c.Conn(1))
	for i := range 150 {
		if i == 60 {
			advanceClock(ctx, t, c, 40*time.Second)
		}
		_, err := store.HashMapSet(ctx, &pb.SetRequest{Universe: 1, Name: hotMap, Key: hotKey, Value: hotValue})
		require.Equal(t, i >= 100, err != nil, err)
	}
	for i := range 6 * 160 {
		_, err := store.HashMapGet(ctx, &pb.GetRequest{Universe: 1, Name: "config", Key: fmt.Sprint("key", i%6)})
		require.NoError(t, err)
	}
	for i := range 60 {
		_, err := store.QueueAdd(ctx, &pb.AddRequest{Universe: 1, Name: "lobby", Value: fmt.Sprint(i)})
		require.NoError(t, err)
	}
}

// populateDataStores leaves a throttled key with two versions, a deleted store and an ordered one.
func populateDataStores(ctx context.Context, t *testing.T, stores pb.DataStoreClient) {
	set := func(store, value string) error {
		_, err := stores.Set(ctx, &pb.SetEntryRequest{Universe: 1, Store: store, Key: hotKey, Value: value, Metadata: hotValue, UserIds: []int64{7}})
		return err
	}
	require.NoError(t, set(hotMap, `"first"`))
	_, err := stores.Snapshot(ctx, &pb.SnapshotRequest{Universe: 1})
	require.NoError(t, err)
	for i := range 5 {
		require.Equal(t, i >= 3, set(hotMap, hotValue) != nil)
	}
	require.NoError(t, set("retired", "1"))
	_, err = stores.DeleteStore(ctx, &pb.StoreRequest{Universe: 1, Store: "retired"})
	require.NoError(t, err)
	_, err = stores.OrderedSet(ctx, &pb.SetOrderedRequest{Universe: 1, Store: "wins", Scope: "eu", Key: hotKey, Value: math.MaxInt64})
	require.NoError(t, err)
}
