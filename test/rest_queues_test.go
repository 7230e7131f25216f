package test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const (
	restAdd     = "POST /queues/q/items"
	restRead    = "GET /queues/q/items:read"
	restDiscard = "POST /queues/q/items:discard"
)

func TestRESTQueues(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	for name, test := range map[string]func(*testing.T, *clustertest.Cluster, restAPI){
		"shapes": testRESTQueueResponseFormat, "counts": testRESTQueueCounts, "windows": testRESTQueueInvisibility, "discard": testRESTQueueDiscard,
		"wait": testRESTQueueWait, "a caller that leaves takes nothing": testRESTQueueCanceledReadHidesNothing,
	} {
		t.Run(name, func(t *testing.T) { test(t, c, createRESTUniverse(t, c, nil)) })
	}
}

func testRESTQueueResponseFormat(t *testing.T, c *clustertest.Cluster, api restAPI) {
	empty := api.requireError("404 NOT_FOUND", restRead, "")
	require.Equal(t, "NoItemFound", empty.decodeJSON().Details[0].Reason)
	beta := api.callRoute(restRead+"?invisibilityTimeoutSeconds=5", "{}")
	require.Equal(t, http.StatusNoContent, beta.status)
	beta.requireEmpty()

	const item = `{"path": "%s/queues/q/items/%s", "id": %[2]q, "data": %s, "priority": %v, "expireTime": %q}`
	low := api.mustCall(restAdd, `{"data": {"party": 3}}`)
	low.requireJSON(item, api.getStorePath(), low.decodeJSON().ID, `{"party": 3}`, 0, formatExpireTime(c, restLongestTTL))
	high := api.mustCall(restAdd+":add", `{"Data": false, "Priority": 1.5, "Ttl": "120s"}`)
	high.requireJSON(item, api.getStorePath(), high.decodeJSON().ID, "false", 1.5, formatExpireTime(c, 2*time.Minute))

	read := api.mustCall(restRead+"?count=5", "")
	read.requireJSON(`{"id": %q, "readId": %[1]q, "queueItems": [%s, %s], "items": [%[2]s, %[3]s], "data": [false, {"party": 3}]}`,
		read.decodeJSON().ID, high.text, low.text)
}

func testRESTQueueCounts(t *testing.T, c *clustertest.Cluster, api restAPI) {
	for i := range 205 {
		_, err := pb.NewMemoryStoreClient(c.Conn(0)).QueueAdd(t.Context(), &pb.AddRequest{Universe: api.universe, Name: "q", Value: fmt.Sprint(i)})
		require.NoError(t, err)
	}
	require.Equal(t, "[0]", string(api.mustCall(restRead, "").decodeJSON().Data))
	require.Equal(t, "[1]", string(api.mustCall(restRead+"?count=0", "").decodeJSON().Data))
	require.Len(t, api.mustCall(restRead+"?count=1000&allOrNothing=true", "").decodeJSON().Items, 200)
	api.requireError("404 NOT_FOUND", restRead+"?count=4&allOrNothing=True", "")
	require.Equal(t, "[202,203,204]", string(api.mustCall(restRead+"?count=4&allOrNothing=False", "").decodeJSON().Data))
}

func testRESTQueueInvisibility(t *testing.T, c *clustertest.Cluster, api restAPI) {
	api.mustCall(restAdd, `{"data": 1}`)
	for query, window := range map[string]time.Duration{
		"":                              30 * time.Second,
		"?invisibilityWindow=0.25s":     250 * time.Millisecond,
		"?invisibilityTimeoutSeconds=7": 7 * time.Second,
		"?invisibilityTimeoutSeconds=7&invisibilityWindow=2s": 2 * time.Second,
	} {
		require.Len(t, api.mustCall(restRead+query, "").decodeJSON().Items, 1)
		c.Advance(window - time.Millisecond)
		api.requireError("404 NOT_FOUND", restRead, "")
		c.Advance(time.Millisecond)
	}
	api.mustCall(restRead+"?invisibilityWindow=3888000s", "")
}

