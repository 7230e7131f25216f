package client

import (
	"context"
	"errors"
)

// Create sets key only if it is absent, and reports whether it did. Of concurrent callers, one gets
// true. It costs 1 unit. In Roblox, this takes an update.
func (m *HashMap[T]) Create(ctx context.Context, key string, value T, opts ...WriteOption) (created bool, err error) {
	return createItem(ctx, &m.handle, key, value, collectWriteOptions(opts))
}

// Create is like HashMap.Create, and takes a SortKey as Set does.
func (m *SortedMap[T]) Create(ctx context.Context, key string, value T, opts ...SortedOption) (created bool, err error) {
	return createItem(ctx, &m.handle, key, value, collectWriteOptions(opts))
}

func createItem[T any](ctx context.Context, h *handle, key string, value T, o options) (bool, error) {
	text, err := encodeValue(value)
	if err != nil {
		return false, err
	}
	set := h.newSetCall(key, text, o)
	set.IfVersion = new(uint64(0))
	_, err = h.sendSet(ctx, set)
	return convertCreateResult(err)
}

// Create sets key only if it has no value, and reports whether it did. Of concurrent callers, one gets
// true. It costs a write either way. In Roblox's engine, this takes an update.
func (s *DataStore[T]) Create(ctx context.Context, key string, value T, opts ...EntryOption) (created bool, err error) {
	call, err := s.newSetCall(key, value, collectAttributes(opts), nil)
	if err != nil {
		return false, err
	}
	call.GetSet().MustNotExist = true
	_, err = s.writeKey(ctx, call, methodSet)
	return convertCreateResult(err)
}

// convertCreateResult reads the outcome of a write whose one condition is that its key is absent.
func convertCreateResult(err error) (bool, error) {
	if errors.Is(err, ErrDataUpdateConflict) && !errors.Is(err, ErrOutcomeUnknown) {
		return false, nil
	}
	return err == nil, err
}
