package luau

import (
	"math/bits"
	"slices"
)

// The size of the array part decides the length of a table with holes, so this file resizes at the same moments,
// and to the same sizes, as official Luau is observed to.

const (
	maxArrayBits = 26
	maxArraySize = 1 << maxArrayBits
	minCapacity  = 4 // Saves the first reallocations of a growing table.
)

// toArrayIndex returns key if it is an integer that an array part can hold, or else 0.
func toArrayIndex(key Value) int {
	if n := key.number(); key.isNumber() && n >= 1 && n <= maxArraySize && float64(int(n)) == n {
		return int(n)
	}
	return 0
}

// insert adds a valid key for which t has no storage. It charges f, which is nil for the host's writes.
func (t *Table) insert(f *Frame, key, value Value) {
	if int(t.entryCount) < len(t.entries) && !key.isNumber() {
		if !value.IsNil() {
			t.appendEntry(key, value)
		}
		return
	}
	index := toArrayIndex(key)
	if value.IsNil() && (index == 0 || index > 2*len(t.array)+32) {
		return // Assigning nil resizes only near the array part, where scripts can observe it.
	}
	if size := len(t.array); index == size+1 && len(t.entries) == 0 && size&(size-1) == 0 && !slices.Contains(t.array, Nil) {
		t.resize(f, max(1, 2*size), 0) // What chooseSizes gives for an append to a full list, without counting.
	} else if index == size+1 || int(t.entryCount) == len(t.entries) {
		arraySize, hashSize := t.chooseSizes(index)
		t.resize(f, arraySize, hashSize)
	}
	if slot := t.findArraySlot(key); slot != nil {
		*slot = value
	} else {
		t.appendEntry(key, value)
	}
}

// chooseSizes returns the sizes for t plus one new key. newIndex is toArrayIndex of that key.
func (t *Table) chooseSizes(newIndex int) (arraySize, hashSize int) {
	if newIndex == 0 && len(t.array) == 0 && len(t.entries) == 0 {
		return 0, minCapacity
	}
	// indexCounts[b] is the number of integer keys in (2^(b-1), 2^b].
	var indexCounts [maxArrayBits + 1]int
	countIndex := func(index int) {
		if index > 0 {
			indexCounts[bits.Len(uint(index-1))]++
		}
	}
	countIndex(newIndex)
	keyCount := 1
	for _, e := range t.entries[:t.entryCount] {
		if !e.value.IsNil() {
			keyCount++
			countIndex(toArrayIndex(e.key))
		}
	}

	// If pairs were removed, only reclaim their entries. The spare ones keep alternating inserts and removals at amortized O(1).
	if keyCount <= int(t.entryCount) && newIndex != len(t.array)+1 {
		return len(t.array), max(keyCount+keyCount/8, min(len(t.entries), 16))
	}
	for i, value := range t.array {
		if !value.IsNil() {
			keyCount++
			countIndex(i + 1)
		}
	}

	// The array part is the largest power of 2 that is more than half full.
	arrayKeyCount, total := 0, 0
	for b, count := range indexCounts[:min(len(indexCounts), bits.Len(uint(keyCount))+1)] {
		if total += count; count > 0 && total > 1<<b/2 {
			arraySize, arrayKeyCount = 1<<b, total
		}
	}
	// It also takes in the keys that directly follow it, with as many spare elements again.
	extended := t.extendArraySize(arraySize, newIndex)
	hashSize = keyCount - arrayKeyCount - (extended - arraySize)
	return t.extendArraySize(min(2*extended-arraySize, maxArraySize), newIndex), hashSize
}

// extendArraySize returns the least n >= size such that t[n+1] is nil and n+1 is not newIndex.
func (t *Table) extendArraySize(size, newIndex int) int {
	for size < maxArraySize && (size+1 == newIndex || !t.Get(Integer(size+1)).IsNil()) {
		size++
	}
	return size
}

// growArray makes the array part hold at least the keys 1 to size.
func (t *Table) growArray(f *Frame, size int) {
	if size > len(t.array) {
		t.resize(f, t.extendArraySize(size, 0), len(t.entries))
	}
}

// resize moves the pairs of t into parts of the given sizes, and drops the removed ones.
func (t *Table) resize(f *Frame, arraySize, hashSize int) {
	oldArray, oldEntries := t.array, t.entries[:t.entryCount]
	hashSize = roundUpToPowerOf2(hashSize)
	if f != nil {
		newBytes := hashSize * entryBytes
		if arraySize != len(oldArray) {
			newBytes += arraySize * valueBytes
		}
		f.ChargeMemory(newBytes)
	}
	if arraySize > len(oldArray) && arraySize <= cap(oldArray) {
		t.array = oldArray[:arraySize]
	} else if arraySize != len(oldArray) {
		t.array = make([]Value, arraySize, max(arraySize, minCapacity))
		copy(t.array, oldArray)
	}
	if t.entryCount, t.lengthHint = 0, 0; hashSize > 0 {
		t.entries = make([]entry, hashSize)
	} else {
		t.entries = nil
	}
	for i := arraySize; i < len(oldArray); i++ {
		if !oldArray[i].IsNil() {
			t.appendEntry(Integer(i+1), oldArray[i])
		}
	}
	for _, e := range oldEntries {
		if e.value.IsNil() {
			continue
		}
		if slot := t.findArraySlot(e.key); slot != nil {
			*slot = e.value
		} else {
			t.appendEntry(e.key, e.value)
		}
	}
}
