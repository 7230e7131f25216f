package model

import (
	"maps"
	"slices"
	"time"
)

// ChangeType is the type of a Change.
type ChangeType string

// The types of change that have an item.
const (
	ChangeSet     ChangeType = "set"
	ChangeRemoved ChangeType = "removed"
	ChangeExpired ChangeType = "expired"
)

// Change is an event of a watch. Its Item is as written, or as it last was.
type Change struct {
	Type ChangeType
	Item Item
	// ReceivedAt is a duration since the history's start.
	ReceivedAt time.Duration
}

// Watch is a prefix of an object's changes, from a watch that started before the first write. If each
// key's last change is that of an acknowledged write, the checker has to account for every earlier one.
type Watch []Change

// watchedTable is a table whose every modification must be the next change of its key in a Watch.
// Modifications after a key's last change are unconstrained.
type watchedTable struct {
	table
	pending map[string][]Change // By key, the changes that are still to be matched.
}

func newWatchedTable(watch Watch) watchedTable {
	w := watchedTable{pending: map[string][]Change{}}
	for _, change := range watch {
		w.pending[change.Item.Key] = append(w.pending[change.Item.Key], change)
	}
	return w
}

func (w watchedTable) equal(other watchedTable) bool {
	return w.table.equal(other.table) && maps.EqualFunc(w.pending, other.pending, func(a, b []Change) bool { return len(a) == len(b) })
}

func (w watchedTable) getSuccessors(s step) (states []watchedTable) {
	for _, unexpired := range w.expireEntries(s) {
		if next, ok := w.matchExpiries(s, unexpired); ok {
			states = append(states, keepIf(next.applyWatched(s))...)
		}
	}
	return states
}

// matchExpiries matches a change to each entry that unexpired lacks.
func (w watchedTable) matchExpiries(s step, unexpired table) (watchedTable, bool) {
	for _, e := range w.entries {
		if _, found := unexpired.findEntry(e.key); found {
			continue
		}
		var ok bool
		if w, ok = w.matchChange(s, ChangeExpired, e); !ok {
			return w, false
		}
		w.table = w.withoutKey(e.key)
	}
	return w, true
}

func (w watchedTable) applyWatched(s step) (watchedTable, bool) {
	old, existed := w.findEntry(s.Input.Key)
	next, ok := w.applyStep(s)
	if !ok {
		return w, false
	}
	written, exists := next.findEntry(s.Input.Key)
	switch {
	case existed && !exists:
		w, ok = w.matchChange(s, ChangeRemoved, old)
		w.table = w.withoutKey(old.key)
		return w, ok
	case exists && s.Input.Verb.IsWrite() && s.Input.Verb != Remove && matchesVersion(s.Input.IfVersion, old, existed):
		w.table = next
		return w.matchChange(s, ChangeSet, written)
	}
	w.table = next
	return w, true
}

// matchChange consumes the next change of e's key, which must have expectedType and e as its item.
func (w watchedTable) matchChange(s step, expectedType ChangeType, e entry) (watchedTable, bool) {
	changes := w.pending[e.key]
	if len(changes) == 0 {
		return w, true
	}
	change := changes[0]
	w.pending = maps.Clone(w.pending)
	w.pending[e.key] = changes[1:]

	receipt := step{Return: change.ReceivedAt, kind: s.kind, clock: s.clock}
	isTimely := change.ReceivedAt >= s.Call
	if expectedType == ChangeExpired {
		isTimely = e.deadline.mayHavePassed(receipt)
	}
	var ok bool
	w.table, ok = w.matchItems(receipt, []entry{e}, []Item{change.Item})
	return w, ok && isTimely && change.Type == expectedType
}

// hasIncreasingVersions checks the order of the writes to different keys.
func (w Watch) hasIncreasingVersions() bool {
	var previous uint64
	for _, change := range w {
		if change.Type == ChangeSet {
			if change.Item.Version <= previous {
				return false
			}
			previous = change.Item.Version
		}
	}
	return true
}

// matchesQueue checks the changes of a queue against its steps, without searching for a linearization.
func (w Watch) matchesQueue(steps []step) bool {
	adds := map[string]step{}
	for _, s := range steps {
		if s.Input.Verb == Add {
			adds[s.Input.Value] = s
		}
	}
	latest := map[string]ChangeType{} // By value.
	var lastCall time.Duration        // Of the adds so far. What returned before it is in the watch.
	for _, change := range w {
		value := change.Item.Value
		add, found := adds[value]
		receipt := step{Return: change.ReceivedAt, clock: add.clock}
		if !found || change.ReceivedAt < add.Call || !(message{value: value, priority: add.Input.Rank, deadline: add.newDeadline()}).matchesItem(receipt, change.Item) {
			return false
		}
		var ok bool
		switch change.Type {
		case ChangeSet:
			ok, lastCall = latest[value] == "" && add.Return >= lastCall, max(lastCall, add.Call)
		case ChangeExpired:
			expiry, _ := add.newDeadline().narrowRange(receipt, change.Item.ExpiresAtMs)
			ok = latest[value] == ChangeSet && expiry.mayHavePassed(receipt)
		case ChangeRemoved:
			ok = latest[value] == ChangeSet && hasDiscard(steps, value, func(_, discard step) bool { return discard.Call <= change.ReceivedAt })
		}
		if latest[value] = change.Type; !ok {
			return false
		}
	}
	for value, add := range adds {
		wasAdded := add.Return < lastCall
		wasRemoved := hasDiscard(steps, value, func(read, discard step) bool {
			return discard.Return < lastCall && !read.newDeadline().mayHavePassed(discard)
		})
		if wasAdded && latest[value] == "" || wasRemoved && latest[value] == ChangeSet {
			return false
		}
	}
	return true
}

// hasDiscard reports whether a read of value, and a discard of that read, satisfy predicate.
func hasDiscard(steps []step, value string, predicate func(read, discard step) bool) bool {
	return slices.ContainsFunc(steps, func(read step) bool {
		return slices.ContainsFunc(read.Output.Items, func(item Item) bool { return item.Value == value }) &&
			slices.ContainsFunc(steps, func(discard step) bool {
				return discard.Input.Verb == Discard && discard.Input.ReadID == read.Output.ReadID && predicate(read, discard)
			})
	})
}
