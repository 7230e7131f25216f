package client

import (
	"cmp"
	"context"
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// DataStore is one scope of a standard data store, with values of type T. A write is on the disks of
// a majority when it returns.
//
// Each call spends the game server's budget, and waits in a queue while there is none.
type DataStore[T any] struct{ dataHandle }

// NewDataStore returns a handle on the scope "global", at no cost. The first write creates the
// store, and a bad name fails on first use.
func NewDataStore[T any](c *Client, name string) *DataStore[T] {
	return &DataStore[T]{c.newDataHandle(name)}
}

// NewGlobalDataStore returns a handle on the universe's default store.
func NewGlobalDataStore[T any](c *Client) *DataStore[T] {
	return NewDataStore[T](c, "__global__").WithScope("u")
}

// WithScope returns a handle on another scope of the same store.
func (s *DataStore[T]) WithScope(scope string) *DataStore[T] {
	other := NewDataStore[T](s.client, s.name)
	other.scope = scope
	return other
}

// AllScopes returns a handle on the whole store, whose keys go in and come out as "scope/key".
func (s *DataStore[T]) AllScopes() *DataStore[T] {
	all := NewDataStore[T](s.client, s.name)
	all.allScopes = true
	return all
}

// Get returns a key's value, and whether the key is there. For 4 seconds after this client has read
// or written the key, the response comes from its cache and costs nothing.
func (s *DataStore[T]) Get(ctx context.Context, key string, opts ...GetOption) (value T, found bool, err error) {
	entry, err := s.readCurrentEntry(ctx, key, opts)
	if entry == nil {
		return value, false, err
	}
	value, err = decodeEntryValue[T](key, entry)
	return value, true, err
}

// GetEntry is Get, with the entry's version, times, user ids and metadata.
func (s *DataStore[T]) GetEntry(ctx context.Context, key string, opts ...GetOption) (entry DataEntry[T], found bool, err error) {
	current, err := s.readCurrentEntry(ctx, key, opts)
	return decodeEntry[T](key, current, err)
}

func (s *DataStore[T]) readCurrentEntry(ctx context.Context, key string, opts []GetOption) (*pb.Entry, error) {
	call, err := s.newGetCall(key)
	if err != nil {
		return nil, err
	}
	found, err := s.readKey(ctx, call, opts)
	return found.entry, err
}

func (s *DataStore[T]) newGetCall(key string) (*pb.DataCall, error) {
	scope, key, err := s.splitScopedKey(key)
	get := &pb.GetEntryRequest{Universe: s.universe, Store: s.name, Scope: scope, Key: key}
	return &pb.DataCall{Request: &pb.DataCall_Get{Get: get}}, err
}

// Set replaces a key's value, user ids and metadata, and returns the new version.
func (s *DataStore[T]) Set(ctx context.Context, key string, value T, opts ...EntryOption) (version string, err error) {
	call, err := s.newSetCall(key, value, collectAttributes(opts), nil)
	if err != nil {
		return "", err
	}
	written, err := s.writeKey(ctx, call, methodSet)
	return written.entry.GetVersion(), err
}

func (s *DataStore[T]) newSetCall(key string, value T, a attributes, kept *pb.Entry) (_ *pb.DataCall, err error) {
	set := &pb.SetEntryRequest{Universe: s.universe, Store: s.name}
	if set.Scope, set.Key, err = s.splitScopedKey(key); err != nil {
		return nil, err
	}
	if set.Value, err = encodeValue(value); err != nil {
		return nil, convertEncodeError(err, pb.Status_CantStoreValue)
	}
	if set.UserIds, set.Metadata, err = a.encodeAttributes(kept); err != nil {
		return nil, err
	}
	return &pb.DataCall{Request: &pb.DataCall_Set{Set: set}}, nil
}

// Update replaces a key's value with what transform makes of it, and returns that. If another game
// server writes in between, it runs transform again on the fresh value, until ctx ends. A transform
// that returns ErrCancel or nil changes nothing, and written is false. Each attempt costs a read and
// a write. The entry keeps its user ids and its metadata, unless opts replace them.
//
// The client's other writes to the key wait for the update, so the transform must make none. Once it
// has run for 5 seconds, they fail with ErrInvalidRequest.
func (s *DataStore[T]) Update(
	ctx context.Context, key string, transform func(old T, found bool) (T, error), opts ...EntryOption,
) (value T, written bool, err error) {
	entry, written, err := s.updateEntry(ctx, key, func(old DataEntry[T], found bool, _ string) (T, attributes, error) {
		value, err := transform(old.Value, found)
		return value, collectAttributes(opts), err
	})
	return entry.Value, written, err
}

// UpdateEntry is Update for a transform that sees the whole entry. The Value, UserIDs and Metadata
// that it returns are written.
func (s *DataStore[T]) UpdateEntry(
	ctx context.Context, key string, transform func(old DataEntry[T], found bool) (DataEntry[T], error),
) (entry DataEntry[T], written bool, err error) {
	return s.updateEntry(ctx, key, func(old DataEntry[T], found bool, storedMetadata string) (T, attributes, error) {
		entry, err := transform(old, found)
		a := attributes{userIDs: &entry.UserIDs}
		if !isStoredMetadata(entry.Metadata, storedMetadata) { // Unchanged metadata keeps its key order and escapes.
			a.metadata = &entry.Metadata
		}
		return entry.Value, a, err
	})
}

// entryTransform returns the value to write, and the attributes that replace the stored ones.
type entryTransform[T any] func(old DataEntry[T], found bool, storedMetadata string) (T, attributes, error)

func (s *DataStore[T]) updateEntry(ctx context.Context, key string, transform entryTransform[T]) (entry DataEntry[T], written bool, err error) {
	read, err := s.newGetCall(key)
	if err != nil {
		return entry, false, err
	}
	result, err := s.updateKey(ctx, read, func(reply *pb.DataReply) (*pb.DataCall, error) {
		return s.buildTransformWrite(key, reply.GetEntry(), transform)
	})
	return decodeEntry[T](key, result.entry, err)
}

// buildTransformWrite returns the write that ends an attempt, or nil if there is to be none.
func (s *DataStore[T]) buildTransformWrite(key string, read *pb.EntryResponse, transform entryTransform[T]) (*pb.DataCall, error) {
	stored := read.GetEntry()
	entry, found, err := decodeEntry[T](key, stored, nil)
	if err := cmp.Or(err, checkRewritable[T](key, stored.GetValue())); err != nil {
		return nil, err
	}
	entry.Key = key
	var value T
	var replaced attributes
	if proceed, err := runDataTransform(key, func() (err error) {
		value, replaced, err = transform(entry, found, stored.GetMetadata())
		return err
	}); !proceed {
		return nil, err
	}
	call, err := s.newSetCall(key, value, replaced, stored)
	if text := strings.TrimSpace(call.GetSet().GetValue()); text == "" || text == "null" {
		return nil, err
	}
	return call, nil
}

// Increment adds delta to a key's value, which must be an integer. An absent key starts at 0.
func (s *DataStore[T]) Increment(ctx context.Context, key string, delta int64, opts ...EntryOption) (entry DataEntry[int64], err error) {
	m := &pb.IncrementEntryRequest{Universe: s.universe, Store: s.name, Delta: delta}
	if m.Scope, m.Key, err = s.splitScopedKey(key); err != nil {
		return entry, err
	}
	if m.UserIds, m.Metadata, err = collectAttributes(opts).encodeAttributes(nil); err != nil {
		return entry, err
	}
	written, err := s.writeKey(ctx, &pb.DataCall{Request: &pb.DataCall_Increment{Increment: m}}, methodIncrement)
	entry, _, err = decodeEntry[int64](key, written.entry, err)
	return entry, err
}

// Remove makes a tombstone the key's latest version, and returns what the key held. After a
// DecodeError, the key has been removed all the same.
func (s *DataStore[T]) Remove(ctx context.Context, key string) (old DataEntry[T], found bool, err error) {
	m := &pb.RemoveEntryRequest{Universe: s.universe, Store: s.name}
	if m.Scope, m.Key, err = s.splitScopedKey(key); err != nil {
		return old, false, err
	}
	removed, err := s.writeKey(ctx, &pb.DataCall{Request: &pb.DataCall_Remove{Remove: m}}, methodRemove)
	return decodeEntry[T](key, removed.entry, err)
}
