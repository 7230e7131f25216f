package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func testRESTDataStoreDeletion(t *testing.T, d restDataAPI) {
	const month = 30 * 24 * time.Hour
	d.requireError(restNotFound, "DELETE U/data-stores/s", "")
	d.requireError(restNotFound, "POST U/data-stores/s:undelete", "")
	for _, store := range []string{"t", "s", "s2"} {
		d.mustCall("POST U/data-stores/"+store+"/entries?id=k", `{"value": 1}`)
	}
	d.mustCall("POST O?id=k", `{"value": 1}`)
	require.Equal(t, "s s2|t", d.listPages("GET U/data-stores?maxPageSize=2&filter=&pageToken="))
	store := fmt.Sprintf(`"path": "universes/%d/data-stores/s", "id": "s", "createTime": %q`, d.universe, d.formatNow())
	d.mustCall("POST U/data-stores/s:undelete", "").requireJSON(`{%s, "state": "ACTIVE"}`, store)

	deleted := fmt.Sprintf(`{%s, "state": "DELETED", "expireTime": %q}`, store, formatExpireTime(d.c, month))
	d.mustCall("DELETE U/data-stores/s", "").requireJSON("%s", deleted)
	d.c.Advance(month - time.Second)
	d.mustCall("DELETE U/data-stores/s", "").requireJSON("%s", deleted)
	require.Equal(t, "s2", d.listPages("GET U/data-stores?"+encodeFilter(`id.startsWith("s")`)))
	require.Equal(t, "s s2 t", d.listPages("GET U/data-stores?show_deleted=True"))
	for _, line := range []string{"GET E", "GET E/k", "POST E?id=n", "PATCH E/k", "DELETE E/k", "POST E/k:increment", "GET E/k:listRevisions", "GET K"} {
		require.Equal(t, "DatastoreDeleted", d.requireError("400 FAILED_PRECONDITION", line, selectValidBody(line)).decodeJSON().Details[0].Reason, line)
	}

	d.mustCall("POST U/data-stores/s:undelete", "{}").requireJSON(`{%s, "state": "ACTIVE"}`, store)
	require.Equal(t, "1", d.getValue("GET E/k"))
	d.mustCall("DELETE U/data-stores/s", "")
	d.c.Advance(month + time.Second)
	d.requireError(restNotFound, "POST U/data-stores/s:undelete", "")
	require.Equal(t, "s2 t", d.listPages("GET U/data-stores?showDeleted=true"))
	// Each group frees the name by itself, and a listing visits them all.
	testutil.WaitUntilTrue(t, "the purge reaches every group", func() bool { return d.callRoute("GET E", "").status == http.StatusNotFound })
	d.mustCall("POST E?id=new", `{"value": 1}`)
	require.Equal(t, "global/new", d.listPages("GET E?showDeleted=true"))
}

func testRESTDataSnapshots(t *testing.T, d restDataAPI) {
	const snapshot, response = "POST U/data-stores:snapshot", `{"newSnapshotTaken": %t, "latestSnapshotTime": %q}`
	d.c.Advance(d.c.Now().Truncate(24 * time.Hour).Add(24 * time.Hour).Sub(d.c.Now()))
	lost, kept, midnight := d.putEntry("k", "1"), d.putEntry("k", "2"), d.formatNow()
	d.mustCall(snapshot, "{}").requireJSON(response, true, midnight)
	d.c.Advance(time.Minute)
	d.putEntry("k", "3")
	require.Equal(t, "2", d.getValue("GET E/k@"+kept))
	d.requireError(restNotFound, "GET E/k@"+lost, "")

	d.mustCall(snapshot, "").requireJSON(response, false, midnight)
	d.c.Advance(24*time.Hour - time.Minute)
	d.mustCall(snapshot, "").requireJSON(response, true, d.formatNow())
}

