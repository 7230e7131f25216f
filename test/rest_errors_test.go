package test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newNestedArray(depth int) string {
	return strings.Repeat("[", depth) + strings.Repeat("]", depth)
}

func TestRESTBadInput(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, FrozenClock: true})
	api := createRESTUniverse(t, c, &pb.Limits{RequestQuotaUnits: new(int64(1))})
	const (
		create   = "POST /sorted-maps/m/items?id=k"
		list     = "GET /sorted-maps/m/items"
		batchGet = "POST /hash-maps/m/items:batchGet"
	)
	players := fmt.Sprintf("PUT /cloud/v2/universes/%d/game-servers/s", api.universe)
	for _, bad := range []struct{ line, body, names string }{
		{"GET /cloud/v2/universes/0/memory-store/hash-maps/m/items", "", "universe"},
		{"GET /cloud/v2/universes/-1/memory-store/hash-maps/m/items", "", "universe"},
		{"GET /cloud/v2/universes/+1/memory-store/hash-maps/m/items", "", "universe"},
		{"POST /cloud/v2/universes/9223372036854775808/memory-store:flush", "", "universe"},
		{"POST :flush?scope=live", "", "scope"},
		{list + "?scope=%zz", "", "query"},
		{"GET /hash-maps/%20/items", "", "name"},
		{"GET /hash-maps/" + strings.Repeat("n", 129) + "/items", "", "128"},
		{"GET /hash-maps/m/items/", "", "key"},
		{"GET /hash-maps/m/items/a%00", "", "key"},
		{"GET /hash-maps/m/items/%FF", "", "key"},
		{"GET /hash-maps/m/items/" + strings.Repeat("k", 129), "", "128"},

		{"POST /hash-maps/m/items", `{"value": 1}`, "id"},
		{"POST /hash-maps/m/items", `{"id": 7, "value": 1}`, "id"},
		{"POST /hash-maps/m/items", `{"id": "\ud800", "value": 1}`, "id"},
		{create, "", "value"},
		{create, `{"value": null}`, "value"},
		{create, `{"value": 1`, "JSON"},
		{create, `{"value": 1} {}`, "JSON"},
		{create, `[1]`, "object"},
		{create, "{\"value\": \"\xff\"}", "UTF-8"},
		{create, `{"value": ` + newNestedArray(pb.MaxValueDepth+1) + `}`, strconv.Itoa(pb.MaxValueDepth)},
		{create, `{"value": 1, "other": ` + newNestedArray(20_000) + `}`, "depth"},
		{create, `{"value": 1, "ttl": 90}`, "ttl"},
		{create, `{"value": 1, "ttl": "PT5S"}`, "ttl"},
		{create, `{"value": 1, "ttl": "5m"}`, "ttl"},
		{create, `{"value": 1, "ttl": "-1s"}`, "ttl"},
		{create, `{"value": 1, "ttl": "3888000.000000001s"}`, "3888000"},
		{create, `{"value": 1, "ttl": "99999999999999999999s"}`, "3888000"},
		{create, `{"value": 1, "numericSortKey": 1, "stringSortKey": ""}`, "not both"},
		{create, `{"value": 1, "numericSortKey": "1"}`, "numericSortKey"},
		{create, `{"value": 1, "numericSortKey": 1e999}`, "numericSortKey"},
		{create, `{"value": 1, "stringSortKey": 1}`, "stringSortKey"},
		{create, `{"value": 1, "stringSortKey": "` + strings.Repeat("s", 129) + `"}`, "128"},
		{"PATCH /hash-maps/m/items/k?allowMissing=yes", `{"value": 1}`, "allowMissing"},

		{list + "?maxPageSize=-1", "", "maxPageSize"},
		{list + "?maxPageSize=ten", "", "maxPageSize"},
		{list + "?orderBy=value", "", "orderBy"},
		{list + "?filter=id%3D%3D1", "", "filter"},
		{batchGet, `{"keys": []}`, "200"},
		{batchGet, `{"keys": "k"}`, "keys"},
		{batchGet, `{"keys": [1]}`, "keys"},
		{batchGet, `{"keys": ["k", ""]}`, "key"},

		{restAdd, `{"value": 1}`, "data"},
		{restAdd, `{"data": null}`, "data"},
		{restAdd, `{"data": 1, "priority": "high"}`, "priority"},
		{restRead + "?count=-1", "", "count"},
		{restRead + "?invisibilityWindow=0s", "", "invisibilityWindow"},
		{restRead + "?invisibilityWindow=30", "", "invisibilityWindow"},
		{restRead + "?invisibilityWindow=3888001s", "", "3888000"},
		{restRead + "?invisibilityTimeoutSeconds=1.5", "", "invisibilityTimeoutSeconds"},
		{restRead + "?waitTimeout=-1s", "", "waitTimeout"},
		{restDiscard, "", "read"},
		{players, `{}`, "players"},
		{players, `{"players": 1.5}`, "players"},
		{players, `{"players": -1}`, "players"},
	} {
		got := api.requireError("400 INVALID_ARGUMENT", bad.line, bad.body).decodeJSON()
		require.Contains(t, got.Message, bad.names, "%.80s %.80s", bad.line, bad.body)
		require.Equal(t, "InvalidRequest", got.Details[0].Reason, got.Message)
	}
	large := api.requireError("400 INVALID_ARGUMENT", create, `{"value": "`+strings.Repeat("v", 32767)+`"}`)
	require.Equal(t, "ItemValueSizeTooLarge", large.decodeJSON().Details[0].Reason)

	// None of that wrote the key, or spent the universe's one unit.
	api.mustCall(create, `{"value": `+newNestedArray(pb.MaxValueDepth)+`}`)
}

