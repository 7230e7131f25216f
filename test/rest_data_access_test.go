package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// listDataAccessRoutes returns a row for each data-store route, in an order in which all can succeed.
// Names are as in accessRoutes, and a request is a query and a body, with a space between them.
func listDataAccessRoutes() (rows []accessRow) {
	row := func(name, request string, needs ...pb.Permission) {
		rows = append(rows, accessRow{name: name, request: request, permissions: needs})
	}
	const value = ` {"value": 1}`
	for _, entries := range []string{" /data-stores/{name}/entries", " /data-stores/{name}/scopes/{scope}/entries"} {
		row("GET"+entries, "", pb.PermitEntryList)
		row("GET"+entries+"/{key}", "", pb.PermitEntryRead)
		row("GET"+entries+"/{key}:listRevisions", "", pb.PermitVersionList)
		row("PATCH"+entries+"/{key}", value, pb.PermitEntryUpdate)
		row("POST"+entries+"/{key}:increment", "", pb.PermitEntryCreate, pb.PermitEntryUpdate)
		row("POST"+entries+"/{key}:removeRevision", ` {"revisionId": "$revision"}`, pb.PermitEntryDelete)
		row("DELETE"+entries+"/{key}", "", pb.PermitEntryDelete)
		row("POST"+entries, "id=k"+value, pb.PermitEntryCreate)
	}
	for _, entries := range []string{
		" /ordered-data-stores/{name}/scopes/{scope}/entries",
		" /ordered-data-stores/v1/universes/{universe}/orderedDataStores/{name}/scopes/{scope}/entries",
	} {
		row("POST"+entries, "id=k"+value, pb.PermitOrderedWrite)
		row("GET"+entries, "", pb.PermitOrderedRead)
		row("GET"+entries+"/{key}", "", pb.PermitOrderedRead)
		row("PATCH"+entries+"/{key}", value, pb.PermitOrderedWrite)
		row("POST"+entries+"/{key}:increment", "", pb.PermitOrderedWrite)
		row("DELETE"+entries+"/{key}", "", pb.PermitOrderedWrite)
	}
	row("POST /ordered-data-stores/{name}/scopes/{scope}/entries:batchGet", ` {"keys": ["k"]}`, pb.PermitOrderedRead)
	const stores = " /datastores/v1/universes/{universe}/standard-datastores"
	const entry, key = stores + "/datastore/entries/entry", "datastoreName=s&entryKey=k&scope=v1"
	row("GET"+stores, "", pb.PermitStoreList)
	row("GET"+stores+"/datastore/entries", "datastoreName=s&scope=v1", pb.PermitEntryList)
	row("GET"+entry, key, pb.PermitEntryRead)
	row("GET"+entry+"/versions", key, pb.PermitVersionList)
	row("GET"+entry+"/versions/version", key+"&versionId=$version", pb.PermitVersionRead)
	row("POST"+entry, key+" 1", pb.PermitEntryUpdate)
	row("POST"+entry+"/increment", key, pb.PermitEntryCreate, pb.PermitEntryUpdate)
	row("DELETE"+entry, key, pb.PermitEntryDelete)

	row("GET /data-stores", "", pb.PermitStoreList)
	row("DELETE /data-stores/{name}", "", pb.PermitStoreDelete)
	row("POST /data-stores/{name}:undelete", "", pb.PermitStoreDelete)
	row("POST /data-stores:snapshot", "", pb.PermitStoreSnapshot)
	return rows
}

