package workload

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
)

// Source runs a workload. It is immutable, and implements every optional interface of a game.Source.
type Source struct {
	*Workload
	calls    []*compiledCall
	maxCalls int64
}

// compiledCall is a Call with what all of its runs share.
type compiledCall struct {
	*Call
	label          game.Label
	structure, key pattern
	shardSource    int
	getValue       func() string
	// getKeyWeightSums returns the running sum of the weights of {key}'s values.
	getKeyWeightSums func() []float64

	// handleField is the request's field that takes an id from an earlier response.
	handleField protoreflect.Name
	// savedFields are the response's fields that other calls take.
	savedFields []protoreflect.Name
	// removesBatch is set for a queue read, unless the workload removes the queue's batches itself.
	removesBatch bool
}

// NewSource returns the source of w, which must not change afterwards.
func NewSource(w *Workload) *Source {
	s := &Source{Workload: w}
	for index := range w.Calls {
		s.calls = append(s.calls, w.compileCall(index))
	}
	return s
}

func (w *Workload) compileCall(index int) *compiledCall {
	call := &w.Calls[index]
	c := &compiledCall{
		Call: call, label: game.Label{Name: call.Name, Method: call.Method.Name, Structure: call.Structure, Ordinal: index},
		structure: compilePattern(call.Structure), key: compilePattern(call.Key), shardSource: call.getShardSource(),
		handleField: call.Method.getHandleField(), removesBatch: call.Method.API == method.QueueRead,
	}
	isCounter := false
	for _, other := range w.Calls {
		if !call.hasSameItems(&other) {
			continue
		}
		isCounter = isCounter || other.Method.isIncrement()
		c.removesBatch = c.removesBatch && other.Method.API != method.QueueRemove
		if field := other.Method.getHandleField(); field != "" && c.handleField == "" && !slices.Contains(c.savedFields, field) {
			c.savedFields = append(c.savedFields, field)
		}
	}
	c.getValue = sync.OnceValue(func() string {
		if isCounter {
			return "0"
		}
		return newValue(call.ValueBytes, call.Content)
	})
	c.getKeyWeightSums = sync.OnceValue(func() []float64 {
		sums, sum := make([]float64, call.Keys), 0.0
		for key := range sums {
			sum += call.getKeyWeight(float64(key))
			sums[key] = sum
		}
		return sums
	})
	return c
}

// drawTarget returns where a call by a player on a server goes.
func (c *compiledCall) drawTarget(random *rand.Rand, player, server int) target {
	t := target{playerIndex: player, serverIndex: server}
	switch {
	case c.Skew > 0:
		sums := c.getKeyWeightSums()
		t[keyIndex], _ = slices.BinarySearch(sums, random.Float64()*sums[len(sums)-1])
	case c.Keys > 0:
		t[keyIndex] = random.IntN(c.Keys)
	}
	switch {
	case c.Shards == 0:
	case c.shardSource == shardIndex:
		t[shardIndex] = random.IntN(c.Shards)
	default:
		t[shardIndex] = t[c.shardSource] % c.Shards
	}
	return t
}

// Start implements game.Source.
func (s *Source) Start(g *game.Game) error {
	s.newRun(g).start()
	return nil
}

// NewClosedLoop returns a function that starts call n of the workload's mix, for a random player and past
// the server's budgets. Multiples of the golden ratio interleave the calls in proportion to their rates.
func (s *Source) NewClosedLoop(g *game.Game) func(n int64) {
	r, players := s.newRun(g), s.Players()
	r.direct = true
	var rateSums []float64
	var sum float64
	for _, c := range s.calls {
		sum += cmp.Or(s.getRate(c.Call, players), 1)
		rateSums = append(rateSums, sum)
	}
	return func(n int64) {
		const goldenRatio64 = 0x9e3779b97f4a7c15
		index, _ := slices.BinarySearch(rateSums, float64(uint64(n)*goldenRatio64)/(1<<64)*sum)
		r.calls[index].invoke(g.Random.IntN(players))
	}
}
