package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func testRESTDataCreate(t *testing.T, d restDataAPI) {
	const scoped = "U/data-stores/Guilds/scopes/eu/entries"
	created := d.mustCall("POST "+scoped+"?id=owls", `{"value": {"gold": 7}, "users": ["users/9"]}`)
	created.requireJSON(`{"path": "universes/%d/data-stores/Guilds/scopes/eu/entries/owls", "id": "owls", "state": "ACTIVE",
		"createTime": %[2]q, "revisionCreateTime": %[2]q, "revisionId": %[3]q, "etag": %[3]q,
		"value": {"gold": 7}, "users": ["users/9"], "attributes": {}}`, d.universe, d.formatNow(), created.decodeDataJSON().Etag)
	require.Equal(t, created.text, d.mustCall("GET "+scoped+"/owls", "").text)
	require.Equal(t, "Entry already exists.", d.requireError(restInvalid, "POST "+scoped+"?id=owls", `{"value": 1}`).decodeJSON().Message)
	require.Equal(t, "Entry not found.", d.requireError(restNotFound, "GET U/data-stores/Guilds/entries/owls", "").decodeJSON().Message)
	d.requireError(restNotFound, "GET U/data-stores/unknown/entries/owls", "")

	// The unscoped route is scope global, which gRPC reads too.
	require.Equal(t, fmt.Sprintf("universes/%d/data-stores/s/entries/k", d.universe), d.mustCall("POST E?id=k", `{"value": 1}`).decodeDataJSON().Path)
	require.Equal(t, "1", d.getValue("GET U/data-stores/s/scopes/global/entries/k"))
	got, err := pb.NewDataStoreClient(d.c.Conn(1)).Get(t.Context(), &pb.GetEntryRequest{Universe: d.universe, Store: "s", Key: "k"})
	require.NoError(t, err)
	require.Equal(t, "1", got.Entry.GetValue())
}

func testRESTDataUpdate(t *testing.T, d restDataAPI) {
	d.requireError(restNotFound, "PATCH E/k", `{"value": 1}`)
	d.requireError(restNotFound, "PATCH E/k", `{"value": 1, "etag": "`+restNoVersion+`"}`)
	d.requireError(restConflict, "PATCH E/k?allowMissing=true", `{"value": 1, "etag": "`+restNoVersion+`"}`)
	for i, spelling := range []string{"allowMissing=True", "allow_missing=true", "allowIfMissing=TRUE", "allowMissing=&ALLOWMISSING=true"} {
		d.mustCall(fmt.Sprintf("PATCH E/new%d?%s", i, spelling), `{"value": 1}`)
	}

	first := d.mustCall("POST E?id=k", `{"value": 1, "users": ["users/1", "users/-2"], "attributes": {"tier": "<é>"}}`)
	createTime := d.formatNow()
	d.c.Advance(time.Second)
	whole := d.mustCall("PATCH E/k", first.text).decodeDataJSON()
	require.Equal(t, `["users/1","users/-2"] {"tier":"<é>"}`, string(whole.Users)+" "+string(whole.Attributes))
	require.Equal(t, []string{createTime, d.formatNow()}, []string{whole.CreateTime, whole.RevisionCreateTime})
	d.requireError(restConflict, "PATCH E/k", first.text)
	d.requireError(restConflict, "PATCH E/k", `{"value": 2, "etag": "nonsense"}`)

	d.withHeader("If-Match", "stale").mustCall("PATCH E/k", `{"value": 2, "etag": "", "users": null, "attributes": null}`)
	bare := d.mustCall("GET E/k", "").decodeDataJSON()
	require.Equal(t, `2 [] {}`, string(bare.Value)+" "+string(bare.Users)+" "+string(bare.Attributes))
}

