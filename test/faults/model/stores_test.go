package model

import (
	"testing"
	"time"
)

func setRecord(value, id string) Op { return newOp(Input{Verb: Set, Value: value}, Output{ID: id}) }

// newRecordOp returns a call whose response has a standard store's version, which is a tombstone if it has no value.
func newRecordOp(verb Verb, value, id string) Op {
	return newOp(Input{Verb: verb, Delta: 1}, Output{ID: id, Items: record{value: value}.getItems()})
}

func getRecord(value, id string) Op       { return newRecordOp(Get, value, id) }
func incrementRecord(value, id string) Op { return newRecordOp(Increment, value, id) }
func removeRecord(value, id string) Op    { return newRecordOp(Remove, value, id) }

func (op Op) ifID(id string) Op { op.Input.IfID = &id; return op }

func TestStandardStores(t *testing.T) {
	requireResults(t, DataStore, map[string]scenario{
		"writes and reads":            newSequentialScenario(getRecord("", ""), setRecord("5", "a"), incrementRecord("6", "b"), newSizeOp(1), removeRecord("6", "b"), getRecord("", "c"), newSizeOp(0)),
		"a remove of nothing":         newSequentialScenario(removeRecord("", ""), getRecord("", "")),
		"conditional updates":         newSequentialScenario(setRecord("5", "a").ifID(""), setRecord("6", "b").ifID("a"), setRecord("7", "").ifID("a").withConflict()),
		"over a tombstone":            newSequentialScenario(setRecord("5", "a"), removeRecord("5", "a"), getRecord("", "b"), setRecord("6", "c").ifID("b")),
		"absent again":                newSequentialScenario(setRecord("5", "a"), removeRecord("5", "a"), setRecord("6", "c").ifID(""), removeRecord("", "").ifID("a").withConflict()),
		"an increment from nothing":   newSequentialScenario(setRecord("5", "a"), removeRecord("5", "a"), incrementRecord("1", "c")),
		"a failed write is dropped":   newSequentialScenario(incrementRecord("", "").withUnknownOutcome(), incrementRecord("1", "a"), getRecord("1", "a")),
		"a failed write applies late": newSequentialScenario(incrementRecord("", "").withUnknownOutcome(), incrementRecord("1", "a"), getRecord("2", "b"), setRecord("7", "c").ifID("b")),
		"a failed remove":             newSequentialScenario(setRecord("5", "a"), removeRecord("", "").withUnknownOutcome(), getRecord("", "b")),
	}, map[string]scenario{
		"stale read":                     newSequentialScenario(setRecord("5", "a"), setRecord("6", "b"), getRecord("5", "a")),
		"lost write":                     newSequentialScenario(setRecord("5", "a"), getRecord("", "")),
		"stale listing":                  newSequentialScenario(setRecord("5", "a"), newSizeOp(0)),
		"lost increment":                 newSequentialScenario(incrementRecord("1", "a"), incrementRecord("1", "b")),
		"increment applied twice":        newSequentialScenario(incrementRecord("1", "a"), incrementRecord("3", "b")),
		"failed increment applies twice": newSequentialScenario(incrementRecord("", "").withUnknownOutcome(), getRecord("2", "a")),
		"set applied again":              newSequentialScenario(setRecord("5", "a"), getRecord("5", "b")),
		"id used twice":                  newSequentialScenario(setRecord("5", "a"), setRecord("6", "b"), setRecord("7", "a")),
		"id used again after a remove":   newSequentialScenario(setRecord("5", "a"), removeRecord("5", "a"), setRecord("6", "a")),
		"tombstone has a used id":        newSequentialScenario(setRecord("5", "a"), removeRecord("5", "a"), getRecord("", "a")),
		"failed write has a used id":     newSequentialScenario(setRecord("5", "a"), setRecord("6", "").withUnknownOutcome(), getRecord("6", "a")),
		"no id":                          newSequentialScenario(setRecord("5", "")),
		"no tombstone":                   newSequentialScenario(setRecord("5", "a"), removeRecord("5", "a"), getRecord("", "")),
		"two winners":                    newSequentialScenario(setRecord("5", "a"), setRecord("6", "b").ifID("a").returningLate(), setRecord("7", "c").ifID("a")),
		"created twice":                  newSequentialScenario(setRecord("5", "a").ifID(""), setRecord("6", "b").ifID("")),
		"conflict with its own retry":    newSequentialScenario(setRecord("5", "a"), setRecord("6", "").ifID("a").withConflict()),
		"remove gives another value":     newSequentialScenario(setRecord("5", "a"), setRecord("6", "b"), removeRecord("5", "a")),
		"remove applied twice":           newSequentialScenario(setRecord("5", "a"), removeRecord("", "")),
		"removed key returns":            newSequentialScenario(setRecord("5", "a"), removeRecord("5", "a"), getRecord("5", "a")),
	})
}

