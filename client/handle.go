package client

import (
	"context"
	"sync"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// handle is what the three structures have in common.
type handle struct {
	client *Client
	structure
}

func (c *Client) newHandle(kind pb.Kind, name string) handle {
	return handle{c, structure{c.cfg.Universe, c.cfg.Scope, kind, name}}
}

// Name returns the structure's name.
func (h *handle) Name() string { return h.name }

// getCall holds the parts of a call in one allocation.
type getCall struct {
	pb.GetRequest
	call   pb.Call
	hash   pb.Call_HashMapGet
	sorted pb.Call_SortedMapGet
}

// Ownership: the goroutine that takes a call from a pool returns it only after Do has succeeded. After an error
// the pipe may still refer to the call, so it is left to the garbage collector.
var (
	getCallPool = sync.Pool{New: func() any { return new(getCall) }}
	setCallPool = sync.Pool{New: func() any { return new(setCall) }}
)

// sendGet returns a reply that has a map's item, or none if the key is absent.
func (h *handle) sendGet(ctx context.Context, key string, forUpdate bool) (*pb.Reply, error) {
	g := getCallPool.Get().(*getCall)
	g.Universe, g.Scope, g.Name, g.Key, g.ForUpdate = h.universe, h.scope, h.name, key, forUpdate
	if h.kind == pb.Kind_HASH_MAP {
		g.call.Request, g.hash.HashMapGet = &g.hash, &g.GetRequest
	} else {
		g.call.Request, g.sorted.SortedMapGet = &g.sorted, &g.GetRequest
	}
	reply, err := h.client.Do(ctx, &g.call)
	if err == nil {
		getCallPool.Put(g)
	}
	return reply, err
}

// setCall holds the parts of a call in one allocation.
type setCall struct {
	pb.SetRequest
	call   pb.Call
	hash   pb.Call_HashMapSet
	sorted pb.Call_SortedMapSet
	ttlMs  int64
}

func (h *handle) newSetCall(key, value string, o options) *setCall {
	s := setCallPool.Get().(*setCall)
	*s = setCall{
		Universe: h.universe, Scope: h.scope, Name: h.name, Key: key, Value: value, SortKey: o.sortKey.toProto(),
		ttlMs: roundToMs(o.ttl),
	}
	if o.hasTTL {
		s.TtlMs = &s.ttlMs
	}
	if h.kind == pb.Kind_HASH_MAP {
		s.call.Request, s.hash.HashMapSet = &s.hash, &s.SetRequest
	} else {
		s.call.Request, s.sorted.SortedMapSet = &s.sorted, &s.SetRequest
	}
	return s
}

func (h *handle) sendSet(ctx context.Context, s *setCall) (*pb.SetResponse, error) {
	reply, err := h.client.Do(ctx, &s.call)
	return reply.GetSet(), err
}

func (h *handle) newRemoveRequest(key string) *pb.RemoveRequest {
	return &pb.RemoveRequest{Universe: h.universe, Scope: h.scope, Name: h.name, Key: key}
}

func (h *handle) newSizeRequest(excludeInvisible bool) *pb.SizeRequest {
	return &pb.SizeRequest{Universe: h.universe, Scope: h.scope, Name: h.name, ExcludeInvisible: excludeInvisible}
}

func getItem[T any](ctx context.Context, h *handle, key string) (Item[T], bool, error) {
	reply, err := h.sendGet(ctx, key, false)
	stored := reply.GetGet().GetItem()
	if stored == nil {
		return Item[T]{}, false, err
	}
	item, err := decodeItem[T](stored)
	recycleReply(reply)
	return item, true, err
}

func setItem[T any](ctx context.Context, h *handle, key string, value T, o options) (bool, error) {
	text, err := encodeValue(value)
	if err != nil {
		return false, err
	}
	s := h.newSetCall(key, text, o)
	reply, err := h.client.Do(ctx, &s.call)
	if err != nil {
		return false, err
	}
	overwrote := reply.GetSet().GetOverwrote()
	setCallPool.Put(s)
	recycleReply(reply)
	return overwrote, nil
}
