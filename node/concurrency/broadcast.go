package concurrency

import "sync/atomic"

// Broadcast wakes any number of waiters. The zero value is ready to use.
type Broadcast struct {
	next atomic.Pointer[chan struct{}] // Nil while nobody waits.
}

// Next returns a channel that the next Notify closes. To miss no change, call it before reading the state that Notify announces.
func (b *Broadcast) Next() <-chan struct{} {
	for {
		if next := b.next.Load(); next != nil {
			return *next
		}
		b.next.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

// Notify never blocks.
func (b *Broadcast) Notify() {
	if next := b.next.Swap(nil); next != nil {
		close(*next)
	}
}
