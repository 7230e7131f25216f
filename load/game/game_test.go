package game

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestLoopRunsEventsByTimeAndThenByScheduling(t *testing.T) {
	var loop Loop
	var order []int
	random := rand.New(rand.NewPCG(1, 2))
	for sequence := range 1000 {
		at, schedule := time.Duration(sequence/10+random.IntN(20)), loop.At
		if sequence%2 == 0 {
			schedule = loop.AtInOrder
		}
		schedule(at, func() {
			assert.Equal(t, at, loop.Now())
			order = append(order, int(at)*1000+sequence)
		})
	}
	for loop.RunNext(time.Hour) {
		continue
	}
	assert.Len(t, order, 1000)
	assert.True(t, slices.IsSorted(order))
	assert.Equal(t, time.Hour, loop.Now())
}

// fixture is a game with one server, whose backend replies after a millisecond.
type fixture struct {
	*Game
	server    *Server
	respond   func(*pb.Call) *pb.Error
	sendTimes []time.Duration
	samples   []Sample
}

func newFixture(players int) *fixture {
	f := &fixture{respond: func(*pb.Call) *pb.Error { return nil }}
	f.Game = New(Config{Loop: &Loop{}, Backend: f, StartTime: time.Unix(1e9, 0), Record: func(s *Sample) { f.samples = append(f.samples, *s) }})
	f.server = f.NewServer()
	f.server.SetPlayers(players)
	return f
}

func (f *fixture) Send(_ *CallSite, call *pb.Call, done func(*pb.Reply)) {
	f.sendTimes = append(f.sendTimes, f.Now())
	m, _ := method.Unwrap(call)
	reply, _ := m.NewReply()
	if err := f.respond(call); err != nil {
		reply = pb.Failed(err)
	}
	f.After(time.Millisecond, func() { done(reply) })
}

func (f *fixture) startCall(call Call) {
	call.Site, call.Done = f.GetCallSite(Label{}), func(*pb.Reply) {}
	f.server.Start(call)
}

func (f *fixture) advanceTo(end time.Duration) {
	for f.RunNext(end) {
		continue
	}
}

func TestServerQueuesCallsUntilItsBudgetRefills(t *testing.T) {
	f := newFixture(50)
	for range 45 {
		f.startCall(Call{Request: method.OrderedList.Wrap(&pb.ListOrderedRequest{Store: "s"})})
	}
	f.advanceTo(time.Minute)
	require.Len(t, f.sendTimes, 10+ratelimit.QueueSize, "the opening balance, and a full queue")
	assert.InDelta(t, 30*time.Minute/105, f.sendTimes[39], float64(time.Millisecond), "5 + 2 x 50 requests a minute")
	limit, _ := f.samples[0].GetLimit()
	assert.Equal(t, NewServerBudget(ratelimit.OrderedListBucket), limit)
	assert.Zero(t, f.InFlight())
}

func TestServerCachesAGetForFourSeconds(t *testing.T) {
	f := newFixture(1)
	for second := range 6 {
		f.advanceTo(time.Duration(second) * time.Second)
		f.startCall(Call{Request: method.DataGet.Wrap(&pb.GetEntryRequest{Store: "s", Key: "k"})})
	}
	assert.Equal(t, []time.Duration{0, 5 * time.Second}, f.sendTimes)
}

func TestServerBacksOffAfterTheClusterThrottlesIt(t *testing.T) {
	f := newFixture(1)
	f.respond = func(*pb.Call) *pb.Error { return &pb.Error{Status: pb.Status_KeyThrottled, RetryAfterMs: 2500} }
	for range 2 {
		f.startCall(Call{Request: method.DataSet.Wrap(&pb.SetEntryRequest{Store: "s", Key: "k"})})
	}
	f.advanceTo(time.Minute)
	assert.Equal(t, []time.Duration{0, 2501 * time.Millisecond}, f.sendTimes)
}

func TestUpdateGivesUpAfterTenConflicts(t *testing.T) {
	f := newFixture(1)
	f.respond = func(call *pb.Call) *pb.Error {
		if call.GetHashMapGet().GetForUpdate() {
			return nil
		}
		assert.Equal(t, pb.SetRequest_COMMIT, call.GetHashMapSet().GetUpdate())
		return &pb.Error{Status: pb.Status_DataUpdateConflict}
	}
	f.startCall(Call{Request: method.HashMapGet.Wrap(&pb.GetRequest{}), Transform: func(*pb.Reply) *pb.Call { return method.HashMapSet.Wrap(&pb.SetRequest{}) }})
	f.advanceTo(time.Minute)
	assert.Len(t, f.sendTimes, 20)
	require.Len(t, f.samples, 1)
	assert.Equal(t, pb.Status_UpdateConflict, f.samples[0].Error.Status)
	assert.Equal(t, 10, f.samples[0].Conflicts)
}
