package model

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A scenario's calls come one after another, a second apart, from time 0 of the cluster's clock.
type scenario struct {
	ops    []Op
	bounds []ClockBound
	watch  Watch
}

func newSequentialScenario(ops ...Op) scenario {
	for i := range ops {
		ops[i].Call = time.Duration(i) * time.Second
		ops[i].Return += ops[i].Call + time.Millisecond
	}
	return scenario{ops: ops}
}

func (s scenario) withClockOffset(offset time.Duration) scenario {
	s.bounds = []ClockBound{{MinOffset: min(offset, 0), MaxOffset: max(offset, 0)}}
	return s
}

func (s scenario) newHistory(kind Kind) *History {
	object := Object{Kind: kind, Name: "x"}
	return &History{Start: time.UnixMilli(0), ClockBounds: s.bounds, Objects: map[Object][]Op{object: s.ops}, Watches: map[Object]Watch{object: s.watch}}
}

func newOp(in Input, out Output) Op { return Op{Input: in, Output: out} }

func newSetOp(value string, version uint64) Op {
	return newOp(Input{Verb: Set, Key: "k", Value: value}, Output{Version: version})
}

func newGetOp(value string, version uint64) Op {
	return newOp(Input{Verb: Get, Key: "k"}, Output{Items: []Item{{Key: "k", Value: value, Version: version}}})
}

func newAbsentGetOp() Op        { return newOp(Input{Verb: Get, Key: "k"}, Output{}) }
func newRemoveOp() Op           { return newOp(Input{Verb: Remove, Key: "k"}, Output{}) }
func newSizeOp(n int) Op        { return newOp(Input{Verb: Size}, Output{Size: n}) }
func newVisibleSizeOp(n int) Op { return newOp(Input{Verb: Size, OnlyVisible: true}, Output{Size: n}) }
func newAddOp(value string) Op  { return newOp(Input{Verb: Add, Value: value}, Output{}) }
func newDiscardOp(id string) Op { return newOp(Input{Verb: Discard, ReadID: id}, Output{}) }

func newReadOp(count int, id string, values ...string) Op {
	op := newOp(Input{Verb: Read, Count: count}, Output{ReadID: id})
	for _, value := range values {
		op.Output.Items = append(op.Output.Items, Item{Value: value})
	}
	return op
}

func (op Op) withOverwrite() Op              { op.Output.Existed = true; return op }
func (op Op) withUnknownOutcome() Op         { op.Output = Output{Unknown: true}; return op }
func (op Op) withConflict() Op               { op.Output = Output{Conflict: true}; return op }
func (op Op) returningLate() Op              { op.Return = time.Minute; return op }
func (op Op) ifVersion(v uint64) Op          { op.Input.IfVersion = &v; return op }
func (op Op) withTTL(ms int64) Op            { op.Input.TTLMs = ms; return op }
func (op Op) allOrNothing() Op               { op.Input.AllOrNothing = true; return op }
func (op Op) withKey(key string) Op          { op.Input.Key = key; return op }
func (op Op) withRank(r float64) Op          { op.Input.Rank = r; return op }
func (op Op) withItems(i ...Item) Op         { op.Output.Items = i; return op }
func (op Op) withTTLAndDeadline(ms int64) Op { return op.withTTL(ms).withDeadline(ms) }
func (op Op) withDeadline(ms int64) Op {
	op.Output.ExpiresAtMs = ms
	for i := range op.Output.Items {
		op.Output.Items[i].ExpiresAtMs = ms
	}
	return op
}

func requireResults(t *testing.T, kind Kind, legal, illegal map[string]scenario) {
	for name, s := range legal {
		require.Empty(t, s.newHistory(kind).Check(time.Minute), name)
	}
	for name, s := range illegal {
		expected := ErrViolation
		if s.watch != nil {
			expected = ErrWatchMismatch
		}
		require.Equal(t, []Finding{{Object{Kind: kind, Name: "x"}, expected}}, s.newHistory(kind).Check(time.Minute), name)
	}
}

