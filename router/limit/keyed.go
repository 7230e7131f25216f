package limit

import "time"

// maxCoalesceScan is how many entries an addition searches for its counter before it uses the index.
const maxCoalesceScan = 8

// keyedWindows stores many windows in one log, each identified by a nonzero hash. Most keys are used once a minute;
// such a key costs one log entry and at most one table slot, neither of which holds a pointer, and it is deleted
// when its entry expires. Call expireEntries before reading.
//
// Entries are indexed only when a counter's total is needed. Most partitions are so far below a key's limit that
// getUpperBound decides every call, which then causes no cache miss in the table.
type keyedWindows struct {
	log ring[logEntry]
	// unindexedCount is the number of the newest entries, which chains does not cover.
	unindexedCount uint32
	kindTotals     [counterKindCount]int64
	chains         chainTable
}

// logEntry is an entry of one counter, with the position of that counter's next.
type logEntry struct {
	entry
	counter uint64
	next    uint32
}

// getUpperBound returns at least getTotal, and needs no call of expireEntries.
func (t *keyedWindows) getUpperBound(counter uint64) int64 {
	return t.kindTotals[counter%counterKindCount]
}

func (t *keyedWindows) getTotal(counter uint64) int64 { return t.getChain(counter).total }

func (t *keyedWindows) getChain(counter uint64) chain {
	t.indexEntries()
	return t.chains.getChain(counter)
}

func (t *keyedWindows) indexEntries() {
	for ; t.unindexedCount > 0; t.unindexedCount-- {
		position := t.log.tail - t.unindexedCount
		c, known := t.chains.ensureChain(t.log.at(position).counter)
		t.linkEntry(c, known, position)
	}
}

// linkEntry appends the entry at position to c, which is empty unless known.
func (t *keyedWindows) linkEntry(c *chain, known bool, position uint32) {
	if known {
		t.log.at(c.last).next = position
	} else {
		c.first = position
	}
	c.last = position
	c.total += t.log.at(position).units
}

func (t *keyedWindows) addUnits(now time.Duration, counter uint64, units int64) {
	t.kindTotals[counter%counterKindCount] += units
	if t.tryAddUnindexed(now, counter, units) {
		return
	}
	t.indexEntries()
	if c, known := t.chains.ensureChain(counter); known && t.log.at(c.last).tryCoalesce(now, units) {
		c.total += units
	} else {
		t.linkEntry(c, known, t.log.push(logEntry{entry: entry{now, units}, counter: counter}))
	}
}

// tryAddUnindexed adds units without the index. It fails if the resolution interval of now has an indexed entry or
// more than maxCoalesceScan others, which bounds the work of indexEntries.
func (t *keyedWindows) tryAddUnindexed(now time.Duration, counter uint64, units int64) bool {
	intervalStart := now - now%resolution
	for scanned := range uint32(t.log.len()) {
		e := t.log.at(t.log.tail - 1 - scanned)
		if e.at < intervalStart {
			break
		}
		if scanned == min(t.unindexedCount, maxCoalesceScan) {
			return false
		}
		if e.counter == counter {
			return e.tryCoalesce(now, units)
		}
	}
	t.log.push(logEntry{entry: entry{now, units}, counter: counter})
	t.unindexedCount++
	return true
}

func (t *keyedWindows) expireEntries(now time.Duration) {
	for ; t.log.len() > 0; t.log.head++ {
		oldest := t.log.at(t.log.head)
		if oldest.getTimeToExpiry(now) > 0 {
			return
		}
		t.kindTotals[oldest.counter%counterKindCount] -= oldest.units
		if int(t.unindexedCount) == t.log.len() {
			t.unindexedCount--
			continue
		}
		index := t.chains.findIndex(oldest.counter)
		if c := &t.chains.slots[index]; c.last == t.log.head {
			t.chains.deleteAt(index)
		} else {
			c.total, c.first = c.total-oldest.units, oldest.next
		}
	}
}

// refundUnits removes the newest units of counter.
func (t *keyedWindows) refundUnits(counter uint64, units int64) {
	if units = min(units, t.getTotal(counter)); units == 0 {
		return
	}
	c, _ := t.chains.ensureChain(counter)
	c.total -= units
	t.kindTotals[counter%counterKindCount] -= units
	for i := c.last; units > 0; i-- {
		if e := t.log.at(i); e.counter == counter {
			taken := min(units, e.units)
			e.units -= taken
			units -= taken
		}
	}
}

// computeReleaseDelay returns the delay until the oldest units of counter have expired, or windowLength if counter
// has fewer than units.
func (t *keyedWindows) computeReleaseDelay(now time.Duration, counter uint64, units int64) time.Duration {
	c := t.getChain(counter)
	if units > c.total {
		return windowLength
	}
	e := t.log.at(c.first)
	for units > e.units {
		units -= e.units
		e = t.log.at(e.next)
	}
	// An expired entry may be queued behind a later one of the same resolution interval.
	if left := e.getTimeToExpiry(now); left > 0 {
		return left
	}
	return t.log.at(t.log.head).getTimeToExpiry(now)
}

// shrinkStorage frees the memory that a past burst allocated.
func (t *keyedWindows) shrinkStorage() {
	t.log.shrinkBuffer()
	t.chains.shrinkSlots()
}