func testRESTDataPermissions(t *testing.T, d restDataAPI) {
	d.putEntry("k", "1")
	version := d.mustCall("POST K?scope=v1", "1").decodeDataJSON().Version
	fill := strings.NewReplacer("{universe}", fmt.Sprint(d.universe), "{name}", "s", "{scope}", "global", "{key}", "k", "$version", version)

	keys := map[string]restDataAPI{}
	getAPIWithKey := func(stores []string, permissions ...pb.Permission) restDataAPI {
		name := fmt.Sprint(stores, permissions)
		if _, made := keys[name]; !made {
			keys[name] = d.withNewKey(stores, permissions...)
		}
		return keys[name]
	}
	otherUniverse, unknown := d, d
	otherUniverse.key = createAPIKey(t, d.c, &pb.ApiKey{Universes: []int64{1}}, pb.Permissions()...).Secret
	unknown.key = "unknown"

	for _, row := range listDataAccessRoutes() {
		query, body, _ := strings.Cut(row.request, " ")
		line := row.name + "?" + query
		if !strings.Contains(line, "{universe}") {
			line = strings.Replace(line, " ", " U", 1)
		}
		line = fill.Replace(line)
		if strings.Contains(body, "$revision") {
			line, body = strings.Replace(line, "/k:", "/revised:", 1), strings.Replace(body, "$revision", d.putEntry("revised", "1"), 1)
		}

		unknown.callRoute(line, body).requireJSON(`{"errors": [{"code": 0, "message": "Invalid API Key"}]}`)
		require.Equal(t, "0, 0;w=60", otherUniverse.requireError(restDenied, line, "not JSON").header.Get("x-ratelimit-limit"))
		for _, need := range row.permissions {
			others := slices.DeleteFunc(pb.Permissions(), func(p pb.Permission) bool {
				return p == need || need == pb.PermitVersionRead && p == pb.PermitEntryRead
			})
			getAPIWithKey(nil, others...).requireError(restDenied, line, body)
		}
		stores := []string{"s"}
		switch {
		case strings.Contains(line, "ordered"): // A key's stores are standard ones.
			stores, row.permissions = []string{"t"}, append(row.permissions, pb.PermitEntryList)
		case strings.Contains(line, ":snapshot"):
			getAPIWithKey(stores, row.permissions...).requireError(restDenied, line, body)
			stores = nil
		case row.permissions[0] == pb.PermitStoreList:
			require.Empty(t, getAPIWithKey([]string{"t"}, pb.Permissions()...).listPages(line))
		default:
			getAPIWithKey([]string{"t"}, pb.Permissions()...).requireError(restDenied, line, "not JSON")
		}
		granted := getAPIWithKey(stores, row.permissions...).callRoute(line, body)
		require.Contains(t, []int{http.StatusOK, http.StatusNoContent}, granted.status, "%s: %s", line, granted.text)
	}

	version = d.putEntry("k", "5")
	for _, p := range []pb.Permission{pb.PermitVersionRead, pb.PermitEntryRead} {
		require.Equal(t, "5", getAPIWithKey(nil, p).getValue("GET E/k@"+version))
		require.Equal(t, "5", getAPIWithKey(nil, p).mustCall("GET K/versions/version?versionId="+version, "").text)
	}
	getAPIWithKey(nil, pb.PermitEntryRead).requireError(restDenied, "DELETE U/data-stores/made-up", "")
}

func testRESTDataCreatePermissions(t *testing.T, d restDataAPI) {
	const value = `{"value": 1}`
	writer, updater, creator := d.withNewKey(nil, pb.PermitEntryCreate, pb.PermitEntryUpdate), d.withNewKey(nil, pb.PermitEntryUpdate), d.withNewKey(nil, pb.PermitEntryCreate)
	for _, line := range []string{"POST E?id=k", "PATCH E/k?allowMissing=true", "POST E/k:increment", "POST K", "POST K/increment"} {
		require.Contains(t, writer.requireError(restDenied, line, selectValidBody(line)).decodeJSON().Message, pb.PermitStoreCreate)
	}
	d.withNewKey(nil, pb.PermitEntryCreate, pb.PermitStoreCreate).mustCall("POST E?id=first", value)

	updater.requireError(restDenied, "PATCH E/k?allowMissing=true", value)
	updater.requireError(restDenied, "POST K", value)
	creator.mustCall("POST K", value)
	creator.requireError(restDenied, "POST K", value)
	updater.mustCall("PATCH E/k?allowMissing=true", value)
	writer.mustCall("PATCH E/new?allowMissing=true", value)
	require.Equal(t, "global/first global/k global/new", d.listPages("GET E"))
}

func testRESTDataEmptyUniverseID(t *testing.T, d restDataAPI) {
	const list = "GET /cloud/v2/universes//data-stores/s/entries"
	d.putEntry("k", "1")
	listed := d.withNewKey(nil, pb.PermitEntryList).mustCall(list, "").decodeDataJSON().DataStoreEntries
	require.Equal(t, fmt.Sprintf("universes/%d/data-stores/s/scopes/global/entries/k", d.universe), listed[0].Path)
	d.key = createAPIKey(t, d.c, &pb.ApiKey{Universes: []int64{1, d.universe}}, pb.PermitEntryList).Secret
	d.requireError(restInvalid, list, "")
}
