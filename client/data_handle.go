package client

import (
	"context"
	"slices"
	"strings"

	"github.com/playshard/playshard/internal/datacall"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// dataHandle is what standard and ordered data stores have in common.
type dataHandle struct {
	client      *Client
	universe    int64
	name, scope string
	allScopes   bool
}

func (c *Client) newDataHandle(name string) dataHandle {
	return dataHandle{client: c, universe: c.cfg.Universe, name: name, scope: pb.GlobalScope}
}

// Name returns the store's name.
func (h *dataHandle) Name() string { return h.name }

// splitScopedKey returns the scope and the key that the caller's key refers to.
func (h *dataHandle) splitScopedKey(given string) (scope, key string, err error) {
	scope, key = h.scope, given
	if h.allScopes && given != "" {
		var ok bool
		if scope, key, ok = strings.Cut(given, "/"); !ok {
			return "", "", newLocalErrorf(pb.Status_InvalidRequest, `the key %.60q has no "/"; with all scopes, a key is written scope/key`, given)
		}
	}
	return scope, key, h.checkScope(scope)
}

// checkScope rejects an empty scope, which the cluster would treat as the default.
func (h *dataHandle) checkScope(scope string) error {
	if scope != "" {
		return nil
	}
	return annotateLocalError(newError(h.client.getDataSizes().CheckScope(scope)))
}

// keyState is a key's state in either kind of store. With neither field, the key is absent. It never
// changes, and callers get only what is decoded from it.
type keyState struct {
	entry   *pb.Entry
	ordered *pb.OrderedEntry
}

func getKeyState(reply *pb.DataReply, err error) (keyState, error) {
	return keyState{reply.GetEntry().GetEntry(), reply.GetOrdered().GetEntry()}, err
}

// GetOption is an option of a data store's Get.
type GetOption int

// SkipCache makes a Get reach the cluster and spend budget, whatever is cached.
const SkipCache GetOption = 1

func (h *dataHandle) readKey(ctx context.Context, call *pb.DataCall, opts []GetOption) (keyState, error) {
	options := datacall.Options{AllScopes: h.allScopes, SkipCache: slices.Contains(opts, SkipCache)}
	return getKeyState(h.client.runDataCall(ctx, call, methodGet, options, nil))
}

// writeKey returns what a set or an increment wrote, or what a remove deleted.
func (h *dataHandle) writeKey(ctx context.Context, call *pb.DataCall, m engineMethod) (keyState, error) {
	return getKeyState(h.client.runDataCall(ctx, call, m, datacall.Options{AllScopes: h.allScopes}, nil))
}

// updateKey reads a key and makes the write that transform returns, and repeats both after a conflict. It returns
// an empty state if transform returns no write.
func (h *dataHandle) updateKey(ctx context.Context, read *pb.DataCall, transform dataTransform) (keyState, error) {
	return getKeyState(h.client.runDataCall(ctx, read, methodUpdate, datacall.Options{AllScopes: h.allScopes}, transform))
}

// runDataTransform is runTransform with the data stores' form of error.
func runDataTransform(key string, transform func() error) (bool, error) {
	proceed, failure := runTransform(key, transform)
	if failure != nil {
		return false, annotateLocalError(failure)
	}
	return proceed, nil
}