func testRESTDataIncrement(t *testing.T, d restDataAPI) {
	add := func(body string) string { return string(d.mustCall("POST E/k:increment", body).decodeDataJSON().Value) }
	require.Equal(t, "5", add(`{"amount": 5, "users": ["users/9"], "attributes": {"a": 1}}`))
	require.JSONEq(t, `["users/9"]`, string(d.mustCall("GET E/k", "").decodeDataJSON().Users))
	require.Equal(t, "6", add(""))
	require.Equal(t, "-4", add(`{"amount": -1e1}`))
	require.Equal(t, "-4", add(`{"amount": 0}`))
	cleared := d.mustCall("GET E/k", "").decodeDataJSON()
	require.Equal(t, `[]{}`, string(cleared.Users)+string(cleared.Attributes))

	require.Equal(t, "9007199254740992", add(`{"amount": 1e30}`))
	require.Equal(t, "9007199254740992", add(`{"amount": 9223372036854775807}`))
	require.Equal(t, "9007199254740992", d.getValue("GET E/k"))
	require.Equal(t, "-9007199254740992", add(`{"amount": -1e30}`))

	for _, value := range []string{"1.5", `"1"`, "null", "{}"} {
		d.putEntry("odd", value)
		d.requireError(restInvalid, "POST E/odd:increment", "")
		require.Equal(t, value, d.getValue("GET E/odd"))
	}
}

func testRESTDataDelete(t *testing.T, d restDataAPI) {
	d.requireError(restNotFound, "DELETE E/k", "")
	etag := d.putEntry("k", "1")
	d.requireError(restConflict, "DELETE E/k?etag="+restNoVersion, "")
	d.mustCall("DELETE E/k?etag="+etag, "").requireJSON(`{}`)
	for _, method := range []string{"GET", "DELETE", "PATCH"} {
		d.requireError(restNotFound, method+" E/k", `{"value": 2}`)
	}

	tombstone := d.mustCall("GET E/k:listRevisions", "").decodeDataJSON().DataStoreEntries[0]
	require.Equal(t, "DELETED", tombstone.State)
	d.requireError(restNotFound, "GET E/k@"+tombstone.Etag, "")
	d.requireError(restNotFound, "PATCH E/k", `{"value": 2, "etag": "`+etag+`"}`)
	for _, restore := range [][2]string{
		{"PATCH E/k", `{"value": 2, "etag": "` + tombstone.Etag + `"}`}, {"PATCH E/k?allowMissing=true", `{"value": 2}`}, {"POST E?id=k", `{"value": 2}`},
	} {
		d.mustCall(restore[0], restore[1])
		require.Equal(t, "2", d.getValue("GET E/k"))
		d.mustCall("DELETE E/k", "")
	}
}

func testRESTDataRevisions(t *testing.T, d restDataAPI) {
	var versions, times []string
	for i := range 3 {
		d.advanceHour()
		versions, times = append(versions, d.putEntry("a@b", fmt.Sprint(i))), append(times, d.formatNow())
	}
	formatTime := func(offset time.Duration) string { return d.c.Now().Add(offset).UTC().Format(time.RFC3339Nano) }
	for _, c := range []struct{ suffix, value, id string }{
		{"", "2", "a@b"}, {"@latest", "2", "a@b"}, {"%40latest", "2", "a@b"},
		{"@" + versions[0], "0", "a@b@" + versions[0]},
		{"@latest:" + times[1], "1", "a@b"}, {"@latest:" + formatTime(-time.Microsecond), "1", "a@b"}, {"@latest:" + formatTime(10*time.Minute), "2", "a@b"},
	} {
		got := d.mustCall("GET E/a@b"+c.suffix, "").decodeDataJSON()
		require.Equal(t, []string{c.value, c.id}, []string{string(got.Value), got.ID}, c.suffix)
		require.True(t, strings.HasSuffix(got.Path, "/s/entries/"+c.id), got.Path)
	}
	for _, suffix := range []string{restNoVersion, "latest:2020-01-01T00:00:00Z"} {
		require.Equal(t, "Entry not found at revision.", d.requireError(restNotFound, "GET E/a@b@"+suffix, "").decodeJSON().Message)
	}
	for _, suffix := range []string{"", "7", "latest:soon", restNoVersion + "0"} {
		require.Equal(t, "Invalid version id.", d.requireError(restInvalid, "GET E/long-key@"+suffix, "").decodeJSON().Message)
	}
	d.requireError(restInvalid, "GET E/a@b@latest:1970-01-01T00:00:00Z", "")
	d.requireError(restInvalid, "GET E/a@b@latest:"+formatTime(11*time.Minute), "")

	longest := strings.Repeat("k", 50)
	require.Equal(t, "1", d.getValue("GET E/"+longest+"@"+d.putEntry(longest, "1")))
	d.putEntry("k@latest", "7") // Only a get reads a suffix.
	require.Equal(t, "7", d.getValue("GET E/k@latest@latest"))
	d.requireError(restNotFound, "GET E/k", "")

	d.mustCall("GET E/a@b:listRevisions?"+encodeFilter("revision_create_time <= "+times[0]), "").requireJSON(`{"dataStoreEntries": [{
		"path": "universes/%d/data-stores/s/entries/a@b@%[2]s", "id": "a@b@%[2]s", "state": "ACTIVE", "revisionId": %[2]q, "etag": %[2]q,
		"createTime": %[3]q, "revisionCreateTime": %[3]q}]}`, d.universe, versions[0], times[0])
	numbers := strings.NewReplacer("a@b@"+versions[0], "0", "a@b@"+versions[1], "1", "a@b@"+versions[2], "2")
	for filter, expected := range map[string]string{
		"":                                    "2 1|0",
		"revision_create_time >= " + times[1]: "2 1",
		"revision_create_time>='" + times[2] + "'":                                                          "2",
		"revision_create_time <= " + times[1] + " && revision_create_time >= " + times[1][:len(times[1])-1]: "1",
		"revision_create_time <= 1970-01-01T01:00:00+01:00":                                                 "",
	} {
		require.Equal(t, expected, numbers.Replace(d.listPages("GET E/a@b:listRevisions?maxPageSize=2&"+encodeFilter(filter))), filter)
	}
	d.mustCall("GET E/absent:listRevisions", "").requireJSON(`{"dataStoreEntries": []}`)
	d.requireError(restNotFound, "GET U/data-stores/unknown/entries/k:listRevisions", "")
}

