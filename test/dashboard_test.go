package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dashboard"
	"github.com/playshard/playshard/test/testutil"
)

// usageTimeline makes calls at chosen times of a frozen clock, and reads the dashboard's summaries of them.
type usageTimeline struct {
	t     *testing.T
	c     *clustertest.Cluster
	start time.Time
}

// fetchUsage waits for a response to which every node has contributed.
func (l usageTimeline) fetchUsage(route string, universe int64, query string) (usage dashboard.Usage) {
	testutil.WaitUntil(l.t, "the usage of every node", func() error {
		status, body := fetchPage(l.t, l.c.Nodes[0], l.c.APIKey, fmt.Sprintf("GET /api/%s?universe=%d&scope=LIVE&%s", route, universe, query))
		require.Equal(l.t, http.StatusOK, status, body)
		usage = dashboard.Usage{}
		require.NoError(l.t, json.Unmarshal([]byte(body), &usage))
		if len(usage.Missing) > 0 {
			return fmt.Errorf("%v did not respond", usage.Missing)
		}
		return nil
	})
	return usage
}

func (l usageTimeline) advanceTo(elapsed time.Duration) {
	l.c.Advance(l.start.Add(elapsed).Sub(l.c.Now()))
	l.fetchUsage("usage", 1, "") // Every node now counts in the new second.
}

// repeatCall makes count calls. An error that is not throttling fails the test.
func repeatCall[Response any](t *testing.T, count int, call func(i int) (Response, error)) {
	for i := range count {
		if _, err := call(i); err != nil {
			require.True(t, pb.ErrorFrom(err).Throttled(), err)
		}
	}
}

// describeLimits writes each limit that has one of causes as "cause name/key peak/limit rejected throttled".
func describeLimits(usage dashboard.Usage, causes ...string) (lines []string) {
	for _, l := range usage.Summary.Limits {
		if slices.Contains(causes, l.Cause) && l.Peak+l.Rejected > 0 {
			lines = append(lines, fmt.Sprintf("%s %s/%s %d/%d %d %d", l.Cause+l.Budget, l.Name, l.Key, l.Peak, l.Limit, l.Rejected, l.Throttled))
		}
	}
	return lines
}