func TestRESTGateway(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	api := newRESTAPI(t, c, 0)
	for _, line := range []string{
		"GET /cloud/v1/universes/1", "GET /lists/l/items", "PUT /hash-maps/m/items/k", "POST /queues/q/items:read",
		"GET /queues/q/items", "GET //hash-maps/m/items", "GET /hash-maps/m/x/../items",
	} {
		response := api.callRoute(line, "")
		require.Equal(t, http.StatusNotFound, response.status, line)
		response.requireJSON(`{"errors": [{"code": 0, "message": "No such route"}]}`)
	}

	api.universe = 404
	unknown := api.requireError("403 PERMISSION_DENIED", "GET /hash-maps/m/items/k", "")
	require.Equal(t, "AccessDenied", unknown.decodeJSON().Details[0].Reason)
	api.requireError("403 PERMISSION_DENIED", "POST :flush", "")

	api.key = "wrong"
	api.callRoute("GET /hash-maps/m/items/k", "").requireJSON(`{"errors": [{"code": 0, "message": "Invalid API Key"}]}`)

	const head = "POST /cloud/v2/universes/1/memory-store/queues/q/items HTTP/1.1\r\nHost: x\r\nx-api-key: "
	status, body := sendRawRequest(t, api.addr, head+c.APIKey+"\r\nContent-Length: 4194305\r\n\r\n")
	require.Equal(t, http.StatusBadRequest, status, "rejected without waiting for the body")
	require.Contains(t, body, "4194304")
	status, _ = sendRawRequest(t, api.addr, head+strings.Repeat("k", 80<<10)+"\r\n\r\n")
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, status)
}

