package test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/opencloud"
	"github.com/playshard/playshard/test/testutil"
)

// writeCase is one REST write. Each request is a line such as "POST E?id=k", optionally followed by a space and a
// body. In it, $id, $readId, $token and $etag stand for fields of earlier responses.
type writeCase struct {
	setup []string
	write string
	// between runs after the first attempt, so that applying a second one would have a visible effect.
	between []string
	// observe is a read whose response a second attempt must not change.
	observe string
}

// listWriteCases must have a case for each route that writes. Each runs in a universe of its own.
func listWriteCases() (cases []writeCase) {
	for _, items := range []string{"/hash-maps/m/items", "/sorted-maps/m/items"} {
		create, get := "POST "+items+`?id=k {"value": 1}`, "GET "+items+"/k"
		cases = append(cases,
			writeCase{write: create, between: []string{"DELETE " + items + "/k"}, observe: get},
			writeCase{write: "PATCH " + items + `/k?allowMissing=true {"value": 2}`, observe: get},
			writeCase{setup: []string{create}, write: "DELETE " + items + "/k", between: []string{create}, observe: get},
			writeCase{write: "POST " + items + `:increment?id=k {"amount": 100}`, observe: get},
			writeCase{write: "POST " + items + `:multiSet {"items": [{"id": "j", "value": 1}, {"id": "k", "value": 2}]}`, observe: get},
		)
	}

	const locks, getLock = "POST /hash-maps/m/items", "GET /hash-maps/m/items/k"
	const lock, unlock = locks + `:lock?id=k {"ttl": "600s"}`, locks + `:unlock?id=k {"token": "$token"}`
	const queue = "/queues/q/items"
	const add, read, size = "POST " + queue + ` {"data": 1}`, "GET " + queue + ":read?invisibilityWindow=600s", "GET " + queue + ":size?excludeInvisible=true"
	const players, getItem = "PUT U/game-servers/", "GET /hash-maps/m/items/k"
	cases = append(cases,
		writeCase{write: lock, between: []string{unlock}, observe: getLock},
		writeCase{setup: []string{lock}, write: locks + `:renewLock?id=k {"token": "$token"}`, between: []string{unlock}, observe: getLock},
		writeCase{setup: []string{lock}, write: unlock, observe: getLock},

		writeCase{write: add, observe: size},
		writeCase{write: "POST " + queue + `:add {"data": 1}`, observe: size},
		writeCase{setup: []string{add, add}, write: read, observe: size},
		writeCase{setup: []string{add, read}, write: "POST " + queue + `:discard {"readId": "$readId"}`, observe: size},
		writeCase{setup: []string{add}, write: "POST " + queue + ":cancel?id=$id", observe: size},
		writeCase{setup: []string{add, read}, write: "POST " + queue + `:extend {"readId": "$readId", "invisibilityWindow": "0s"}`, observe: size},
		writeCase{setup: []string{add}, write: "POST " + queue + `:abandon {"readKey": "read"}`, between: []string{read}, observe: size},

		writeCase{write: "POST :flush?scope=TEST", observe: getItem},
		writeCase{write: players + `a {"players": 3}`, between: []string{players + `a {"players": 5}`}, observe: players + `b {"players": 1}`},
		writeCase{write: `POST U:publishMessage {"topic": "t", "message": "once"}`},
		writeCase{write: `POST /messaging-service/v1/universes/$universe/topics/t {"message": "once"}`},
	)

	for _, entries := range []string{"E", "U/data-stores/s/scopes/eu/entries", "O", "O1"} {
		create, get := "POST "+entries+`?id=k {"value": 1}`, "GET "+entries+"/k"
		update := "PATCH " + entries + `/k?allowMissing=true {"value": 2}`
		increment := "POST " + entries + `/k:increment {"amount": 100}`
		cases = append(cases,
			writeCase{write: create, between: []string{"DELETE " + entries + "/k"}, observe: get},
			writeCase{write: update, between: []string{increment}, observe: get},
			writeCase{setup: []string{create}, write: "DELETE " + entries + "/k", between: []string{create}, observe: get},
			writeCase{write: increment, observe: get},
		)
		if entries[0] != 'O' {
			cases = append(cases, writeCase{setup: []string{create}, write: "POST " + entries + `/k:removeRevision {"revisionId": "$etag"}`, observe: get + ":listRevisions"})
		}
	}
	const setV1, deleteStore, undeleteStore = "POST K 1", "DELETE U/data-stores/s", "POST U/data-stores/s:undelete"
	return append(cases,
		writeCase{write: setV1, observe: "GET K/versions"},
		writeCase{write: "POST K/increment?incrementBy=100", observe: "GET K"},
		writeCase{setup: []string{setV1}, write: "DELETE K", between: []string{setV1}, observe: "GET K"},
		writeCase{setup: []string{setV1}, write: deleteStore, between: []string{undeleteStore}, observe: "GET K"},
		writeCase{setup: []string{setV1, deleteStore}, write: undeleteStore, between: []string{deleteStore}, observe: "GET K"},
		writeCase{write: "POST U/data-stores:snapshot"},
	)
}

