package limit

import (
	"math/bits"
	"math/rand/v2"
)

// chain is one counter's total, and the positions of its oldest and newest log entries.
type chain struct {
	counter     uint64 // Zero in an empty slot.
	total       int64
	first, last uint32
}

// chainTable is a hash table of chains by counter, with linear probing. Unlike a map it changes a value in place
// and reaches it with one cache miss, and every call does that several times. The zero value is empty.
//
// Invariant: len(slots) is zero or a power of two, and count <= len(slots) × 3/4.
type chainTable struct {
	slots []chain
	count int
	// multiplier is random and odd, so that callers cannot choose keys that share a slot.
	multiplier uint64
}

func (t *chainTable) getHomeIndex(counter uint64) int {
	high, low := bits.Mul64(counter, t.multiplier)
	index, _ := bits.Mul64((high^low)*t.multiplier, uint64(len(t.slots)))
	return int(index)
}

// findIndex returns the index of counter's slot, or else of the empty slot where it would go.
func (t *chainTable) findIndex(counter uint64) int {
	index := t.getHomeIndex(counter)
	for t.slots[index].counter != counter && t.slots[index].counter != 0 {
		index = (index + 1) & (len(t.slots) - 1)
	}
	return index
}

// getChain returns the chain of counter, or the zero chain.
func (t *chainTable) getChain(counter uint64) chain {
	if t.count == 0 {
		return chain{}
	}
	return t.slots[t.findIndex(counter)]
}

// ensureChain returns the chain of counter, which must not be zero. It is valid until the table next changes.
func (t *chainTable) ensureChain(counter uint64) (c *chain, existed bool) {
	if 4*(t.count+1) > 3*len(t.slots) {
		t.resizeSlots(max(2*len(t.slots), 2))
	}
	c = &t.slots[t.findIndex(counter)]
	if existed = c.counter != 0; !existed {
		c.counter = counter
		t.count++
	}
	return c, existed
}

// deleteAt empties a slot, and moves back each later chain that a probe could otherwise not reach.
func (t *chainTable) deleteAt(emptyIndex int) {
	mask := len(t.slots) - 1
	for index := (emptyIndex + 1) & mask; t.slots[index].counter != 0; index = (index + 1) & mask {
		if probeDistance := (index - t.getHomeIndex(t.slots[index].counter)) & mask; probeDistance >= (index-emptyIndex)&mask {
			t.slots[emptyIndex], emptyIndex = t.slots[index], index
		}
	}
	t.slots[emptyIndex] = chain{}
	t.count--
}

// shrinkSlots reallocates the table if it is less than an eighth full.
func (t *chainTable) shrinkSlots() {
	if slotCount := 2 << bits.Len(uint(t.count)); 8*t.count < len(t.slots) && slotCount < len(t.slots) {
		t.resizeSlots(slotCount)
	}
}

func (t *chainTable) resizeSlots(slotCount int) {
	old := t.slots
	t.slots, t.multiplier = make([]chain, slotCount), rand.Uint64()|1
	for _, c := range old {
		if c.counter != 0 {
			t.slots[t.findIndex(c.counter)] = c
		}
	}
}
