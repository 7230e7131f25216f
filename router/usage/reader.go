package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

const (
	// MaxPoints bounds the steps of a query.
	MaxPoints = 1500

	// A node that takes longer to respond is reported as missing.
	liveTimeout    = 2 * time.Second
	historyTimeout = 10 * time.Second
	// A month of constant traffic takes seconds to read.
	longHistoryTimeout = 30 * time.Second
)

// Reader adds up the measurements of all nodes. Each response names the nodes that are missing from it.
type Reader struct {
	nodes func() []string
	pool  *wire.Pool
	now   func() time.Time
}

// NewReader returns a reader that calls nodes through pool, its own node too.
func NewReader(nodes func() []string, pool *wire.Pool, now func() time.Time) *Reader {
	return &Reader{nodes: nodes, pool: pool, now: now}
}

// Query returns the cluster's points.
func (r *Reader) Query(ctx context.Context, query *peerv1.UsageQuery) (points []*peerv1.Point, missing []string, err *pb.Error) {
	if err := r.checkQuery(query); err != nil {
		return nil, nil, err
	}
	if points, missing = r.fetchPoints(ctx, query); query.Live {
		fillSampleGaps(points)
		fillSampleGaps(SelectDataPoints(points))
	}
	return points, missing, nil
}

func (r *Reader) fetchPoints(ctx context.Context, query *peerv1.UsageQuery) (points []*peerv1.Point, missing []string) {
	responses, missing := callAllNodes(ctx, r, selectTimeout(query), peerv1.UsageClient.Query, query)
	sums := newStepAggregator(query)
	for _, series := range responses {
		for _, point := range series.Points {
			sums.addPoint(point)
		}
	}
	return sums.listPoints(), missing
}

func selectTimeout(query *peerv1.UsageQuery) time.Duration {
	switch {
	case query.Live:
		return liveTimeout
	case query.ToMs-query.FromMs > (24 * time.Hour).Milliseconds():
		return longHistoryTimeout
	default:
		return historyTimeout
	}
}

func (r *Reader) checkQuery(query *peerv1.UsageQuery) *pb.Error {
	switch oldest := r.now().Add(-Retention).Truncate(time.Minute); {
	case query.FromMs < oldest.UnixMilli():
		return pb.Invalidf("history is kept for 30 days, so a range cannot start before %s", oldest.UTC().Format(time.RFC3339))
	case query.ToMs <= query.FromMs:
		return pb.Invalidf("a range must end after it starts, but it is from %d to %d ms", query.FromMs, query.ToMs)
	case query.StepMs <= 0 || (query.ToMs-query.FromMs)/query.StepMs > MaxPoints:
		return pb.Invalidf("a range must have 1 to %d steps", MaxPoints)
	}
	return nil
}

// ListMeasured returns the spaces that have history, by universe and scope.
func (r *Reader) ListMeasured(ctx context.Context) (spaces []*peerv1.MeasuredSpace, missing []string) {
	responses, missing := callAllNodes(ctx, r, liveTimeout, peerv1.UsageClient.ListMeasuredSpaces, &peerv1.Ack{})
	bySpace := map[peerv1.Space]*peerv1.MeasuredSpace{}
	for _, list := range responses {
		for _, m := range list.Spaces {
			if known := bySpace[GetSpace(m)]; known != nil {
				mergeMeasured(known, m)
			} else {
				bySpace[GetSpace(m)] = m
			}
		}
	}
	return slices.SortedFunc(maps.Values(bySpace), func(a, b *peerv1.MeasuredSpace) int {
		return cmp.Or(cmp.Compare(a.Universe.GetId(), b.Universe.GetId()), cmp.Compare(a.Scope, b.Scope))
	}), missing
}

func callAllNodes[Q, A any](
	ctx context.Context, r *Reader, timeout time.Duration,
	method func(peerv1.UsageClient, context.Context, *Q, ...grpc.CallOption) (*A, error), request *Q,
) (responses []*A, missing []string) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	nodes := r.nodes()
	byNode := make([]*A, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() {
			if conn, err := r.pool.Conn(node); err == nil {
				byNode[i], _ = method(peerv1.NewUsageClient(conn), ctx, request)
			}
		})
	}
	calls.Wait()
	for i, response := range byNode {
		if response == nil {
			missing = append(missing, nodes[i])
		} else {
			responses = append(responses, response)
		}
	}
	return responses, missing
}
