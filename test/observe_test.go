package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dashboard"
	"github.com/playshard/playshard/test/testutil"
)

// fetchPage makes a request, given as a method and a path, to a node's HTTP port.
func fetchPage(t *testing.T, node clustertest.Node, secret, route string) (status int, body string) {
	return sendPageRequest(t, node, secret, route, "")
}

func sendPageRequest(t *testing.T, node clustertest.Node, secret, route, requestBody string) (status int, body string) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+node.HTTP+path, strings.NewReader(requestBody))
	require.NoError(t, err)
	request.Header.Set(pb.KeyHeader, secret)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

// callCounts is calls by status, and their units.
type callCounts struct {
	Calls map[string]int64
	Units int64
}

func getDashboardCounts(t *testing.T, c *clustertest.Cluster, node int, universe int64, minutes string) callCounts {
	status, body := fetchPage(t, c.Nodes[node], c.APIKey, fmt.Sprintf("GET /api/usage?universe=%d&scope=LIVE&minutes=%s", universe, minutes))
	require.Equal(t, http.StatusOK, status, body)
	var usage struct {
		Points  []dashboard.Point
		Missing []string
	}
	require.NoError(t, json.Unmarshal([]byte(body), &usage))
	if len(usage.Missing) > 0 {
		return callCounts{}
	}
	sum := callCounts{Calls: map[string]int64{}}
	for _, point := range usage.Points {
		for _, calls := range point.Calls {
			sum.Calls[calls.Status] += calls.Count
			sum.Units += calls.Units
		}
	}
	return sum
}

// sumClusterMetric adds up the metric name over all nodes, for each value of label. It omits zeros.
func sumClusterMetric(t *testing.T, c *clustertest.Cluster, name, label string) map[string]int64 {
	sums := map[string]int64{}
	for _, node := range c.Nodes {
		for labelValue, sum := range testutil.ScrapeMetrics(t, node.HTTP, "").SumByLabel(name, label) {
			if sum != 0 {
				sums[labelValue] += int64(sum)
			}
		}
	}
	return sums
}

func TestLoadReportDashboardAndMetricsAgree(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"client", "grpc", "rest"} {
		t.Run(driver, func(t *testing.T) {
			c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true, Overrides: &pb.Limits{PartitionUnits: new(int64(5))}})
			r := getLoadReport(t, c, "hot-partition", "--driver", driver, "--concurrency", "16", "--duration", "1s")
			throttled := r.Rejected["PartitionRequestsOverLimit"]
			require.Positive(t, throttled)
			expected := callCounts{map[string]int64{"Success": r.Accepted, "PartitionRequestsOverLimit": throttled}, r.Units}

			require.Equal(t, expected, callCounts{sumClusterMetric(t, c, "playshard_calls_total", "status"), sumClusterMetric(t, c, "playshard_request_units_total", "")[""]})
			require.Equal(t, map[string]int64{"partition_units": throttled}, sumClusterMetric(t, c, "playshard_refusals_total", "limit"))
			require.Equal(t, map[string]int64{"coordinator": 1, "durable-0": 1, "memory-0": 1, "memory-1": 1, "memory-2": 1}, sumClusterMetric(t, c, "playshard_raft_is_leader", "group"))
			for node, minutes := range []string{"", "60", "43200"} {
				require.Equal(t, expected, getDashboardCounts(t, c, node, r.Universe, minutes))
			}
			_, universeList := fetchPage(t, c.Nodes[0], c.APIKey, "GET /api/universes")
			require.Contains(t, universeList, "hot-partition", "the scratch universe is gone, but its charts are not")
		})
	}
}

func TestHistorySurvivesRestartsAndChartsAnUpdateOnce(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	_, err := newUnaryStore(t, c, 0).HashMapGet(t.Context(), &pb.GetRequest{Universe: 1, Name: "m", Key: "k", ForUpdate: true})
	require.NoError(t, err)
	_, err = newUnaryStore(t, c, 1).HashMapSet(t.Context(), &pb.SetRequest{
		Universe: 1, Name: "m", Key: "k", Value: "1", IfVersion: new(uint64(0)), Update: pb.SetRequest_COMMIT,
	})
	require.NoError(t, err)
	_, err = newUnaryStore(t, c, 2).QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 1})
	require.NoError(t, err)

	for node := range c.Nodes {
		c.Restart(node)
		c.WaitHealthy()
	}
	c.Advance(29 * 24 * time.Hour)
	var got callCounts
	require.Eventually(t, func() bool {
		got = getDashboardCounts(t, c, 0, 1, "43200")
		return got.Calls != nil
	}, time.Minute, 20*time.Millisecond)
	require.Equal(t, callCounts{map[string]int64{"Success": 1, "NoItemFound": 1}, 3}, got)

	status, body := fetchPage(t, c.Nodes[0], c.APIKey, "GET /api/usage?universe=1&scope=LIVE&minutes=43300")
	require.Equal(t, http.StatusBadRequest, status)
	require.Contains(t, body, "30 days")
}

