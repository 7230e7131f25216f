package coordinator

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

const (
	// A call searches for a leader for retryHeartbeatTimeouts, which covers two failovers, and at least for minRetryTimeout.
	retryHeartbeatTimeouts = 8
	minRetryTimeout        = 5 * time.Second
	retryDelay             = 50 * time.Millisecond
	// attemptTimeout is above the longest that a leader waits for nodes and groups in one call.
	attemptTimeout = 15 * time.Second
	// A call that has taken watchInterval begins to check that its node is still alive.
	watchInterval = 250 * time.Millisecond
	probeTimeout  = 750 * time.Millisecond
)

// Remote is a connection to whichever node leads the coordinator. It carries unary calls of the
// Control, Coordinator and Broker services, and is safe for concurrent use.
//
// It sends a call again only if nothing was done, or if the method is declared idempotent.
// Otherwise a lost response becomes a pb.Error with OutcomeUnknown.
type Remote struct {
	nodes        func() []string
	pool         *wire.Pool
	retryTimeout time.Duration
	leader       atomic.Value    // The name of the node that is thought to lead; empty after a failure.
	ctx          context.Context // Close cancels it.
	cancel       context.CancelFunc
}

// NewRemote returns a Remote that looks for the leader among nodes, which it reaches through pool.
// heartbeatTimeout is raft's.
func NewRemote(nodes func() []string, pool *wire.Pool, heartbeatTimeout time.Duration) *Remote {
	ctx, cancel := context.WithCancel(context.Background())
	retryTimeout := max(minRetryTimeout, retryHeartbeatTimeouts*heartbeatTimeout)
	return &Remote{nodes: nodes, pool: pool, retryTimeout: retryTimeout, ctx: ctx, cancel: cancel}
}

// Close cancels the calls in progress, and fails later ones. It leaves the pool open.
func (r *Remote) Close() { r.cancel() }

// NewStream always fails, because the coordinator has no streaming method.
func (r *Remote) NewStream(_ context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Errorf(codes.Unimplemented, "the coordinator does not serve the stream %s", method)
}

// Invoke makes a call on the leader. It returns the leader's errors unchanged.
func (r *Remote) Invoke(ctx context.Context, method string, req, reply any, opts ...grpc.CallOption) error {
	if r.ctx.Err() != nil {
		return newNoResponseError(method, nil)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	call := func(ctx context.Context, conn *grpc.ClientConn) error {
		var reached peer.Peer // gRPC fills it in only if the call got as far as a connection.
		err := conn.Invoke(ctx, method, req, reply, append(slices.Clip(opts), grpc.Peer(&reached))...)
		if reached.Addr == nil && isOutcomeUnknown(err) {
			return peerv1.NewNotLeaderError("")
		}
		return err
	}
	repeatable := getIdempotencyLevel(method) != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	// A call that cannot be repeated goes only to a leader that has just responded to a probe. RequestShare is too
	// frequent for that, and its caller copes with a lost response.
	probeFirst := !repeatable && method != peerv1.Broker_RequestShare_FullMethodName
	var unknownOutcomeErr error // Why an attempt has no known outcome.
	for attempt, deadline := 0, time.Now().Add(r.retryTimeout); ; attempt++ {
		if node := r.selectNode(ctx, probeFirst); node != "" {
			err := r.callNode(ctx, node, call)
			if hint, redirected := peerv1.GetLeaderHint(err); redirected {
				r.leader.Store(hint)
			} else if isOutcomeUnknown(err) {
				r.leader.Store("")
				unknownOutcomeErr = err
			} else {
				return err
			}
		}
		if (unknownOutcomeErr != nil && !repeatable) || ctx.Err() != nil || time.Now().After(deadline) {
			return newNoResponseError(method, unknownOutcomeErr)
		}
		if attempt > 0 {
			concurrency.Sleep(ctx, retryDelay)
		}
	}
}

// selectNode returns the node to try, or "".
func (r *Remote) selectNode(ctx context.Context, probeFirst bool) string {
	node, _ := r.leader.Load().(string)
	if node == "" || probeFirst {
		node = r.findLeader(ctx)
		r.leader.Store(node)
	}
	return node
}

// isOutcomeUnknown reports whether err leaves it unknown whether the leader executed the call.
func isOutcomeUnknown(err error) bool {
	if err == nil {
		return false
	}
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if rejection, ok := detail.(*pb.Error); ok {
			return rejection.OutcomeUnknown
		}
	}
	code := s.Code()
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled
}

// newNoResponseError returns the error of a call that is no longer retried. unknownOutcomeErr is nil if no leader
// received the call.
func newNoResponseError(method string, unknownOutcomeErr error) *pb.Error {
	if unknownOutcomeErr == nil || getIdempotencyLevel(method) == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
		return pb.Unavailablef("the coordinator has no leader that can be reached; it needs a majority of its replicas")
	}
	if rejection := pb.ErrorFrom(unknownOutcomeErr); rejection.OutcomeUnknown {
		return rejection
	}
	return newOutcomeUnknownError(status.Convert(unknownOutcomeErr).Message())
}

// callNode makes a call on one node. A slow call is left to run unless another node has taken over from one that
// no longer responds, as when a process is paused.
func (r *Remote) callNode(ctx context.Context, node string, call func(context.Context, *grpc.ClientConn) error) error {
	conn, err := r.pool.Conn(node)
	if err != nil {
		return peerv1.NewNotLeaderError("")
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	watched := make(chan struct{})
	watch := time.AfterFunc(watchInterval, func() {
		defer close(watched)
		for ctx.Err() == nil && !r.isReplaced(ctx, node) {
			concurrency.Sleep(ctx, watchInterval)
		}
		cancel()
	})
	err = call(ctx, conn)
	cancel()
	if !watch.Stop() {
		<-watched
	}
	return err
}

func (r *Remote) isReplaced(ctx context.Context, node string) bool {
	err := r.probeNode(ctx, node)
	if _, redirected := peerv1.GetLeaderHint(err); err == nil || redirected {
		return false
	}
	leader := r.findLeader(ctx)
	return leader != "" && leader != node
}

// findLeader probes all nodes concurrently, so that a dead one causes no delay. It returns the first that reports
// that it leads, or "".
func (r *Remote) findLeader(ctx context.Context) (leader string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first sync.Once
	var wg sync.WaitGroup
	for _, node := range r.nodes() {
		wg.Go(func() {
			if r.probeNode(ctx, node) == nil {
				first.Do(func() { leader = node })
				cancel()
			}
		})
	}
	wg.Wait()
	return leader
}

func (r *Remote) probeNode(ctx context.Context, node string) error {
	conn, err := r.pool.Conn(node)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err = peerv1.NewCoordinatorClient(conn).Probe(ctx, &peerv1.Ack{})
	return err
}

// getIdempotencyLevel returns what the .proto file declares for a method such as "/package.Service/Method".
func getIdempotencyLevel(method string) descriptorpb.MethodOptions_IdempotencyLevel {
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel()
}
