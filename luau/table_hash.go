package luau

import (
	"hash/maphash"
	"math/bits"
)

// entry is a pair in the hash part, and also the head of one bucket. A removed pair keeps its key, with a nil value,
// until the next resize. Links are indexes into Table.entries plus 1, and 0 ends a chain.
type entry struct {
	key, value Value
	bucketHead uint32
	next       uint32
}

// newTableWithEntries allocates a small table and its hash part as one object.
func newTableWithEntries(count int) *Table {
	switch count {
	case 0:
		return &Table{}
	case 2:
		combined := new(struct {
			table   Table
			entries [2]entry
		})
		combined.table.entries = combined.entries[:]
		return &combined.table
	case 4:
		combined := new(struct {
			table   Table
			entries [4]entry
		})
		combined.table.entries = combined.entries[:]
		return &combined.table
	}
	return &Table{entries: make([]entry, count)}
}

func roundUpToPowerOf2(n int) int {
	if n == 0 {
		return 0
	}
	return 1 << bits.Len(uint(n-1))
}

func (v Value) isShortString() bool { return v.isString() && v.bits>>32 <= maxShortString }

func hashKey(key Value) uint {
	var word uint64
	switch key.Type() {
	case TypeString:
		if key.bits>>32 <= maxShortString {
			return uint(key.bits >> typeBits)
		}
		return uint(maphash.String(hashSeed, key.text()))
	case TypeVector:
		return uint(maphash.Comparable(hashSeed, *(*Vector)(key.pointer)))
	case TypeNumber:
		word = key.bits << 1 // 0 and -0 are one key.
	default:
		word = uint64(uintptr(key.pointer))
	}
	const goldenRatio = 0x9E3779B97F4A7C15
	high, low := bits.Mul64(word^word>>32, goldenRatio)
	return uint(high ^ low>>32)
}

// findEntry returns the index in t.entries of key, or -1.
func (t *Table) findEntry(key Value) int {
	if len(t.entries) == 0 {
		return -1
	}
	for link := t.entries[hashKey(key)&uint(len(t.entries)-1)].bucketHead; link != 0; link = t.entries[link-1].next {
		// Only 0 and -0 are equal with different bits.
		if candidate := t.entries[link-1].key; candidate == key || candidate.bits<<1 == key.bits<<1 && RawEqual(candidate, key) {
			return int(link - 1)
		}
	}
	return -1
}

// probeName is the inlined first step of looking up name, a short string. It returns the first entry of the same length and
// hash, or nil if name is absent. The entry is certain to be name's if its key has the same pointer.
func (t *Table) probeName(name Value) *entry {
	if entries := t.entries; len(entries) > 0 {
		for link := entries[int(name.bits>>typeBits)&(len(entries)-1)].bucketHead; link != 0; {
			e := &entries[link-1]
			if e.key.bits == name.bits {
				return e
			}
			link = e.next
		}
	}
	return nil
}

// getName is Get for a short string.
func (t *Table) getName(name Value) Value {
	e := t.probeName(name)
	if e == nil {
		return Value{}
	}
	if e.key.pointer == name.pointer {
		return e.value
	}
	return t.Get(name)
}

// appendEntry adds a pair to the hash part, which must have room and must not hold key.
func (t *Table) appendEntry(key, value Value) {
	bucket := &t.entries[hashKey(key)&uint(len(t.entries)-1)]
	e := &t.entries[t.entryCount]
	t.entryCount++
	e.key, e.value, e.next = key, value, bucket.bucketHead
	bucket.bucketHead = uint32(t.entryCount)
}
