package client_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// newCreateWrites returns writes that would fail if they were applied a second time.
func newCreateWrites(count int) []client.Write[int] {
	writes := make([]client.Write[int], count)
	for i := range writes {
		writes[i] = client.Write[int]{Key: fmt.Sprint(i), Value: i, IfVersion: new(uint64(0))}
	}
	return writes
}

func testBatches(a universeFixture) {
	ctx, c := a.Context(), a.dialUniverse()
	m := client.NewHashMap[any](c, "m")
	must(m.Set(ctx, "old", 1))
	set := must(m.SetBatch(ctx,
		client.Write[any]{Key: "old", Value: "text", TTL: time.Minute},
		client.Write[any]{Key: "new", Value: 2},
		client.Write[any]{Key: "func", Value: func() {}},
		client.Write[any]{Key: "large", Value: strings.Repeat("x", 32<<10)},
		client.Write[any]{Key: "sorted", Value: 1, SortKey: client.Number(1)},
		client.Write[any]{Key: "stale", Value: 1, IfVersion: new(uint64(1))},
	))
	for i, expected := range []error{nil, nil, client.ErrInvalidRequest, client.ErrItemValueSizeTooLarge, client.ErrInvalidRequest, client.ErrDataUpdateConflict} {
		assert.ErrorIs(a, set[i].Err, expected, set[i].Key)
	}
	assert.Equal(a, []any{true, false, a.cluster.Now().Add(time.Minute).UnixMilli()}, []any{set[0].Overwrote, set[1].Overwrote, set[0].ExpiresAt.UnixMilli()})

	numbers := client.NewHashMap[int](c, "m")
	results := must(numbers.GetBatch(ctx, "new", "large", "old", "\n"))
	assert.Equal(a, client.GetResult[int]{Key: "new", Value: 2, Version: set[1].Version, ExpiresAt: set[1].ExpiresAt, Found: true}, results[0])
	assert.Equal(a, client.GetResult[int]{Key: "large"}, results[1])
	assert.ErrorAs(a, results[2].Err, new(*client.DecodeError))
	assert.ErrorIs(a, results[3].Err, client.ErrInvalidRequest)

	assert.Len(a, must(numbers.SetBatch(ctx, newCreateWrites(200)...)), 200)
	assert.ErrorIs(a, getError(numbers.SetBatch(ctx, newCreateWrites(201)...)), client.ErrInvalidRequest)
	assert.ErrorIs(a, getError(numbers.GetBatch(ctx)), client.ErrInvalidRequest)
}

func testSplitBatch(a universeFixture) {
	m := client.NewHashMap[int](a.dialUniverse(), "m")
	readCounts := func() (calls float64, unitsByNode []float64) {
		for _, node := range a.cluster.Nodes {
			metrics := testutil.ScrapeMetrics(a, node.HTTP, a.cluster.APIKey)
			calls += metrics.SumByLabel("playshard_calls_total", "method")["HashMapMultiGet"]
			unitsByNode = append(unitsByNode, metrics.SumByLabel("playshard_request_units_total", "method")["HashMapMultiGet"])
		}
		return calls, unitsByNode
	}
	var keys []string
	for _, result := range must(m.SetBatch(a.Context(), newCreateWrites(60)...)) {
		require.NoError(a, result.Err)
		keys = append(keys, result.Key)
	}
	// The client may not have reached every leader yet, and a retry after an election is a call of its own.
	testutil.WaitUntilTrue(a, "a batch enters by every node and counts as one call", func() bool {
		callsBefore, unitsBefore := readCounts()
		for i, result := range must(m.GetBatch(a.Context(), keys...)) {
			require.Equal(a, []any{keys[i], i, nil}, []any{result.Key, result.Value, result.Err})
		}
		calls, units := readCounts()
		return calls == callsBefore+1 && units[0] > unitsBefore[0] && units[1] > unitsBefore[1] && units[2] > unitsBefore[2]
	})
}

