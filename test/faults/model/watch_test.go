package model

import (
	"cmp"
	"testing"
	"time"
)

// withWatch has each change arrive after the last call, unless it has a ReceivedAt.
func (s scenario) withWatch(changes ...Change) scenario {
	for _, change := range changes {
		change.ReceivedAt = cmp.Or(change.ReceivedAt, time.Minute)
		s.watch = append(s.watch, change)
	}
	return s
}

func (c Change) withType(changeType ChangeType) Change { c.Type = changeType; return c }
func (c Change) withDeadline(ms int64) Change          { c.Item.ExpiresAtMs = ms; return c }
func (c Change) receivedAt(at time.Duration) Change    { c.ReceivedAt = at; return c }

func TestWatchesOfMaps(t *testing.T) {
	newChange := func(key, value string, version uint64) Change {
		return Change{Type: ChangeSet, Item: Item{Key: key, Value: value, Version: version}}
	}
	a, b, c := newChange("k", "a", 1), newChange("k", "b", 2), newChange("k", "c", 3)
	threeSets := newSequentialScenario(newSetOp("a", 1), newSetOp("b", 2).withOverwrite(), newSetOp("c", 3).withOverwrite())
	removal := newSequentialScenario(newSetOp("a", 1), newRemoveOp(), newSetOp("c", 3))
	expiry, expiring := newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(500), newSetOp("c", 3)), a.withDeadline(500)
	unknownSet := newSequentialScenario(newSetOp("a", 1), newSetOp("b", 0).withUnknownOutcome(), newSetOp("c", 3).withOverwrite())
	twoKeys, other := newSequentialScenario(newSetOp("a", 1), newSetOp("b", 2).withKey("j")), newChange("j", "b", 2)
	requireResults(t, SortedMap, map[string]scenario{
		"every write":                threeSets.withWatch(a, b, c),
		"a prefix":                   threeSets.withWatch(a, b),
		"a removal":                  removal.withWatch(a, a.withType(ChangeRemoved), c),
		"an expiry":                  expiry.withWatch(expiring, expiring.withType(ChangeExpired), c),
		"a failed write that did":    unknownSet.withWatch(a, b, c),
		"a failed write that didn't": unknownSet.withWatch(a, c),
		"a conflict":                 newSequentialScenario(newSetOp("a", 1), newSetOp("b", 0).ifVersion(0).withConflict(), newSetOp("c", 3).withOverwrite()).withWatch(a, c),
		"two keys":                   twoKeys.withWatch(a, other),
	}, map[string]scenario{
		"a gap":                    threeSets.withWatch(a, c),
		"a repeat":                 threeSets.withWatch(a, b, b, c),
		"another version":          threeSets.withWatch(a, b, newChange("k", "c", 4)),
		"a write that nobody made": removal.withWatch(a, b, b.withType(ChangeRemoved), c),
		"before its write":         threeSets.withWatch(a, b, c.receivedAt(time.Second)),
		"no removal":               removal.withWatch(a, c),
		"a removal as an expiry":   removal.withWatch(a, a.withType(ChangeExpired), c),
		"no expiry":                expiry.withWatch(expiring, c),
		"an early expiry":          expiry.withWatch(expiring, expiring.withType(ChangeExpired).receivedAt(time.Millisecond), c),
		"keys out of order":        twoKeys.withWatch(other, a),
	})
}

func TestWatchesOfQueues(t *testing.T) {
	newChange := func(value string) Change { return Change{Type: ChangeSet, Item: Item{Value: value}} }
	a, b, c := newChange("a"), newChange("b"), newChange("c")
	threeAdds, unknownAdd := newSequentialScenario(newAddOp("a"), newAddOp("b"), newAddOp("c")), newSequentialScenario(newAddOp("a"), newAddOp("b").withUnknownOutcome(), newAddOp("c"))
	removal := newSequentialScenario(newAddOp("a"), newReadOp(1, "r", "a"), newDiscardOp("r"), newAddOp("c"))
	expiry, expiring := newSequentialScenario(newAddOp("a").withTTLAndDeadline(500), newAddOp("c")), a.withDeadline(500)
	requireResults(t, Queue, map[string]scenario{
		"every add":                threeAdds.withWatch(a, b, c),
		"a failed add that did":    unknownAdd.withWatch(a, c, b),
		"a failed add that didn't": unknownAdd.withWatch(a, c),
		"a removal":                removal.withWatch(a, a.withType(ChangeRemoved), c),
		"an expiry":                expiry.withWatch(expiring, expiring.withType(ChangeExpired), c),
	}, map[string]scenario{
		"a gap":                   threeAdds.withWatch(a, c),
		"a repeat":                threeAdds.withWatch(a, b, b, c),
		"out of order":            threeAdds.withWatch(b, a, c),
		"an add that nobody made": removal.withWatch(a, a.withType(ChangeRemoved), b, c),
		"no removal":              removal.withWatch(a, c),
		"removed twice":           removal.withWatch(a, a.withType(ChangeRemoved), a.withType(ChangeRemoved), c),
		"removed with no discard": threeAdds.withWatch(a, a.withType(ChangeRemoved), b, c),
		"an early expiry":         expiry.withWatch(expiring, expiring.withType(ChangeExpired).receivedAt(time.Millisecond), c),
	})
}
