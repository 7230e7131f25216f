package test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/opencloud"
	"github.com/playshard/playshard/test/testutil"
)

const faultsPath = "/dev/v1/faults"

// devRESTCalls has one request for each of opencloud.DevRoutes. On a new dev cluster they succeed in this order.
var devRESTCalls = []struct{ line, body string }{
	{"GET /dev/v1/clock", ""},
	{"POST /dev/v1/clock:advance", `{"duration": "1s"}`},
	{"POST " + faultsPath, `{"failure": "throttled", "latency": "0.001s", "method": "QueueAdd", "structure": "q", "skip": 1, "times": 2, "percent": 50}`},
	{"GET " + faultsPath, ""},
	{"DELETE " + faultsPath + "/1", ""},
	{"DELETE " + faultsPath, ""},
}

func TestDevControlNeedsAdminKeyAndDevNode(t *testing.T) {
	t.Parallel()
	require.Len(t, devRESTCalls, len(opencloud.DevRoutes()))
	for expected, isDev := range map[string]bool{"only an admin key": true, "only a node that `playshard dev` started": false} {
		c := clustertest.Start(t, clustertest.Config{Nodes: 1, DevControl: isDev})
		api := newRESTAPI(t, c, 0)
		if isDev {
			api.key = createAPIKey(t, c, &pb.ApiKey{AllUniverses: true}, pb.PermitFlush, pb.PermitHashMapWrite).Secret
		}
		for _, call := range devRESTCalls {
			assert.Contains(t, api.requireError("403 PERMISSION_DENIED", call.line, call.body).text, expected)
		}
		for _, method := range pb.Dev_ServiceDesc.Methods {
			err := c.ConnWithKey(0, api.key).Invoke(t.Context(), "/playshard.v1.Dev/"+method.MethodName, &pb.GetClockRequest{}, &pb.DevClock{})
			assert.ErrorContains(t, err, expected, method.MethodName)
		}
		assert.Zero(t, c.DevState.ClockOffset())
		assert.False(t, c.DevState.HasFaults())
	}
}

func TestDevControlOverREST(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenAt: time.Date(2030, time.May, 1, 0, 0, 0, 0, time.UTC), DevControl: true})
	for name, test := range map[string]func(restAPI, *clustertest.Cluster){
		"clock": testDevClockAdvances, "failures": testFaultsReachEveryInterface, "streams": testFaultsRejectStreams,
		"latency": testLatencyDelaysResponses, "bad input": testDevControlRejectsBadInput, "idempotency": testDevWritesApplyOnce,
		"denied calls": testFaultsIgnoreDeniedCalls,
	} {
		t.Run(name, func(t *testing.T) {
			api := newRESTAPI(t, c, 0)
			defer api.mustCall("DELETE "+faultsPath, "")
			test(api, c)
		})
	}
}

func testDevClockAdvances(api restAPI, c *clustertest.Cluster) {
	offset, now := c.DevState.ClockOffset(), c.Now()
	api.mustCall("POST /hash-maps/boosts/items?id=ana", `{"value": 2, "ttl": "3600s"}`)
	api.mustCall("POST /dev/v1/clock:advance", `{"duration": "3599s"}`)
	api.mustCall("GET /hash-maps/boosts/items/ana", "")
	api.mustCall("POST /dev/v1/clock:advance", `{"duration": "1s"}`).
		requireJSON(`{"now": %q, "offset": "%.0fs"}`, now.Add(time.Hour).Format(time.RFC3339), (offset + time.Hour).Seconds())
	api.requireError("404 NOT_FOUND", "GET /hash-maps/boosts/items/ana", "")
}

