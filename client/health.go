package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/proto/wire"
)

// healthCheckInterval is the time between two health checks of a node that serves a watch.
const healthCheckInterval = time.Second

// healthContext cancels an endpoint's watch streams when the endpoint is marked down.
type healthContext struct {
	watchCount atomic.Int64
	watchAdded chan struct{}

	mu     sync.Mutex
	ctx    context.Context // Nil until the first watch.
	cancel context.CancelFunc
}

func newHealthContext() *healthContext { return &healthContext{watchAdded: make(chan struct{}, 1)} }

// deriveContext returns a context for a watch's stream, which cancelWatches also ends.
func (s *healthContext) deriveContext(ctx context.Context) (context.Context, context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx == nil {
		s.ctx, s.cancel = context.WithCancel(context.Background())
	}
	s.watchCount.Add(1)
	notifyChannel(s.watchAdded)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.ctx, cancel)
	context.AfterFunc(ctx, func() {
		stop()
		s.watchCount.Add(-1)
	})
	return ctx, cancel
}

func (s *healthContext) cancelWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx != nil {
		s.cancel()
		s.ctx = nil
	}
}

// runHealthChecks checks the node while it serves a watch, because a watch cannot distinguish a paused node from
// an unchanged key. It returns when the endpoint closes.
func (e *endpoint) runHealthChecks() {
	for e.ctx.Err() == nil {
		if e.health.watchCount.Load() == 0 {
			waitForChannel(e.ctx, e.health.watchAdded)
		}
		if waitForChannel(e.ctx, time.After(healthCheckInterval)); wire.IsUnresponsive(e.ctx, e.conn) {
			e.markDown()
		}
	}
}
