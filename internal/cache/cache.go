// Package cache holds the values that a client has recently read and written, for a fixed time and in bounded memory.
package cache

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

// The lifetime and the size of a game server's cache of data-store entries.
const (
	DefaultLifetime = 4 * time.Second
	DefaultMaxBytes = 32 << 20
)

// Sequence orders the reads and writes of one cache.
type Sequence uint64

// Cache is safe for concurrent use. When it is full, it evicts the oldest entries before they expire.
type Cache[K comparable, V any] struct {
	lifetime     time.Duration
	maxBytes     int
	lastSequence atomic.Uint64
	seed         maphash.Seed

	mu sync.Mutex
	// entries is indexed by the key's hash, which is computed once, outside the lock. Of two keys
	// with one hash, the later evicts the other.
	entries            map[uint64]*entry[K, V]
	ring               entry[K, V] // ring.next is the oldest entry. All have the same lifetime, so it expires first.
	bytes              int
	maxEvictedSequence Sequence
}

type entry[K comparable, V any] struct {
	key        K
	hash       uint64
	value      V
	hasValue   bool // Otherwise the entry only records that the key was invalidated.
	bytes      int
	sequence   Sequence // Taken when its read was sent, or when its write completed.
	expires    time.Time
	prev, next *entry[K, V]
}

// entryBytes is the approximate size of an entry, its key and its map slot, without the value.
const entryBytes = 512

// New returns an empty cache.
func New[K comparable, V any](lifetime time.Duration, maxBytes int) *Cache[K, V] {
	c := &Cache[K, V]{lifetime: lifetime, maxBytes: maxBytes, seed: maphash.MakeSeed(), entries: map[uint64]*entry[K, V]{}}
	c.ring.prev, c.ring.next = &c.ring, &c.ring
	return c
}

// Get returns a key's value if it has not expired. It does not extend the lifetime.
func (c *Cache[K, V]) Get(key K, now time.Time) (value V, ok bool) {
	hash := maphash.Comparable(c.seed, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[hash]; e != nil && e.key == key && e.hasValue && now.Before(e.expires) {
		return e.value, true
	}
	return value, false
}

// NextSequence returns a higher Sequence than every earlier call. Call it before sending a read or a write.
func (c *Cache[K, V]) NextSequence() Sequence { return Sequence(c.lastSequence.Add(1)) }

// Fill stores the result of a read, unless a write of the key has completed since the read was sent, or a
// later read has completed.
func (c *Cache[K, V]) Fill(sent Sequence, key K, value V, bytes int, now time.Time) {
	e := c.newEntry(key, value, bytes, now)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isSuperseded(e, sent) {
		c.insertEntry(e, sent, now)
	}
}

// Put stores the result of a write. If a later read has completed first, either value may be the newer, so Put
// invalidates the key.
func (c *Cache[K, V]) Put(sent Sequence, key K, value V, bytes int, now time.Time) {
	e := c.newEntry(key, value, bytes, now)
	c.mu.Lock()
	defer c.mu.Unlock()
	e.hasValue = !c.isSuperseded(e, sent)
	c.insertEntry(e, c.NextSequence(), now)
}

// Invalidate removes a key's value, and makes Fill discard the results of its reads that are in progress.
func (c *Cache[K, V]) Invalidate(key K, now time.Time) {
	e := c.newEntry(key, *new(V), 0, now)
	e.hasValue = false
	c.mu.Lock()
	defer c.mu.Unlock()
	c.insertEntry(e, c.NextSequence(), now)
}

func (c *Cache[K, V]) newEntry(key K, value V, bytes int, now time.Time) *entry[K, V] {
	return &entry[K, V]{
		key: key, hash: maphash.Comparable(c.seed, key), value: value, hasValue: true,
		bytes: bytes + entryBytes, expires: now.Add(c.lifetime),
	}
}

// isSuperseded reports whether e's key may have had an entry with a sequence > sent.
func (c *Cache[K, V]) isSuperseded(e *entry[K, V], sent Sequence) bool {
	old := c.entries[e.hash]
	return c.maxEvictedSequence > sent || old != nil && old.sequence > sent
}

func (c *Cache[K, V]) insertEntry(e *entry[K, V], sequence Sequence, now time.Time) {
	if old := c.entries[e.hash]; old != nil {
		c.unlinkEntry(old)
	}
	c.entries[e.hash], e.sequence = e, sequence
	e.prev, e.next = c.ring.prev, &c.ring
	e.prev.next, e.next.prev = e, e
	c.bytes += e.bytes
	c.evictEntries(now)
}

func (c *Cache[K, V]) evictEntries(now time.Time) {
	for e := c.ring.next; e != &c.ring && (c.bytes > c.maxBytes || !now.Before(e.expires)); e = c.ring.next {
		c.unlinkEntry(e)
		delete(c.entries, e.hash)
		c.maxEvictedSequence = max(c.maxEvictedSequence, e.sequence)
	}
}

func (c *Cache[K, V]) unlinkEntry(e *entry[K, V]) {
	e.prev.next, e.next.prev = e.next, e.prev
	c.bytes -= e.bytes
}
