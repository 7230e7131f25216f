package test

import (
	"crypto/md5"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func computeChecksum(body string) string {
	sum := md5.Sum([]byte(body))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// getV1Entry returns the body and the entry headers of a response of v1.
func (a restResponse) getV1Entry() []string {
	a.t.Helper()
	require.Equal(a.t, computeChecksum(a.text), a.header.Get("content-md5"))
	fields := []string{a.text}
	for _, name := range []string{"version", "created-time", "version-created-time", "userids", "attributes"} {
		fields = append(fields, a.header.Get("roblox-entry-"+name))
	}
	return fields
}

func testRESTV1Entries(t *testing.T, d restDataAPI) {
	const sent, kept = `{"gold": 7, "name": "<é>"}`, `{"gold":7,"name":"<é>"}`
	createTime := d.formatNow()
	set := d.withHeader("content-md5", computeChecksum(sent)).withHeader("roblox-entry-userids", "[9, 10]").withHeader("roblox-entry-attributes", `{"a": 1}`).mustCall("POST K", sent)
	first := set.decodeDataJSON().Version
	set.requireJSON(`{"version": %q, "deleted": false, "contentLength": %d, "createdTime": %[3]q, "objectCreatedTime": %[3]q}`, first, len(kept), createTime)
	expected := []string{kept, first, createTime, createTime, "[9,10]", `{"a":1}`}
	require.Equal(t, expected, d.mustCall("GET K?scope=global", "").getV1Entry())
	require.JSONEq(t, `["users/9", "users/10"]`, string(d.mustCall("GET E/k", "").decodeDataJSON().Users))

	d.advanceHour()
	d.mustCall("POST K", "40")
	added := d.withHeader("roblox-entry-userids", "[1]").mustCall("POST K/increment?incrementBy=2", "").getV1Entry()
	require.Equal(t, []string{"42", d.mustCall("GET E/k", "").decodeDataJSON().Etag, createTime, d.formatNow(), "[1]", "{}"}, added)
	require.Equal(t, "9007199254741035", d.mustCall("POST K/increment?incrementBy=9007199254740993", "").text)
	require.Equal(t, "1", d.mustCall("POST K/increment?scope=eu", "").text)
	require.Equal(t, expected, d.mustCall("GET K/versions/version?versionId="+first, "").getV1Entry())

	removed := d.callRoute("DELETE K", "")
	require.Equal(t, http.StatusNoContent, removed.status)
	removed.requireEmpty()
	d.requireError(restNotFound, "GET K", "")
	d.requireError(restNotFound, "DELETE K", "")

	// Attributes reach a header as ASCII, and can be sent back as they came.
	attributes := `{"a":"x\r\nSet-Cookie: 😀` + "\x7f" + strings.Repeat("é", 100) + `"}`
	d.mustCall("POST E?id=k", `{"value": 1, "attributes": `+attributes+`}`)
	header := d.mustCall("GET K", "").header.Get("roblox-entry-attributes")
	require.Equal(t, `{"a":"x\r\nSet-Cookie: \ud83d\ude00\u007f`+strings.Repeat(`\u00e9`, 100)+`"}`, header)
	for spelled, expected := range map[string]string{header: attributes, `{"a":"é"}`: `{"a":"é"}`, "{\"a\":\"\xe9\"}": `{"a":"é"}`, "null": "{}"} {
		d.withHeader("roblox-entry-attributes", spelled).mustCall("POST K", "1")
		require.Equal(t, expected, string(d.mustCall("GET E/k", "").decodeDataJSON().Attributes))
	}
}

func testRESTV1Conditions(t *testing.T, d restDataAPI) {
	const failed = "412 FAILED_PRECONDITION"
	d.requireError(failed, "POST K?matchVersion="+restNoVersion, "1")
	first := d.mustCall("POST K?exclusiveCreate=True", "1").decodeDataJSON().Version
	d.mustCall("POST K?exclusiveCreate=False&matchVersion="+first, "2")
	current := d.mustCall("GET K", "").getV1Entry()
	writer := d.withNewKey(nil, pb.PermitEntryCreate, pb.PermitEntryUpdate)
	for _, line := range []string{"POST K?exclusiveCreate=true", "POST K?matchVersion=" + first} {
		rejected := d.callRoute(line, "3")
		require.Equal(t, http.StatusPreconditionFailed, rejected.status)
		require.Equal(t, current, rejected.getV1Entry())
		require.Empty(t, writer.requireError(failed, line, "3").header.Get("roblox-entry-version"), "this key may not read")
	}
}

func testRESTV1Lists(t *testing.T, d restDataAPI) {
	d.mustCall("GET S", "").requireJSON(`{"datastores": [], "nextPageCursor": ""}`)
	var versions, times []string
	for range 3 {
		versions, times = append(versions, d.mustCall("POST K", "10").decodeDataJSON().Version), append(times, d.formatNow())
		d.advanceHour()
	}
	d.callRoute("DELETE K", "")
	d.mustCall("POST K?scope=eu", "1")
	d.mustCall("POST U/data-stores/t/entries?id=k", `{"value": 1}`)
	d.putEntry("a", "1")

	const keys = "S/datastore/entries?datastoreName=s"
	for route, expected := range map[string]string{
		"S":                                "s|t",
		keys:                               "global/a global/k",
		keys + "&scope=eu&allScopes=false": "eu/k",
		keys + "&prefix=k":                 "global/k",
		keys + "&scope=eu&AllScopes=true&limit=2":                                        "eu/k global/a|global/k",
		"K/versions?limit=2&endTime=" + times[2]:                                         versions[0] + " " + versions[1] + "|" + versions[2],
		"K/versions?sortOrder=Descending&startTime=" + times[1] + "&endTime=" + times[2]: versions[2] + " " + versions[1],
	} {
		require.Equal(t, expected, d.listPages("GET "+route), route)
	}
	d.mustCall("GET S?prefix=t", "").requireJSON(`{"datastores": [{"name": "t", "createdTime": %q}], "nextPageCursor": ""}`, d.formatNow())
	d.mustCall("GET "+keys+"&scope=us", "").requireJSON(`{"keys": [], "nextPageCursor": ""}`)
	last := d.mustCall("GET K/versions?startTime="+times[2], "")
	last.requireJSON(`{"versions": [{"version": %q, "deleted": false, "contentLength": 2, "createdTime": %q, "objectCreatedTime": %q},
		{"version": %q, "deleted": true, "contentLength": 0, "createdTime": %q, "objectCreatedTime": %[3]q}], "nextPageCursor": ""}`,
		versions[2], times[2], times[0], last.decodeDataJSON().Versions[1].Version, d.formatNow())
}

func testRESTV1Errors(t *testing.T, d restDataAPI) {
	d.mustCall("POST K?scope=text", `"a"`)
	d.mustCall("POST K?scope=high", "9223372036854775807")
	d.mustCall("POST K?scope=low", "-9223372036854775808")
	const entry = "S/datastore/entries/entry?"
	long := strings.Repeat("x", 51)
	for _, c := range []struct {
		api                       restDataAPI
		outcome, line, body, code string
	}{
		{d, restInvalid, "GET /datastores/v1/universes/x/standard-datastores", "", "InvalidUniverseId"},
		{d, restInvalid, "GET " + entry + "entryKey=k", "", "InvalidDataStoreName"},
		{d, restInvalid, "GET " + entry + "entryKey=k&datastoreName=" + long, "", "InvalidDataStoreName"},
		{d, restInvalid, "GET K?scope=" + long, "", "InvalidDataStoreScope"},
		{d, restInvalid, "GET K?scope=-", "", "InvalidDataStoreScope"},
		{d, restInvalid, "GET " + entry + "datastoreName=s", "", "InvalidEntryKey"},
		{d, restInvalid, "GET " + entry + "datastoreName=s&entryKey=" + long, "", "InvalidEntryKey"},
		{d, restInvalid, "GET S?cursor=x", "", "InvalidCursor"},
		{d, restInvalid, "GET S?limit=-1", "", "Unknown"},
		{d, restInvalid, "GET K/versions?sortOrder=up", "", "InvalidSortOrder"},
		{d, restInvalid, "GET K/versions?startTime=1", "", "InvalidStartTime"},
		{d, restInvalid, "GET K/versions?endTime=1", "", "InvalidEndTime"},
		{d, restInvalid, "GET K/versions/version", "", "InvalidVersionId"},
		{d, restInvalid, "POST K?matchVersion=1", "1", "InvalidVersionId"},
		{d, restInvalid, "POST K?exclusiveCreate=true&matchVersion=" + restNoVersion, "1", "ExclusiveCreateAndMatchVersionCannotBeSet"},
		{d, restInvalid, "POST K", "", "ContentNotJson"},
		{d, restInvalid, "POST K", "plain text", "ContentNotJson"},
		{createDataUniverse(t, d.c, &pb.Limits{DataValueBytes: new(int64(2))}), restInvalid, "POST K", "100", "ContentTooBig"},
		{d.withHeader("content-md5", computeChecksum("2")), restInvalid, "POST K", "1", "ChecksumMismatch"},
		{d.withHeader("roblox-entry-userids", `["9"]`), restInvalid, "POST K", "1", "InvalidUserIds"},
		{d.withHeader("roblox-entry-userids", "9"), restInvalid, "POST K/increment", "", "InvalidUserIds"},
		{d.withHeader("roblox-entry-userids", "[1,2,3,4,5]"), restInvalid, "POST K", "1", "InvalidUserIds"},
		{d.withHeader("roblox-entry-attributes", "{"), restInvalid, "POST K", "1", "InvalidAttributes"},
		{d, restInvalid, "POST K/increment?incrementBy=0.5", "", "Unknown"},
		{d, restInvalid, "POST K/increment?scope=text", "", "ExistingValueNotNumeric"},
		{d, restInvalid, "POST K/increment?scope=high", "", "IncrementValueTooLarge"},
		{d, restInvalid, "POST K/increment?scope=low&incrementBy=-1", "", "IncrementValueTooSmall"},
		{d.withNewKey(nil, pb.PermitEntryList), restDenied, "GET K", "", "InsufficientScope"},
		{d, restDenied, "GET /datastores/v1/universes/404/standard-datastores", "", "Forbidden"},
		{d, restNotFound, "GET K", "", "EntryNotFound"},
		{d, restNotFound, "GET K/versions/version?scope=text&versionId=" + restNoVersion, "", "VersionNotFound"},
		{d, restNotFound, "GET S/datastore/entries?datastoreName=unknown", "", "DatastoreNotFound"},
	} {
		require.Equal(t, c.code, c.api.requireError(c.outcome, c.line, c.body).decodeDataJSON().ErrorDetails[0].DatastoreErrorCode, c.line)
	}
}