func TestModelChecksKeyHistories(t *testing.T) {
	requireResults(t, HashMap, map[string]scenario{
		"writes and reads":            newSequentialScenario(newAbsentGetOp(), newSetOp("a", 1), newGetOp("a", 1), newSetOp("b", 2).withOverwrite(), newRemoveOp(), newAbsentGetOp()),
		"a slow write applies late":   newSequentialScenario(newSetOp("a", 1).returningLate(), newAbsentGetOp(), newGetOp("a", 1)),
		"compare-and-set":             newSequentialScenario(newSetOp("a", 1).ifVersion(0), newSetOp("b", 2).ifVersion(1).withOverwrite(), newSetOp("c", 0).ifVersion(1).withConflict()),
		"conditional remove":          newSequentialScenario(newSetOp("a", 2), newRemoveOp().ifVersion(1).withConflict(), newRemoveOp().ifVersion(2), newRemoveOp().ifVersion(2)),
		"a failed write is dropped":   newSequentialScenario(newSetOp("a", 0).withUnknownOutcome(), newAbsentGetOp()),
		"a failed write applies late": newSequentialScenario(newSetOp("a", 0).withUnknownOutcome(), newSetOp("b", 1), newGetOp("a", 2), newSetOp("c", 3).ifVersion(2).withOverwrite()),
	}, map[string]scenario{
		"stale read":                     newSequentialScenario(newSetOp("a", 1), newSetOp("b", 2).withOverwrite(), newGetOp("a", 1)),
		"lost write":                     newSequentialScenario(newSetOp("a", 1), newAbsentGetOp()),
		"lost write, seen by a write":    newSequentialScenario(newSetOp("a", 1), newSetOp("b", 2)),
		"value never written":            newSequentialScenario(newGetOp("a", 1)),
		"removed key returns":            newSequentialScenario(newSetOp("a", 1), newRemoveOp(), newGetOp("a", 1)),
		"reads go back in time":          newSequentialScenario(newSetOp("a", 1).returningLate(), newGetOp("a", 1), newAbsentGetOp()),
		"version used twice":             newSequentialScenario(newSetOp("a", 1), newSetOp("b", 1).withOverwrite()),
		"write applied again":            newSequentialScenario(newSetOp("a", 1), newGetOp("a", 2)),
		"two winners":                    newSequentialScenario(newSetOp("a", 1), newSetOp("b", 2).ifVersion(1).withOverwrite().returningLate(), newSetOp("c", 3).ifVersion(1).withOverwrite()),
		"created twice":                  newSequentialScenario(newSetOp("a", 1).ifVersion(0), newSetOp("b", 2).ifVersion(0).withOverwrite()),
		"needless conflict":              newSequentialScenario(newSetOp("a", 1), newSetOp("b", 0).ifVersion(1).withConflict()),
		"remove of another version":      newSequentialScenario(newSetOp("a", 2), newRemoveOp().ifVersion(1)),
		"failed write applies twice":     newSequentialScenario(newSetOp("a", 0).withUnknownOutcome(), newGetOp("a", 1), newSetOp("b", 2).withOverwrite(), newGetOp("a", 3)),
		"failed write applies too early": newSequentialScenario(newGetOp("a", 1), newSetOp("a", 0).withUnknownOutcome()),
		"failed write skips its guard":   newSequentialScenario(newSetOp("a", 2), newSetOp("b", 0).ifVersion(1).withUnknownOutcome(), newGetOp("b", 3)),
		"failed write has two versions":  newSequentialScenario(newSetOp("a", 0).withUnknownOutcome(), newGetOp("a", 1), newGetOp("a", 2)),
	})
}

