package datastores

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dashboard"
	"github.com/playshard/playshard/router/usage"
	"github.com/playshard/playshard/test/testutil"
)

func (u universe) fetchPage(node int, path string) (status int, body string) {
	request, err := http.NewRequestWithContext(u.t.Context(), http.MethodGet, fmt.Sprintf("http://%s%s&universe=%d", u.c.Nodes[node].HTTP, path, u.id), nil)
	require.NoError(u.t, err)
	request.Header.Set(pb.KeyHeader, u.key)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(u.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(u.t, err)
	return response.StatusCode, string(text)
}

func fetchJSON[T any](u universe, path string) (response T) {
	status, body := u.fetchPage(u.getNextNode(), path)
	require.Equal(u.t, http.StatusOK, status, body)
	require.NoError(u.t, json.Unmarshal([]byte(body), &response))
	return response
}

type charts struct{ Points []dashboard.Point }

func testCharts(t *testing.T, c *clustertest.Cluster) {
	advanceToNextDay(c)
	u := newLimitedUniverse(t, c, &pb.Limits{DataBaseRequests: new(int64(10)), StorageQuotaBytes: new(int64(100))})
	fetchJSON[charts](u, "/api/store-usage?scope=LIVE") // Every node now counts in the new day.
	require.Len(t, u.sendConcurrently(15, func(i int) *pb.DataCall { return u.parseCall(`ordered_set "key": "%02d"`, i) }), 5)
	u.requireCallFails(pb.Status_StorageOverLimit, `set "key": "k", "value": "1"`)

	for _, minutes := range []string{"", "60"} {
		var point dashboard.Point
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			points := fetchJSON[charts](u, "/api/store-usage?scope=LIVE&minutes="+minutes).Points
			require.Len(t, points, 1)
			point = points[0]
			require.EqualValues(t, 100, point.Bytes)
		}, testutil.Timeout, 50*time.Millisecond)
		require.EqualValues(t, 100, point.MemoryQuota)
		require.Equal(t, []dashboard.Budget{{Name: "ORDERED_WRITE", Used: 10, Limit: 10}}, point.Budgets)
		require.ElementsMatch(t, []dashboard.Calls{
			{Method: "OrderedSet", Status: "Success", Count: 10},
			{Method: "OrderedSet", Status: "OrderedWriteExperienceThrottled", Count: 5},
			{Method: "Set", Status: "StorageOverLimit", Count: 1},
		}, point.Calls)
	}
	for _, point := range fetchJSON[charts](u, "/api/usage?scope=LIVE").Points {
		require.Empty(t, point.Calls, "the memory stores' charts leave data stores out")
		require.Zero(t, point.Bytes)
	}

	var names []string
	for _, alert := range fetchJSON[struct{ Alerts []usage.Alert }](u, "/api/alerts?scope=LIVE").Alerts {
		names = append(names, alert.Name)
	}
	require.Equal(t, []string{"Storage full", "Data store failures", "Data store throttling", "Storage high"}, names)
	var metrics string
	for node := range c.Nodes { // Each counts the calls that entered by it, and any may have been rejected.
		_, own := u.fetchPage(node, "/metrics?")
		metrics += own
	}
	require.Contains(t, metrics, `playshard_data_calls_total{method="OrderedSet",status="OrderedWriteExperienceThrottled"}`)
}

