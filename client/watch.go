package client

import (
	"context"
	"errors"
	"iter"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// ChangeType says what a Change is.
type ChangeType = pb.Change_Type

// The types of change.
const (
	// ChangeSet is a write to a map's key, or an item added to a queue.
	ChangeSet = pb.Change_SET
	// ChangeRemoved and ChangeExpired have the item as it last was.
	ChangeRemoved = pb.Change_REMOVED
	ChangeExpired = pb.Change_EXPIRED
	// ChangeFlushed says that the scope was flushed, and ChangeMissed that some changes can no longer be
	// had. They have no item. After either, read again what you keep a copy of. The watch continues.
	ChangeFlushed = pb.Change_FLUSHED
	ChangeMissed  = pb.Change_MISSED
)

// Change is something that has happened to what is watched. A queue item's Key is its id.
type Change[T any] struct {
	Type ChangeType
	Item[T]
	// Priority is a queue item's.
	Priority float64
}

// WatchOption is an option of a watch: After.
type WatchOption interface{ applyWatch(*pb.WatchRequest) }

// After resumes a watch from the Cursor of an earlier watch of the same thing, and not from now.
type After string

func (a After) applyWatch(r *pb.WatchRequest) { r.Cursor = string(a) }

// Watch returns once every later change to the map is sure to be reported, so a read that follows
// leaves no gap. ctx bounds the watch's whole life. It costs a unit for each memory group, and then one
// for each change. Roblox has nothing like it.
func (m *HashMap[T]) Watch(ctx context.Context, opts ...WatchOption) (*Watch[T], error) {
	return startWatch[T](ctx, &m.handle, nil, opts)
}

// WatchKey is Watch for one key. It costs 1 unit, and then one for each change.
func (m *HashMap[T]) WatchKey(ctx context.Context, key string, opts ...WatchOption) (*Watch[T], error) {
	return startWatch[T](ctx, &m.handle, &key, opts)
}

// Watch is like HashMap.Watch. It costs 1 unit, and then one for each change.
func (m *SortedMap[T]) Watch(ctx context.Context, opts ...WatchOption) (*Watch[T], error) {
	return startWatch[T](ctx, &m.handle, nil, opts)
}

// WatchKey is Watch for one key.
func (m *SortedMap[T]) WatchKey(ctx context.Context, key string, opts ...WatchOption) (*Watch[T], error) {
	return startWatch[T](ctx, &m.handle, &key, opts)
}

// Watch is like HashMap.Watch. It reports the items that come and go, and not that reads hide them.
// It costs 1 unit, and then one for each change.
func (q *Queue[T]) Watch(ctx context.Context, opts ...WatchOption) (*Watch[T], error) {
	return startWatch[T](ctx, &q.handle, nil, opts)
}

// Watch is a stream of changes, in order for each key. When a node fails it resumes at another, and
// repeats nothing. Only Close may be called while another goroutine uses it.
type Watch[T any] struct{ changeStream }

func startWatch[T any](ctx context.Context, h *handle, key *string, opts []WatchOption) (*Watch[T], error) {
	w := &Watch[T]{changeStream{
		client: h.client, request: &pb.WatchRequest{Universe: h.universe, Scope: h.scope, Kind: h.kind, Name: h.name, Key: key},
	}}
	for _, option := range opts {
		option.applyWatch(w.request)
	}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	if err := w.openWithRetries(nil); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Next waits for the next change. With a DecodeError it returns the change without its value, and
// the watch continues. Any other error is final: the context's, ErrClosed, or the cluster's rejection.
func (w *Watch[T]) Next() (Change[T], error) {
	next, err := w.nextChange()
	if err != nil {
		return Change[T]{}, err
	}
	change := Change[T]{Type: next.Type, Priority: next.Item.GetPriority()}
	if next.Item != nil {
		change.Item, err = decodeItem[T](next.Item)
	}
	return change, err
}

// Changes yields what Next returns, up to its final error. After the watch's Close, it ends without an
// error. Leaving the loop does not close the watch.
func (w *Watch[T]) Changes() iter.Seq2[Change[T], error] {
	return func(yield func(Change[T], error) bool) {
		for more := true; more; {
			change, err := w.Next()
			more = !errors.Is(err, errWatchClosed) && yield(change, err) && w.err == nil
		}
	}
}

// Cursor returns the position just after the last change that Next returned, for After.
func (w *Watch[T]) Cursor() string { return w.request.Cursor }

// Close ends the watch. A loop over Changes then ends, and Next returns an error that matches ErrClosed.
func (w *Watch[T]) Close() { w.cancel(errWatchClosed) }

var errWatchClosed error = watchClosedError{}

// watchClosedError matches ErrClosed, but its message does not say that the client is closed.
type watchClosedError struct{}

func (watchClosedError) Error() string { return "the watch is closed" }
func (watchClosedError) Unwrap() error { return ErrClosed }

// changeStream is the state of a watch across its gRPC streams.
type changeStream struct {
	client *Client
	ctx    context.Context
	cancel context.CancelCauseFunc
	// request has the cursor of the last change that was returned.
	request *pb.WatchRequest

	endpoint     *endpoint
	group        int // The group whose leader is the preferred node.
	stream       pb.Watcher_WatchClient
	cancelStream context.CancelFunc
	pending      []*pb.Change
	err          error
}

func (s *changeStream) nextChange() (*pb.Change, error) {
	for s.err == nil {
		if s.err = s.checkInterrupted(); s.err != nil {
			break
		}
		if len(s.pending) > 0 {
			change := s.pending[0]
			s.pending, s.request.Cursor = s.pending[1:], change.Cursor
			return change, nil
		}
		if failure := s.receiveChanges(); failure != nil {
			s.err = s.openWithRetries(failure)
		}
	}
	s.cancel(s.err)
	return nil, s.err
}

func (s *changeStream) checkInterrupted() error {
	if errors.Is(context.Cause(s.ctx), errWatchClosed) {
		return errWatchClosed
	}
	return checkInterrupted(s.ctx, s.client.closing)
}

func (s *changeStream) receiveChanges() *pb.Error {
	response, err := s.stream.Recv()
	if err != nil {
		return s.handleStreamError(err)
	}
	s.addUnits(response.Units)
	s.pending = response.Changes
	return nil
}

// handleStreamError closes the stream and converts its error. After a retryable error, the next stream goes to
// another node.
func (s *changeStream) handleStreamError(err error) *pb.Error {
	s.cancelStream()
	failure := pb.ErrorFrom(err)
	s.addUnits(failure.Units)
	if failure.Status == pb.Status_InternalError && failure.Cause == pb.Cause_NO_CAUSE {
		failure = convertStreamError(err)
	}
	if failure.Retryable() && s.ctx.Err() == nil {
		s.client.nodes.failOver(s.endpoint, s.group)
	}
	return failure
}

func (s *changeStream) addUnits(units uint32) {
	s.client.nodes.units.Add(int64(units))
	getMeter(s.ctx).addUnits(units)
}

// openWithRetries opens a stream, for the first time or after a failure. A watch that has already started waits
// for a request limit, as it does while a stream lasts.
func (s *changeStream) openWithRetries(failure *pb.Error) error {
	waits := failure != nil || s.client.cfg.OnThrottle == ThrottleWait
	if failure == nil {
		failure = s.openStream()
	}
	for retries := newRetryState(); failure != nil; failure = s.openStream() {
		delay, ok := retries.nextDelay(s.client.cfg.RetryFor, 0)
		switch {
		case waits && failure.Throttled():
			delay, retries = addJitter(2*time.Second), newRetryState()
		case s.checkInterrupted() == nil && (!ok || !failure.Retryable()):
			return newError(failure)
		}
		sleepInterruptibly(s.ctx, s.client.closing, delay)
		if err := s.checkInterrupted(); err != nil {
			return err
		}
	}
	return nil
}

// openStream returns nil once a node has sent STARTED.
func (s *changeStream) openStream() *pb.Error {
	r := request{structure: getStructure(s.request.Kind, s.request), key: s.request.GetKey()}
	r.setRoute(s.client.nodes.routes.Load())
	s.endpoint, s.group = s.client.nodes.selectEndpoint(r.group), r.group
	ctx, cancelStream := s.endpoint.health.deriveContext(s.ctx)
	s.cancelStream = cancelStream
	var err error
	if s.stream, err = pb.NewWatcherClient(s.endpoint.conn).Watch(ctx, s.request.CloneVT()); err != nil {
		return s.handleStreamError(err)
	}
	for len(s.pending) == 0 {
		if failure := s.receiveChanges(); failure != nil {
			return failure
		}
	}
	s.pending, s.request.Cursor = s.pending[1:], s.pending[0].Cursor
	return nil
}
