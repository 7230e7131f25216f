package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The Go client's tests have the extensions' limits and failovers. These have the other interfaces.
func TestIncrementsBatchesAndLocksOnEveryInterface(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	t.Setenv("PLAYSHARD_DIR", writeClusterDir(t, c))
	t.Setenv("PLAYSHARD_ADDR", "")
	t.Setenv("PLAYSHARD_API_KEY", "")
	for name, test := range map[string]func(*testing.T, *clustertest.Cluster){
		"REST increments": testRESTIncrements, "REST rank": testRESTRank, "REST batches": testRESTBatches,
		"REST locks": testRESTLocks, "REST queues": testRESTQueueCancelAndExtend, "REST mistakes": testRESTExtensionsRejectBadInput,
		"commands": testExtensionCommands, "lock commands": testLockCommands,
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
	t.Run("copies across a leader change", func(t *testing.T) { testRetriedWritesApplyOnceAcrossLeaders(t, c) })
}

// callExtensionRoutes calls each route once, for the test of the OpenAPI file.
func callExtensionRoutes(mustCall func(line, body string) restJSON, read restJSON) {
	for _, items := range []string{"/hash-maps/x/items", "/sorted-maps/x/items"} {
		mustCall("POST "+items+":increment?id=k&keepDeadline=true", `{"amount": 2, "ttl": "60s"}`)
		mustCall("POST "+items+":multiSet", `{"items": [{"id": "a", "value": 1}, {"id": "b", "value": 1, "etag": "1"}]}`)
		mustCall("POST "+items+":multiGet", `{"keys": ["a", "b"]}`)
	}
	mustCall("GET /sorted-maps/x/items:rank?id=k&orderBy=id+desc&before=1&after=1", "")
	held := `{"token": "` + mustCall("POST /hash-maps/x/items:lock?id=l", `{"owner": "me", "ttl": "600s"}`).Token + `"}`
	mustCall("POST /hash-maps/x/items:renewLock?id=l", held)
	mustCall("POST /hash-maps/x/items:unlock?id=l", held)
	mustCall("POST /queues/q/items:extend", `{"readId": "`+read.ReadID+`", "invisibilityWindow": "9s"}`)
	mustCall("GET /sorted-maps/x/items:size", "")
	mustCall("GET /queues/q/items:size?excludeInvisible=true", "")
	mustCall("POST /queues/q/items:abandon", `{"readKey": "unknown"}`)
	mustCall("POST /queues/q/items:cancel?id="+read.Items[0].ID, "")
}

func testRESTIncrements(t *testing.T, c *clustertest.Cluster) {
	api := createRESTUniverse(t, c, nil)
	const coins = "POST /hash-maps/m/items:increment?id=eu%3A%3A7"
	first := api.mustCall(coins, `{"amount": 9007199254740993, "ttl": "60s"}`).decodeJSON()
	assert.Equal(t, "eu::7 9007199254740993 "+formatExpireTime(c, time.Minute), fmt.Sprintf("%s %s %s", first.ID, first.Value, first.ExpireTime))
	assert.Equal(t, first.ExpireTime, api.mustCall(coins+"&keepDeadline=true", `{"amount": 1, "ttl": "99s"}`).decodeJSON().ExpireTime)
	overflow := api.requireError("400 INVALID_ARGUMENT", coins, `{"amount": 9223372036854775807}`).decodeJSON()
	assert.Equal(t, "OVERFLOW", overflow.Details[0].Cause)

	api.header = http.Header{"Idempotency-Key": {"purchase 1"}}
	for node := range c.Nodes {
		api.addr = c.Nodes[node].HTTP
		assert.Equal(t, "9007199254740990", string(api.mustCall(coins, `{"amount": -4}`).decodeJSON().Value))
	}

	api.header = nil
	api.mustCall("POST /sorted-maps/m/items:increment?id=k", `{"amount": 1.5, "initialValue": "first"}`)
	item := api.mustCall("POST /sorted-maps/m/items:increment?id=k", `{"amount": 2, "initialValue": "second"}`).decodeJSON()
	assert.Equal(t, `3.5 "first"`, fmt.Sprint(*item.NumericSortKey, " ", string(item.Value)))
}

func testRESTRank(t *testing.T, c *clustertest.Cluster) {
	api := createRESTUniverse(t, c, nil)
	api.mustCall("POST /sorted-maps/m/items:multiSet", `{"items": [{"id": "a", "value": 1, "numericSortKey": 5}, {"id": "b", "value": 1, "numericSortKey": 5},
		{"id": "s", "value": 1, "stringSortKey": "1"}, {"id": "n", "value": 1}]}`)
	for query, expected := range map[string]string{
		"id=a":                               "1 of 4 from 1: a",
		"id=b&before=5&after=1":              "2 of 4 from 1: a b s",
		"id=b&before=1&after=5&orderBy=desc": "3 of 4 from 2: s b a",
		"numericSortKey=5&orderBy=desc":      "3 of 4 from 0: ",
		"numericSortKey=5&id=aa":             "2 of 4 from 0: ",
		"stringSortKey=2":                    "4 of 4 from 0: ",
	} {
		response := api.mustCall("GET /sorted-maps/m/items:rank?"+query, "")
		var got struct{ Rank, Size, FirstRank int }
		require.NoError(t, json.Unmarshal([]byte(response.text), &got))
		assert.Equal(t, expected, fmt.Sprintf("%d of %d from %d: %s", got.Rank, got.Size, got.FirstRank, response.joinIDs()), query)
	}
	api.requireError("404 NOT_FOUND", "GET /sorted-maps/m/items:rank?id=absent", "")
}

func testRESTBatches(t *testing.T, c *clustertest.Cluster) {
	api := createRESTUniverse(t, c, &pb.Limits{KeyWriteUnits: new(int64(1))})
	callForResults := func(line, body string) (lines []string) {
		var response struct {
			Results []struct {
				ID           string
				Found        bool
				Item, Error  restJSON
				RetryAfterMs int
			}
		}
		require.NoError(t, json.Unmarshal([]byte(api.mustCall(line, body).text), &response))
		for _, r := range response.Results {
			lines = append(lines, fmt.Sprintf("%s %t %s%s %t", r.ID, r.Found, string(r.Item.Value), r.Error.Code, r.RetryAfterMs > 0))
		}
		return lines
	}
	api.mustCall("POST /hash-maps/m/items?id=hot", `{"value": 0}`)
	assert.Equal(t,
		[]string{"a false  false", "hot false RESOURCE_EXHAUSTED true", "b false INVALID_ARGUMENT false", "c false ABORTED false"},
		callForResults("POST /hash-maps/m/items:multiSet",
			`{"items": [{"id": "a", "value": "<b>"}, {"id": "hot", "value": 1}, {"id": "b", "value": null}, {"id": "c", "value": 1, "etag": "1"}]}`))
	assert.Equal(t,
		[]string{`a true "<b>" false`, "b false  false", "hot true 0 false", "  false INVALID_ARGUMENT false"},
		callForResults("POST /hash-maps/m/items:multiGet", `{"keys": ["a", "b", "hot", " "]}`))
}

func testRESTLocks(t *testing.T, c *clustertest.Cluster) {
	api := createRESTUniverse(t, c, nil)
	const acquire, renew, release = "POST /hash-maps/m/items:lock?id=k", "POST /hash-maps/m/items:renewLock?id=k", "POST /hash-maps/m/items:unlock?id=k"
	var last uint64
	acquireLock := func() (held string) {
		token := api.mustCall(acquire, `{"owner": "eu-1", "ttl": "2s"}`).decodeJSON().Token
		number, err := strconv.ParseUint(token, 10, 64)
		require.NoError(t, err)
		require.Greater(t, number, last)
		last = number
		return `{"token": "` + token + `", "ttl": "2s"}`
	}
	held := acquireLock()
	c.Advance(time.Second)
	assert.Equal(t, fmt.Sprint(last), api.mustCall(renew, held).decodeJSON().Token)
	c.Advance(time.Second)
	assert.Contains(t, api.requireError("409 ALREADY_EXISTS", acquire, "").decodeJSON().Message, `held by "eu-1"`)
	c.Advance(time.Second)
	assert.Equal(t, "LOCK_NOT_HELD", api.requireError("409 ABORTED", renew, held).decodeJSON().Details[0].Cause)

	next := acquireLock()
	api.requireError("409 ABORTED", release, held)
	api.mustCall(release, next).requireEmpty()
	api.mustCall("POST /hash-maps/m/items:lock?id=text", `{"owner": "<b>&é"}`)
	assert.Equal(t, `"<b>&é"`, string(api.mustCall("GET /hash-maps/m/items/text", "").decodeJSON().Value))
	acquireLock()
	api.flushScope(pb.Scope_LIVE)
	acquireLock()
}

func testRESTQueueCancelAndExtend(t *testing.T, c *clustertest.Cluster) {
	api := createRESTUniverse(t, c, nil)
	a, b := api.mustCall("POST /queues/q/items", `{"data": "a"}`).decodeJSON().ID, api.mustCall("POST /queues/q/items", `{"data": "b"}`).decodeJSON().ID
	readID := api.mustCall("GET /queues/q/items:read?count=2&invisibilityWindow=1s", "").decodeJSON().ReadID
	read := `{"readId": "` + readID + `", "invisibilityWindow": "3s"}`
	api.mustCall("POST /queues/other/items:cancel?id="+a, "").requireJSON(`{"removed": false, "wasHidden": false}`)
	api.mustCall("POST /queues/q/items:cancel?id="+a, "").requireJSON(`{"removed": true, "wasHidden": true}`)
	api.mustCall("POST /queues/q/items:extend", read).requireJSON(`{"ids": [%q], "visibleTime": %q}`, b, c.Now().Add(3*time.Second).UTC().Format("2006-01-02T15:04:05.000Z"))
	c.Advance(2 * time.Second)
	api.requireError("404 NOT_FOUND", "GET /queues/q/items:read", "")
	api.mustCall("POST /queues/q/items:discard?readId="+readID, "")
	api.requireError("404 NOT_FOUND", "POST /queues/q/items:extend", read)
	c.Advance(2 * time.Second)
	api.requireError("404 NOT_FOUND", "GET /queues/q/items:read", "")
}

func testRESTExtensionsRejectBadInput(t *testing.T, c *clustertest.Cluster) {
	api := createRESTUniverse(t, c, &pb.Limits{RequestQuotaUnits: new(int64(20))})
	for _, row := range []struct{ line, body, names string }{
		{"POST /hash-maps/m/items:increment?id=k", `{}`, "amount"},
		{"POST /hash-maps/m/items:increment?id=k", `{"amount": "5"}`, "amount"},
		{"POST /hash-maps/m/items:increment?id=k", `{"amount": 1, "initialValue": 5}`, "sorted maps"},
		{"POST /hash-maps/m/items:increment?id=k", `{"amount": 1, "ttl": "3888001s"}`, "ttl"},
		{"POST /sorted-maps/m/items:increment?id=k", `{"amount": 1, "initialValue": null}`, "null"},
		{"POST /sorted-maps/m/items:increment", `{"amount": 1}`, "id"},
		{"GET /sorted-maps/m/items:rank", "", "id"},
		{"GET /sorted-maps/m/items:rank?id=k&before=100&after=100", "", "199"},
		{"GET /sorted-maps/m/items:rank?id=k&before=-1", "", "before"},
		{"GET /sorted-maps/m/items:rank?id=k&after=many", "", "after"},
		{"GET /sorted-maps/m/items:rank?numericSortKey=NaN", "", "numericSortKey"},
		{"GET /sorted-maps/m/items:rank?numericSortKey=1&after=1", "", "after"},
		{"POST /hash-maps/m/items:multiGet", `{"keys": []}`, "200"},
		{"POST /hash-maps/m/items:multiSet", `{"items": {}}`, "items"},
		{"POST /hash-maps/m/items:multiSet", `{"items": [{"id": "a", "value": 1}, {"id": "b", "value": 1, "ttl": 5}]}`, "items[1]: ttl"},
		{"POST /hash-maps/m/items:multiSet", `{"items": [{"id": "a", "value": 1}, {"id": "a", "value": 2}]}`, "twice"},
		{"POST /hash-maps/m/items:lock?id=k", `{"ttl": "0s"}`, "ttl"},
		{"POST /hash-maps/m/items:lock?id=k", fmt.Sprintf(`{"owner": "%0129d"}`, 0), "owner"},
		{"POST /hash-maps/m/items:renewLock?id=k", `{"token": 5}`, "token"},
		{"POST /hash-maps/m/items:unlock?id=k", `{"token": "0"}`, "token"},
		{"GET /hash-maps/m/items:watch?id=", "", "key"},
		{"POST /queues/q/items:cancel", "", "id"},
		{"POST /queues/q/items:extend", "", "read id"},
		{"POST /queues/q/items:extend", `{"readId": "x", "invisibilityWindow": "3888001s"}`, "invisibility"},
	} {
		assert.Contains(t, api.requireError("400 INVALID_ARGUMENT", row.line, row.body).decodeJSON().Message, row.names, row.line)
	}
	assert.Equal(t, 20, spendRemainingUnits(api), "an invalid call costs nothing")
}

func testExtensionCommands(t *testing.T, _ *clustertest.Cluster) {
	s := cliShell{T: t}
	assert.Equal(t, "1", s.mustRun("hashmap increment coins ana"))
	assert.JSONEq(t, `{"value": -24, "units": 1}`, s.mustRun("hashmap increment coins ana -25 --json --initial-ttl 1h"))
	s.assertFails("JSON number", "hashmap increment coins ana lots")
	s.assertFails("AMOUNT", "sortedmap increment board ana lots")

	s.stdin = "\ufeff[{\"key\": \"bo\", \"value\": 1, \"sortKey\": 7},\r\n{\"Key\": \"cy\", \"value\": 2, \"sortKey\": \"x\"}]\r\n"
	assert.Equal(t, "KEY  RESULT\nbo   created\ncy   created", s.mustRun("sortedmap set-batch board -"))
	assert.Equal(t, "7.5", s.mustRun("sortedmap increment board ana 7.5"))
	s.assertFails("not a number", "sortedmap increment board cy")
	assert.Equal(t, "1", s.mustRun("sortedmap rank board bo"))
	assert.Equal(t, "3", s.mustRun("sortedmap rank-at board --sort-key 7 --descending"))
	around := runForJSON[cliPage](s, "sortedmap rank board ana --descending --before 1 --after 1")
	assert.Equal(t, "cy ana bo 3", fmt.Sprint(around.joinKeys(), " ", around.Units))
	s.assertFails("has no key", "sortedmap rank board nobody")

	s.assertFails(`"sort"`, "hashmap set-batch coins", `[{"key": "a", "value": 1, "sort": 2}]`)
	stdout, stderr, status := s.runCommand("hashmap set-batch coins", `[{"key": "ana", "value": 1, "ifVersion": 0}, {"key": "bo", "value": 5}]`)
	assert.Equal(t, 1, status)
	assert.Contains(t, stdout, "failed: DataUpdateConflict")
	assert.Contains(t, stderr, "1 of 2 keys failed")
	assert.Equal(t, "KEY  VALUE\nana  -24\nbo   5\ncy   (absent)", s.mustRun("hashmap get-batch coins ana bo cy"))

	first, second := s.mustRun("queue add lobby 1"), s.mustRun("queue add lobby 2")
	assert.Equal(t, "Cancelled the item.", s.mustRun("queue cancel lobby", first))
	s.assertFails("has no key", "queue cancel lobby", first)
	readID := runForJSON[cliPage](s, "queue read lobby").ReadID
	assert.Equal(t, []string{second}, runForJSON[struct{ IDs []string }](s, "queue extend lobby --invisibility 0", readID).IDs)
	s.assertFails("NoItemFound", "queue extend lobby", readID)
}

func testLockCommands(t *testing.T, _ *clustertest.Cluster) {
	s := cliShell{T: t}
	token := s.mustRun("lock acquire jobs pay --owner eu-1 --ttl 1h")
	for _, line := range []string{"lock acquire jobs pay", "lock run jobs pay --wait 50ms -- unused"} {
		_, stderr, status := s.runCommand(line)
		assert.Equal(t, 2, status, line)
		assert.Contains(t, stderr, `held by "eu-1"`, line)
	}
	assert.Equal(t, token, runForJSON[struct{ Token string }](s, "lock renew jobs pay", token).Token)
	s.assertFails("TOKEN", "lock release jobs pay soon")
	s.mustRun("lock release jobs pay", token)
	s.assertFails("lost", "lock release jobs pay", token)

	// This test's own binary is a command that every platform has.
	testName, _, _ := strings.Cut(t.Name(), "/")
	assert.Equal(t, testName, s.mustRun("lock run jobs pay --", os.Args[0], "-test.list", "^"+testName+"$"))
	_, _, status := s.runCommand("lock run jobs pay --", os.Args[0], "-no-such-flag")
	assert.Equal(t, 2, status)
	s.mustRun("lock acquire jobs pay")
}

// Each write is sent to one node, and again to another after the first has stopped.
func testRetriedWritesApplyOnceAcrossLeaders(t *testing.T, c *clustertest.Cluster) {
	ctx, u := t.Context(), createRESTUniverse(t, c, nil).universe
	newWriteID := func(sequence uint64) *pb.WriteId {
		return &pb.WriteId{Client: 7, Sequence: sequence, FirstAttemptMs: c.Now().UnixMilli()}
	}
	batch := &pb.MultiSetRequest{Universe: u, Name: "batch", WriteId: newWriteID(1)}
	for i := range 30 {
		batch.Entries = append(batch.Entries, &pb.MultiSetRequest_Entry{Key: fmt.Sprint(i), Value: "1", IfVersion: new(uint64(0))})
	}
	sendAllWrites := func(node int) (responses []string) {
		store := pb.NewMemoryStoreClient(c.Conn(node))
		recordResponse := func(response fmt.Stringer, err error) {
			require.NoError(t, err)
			responses = append(responses, response.String())
		}
		recordResponse(store.HashMapMultiSet(ctx, batch))
		for i := range uint64(12) { // Enough names to reach every group.
			name, next := fmt.Sprint(i), 10*i
			recordResponse(store.HashMapIncrement(ctx, &pb.IncrementRequest{Universe: u, Name: name, Key: "n", Delta: "1", WriteId: newWriteID(next + 2)}))
			recordResponse(store.SortedMapIncrement(ctx, &pb.IncrementRequest{Universe: u, Name: name, Key: "n", Delta: "1", WriteId: newWriteID(next + 3)}))
			lock, err := store.LockAcquire(ctx, &pb.LockRequest{Universe: u, Name: name, Key: "l", WriteId: newWriteID(next + 4)})
			recordResponse(lock, err)
			recordResponse(store.LockRenew(ctx, &pb.LockRequest{Universe: u, Name: name, Key: "l", Token: lock.Token, WriteId: newWriteID(next + 5)}))
			recordResponse(store.LockRelease(ctx, &pb.LockRequest{Universe: u, Name: name, Key: "l", Token: lock.Token, WriteId: newWriteID(next + 6)}))
			added, err := store.QueueAdd(ctx, &pb.AddRequest{Universe: u, Name: name, Value: "1", WriteId: newWriteID(next + 7)})
			recordResponse(added, err)
			read, err := store.QueueRead(ctx, &pb.ReadRequest{Universe: u, Name: name, Count: 1, WriteId: newWriteID(next + 8)})
			recordResponse(read, err)
			recordResponse(store.QueueExtend(ctx, &pb.ExtendRequest{Universe: u, Name: name, ReadId: read.ReadId, WriteId: newWriteID(next + 9)}))
			recordResponse(store.QueueCancel(ctx, &pb.CancelRequest{Universe: u, Name: name, Id: added.Id, WriteId: newWriteID(next + 10)}))
			recordResponse(store.SortedMapRank(ctx, &pb.RankRequest{Universe: u, Name: name, Key: "n"}))
			recordResponse(store.SortedMapMultiGet(ctx, &pb.BatchGetRequest{Universe: u, Name: name, Keys: []string{"n"}}))
		}
		return responses
	}
	stoppedNode := c.LeaderOf(0)
	first := sendAllWrites(stoppedNode)
	require.NotContains(t, first[0], "error")
	c.Stop(stoppedNode)
	assert.Equal(t, first, sendAllWrites((stoppedNode+1)%len(c.Nodes)))
}