// Each listed path, pasted into a URL as it is, reaches its entry.
func testRESTDataEscapesNames(t *testing.T, d restDataAPI) {
	for key, end := range map[string]string{
		"eu::7": "eu::7", "/a//b": "%2Fa%2F%2Fb", `50%?#\`: "50%25%3F%23%5C", "a+é😀<@": "a+é😀<@", "a\n\x7f": "a%0A%7F", "a b\x20": "a b%20",
		"k:increment": "k%3Aincrement", "k:listRevisions": "k%3AlistRevisions",
	} {
		for _, entries := range []string{"/data-stores/a:b c/scopes/é/entries", "/ordered-data-stores/a:b c/scopes/é/entries"} {
			created := d.mustCall("POST U"+entries+"?id="+url.QueryEscape(key), `{"value": 1}`).decodeDataJSON()
			require.Equal(t, key, created.ID)
			require.Equal(t, fmt.Sprint("universes/", d.universe, entries, "/", end), created.Path)
			listed := d.mustCall("GET U"+entries, "").decodeDataJSON()
			require.Equal(t, created.Path, append(listed.DataStoreEntries, listed.OrderedDataStoreEntries...)[0].Path)
			// Go would escape a path afresh, from its decoded form, if it held a raw space or letter.
			path := "/cloud/v2/" + strings.NewReplacer(" ", "%20", "é", "%C3%A9", "😀", "%F0%9F%98%80", "<", "%3C").Replace(created.Path)
			require.Equal(t, key, d.mustCall("PATCH "+path, `{"value": 2}`).decodeDataJSON().ID)
			require.Equal(t, "2", d.getValue("GET "+path))
			d.mustCall("DELETE "+path, "")
		}
	}
	for _, key := range []string{"/a//b", "../x", "."} {
		d.mustCall("POST E?id="+key, `{"value": 1}`)
		require.Equal(t, key, d.mustCall("GET E/"+key, "").decodeDataJSON().ID)
	}
}

func testRESTDataValues(t *testing.T, d restDataAPI) {
	for _, value := range []string{
		`null`, `false`, `""`, `"<b>&é😀` + "\u2028" + `"`, `"\u003c\/\ud800"`, `{"5":"x","a":[],"o":{},"n":null}`, `{"b":1,"a":2,"b":3}`,
		`[1.0,1e400,-0,12345678901234567890123]`, newNestedArray(200),
	} {
		require.Contains(t, d.mustCallUnvalidated("PATCH E/k?allowMissing=true", `{"value": `+value+`}`).text, `"value":`+value+`}`)
		require.Contains(t, d.mustCallUnvalidated("GET E/k", "").text, `"value":`+value+`}`)
		require.Equal(t, value, d.mustCallUnvalidated("GET K", "").text)
	}
	for line, file := range map[string]string{"PATCH E/k": "\uFEFF{\r\n\t\"value\": [\"v2\"]\r\n}\r\n", "POST K": "\uFEFF[\r\n\t\"v1\"\r\n]\r\n"} {
		d.mustCall(line, file)
		require.Contains(t, strings.Join(strings.Fields(file), ""), d.getValue("GET E/k"))
	}
}

func testRESTDataLargestValues(t *testing.T, d restDataAPI) {
	size := pb.MaxDataValueBytes
	if testing.Short() {
		size = 128 << 10
	}
	d = createDataUniverse(t, d.c, &pb.Limits{DataValueBytes: new(int64(size))})
	text := `"` + strings.Repeat("<", size-2) + `"`
	escaped, err := json.Marshal(text[1 : size-1])
	require.NoError(t, err)
	element := `"` + strings.Repeat("é", 14) + `abc"`
	list := "[" + strings.Repeat(element+",", size/34-1) + `"` + strings.Repeat("x", size%34+30) + `"]`
	require.Len(t, list, size)

	d.withNode(0).mustCallUnvalidated("POST E?id=k", `{"value": `+string(escaped)+`}`)
	require.True(t, d.withNode(1).mustCallUnvalidated("GET K", "").text == text)
	d.withNode(1).mustCallUnvalidated("POST K?scope=eu", strings.ReplaceAll(list, ",", ",\n        "))
	require.True(t, strings.Contains(d.withNode(2).mustCallUnvalidated("GET U/data-stores/s/scopes/eu/entries/k", "").text, `"value":`+list+`}`))

	over := d.requireError(restInvalid, "POST E?id=over", `{"value": "x`+text[1:]+`}`)
	require.Equal(t, restDetail{Reason: "ValueTooLarge", Limit: int64(size)}, over.decodeJSON().Details[0])
	for line, names := range map[string]string{"POST E?id=k": "ValueTooLarge", "POST K": "ContentTooBig"} {
		status, body := sendRawRequest(t, d.addr, d.expandAliases(line)+" HTTP/1.1\r\nHost: x\r\nx-api-key: "+d.key+"\r\nContent-Length: 33554433\r\n\r\n")
		require.Equal(t, http.StatusBadRequest, status, "rejected without waiting for the body")
		require.Contains(t, body, names)
		require.Contains(t, body, "33554432")
	}
}