func TestModelChecksExpiry(t *testing.T) {
	getUnexpired := func(ms int64) Op { return newGetOp("a", 1).withDeadline(ms) }
	requireResults(t, HashMap, map[string]scenario{
		"on time":               newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(1500), getUnexpired(1500), newAbsentGetOp()),
		"early, by the skew":    newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(1500), newAbsentGetOp()).withClockOffset(time.Second),
		"late, by the skew":     newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(500), getUnexpired(500)).withClockOffset(-time.Second),
		"after a lost response": newSequentialScenario(newSetOp("a", 0).withTTL(1500).withUnknownOutcome(), getUnexpired(1500), newAbsentGetOp()),
	}, map[string]scenario{
		"early":                 newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(1500), newAbsentGetOp()),
		"late":                  newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(500), getUnexpired(500)),
		"earlier than the skew": newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(2500), newAbsentGetOp()).withClockOffset(time.Second),
		"wrong deadline":        newSequentialScenario(newSetOp("a", 1).withTTL(500).withDeadline(900)),
		"deadline moves":        newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(1500), getUnexpired(2500)),
		"expired key returns":   newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(500), newAbsentGetOp(), getUnexpired(500)).withClockOffset(-time.Minute),
	})
}

func TestSortedMaps(t *testing.T) {
	p, q := Item{Key: "p", Value: "a", Rank: 2, Version: 1}, Item{Key: "q", Value: "b", Rank: 1, Version: 2}
	setP, setQ, all := newSetOp("a", 1).withKey("p").withRank(2), newSetOp("b", 2).withKey("q").withRank(1), newOp(Input{Verb: Range}, Output{})
	requireResults(t, SortedMap, map[string]scenario{
		"in order":       newSequentialScenario(setP, setQ, all.withItems(q, p), newSizeOp(2), newRemoveOp().withKey("q"), all.withItems(p)),
		"a failed write": newSequentialScenario(setP.withUnknownOutcome(), newSizeOp(0), newSizeOp(1), all.withItems(p)),
	}, map[string]scenario{
		"out of order":             newSequentialScenario(setP, setQ, all.withItems(p, q)),
		"a later write on its own": newSequentialScenario(setP, setQ.returningLate(), all.withItems(q)),
		"stale size":               newSequentialScenario(setP, setQ, newSizeOp(1)),
	})
}