func TestDashboardNamesTheCauseOfThrottling(t *testing.T) {
	t.Parallel()
	const hotKey, hotPartition, seventhKey, listBudget, spread, fullQueue = 2, 3, 4, 5, 6, 7
	start := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	c := clustertest.Start(t, clustertest.Config{FrozenAt: start})
	l, ctx := usageTimeline{t, c, start}, t.Context()
	for universe, overrides := range map[int64]*pb.Limits{
		hotKey:       {KeyReadUnits: new(int64(25))},
		hotPartition: {PartitionUnits: new(int64(30))},
		seventhKey:   {KeyReadUnits: new(int64(15)), KeyWriteUnits: new(int64(5))},
		listBudget:   {DataBaseRequests: new(int64(6)), StandardListsPerUser: new(int64(0))},
		spread:       {RequestQuotaUnits: new(int64(1000))},
		fullQueue:    {StructureItems: new(int64(1))},
	} {
		_, err := pb.NewControlClient(c.Conn(0)).CreateUniverse(ctx, &pb.CreateUniverseRequest{Universe: universe, Users: 100, Overrides: overrides})
		require.NoError(t, err)
	}
	getStore := func(i int) pb.MemoryStoreClient { return pb.NewMemoryStoreClient(c.Conn(i % len(c.Nodes))) }
	getDataStore := func(i int) pb.DataStoreClient { return pb.NewDataStoreClient(c.Conn(i % len(c.Nodes))) }
	readKey := func(universe int64, key string, count int) {
		repeatCall(t, count, func(i int) (*pb.GetResponse, error) {
			return getStore(i).HashMapGet(ctx, &pb.GetRequest{Universe: universe, Name: "m", Key: key})
		})
	}
	readThroughNode := func(node, count int) {
		repeatCall(t, count, func(i int) (*pb.GetResponse, error) {
			return getStore(node).HashMapGet(ctx, &pb.GetRequest{Universe: spread, Name: "m", Key: fmt.Sprint(i)})
		})
	}

	// These runs cross a minute, so no calendar minute reaches a limit.
	for step, second := range []time.Duration{25, 45, 65, 80} {
		l.advanceTo(second * time.Second)
		readKey(hotKey, "hot", 10)
		repeatCall(t, 12, func(i int) (*pb.SetResponse, error) {
			return getStore(i).SortedMapSet(ctx, &pb.SetRequest{Universe: hotPartition, Name: "board", Key: "k", Value: "1"})
		})
		readThroughNode(step%2, 10)
	}
	for key := range 6 {
		readKey(seventhKey, fmt.Sprint("read", key), 8)
		// This empties each node's table of busy keys, which drops one of three keys that hash to the same bucket.
		l.fetchUsage("usage", seventhKey, "")
	}
	repeatCall(t, 7, func(i int) (*pb.SetResponse, error) {
		return getStore(i).HashMapSet(ctx, &pb.SetRequest{Universe: seventhKey, Name: "m", Key: "written", Value: "1"})
	})
	repeatCall(t, 9, func(i int) (*pb.EntryPage, error) {
		return getDataStore(i).ListKeys(ctx, &pb.ListEntriesRequest{Universe: listBudget, Store: "s"})
	})
	for i := range 3 {
		_, err := getStore(i).QueueAdd(ctx, &pb.AddRequest{Universe: fullQueue, Name: "q", Value: "1"})
		require.Equal(t, i > 0, err != nil, err)
	}

	checkCauses := func(query string) {
		usage := l.fetchUsage("usage", hotKey, query)
		assert.Equal(t, []string{"KEY_READ_UNITS m/hot 25/25 15 15", "PARTITION_UNITS / 25/30000 0 15", "STRUCTURE_UNITS m/ 25/100000 0 15"},
			describeLimits(usage, "KEY_READ_UNITS", "PARTITION_UNITS", "STRUCTURE_UNITS"), query)
		assert.Equal(t, []string{"PARTITION_UNITS / 30/30 18 18"}, describeLimits(l.fetchUsage("usage", hotPartition, query), "PARTITION_UNITS"), query)
		keys := describeLimits(l.fetchUsage("usage", seventhKey, query), "KEY_READ_UNITS", "KEY_WRITE_UNITS")
		if assert.Len(t, keys, 7, query) {
			assert.Equal(t, []string{"KEY_WRITE_UNITS m/written 5/5 2 2", "KEY_READ_UNITS m/read0 8/15 0 0"}, keys[:2], query)
		}
		assert.Contains(t, describeLimits(l.fetchUsage("store-usage", listBudget, query), "UNIVERSE_UNITS"), "UNIVERSE_UNITSSTANDARD_LIST / 6/6 3 0", query)
		assert.Equal(t, []string{"UNIVERSE_UNITS / 40/1000 0 0"}, describeLimits(l.fetchUsage("usage", spread, query), "UNIVERSE_UNITS"), query)
		assert.Equal(t, []string{"STRUCTURE_ITEMS / 0/0 2 0"}, describeLimits(l.fetchUsage("usage", fullQueue, query), "STRUCTURE_ITEMS"), query)
		assert.EqualValues(t, 3, l.fetchUsage("usage", listBudget, query).Families["DATA_STORES"].Rejected, query)
	}
	checkCauses("")

	// A later minute is busier, and has no throttling. The third node's own peak is in no window of the other two.
	l.advanceTo(150 * time.Second)
	readThroughNode(2, 30)
	repeatCall(t, 20, func(i int) (*pb.EntryResponse, error) {
		return getDataStore(i).Get(ctx, &pb.GetEntryRequest{Universe: listBudget, Store: "s", Key: "k"})
	})
	checkCauses("minutes=60")
	for store, isListed := range map[string]bool{"s": true, "other": false} {
		key := createAPIKey(t, c, &pb.ApiKey{Universes: []int64{listBudget}, DataStores: []string{store}}, pb.PermitUniverseRead, pb.PermitEntryRead)
		testutil.WaitUntil(t, "the usage of the key's own stores", func() error {
			status, body := fetchPage(t, c.Nodes[0], key.Secret, fmt.Sprintf("GET /api/store-usage?universe=%d&scope=LIVE&minutes=60", listBudget))
			if status != http.StatusOK || strings.Contains(body, `"name":"s"`) != isListed {
				return fmt.Errorf("a key for store %q got status %d: %s", store, status, body)
			}
			return nil
		})
	}

	l.advanceTo(5 * time.Hour)
	c.Restart(1)
	c.WaitHealthy()
	checkCauses("minutes=1440")
	checkCauses("minutes=43200")
	assert.Empty(t, describeLimits(l.fetchUsage("usage", hotKey, "minutes=60"), "KEY_READ_UNITS"))

	for minute, expected := range []string{"KEY_READ_UNITS m/hot 20/25 0 0", "KEY_READ_UNITS m/hot 25/25 15 15"} {
		fromMs := start.Add(time.Duration(minute) * time.Minute).UnixMilli()
		usage := l.fetchUsage("usage", hotKey, fmt.Sprintf("minutes=1440&from=%d&to=%d", fromMs, fromMs+60_000))
		assert.Equal(t, []string{expected}, describeLimits(usage, "KEY_READ_UNITS"), "minute %d", minute)
	}
	for _, period := range []string{"from=1&to=60000", "from=60000", "from=0&to=60000"} {
		status, body := fetchPage(t, c.Nodes[0], c.APIKey, "GET /api/usage?universe=1&scope=LIVE&"+period)
		assert.Equal(t, http.StatusBadRequest, status, body)
	}
}

