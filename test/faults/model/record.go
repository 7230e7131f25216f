package model

import "slices"

// record is the state of a standard store's key. Its methods do not modify memory that it shares.
type record struct {
	written bool // The key has a version, which is a tombstone if there is no value.
	value   string
	id      string   // Empty until a response has it.
	usedIDs []string // Every id that a response has had, sorted.
}

func (r record) equal(other record) bool {
	return r.written == other.written && r.value == other.value && r.id == other.id && slices.Equal(r.usedIDs, other.usedIDs)
}

func (r record) getSuccessors(s step) []record { return keepIf(r.applyCall(s.Input, s.Output)) }

func (r record) applyCall(in Input, out Output) (record, bool) {
	switch {
	case in.Verb == Get && out.REST && r.value == "":
		return r, len(out.Items) == 0
	case in.Verb == Get:
		return r.matchOutput(out)
	case in.Verb == Size:
		return r, out.Size == len(r.getItems())
	case in.Verb == Remove && r.value == "":
		return r, !out.Conflict && !out.Existed && len(out.Items) == 0
	case !r.matchesID(in.IfID):
		return r, out.Conflict || out.Unknown
	case in.Verb == Remove && out.REST:
		return r.withValue(""), out.Existed
	case in.Verb == Remove:
		r, ok := r.matchOutput(out)
		return r.withValue(""), ok
	case in.Verb == Increment:
		return r.withValue(addToInteger(r.value, in.Delta)).matchOutput(out)
	case in.Verb == Set:
		r = r.withValue(in.Value)
		out.Items = r.getItems() // The response does not repeat the value.
		return r.matchOutput(out)
	default:
		return r, false
	}
}

func (r record) matchesID(id *string) bool {
	return id == nil || *id == "" && r.value == "" || *id != "" && *id == r.id
}

func (r record) withValue(value string) record {
	return record{written: true, value: value, usedIDs: r.usedIDs}
}

func (r record) getItems() []Item {
	if r.value == "" {
		return nil
	}
	return []Item{{Value: r.value}}
}

// matchOutput compares out with the latest version, unless the outcome is unknown. An id that it
// records must not have been used before.
func (r record) matchOutput(out Output) (record, bool) {
	switch {
	case out.Unknown:
		return r, true
	case out.Conflict || !slices.Equal(out.Items, r.getItems()):
		return r, false
	case !r.written || r.id != "":
		return r, out.ID == r.id
	}
	index, reused := slices.BinarySearch(r.usedIDs, out.ID)
	r.id, r.usedIDs = out.ID, slices.Insert(slices.Clone(r.usedIDs), index, out.ID)
	return r, out.ID != "" && !reused
}