func testSplitBatchIsRejectedAsAWhole(a universeFixture) {
	a.setLimits(&pb.Limits{PageItems: new(int64(40))})
	ctx, m := a.Context(), client.NewHashMap[int](a.dialUniverse(), "m")
	require.ErrorContains(a, getError(m.SetBatch(ctx, newCreateWrites(41)...)), "41")
	require.ErrorContains(a, getError(m.SetBatch(ctx, append(newCreateWrites(30), client.Write[int]{Key: "7"})...)), "twice")
	assert.Empty(a, must(m.List(ctx, 40, "")).Items)

	store := pb.NewMemoryStoreClient(a.cluster.Conn(0))
	request := &pb.BatchGetRequest{Universe: a.universe, Name: "m", Keys: []string{"a", "b"}, Part: &pb.BatchPart{BatchKeys: 1}}
	require.ErrorContains(a, getError(store.HashMapMultiGet(ctx, request)), "part.batch_keys")
	assert.ErrorContains(a, getError(store.HashMapBatchGet(ctx, request)), "part is for a multi-get")
}

func testBatchLimits(a universeFixture) {
	a.setLimits(&pb.Limits{KeyWriteUnits: new(int64(1)), KeyReadUnits: new(int64(1))})
	ctx, m := a.Context(), client.NewHashMap[int](a.dialUniverse(), "m")
	must(m.Set(ctx, "0", 0))
	set := must(m.SetBatch(ctx, newCreateWrites(2)...))
	assert.Equal(a, []any{pb.Cause_KEY_WRITE_UNITS, nil}, []any{getCause(set[0].Err), set[1].Err})
	must(m.GetBatch(ctx, "0"))
	read := must(m.GetBatch(ctx, "0", "1"))
	assert.Equal(a, []any{pb.Cause_KEY_READ_UNITS, 1}, []any{getCause(read[0].Err), read[1].Value})

	// The wait outlasts the write id, and the key that was stored is not sent again.
	c, g := a.dialThroughProxy(withThrottlePolicy(client.ThrottleWait))
	g.setReplyHook(func(reply *pb.Reply) proxyAction {
		if rejection := reply.GetMulti().GetResults()[0].GetError(); rejection != nil && rejection.Throttled() {
			rejection.RetryAfterMs = 1
			a.cluster.Advance(3 * time.Minute)
		}
		return actionForward
	})
	for _, result := range must(client.NewHashMap[int](c, "m").SetBatch(ctx, client.Write[int]{Key: "0"}, client.Write[int]{Key: "2"})) {
		assert.NoError(a, result.Err)
	}
	assert.EqualValues(a, 2, c.Units())
}

// failOddKeys has the first few replies say that every other key's leader was lost, which hides
// that those keys were served.
func failOddKeys(g *faultProxy, replies int64) {
	var seen atomic.Int64
	g.setReplyHook(func(reply *pb.Reply) proxyAction {
		if seen.Add(1) > replies {
			return actionForward
		}
		for i, result := range reply.GetMulti().GetResults() {
			if i%2 == 1 {
				result.Reset()
				result.Error = pb.Unavailablef("the leader was lost")
				result.Error.OutcomeUnknown = true
			}
		}
		return actionForward
	})
}

func testBatchRounds(a universeFixture) {
	c, g := a.dialThroughProxy()
	ctx, m := a.Context(), client.NewHashMap[int](c, "m")
	failOddKeys(g, 2)
	for _, result := range must(m.SetBatch(ctx, newCreateWrites(10)...)) {
		assert.NoError(a, result.Err)
	}
	assert.EqualValues(a, 10+5+5, c.Units())
	failOddKeys(g, 1)
	for i, result := range must(m.GetBatch(ctx, "0", "1", "2", "3")) {
		assert.Equal(a, []any{i, true, nil}, []any{result.Value, result.Found, result.Err})
	}
	assert.EqualValues(a, 20+4+2, c.Units())
}

func testBatchUnknownOutcome(a universeFixture) {
	c, g := a.dialThroughProxy(withRetryFor(-1))
	failOddKeys(g, 1)
	results := must(client.NewHashMap[int](c, "m").SetBatch(a.Context(), newCreateWrites(2)...))
	require.NoError(a, results[0].Err)
	assert.ErrorIs(a, results[1].Err, client.ErrOutcomeUnknown)

	// The first copy is applied, and the second comes after its id has expired. A new id would write twice.
	c, g = a.dialThroughProxy()
	var replies atomic.Int64
	g.setReplyHook(func(*pb.Reply) proxyAction {
		if replies.Add(1) > 1 {
			return actionForward
		}
		a.cluster.Advance(time.Hour)
		return actionResetStream
	})
	results = must(client.NewHashMap[int](c, "other").SetBatch(a.Context(), newCreateWrites(1)...))
	assert.Equal(a, pb.Cause_STALE_WRITE, getCause(results[0].Err))
	assert.ErrorIs(a, results[0].Err, client.ErrOutcomeUnknown)
}
