package dedup

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// These numbers decide which writes are rejected, so every replica must use the same ones.
const (
	// sessionBytes and outcomeBytes estimate the heap that each takes, without what Measure reports.
	sessionBytes = 192
	outcomeBytes = 64
	// MinSharedBytes is the length from which equal values of one universe are stored and counted once.
	MinSharedBytes = 256
	// guaranteedBytes is what a universe may keep however much the others keep.
	guaranteedBytes = 128 << 10
	// shareOfFree is how many times the unused budget a universe may keep. It is the rule of package fair,
	// fixed here because logs depend on it.
	shareOfFree = 3
)

// Measure returns the heap bytes that a result refers to. It may also return the address of one string in
// the result, which bytes omits. The table may replace that string by an equal one.
type Measure[T any] func(result *T) (bytes int64, value *string)

// usage counts what one universe keeps. It is a function of the sessions alone, so no snapshot stores it.
type usage struct {
	bytes  int64
	shared map[string]*sharedValue
}

type sharedValue struct {
	text       string
	references int
}

// Bytes returns the estimated heap bytes of all sessions and outcomes.
func (t *Table[T]) Bytes() int64 { return t.totalBytes }

// checkBudget returns the rejection of a write that needs a new outcome, or nil if its universe may keep one.
func (t *Table[T]) checkBudget(op *peerv1.Op) *peerv1.Result {
	if op.RetryBudgetBytes == 0 || t.totalBytes < guaranteedBytes {
		return nil
	}
	u := t.usageByUniverse[op.Universe]
	if u == nil {
		return nil
	}
	limit := max(guaranteedBytes, shareOfFree*(op.RetryBudgetBytes-t.totalBytes))
	if op.Floor == 0 {
		// A client that acknowledges nothing, such as an idempotency key, must leave capacity for those that do.
		limit -= limit / 4
	}
	if u.bytes < limit {
		return nil
	}
	return peerv1.NewRejectedResult(pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED,
		"universe %d keeps %d bytes of results for retries in this partition's group, and its limit is now %d; "+
			"results expire within %d seconds, or once write_id.floor acknowledges them", op.Universe, u.bytes, limit, IdleMs/1000))
}

// chargeBytes adds bytes, which may be negative, to the usage of a universe.
func (t *Table[T]) chargeBytes(u *usage, bytes int64) {
	u.bytes += bytes
	t.totalBytes += bytes
}

// chargeSession counts a new session, and returns the usage of its universe.
func (t *Table[T]) chargeSession(universe int64) *usage {
	u := t.usageByUniverse[universe]
	if u == nil {
		u = &usage{shared: map[string]*sharedValue{}}
		t.usageByUniverse[universe] = u
	}
	t.chargeBytes(u, sessionBytes)
	return u
}

func (t *Table[T]) releaseSession(entry Entry[T]) {
	outcomes := entry.Outcomes()
	for i := range outcomes {
		t.releaseResult(entry.usage, &outcomes[i].Result)
	}
	if t.chargeBytes(entry.usage, -sessionBytes); entry.usage.bytes == 0 {
		delete(t.usageByUniverse, entry.ID.Universe)
	}
}

func (t *Table[T]) chargeResult(u *usage, result *T) {
	bytes, value := t.measure(result)
	switch {
	case value == nil:
	case len(*value) < MinSharedBytes:
		bytes += int64(len(*value))
	default:
		shared := u.shared[*value]
		if shared == nil {
			shared = &sharedValue{text: *value}
			u.shared[shared.text] = shared
			bytes += int64(len(shared.text))
		}
		shared.references++
		*value = shared.text
	}
	t.chargeBytes(u, outcomeBytes+bytes)
}

func (t *Table[T]) releaseResult(u *usage, result *T) {
	bytes, value := t.measure(result)
	switch {
	case value == nil:
	case len(*value) < MinSharedBytes:
		bytes += int64(len(*value))
	default:
		shared := u.shared[*value]
		if shared.references--; shared.references == 0 {
			delete(u.shared, shared.text)
			bytes += int64(len(shared.text))
		}
	}
	t.chargeBytes(u, -outcomeBytes-bytes)
}
