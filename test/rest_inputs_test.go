package test

import (
	"bufio"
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
	"github.com/playshard/playshard/router/opencloud"
)

// The subtests share a cluster and its clock, so they run sequentially, each in a universe of its own.
func TestRESTWireFormat(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, FrozenClock: true})
	for name, run := range map[string]func(*testing.T, restDataAPI){
		"unknown inputs on every route": testEveryRouteRejectsUnknownInputs,
		"inputs without effect":         testInputsWithoutEffectAreRejected,
		"inputs of published clients":   testInputsOfPublishedClientsAreAccepted,
		"values keep their bytes":       testRESTValuesKeepTheirBytes,
		"invalid text":                  testRESTRejectsInvalidText,
		"last page of v1":               testLastPageOfV1HasEmptyCursor,
		"last-modified":                 testLastModifiedIsTheVersionTime,
		"other Open Cloud APIs":         testOtherOpenCloudAPIsGetGateway404,
	} {
		t.Run(name, func(t *testing.T) { run(t, createDataUniverse(t, c, nil)) })
	}
}

func testEveryRouteRejectsUnknownInputs(t *testing.T, d restDataAPI) {
	placeholders := strings.NewReplacer("{universe}", fmt.Sprint(d.universe), "{name}", "s", "{scope}", "eu", "{id}", "k", "{key}", "k")
	for _, route := range opencloud.Routes() {
		line := route.Method + " " + placeholders.Replace(route.Pattern)
		assert.Contains(t, d.requireError(restInvalid, line+"?misspelled=1", "").decodeJSON().Message, `unknown query parameter "misspelled"`, line)
		hasBareValue := route.Method == http.MethodPost && strings.HasSuffix(route.Pattern, "/entry")
		if route.Method != http.MethodGet && !hasBareValue {
			assert.Contains(t, d.requireError(restInvalid, line, `{"misspelled":1}`).decodeJSON().Message, `unknown body field "misspelled"`, line)
		}
	}
}

func testInputsWithoutEffectAreRejected(t *testing.T, d restDataAPI) {
	for _, test := range []struct{ line, body, expected string }{
		{
			"POST /sorted-maps/m/items?id=k", `{"value":1,"sortKey":60,"expiration":30}`,
			`unknown body field "sortKey", "expiration"; this route accepts id, value, ttl, numericSortKey, stringSortKey`,
		},
		{"POST /sorted-maps/m/items:multiSet", `{"items":[{"id":"k","value":1,"sortKey":60}]}`, `items[0]: unknown body field "sortKey"`},
		{"POST /sorted-maps/m/items?id=k&ttl=30s", `{"value":1}`, `unknown query parameter "ttl"`},
		{"POST /sorted-maps/m/items?id=k", `{"value":1,"Value":2}`, "value is given twice"},
		{"POST /sorted-maps/m/items?id=k&id=other", `{"value":1}`, "id is given twice"},
		{"POST /hash-maps/m/items?id=k", `{"value":1,"numericSortKey":60}`, `unknown body field "numericSortKey"`},
		{"POST :flush", `{"scope":"TEST"}`, `unknown body field "scope"`},
		{"POST E?id=k", `{"value":1,"userIds":[7],"metadata":{}}`, "accepts value, users, attributes"},
		{"POST E?id=k&scope=eu", `{"value":1}`, `unknown query parameter "scope"`},
		{"POST E/k:increment", `{"incrementBy":5}`, "accepts amount"},
		{"POST K/increment", `5`, "must be a JSON object"},
		{"PATCH O/k?allowMissing=true", `{"value":1,"etag":"1"}`, `unknown body field "etag"`},
	} {
		assert.Contains(t, d.requireError(restInvalid, test.line, test.body).decodeJSON().Message, test.expected, test.line)
	}
	for _, line := range []string{"GET /sorted-maps/m/items/k", "GET /hash-maps/m/items/k", "GET E/k", "GET O/k"} {
		d.requireError(restNotFound, line, "")
	}
}

