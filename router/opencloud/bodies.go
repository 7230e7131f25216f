package opencloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/playshard/playshard/node/fair"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

const (
	// copiesPerBody is how many times its length a body counts for in the node's memory account.
	copiesPerBody = 3
	// A body of up to smallBodyBytes is bounded by that account alone.
	smallBodyBytes = 64 << 10

	// Memory stores limit the number of larger bodies.
	maxBodyBytes   = 4 << 20
	maxLargeBodies = 32

	// Data stores limit the total bytes of larger bodies. A value of the maximum size fits in a body even if it is
	// indented, or has every character escaped. A write costs a node several times its body.
	maxDataBodyBytes  = 8 * pb.MaxDataValueBytes
	dataBodyPoolBytes = maxDataBodyBytes
	// dataBodyWaitTimeout bounds a body's wait for pool capacity. The body has not been read yet, so it holds no
	// memory while it waits.
	dataBodyWaitTimeout = 10 * time.Second
	// unknownBodyBytes is what a large body of unknown length reserves first. Few need more.
	unknownBodyBytes = pb.MaxDataValueBytes + smallBodyBytes

	// dataResponsePoolBytes is for values being sent. They are in memory already, and so cannot wait.
	dataResponsePoolBytes = 128 << 20
)

// bodyLimiter bounds the memory that large bodies take. Its limits are one universe's: see package fair.
type bodyLimiter struct {
	pool *fair.Pool
	// A large body reserves at least minBytes, and may have up to limitBytes.
	minBytes, limitBytes int
	tooLargeStatus       pb.Status
	waitTimeout          time.Duration
	// limitDescription names the limit in error messages.
	limitDescription string
}

func newBodyLimiter() *bodyLimiter {
	return &bodyLimiter{
		pool: fair.NewPool(maxLargeBodies * maxBodyBytes), minBytes: maxBodyBytes, limitBytes: maxBodyBytes,
		tooLargeStatus: pb.Status_InvalidRequest, limitDescription: fmt.Sprintf("reading %d bodies", maxLargeBodies),
	}
}

func newDataBodyLimiter() *bodyLimiter {
	return &bodyLimiter{
		pool: fair.NewPool(dataBodyPoolBytes), limitBytes: maxDataBodyBytes, waitTimeout: dataBodyWaitTimeout,
		tooLargeStatus: pb.Status_ValueTooLarge, limitDescription: fmt.Sprintf("holding about %d bytes in bodies", dataBodyPoolBytes),
	}
}

func newDataResponseLimiter() *bodyLimiter {
	return &bodyLimiter{pool: fair.NewPool(dataResponsePoolBytes), limitDescription: fmt.Sprintf("sending about %d bytes in values", dataResponsePoolBytes)}
}

// reservation is one request's share of a bodyLimiter. Call releaseBytes when done, also after an error.
type reservation struct {
	limiter  *bodyLimiter
	universe int64
	bytes    int
	// session, if set, counts what readBody returns in the node's memory account.
	session       *api.Session
	reservedBytes int
}

// reserveNodeMemory extends the request's share of the node's memory account to a body of size bytes.
func (c *reservation) reserveNodeMemory(ctx context.Context, size int) *pb.Error {
	missing := size - c.reservedBytes
	if c.session == nil || missing <= 0 {
		return nil
	}
	c.reservedBytes = size
	return c.session.ReserveRequest(ctx, copiesPerBody*int64(missing))
}

// growTo extends the reservation to a body of size bytes.
func (c *reservation) growTo(ctx context.Context, size int) *pb.Error {
	if size <= max(c.bytes, smallBodyBytes) {
		return nil
	}
	size = max(size, c.limiter.minBytes)
	if !c.acquireBytes(ctx, int64(size-c.bytes)) {
		return pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED,
			"universe %d has used up its share of this node's limit on %s of more than %d bytes; try again", c.universe, c.limiter.limitDescription, smallBodyBytes)
	}
	c.bytes = size
	return nil
}

// acquireBytes waits only for a reservation's first bytes. Otherwise two reservations could deadlock.
func (c *reservation) acquireBytes(ctx context.Context, bytes int64) bool {
	if c.bytes > 0 || c.limiter.waitTimeout == 0 {
		return c.limiter.pool.TryAcquire(c.universe, bytes)
	}
	ctx, cancel := context.WithTimeout(ctx, c.limiter.waitTimeout)
	defer cancel()
	return c.limiter.pool.Acquire(ctx, c.universe, bytes) == nil
}

func (c *reservation) releaseBytes() {
	if c.bytes > 0 {
		c.limiter.pool.Release(c.universe, int64(c.bytes))
		c.bytes = 0
	}
}

// readBody returns the body of r. For an unknown length, it grows the reservation as the body arrives.
func (c *reservation) readBody(r *http.Request) ([]byte, *pb.Error) {
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > int64(c.limiter.limitBytes):
		return nil, c.limiter.newSizeError()
	case r.Method == http.MethodGet:
		return nil, c.limiter.discardBody(r.Body)
	}
	if err := c.reserveNodeMemory(r.Context(), int(r.ContentLength)); err != nil {
		return nil, err
	}
	var buf bytes.Buffer
	for size := smallBodyBytes; ; {
		buf.Grow(max(min(int(r.ContentLength), size)-buf.Len(), 0) + bytes.MinRead)
		if complete, err := readUpTo(&buf, r.Body, size); complete || err != nil {
			return buf.Bytes(), err
		}
		switch {
		case size == c.limiter.limitBytes:
			return nil, c.limiter.newSizeError()
		case r.ContentLength > int64(size):
			size = int(r.ContentLength)
		default:
			size = min(max(2*size, unknownBodyBytes), c.limiter.limitBytes)
		}
		if err := c.reserveNodeMemory(r.Context(), size); err != nil {
			return nil, err
		}
		if err := c.growTo(r.Context(), size); err != nil {
			return nil, err
		}
	}
}

// readUpTo adds to buf until the body ends or buf holds more than limit bytes.
func readUpTo(buf *bytes.Buffer, body io.Reader, limit int) (complete bool, _ *pb.Error) {
	_, err := buf.ReadFrom(io.LimitReader(body, int64(limit+1-buf.Len())))
	return buf.Len() <= limit, convertReadError(err)
}

// discardBody discards a GET's body, so that a waiting read holds no memory for it. It must still be
// read, because net/http notices only after that whether the client has disconnected.
func (b *bodyLimiter) discardBody(body io.Reader) *pb.Error {
	n, err := io.Copy(io.Discard, io.LimitReader(body, int64(b.limitBytes)+1))
	if n > int64(b.limitBytes) {
		return b.newSizeError()
	}
	return convertReadError(err)
}

func convertReadError(err error) *pb.Error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return pb.Invalidf("the body did not arrive within %s", readTimeout)
	case err != nil:
		return pb.Invalidf("cannot read the body: %v", err)
	}
	return nil
}

func (b *bodyLimiter) newSizeError() *pb.Error {
	return pb.Errorf(b.tooLargeStatus, pb.Cause_NO_CAUSE, "the body is larger than the limit of %d bytes", b.limitBytes)
}