func newIncrementOp(delta int64, item Item) Op {
	return newOp(Input{Verb: Increment, Key: item.Key, Delta: delta}, Output{Items: []Item{item}})
}

func TestOrderedStores(t *testing.T) {
	p, q, r := Item{Key: "p", Rank: 2, Version: 1}, Item{Key: "q", Rank: 1, Version: 2}, Item{Key: "r", Rank: 2, Version: 3}
	put := func(i Item) Op { return newSetOp("", i.Version).withKey(i.Key).withRank(i.Rank) }
	page := func(in Input, token string, items ...Item) Op {
		in.Verb, in.Count = Range, 2
		return newOp(in, Output{Items: items, PageToken: token})
	}
	afterPuts := func(ops ...Op) scenario {
		return newSequentialScenario(append([]Op{put(p), put(q), put(r)}, ops...)...)
	}
	up, down, moved := Input{}, Input{Descending: true}, Item{Key: "q", Rank: 3, Version: 4}
	afterP := Input{Page: &Page{After: p}}
	requireResults(t, OrderedStore, map[string]scenario{
		"pages":                  afterPuts(page(up, "t", q, p), page(afterP, "", r)),
		"descending":             afterPuts(page(down, "t", r, p), page(Input{Descending: true, Page: &Page{After: p}}, "", q)),
		"a move between pages":   afterPuts(page(up, "t", q, p), newIncrementOp(2, moved), page(afterP, "", r, moved)),
		"a remove has the entry": afterPuts(newRemoveOp().withKey("q").withItems(q), newRemoveOp().withKey("q"), page(up, "", p, r)),
		"a failed increment":     afterPuts(newIncrementOp(2, moved).withUnknownOutcome(), page(up, "t", q, p), page(down, "t", moved, r)),
	}, map[string]scenario{
		"out of order":            afterPuts(page(up, "t", p, q)),
		"a tie in reverse":        afterPuts(page(down, "t", p, r)),
		"ends early":              afterPuts(page(up, "", q, p)),
		"repeats an entry":        afterPuts(page(afterP, "", p, r)),
		"stale page":              afterPuts(newIncrementOp(2, moved), page(up, "t", q, p)),
		"at both positions":       afterPuts(newIncrementOp(2, moved), page(up, "t", p, r), page(afterP, "", r)),
		"increment applied twice": afterPuts(newIncrementOp(1, moved)),
		"remove applied twice":    afterPuts(newRemoveOp().withKey("q")),
		"version used twice":      afterPuts(newIncrementOp(2, Item{Key: "q", Rank: 3, Version: 3})),
		"two winners":             newSequentialScenario(put(p).ifVersion(0), newSetOp("", 2).withKey("p").ifVersion(0)),
	})
}

func TestModelChecksIncrements(t *testing.T) {
	sum := func(value string, version uint64) Op {
		return newIncrementOp(5, Item{Key: "k", Value: value, Version: version})
	}
	requireResults(t, HashMap, map[string]scenario{
		"from nothing":         newSequentialScenario(sum("5", 1), sum("10", 2), newGetOp("10", 2), newRemoveOp(), sum("5", 3)),
		"a failed one applies": newSequentialScenario(sum("", 0).withUnknownOutcome(), sum("5", 1), sum("15", 3)),
		"keeps the deadline":   newSequentialScenario(newSetOp("1", 1).withTTLAndDeadline(1500), sum("6", 2).withDeadline(1500), sum("5", 3)),
		"takes a deadline":     newSequentialScenario(newSetOp("1", 1), sum("6", 2).withTTL(500).withDeadline(1500), newAbsentGetOp()),
	}, map[string]scenario{
		"lost":                     newSequentialScenario(sum("5", 1), sum("5", 2)),
		"lost in a race":           newSequentialScenario(sum("5", 1).returningLate(), sum("5", 2)),
		"applied twice":            newSequentialScenario(sum("5", 1), newGetOp("10", 2)),
		"failed one applies twice": newSequentialScenario(sum("", 0).withUnknownOutcome(), sum("15", 3)),
		"outlives the deadline":    newSequentialScenario(newSetOp("1", 1).withTTLAndDeadline(1500), sum("6", 2).withDeadline(1500), sum("11", 3).withDeadline(1500)),
	})
	score := func(value string, rank float64, version uint64) Op {
		return newIncrementOp(5, Item{Key: "k", Value: value, Rank: rank, Version: version})
	}
	requireResults(t, SortedMap, map[string]scenario{
		"keeps the value": newSequentialScenario(newSetOp("1", 1).withRank(2), score("1", 7, 2)),
	}, map[string]scenario{
		"applied twice":    newSequentialScenario(newSetOp("1", 1).withRank(2), score("1", 12, 2)),
		"resets the value": newSequentialScenario(newSetOp("1", 1).withRank(2), score("", 7, 2)),
	})
}

