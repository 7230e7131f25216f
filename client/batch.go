package client

import (
	"cmp"
	"context"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// GetResult is what GetBatch found for one key. Key is always set.
type GetResult[T any] struct {
	Item[T]
	Found bool
	Err   error
}

// Write is one key's part of a SetBatch.
type Write[T any] struct {
	Key   string
	Value T
	// SortKey is for sorted maps.
	SortKey SortKey
	// TTL is the item's lifetime. Zero means the default, 45 days.
	TTL time.Duration
	// IfVersion, if set, is the version that the item must have, or 0 if it must be absent.
	IfVersion *uint64
}

// SetResult is the outcome of one Write. Key is always set.
type SetResult struct {
	Key       string
	Overwrote bool
	Version   uint64
	ExpiresAt time.Time
	Err       error
}

// GetBatch gets each of 1 to 200 keys, and returns a result for each, in order. Every key costs what
// a Get does, is subject to the same limits, and fails by itself; the error is for the call as a whole.
// Roblox has no such call.
//
// If ctx ends or the client closes once some keys have their results, that error is the other keys' Err.
func (m *HashMap[T]) GetBatch(ctx context.Context, keys ...string) ([]GetResult[T], error) {
	return getBatch[T](ctx, &m.handle, keys)
}

// SetBatch is GetBatch for Set. It is not atomic, and no key may be in it twice. Roblox has no such call.
func (m *HashMap[T]) SetBatch(ctx context.Context, writes ...Write[T]) ([]SetResult, error) {
	return setBatch(ctx, &m.handle, writes)
}

// GetBatch is like HashMap.GetBatch.
func (m *SortedMap[T]) GetBatch(ctx context.Context, keys ...string) ([]GetResult[T], error) {
	return getBatch[T](ctx, &m.handle, keys)
}

// SetBatch is like HashMap.SetBatch.
func (m *SortedMap[T]) SetBatch(ctx context.Context, writes ...Write[T]) ([]SetResult, error) {
	return setBatch(ctx, &m.handle, writes)
}

func getBatch[T any](ctx context.Context, h *handle, keys []string) ([]GetResult[T], error) {
	parts := h.splitBatch(keys)
	for i := range parts {
		p := &parts[i]
		m := &pb.BatchGetRequest{Universe: h.universe, Scope: h.scope, Name: h.name, Keys: selectElements(keys, p.indexes), Part: p.marker}
		if p.call.Request = (&pb.Call_HashMapMultiGet{HashMapMultiGet: m}); h.kind == pb.Kind_SORTED_MAP {
			p.call.Request = &pb.Call_SortedMapMultiGet{SortedMapMultiGet: m}
		}
	}
	results := make([]GetResult[T], len(keys))
	err := h.client.sendParts(ctx, parts, func(i int, response *pb.MultiResponse_Result, err error) {
		r := &results[i]
		if r.Key, r.Found, r.Err = keys[i], response.GetFound(), err; r.Found {
			r.Item, r.Err = decodeItem[T](response.Item)
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func setBatch[T any](ctx context.Context, h *handle, writes []Write[T]) ([]SetResult, error) {
	unsplitRequest := &pb.MultiSetRequest{Name: h.name, Entries: make([]*pb.MultiSetRequest_Entry, len(writes))}
	keys, results := make([]string, len(writes)), make([]SetResult, len(writes))
	for i, w := range writes {
		keys[i], results[i].Key = w.Key, w.Key
		unsplitRequest.Entries[i], results[i].Err = w.buildEntry()
	}
	var parts []batchPart
	if unsplitRequest.CheckDistinct() != nil || unsplitRequest.SizeVT() > maxCallBytes { // It is rejected as a whole, so no part may apply.
		parts = newUnsplitBatch(len(keys))
	} else {
		parts = h.splitBatch(keys)
	}
	for i := range parts {
		p := &parts[i]
		m := &pb.MultiSetRequest{Universe: h.universe, Scope: h.scope, Name: h.name, Entries: selectElements(unsplitRequest.Entries, p.indexes), Part: p.marker}
		if p.call.Request = (&pb.Call_HashMapMultiSet{HashMapMultiSet: m}); h.kind == pb.Kind_SORTED_MAP {
			p.call.Request = &pb.Call_SortedMapMultiSet{SortedMapMultiSet: m}
		}
	}
	err := h.client.sendParts(ctx, parts, func(i int, response *pb.MultiResponse_Result, err error) {
		if r := &results[i]; response.GetItem() == nil {
			r.Err = cmp.Or(r.Err, err)
		} else {
			r.Overwrote, r.Version, r.ExpiresAt = response.Found, response.Item.Version, time.UnixMilli(response.Item.ExpiresAtMs)
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// buildEntry returns an entry with Skip set if the value cannot be encoded.
func (w *Write[T]) buildEntry() (*pb.MultiSetRequest_Entry, error) {
	value, err := encodeValue(w.Value)
	entry := &pb.MultiSetRequest_Entry{Key: w.Key, Value: value, SortKey: w.SortKey.toProto(), Skip: err != nil}
	if w.TTL != 0 {
		entry.TtlMs = new(roundToMs(w.TTL))
	}
	if w.IfVersion != nil {
		entry.IfVersion = new(*w.IfVersion)
	}
	return entry, err
}