func testRESTDataBadInput(t *testing.T, d restDataAPI) {
	d = createDataUniverse(t, d.c, newFlatBudgets(1))
	const create = "POST E?id=k"
	long := strings.Repeat("é", 25) + "x"
	for _, bad := range []struct{ line, body, names string }{
		{"GET /cloud/v2/universes/0/data-stores", "", "universe"},
		{"GET E?filter=%zz", "", "query"},
		{"GET U/data-stores//entries/k", "", "name"},
		{"DELETE U/data-stores/" + long, "", "50"},
		{"GET U/data-stores/s/scopes//entries", "", "scope"},
		{"GET U/data-stores/s/scopes/-/entries/k", "", "scope"},
		{"GET U/data-stores/s/scopes/a%2Fb/entries/k", "", "scope"},
		{"GET U/data-stores/s/scopes/" + long + "/entries", "", "50"},
		{"GET U/ordered-data-stores/o/scopes/-/entries", "", "scope"},
		{"GET E/", "", "key"},
		{"GET E/@latest", "", "key"},
		{"GET E/%FF", "", "UTF-8"},
		{"GET E/" + long + "@latest", "", "50"},
		{"GET O/" + long, "", "50"},

		{"POST E", `{"id": "k", "value": 1}`, "id"},
		{"POST O", `{"value": 1}`, "id"},
		{create, "", "value"},
		{create, `{"value": NaN}`, "JSON"},
		{create, `[1]`, "object"},
		{create, "{\"value\": \"\xff\"}", "UTF-8"},
		{create, `{"value": ` + newNestedArray(201) + `}`, "200"},
		{create, `{"value": 1, "users": ["9"]}`, "users/9"},
		{create, `{"value": 1, "users": [9]}`, "users"},
		{create, `{"value": 1, "users": ["users/1.5"]}`, "users"},
		{create, `{"value": 1, "users": "users/9"}`, "users"},
		{create, `{"value": 1, "users": ["users/1", "users/2", "users/3", "users/4", "users/5"]}`, "4"},
		{create, `{"value": 1, "users": [` + strings.Repeat("0,", 40_000) + `0]}`, "65536"},
		{create, `{"value": 1, "attributes": []}`, "object"},
		{create, `{"value": 1, "attributes": {"` + long + `": 1}}`, "50"},
		{create, `{"value": 1, "attributes": {"a": "` + strings.Repeat("v", 251) + `"}}`, "250"},
		{create, `{"value": 1, "attributes": {"a": "` + strings.Repeat("v", 200) + `", "b": "` + strings.Repeat("v", 86) + `"}}`, "300"},
		{"PATCH E/k?allowMissing=yes", `{"value": 1}`, "allowMissing"},
		{"PATCH E/k", `{"value": 1, "etag": 7}`, "etag"},
		{"POST E/k:increment", `{"amount": 1.5}`, "amount"},
		{"POST E/k:increment", `{"amount": "1"}`, "amount"},
		{"POST O/k:increment", `{"amount": 0.5}`, "amount"},
		{"POST O1/k:increment", `{"amount": 9223372036854775808}`, "amount"},
		{"POST O?id=k", "", "value"},
		{"POST O?id=k", `{"value": null}`, "value"},
		{"POST O?id=k", `{"value": "1"}`, "value"},
		{"POST O1?id=k", `{"value": 1e19}`, "value"},

		{"GET U/data-stores?maxPageSize=-1", "", "maxPageSize"},
		{"GET U/data-stores?showDeleted=1", "", "showDeleted"},
		{"GET U/data-stores?pageToken=x", "", "token"},
		{"GET E?max_page_size=ten", "", "maxPageSize"},
		{"GET E?" + encodeFilter(`id == "a"`), "", "filter"},
		{"GET E/k:listRevisions?" + encodeFilter("revision_create_time > 2020-01-01T00:00:00Z"), "", "filter"},
		{"GET E/k:listRevisions?" + encodeFilter("revision_create_time >= yesterday"), "", "RFC 3339"},
		{"GET O?orderBy=id", "", "orderBy"},
		{"GET O?" + encodeFilter("value >= 1"), "", "filter"},
		{"GET O?" + encodeFilter("entry >= 1.5"), "", "integer"},
		{"GET O?" + encodeFilter("entry >= 1 && entry >= 2"), "", "twice"},
		{"GET O?" + encodeFilter("entry >= 1 &&"), "", "filter"},
		{"GET O?" + encodeFilter("entry >= 2 && entry <= 1"), "", "minimum"},
	} {
		require.Contains(t, d.requireError(restInvalid, bad.line, bad.body).decodeJSON().Message, bad.names, "%.80s %.80s", bad.line, bad.body)
	}

	// None of that made a store, or spent the one request that each budget has.
	d.mustCall("GET U/data-stores", "").requireJSON(`{"dataStores": []}`)
	d.mustCall(create, `{"value": 1, "attributes": {"a": "`+strings.Repeat("v", 200)+`", "b": "`+strings.Repeat(`\u003c`, 85)+`"}}`)
	d.mustCall("POST O?id=k", `{"value": 1}`)
}

func testRESTDataRestarts(t *testing.T, d restDataAPI) {
	for node := range d.c.Nodes {
		d.mustCall("POST E/k:increment", "")
		d.mustCall("POST O/k:increment", "")
		d.c.Restart(node)
		testutil.WaitUntilTrue(t, "the node is ready", func() bool {
			status, _ := sendRawRequest(t, d.c.Nodes[node].HTTP, "GET /readyz HTTP/1.1\r\nHost: x\r\n\r\n")
			return status == http.StatusOK
		})
		for _, line := range []string{"GET E/k", "GET O/k"} {
			require.Equal(t, fmt.Sprint(node+1), d.withNode(node).getValue(line))
		}
	}
}
