package memstore

import (
	"iter"
	"slices"
	"strings"
)

// A table doubles above maxLoad records to a bucket, and halves below minLoad.
const (
	maxLoad = 32
	minLoad = 4
)

// table is a hash table whose records lie in order of (hash, key): the hash's top bits pick a
// bucket, and each bucket is sorted. That order is the same at any size, so a listing can resume
// from a key, and a restored table behaves like the one that it came from.
//
// It finds the next deadline with a tournament over the buckets, so an item needs no entry in an
// expiry index, and renewing one seldom touches more than its own record.
type table struct {
	buckets []bucket
	// earliest is a binary tree in an array. Entry 1 is the root, entry len(buckets)+i is the
	// earliest deadline in bucket i, and each of the others is the lesser of its two children.
	earliest []int64
	count    int
}

type bucket struct {
	records []record
	shared  bool // With a snapshot.
}

// slot is where a key is, or would go. It is valid until the table next changes.
type slot struct {
	bucket, index int
	found         bool
}

func newTable() table {
	return table{buckets: make([]bucket, 1), earliest: []int64{noDeadline, noDeadline}}
}

func getBucketIndex(hash uint32, buckets int) int { return int(uint64(hash) * uint64(buckets) >> 32) }

func (t *table) find(key string) slot {
	hash := hashKey(key)
	b := getBucketIndex(hash, len(t.buckets))
	records := t.buckets[b].records
	i := findFirstAtOrAbove(records, hash, t.estimateIndex(hash, len(records)))
	if i < len(records) && records[i].hash == hash && records[i].key() == key {
		return slot{b, i, true}
	}
	same := i
	for same < len(records) && records[same].hash == hash {
		same++
	}
	at, found := slices.BinarySearchFunc(records[i:same], key, func(r record, key string) int { return strings.Compare(r.key(), key) })
	return slot{b, i + at, found}
}

// estimateIndex returns about where a hash lies among its bucket's records, whose hashes are evenly spread.
// Starting there touches fewer cache lines than a binary search.
func (t *table) estimateIndex(hash uint32, records int) int {
	return getBucketIndex(hash*uint32(len(t.buckets)), records)
}

func findFirstAtOrAbove(records []record, hash uint32, from int) int {
	for from > 0 && records[from-1].hash >= hash {
		from--
	}
	for from < len(records) && records[from].hash < hash {
		from++
	}
	return from
}

func (t *table) getRecord(s slot) record { return t.buckets[s.bucket].records[s.index] }

func (t *table) nextExpiry() int64 { return t.earliest[1] }

// findFirstToExpire returns the first of the records that have the earliest deadline.
func (t *table) findFirstToExpire() slot {
	deadline, node := t.nextExpiry(), 1
	for node < len(t.buckets) {
		node *= 2
		if t.earliest[node] != deadline {
			node++
		}
	}
	b := node - len(t.buckets)
	index := slices.IndexFunc(t.buckets[b].records, func(r record) bool { return r.deadline == deadline })
	return slot{b, index, true}
}

func (t *table) put(s slot, r record) {
	b := t.getMutableBucket(s.bucket)
	if s.found {
		old := b.records[s.index]
		b.records[s.index] = r
		t.updateEarliest(s.bucket, old.deadline, r.deadline)
		return
	}
	b.records = insertWithSmallGrowth(b.records, s.index, r)
	t.updateEarliest(s.bucket, noDeadline, r.deadline)
	if t.count++; t.count > maxLoad*len(t.buckets) {
		t.doubleBuckets()
	}
}

// insertWithSmallGrowth grows a full slice by a quarter. Doubling would waste too much.
func insertWithSmallGrowth[T any](s []T, index int, element T) []T {
	if n := len(s); n == cap(s) {
		s = append(slices.Grow([]T(nil), n+n/4+1), s...)
	}
	return slices.Insert(s, index, element)
}

func (t *table) delete(s slot) {
	b := t.getMutableBucket(s.bucket)
	old := b.records[s.index]
	b.records = slices.Delete(b.records, s.index, s.index+1)
	t.updateEarliest(s.bucket, old.deadline, noDeadline)
	if t.count--; len(t.buckets) > 1 && t.count < minLoad*len(t.buckets) {
		t.halveBuckets()
	}
}

func (t *table) getMutableBucket(i int) *bucket {
	b := &t.buckets[i]
	if b.shared {
		*b = bucket{records: slices.Clone(b.records)}
	}
	return b
}

// updateEarliest updates the tournament after one deadline in a bucket has changed.
func (t *table) updateEarliest(bucket int, from, to int64) {
	node := len(t.buckets) + bucket
	earliest := min(t.earliest[node], to)
	if from == earliest && from != to {
		earliest = t.buckets[bucket].findEarliestDeadline()
	}
	for ; node > 0 && t.earliest[node] != earliest; node /= 2 {
		t.earliest[node] = earliest
		earliest = min(earliest, t.earliest[node^1])
	}
}

func (b *bucket) findEarliestDeadline() int64 {
	earliest := int64(noDeadline)
	for i := range b.records {
		earliest = min(earliest, b.records[i].deadline)
	}
	return earliest
}

func (t *table) doubleBuckets() {
	buckets := make([]bucket, 2*len(t.buckets))
	for i, b := range t.buckets {
		splitIndex := 0
		for splitIndex < len(b.records) && getBucketIndex(b.records[splitIndex].hash, len(buckets)) == 2*i {
			splitIndex++
		}
		buckets[2*i].records = slices.Clone(b.records[:splitIndex])
		buckets[2*i+1].records = slices.Clone(b.records[splitIndex:])
	}
	t.setBuckets(buckets)
}

func (t *table) halveBuckets() {
	buckets := make([]bucket, len(t.buckets)/2)
	for i := range buckets {
		buckets[i].records = slices.Concat(t.buckets[2*i].records, t.buckets[2*i+1].records)
	}
	t.setBuckets(buckets)
}

func (t *table) setBuckets(buckets []bucket) {
	t.buckets, t.earliest = buckets, make([]int64, 2*len(buckets))
	for i := range buckets {
		t.earliest[len(buckets)+i] = buckets[i].findEarliestDeadline()
	}
	for node := len(buckets) - 1; node > 0; node-- {
		t.earliest[node] = min(t.earliest[2*node], t.earliest[2*node+1])
	}
}

// cloneForWrite returns a table to write to, and leaves t valid only for listing its records.
func (t *table) cloneForWrite() table {
	fork := *t
	fork.buckets = slices.Clone(t.buckets)
	for i := range fork.buckets {
		fork.buckets[i].shared = true
	}
	return fork
}

// iterateAfter yields the records that follow key, or all of them if key is empty.
func (t *table) iterateAfter(key string) iter.Seq[record] {
	return func(yield func(record) bool) {
		var from slot
		if key != "" {
			if from = t.find(key); from.found {
				from.index++
			}
		}
		for _, b := range t.buckets[from.bucket:] {
			for _, r := range b.records[from.index:] {
				if !yield(r) {
					return
				}
			}
			from.index = 0
		}
	}
}