func TestDashboardSearchesAndEditsMemoryStores(t *testing.T) {
	t.Parallel()
	// A search must go through several pages of this size.
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 100, Overrides: &pb.Limits{PageItems: new(int64(2))}})
	sendCall := func(format string, args ...any) (int, string) {
		return sendPageRequest(t, c.Nodes[0], c.APIKey, "POST /api/call?universe=1", fmt.Sprintf(format, args...))
	}
	for _, key := range []string{"Diana", "a", "ana", "anatol", "b", "c", "d"} {
		for call, keyField := range map[string]string{"hashMapSet": `"key": "` + key + `", `, "sortedMapSet": `"key": "` + key + `", `, "queueAdd": ""} {
			status, body := sendCall(`{%q: {"universe": 1, "name": %q, %s"value": "\"%s\""}}`, call, call, keyField, key)
			require.Equal(t, http.StatusOK, status, body)
		}
	}
	for query, expected := range map[string]string{
		"items?kind=HASH_MAP&name=hashMapSet&filter=anat*":                       `"anatol"`,
		"items?kind=HASH_MAP&name=hashMapSet&filter=" + strings.Repeat("x", 200): "",
		"items?kind=SORTED_MAP&name=sortedMapSet&filter=ana":                     `"ana""Diana""anatol"`,
		"items?kind=QUEUE&name=queueAdd&filter=ANA":                              `"Diana""ana""anatol"`,
		"structures?filter=mapset":                                               "hashMapSetsortedMapSet",
	} {
		status, body := fetchPage(t, c.Nodes[0], c.APIKey, "GET /api/"+query+"&universe=1&scope=LIVE")
		require.Equal(t, http.StatusOK, status, body)
		var page struct {
			Items, Structures []struct{ Name, Value string }
		}
		require.NoError(t, json.Unmarshal([]byte(body), &page))
		var actual strings.Builder
		for _, row := range append(page.Items, page.Structures...) {
			actual.WriteString(row.Name + row.Value)
		}
		assert.Equal(t, expected, actual.String(), query)
	}

	for call, expected := range map[string]int{
		`{"hashMapSet": {"universe": 1, "name": "hashMapSet", "key": "a", "value": "1", "ifVersion": "0"}}`: http.StatusConflict,
		`{"hashMapRemove": {"universe": 1, "name": "hashMapSet", "key": "a", "ifVersion": "999999"}}`:       http.StatusConflict,
		`{"queueRead": {"universe": 1, "name": "queueAdd", "count": 1}}`:                                    http.StatusBadRequest,
		`{"hashMapSet": {"universe": 1, "nome": "m"}}`:                                                      http.StatusBadRequest,
		`{}`: http.StatusBadRequest,
	} {
		status, body := sendCall("%s", call)
		assert.Equal(t, expected, status, "%s: %s", call, body)
	}
}
