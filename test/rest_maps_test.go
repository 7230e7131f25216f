package test

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const restLongestTTL = 45 * 24 * time.Hour

func TestRESTMapItems(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	for _, collection := range []string{"hash-maps", "sorted-maps"} {
		for name, test := range map[string]func(*testing.T, *clustertest.Cluster, restAPI, string){
			"life of an item": testRESTItemLifecycle, "spellings": testRESTItemFieldSpellings, "update": testRESTItemUpdate,
			"etags": testRESTItemEtags, "paging": testRESTItemPaging, "page size": testRESTItemPageSize,
		} {
			t.Run(collection+"/"+name, func(t *testing.T) { test(t, c, createRESTUniverse(t, c, nil), "/"+collection+"/m/items") })
		}
	}
	t.Run("sort keys", func(t *testing.T) { testRESTSortKeys(t, createRESTUniverse(t, c, nil)) })
	t.Run("order and filters", func(t *testing.T) { testRESTOrderAndFilters(t, createRESTUniverse(t, c, nil)) })
	t.Run("hash-map keys and batches", func(t *testing.T) { testRESTKeysAndBatches(t, createRESTUniverse(t, c, nil)) })
}

func testRESTItemLifecycle(t *testing.T, c *clustertest.Cluster, api restAPI, items string) {
	created := api.mustCall("POST "+items+"?id=kart%3A9", `{"value": {"track": "dunes"}, "ttl": "600.999s"}`)
	created.requireJSON(`{"path": %q, "id": "kart:9", "value": {"track": "dunes"}, "etag": %q, "expireTime": %q}`,
		api.getStorePath()+items+"/kart%3A9", created.decodeJSON().Etag, formatExpireTime(c, 600999*time.Millisecond))
	require.Equal(t, "application/json", created.header.Get("Content-Type"))
	for node := range c.Nodes {
		require.Equal(t, created.text, newRESTAPI(t, c, node).mustCall("GET /"+created.decodeJSON().Path, "").text)
	}

	again := api.requireError("409 ALREADY_EXISTS", "POST "+items+"?id=kart:9", `{"value": 1}`)
	require.Equal(t, "DataUpdateConflict", again.decodeJSON().Details[0].Reason)
	api.requireError("404 NOT_FOUND", "GET "+items+"/KART:9", "")

	api.mustCall("DELETE "+items+"/kart:9", "").requireEmpty()
	api.requireError("404 NOT_FOUND", "GET "+items+"/kart:9", "")
	api.mustCall("DELETE "+items+"/kart:9", "").requireEmpty()

	require.Equal(t, formatExpireTime(c, restLongestTTL), api.mustCall("POST "+items+"?id=default", `{"value": 1}`).decodeJSON().ExpireTime)
	require.Equal(t, formatExpireTime(c, 0), api.mustCall("POST "+items+"?id=zero", `{"value": 1, "ttl": "0s"}`).decodeJSON().ExpireTime)
	api.requireError("404 NOT_FOUND", "GET "+items+"/zero", "")
	api.mustCall("POST "+items+"?id="+url.QueryEscape(strings.Repeat("é", 128)), `{"value": 1, "ttl": "3888000s"}`)
}

func testRESTItemFieldSpellings(t *testing.T, c *clustertest.Cluster, api restAPI, items string) {
	beta := api.mustCall("POST "+items+"?id=&scope=&other=", `{"Id": "a", "Value": 1, "Ttl": "5s", "NumericSortKey": null, "StringSortKey": null}`).decodeJSON()
	require.Equal(t, []string{"a", "1", formatExpireTime(c, 5*time.Second)}, []string{beta.ID, string(beta.Value), beta.ExpireTime})
	require.Equal(t, "query;wins", api.mustCall("POST "+items+"?id=query;wins", `{"id": "body", "value": 1}`).decodeJSON().ID)

	api.mustCall("POST "+items+"?id=b", `{"value": 1, "path": 7, "expireTime": [], "etag": 3, "unknown": null, "ttl": null}`)
	fetched := api.mustCall("GET "+items+"/b", "{}")
	api.mustCall("PATCH "+items+"/b", fetched.text)

	api.mustCall("PATCH "+items+"/c?allowMissing=True", `{"value": 1}`)
	api.requireError("404 NOT_FOUND", "PATCH "+items+"/d?allowMissing=FALSE", `{"value": 1}`)
	api.requireError("404 NOT_FOUND", "PATCH "+items+"/d?allowMissing=", `{"value": 1}`)
}

