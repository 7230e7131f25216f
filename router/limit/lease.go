package limit

import (
	"context"
	"time"

	"google.golang.org/grpc/status"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// brokerTimeout is how long calls wait for the broker before the node falls back to an equal share. It covers
	// an election, or the broker's own timeout for an unresponsive node.
	brokerTimeout = 3 * time.Second
	retryDelay    = 100 * time.Millisecond
)

// pendingLease is an outstanding request for a share.
type pendingLease struct {
	request *peerv1.ShareRequest
	sentAt  time.Duration
	// recalledInTerm is the latest term whose broker has counted this node without this request.
	recalledInTerm uint64
	done           chan struct{}
}

// startShareFetch starts fetchShare, unless it is running, or the broker is unreachable and no call waits.
func (b *budget) startShareFetch() {
	if l := b.space.limiter; !b.fetching && (len(b.waiters) > 0 || !l.brokerUnreachable.Load()) {
		b.fetching = true
		l.tasks.TryGo(b.fetchShare)
	}
}

// fetchShare requests a share until brokerTimeout. The first fetch that times out sets brokerUnreachable and
// retries until the broker responds; later ones return.
func (b *budget) fetchShare() {
	l := b.space.limiter
	err := b.requestShareWithRetry(brokerTimeout)
	if err == nil || l.tasks.Context().Err() != nil {
		return
	}
	first := l.brokerUnreachable.CompareAndSwap(false, true)
	b.space.lock()
	b.fetching = first
	b.serveWaiters()
	b.space.mu.Unlock()
	if !first {
		return
	}
	l.cfg.Logger.Warn("the coordinator is unreachable; admitting an equal share of each request quota", "error", err)
	for l.tasks.Context().Err() == nil {
		if b.requestShareWithRetry(brokerTimeout) == nil {
			l.brokerUnreachable.Store(false)
			l.sweepSpaces() // Reports the units that were admitted during the outage.
			l.cfg.Logger.Info("the coordinator is dividing request quotas again")
			return
		}
	}
}

func (b *budget) requestShareWithRetry(timeout time.Duration) error {
	l := b.space.limiter
	ctx, cancel := context.WithTimeout(l.tasks.Context(), timeout)
	defer cancel()
	for {
		err := b.requestShare(ctx)
		if err == nil || !concurrency.Sleep(l.tasks.Context(), retryDelay) || ctx.Err() != nil {
			return err
		}
	}
}

// requestShare sends one request. A successful response ends the fetch.
func (b *budget) requestShare(ctx context.Context) error {
	s := b.space
	s.lock()
	pending := &pendingLease{request: b.buildShareRequest(), sentAt: s.now, done: make(chan struct{})}
	b.pendingLease = pending
	s.mu.Unlock()

	share, err := s.limiter.broker.RequestShare(ctx, pending.request)

	s.lock()
	defer s.mu.Unlock()
	b.pendingLease = nil
	close(pending.done)
	if err != nil {
		return err
	}
	b.acceptShare(pending, share)
	b.fetching = false
	b.serveWaiters() // Under the same lock, so that no recall takes the share before they have used it.
	return nil
}

// serveWaiters checks every waiter with the newest waiter's rules. A change of limit invalidates a share, so
// waiters with different rules would invalidate each other's shares forever.
func (b *budget) serveWaiters() {
	waiters := b.waiters
	b.waiters = nil
	for _, w := range waiters {
		w.charge.Rules = waiters[len(waiters)-1].charge.Rules
		b.space.serveWaiter(w)
	}
}

// peerService implements the Limiter peer RPCs.
type peerService struct {
	peerv1.UnimplementedLimiterServer
	limiter *Limiter
}

func (p peerService) RecallShare(ctx context.Context, recall *peerv1.ShareRecall) (*peerv1.ShareReport, error) {
	for {
		report, granted := p.limiter.recallShare(recall)
		if granted == nil {
			return report, nil
		}
		select {
		case <-granted.done:
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
}

// recallShare returns the report for recall. If recall arrived before the share that it refers to, recallShare
// returns that pending lease instead.
func (l *Limiter) recallShare(recall *peerv1.ShareRecall) (*peerv1.ShareReport, *pendingLease) {
	name := recall.GetBudget()
	s := l.lockSpace(peerv1.Space{Universe: name.GetUniverse(), Scope: name.GetScope()})
	defer s.mu.Unlock()
	b := s.getBudget(budgetKey{isHashMap: name.GetHashMap() != "", hashMapName: name.GetHashMap(), data: name.GetData()})
	if b.pendingLease != nil && b.pendingLease.request.Report.Serial == recall.GrantedSerial {
		return nil, b.pendingLease
	}
	return b.recallShare(recall), nil
}