func testRESTDataListKeys(t *testing.T, d restDataAPI) {
	d.requireError(restNotFound, "GET E", "")
	for _, key := range []string{"global/entries?id=owls", "eu/entries?id=owls", "eu/entries?id=ants", "eu/entries?id=gone", "global/entries?id=eu"} {
		d.mustCall("POST U/data-stores/s/scopes/"+key, `{"value": 1}`)
	}
	const scopes = "U/data-stores/s/scopes/"
	d.mustCall("DELETE "+scopes+"eu/entries/gone", "")
	formatPrefixQuery := func(p string) string { return "?" + encodeFilter(`id.startsWith("`+p+`")`) }
	for route, expected := range map[string]string{
		scopes + "eu/entries":                          "ants owls",
		scopes + "eu/entries?showDeleted=true":         "ants gone owls",
		scopes + "-/entries?maxPageSize=3":             "eu/ants eu/owls global/eu|global/owls",
		scopes + "-/entries" + formatPrefixQuery("eu"): "eu/ants eu/owls",
		"E":                            "eu/ants eu/owls global/eu global/owls",
		"E" + formatPrefixQuery("eu/"): "eu/ants eu/owls",
		"E" + formatPrefixQuery("eu"):  "global/eu",
	} {
		require.Equal(t, expected, d.listPages("GET "+route), route)
	}
	for route, expected := range map[string][2]string{
		scopes + "eu/entries" + formatPrefixQuery("o"):   {"eu", "owls"},
		scopes + "-/entries" + formatPrefixQuery("eu/o"): {"eu", "eu/owls"},
		"E" + formatPrefixQuery("global/o"):              {"global", "global/owls"},
	} {
		d.mustCall("GET "+route, "").requireJSON(`{"dataStoreEntries": [{"path": "universes/%d/data-stores/s/scopes/%s/entries/owls", "id": %q}]}`, d.universe, expected[0], expected[1])
	}
	d.mustCall("GET "+scopes+"us/entries", "").requireJSON(`{"dataStoreEntries": []}`)
}

// callConcurrently makes many calls at once, so that they share their commits.
func callConcurrently(t *testing.T, n int, call func(name string) error) {
	var calls errgroup.Group
	calls.SetLimit(128)
	for i := range n {
		calls.Go(func() error { return call(fmt.Sprintf("%03d", i)) })
	}
	require.NoError(t, calls.Wait())
}

func testRESTDataPaging(t *testing.T, d restDataAPI) {
	const removed = 520 // More than one request of the engine passes over.
	store, ctx := pb.NewDataStoreClient(d.c.Conn(0)), t.Context()
	set := func(name, key string) error {
		_, err := store.Set(ctx, &pb.SetEntryRequest{Universe: d.universe, Store: name, Key: key, Value: "1"})
		return err
	}
	callConcurrently(t, removed+1, func(key string) error { return set("s", key) })
	callConcurrently(t, 101, func(name string) error { return set(name, "k") })
	callConcurrently(t, 101, func(key string) error {
		_, err := store.OrderedSet(ctx, &pb.SetOrderedRequest{Universe: d.universe, Store: "o", Key: key})
		return err
	})
	for range 17 {
		d.advanceHour()
		require.NoError(t, set("000", "k"))
	}

	const keysV1, revisions = "S/datastore/entries?datastoreName=s", "U/data-stores/000/entries/k:listRevisions"
	for route, expected := range map[string]int{
		"U/data-stores": 10, "U/data-stores?maxPageSize=101": 100, "E?maxPageSize=0": 10, "E?maxPageSize=99999999999": 256,
		"O": 10, "O?maxPageSize=101": 100, "O1": 10, "O1?max_page_size=101": 100, revisions: 10,
		"S": 1, "S?limit=101": 100, keysV1: 16, keysV1 + "&limit=999": 256, "S/datastore/entries/entry/versions?datastoreName=000&entryKey=k": 16,
	} {
		page := d.mustCall("GET "+route, "").decodeDataJSON()
		require.Len(t, page.getIDs(), expected, route)
		require.NotEmpty(t, page.NextPageToken+page.NextPageCursor, route)
	}

	for route, others := range map[string][]string{
		"U/data-stores": {"showDeleted=true", encodeFilter(`id.startsWith("0")`)},
		"E":             {"showDeleted=true", encodeFilter(`id.startsWith("0")`)},
		"O":             {"orderBy=value+desc", encodeFilter("entry >= 0")},
		revisions:       {encodeFilter("revision_create_time >= 2020-01-01T00:00:00Z")},
	} {
		three := d.mustCall("GET "+route+"?maxPageSize=3", "").decodeDataJSON().getIDs()
		token := d.mustCall("GET "+route+"?maxPageSize=1", "").decodeDataJSON().NextPageToken
		require.Equal(t, three[1:], d.withNode(1).mustCall("GET "+route+"?maxPageSize=2&nextPageToken="+token, "").decodeDataJSON().getIDs())
		for _, other := range others {
			d.requireError(restInvalid, "GET "+route+"?page_token="+token+"&"+other, "")
		}
	}

	callConcurrently(t, removed, func(key string) error {
		_, err := store.Remove(ctx, &pb.RemoveEntryRequest{Universe: d.universe, Store: "s", Key: key})
		return err
	})
	require.Equal(t, "global/520", d.listPages("GET E?maxPageSize=1"))
	d.mustCall("DELETE E/520", "")
	d.mustCall("GET E", "").requireJSON(`{"dataStoreEntries": []}`)
}