func testRESTItemUpdate(t *testing.T, c *clustertest.Cluster, api restAPI, items string) {
	api.requireError("404 NOT_FOUND", "PATCH "+items+"/k", `{"value": 1}`)
	api.requireError("400 INVALID_ARGUMENT", "PATCH "+items+"/k?allowMissing=true", `{"ttl": "5s"}`)
	first := api.mustCall("PATCH "+items+"/k?allowMissing=true", `{"value": 1, "ttl": "60s"}`).decodeJSON()
	c.Advance(10 * time.Second)

	second := api.mustCall("PATCH "+items+"/k", `{"value": 2}`).decodeJSON()
	require.Equal(t, "2", string(second.Value))
	require.Equal(t, first.ExpireTime, second.ExpireTime)
	require.NotEqual(t, first.Etag, second.Etag)

	third := api.mustCall("PATCH "+items+"/k", `{"ttl": "90s"}`)
	require.Equal(t, "2", string(third.decodeJSON().Value))
	require.Equal(t, formatExpireTime(c, 90*time.Second), third.decodeJSON().ExpireTime)
	api.requireError("400 INVALID_ARGUMENT", "PATCH "+items+"/k", `{"value": null}`)
	require.Equal(t, third.text, api.mustCall("GET "+items+"/k", "").text)

	require.Equal(t, formatExpireTime(c, 0), api.mustCall("PATCH "+items+"/k", `{"ttl": "0s"}`).decodeJSON().ExpireTime)
	api.requireError("404 NOT_FOUND", "GET "+items+"/k", "")
}

func testRESTItemEtags(t *testing.T, _ *clustertest.Cluster, api restAPI, items string) {
	formatBody := func(etag string) string { return fmt.Sprintf(`{"value": 2, "etag": %q}`, etag) }
	stale := api.mustCall("POST "+items+"?id=k", `{"value": 1}`).decodeJSON().Etag
	etag := api.mustCall("PATCH "+items+"/k", formatBody(stale)).decodeJSON().Etag
	for _, wrong := range []string{stale, "0", "0" + etag, "nonsense"} {
		api.requireError("409 ABORTED", "PATCH "+items+"/k?etag="+etag, formatBody(wrong))
		api.requireError("409 ABORTED", "PATCH "+items+"/k?etag="+wrong, formatBody(""))
		api.requireError("409 ABORTED", "DELETE "+items+"/k?etag="+wrong, "")
		api.requireError("404 NOT_FOUND", "PATCH "+items+"/absent", formatBody(wrong))
		api.requireError("409 ABORTED", "PATCH "+items+"/absent?allowMissing=true", formatBody(wrong))
		api.mustCall("DELETE "+items+"/absent?etag="+wrong, "")
	}
	api.requireError("404 NOT_FOUND", "GET "+items+"/absent", "")

	api.mustCall("PATCH "+items+"/k?etag="+etag, `{"value": 3}`)
	etag = api.mustCall("PATCH "+items+"/k?etag=", formatBody("")).decodeJSON().Etag
	api.mustCall("DELETE "+items+"/k?etag="+etag, "")
	require.NotContains(t, []string{stale, etag}, api.mustCall("POST "+items+"?id=k", `{"value": 1}`).decodeJSON().Etag)
}

func testRESTItemPaging(t *testing.T, c *clustertest.Cluster, api restAPI, items string) {
	api.mustCall("GET "+items, "").requireJSON(`{"items": []}`)
	expected := strings.Fields("a b c d e f")
	for _, id := range expected {
		api.mustCall("POST "+items+"?id="+id, `{"value": 1}`)
	}
	var got, tokens []string
	for page, size := range []int{1, 3, 2} { // Any node continues a listing, with any page size.
		api.addr = c.Nodes[page].HTTP
		line := fmt.Sprintf("GET %s?maxPageSize=%d&pageToken=", items, size)
		if page > 0 {
			line += tokens[page-1]
		}
		response := api.mustCall(line, "")
		got, tokens = append(got, strings.Fields(response.joinIDs())...), append(tokens, response.decodeJSON().NextPageToken)
	}
	require.ElementsMatch(t, expected, got)
	if tokens[2] != "" { // A hash map stops scanning once its page is full, so it cannot tell that nothing follows.
		require.Contains(t, items, "hash-maps")
		api.mustCall("GET "+items+"?pageToken="+tokens[2], "").requireJSON(`{"items": []}`)
	}

	token := tokens[0]
	for _, line := range []string{
		items + "?pageToken=nonsense", items + "?pageToken=%00%FF", items + "?pageToken=" + token[:len(token)/2],
		items + "?scope=TEST&pageToken=" + token,
		strings.Replace(items, "/m/", "/other/", 1) + "?pageToken=" + token,
		"/cloud/v2/universes/1/memory-store" + items + "?pageToken=" + token,
	} {
		api.requireError("400 INVALID_ARGUMENT", "GET "+line, "")
	}
}

func testRESTItemPageSize(t *testing.T, c *clustertest.Cluster, api restAPI, items string) {
	store := pb.NewMemoryStoreClient(c.Conn(0))
	set, most := store.HashMapSet, 200
	if strings.HasPrefix(items, "/sorted") {
		set, most = store.SortedMapSet, 100
	}
	for i := range most + 1 {
		_, err := set(t.Context(), &pb.SetRequest{Universe: api.universe, Name: "m", Key: strconv.Itoa(i), Value: "1"})
		require.NoError(t, err)
	}
	for size, expected := range map[string]int{"": 1, "0": 1, "7": 7, "201": most, "99999999999999999999": most} {
		page := api.mustCall("GET "+items+"?maxPageSize="+size, "").decodeJSON()
		require.Len(t, page.Items, expected, size)
		require.NotEmpty(t, page.NextPageToken)
	}
}

