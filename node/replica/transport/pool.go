package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// idleTimeout is how long an unused connection stays open. Nothing else closes those to a node that has left.
	idleTimeout = 5 * time.Minute
	// A dial may take dialTimeout. Another one to the same node starts only after dialInterval.
	dialTimeout  = 5 * time.Second
	dialInterval = time.Second
)

// pool gives each RPC exclusive use of a connection. That is much cheaper than a unary call, and an append
// does not block a heartbeat. A pooledConn is owned by the caller of acquireConn until releaseConn
// succeeds, and then by the pool. An owner that does not release it must stop its deadline and cancel it.
//
// A dial outlives the RPC that starts it, and few run at once. If each RPC had its own, then on a busy machine the
// TLS handshakes of one election would delay each other beyond its timeout, and so would those of every later one.
type pool struct {
	ctx  context.Context // Closes every connection.
	dial dialFunc

	mu         sync.Mutex
	idle       map[string][]*pooledConn // By node.
	dialing    map[string]time.Time     // When the latest dial to each node started, until it succeeds.
	dialErrors map[string]error         // Of the latest dial to each node that has ended.
	changed    concurrency.Broadcast    // A connection has become idle, or the next dial may start.
	replyCount uint64                   // A logical clock: the number of replies so far.
}

type pooledConn struct {
	ctx            context.Context
	cancel         context.CancelFunc
	deadline       *time.Timer // Cancels the connection when its RPC is overdue, or it has been idle for too long.
	roundTrip      roundTripper
	lastReplyCount uint64 // The pool's replyCount at its last reply.
}

func newPool(ctx context.Context, dial dialFunc) *pool {
	return &pool{ctx: ctx, dial: dial, idle: map[string][]*pooledConn{}, dialing: map[string]time.Time{}, dialErrors: map[string]error{}}
}

// sendRequest sends request and returns the reply. The timeout applies to the wait for a connection, and again to the reply.
func (p *pool) sendRequest(ctx context.Context, node string, request *peerv1.RaftRequest, timeout time.Duration) (*peerv1.RaftReply, error) {
	conn, replyCountAtStart, err := p.acquireConn(ctx, node, timeout)
	if err != nil {
		return nil, err
	}
	detach := context.AfterFunc(ctx, conn.cancel)
	reply, err := conn.roundTrip(request)
	uncancelled := detach()
	if err == nil && uncancelled && p.releaseConn(node, conn) {
		return reply, nil
	}
	conn.deadline.Stop()
	conn.cancel()
	if err != nil && uncancelled {
		// The node may be down. If only one of its replicas is slow, the other connections have had replies
		// since this RPC began.
		p.closeIdleConns(node, func(idle *pooledConn) bool { return idle.lastReplyCount <= replyCountAtStart })
	}
	return reply, err
}

// acquireConn waits up to timeout for a connection, which is cancelled after a further timeout. It also returns the current replyCount.
func (p *pool) acquireConn(ctx context.Context, node string, timeout time.Duration) (conn *pooledConn, replyCount uint64, _ error) {
	for deadline, remaining := time.Now().Add(timeout), timeout; remaining > 0; remaining = time.Until(deadline) {
		p.mu.Lock()
		if conn, replyCount = p.takeIdleConn(node, timeout), p.replyCount; conn != nil {
			p.mu.Unlock()
			return conn, replyCount, nil
		}
		if time.Since(p.dialing[node]) >= dialInterval {
			p.dialing[node] = time.Now()
			go p.dialConn(node, p.dialing[node])
		}
		changed, untilNextDial := p.changed.Next(), dialInterval-time.Since(p.dialing[node])
		p.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(min(remaining, untilNextDial)):
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return nil, 0, errors.Join(fmt.Errorf("no connection to node %s within %s", node, timeout), p.dialErrors[node])
}

// takeIdleConn requires mu.
func (p *pool) takeIdleConn(node string, timeout time.Duration) (conn *pooledConn) {
	for idle := p.idle[node]; len(idle) > 0; {
		conn, idle = idle[len(idle)-1], idle[:len(idle)-1]
		if p.idle[node] = idle; conn.deadline.Reset(timeout) {
			return conn
		}
	}
	return nil
}

// dialConn adds an idle connection, unless the dial fails. After a failure the next dial still waits for dialInterval.
func (p *pool) dialConn(node string, startedAt time.Time) {
	conn := new(pooledConn)
	conn.ctx, conn.cancel = context.WithCancel(p.ctx)
	conn.deadline = time.AfterFunc(dialTimeout, func() {
		conn.cancel()
		p.closeIdleConns(node, func(idle *pooledConn) bool { return idle == conn })
	})
	var err error
	conn.roundTrip, err = p.dial(conn.ctx, node)
	isIdle := err == nil && p.releaseConn(node, conn)
	if !isIdle {
		conn.deadline.Stop()
		conn.cancel()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dialErrors[node] = err; isIdle && p.dialing[node].Equal(startedAt) {
		delete(p.dialing, node)
		p.changed.Notify()
	}
}

// releaseConn reports false if the connection's deadline has passed.
func (p *pool) releaseConn(node string, conn *pooledConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !conn.deadline.Reset(idleTimeout) {
		return false
	}
	p.replyCount++
	conn.lastReplyCount, p.idle[node] = p.replyCount, append(p.idle[node], conn)
	p.changed.Notify()
	return true
}

func (p *pool) closeIdleConns(node string, shouldClose func(*pooledConn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[node] = slices.DeleteFunc(p.idle[node], func(conn *pooledConn) bool {
		if !shouldClose(conn) {
			return false
		}
		conn.deadline.Stop()
		conn.cancel()
		return true
	})
	if len(p.idle[node]) == 0 {
		delete(p.idle, node)
	}
}