func testRESTOrderedEntries(t *testing.T, d restDataAPI) {
	for entries, collection := range map[string]string{"O": "ordered-data-stores", "O1": "orderedDataStores"} {
		entry := fmt.Sprintf(`{"path":"universes/%d/%s/o/scopes/global/entries/k@latest","id":"k@latest","value":%%d}`, d.universe, collection)
		key := entries + "/k@latest"
		for _, method := range []string{"GET", "PATCH", "DELETE"} {
			d.requireError(restNotFound, method+" "+key, `{"value": 1}`)
		}
		d.mustCall("POST "+entries+"?id=k@latest", `{"value": 0}`).requireJSON(entry, 0)
		require.Equal(t, "Entry already exists.", d.requireError(restInvalid, "POST "+entries+"?id=k@latest", `{"value": 1}`).decodeJSON().Message)
		for sent, expected := range map[string]string{"2.5": "3", "-2.5": "-3", "0.4": "0", "1e15": "1000000000000000"} {
			require.Equal(t, expected, string(d.mustCall("PATCH "+key, `{"value": `+sent+`}`).decodeDataJSON().Value))
		}
		d.mustCall("DELETE "+key, "").requireJSON(`{}`)
		d.mustCall("POST "+key+":increment", `{"amount": -3}`).requireJSON(entry, -3)
		d.mustCall("POST "+key+":increment", "").requireJSON(entry, -2)
		d.mustCall("GET "+key, "").requireJSON(entry, -2)
		d.mustCall("DELETE "+key, "")
		d.mustCall("PATCH "+key+"?allow_missing=true", `{"value": 4}`).requireJSON(entry, 4)
		d.mustCall("DELETE "+key, "")
	}

	// v2 keeps within 2^53, and v1 has all 64 bits.
	d.mustCall("POST O?id=k", `{"value": -1e300}`)
	d.mustCall("POST O/k:increment", `{"amount": -1}`)
	require.Equal(t, "-9007199254740992", d.getValue("GET O1/k"))
	d.mustCall("PATCH O1/k", `{"value": "9223372036854775806"}`)
	d.mustCall("POST O1/k:increment", `{"amount": 1}`)
	d.requireError(restInvalid, "POST O1/k:increment", `{"amount": 1}`)
	require.Equal(t, "9223372036854775807", d.getValue("GET O1/k"))
	require.Equal(t, "9007199254740992", d.getValue("GET O/k"))
}

func testRESTOrderedList(t *testing.T, d restDataAPI) {
	d.mustCall("GET O", "").requireJSON(`{}`)
	d.mustCall("GET O1", "").requireJSON(`{"entries": [], "nextPageToken": ""}`)
	for key, value := range map[string]int{"a": 5, "b": 5, "c": 5, "z": 0, "n": -7} {
		d.mustCall("POST O?id="+key, fmt.Sprintf(`{"value": %d}`, value))
	}
	d.mustCall("POST "+strings.Replace(d.expandAliases("GET O")[len("GET "):], "global", "eu", 1)+"?id=other", `{"value": 1}`)
	for route, expected := range map[string]string{
		"O?orderBy=&filter=":                            "n z|a b|c",
		"O?orderBy=value":                               "n z|a b|c",
		"O?orderBy=value+desc":                          "c b|a z|n",
		"O1?order_by=desc":                              "c b|a z|n",
		"O?" + encodeFilter("entry >= 0"):               "z a|b c",
		"O?" + encodeFilter("entry <= 0 && entry >= 0"): "z",
		"O1?" + encodeFilter("entry>=-7&&entry<=4"):     "n z",
	} {
		require.Equal(t, expected, d.listPages("GET "+route+"&maxPageSize=2"), route)
	}
	d.mustCall("GET O?"+encodeFilter("entry <= -7"), "").requireJSON(
		`{"orderedDataStoreEntries": [{"path": "universes/%d/ordered-data-stores/o/scopes/global/entries/n", "id": "n", "value": -7}]}`, d.universe)
}
