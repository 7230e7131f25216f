package limit

import (
	"math"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// exhaustionLifetime is how long a node caches the broker's response that a budget is exhausted, so that
	// throttled traffic sends at most ten requests a second.
	exhaustionLifetime = 100 * time.Millisecond
	// maxClockSkew is the difference between the injected clock and the real one above which the injected clock
	// counts as stepped.
	maxClockSkew = 500 * time.Microsecond
)

// budget is this node's state of a limit that spans nodes. space.mu guards it.
type budget struct {
	space *space
	// hashMapName or data identifies the budget. The universe's quota has neither.
	hashMapName string
	data        pb.DataBudget
	limit       int64 // As of the last call.
	window      window

	// share bounds window.total until expiresAt. A new share is fetched in the background at renewAt, or when
	// window.total >= refillThreshold.
	share              int64
	expiresAt, renewAt time.Duration
	refillThreshold    int64
	// reportedUnits is the largest window.total that the broker has accounted for.
	reportedUnits int64
	remote        remoteUsage
	exhaustion    exhaustionTime
	// contendedUntil is windowLength after the budget was last exhausted. Until then all use needs a share.
	contendedUntil time.Duration

	// fetching is set while a goroutine fetches a share, and pendingLease while its request is outstanding.
	fetching     bool
	pendingLease *pendingLease
	waiters      []*waiter
}

// remoteUsage is the other nodes' usage, as reported with the last share.
type remoteUsage struct {
	usedUnits             int64
	receivedAt, releaseAt time.Duration
}

// exhaustionTime is when the broker found a budget exhausted, by the injected clock and by the real one.
type exhaustionTime struct {
	at, realAt time.Time
}

// isCurrent reports whether less than exhaustionLifetime of real time has elapsed, and the injected clock has not
// been stepped.
func (r exhaustionTime) isCurrent(now func() time.Time) bool {
	if r.realAt.IsZero() {
		return false
	}
	elapsed, realElapsed := now().Sub(r.at), time.Since(r.realAt)
	return realElapsed < exhaustionLifetime && (elapsed == 0 || (elapsed-realElapsed).Abs() < maxClockSkew)
}

// refreshState expires old units and an expired share, and applies the current limit.
func (b *budget) refreshState(limit int64) {
	b.window.expireEntries(b.space.now)
	if limit < b.limit || b.space.now >= b.expiresAt {
		b.share = 0
	}
	if limit != b.limit {
		b.limit, b.exhaustion = limit, exhaustionTime{}
	}
}

// getUnleasedUnits returns the largest window.total that needs no share.
func (b *budget) getUnleasedUnits() int64 {
	if b.hashMapName == "" || b.space.now < b.contendedUntil {
		return 0
	}
	return b.space.getUnleasedUnits(b.limit)
}

func (b *budget) checkUnits(limit, units int64) decision {
	b.refreshState(limit)
	requiredUnits := b.window.total + units
	if requiredUnits <= b.share || requiredUnits <= b.getUnleasedUnits() {
		return decision{}
	}
	l, now := b.space.limiter, b.space.now
	result := decision{cause: pb.Cause_STRUCTURE_UNITS, data: b.data, limit: limit}
	if b.hashMapName == "" {
		result.cause = pb.Cause_UNIVERSE_UNITS
	}
	switch {
	case requiredUnits > limit && b.getUnleasedUnits() == 0: // Otherwise the other nodes must first learn that the budget is contended.
		result.retryDelay = b.window.computeReleaseDelay(now, requiredUnits-limit)
	case l.brokerUnreachable.Load():
		excessUnits := requiredUnits - limit/l.nodeCount.Load()
		if excessUnits <= 0 {
			return decision{}
		}
		result.retryDelay, result.brokerUnreachable = b.window.computeReleaseDelay(now, excessUnits), l.nodeCount.Load() > 1
	case b.exhaustion.isCurrent(l.cfg.Now):
		result.retryDelay = max(b.estimateReleaseDelay(), exhaustionLifetime)
	default:
		return decision{needsShare: b}
	}
	return result
}

// spendUnits must follow refreshState or checkUnits, under one hold of the lock.
func (b *budget) spendUnits(units int64) {
	b.window.addUnits(b.space.now, units)
	b.prefetchShare()
}

// prefetchShare requests a share before it is needed, so that steady traffic does not wait for the broker.
func (b *budget) prefetchShare() {
	due := b.space.now >= b.renewAt || b.window.total >= b.refillThreshold
	if due && !b.fetching && b.window.total >= b.getUnleasedUnits()/2 {
		b.startShareFetch()
	}
}

