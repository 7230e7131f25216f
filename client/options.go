package client

import (
	"time"
)

// WriteOption is an option that every write takes.
type WriteOption interface {
	SortedOption
	AddOption
}

// SortedOption is an option of SortedMap.Set: a TTL or a SortKey.
type SortedOption interface{ applySorted(options) options }

// AddOption is an option of Queue.Add: a TTL or a Priority.
type AddOption interface{ applyAdd(options) options }

// options is passed by value, which keeps it off the heap.
type options struct {
	ttl      time.Duration
	hasTTL   bool
	sortKey  SortKey
	priority float64
}

// TTL is an item's lifetime, from 0 to 45 days, which is the default. An item with a TTL of 0
// expires at once.
type TTL time.Duration

func (t TTL) applySorted(o options) options {
	o.ttl, o.hasTTL = time.Duration(t), true
	return o
}

func (t TTL) applyAdd(o options) options { return t.applySorted(o) }

// Priority orders a queue: the highest is read first. The default is 0.
type Priority float64

func (p Priority) applyAdd(o options) options {
	o.priority = float64(p)
	return o
}

func (k SortKey) applySorted(o options) options {
	o.sortKey = k
	return o
}

func collectWriteOptions[O SortedOption](given []O) options {
	var o options
	for _, option := range given {
		o = option.applySorted(o)
	}
	return o
}

func (o options) getTTLMs() *int64 {
	if !o.hasTTL {
		return nil
	}
	return new(roundToMs(o.ttl))
}

// roundToMs rounds away from zero, so that a short duration does not become zero.
func roundToMs(d time.Duration) int64 {
	ms := d.Milliseconds()
	switch rest := d % time.Millisecond; {
	case rest > 0:
		ms++
	case rest < 0:
		ms--
	}
	return ms
}
