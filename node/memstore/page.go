package memstore

import (
	"iter"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxSkips is how many expired items one call skips before it returns SWEEPING.
const maxSkips = 1024

// readTime is the time of a read. A deadline in (logged, now] is uncertain: this leader's clock has passed
// it, but a new leader's clock may not have. Invariant: logged <= now.
type readTime struct{ logged, now int64 }

// page collects live items, and looks one further to learn whether there are more.
type page[T interface{ expiry() int64 }] struct {
	at         readTime
	limit      int
	items      []T
	skipped    int
	more       bool
	needsSweep bool // The result depends on a sweep.
	done       bool
}

func newPage[T interface{ expiry() int64 }](limit int32, at readTime) *page[T] {
	const usualLimit = 200
	return &page[T]{at: at, limit: int(limit), items: make([]T, 0, min(max(limit, 0), usualLimit))}
}

func (p *page[T]) isFull() bool { return len(p.items) >= p.limit }

func (p *page[T]) addItems(items iter.Seq[T]) {
	items(func(item T) bool {
		p.addItem(item)
		return !p.done
	})
}

func (p *page[T]) addItem(item T) {
	switch deadline := item.expiry(); {
	case deadline > p.at.now && !p.isFull():
		p.items = append(p.items, item)
	case deadline > p.at.now:
		// Uncertain items past the end of the page no longer matter.
		p.more, p.needsSweep, p.done = true, false, true
	case p.skipped == maxSkips, deadline > p.at.logged && !p.isFull():
		p.needsSweep, p.done = true, true
	default:
		p.skipped++
		p.needsSweep = p.needsSweep || deadline > p.at.logged
	}
}

func (p *page[T]) toResult(fill func(T, *pb.Item)) *peerv1.Result {
	if p.needsSweep {
		return newResult(peerv1.Code_SWEEPING)
	}
	return &peerv1.Result{Items: toItems(p.items, fill), Found: p.more}
}

func toItems[T any](from []T, fill func(T, *pb.Item)) []*pb.Item {
	items, pointers := make([]pb.Item, len(from)), make([]*pb.Item, len(from))
	for i := range from {
		pointers[i] = &items[i]
		fill(from[i], pointers[i])
	}
	return pointers
}
