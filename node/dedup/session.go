package dedup

import (
	"cmp"
	"slices"
)

// MaxOutcomes bounds a session whose client never raises its floor. Beyond it the floor rises regardless,
// and copies of the oldest writes are stale.
const MaxOutcomes = 1 << 20

// ID names a session.
type ID struct {
	Universe int64
	Client   uint64
}

// Compare orders sessions. Snapshots depend on the order.
func (a ID) Compare(b ID) int {
	if a.Client != b.Client {
		return cmp.Compare(a.Client, b.Client)
	}
	return cmp.Compare(a.Universe, b.Universe)
}

// Outcome is the stored result of a write.
type Outcome[T any] struct {
	Sequence  uint64
	KeepUntil int64
	Result    T
}

// Session holds the outcomes of one client's writes.
type Session[T any] struct {
	Floor              uint64
	LastWrite          int64
	LatestFirstAttempt int64 // The latest first attempt that it has seen.
	cowGeneration      uint64
	usage              *usage // Of its universe.
	// buffer[start:] holds the outcomes. The buffer is reused, so a steady client allocates nothing.
	buffer []Outcome[T]
	start  int
	// oversized is set while the session is in Table.oversized.
	oversized bool
}

// Outcomes returns those that are kept, by sequence number.
func (c *Session[T]) Outcomes() []Outcome[T] { return c.buffer[c.start:] }

// Search returns the index in Outcomes that a sequence number has, or would have.
func (c *Session[T]) Search(sequence uint64) (index int, found bool) {
	outcomes := c.Outcomes()
	if n := len(outcomes); n == 0 || outcomes[n-1].Sequence < sequence {
		return n, false
	}
	return slices.BinarySearchFunc(outcomes, sequence, func(o Outcome[T], sequence uint64) int {
		return cmp.Compare(o.Sequence, sequence)
	})
}

func (c *Session[T]) insert(index int, o Outcome[T]) {
	c.buffer = slices.Insert(c.buffer, c.start+index, o)
	if outcomes := c.Outcomes(); len(outcomes) > MaxOutcomes {
		c.Floor = outcomes[0].Sequence
	}
}

// hasSpareCapacity reports whether the buffer is much larger than its outcomes are counted for.
func (c *Session[T]) hasSpareCapacity() bool { return cap(c.buffer) > 16+4*len(c.Outcomes()) }

// compact reclaims the front of the buffer once it is the larger half.
func (c *Session[T]) compact() {
	const smallBuffer = 2048
	switch kept := c.Outcomes(); {
	case c.start <= len(kept):
	case cap(c.buffer) > max(smallBuffer, 8*len(kept)):
		c.buffer, c.start = append([]Outcome[T](nil), kept...), 0
	default:
		c.buffer, c.start = slices.Delete(c.buffer, 0, c.start), 0
	}
}