// testFaultsReachEveryInterface injects each failure into an increment through each interface, and reads the sum.
func testFaultsReachEveryInterface(api restAPI, c *clustertest.Cluster) {
	t, ctx, store := api.t, api.t.Context(), pb.NewMemoryStoreClient(c.Conn(0))
	stream, err := store.Stream(ctx)
	require.NoError(t, err)
	newIncrement := func(name string) *pb.IncrementRequest {
		return &pb.IncrementRequest{Universe: 1, Name: name, Key: "k", Delta: "1"}
	}
	convertResponse := func(response restResponse) *pb.Error {
		if response.status == http.StatusOK {
			return nil
		}
		return &pb.Error{Message: response.text}
	}
	readSum := func(name string) string {
		response, err := store.HashMapGet(ctx, &pb.GetRequest{Universe: 1, Name: name, Key: "k"})
		require.NoError(t, err)
		return response.GetItem().GetValue()
	}
	readEntry := func(name string) string {
		response, err := pb.NewDataStoreClient(c.Conn(0)).Get(ctx, &pb.GetEntryRequest{Universe: 1, Store: name, Key: "k"})
		require.NoError(t, err)
		return response.GetEntry().GetValue()
	}
	interfaces := []struct {
		name, method string
		increment    func(name string) error
		readValue    func(name string) string
	}{
		{"stream", "HashMapIncrement", func(name string) error {
			require.NoError(t, stream.Send(&pb.CallFrame{Calls: []*pb.Call{{Id: 1, Request: &pb.Call_HashMapIncrement{HashMapIncrement: newIncrement(name)}}}}))
			frame, err := stream.Recv()
			require.NoError(t, err)
			return convertError(frame.Replies[0].GetError())
		}, readSum},
		{"unary", "hashmapincrement", func(name string) error {
			_, err := store.HashMapIncrement(ctx, newIncrement(name))
			return err
		}, readSum},
		{"rest", "HashMapIncrement", func(name string) error {
			return convertError(convertResponse(api.callRoute("POST /hash-maps/"+name+"/items:increment?id=k", `{"amount": 1}`)))
		}, readSum},
		{"unary-data", "DataIncrement", func(name string) error {
			_, err := pb.NewDataStoreClient(c.Conn(0)).Increment(ctx, &pb.IncrementEntryRequest{Universe: 1, Store: name, Key: "k", Delta: 1})
			return err
		}, readEntry},
		{"rest-data", "DataIncrement", func(name string) error {
			return convertError(convertResponse(api.callRoute("POST /cloud/v2/universes/1/data-stores/"+name+"/entries/k:increment", `{"amount": 1}`)))
		}, readEntry},
	}
	for _, via := range interfaces {
		for failure, expected := range map[string]struct{ message, sum string }{
			"throttled": {"has throttled", "1"}, "unavailable": {"has failed", "1"},
			"unknown-applied": {"has failed", "2"}, "unknown-not-applied": {"has failed", "1"},
		} {
			name := via.name + "-" + failure
			api.mustCall("POST "+faultsPath, fmt.Sprintf(`{"failure": %q, "method": %q, "structure": %q, "times": 1}`, failure, via.method, name))
			require.NoError(t, via.increment("other"), name)
			require.ErrorContains(t, via.increment(name), expected.message, name)
			require.NoError(t, via.increment(name), name)
			require.Equal(t, expected.sum, via.readValue(name), name)
		}
	}

	api.mustCall("POST "+faultsPath, `{"failure": "throttled", "times": 1}`)
	require.Equal(t, "1", api.requireError("429 RESOURCE_EXHAUSTED", "GET /hash-maps/m/items/k", "").header.Get("Retry-After"))
	api.mustCall("POST "+faultsPath, `{"failure": "unknown-not-applied", "times": 1}`)
	require.Contains(t, api.requireError("503 UNAVAILABLE", "POST /queues/q/items", `{"data": 1}`).text, `"outcomeUnknown":true`)
}

// convertError returns a nil error for a nil err.
func convertError(err *pb.Error) error {
	if err == nil {
		return nil
	}
	return err
}

func testFaultsRejectStreams(api restAPI, c *clustertest.Cluster) {
	t := api.t
	for method, line := range map[string]string{
		"Watch": "GET /hash-maps/t/items:watch", "Subscribe": "GET /cloud/v2/universes/1/topics/t:subscribe",
	} {
		api.mustCall("POST "+faultsPath, fmt.Sprintf(`{"failure": "unavailable", "method": %q, "structure": "t", "times": 1}`, method))
		api.requireError("503 UNAVAILABLE", line, "")
		api.mustCall(line, "")
	}

	subscription, err := pb.NewMessagingClient(c.Conn(0)).Subscribe(t.Context(), &pb.SubscribeRequest{Universe: 1, Topic: "news"})
	require.NoError(t, err)
	require.Empty(t, mustReceive(t, subscription).Messages)
	for _, failure := range []string{"throttled", "unavailable", "unknown-not-applied", "unknown-applied"} {
		api.mustCall("POST "+faultsPath, fmt.Sprintf(`{"failure": %q, "method": "Publish", "times": 1}`, failure))
		response := api.callRoute("POST /cloud/v2/universes/1:publishMessage", fmt.Sprintf(`{"topic": "news", "message": %q}`, failure))
		require.Contains(t, response.text, "injected fault")
	}
	require.Equal(t, `"unknown-applied"`, mustReceive(t, subscription).Messages[0].Data)
}

func mustReceive[T any](t *testing.T, stream grpc.ServerStreamingClient[T]) *T {
	response, err := stream.Recv()
	require.NoError(t, err)
	return response
}

