package api_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/routertest"
)

func openSession(t *testing.T, f *routertest.Fixture) *api.Session {
	session, err := f.API.Authenticate(api.Caller{Secret: routertest.Secret})
	require.Nil(t, err)
	return session
}

func newGet(key string) *pb.Call {
	return method.HashMapGet.Wrap(&pb.GetRequest{Universe: routertest.Universe, Name: "m", Key: key})
}

func newSet(key, value string) *pb.Call {
	return method.HashMapSet.Wrap(&pb.SetRequest{Universe: routertest.Universe, Name: "m", Key: key, Value: value, TtlMs: new(int64(10_000))})
}

func TestUnknownKeyIsRejected(t *testing.T) {
	_, err := routertest.New(t, nil).API.Authenticate(api.Caller{Secret: "another"})
	assert.Equal(t, pb.Cause_BAD_KEY, err.GetCause())
}

func TestItemExpiresOnInjectedClock(t *testing.T) {
	f := routertest.New(t, nil)
	session := openSession(t, f)
	require.Nil(t, session.Do(t.Context(), newSet("k", `{ "a": 1 }`)).GetError())
	assert.Equal(t, `{"a":1}`, session.Do(t.Context(), newGet("k")).GetGet().GetItem().GetValue())
	f.AdvanceClock(10 * time.Second)
	reply := session.Do(t.Context(), newGet("k"))
	require.Nil(t, reply.GetError())
	assert.Nil(t, reply.GetGet().GetItem())
}

func TestInvalidCallIsChartedAndCostsNothing(t *testing.T) {
	f := routertest.New(t, nil)
	assert.Equal(t, pb.Status_InvalidRequest, openSession(t, f).Do(t.Context(), newSet("k", "{")).GetError().GetStatus())
	require.Len(t, f.Outcomes, 1)
	assert.Equal(t, []any{method.HashMapSet, pb.Status_InvalidRequest}, []any{f.Outcomes[0].Method, f.Outcomes[0].Status})
	assert.Zero(t, f.Group.SubmitCount)
	assert.Zero(t, f.SpentUnits)
}

func TestListPagesThroughEveryPartition(t *testing.T) {
	session := openSession(t, routertest.New(t, nil))
	var expected, listed []string
	for i := range 25 {
		expected = append(expected, fmt.Sprint("k", i))
		require.Nil(t, session.Do(t.Context(), newSet(expected[i], "1")).GetError())
	}
	request := &pb.ListRequest{Universe: routertest.Universe, Name: "m", Count: 4}
	for more := true; more; more = request.PageToken != "" {
		page := session.Do(t.Context(), method.HashMapList.Wrap(request)).GetPage()
		for _, item := range page.GetItems() {
			listed = append(listed, item.Key)
		}
		request.PageToken = page.GetNextPageToken()
	}
	assert.ElementsMatch(t, expected, listed)
}

// A stream reuses its calls and its batch in this way.
func TestReusedGetDoesNotAllocate(t *testing.T) {
	f := routertest.New(t, nil)
	session, request := openSession(t, f), newGet("k")
	require.Nil(t, session.Do(t.Context(), newSet("k", "1")).GetError())
	var call api.Call
	var batch admission.ReadBatch
	var value string
	call.Init(func(reply *pb.Reply) { value = reply.GetGet().GetItem().GetValue() })
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		f.Outcomes = f.Outcomes[:0]
		call.Begin(t.Context(), session, api.ReadUptime(), &batch)
		_ = call.Start(request)
		batch.Serve()
		call.Reset()
	}))
	assert.Equal(t, "1", value)
}
