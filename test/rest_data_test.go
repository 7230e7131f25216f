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

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The subtests share a cluster and its clock, so they run sequentially, each in a universe of its own.
func TestRESTDataStores(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true, DurableGroups: 2})
	for _, sub := range []struct {
		name string
		run  func(*testing.T, restDataAPI)
	}{
		{"create and get", testRESTDataCreate},
		{"update", testRESTDataUpdate},
		{"increment", testRESTDataIncrement},
		{"delete", testRESTDataDelete},
		{"revisions", testRESTDataRevisions},
		{"odd names", testRESTDataEscapesNames},
		{"values", testRESTDataValues},
		{"largest values", testRESTDataLargestValues},
		{"bad input", testRESTDataBadInput},
		{"stores", testRESTDataStoreDeletion},
		{"snapshots", testRESTDataSnapshots},
		{"listing keys", testRESTDataListKeys},
		{"paging", testRESTDataPaging},
		{"ordered entries", testRESTOrderedEntries},
		{"ordered listings", testRESTOrderedList},
		{"v1 entries", testRESTV1Entries},
		{"v1 conditions", testRESTV1Conditions},
		{"v1 listings", testRESTV1Lists},
		{"v1 errors", testRESTV1Errors},
		{"permissions", testRESTDataPermissions},
		{"permissions to create", testRESTDataCreatePermissions},
		{"an empty universe id", testRESTDataEmptyUniverseID},
		{"budgets", testRESTDataBudgets},
		{"other limits", testRESTDataThroughputAndStorageLimits},
		{"restarts", testRESTDataRestarts},
	} {
		t.Run(sub.name, func(t *testing.T) { sub.run(t, createDataUniverse(t, c, nil)) })
	}
}

const (
	restInvalid  = "400 INVALID_ARGUMENT"
	restNotFound = "404 NOT_FOUND"
	restConflict = "409 ABORTED"
	restDenied   = "403 PERMISSION_DENIED"
	restTooMany  = "429 RESOURCE_EXHAUSTED"

	// restNoVersion is well formed, and no entry has it.
	restNoVersion = "08DE501E40D30000.0000000001.08DE501E40D30000.01"
)

// restDataAPI calls the data stores of a universe. The paths that it takes start with a letter:
//
//	U  the universe, in v2        E  the entries of store s      O   ordered store o, scope global
//	S  the standard stores of v1  K  v1's route to key k of s    O1  that ordered store, in v1
type restDataAPI struct {
	restAPI
	c *clustertest.Cluster
}

func createDataUniverse(t *testing.T, c *clustertest.Cluster, overrides *pb.Limits) restDataAPI {
	return restDataAPI{createRESTUniverse(t, c, overrides), c}
}

func (d restDataAPI) expandAliases(line string) string {
	method, path, _ := strings.Cut(line, " ")
	universe := fmt.Sprint("/universes/", d.universe)
	v1 := "/datastores/v1" + universe + "/standard-datastores"
	if rest, mustCall := strings.CutPrefix(path, "K"); mustCall {
		rest, query, _ := strings.Cut(rest, "?")
		return method + " " + v1 + "/datastore/entries/entry" + rest + "?" + query + "&datastoreName=s&entryKey=k"
	}
	for _, alias := range [][2]string{
		{"U", "/cloud/v2" + universe}, {"E", "/cloud/v2" + universe + "/data-stores/s/entries"}, {"S", v1},
		{"O1", "/ordered-data-stores/v1" + universe + "/orderedDataStores/o/scopes/global/entries"},
		{"O", "/cloud/v2" + universe + "/ordered-data-stores/o/scopes/global/entries"},
	} {
		if rest, mustCall := strings.CutPrefix(path, alias[0]); mustCall {
			return method + " " + alias[1] + rest
		}
	}
	return line
}

func (d restDataAPI) callRoute(line, body string) restResponse {
	d.t.Helper()
	return d.restAPI.callRoute(d.expandAliases(line), body)
}