func testLatencyDelaysResponses(api restAPI, c *clustertest.Cluster) {
	t := api.t
	api.mustCall("POST "+faultsPath, `{"latency": "0.05s", "structure": "slow"}`)
	api.mustCall("POST "+faultsPath, `{"failure": "throttled", "structure": "slow", "times": 1}`)
	startTime := time.Now()
	api.requireError("429 RESOURCE_EXHAUSTED", "POST /queues/slow/items", `{"data": 1}`)
	api.mustCall("POST /queues/slow/items", `{"data": 1}`)
	require.GreaterOrEqual(t, time.Since(startTime), 100*time.Millisecond)

	// A delayed write is applied at once, and delays no later call of its frame.
	api.mustCall("POST "+faultsPath, `{"latency": "30s", "method": "HashMapSet"}`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := pb.NewMemoryStoreClient(c.Conn(0)).Stream(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&pb.CallFrame{Calls: []*pb.Call{
		{Id: 1, Request: &pb.Call_HashMapSet{HashMapSet: &pb.SetRequest{Universe: 1, Name: "delayed", Key: "k", Value: "1"}}},
		{Id: 2, Request: &pb.Call_QueueSize{QueueSize: &pb.SizeRequest{Universe: 1, Name: "q"}}},
	}}))
	frame, err := stream.Recv()
	require.NoError(t, err)
	require.Len(t, frame.Replies, 1)
	require.EqualValues(t, 2, frame.Replies[0].Id)
	testutil.WaitUntilTrue(t, "the write is applied", func() bool { return api.callRoute("GET /hash-maps/delayed/items/k", "").status == http.StatusOK })
}

func testDevControlRejectsBadInput(api restAPI, c *clustertest.Cluster) {
	offset := c.DevState.ClockOffset()
	for body, expected := range map[string]string{
		`{}`: "duration field is required", `{"duration": "0s"}`: "at least 1 ms", `{"duration": "-5s"}`: `not "-5s"`,
		`{"duration": "1h"}`: `"90s"`, `{"duration": "3200000000s"}`: "36500 days", `{"seconds": 5}`: "accepts duration",
	} {
		assert.Contains(api.t, api.requireError("400 INVALID_ARGUMENT", "POST /dev/v1/clock:advance", body).decodeJSON().Message, expected)
	}
	for body, expected := range map[string]string{
		`{}`:                                                     "needs a failure",
		`{"failure": "slow"}`:                                    "unknown-not-applied",
		`{"latency": "31s"}`:                                     "0 to 30s",
		`{"latency": "1s", "times": 0}`:                          "times is 0",
		`{"latency": "1s", "skip": -1}`:                          "skip is -1",
		`{"latency": "1s", "percent": 0}`:                        "percent is 0",
		`{"latency": "1s", "percent": 101}`:                      "at most 100",
		`{"latency": "1s", "method": "Set"}`:                     "HashMapSet, ",
		`{"latency": "1s", "name": "m"}`:                         "unknown body field",
		`{"failure": "unknown-applied", "method": "HashMapGet"}`: "HashMapGet writes nothing",
	} {
		assert.Contains(api.t, api.requireError("400 INVALID_ARGUMENT", "POST "+faultsPath, body).decodeJSON().Message, expected)
	}
	api.requireError("404 NOT_FOUND", "DELETE "+faultsPath+"/0", "")
	api.requireError("400 INVALID_ARGUMENT", "DELETE "+faultsPath+"/all", "")
	api.mustCall("GET "+faultsPath, "").requireJSON(`{"faults": []}`)
	require.Equal(api.t, offset, c.DevState.ClockOffset())
}

func testDevWritesApplyOnce(api restAPI, c *clustertest.Cluster) {
	keyed, offset := api, c.DevState.ClockOffset()
	sendTwice := func(line, body string) {
		keyed.header = http.Header{"Idempotency-Key": {line}}
		keyed.mustCall(line, body).requireJSON("%s", keyed.mustCall(line, body).text)
	}
	sendTwice("POST /dev/v1/clock:advance", `{"duration": "60s"}`)
	keyed.requireError("400 INVALID_ARGUMENT", "POST /dev/v1/clock:advance", `{"duration": "61s"}`)
	keyed.header = http.Header{"Idempotency-Key": {"first", "second"}}
	keyed.requireError("400 INVALID_ARGUMENT", "POST /dev/v1/clock:advance", `{"duration": "60s"}`)
	require.Equal(api.t, offset+time.Minute, c.DevState.ClockOffset())
	sendTwice("POST "+faultsPath, `{"failure": "throttled"}`)
	faults := c.DevState.ListFaults()
	require.Len(api.t, faults, 1)
	sendTwice(fmt.Sprint("DELETE ", faultsPath, "/", faults[0].Id), "")
	api.mustCall("POST "+faultsPath, `{"failure": "throttled"}`)
	sendTwice("DELETE "+faultsPath, "")
}

func testFaultsIgnoreDeniedCalls(api restAPI, c *clustertest.Cluster) {
	conn := c.ConnWithKey(0, createAPIKey(api.t, c, &pb.ApiKey{AllUniverses: true}, pb.PermitFlush).Secret)
	api.mustCall("POST "+faultsPath, `{"failure": "throttled"}`)
	_, err := pb.NewMemoryStoreClient(conn).HashMapGet(api.t.Context(), &pb.GetRequest{Universe: 1, Name: "m", Key: "k"})
	require.ErrorContains(api.t, err, "AccessDenied")
	_, err = pb.NewDataStoreClient(conn).Get(api.t.Context(), &pb.GetEntryRequest{Universe: 1, Store: "s", Key: "k"})
	require.ErrorContains(api.t, err, "AccessDenied")
	require.Zero(api.t, c.DevState.ListFaults()[0].Injected)
}
