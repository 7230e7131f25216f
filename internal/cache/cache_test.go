package cache

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFullCacheEvictsOldestEntries(t *testing.T) {
	c, now := New[int, int](time.Second, 3*(entryBytes+100)), time.Now()
	for _, key := range []int{1, 2, 3, 1, 4} {
		c.Put(c.NextSequence(), key, key, 100, now)
	}
	for key, expected := range map[int]bool{1: true, 2: false, 3: true, 4: true} {
		_, ok := c.Get(key, now)
		assert.Equal(t, expected, ok, key)
	}
	c.Put(c.NextSequence(), 5, 5, 0, now.Add(time.Second))
	assert.Len(t, c.entries, 1, "expired entries are evicted too")
	assert.Equal(t, entryBytes, c.bytes)
}

func TestSlowReadDoesNotOverwriteLaterWrite(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		concurrent func(*Cache[string, string])
		expected   string
	}{
		"another key": {func(c *Cache[string, string]) { c.Put(c.NextSequence(), "other", "new", 0, now) }, "read"},
		"written":     {func(c *Cache[string, string]) { c.Put(c.NextSequence(), "k", "new", 0, now) }, "new"},
		"invalidated": {func(c *Cache[string, string]) { c.Invalidate("k", now) }, ""},
		"written, then evicted": {func(c *Cache[string, string]) {
			c.Put(c.NextSequence(), "k", "new", 0, now)
			c.Put(c.NextSequence(), "other", "large", entryBytes, now)
		}, ""},
	} {
		c := New[string, string](time.Second, 2*entryBytes)
		sent := c.NextSequence()
		test.concurrent(c)
		c.Fill(sent, "k", "read", 0, now)
		value, _ := c.Get("k", now)
		assert.Equal(t, test.expected, value, name)
	}
}

func TestLaterOfTwoReadsIsCached(t *testing.T) {
	now := time.Now()
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		c := New[string, int](time.Second, 1<<20)
		sent := []Sequence{c.NextSequence(), c.NextSequence()}
		for _, read := range order {
			c.Fill(sent[read], "k", read, 0, now)
		}
		value, _ := c.Get("k", now)
		assert.Equal(t, 1, value, "completed in the order %v", order)
	}
}

func TestSlowWriteInvalidatesLaterRead(t *testing.T) {
	c, now := New[string, string](time.Second, 1<<20), time.Now()
	written := c.NextSequence()
	c.Fill(c.NextSequence(), "k", "another server's", 0, now)
	c.Put(written, "k", "ours", 0, now)
	_, ok := c.Get("k", now)
	assert.False(t, ok)
}