func testInputsOfPublishedClientsAreAccepted(_ *testing.T, d restDataAPI) {
	// rblx-open-cloud sends these.
	d.mustCall("PATCH /sorted-maps/m/items/k?allowMissing=true", `{"id":"k","Value":1,"Ttl":"30s","numericSortKey":null}`)
	d.mustCall("POST /queues/q/items:add", `{"Data":1,"Ttl":"30s","Priority":0}`)
	d.mustCall("GET /queues/q/items:read?count=1&allOrNothing=False&invisibilityTimeoutSeconds=30", `{}`)
	// openblox sends this.
	d.mustCall("POST O1/k:increment?allow_missing=false", `{"amount":1}`)
	// rbxcloud and noblox.js send this.
	d.putEntry("k", "1")
	d.mustCall("GET S/datastore/entries?datastoreName=s&limit=5&AllScopes=false&scope=global", "")

	for _, path := range []string{"/sorted-maps/m/items/k", "E/k", "O/k"} {
		d.mustCall("PATCH "+path, d.mustCall("GET "+path, "").text)
	}
}

// exactValues are compact JSON texts that a careless encoder would rewrite or omit.
var exactValues = []string{
	"\"a\u2028\u2029<&>é😀\ufffd\"", `"\u2028\u003c\/\u00E9"`, `"\ud83d"`, `{"b":1.50,"a":1E3,"c":12345678901234567890}`, `""`, `[]`, `{}`,
}

func testRESTValuesKeepTheirBytes(t *testing.T, d restDataAPI) {
	for i, value := range exactValues {
		for _, kind := range []string{"hash-maps", "sorted-maps"} {
			items := fmt.Sprintf("/%s/m%d/items", kind, i)
			assert.Contains(t, d.mustCall("POST "+items+"?id=k", `{"value":`+value+`}`).text, `"value":`+value+`,`)
			assert.Contains(t, d.mustCall("GET "+items+"/k", "").text, `"value":`+value+`,`)
			assert.Contains(t, d.mustCall("POST "+items+":multiGet", `{"keys":["k"]}`).text, `"value":`+value+`,`)
		}
		d.mustCall("POST /queues/q/items", `{"data":`+value+`}`)
		assert.Contains(t, d.mustCall("GET /queues/q/items:read", "").text, `"data":[`+value+`]`)

		d.mustCall("PATCH E/k?allowMissing=true", `{"value":`+value+`,"attributes":{"a":`+value+`}}`)
		assert.Contains(t, d.mustCall("GET E/k", "").text, `"attributes":{"a":`+value+`},"value":`+value+`}`)
		assert.Equal(t, value, d.mustCall("GET K", "").text)
		assert.Equal(t, value, getDashboardValue(t, d, fmt.Sprint("m", i)))
	}
	assert.Contains(t, d.mustCall("POST /hash-maps/m/items:lock?id=k", `{"owner":`+exactValues[0]+`}`).text, `"owner":`+exactValues[0])
	assertEventsKeepTheirBytes(t, d)
}

// getDashboardValue returns the JSON text that the dashboard's API has for the only item of a sorted map.
func getDashboardValue(t *testing.T, d restDataAPI, name string) string {
	status, body := sendRawRequest(t, d.addr, fmt.Sprintf(
		"GET /api/items?universe=%d&scope=LIVE&kind=SORTED_MAP&name=%s HTTP/1.1\r\nHost: playshard\r\nx-api-key: %s\r\n\r\n", d.universe, name, d.key))
	require.Equal(t, http.StatusOK, status, body)
	var page struct{ Items []struct{ Value string } }
	require.NoError(t, json.Unmarshal([]byte(body), &page))
	require.Len(t, page.Items, 1)
	return page.Items[0].Value
}

func assertEventsKeepTheirBytes(t *testing.T, d restDataAPI) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+d.addr+"/"+d.getStorePath()+"/queues/watched/items:watch", nil)
	require.NoError(t, err)
	request.Header.Set("x-api-key", d.key)
	response, err := httpClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	events := bufio.NewScanner(response.Body)
	for _, value := range exactValues {
		d.mustCall("POST /queues/watched/items", `{"data":`+value+`}`)
		for events.Scan() && !strings.Contains(events.Text(), `"path"`) {
			continue
		}
		assert.Contains(t, events.Text(), `"data":`+value+`,`)
	}
}

