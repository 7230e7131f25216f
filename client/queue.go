package client

import (
	"context"
	"errors"
	"math"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Queue holds values of type T, by priority and then in order of addition. It delivers each at least
// once, and lies whole on one partition.
type Queue[T any] struct {
	handle
	invisibilityMs *int64
}

// NewQueue returns a handle, at no cost. The first Add creates the queue, and a bad name fails on
// first use.
func NewQueue[T any](c *Client, name string) *Queue[T] {
	return &Queue[T]{handle: c.newHandle(pb.Kind_QUEUE, name)}
}

// WithInvisibility returns a handle on the same queue whose reads hide their items for d, in place
// of 30 seconds.
func (q *Queue[T]) WithInvisibility(d time.Duration) *Queue[T] {
	return &Queue[T]{handle: q.handle, invisibilityMs: new(roundToMs(d))}
}

// Add puts a value in the queue, and returns the item's id. It costs 1 unit.
func (q *Queue[T]) Add(ctx context.Context, value T, opts ...AddOption) (id string, err error) {
	text, err := encodeValue(value)
	if err != nil {
		return "", err
	}
	var o options
	for _, option := range opts {
		o = option.applyAdd(o)
	}
	reply, err := q.client.Do(ctx, &pb.Call{Request: &pb.Call_QueueAdd{QueueAdd: &pb.AddRequest{
		Universe: q.universe, Scope: q.scope, Name: q.name, Value: text, TtlMs: o.getTTLMs(), Priority: o.priority,
	}}})
	return reply.GetAdd().GetId(), err
}

// ReadOption is an option of Queue.Read: a Wait or AllOrNothing.
type ReadOption interface{ applyRead(*pb.ReadRequest) }

// Wait is how long a read waits for items. Wait(0) tries once.
type Wait time.Duration

// Forever is the default Wait. The read's context still ends it.
const Forever Wait = math.MaxInt64

func (w Wait) applyRead(m *pb.ReadRequest) {
	switch {
	case w == Forever:
		m.WaitMs = -1
	case w < 0:
		m.WaitMs = min(roundToMs(time.Duration(w)), -2) // Rejected, where -1 would mean Forever.
	default:
		m.WaitMs = roundToMs(time.Duration(w))
	}
}

// AllOrNothing makes a read take nothing until its whole count is visible.
var AllOrNothing ReadOption = allOrNothing{}

type allOrNothing struct{}

func (allOrNothing) applyRead(m *pb.ReadRequest) { m.AllOrNothing = true }

// Batch is what a read took. It is empty if the wait timed out.
type Batch[T any] struct {
	// ReadID names the batch to Remove.
	ReadID string
	Items  []QueueItem[T]
}

// QueueItem is an entry of a queue.
type QueueItem[T any] struct {
	ID        string
	Value     T
	Priority  float64
	ExpiresAt time.Time
}

// Values returns the values of the batch's items.
func (b Batch[T]) Values() []T {
	values := make([]T, len(b.Items))
	for i, item := range b.Items {
		values[i] = item.Value
	}
	return values
}

// Read waits for visible items, takes up to count of them, 1 to 100, and hides them from all readers.
// They come back unless the batch is removed in time. If ctx ends or the client closes first, what
// the read hid is made visible again.
//
// Items that do not fit T are left out of the batch, which is returned with their DecodeErrors:
// removing it removes them too. A read costs a unit for each item, at least 1, and 1 more for every
// 2 seconds that it waits.
func (q *Queue[T]) Read(ctx context.Context, count int, opts ...ReadOption) (Batch[T], error) {
	m := &pb.ReadRequest{
		Universe: q.universe, Scope: q.scope, Name: q.name, Count: clampToInt32(count), WaitMs: -1, InvisibilityMs: q.invisibilityMs,
	}
	for _, option := range opts {
		option.applyRead(m)
	}
	reply, err := q.client.Do(ctx, &pb.Call{Request: &pb.Call_QueueRead{QueueRead: m}})
	if err != nil {
		return Batch[T]{}, err
	}
	taken := reply.GetRead()
	batch := Batch[T]{ReadID: taken.GetReadId(), Items: make([]QueueItem[T], 0, len(taken.GetItems()))}
	var decodeErrors []error
	for _, item := range taken.GetItems() {
		if value, err := decodeItemValue[T](item); err != nil {
			decodeErrors = append(decodeErrors, err)
		} else {
			batch.Items = append(batch.Items, QueueItem[T]{item.Key, value, item.Priority, time.UnixMilli(item.ExpiresAtMs)})
		}
	}
	return batch, errors.Join(decodeErrors...)
}

// Remove deletes the batch that a read took, if it is still hidden. It costs 1 unit.
func (q *Queue[T]) Remove(ctx context.Context, readID string) error {
	_, err := q.client.Do(ctx, &pb.Call{Request: &pb.Call_QueueRemove{QueueRemove: &pb.DiscardRequest{
		Universe: q.universe, Scope: q.scope, Name: q.name, ReadId: readID,
	}}})
	return err
}

// Size returns the number of items, hidden ones included. It costs 1 unit.
func (q *Queue[T]) Size(ctx context.Context) (int, error) {
	return q.getSize(ctx, false)
}

// VisibleSize returns the number of items that a read could take. It costs 1 unit.
func (q *Queue[T]) VisibleSize(ctx context.Context) (int, error) {
	return q.getSize(ctx, true)
}

func (q *Queue[T]) getSize(ctx context.Context, excludeInvisible bool) (int, error) {
	reply, err := q.client.Do(ctx, &pb.Call{Request: &pb.Call_QueueSize{QueueSize: q.newSizeRequest(excludeInvisible)}})
	return int(reply.GetSize().GetSize()), err
}