// writeRun is a writeCase in progress.
type writeRun struct {
	restDataAPI
	writeCase
	// variables has pairs of a placeholder and its value. The first value of a placeholder wins.
	variables     []string
	firstResponse restResponse
	observation   string
}

func (r *writeRun) sendLine(api restDataAPI, request string) restResponse {
	parts := append(strings.SplitN(strings.NewReplacer(r.variables...).Replace(request), " ", 3), "")
	return api.callRoute(parts[0]+" "+parts[1], parts[2])
}

func (r *writeRun) mustSendLines(api restDataAPI, requests ...string) (response restResponse) {
	for _, request := range requests {
		response = r.sendLine(api, request)
		require.Less(r.t, response.status, 300, "%s: %s", request, response.text)
		if strings.HasPrefix(response.text, "{") {
			fields := response.decodeJSON()
			for placeholder, value := range map[string]string{"$id": fields.ID, "$readId": fields.ReadID, "$token": fields.Token, "$etag": fields.Etag} {
				if value != "" {
					r.variables = append(r.variables, placeholder, value)
				}
			}
		}
	}
	return response
}

func (r *writeRun) readObservation(api restDataAPI) string {
	if r.observe == "" {
		return ""
	}
	return r.sendLine(api, r.observe).text
}

func withIdempotencyKey(api restDataAPI, key string) restDataAPI {
	return api.withHeader("Idempotency-Key", key)
}

// The subtests share a cluster and its clock, so they run sequentially.
func TestRESTIdempotencyKeys(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true, DurableGroups: 2})
	t.Run("every write applies once", func(t *testing.T) { testEveryWriteAppliesOnce(t, c) })
	for name, run := range map[string]func(*testing.T, restDataAPI){
		"a different request is rejected":    testKeyReuseIsRejected,
		"a rejected request frees its key":   testRejectedRequestFreesKey,
		"concurrent copies apply once":       testConcurrentCopiesApplyOnce,
		"a message is delivered once":        testMessageIsDeliveredOnce,
		"a read is abandoned by its key":     testReadIsAbandonedByKey,
		"a key expires":                      testKeyExpires,
		"an ended wait is not started again": testEndedWaitIsNotRestarted,
	} {
		t.Run(name, func(t *testing.T) { run(t, createDataUniverse(t, c, nil)) })
	}
}

