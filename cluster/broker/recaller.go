package broker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

// recallTimeout is half of how long a limiter waits for the broker.
const recallTimeout = 1500 * time.Millisecond

// recaller calls the nodes' limiters. It waits for an unresponsive node only once: from then on it calls in the
// background, until the node responds again.
type recaller struct {
	peers *wire.Pool
	log   *slog.Logger
	tasks *concurrency.Tasks

	mu sync.Mutex
	// unresponsive has the nodes that let a recall time out, and says whether a probe of each is in progress.
	unresponsive map[string]bool
}

func newRecaller(peers *wire.Pool, log *slog.Logger) *recaller {
	return &recaller{peers: peers, log: log, unresponsive: map[string]bool{}, tasks: concurrency.NewTasks()}
}

func (r *recaller) close() { r.tasks.Close() }

// recallShare returns the report of node, or nil if the call fails or node is unresponsive.
func (r *recaller) recallShare(node string, recall *peerv1.ShareRecall) *peerv1.ShareReport {
	r.mu.Lock()
	probing, hung := r.unresponsive[node]
	if hung && !probing {
		r.unresponsive[node] = true
		// Dropping the report is safe: the ledger continues to count what the node gave up.
		r.tasks.TryGo(func() { r.sendRecall(node, recall) })
	}
	r.mu.Unlock()
	if hung {
		return nil
	}
	return r.sendRecall(node, recall)
}

func (r *recaller) sendRecall(node string, recall *peerv1.ShareRecall) *peerv1.ShareReport {
	conn, err := r.peers.Conn(node)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.tasks.Context(), recallTimeout)
	defer cancel()
	report, err := peerv1.NewLimiterClient(conn).RecallShare(ctx, recall)
	if err != nil {
		r.log.Debug("a node did not return its share of a request quota", "node", node, "error", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if status.Code(err) == codes.DeadlineExceeded {
		r.unresponsive[node] = false
	} else {
		delete(r.unresponsive, node)
	}
	return report
}

// markResponsive makes the next recall from node synchronous again.
func (r *recaller) markResponsive(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unresponsive, node)
}
