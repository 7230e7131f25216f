package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// ErrCancel is what a transform returns to leave the item as it is. Update does not report it.
var ErrCancel = errors.New("the update is cancelled")

type transform[T any] func(old Item[T], found bool) (T, SortKey, error)

func updateItem[T any](ctx context.Context, h *handle, key string, o options, fn transform[T]) (Item[T], bool, error) {
	for attempt := 1; ; attempt++ {
		item, written, err := attemptUpdate(ctx, h, key, o, fn)
		// A transform's own error may wrap a conflict too, so look only at the outermost.
		if e, ok := errors.AsType[*Error](err); !ok || e.Status != pb.Status_DataUpdateConflict || e.wire.OutcomeUnknown {
			return item, written, err
		}
		if attempt == ratelimit.MaxUpdateAttempts {
			return Item[T]{}, false, newError(ratelimit.NewUpdateConflictError(h.name, key))
		}
		sleepInterruptibly(ctx, h.client.closing, ratelimit.GetConflictBackoff(attempt, rand.Float64()))
	}
}

func attemptUpdate[T any](ctx context.Context, h *handle, key string, o options, fn transform[T]) (Item[T], bool, error) {
	reply, err := h.sendGet(ctx, key, true)
	if err != nil {
		return Item[T]{}, false, err
	}
	stored := reply.GetGet().GetItem()
	item, text, err := fn.applyToItem(key, stored)
	if err != nil || text == "" {
		// This only closes the attempt in the cluster's charts, so its failure changes nothing. The
		// version tells them whether the attempt found an item.
		cancel := h.newSetCall(key, "", options{})
		cancel.Update, cancel.IfVersion = pb.SetRequest_CANCEL, new(stored.GetVersion())
		_, _ = h.sendSet(ctx, cancel)
		return Item[T]{}, false, err
	}
	o.sortKey = item.SortKey
	commit := h.newSetCall(key, text, o)
	commit.Update, commit.IfVersion = pb.SetRequest_COMMIT, new(stored.GetVersion())
	written, err := h.sendSet(ctx, commit)
	if err != nil {
		return Item[T]{}, false, err
	}
	item.Version, item.ExpiresAt = written.GetVersion(), time.UnixMilli(written.GetExpiresAtMs())
	return item, true, nil
}

// applyToItem returns the item to write and its value's JSON, which is empty if the update is cancelled.
// As in Luau, a nil value cancels too.
func (fn transform[T]) applyToItem(key string, stored *pb.Item) (item Item[T], text string, err error) {
	old := Item[T]{Key: key}
	if stored != nil {
		if old, err = decodeItem[T](stored); err != nil {
			return item, "", err
		}
		if err := checkRewritable[T](key, stored.Value); err != nil {
			return item, "", err
		}
	}
	item.Key = key
	proceed, failure := runTransform(key, func() (err error) {
		item.Value, item.SortKey, err = fn(old, stored != nil)
		return err
	})
	if failure != nil {
		return item, "", failure
	}
	if !proceed {
		return item, "", nil
	}
	if text, err = encodeValue(item.Value); text == "null" {
		text = ""
	}
	return item, text, err
}

// runTransform reports whether the result of transform is to be written.
func runTransform(key string, transform func() error) (bool, *Error) {
	err := callWithRecover(transform)
	if err != nil && !errors.Is(err, ErrCancel) {
		return false, newErrorf(pb.Status_TransformCallbackFailed, "the transform of key %q failed: %w", key, err)
	}
	return err == nil, nil
}

// callWithRecover turns a panic into an error that has the stack.
func callWithRecover(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	return f()
}