// The first attempts go to node 0. The second ones go to another node, after every group has changed its leader.
func testEveryWriteAppliesOnce(t *testing.T, c *clustertest.Cluster) {
	var runs []*writeRun
	var coveredRoutes, writeRoutes []string
	for _, testCase := range listWriteCases() {
		api := createDataUniverse(t, c, nil)
		run := &writeRun{restDataAPI: api, writeCase: testCase, variables: []string{"$universe", fmt.Sprint(api.universe)}}
		run.mustSendLines(api, run.setup...)
		run.firstResponse = run.mustSendLines(withIdempotencyKey(api, "key"), run.write)
		if strings.Contains(run.write, ":flush") {
			api.waitForOperation(run.firstResponse.decodeJSON().Path + "?scope=TEST")
			run.between, run.observe = []string{`POST /hash-maps/m/items?id=k&scope=TEST {"value": 1}`}, run.observe+"?scope=TEST"
		}
		run.mustSendLines(api, run.between...)
		run.observation = run.readObservation(api)
		runs = append(runs, run)

		operation, err := findOpenAPIOperation(run.firstResponse.request)
		require.NoError(t, err)
		coveredRoutes = append(coveredRoutes, operation.Route.Method+" "+operation.Route.Path)
		assert.NotNil(t, operation.Route.Operation.Parameters.GetByInAndName("header", "Idempotency-Key"), "openapi.yaml: %s", run.write)
	}
	for _, route := range opencloud.Routes() {
		if route.Writes() {
			writeRoutes = append(writeRoutes, route.Method+" "+route.Pattern)
		}
	}
	require.ElementsMatch(t, writeRoutes, coveredRoutes, "each route that writes needs a case in listWriteCases")

	for node := range c.Nodes {
		c.Restart(node)
		c.WaitHealthy()
	}
	for i, run := range runs {
		api := run.withNode(1 + i%2)
		second := run.sendLine(withIdempotencyKey(api, "key"), run.write)
		assert.Equal(t, run.firstResponse.status, second.status, run.write)
		assert.Equal(t, run.firstResponse.text, second.text, run.write)

		other := []string{`POST E?id=other {"value": 1}`, `POST /queues/other/items {"data": 1}`}[i%2]
		assert.Contains(t, run.sendLine(withIdempotencyKey(api, "key"), other).text, pb.Cause_IDEMPOTENCY_KEY_REUSED.String(), run.write)
		assert.Equal(t, run.observation, run.readObservation(api), run.write)
	}
}

func testKeyReuseIsRejected(t *testing.T, d restDataAPI) {
	const line, body = "POST /hash-maps/m/items:increment?id=k", `{"amount": 1, "ttl": "60s"}`
	keyed := withIdempotencyKey(d, "key")
	first := keyed.mustCall(line, body).text
	assert.Equal(t, first, keyed.mustCall(line, `{"ttl":"60s","Amount":1}`).text, "the order and spelling of fields do not count")
	for _, other := range [][2]string{
		{line, `{"amount": 2, "ttl": "60s"}`}, {line, `{"amount": 1}`}, {line + "2", body}, {line + "&scope=TEST", body},
		{strings.Replace(line, "/m/", "/n/", 1), body}, {strings.Replace(line, "hash", "sorted", 1), body}, {"POST K/increment", ""},
	} {
		assert.Equal(t, "IDEMPOTENCY_KEY_REUSED", keyed.requireError(restInvalid, other[0], other[1]).decodeJSON().Details[0].Cause, other)
	}
	assert.Equal(t, first, keyed.mustCall("GET /hash-maps/m/items/k", "").text, "a read ignores the key")

	v1 := withIdempotencyKey(d, "v1")
	v1.mustCall("POST K", "1")
	v1.requireError(restInvalid, "POST K", "2")
	v1.header.Set("roblox-entry-userids", "[9]")
	v1.requireError(restInvalid, "POST K", "1")

	assert.Contains(t, withIdempotencyKey(d, strings.Repeat("k", 257)).requireError(restInvalid, line, body).text, "257 bytes; the limit is 256")
	assert.Contains(t, withIdempotencyKey(d, "").requireError(restInvalid, line, body).text, "header is empty")
	keyed.header.Add("Idempotency-Key", "second")
	assert.Contains(t, keyed.requireError(restInvalid, line, body).text, "given twice")
}

func testRejectedRequestFreesKey(t *testing.T, d restDataAPI) {
	limited := createDataUniverse(t, d.c, &pb.Limits{KeyWriteUnits: new(int64(1))})
	const line = "POST /hash-maps/m/items:increment?id="
	keyed := withIdempotencyKey(limited, "key")
	limited.mustCall(line+"hot", `{"amount": 1}`)
	keyed.requireError(restInvalid, line+"k", `{"amount": "1"}`)
	assert.NotContains(t, keyed.requireError(restTooMany, line+"hot", `{"amount": 1}`).text, "outcomeUnknown")
	keyed.mustCall(line+"k", `{"amount": 1}`)
	assert.Contains(t, keyed.requireError(restTooMany, line+"k", `{"amount": 1}`).text, `"outcomeUnknown":true`, "the first attempt was applied")
	keyed.requireError(restInvalid, line+"other", `{"amount": 1}`)
}