func testBrowsing(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	u.mustCallEach(60, `set "key": "a/%02d", "value": "12345678901234567890"`)
	u.mustCall(`ordered_set "store": "board", "key": "mia", "value": 7`)
	u.updateUniverse(&pb.UpdateUniverseRequest{LimitsOff: new(false), Overrides: &pb.Limits{DataBaseRequests: new(int64(0))}})
	u.requireCallFails(pb.Status_StandardReadExperienceThrottled, `get "key": "k"`)

	for path, row := range map[string]struct {
		needs pb.Permission
		shows string
	}{
		"/api/stores?kind=DATA_STORE":                                     {pb.PermitStoreList, `"name":"s","keys":60`},
		"/api/stores?kind=ORDERED_DATA_STORE":                             {pb.PermitOrderedRead, `"name":"board"`},
		"/api/entries?kind=DATA_STORE&store=s&filter=global/a/59":         {pb.PermitEntryList, `"key":"a/59"`},
		"/api/entries?kind=ORDERED_DATA_STORE&store=board":                {pb.PermitOrderedRead, `"key":"mia"`},
		"/api/versions?store=s&entry=global/a/00":                         {pb.PermitVersionList, `"key":"a/00"`},
		"/api/scopes?kind=DATA_STORE&store=s":                             {pb.PermitEntryList, `"scope":"global"`},
		"/api/scopes?kind=ORDERED_DATA_STORE&store=board":                 {pb.PermitOrderedRead, `"scope":"global"`},
		"/api/entry?kind=ORDERED_DATA_STORE&store=board&entry=global/mia": {pb.PermitOrderedRead, `"value":"7"`},
		"/api/entry?kind=DATA_STORE&store=s&entry=global/a/00":            {pb.PermitEntryRead, `"value":"12345678901234567890"`},
	} {
		status, body := u.withNewKey(nil, pb.PermitBrowse, row.needs).fetchPage(u.getNextNode(), path)
		require.Equal(t, http.StatusOK, status, body)
		require.Contains(t, body, row.shows)
		for _, half := range []pb.Permission{pb.PermitBrowse, row.needs} {
			status, _ = u.withNewKey(nil, half).fetchPage(u.getNextNode(), path)
			require.Equal(t, http.StatusForbidden, status, "%s with %s alone", path, half)
		}
	}
}

// listAllEntries follows the tokens of a listing, and returns each entry as "scope/key".
func listAllEntries(u universe, path string) (paths []string) {
	type entryPage struct {
		Entries       []struct{ Scope, Key string }
		NextPageToken string
	}
	for token := ""; ; {
		page := fetchJSON[entryPage](u, path+"&pageToken="+token)
		for _, entry := range page.Entries {
			paths = append(paths, entry.Scope+"/"+entry.Key)
		}
		if token = page.NextPageToken; token == "" {
			return paths
		}
	}
}

func testSearchAndScopes(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	for _, call := range []string{"set", "ordered_set"} {
		value := map[string]string{"set": `"1"`, "ordered_set": "1"}[call]
		u.mustCallEach(55, call+` "store": "many", "scope": "s%02d", "key": "a", "value": `+value)
		u.mustCallEach(55, call+` "store": "many", "scope": "s%02d", "key": "b", "value": `+value)
		for _, entry := range [][2]string{{"", "Diana"}, {"", "ana"}, {"", "anatol"}, {"", "bo"}, {"eu", "ana"}, {"eu-west", "x"}} {
			u.mustCall(call+` "scope": %q, "key": %q, "value": `+value, entry[0], entry[1])
		}
	}
	var manyScopes []string
	for i := range 55 {
		manyScopes = append(manyScopes, fmt.Sprintf("s%02d/", i))
	}
	for _, kind := range []string{"DATA_STORE", "ORDERED_DATA_STORE"} {
		require.Equal(t, manyScopes, listAllEntries(u, "/api/scopes?store=many&kind="+kind))
		require.ElementsMatch(t, []string{"eu/", "eu-west/", "global/"}, listAllEntries(u, "/api/scopes?store=s&kind="+kind))
	}
	for query, expected := range map[string][]string{
		"DATA_STORE&store=s&filter=ana":                    {"global/ana", "eu/ana", "global/Diana", "global/anatol"},
		"DATA_STORE&store=s&filter=DIA":                    {"global/Diana"},
		"DATA_STORE&store=s&filter=ana*":                   {"eu/ana", "global/ana", "global/anatol"},
		"DATA_STORE&store=s&filter=ana*&storeScope=global": {"global/ana", "global/anatol"},
		"DATA_STORE&store=s&filter=eu/a":                   {"eu/ana"},
		"DATA_STORE&store=s&filter=global":                 nil,
		"ORDERED_DATA_STORE&store=s&filter=ana":            {"/ana", "/anatol", "/Diana"},
		"ORDERED_DATA_STORE&store=s&storeScope=eu":         {"/ana"},
		"ORDERED_DATA_STORE&store=many":                    {"/b", "/a"},
	} {
		require.Equal(t, expected, listAllEntries(u, "/api/entries?kind="+query), query)
	}

	u.requireCallFails(pb.Status_DataUpdateConflict, `ordered_remove "key": "bo", "ifVersion": "999999999"`)
	version := u.mustCall(`ordered_get "key": "bo"`).GetOrdered().GetEntry().GetVersion()
	require.NotNil(t, u.mustCall(`ordered_remove "key": "bo", "ifVersion": "%d"`, version).GetOrdered().GetEntry())
}