// mustCallUnvalidated is mustCall for a response that the OpenAPI validator cannot read, or would be slow to validate.
func (d restDataAPI) mustCallUnvalidated(line, body string) restResponse {
	d.t.Helper()
	method, path, _ := strings.Cut(d.expandAliases(line), " ")
	response, err := d.sendRequest(d.t.Context(), method, path, body)
	require.NoError(d.t, err)
	require.Equal(d.t, http.StatusOK, response.status, "%s: %.300s", line, response.text)
	return response
}

func (d restDataAPI) mustCall(line, body string) restResponse {
	d.t.Helper()
	return d.restAPI.mustCall(d.expandAliases(line), body)
}

func (d restDataAPI) requireError(outcome, line, body string) restResponse {
	d.t.Helper()
	return d.restAPI.requireError(outcome, d.expandAliases(line), body)
}

// selectValidBody returns a body that the route of line accepts: a value if it stores one, and otherwise none.
func selectValidBody(line string) string {
	if strings.HasPrefix(line, "PATCH ") || strings.Contains(line, "?id=") || line == "POST K" {
		return `{"value": 1}`
	}
	return ""
}

// withNode returns the API of another node.
func (d restDataAPI) withNode(node int) restDataAPI {
	d.addr = d.c.Nodes[node].HTTP
	return d
}

// withHeader returns an API that also sends a header.
func (d restDataAPI) withHeader(name, value string) restDataAPI {
	if d.header = d.header.Clone(); d.header == nil {
		d.header = http.Header{}
	}
	d.header.Set(name, value)
	return d
}

// withNewKey returns an API with a new key for this universe, and for some stores or all.
func (d restDataAPI) withNewKey(stores []string, permissions ...pb.Permission) restDataAPI {
	d.key = createAPIKey(d.t, d.c, &pb.ApiKey{Universes: []int64{d.universe}, DataStores: stores}, permissions...).Secret
	return d
}

// putEntry writes a value to a key of store s, and returns its version.
func (d restDataAPI) putEntry(key, value string) string {
	d.t.Helper()
	return d.mustCall("PATCH E/"+url.PathEscape(key)+"?allowMissing=true", `{"value": `+value+`}`).decodeDataJSON().Etag
}

func (d restDataAPI) getValue(line string) string {
	d.t.Helper()
	return string(d.mustCall(line, "").decodeDataJSON().Value)
}

func (d restDataAPI) formatNow() string { return formatExpireTime(d.c, 0) }

// advanceHour moves to an hour whose first write to a key keeps the version that it replaces.
func (d restDataAPI) advanceHour() { d.c.Advance(time.Hour) }

// listPages follows a listing to its end, and returns its ids with a | between pages.
func (d restDataAPI) listPages(line string) string {
	d.t.Helper()
	if !strings.Contains(line, "?") {
		line += "?"
	}
	var pages []string
	for resume := ""; ; {
		page := d.mustCall(line+resume, "").decodeDataJSON()
		pages = append(pages, strings.Join(page.getIDs(), " "))
		if page.NextPageToken+page.NextPageCursor == "" {
			return strings.Join(pages, "|")
		}
		resume = "&pageToken=" + page.NextPageToken + "&cursor=" + page.NextPageCursor
	}
}

// restDataJSON has the fields of every response about data stores.
type restDataJSON struct {
	Path, ID, Etag, State, Name, Scope, Key, Version      string
	CreateTime, RevisionCreateTime                        string
	Value, Users, Attributes                              json.RawMessage
	DataStores, DataStoreEntries, OrderedDataStoreEntries []restDataJSON
	Entries, Keys, Versions                               []restDataJSON
	NextPageToken, NextPageCursor                         string
	ErrorDetails                                          []struct{ DatastoreErrorCode string }
}

func (a restResponse) decodeDataJSON() (out restDataJSON) {
	a.t.Helper()
	require.NoError(a.t, json.Unmarshal([]byte(a.text), &out))
	return out
}

// getIDs names the items of any listing.
func (j restDataJSON) getIDs() (ids []string) {
	for _, list := range [][]restDataJSON{j.DataStores, j.DataStoreEntries, j.OrderedDataStoreEntries, j.Entries, j.Keys, j.Versions} {
		for _, item := range list {
			if item.Key != "" {
				item.Key = item.Scope + "/" + item.Key
			}
			ids = append(ids, item.ID+item.Name+item.Key+item.Version)
		}
	}
	return ids
}