func testConcurrentCopiesApplyOnce(t *testing.T, d restDataAPI) {
	method, path, _ := strings.Cut(d.expandAliases("POST E/k:increment"), " ")
	var copies sync.WaitGroup
	for i := range 9 {
		api := withIdempotencyKey(d.withNode(i%3), "key")
		copies.Go(func() {
			response, err := api.sendRequest(t.Context(), method, path, `{"amount": 100}`)
			assert.NoError(t, err)
			assert.Contains(t, response.text, `"value":100}`)
		})
	}
	copies.Wait()
	assert.Equal(t, "100", d.getValue("GET E/k"))
}

func testMessageIsDeliveredOnce(t *testing.T, d restDataAPI) {
	publishOnce := func(node int) restResponse {
		return withIdempotencyKey(d.withNode(node), "key").mustCall("POST U:publishMessage", `{"topic": "t", "data": {"n": 1}}`)
	}
	subscribe := func() *bufio.Scanner {
		request, err := http.NewRequestWithContext(newMessagingContext(t), http.MethodGet, fmt.Sprintf("http://%s/cloud/v2/universes/%d/topics/t:subscribe", d.addr, d.universe), nil)
		require.NoError(t, err)
		request.Header.Set(pb.KeyHeader, d.key)
		response, err := httpClient.Do(request)
		require.NoError(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return bufio.NewScanner(response.Body)
	}
	lines := subscribe()
	for node := range d.c.Nodes {
		assert.Empty(t, publishOnce(node).header.Get("x-ratelimit-limit"), "a publish spends no request quota")
	}
	d.mustCall("POST U:publishMessage", `{"topic": "t", "data": null}`)
	deliveryCount := 0
	for lines.Scan() && !strings.Contains(lines.Text(), `"data":null`) {
		deliveryCount += strings.Count(lines.Text(), `"data":{"n":1}`)
	}
	assert.Equal(t, 1, deliveryCount)
	assert.Contains(t, lines.Text(), `"data":null`)
}

func testReadIsAbandonedByKey(t *testing.T, d restDataAPI) {
	const read, size = "GET /queues/q/items:read", "GET /queues/q/items:size"
	d.mustCall("POST /queues/q/items", `{"data": 1}`)
	withIdempotencyKey(d, "applied").mustCall(read, "")
	d.mustCall(size, "").requireJSON(`{"size": 1}`)
	d.mustCall(size+"?excludeInvisible=true", "").requireJSON(`{"size": 0}`)
	for _, key := range []string{"applied", "delayed"} {
		d.withNode(1).mustCall("POST /queues/q/items:abandon", `{"readKey": "`+key+`"}`)
		assert.Contains(t, withIdempotencyKey(d, key).callRoute(read, "").text, "abandoned")
		d.mustCall(size+"?excludeInvisible=true", "").requireJSON(`{"size": 1}`)
	}
}

func testKeyExpires(t *testing.T, d restDataAPI) {
	const line, body = "POST E/k:increment", `{"amount": 1}`
	keyed := withIdempotencyKey(d, "key")
	keyed.mustCall(line, body)
	d.c.Advance(119 * time.Second)
	assert.Contains(t, keyed.mustCall(line, body).text, `"value":1}`)
	d.c.Advance(2 * time.Second)
	assert.Contains(t, keyed.mustCall(line, `{"amount": 10}`).text, `"value":11}`)
}

func testEndedWaitIsNotRestarted(_ *testing.T, d restDataAPI) {
	const read = "GET /queues/q/items:read?waitTimeout=0.05s"
	keyed := withIdempotencyKey(d, "key")
	keyed.requireError(restNotFound, read, "")
	d.mustCall("POST /queues/q/items", `{"data": 1}`)
	// The 404 has freed the key, but the read's result remains. This wait outlasts the HTTP client's timeout.
	keyed.requireError(restNotFound, fmt.Sprintf("GET /queues/q/items:read?waitTimeout=%.0fs", 2*testutil.Timeout.Seconds()), "")
}