func TestModelChecksLockHistories(t *testing.T) {
	holder := func(verb Verb, owner string, token uint64) Op {
		return newOp(Input{Verb: verb, Key: "k", Value: owner}, Output{Items: []Item{{Key: "k", Value: owner, Version: token}}})
	}
	acquire := func(owner string, token uint64) Op { return holder(Acquire, owner, token) }
	renew := func(owner string, token uint64) Op { return holder(Renew, owner, token).ifVersion(token) }
	release := func(token uint64) Op { return newOp(Input{Verb: Release, Key: "k"}, Output{}).ifVersion(token) }
	heldBy := func(owner string) Op { return acquire("other", 0).withConflict().withItems(Item{Value: owner}) }
	requireResults(t, Lock, map[string]scenario{
		"in turn":            newSequentialScenario(acquire("a", 1), heldBy("a"), release(1), release(1).withConflict(), acquire("b", 2)),
		"after the deadline": newSequentialScenario(acquire("a", 1).withTTLAndDeadline(500), acquire("b", 2), renew("a", 1).withConflict(), release(1).withConflict()),
		"renewed":            newSequentialScenario(acquire("a", 1).withTTLAndDeadline(1500), renew("a", 1).withTTL(1500).withDeadline(2500), heldBy("a").withDeadline(2500), acquire("b", 2)),
		"early, by the skew": newSequentialScenario(acquire("a", 1).withTTLAndDeadline(1500), acquire("b", 2)).withClockOffset(time.Second),
		"a failed acquire":   newSequentialScenario(acquire("a", 0).withUnknownOutcome(), heldBy("a"), newGetOp("a", 1)),
		"a failed renewal":   newSequentialScenario(acquire("a", 1).withTTLAndDeadline(1500), renew("a", 1).withTTL(1500).withUnknownOutcome(), heldBy("a").withDeadline(2500)),
	}, map[string]scenario{
		"two holders":                newSequentialScenario(acquire("a", 1), acquire("b", 2)),
		"two holders in a race":      newSequentialScenario(acquire("a", 1).returningLate(), acquire("b", 2)),
		"taken before the deadline":  newSequentialScenario(acquire("a", 1).withTTLAndDeadline(1500), acquire("b", 2)),
		"lost renewal":               newSequentialScenario(acquire("a", 1).withTTLAndDeadline(1500), renew("a", 1).withTTL(1500).withDeadline(2500), acquire("b", 2)),
		"renewed after the deadline": newSequentialScenario(acquire("a", 1).withTTLAndDeadline(500), renew("a", 1)),
		"held after the deadline":    newSequentialScenario(acquire("a", 1).withTTLAndDeadline(500), heldBy("a").withDeadline(500)),
		"token repeats":              newSequentialScenario(acquire("a", 2), release(2), acquire("b", 2)),
		"token falls":                newSequentialScenario(acquire("a", 2).withTTLAndDeadline(500), acquire("b", 1)),
		"failed acquire's is lower":  newSequentialScenario(acquire("a", 2), release(2), acquire("b", 0).withUnknownOutcome(), newGetOp("b", 1)),
		"below a failed acquire's":   newSequentialScenario(acquire("a", 0).withTTL(1500).withUnknownOutcome(), newGetOp("a", 2).withDeadline(1500), acquire("b", 1)),
		"renewal changes the token":  newSequentialScenario(acquire("a", 1), renew("a", 2).ifVersion(1)),
		"an old token releases":      newSequentialScenario(acquire("a", 1).withTTLAndDeadline(500), acquire("b", 2), release(1)),
		"held by its own retry":      newSequentialScenario(heldBy("other")),
		"release applied twice":      newSequentialScenario(acquire("a", 1), release(1).withConflict()),
		"held by another":            newSequentialScenario(acquire("a", 1), heldBy("b")),
	})
}