func testRESTRejectsInvalidText(_ *testing.T, d restDataAPI) {
	for _, line := range []string{
		"POST /hash-maps/m%FF/items?id=k", "POST /hash-maps/m/items?id=k%FF", "PATCH /sorted-maps/m/items/k%FF?allowMissing=true",
		"POST E?id=k%FF", "POST U/data-stores/s%FF/entries?id=k", "POST U/data-stores/s/scopes/%FF/entries?id=k", "POST O?id=k%FF",
		"POST S/datastore/entries/entry?datastoreName=s&entryKey=%FF",
	} {
		d.requireError(restInvalid, line, `{"value":1}`)
	}
	d.requireError(restInvalid, "PUT U/game-servers/%FF", `{"players":1}`)
	d.requireError(restInvalid, "GET S?prefix=%FF", "")
	d.requireError(restInvalid, "GET /sorted-maps/m/items:rank?stringSortKey=%FF", "")
	for _, text := range []string{"\"a\xff\"", `"a\ud83d"`} {
		d.requireError(restInvalid, "POST /sorted-maps/m/items", `{"value":1,"id":`+text+`}`)
		d.requireError(restInvalid, "POST /sorted-maps/m/items?id=k", `{"value":1,"stringSortKey":`+text+`}`)
		d.requireError(restInvalid, "POST /sorted-maps/m/items:multiSet", `{"items":[{"value":1,"id":`+text+`}]}`)
		d.requireError(restInvalid, "POST /hash-maps/m/items:batchGet", `{"keys":[`+text+`]}`)
		d.requireError(restInvalid, "POST /hash-maps/m/items:lock?id=k", `{"owner":`+text+`}`)
	}
}

func testLastPageOfV1HasEmptyCursor(t *testing.T, d restDataAPI) {
	d.putEntry("k", "1")
	for _, path := range []string{"S", "S/datastore/entries?datastoreName=s", "K/versions"} {
		assert.Contains(t, d.mustCall("GET "+path, "").text, `"nextPageCursor":""`, path)
	}
	assert.Contains(t, d.mustCall("GET O1", "").text, `"nextPageToken":""`)
	assert.NotContains(t, d.mustCall("GET O", "").text, "nextPageToken", "clients of v2 check that the token is absent")
}

func testLastModifiedIsTheVersionTime(t *testing.T, d restDataAPI) {
	firstVersion, firstTime := d.putEntry("k", "1"), d.c.Now()
	d.advanceHour()
	d.putEntry("k", "2")
	for line, expected := range map[string]time.Time{
		"GET K": d.c.Now(), "POST K/increment": d.c.Now(), "GET K/versions/version?versionId=" + firstVersion: firstTime,
	} {
		assert.Equal(t, expected.UTC().Format(http.TimeFormat), d.mustCall(line, "").header.Get("Last-Modified"), line)
	}
}

func testOtherOpenCloudAPIsGetGateway404(t *testing.T, d restDataAPI) {
	for _, line := range []string{
		"POST /assets/v1/assets", "GET /assets/v1/assets/7", "PATCH /assets/user-auth/v1/assets/7", "POST /universes/v1/1/places/2/versions",
		"POST /oauth/v1/token", "POST /cloud/v2/universes/1:restartServers", "POST /unknown-service/v1/universes/1",
	} {
		status, body := sendRawRequest(t, d.addr, line+" HTTP/1.1\r\nHost: playshard\r\n\r\n")
		assert.Equal(t, http.StatusNotFound, status, line)
		assert.JSONEq(t, `{"errors":[{"code":0,"message":"No such route"}]}`, body, line)
	}
}

func TestOpenAPIListsOnlyInputsThatRoutesAccept(t *testing.T) {
	operations, err := loadOpenAPIOperations()
	require.NoError(t, err)
	inputs := map[string]opencloud.Inputs{}
	for _, route := range append(opencloud.Routes(), opencloud.DevRoutes()...) {
		inputs[route.Method+" "+route.Pattern] = route.Inputs
	}
	for _, op := range operations {
		line := op.route.Method + " " + op.route.Path
		for _, param := range slices.Concat(op.route.PathItem.Parameters, op.route.Operation.Parameters) {
			matches := func(name string) bool { return strings.EqualFold(name, strings.ReplaceAll(param.Value.Name, "_", "")) }
			assert.True(t, param.Value.In != "query" || slices.ContainsFunc(inputs[line].Params, matches), "%s: parameter %s", line, param.Value.Name)
		}
		if body := op.route.Operation.RequestBody; body != nil {
			for name := range body.Value.Content.Get("application/json").Schema.Value.Properties {
				isOutputField := name == "etag" && op.route.Method == http.MethodPost // A create shares its schema with an update.
				assert.True(t, isOutputField || slices.Contains(inputs[line].Fields, name), "%s: field %s", line, name)
			}
		}
	}
}
