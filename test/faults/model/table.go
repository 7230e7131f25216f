package model

import (
	"cmp"
	"slices"
	"strconv"
)

// entry is a map's item. Its version is 0 from a write whose response lacks it until another response has it.
type entry struct {
	key, value   string
	rank         float64
	version      uint64
	versionFloor uint64 // An unknown version is greater than this.
	deadline     deadline
}

// table is the state of either kind of map, of a lock or of an ordered store. Its methods do not
// modify memory that it shares.
type table struct {
	entries    []entry // Sorted by rank and key.
	maxVersion uint64  // The greatest version in any response.
}

func (t table) equal(other table) bool {
	return t.maxVersion == other.maxVersion && slices.Equal(t.entries, other.entries)
}

func (t table) getSuccessors(s step) (states []table) {
	for _, remaining := range t.expireEntries(s) {
		states = append(states, keepIf(remaining.applyStep(s))...)
	}
	return states
}

// expireEntries returns each state that expiry can have produced by the time of s.
func (t table) expireEntries(s step) []table {
	states := []table{t}
	for _, e := range t.entries {
		if !e.deadline.mayHavePassed(s) {
			continue
		}
		for i, state := range states {
			if e.deadline.hasPassed(s) {
				states[i] = state.withoutKey(e.key)
			} else {
				states = append(states, state.withoutKey(e.key))
			}
		}
	}
	return states
}

func (t table) applyStep(s step) (table, bool) {
	switch s.Input.Verb {
	case Get:
		e, found := t.findEntry(s.Input.Key)
		if !found {
			return t, len(s.Output.Items) == 0
		}
		return t.matchItems(s, []entry{e}, s.Output.Items)
	case Range:
		return t.applyRange(s)
	case Size:
		return t, s.Output.Size == len(t.entries)
	case Set:
		return t.applySet(s)
	case Increment:
		return t.applyIncrement(s)
	case Remove:
		return t.applyRemove(s)
	case Acquire:
		return t.applyAcquire(s)
	case Renew, Release:
		return t.applyHolderCall(s)
	default:
		return t, false
	}
}

// applyRange treats a Count of 0 as no limit.
func (t table) applyRange(s step) (table, bool) {
	in, remaining, direction := s.Input, slices.Clone(t.entries), 1
	if in.Descending {
		direction = -1
		slices.Reverse(remaining)
	}
	if in.Page != nil {
		last := entry{key: in.Page.After.Key, rank: in.Page.After.Rank}
		remaining = slices.DeleteFunc(remaining, func(e entry) bool { return direction*compareEntries(e, last) <= 0 })
	}
	count := min(cmp.Or(in.Count, len(remaining)), len(remaining))
	t, ok := t.matchItems(s, remaining[:count], s.Output.Items)
	return t, ok && (s.Output.PageToken != "") == (count < len(remaining))
}

// matchItems compares actual with expected, and records the versions and deadlines that were unknown.
func (t table) matchItems(s step, expected []entry, actual []Item) (table, bool) {
	if len(expected) != len(actual) {
		return t, false
	}
	for i, e := range expected {
		item := actual[i]
		var ok bool
		if e.deadline, ok = e.deadline.narrowRange(s, item.ExpiresAtMs); !ok || item.Key != e.key || item.Value != e.value || item.Rank != e.rank {
			return t, false
		}
		if hasVersion := !s.Output.REST || s.kind != OrderedStore; hasVersion {
			if item.Version <= e.versionFloor || e.version != 0 && item.Version != e.version {
				return t, false
			}
			e.version, e.versionFloor, t.maxVersion = item.Version, 0, max(t.maxVersion, item.Version)
		}
		if e != expected[i] {
			t = t.withEntry(e)
		}
	}
	return t, true
}

func (t table) applySet(s step) (table, bool) {
	in, out := s.Input, s.Output
	old, found := t.findEntry(in.Key)
	if !matchesVersion(in.IfVersion, old, found) {
		return t, out.Conflict || out.Unknown
	}
	items := out.Items
	if len(items) == 0 { // Only REST repeats the item.
		items = []Item{{in.Key, in.Value, in.Rank, out.Version, out.ExpiresAtMs}}
	}
	t, ok := t.writeEntry(s, entry{key: in.Key, value: in.Value, rank: in.Rank, deadline: s.newDeadline()}, items)
	return t, ok && (out.Unknown || out.REST || s.kind == OrderedStore || out.Existed == found)
}

// writeEntry stores e under a new version, and matches it with actual unless the outcome is unknown.
func (t table) writeEntry(s step, e entry, actual []Item) (table, bool) {
	e.version, e.versionFloor = 0, t.maxVersion
	if t = t.withEntry(e); s.Output.Unknown {
		return t, true
	}
	t, ok := t.matchItems(s, []entry{e}, actual)
	return t, ok && !s.Output.Conflict
}

func (t table) applyIncrement(s step) (table, bool) {
	in := s.Input
	e, found := t.findEntry(in.Key)
	if !found {
		e = entry{key: in.Key, value: in.Value}
	}
	if !found || in.TTLMs != 0 {
		e.deadline = s.newDeadline()
	}
	if s.kind == HashMap {
		e.value = addToInteger(e.value, in.Delta)
	} else {
		e.rank += float64(in.Delta)
	}
	return t.writeEntry(s, e, s.Output.Items)
}

// addToInteger treats "" as 0.
func addToInteger(integer string, delta int64) string {
	n, _ := strconv.ParseInt(integer, 10, 64) // Every value in a history is an integer.
	return strconv.FormatInt(n+delta, 10)
}

// applyRemove expects the old entry in the response only from an ordered store.
func (t table) applyRemove(s step) (table, bool) {
	out := s.Output
	old, found := t.findEntry(s.Input.Key)
	if found && !matchesVersion(s.Input.IfVersion, old, found) {
		return t, out.Conflict || out.Unknown
	}
	var expected []entry
	if s.kind == OrderedStore && !out.Unknown {
		if out.REST && out.Existed != found {
			return t, false
		}
		if found && !out.REST {
			expected = []entry{old}
		}
	}
	t, ok := t.matchItems(s, expected, out.Items)
	return t.withoutKey(s.Input.Key), ok && !out.Conflict
}

func matchesVersion(ifVersion *uint64, e entry, found bool) bool {
	switch {
	case ifVersion == nil:
		return true
	case *ifVersion == 0:
		return !found
	default:
		return found && e.version == *ifVersion
	}
}

func (t table) findEntry(key string) (entry, bool) {
	if i := slices.IndexFunc(t.entries, func(e entry) bool { return e.key == key }); i >= 0 {
		return t.entries[i], true
	}
	return entry{}, false
}

func (t table) withoutKey(key string) table {
	t.entries = slices.DeleteFunc(slices.Clone(t.entries), func(e entry) bool { return e.key == key })
	return t
}

func (t table) withEntry(e entry) table {
	t = t.withoutKey(e.key)
	t.entries = append(t.entries, e)
	slices.SortFunc(t.entries, compareEntries)
	return t
}

func compareEntries(a, b entry) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.key, b.key))
}