// buildShareRequest trims the share and returns the request for the next one.
func (b *budget) buildShareRequest() *peerv1.ShareRequest {
	var need int64
	for _, w := range b.waiters {
		if !w.finished {
			need += w.charge.getBudgetAmount(b.data)
		}
	}
	return &peerv1.ShareRequest{
		Budget:      &peerv1.Budget{Universe: b.space.id.Universe, Scope: b.space.id.Scope, HashMap: b.hashMapName, Data: b.data},
		Node:        b.space.limiter.cfg.Node,
		Report:      b.trimAndReportShare(peerv1.MaxSpare(b.limit)),
		Limit:       b.limit,
		NeededUnits: need,
	}
}

// trimAndReportShare limits the share to window.total + spare, and returns the report for the broker.
func (b *budget) trimAndReportShare(spare int64) *peerv1.ShareReport {
	b.refreshState(b.limit)
	l, used := b.space.limiter, b.window.total
	b.share = min(b.share, used+spare)
	return &peerv1.ShareReport{
		RunId:     l.runID,
		Serial:    l.serial.Add(1),
		Used:      used,
		Reserved:  max(b.share, used),
		FreesInMs: roundUpToMs(b.window.computeReleaseDelay(b.space.now, 1)),
	}
}

// acceptShare installs share, which is the response to pending.
func (b *budget) acceptShare(pending *pendingLease, share *peerv1.Share) {
	now := b.space.now
	b.reportedUnits = max(share.Units, pending.request.Report.Reserved)
	b.remote = remoteUsage{share.UsedElsewhere, now, now + time.Duration(share.FreesInMs)*time.Millisecond}
	if share.Term < pending.recalledInTerm || b.limit < pending.request.Limit {
		return
	}
	b.share, b.expiresAt, b.renewAt = share.Units, pending.sentAt+peerv1.ShareTTL, pending.sentAt+peerv1.ShareTTL/2
	b.refillThreshold = math.MaxInt64
	if spare := share.Units - b.window.total - pending.request.NeededUnits; spare > 1 {
		b.refillThreshold = share.Units - spare/2
	}
	b.exhaustion = exhaustionTime{}
	if share.Exhausted && b.limit == pending.request.Limit {
		b.exhaustion = exhaustionTime{b.space.limiter.cfg.Now(), time.Now()}
		b.contendedUntil = now + windowLength
	}
}

// recallShare releases the unused part of the share.
func (b *budget) recallShare(recall *peerv1.ShareRecall) *peerv1.ShareReport {
	if b.pendingLease != nil {
		b.pendingLease.recalledInTerm = max(b.pendingLease.recalledInTerm, recall.Term)
	}
	if recall.NearlyExhausted {
		b.contendedUntil = b.space.now + windowLength
		b.refillThreshold = math.MaxInt64 // Request only what calls need.
	}
	report := b.trimAndReportShare(0)
	b.reportedUnits = report.Reserved
	return report
}

// estimateRemaining returns the units that all nodes together have left, and the delay until the oldest units
// expire.
func (b *budget) estimateRemaining(limit int64) (units int64, resetIn time.Duration) {
	b.refreshState(limit)
	b.prefetchShare()
	used := b.estimateUsedUnits()
	if used == 0 {
		return limit, 0
	}
	return max(limit-used, 0), b.estimateReleaseDelay()
}

// estimateUsedUnits returns the usage of all nodes.
func (b *budget) estimateUsedUnits() int64 {
	if b.space.now-b.remote.receivedAt >= windowLength {
		return b.window.total
	}
	return b.window.total + b.remote.usedUnits
}

// estimateReleaseDelay returns the delay until the oldest units of any node expire.
func (b *budget) estimateReleaseDelay() time.Duration {
	localDelay := b.window.computeReleaseDelay(b.space.now, 1)
	if b.estimateUsedUnits() == b.window.total {
		return localDelay
	}
	return min(localDelay, max(b.remote.releaseAt-b.space.now, 0))
}

// sweepExpired frees expired entries, reports usage that no share covered (after an overshoot or a broker outage),
// and returns whether the budget can be deleted.
func (b *budget) sweepExpired() (idle bool) {
	b.refreshState(b.limit)
	b.window.entries.shrinkBuffer()
	if b.window.total > max(b.reportedUnits, b.getUnleasedUnits()) {
		b.startShareFetch()
	}
	return b.estimateUsedUnits() == 0 && b.share == 0 && !b.fetching && b.space.now >= b.contendedUntil
}