func TestAlertIsPostedToWebhookOncePerDay(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct{ Name, Scope string }
		if json.NewDecoder(r.Body).Decode(&post) == nil {
			posts <- post.Name + " " + post.Scope
		}
	}))
	defer hook.Close()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true, AlertWebhook: hook.URL})
	sendFailingCall := func(scope pb.Scope) {
		_, err := newUnaryStore(t, c, 1).HashMapGet(t.Context(), &pb.GetRequest{Universe: 1, Scope: scope, Name: "m"})
		require.Error(t, err)
	}
	waitForPost := func() string {
		require.Eventually(t, func() bool { return len(posts) > 0 }, time.Minute, 10*time.Millisecond)
		return <-posts
	}
	sendFailingCall(pb.Scope_LIVE)
	require.Equal(t, "Failures LIVE", waitForPost())

	// Each round goes through LIVE first, so a repeat would come before this.
	sendFailingCall(pb.Scope_TEST)
	require.Equal(t, "Failures TEST", waitForPost())

	c.Advance(24 * time.Hour)
	require.Empty(t, getDashboardCounts(t, c, 1, 1, "60").Calls) // This also starts a new second on every node.
	sendFailingCall(pb.Scope_LIVE)
	require.Equal(t, "Failures LIVE", waitForPost())
}

func TestDashboardRoutesNeedTheirPermission(t *testing.T) {
	const admin, anyKey pb.Permission = "admin", ""
	needs := map[string]pb.Permission{
		"GET /api/universes": anyKey, "GET /api/cluster": admin,
		"GET /api/usage": pb.PermitUniverseRead, "GET /api/alerts": pb.PermitUniverseRead,
		"GET /api/structures": pb.PermitBrowse, "GET /api/items": pb.PermitBrowse, "GET /api/item": pb.PermitBrowse,
		"POST /api/call":  pb.PermitHashMapWrite,
		"POST /api/flush": pb.PermitFlush, "GET /api/operation": pb.PermitFlush,
		"GET /api/store-usage": pb.PermitUniverseRead, "GET /api/costs": pb.PermitUniverseRead, "GET /api/message-usage": pb.PermitUniverseRead,
	}
	// These need two permissions each, which the package datastores checks.
	ofStores := []string{"GET /api/stores", "GET /api/scopes", "GET /api/entries", "GET /api/versions", "GET /api/entry"}
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	control := pb.NewControlClient(c.Conn(0))
	createKeyWith := func(universe int64, keep func(pb.Permission) bool) string {
		key := &pb.ApiKey{Name: "test", Universes: []int64{universe}}
		for _, permission := range slices.DeleteFunc(pb.Permissions(), func(p pb.Permission) bool { return !keep(p) }) {
			key.Permissions = append(key.Permissions, string(permission))
		}
		created, err := control.CreateKey(t.Context(), &pb.CreateKeyRequest{Key: key})
		require.NoError(t, err)
		return created.Secret
	}
	operation, err := control.Flush(t.Context(), &pb.FlushRequest{Universe: 1})
	require.NoError(t, err)
	otherUniverseKey := createKeyWith(2, func(pb.Permission) bool { return true })

	for _, route := range dashboard.Routes() {
		if slices.Contains(ofStores, route) {
			for secret, expected := range map[string]int{"": http.StatusUnauthorized, otherUniverseKey: http.StatusForbidden, c.APIKey: http.StatusOK} {
				status, _ := fetchPage(t, c.Nodes[0], secret, route+"?universe=1&kind=DATA_STORE&store=s&entry=global/k")
				require.Equal(t, expected, status, route)
			}
			continue
		}
		require.Contains(t, needs, route, "a new route needs a row")
		getStatus := func(secret string) int {
			const call = `{"hashMapSet": {"universe": 1, "name": "m", "key": "k", "value": "1"}}`
			status, _ := sendPageRequest(t, c.Nodes[0], secret, route+"?universe=1&scope=LIVE&kind=HASH_MAP&name=m&key=k&id="+operation.Id, call)
			return status
		}
		need := needs[route]
		require.Equal(t, http.StatusUnauthorized, getStatus(""), route)
		require.Equal(t, http.StatusOK, getStatus(c.APIKey), route)
		if need != anyKey {
			require.Equal(t, http.StatusForbidden, getStatus(otherUniverseKey), route)
			require.Equal(t, http.StatusForbidden, getStatus(createKeyWith(1, func(p pb.Permission) bool { return p != need })), route)
		}
		if need != anyKey && need != admin {
			require.Equal(t, http.StatusOK, getStatus(createKeyWith(1, func(p pb.Permission) bool { return p == need })), route)
		}
	}
	_, universeList := fetchPage(t, c.Nodes[0], otherUniverseKey, "GET /api/universes")
	require.NotContains(t, universeList, `"id"`)
}
