package client

import (
	"context"
	"errors"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxServerRetryTime is longer than a node retries a call that it cannot serve. A read that lasted longer was
// waiting for items, so its failure starts a new outage.
const maxServerRetryTime = 15 * time.Second

// queueWait tracks a queue read's wait time across attempts.
type queueWait struct {
	totalMs           int64
	startedAt, sentAt time.Time
}

// wasWaiting reports whether the attempt that has just failed was waiting for items. That time does not
// count toward Config.RetryFor.
func (w *queueWait) wasWaiting(r retryState) bool {
	return w.totalMs != 0 && (!r.hasFailed() || time.Since(w.sentAt) > maxServerRetryTime)
}

// readQueue sends a queue read. If the caller does not get the response, it abandons the read in
// the background, so that no item stays hidden for a reader that has returned.
func (c *Client) readQueue(ctx context.Context, r *request) (*pb.Reply, error) {
	if !c.beginBackgroundTask() {
		return nil, ErrClosed
	}
	defer c.backgroundTasks.Done()
	d := retryingCall{client: c, request: *r, closing: c.closing, wait: queueWait{totalMs: r.read.WaitMs, startedAt: time.Now()}}
	d.beginWrite()
	reply, err := d.sendWithRetries(ctx)
	if err == nil || !d.outcomeUnknown {
		r.read.WaitMs = d.wait.totalMs
		c.ids.End(d.currentID)
		return reply, err
	}
	queue, id := r.structure, d.currentID
	c.backgroundTasks.Go(func() {
		defer c.ids.End(id)
		c.abandonRead(queue, c.buildWriteID(id))
	})
	return nil, err
}

// beginBackgroundTask adds to the work that Close waits for, unless the client is closing.
func (c *Client) beginBackgroundTask() bool {
	c.backgroundMu.Lock()
	defer c.backgroundMu.Unlock()
	if isClosed(c.closing) {
		return false
	}
	c.backgroundTasks.Add(1)
	return true
}

// prepareRead updates the timestamp and the remaining wait of a waiting read before each attempt, since the read
// may outlast WriteRetention.
func (d *retryingCall) prepareRead() {
	w := &d.wait
	if w.totalMs == 0 {
		return
	}
	w.sentAt = time.Now()
	d.read.WriteId.FirstAttemptMs = d.client.nodes.clock.estimateNowMs()
	if w.totalMs > 0 {
		d.read.WaitMs = max(0, w.totalMs-w.sentAt.Sub(w.startedAt).Milliseconds())
	}
}

// abandonRead makes the items of the read id visible again. It ignores failures: the items then reappear when
// their invisibility ends.
func (c *Client) abandonRead(queue structure, id *pb.WriteId) {
	var r request
	r.setCall(&pb.Call{Request: &pb.Call_QueueAbandon{QueueAbandon: &pb.AbandonRequest{
		Universe: queue.universe, Scope: queue.scope, Name: queue.name, WriteId: id,
	}}})
	r.setRoute(c.nodes.routes.Load())
	d := retryingCall{client: c, request: r}
	_, err := d.sendWithRetries(c.cleanup)
	if e, ok := errors.AsType[*Error](err); ok && e.Cause == pb.Cause_STALE_WRITE {
		// The estimate of the cluster time was stale after a long wait. This reply has updated it.
		id.FirstAttemptMs = c.nodes.clock.estimateNowMs()
		_, _ = d.sendWithRetries(c.cleanup)
	}
}
