package client

import (
	"context"
	"strconv"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// IncrementOption is an option of an Increment: a TTL or an InitialTTL. With neither, an item keeps
// its deadline and a new one gets 45 days.
type IncrementOption interface{ applyIncrement(*pb.IncrementRequest) }

func (t TTL) applyIncrement(m *pb.IncrementRequest) {
	m.TtlMs, m.KeepDeadline = new(roundToMs(time.Duration(t))), false
}

// InitialTTL is the lifetime of a key that the Increment creates. One that exists keeps its deadline.
type InitialTTL time.Duration

func (t InitialTTL) applyIncrement(m *pb.IncrementRequest) {
	m.TtlMs, m.KeepDeadline = new(roundToMs(time.Duration(t))), true
}

func (h *handle) newIncrementRequest(key, delta string, opts []IncrementOption) *pb.IncrementRequest {
	m := &pb.IncrementRequest{Universe: h.universe, Scope: h.scope, Name: h.name, Key: key, Delta: delta}
	for _, option := range opts {
		option.applyIncrement(m)
	}
	return m
}

// Increment adds delta, which must encode as a JSON number, to a key's value and returns the sum.
// An absent key counts as 0. Integers are exact within 64 bits. A value that is no number, or a sum
// out of range, is ErrInvalidRequest and changes nothing; after a DecodeError the sum was stored.
//
// It costs 1 unit. Roblox has no such call.
func (m *HashMap[T]) Increment(ctx context.Context, key string, delta T, opts ...IncrementOption) (sum T, err error) {
	text, err := encodeValue(delta)
	if err != nil {
		return sum, err
	}
	reply, err := m.client.Do(ctx, &pb.Call{Request: &pb.Call_HashMapIncrement{HashMapIncrement: m.newIncrementRequest(key, text, opts)}})
	if err != nil {
		return sum, err
	}
	return decodeItemValue[T](reply.GetSet().GetItem())
}

// Increment adds delta to a key's sort key, and returns the item. An item keeps its value, and an
// absent key is created with initial. No sort key counts as 0. One that is text, or a sum of 2^53 or
// more in size, is ErrInvalidRequest and changes nothing.
//
// It costs 1 unit. Roblox has no such call.
func (m *SortedMap[T]) Increment(ctx context.Context, key string, delta float64, initial T, opts ...IncrementOption) (item Item[T], err error) {
	request := m.newIncrementRequest(key, strconv.FormatFloat(delta, 'g', -1, 64), opts)
	if request.InitialValue, err = encodeValue(initial); err != nil {
		return item, err
	}
	reply, err := m.client.Do(ctx, &pb.Call{Request: &pb.Call_SortedMapIncrement{SortedMapIncrement: request}})
	if err != nil {
		return item, err
	}
	return decodeItem[T](reply.GetSet().GetItem())
}