func testRESTQueueDiscard(t *testing.T, c *clustertest.Cluster, api restAPI) {
	var ids []string
	for i := range 3 {
		api.mustCall(restAdd, fmt.Sprintf(`{"data": %d}`, i))
		ids = append(ids, api.mustCall(restRead, "").decodeJSON().ReadID)
	}
	api.mustCall(restDiscard, `{"readId": "`+ids[0]+`"}`).requireEmpty()
	api.mustCall(restDiscard+"?readId="+ids[1], "").requireEmpty()
	api.mustCall(restDiscard+"?readId="+ids[1], "").requireEmpty()
	api.mustCall(restDiscard+"?readId=unknown", "").requireEmpty()
	api.mustCall("POST /queues/other/items:discard?readId="+ids[2], "")
	api.mustCall(restDiscard+"?scope=TEST&readId="+ids[2], "")
	newRESTAPI(t, c, 1).mustCall(restDiscard+"?readId="+ids[2], "")
	c.Advance(30 * time.Second)
	require.Equal(t, "[2]", string(api.mustCall(restRead+"?count=3", "").decodeJSON().Data))
}

// startWaitingRESTRead starts a waiting read, and returns once a node has admitted it, which
// lowers the remaining quota. The clock must be frozen. The channel gets a status of 0 if no
// response arrived.
func startWaitingRESTRead(ctx context.Context, api restAPI, query, body string) <-chan restResponse {
	api.t.Helper()
	getRemainingUnits := func() string { // A bad request is free.
		return api.requireError("400 INVALID_ARGUMENT", restRead+"?count=-1", "").header.Get("x-ratelimit-remaining")
	}
	before := getRemainingUnits()
	done := make(chan restResponse, 1)
	go func() {
		response, _ := api.sendRequest(ctx, http.MethodGet, "/queues/q/items:read"+query, body)
		done <- response
	}()
	testutil.WaitUntilTrue(api.t, "the read is waiting", func() bool { return getRemainingUnits() != before })
	return done
}

// findQueueLeader returns the node that leads queue q, and so counts its units first.
func findQueueLeader(t *testing.T, c *clustertest.Cluster, universe int64) int {
	return findItemLeader(t, c, universe, pb.Kind_QUEUE, "q", "")
}

func testRESTQueueWait(t *testing.T, c *clustertest.Cluster, api restAPI) {
	api.addr = c.Nodes[findQueueLeader(t, c, api.universe)].HTTP
	waiting := startWaitingRESTRead(t.Context(), api, "?waitTimeout=600s", "")
	api.mustCall(restAdd, `{"data": "late"}`)
	require.Equal(t, `["late"]`, string((<-waiting).decodeJSON().Data))

	api.requireError("404 NOT_FOUND", restRead+"?waitTimeout=0.05s", "")
}

func testRESTQueueCanceledReadHidesNothing(t *testing.T, c *clustertest.Cluster, api restAPI) {
	api.addr = c.Nodes[findQueueLeader(t, c, api.universe)].HTTP
	countFailedCalls := func() float64 {
		return testutil.ScrapeMetrics(t, api.addr, "").SumByLabel("playshard_calls_total", "status")[pb.Status_InternalError.String()]
	}
	for _, body := range []string{"", "{}"} {
		failedCount := countFailedCalls()
		ctx, cancel := context.WithCancel(t.Context())
		waiting := startWaitingRESTRead(ctx, api, "?waitTimeout=600s", body)
		cancel()
		require.Zero(t, (<-waiting).status)
		// Until the node detects that the connection is closed, it may deliver an item to the read.
		testutil.WaitUntilTrue(t, "the node has ended the read", func() bool { return countFailedCalls() > failedCount })
		api.mustCall(restAdd, `{"data": "kept"}`)
		api.mustCall(restRead, "")
	}
}