func TestRESTLimits(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	const write, value = "PATCH /hash-maps/m/items/k?allowMissing=true", `{"value": 1}`
	two := new(int64(2))

	for _, limit := range []struct {
		overrides *pb.Limits
		expected  restDetail
	}{
		{&pb.Limits{RequestQuotaUnits: two}, restDetail{"TotalRequestsOverLimit", "UNIVERSE_UNITS", 2}},
		{&pb.Limits{StructureUnits: two}, restDetail{"DataStructureRequestsOverLimit", "STRUCTURE_UNITS", 2}},
		{&pb.Limits{PartitionUnits: two}, restDetail{"PartitionRequestsOverLimit", "PARTITION_UNITS", 2}},
		{&pb.Limits{KeyWriteUnits: two}, restDetail{"PartitionRequestsOverLimit", "KEY_WRITE_UNITS", 2}},
	} {
		t.Run(limit.expected.Cause+" is shared with gRPC", func(t *testing.T) {
			api := createRESTUniverse(t, c, limit.overrides)
			api.mustCall(write, value)
			_, err := pb.NewMemoryStoreClient(c.Conn(1)).HashMapSet(t.Context(), &pb.SetRequest{Universe: api.universe, Name: "m", Key: "k", Value: "1"})
			require.NoError(t, err)
			c.Advance(20 * time.Second)

			rejected := api.requireError("429 RESOURCE_EXHAUSTED", write, value)
			require.Equal(t, limit.expected, rejected.decodeJSON().Details[0])
			require.Equal(t, "0", rejected.header.Get("x-ratelimit-remaining"))
			require.Equal(t, rejected.header.Get("retry-after"), rejected.header.Get("x-ratelimit-reset"))
			api.flushScope(pb.Scope_LIVE)
			api.requireError("429 RESOURCE_EXHAUSTED", write, value)

			wait, err := strconv.Atoi(rejected.header.Get("retry-after"))
			require.NoError(t, err)
			require.InDelta(t, 40, wait, 2)
			c.Advance(time.Duration(wait) * time.Second)
			api.mustCall(write, value)
		})
	}

	for reason, overrides := range map[string]*pb.Limits{
		"DataStructureItemsOverLimit":  {StructureItems: two},
		"DataStructureMemoryOverLimit": {StructureBytes: two},
		"TotalMemoryOverLimit":         {MemoryQuotaBytes: two},
	} {
		t.Run(reason, func(t *testing.T) {
			api := createRESTUniverse(t, c, overrides)
			api.mustCall(restAdd, `{"data": 1}`)
			api.mustCall(restAdd, `{"data": 2}`)
			rejected := api.requireError("429 RESOURCE_EXHAUSTED", restAdd, `{"data": 3}`)
			require.Equal(t, reason, rejected.decodeJSON().Details[0].Reason)
			require.NotEmpty(t, rejected.header.Get("retry-after"))
			require.NotEqual(t, "0", rejected.header.Get("x-ratelimit-remaining"))
			api.flushScope(pb.Scope_LIVE)
			api.mustCall(restAdd, `{"data": 3}`)
		})
	}

	t.Run("headers give the quota of the scope", func(t *testing.T) {
		api := createRESTUniverse(t, c, nil)
		require.Equal(t, "121000, 121000;w=60", api.mustCall(write, value).header.Get("x-ratelimit-limit"))
		test := api.mustCall(write+"&scope=TEST", value)
		require.Equal(t, "1120, 1120;w=60", test.header.Get("x-ratelimit-limit"))
		require.Empty(t, test.header.Get("retry-after"))
	})
}

// A request's cost shows in what it leaves of ten units.
func TestRESTCosts(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, FrozenClock: true})
	for _, cost := range []struct {
		line, body string
		units      int
	}{
		{"PATCH /sorted-maps/m/items/a", `{"value": 2}`, 1},
		{"PATCH /hash-maps/m/items/a?allowMissing=true", `{"value": 2}`, 1},
		{"POST /sorted-maps/m/items?id=a", `{"value": 2}`, 1},
		{"GET /sorted-maps/m/items?maxPageSize=9", "", 2},
		{"GET /sorted-maps/empty/items?maxPageSize=9", "", 1},
		{"POST /hash-maps/m/items:batchGet", `{"keys": ["a", "b", "c", "a"]}`, 3},
		{restRead + "?count=9", "", 2},
		{"POST :flush?scope=TEST", "", 0},
	} {
		api := createRESTUniverse(t, c, &pb.Limits{RequestQuotaUnits: new(int64(14))})
		for _, id := range []string{"a", "b"} {
			api.mustCall("POST /sorted-maps/m/items?id="+id, `{"value": 1}`)
			api.mustCall(restAdd, `{"data": 1}`)
		}
		api.callRoute(cost.line, cost.body)
		require.Equal(t, 10-cost.units, spendRemainingUnits(api), cost.line)
	}
}

// spendRemainingUnits spends what is left of the universe's quota, and returns how much that was.
func spendRemainingUnits(api restAPI) int {
	for spent := 0; ; spent++ {
		response := api.callRoute("GET /hash-maps/probe/items/k", "")
		if response.status != http.StatusNotFound {
			require.Equal(api.t, "TotalRequestsOverLimit", response.decodeJSON().Details[0].Reason)
			return spent
		}
	}
}