func TestModelChecksQueueHistories(t *testing.T) {
	requireResults(t, Queue, map[string]scenario{
		"in order":                   newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(1, "r", "a"), newSizeOp(2), newVisibleSizeOp(1), newDiscardOp("r"), newSizeOp(1)),
		"by priority":                newSequentialScenario(newAddOp("a"), newAddOp("b").withRank(1), newReadOp(1, "r").withItems(Item{Value: "b", Rank: 1})),
		"all or nothing":             newSequentialScenario(newAddOp("a"), newReadOp(2, "").allOrNothing(), newReadOp(2, "r", "a")),
		"back at its position":       newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(1, "r", "a").withTTL(500), newReadOp(2, "s", "a", "b")),
		"a late discard":             newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a").withTTL(500), newDiscardOp("r"), newSizeOp(1)),
		"expiry while hidden":        newSequentialScenario(newAddOp("a").withTTLAndDeadline(1500), newReadOp(1, "r", "a").withDeadline(1500), newSizeOp(0)),
		"back early, by the skew":    newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a").withTTL(1500), newReadOp(1, "s", "a")).withClockOffset(time.Second),
		"a discard that may be late": newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a").withTTL(1500), newDiscardOp("r"), newReadOp(1, "s", "a")).withClockOffset(time.Second),
		"a failed add":               newSequentialScenario(newAddOp("a").withUnknownOutcome(), newSizeOp(0), newReadOp(1, "r", "a")),
		"past a failed read":         newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(1, "").withUnknownOutcome(), newReadOp(1, "r", "b"), newReadOp(1, "s", "a")),
		"a failed read gives up":     newSequentialScenario(newAddOp("a"), newReadOp(1, "").withUnknownOutcome(), newVisibleSizeOp(0), newReadOp(1, "r", "a")),
	}, map[string]scenario{
		"lost add":                       newSequentialScenario(newAddOp("a"), newReadOp(1, "")),
		"add applied twice":              newSequentialScenario(newAddOp("a"), newReadOp(2, "r", "a", "a")),
		"failed add applied twice":       newSequentialScenario(newAddOp("a").withUnknownOutcome(), newSizeOp(2)),
		"read applied twice":             newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(1, "r", "b")),
		"two readers get one item":       newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a"), newReadOp(1, "s", "a")),
		"priority ignored":               newSequentialScenario(newAddOp("a"), newAddOp("b").withRank(1), newReadOp(1, "r", "a")),
		"part of all or nothing":         newSequentialScenario(newAddOp("a"), newReadOp(2, "r", "a").allOrNothing()),
		"another read's discard removes": newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a"), newDiscardOp("s"), newSizeOp(0)),
		"lost discard":                   newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a"), newDiscardOp("r"), newSizeOp(1)),
		"late discard removes":           newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a").withTTL(500), newDiscardOp("r"), newSizeOp(0)),
		"back too soon":                  newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a").withTTL(1500), newVisibleSizeOp(1)),
		"never back":                     newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a").withTTL(500), newVisibleSizeOp(0)),
		"expired item is delivered":      newSequentialScenario(newAddOp("a").withTTLAndDeadline(500), newReadOp(1, "r", "a").withDeadline(500)),
		"expired item returns":           newSequentialScenario(newAddOp("a").withTTLAndDeadline(1500), newReadOp(1, ""), newReadOp(1, "r", "a").withDeadline(1500)).withClockOffset(-time.Minute),
		"half of a read returns":         newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(2, "r", "a", "b").withTTL(1500), newReadOp(2, "s", "b")).withClockOffset(time.Second),
		"more than was asked for":        newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(1, "r", "a", "b")),
		"all or nothing holds back":      newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(2, "").allOrNothing()),
		"a failed read takes too many":   newSequentialScenario(newAddOp("a"), newAddOp("b"), newReadOp(1, "").withUnknownOutcome(), newVisibleSizeOp(0)),
		"a failed read removes":          newSequentialScenario(newAddOp("a"), newReadOp(1, "").withUnknownOutcome(), newSizeOp(0)),
	})
}

func TestCheckDecidesConcurrentAddsThatAreReadMuchLater(t *testing.T) {
	var adds, reads []Op
	for i := 0; i < 80; i += 2 {
		a, b := strconv.Itoa(i), strconv.Itoa(i+1)
		adds, reads = append(adds, newAddOp(a), newAddOp(b)), append(reads, newReadOp(1, "r"+b, b), newReadOp(1, "r"+a, a))
		adds[i].Return = time.Second // It overlaps the next.
	}
	require.Empty(t, newSequentialScenario(append(adds, reads...)...).newHistory(Queue).Check(time.Minute))
}

func TestCheckReportsTimeout(t *testing.T) {
	var ops []Op
	for i := range 30 { // Every order of these must be tried before the size can be rejected.
		ops = append(ops, newAddOp(strconv.Itoa(i)).withUnknownOutcome())
	}
	findings := newSequentialScenario(append(ops, newSizeOp(31))...).newHistory(Queue).Check(10 * time.Millisecond)
	require.Len(t, findings, 1)
	require.ErrorIs(t, findings[0], ErrUndecided)
}

func TestSaveAndVisualizeIncludeCalls(t *testing.T) {
	dir, h := t.TempDir(), newSequentialScenario(newSetOp("marker", 0).withUnknownOutcome(), newGetOp("other", 1)).newHistory(HashMap)
	require.NoError(t, h.Save(filepath.Join(dir, "history.jsonl")))
	require.NoError(t, h.Visualize(dir, Object{Kind: HashMap, Name: "x"}, time.Minute))
	for _, name := range []string{"history.jsonl", "hash-map-x.html"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Contains(t, string(text), "marker")
	}
}