func testRESTSortKeys(t *testing.T, api restAPI) {
	const item = "/sorted-maps/m/items/k"
	require.Contains(t, api.mustCall("POST /sorted-maps/m/items?id=k", `{"value": 1, "numericSortKey": 71.5}`).text, `"numericSortKey":71.5`)
	for _, step := range []struct {
		body   string
		number *float64
		text   *string
	}{
		{body: `{"value": 2}`, number: new(71.5)},
		{body: `{"stringSortKey": ""}`, text: new("")},
		{body: `{"numericSortKey": 0, "stringSortKey": null}`, number: new(0.0)},
		{body: `{"stringSortKey": null}`},
		{body: `{"numericSortKey": null, "stringSortKey": "5"}`, text: new("5")},
		{body: `{"numericSortKey": null, "stringSortKey": null}`},
	} {
		for _, got := range []restJSON{api.mustCall("PATCH "+item, step.body).decodeJSON(), api.mustCall("GET "+item, "").decodeJSON()} {
			require.Equal(t, step.number, got.NumericSortKey, step.body)
			require.Equal(t, step.text, got.StringSortKey, step.body)
		}
	}
	require.NotContains(t, api.mustCall("POST /hash-maps/m/items?id=k", `{"value": 1, "numericSortKey": null}`).text, "SortKey")
}

func testRESTOrderAndFilters(t *testing.T, api restAPI) {
	for id, sortKey := range map[string]string{
		"fox": `"numericSortKey": -2`, "ant": `"numericSortKey": 7`, "eel": `"numericSortKey": 7`, "cat": `"numericSortKey": 10`,
		"dog": `"stringSortKey": "10"`, "gnu": `"stringSortKey": "9"`, "bee": `"stringSortKey": null`, "hen": `"numericSortKey": null`,
	} {
		api.mustCall("POST /sorted-maps/m/items?id="+id, `{"value": 1, `+sortKey+`}`)
	}
	formatListRoute := func(size int, order, filter string) string {
		return "GET /sorted-maps/m/items?" + url.Values{"maxPageSize": {strconv.Itoa(size)}, "orderBy": {order}, "filter": {filter}}.Encode()
	}
	for _, order := range []string{"", "id", "asc", "id asc", "sortKey"} {
		require.Equal(t, "fox ant eel cat dog gnu bee hen", api.mustCall(formatListRoute(9, order, ""), "").joinIDs(), order)
	}
	for _, order := range []string{"id desc", "desc", "value desc", "sortKey desc"} {
		require.Equal(t, "hen bee gnu", api.mustCall(formatListRoute(3, order, ""), "").joinIDs(), order)
	}
	for filter, expected := range map[string]string{
		`sortKey > 7`:                       "cat dog gnu bee hen",
		`sortKey > 7 && id > "ant"`:         "eel cat dog gnu bee hen",
		`sortKey<10`:                        "fox ant eel",
		`id > 'bee'`:                        "hen",
		`id > 5`:                            "bee hen",
		`sortKey > -2 && sortKey < "9"`:     "ant eel cat dog",
		`sortKey > 10 && sortKey < 7`:       "",
		`id < "eel" && sortKey < 7 && id>0`: "",
	} {
		require.Equal(t, expected, api.mustCall(formatListRoute(9, "", filter), "").joinIDs(), filter)
	}

	first := api.mustCall(formatListRoute(2, "desc", "sortKey < 10"), "")
	require.Equal(t, "eel ant", first.joinIDs())
	token := "&pageToken=" + first.decodeJSON().NextPageToken
	require.Equal(t, "fox", api.mustCall(formatListRoute(2, "desc", "sortKey < 10")+token, "").joinIDs())
	api.requireError("400 INVALID_ARGUMENT", formatListRoute(2, "asc", "sortKey < 10")+token, "")
	api.requireError("400 INVALID_ARGUMENT", formatListRoute(2, "desc", "sortKey < 11")+token, "")
}

func testRESTKeysAndBatches(t *testing.T, api restAPI) {
	rope := api.mustCall("POST /hash-maps/stock/items?id=rope", `{"value": 14}`)
	api.mustCall("GET /hash-maps/stock/items?maxPageSize=2", "").requireJSON(`{"items": [{"path": %q, "id": "rope"}]}`, rope.decodeJSON().Path)

	const batchGet = "POST /hash-maps/stock/items:batchGet"
	axe := api.mustCall("POST /hash-maps/stock/items?id=axe", `{"value": 2}`)
	api.mustCall(batchGet, `{"keys": ["rope", "lamp", "axe", "rope"]}`).requireJSON(`{"items": [%s, %s]}`, rope.text, axe.text)
	api.mustCall(batchGet, `{"Keys": ["lamp"]}`).requireJSON(`{"items": []}`)
	require.Equal(t, "axe", api.mustCall(batchGet, `{"keys": [`+strings.Repeat(`"x",`, 199)+`"axe"]}`).joinIDs())
	api.requireError("400 INVALID_ARGUMENT", batchGet, `{"keys": [`+strings.Repeat(`"x",`, 200)+`"axe"]}`)
}