func encodeFilter(filter string) string { return "filter=" + url.QueryEscape(filter) }

// callDataRoutes makes a successful request of every data-store operation in the OpenAPI file.
func callDataRoutes(d restDataAPI, described func(restResponse, string)) {
	mustCall := func(line, body string) restResponse {
		response := d.callRoute(line, body)
		require.Contains(d.t, []int{http.StatusOK, http.StatusNoContent}, response.status, "%s: %s", line, response.text)
		described(response, body)
		return response
	}
	for _, entries := range []string{"E", "U/data-stores/s/scopes/eu/entries"} {
		etag := mustCall("POST "+entries+"?id=k", `{"value": null, "users": ["users/9"], "attributes": {"a": 1}}`).decodeDataJSON().Etag
		mustCall("PATCH "+entries+"/k?allowMissing=false", `{"value": 1, "etag": "`+etag+`"}`)
		mustCall("POST "+entries+"/k:increment", `{"amount": 2}`)
		revision := `{"revisionId": "` + d.mustCall("POST "+entries+"?id=revised", `{"value": 1}`).decodeDataJSON().Etag + `"}`
		mustCall("POST "+entries+"/revised:removeRevision", revision)
		d.requireError(restNotFound, "GET "+entries+"/revised", "")
		d.requireError(restNotFound, "POST "+entries+"/revised:removeRevision", revision)
		mustCall("GET "+entries+"?maxPageSize=5&showDeleted=true&"+encodeFilter(`id.startsWith("k")`), "")
		mustCall("GET "+entries+"/k:listRevisions?maxPageSize=5&"+encodeFilter("revision_create_time >= 2020-01-01T00:00:00Z"), "")
		mustCall("DELETE "+entries+"/k?etag="+mustCall("GET "+entries+"/k@latest", "").decodeDataJSON().Etag, "")
	}
	for entries, query := range map[string][2]string{"O": {"allowMissing=true", "orderBy=value&maxPageSize=5"}, "O1": {"allow_missing=true", "order_by=desc&max_page_size=5"}} {
		mustCall("POST "+entries+"?id=k", `{"value": 1}`)
		mustCall("PATCH "+entries+"/k?"+query[0], `{"value": 2}`)
		mustCall("POST "+entries+"/k:increment", `{"amount": -1}`)
		mustCall("GET "+entries+"?"+query[1]+"&"+encodeFilter("entry >= 1"), "")
		mustCall("GET "+entries+"/k", "")
		mustCall("DELETE "+entries+"/k", "")
	}

	d.mustCall("POST O?id=present&int64=true", `{"value": 9223372036854775807}`)
	d.requireError(restInvalid, "POST O/present:increment?int64=true", `{"amount": 1}`)
	require.Contains(d.t, d.mustCall("GET O/present?int64=true", "").text, "9223372036854775807")
	require.Equal(d.t, []string{"present"}, mustCall("POST O:batchGet", `{"keys": ["absent", "present"]}`).decodeDataJSON().getIDs())

	version := mustCall("POST K?exclusiveCreate=true&scope=global", "1").decodeDataJSON().Version
	mustCall("GET K/versions/version?versionId="+version, "")
	mustCall("POST K/increment?incrementBy=2", "")
	mustCall("GET K", "")
	mustCall("GET K/versions?sortOrder=Descending&limit=2&startTime=2020-01-01T00:00:00Z&endTime=2999-01-01T00:00:00Z", "")
	mustCall("DELETE K", "")
	mustCall("GET S/datastore/entries?datastoreName=s&allScopes=true&prefix=e&limit=3", "")
	mustCall("GET S?prefix=s&limit=3", "")

	mustCall("DELETE U/data-stores/s", "")
	mustCall("GET U/data-stores?showDeleted=true&maxPageSize=5&"+encodeFilter(`id.startsWith("s")`), "")
	mustCall("POST U/data-stores/s:undelete", "{}")
	mustCall("POST U/data-stores:snapshot", "{}")
}
