package api

import (
	"context"
	"encoding/binary"
	"sync/atomic"

	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memlimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routing"
)

// CallMemory is what one gRPC call or stream, or one REST request, holds of the node's memory account.
type CallMemory struct {
	Account *memlimit.Account
	// Owner is whose share is used: a universe, a negative number for an API key of several universes
	// while the universe is unknown, or 0 for callers without a key.
	Owner  int64
	opened bool
	// wrote is set once a unary or REST call may have changed something.
	wrote atomic.Bool

	Request, response memlimit.Reservation
	// Data stores have a separate limiter, so that their large values do not starve other replies.
	replies, dataReplies replyLimiter
}

// Init binds m to the share of owner in account.
func (m *CallMemory) Init(account *memlimit.Account, owner int64) {
	m.Account = account
	m.Request.Init(account.Requests, owner)
	m.replies.pool, m.dataReplies.pool = account.Fetches, account.Fetches
	m.setOwner(owner)
}

func (m *CallMemory) setOwner(owner int64) {
	const dataStoreBit = 1 << 62
	m.Owner, m.replies.owner, m.dataReplies.owner = owner, owner, owner^dataStoreBit
	m.response.Init(m.Account.Responses, owner)
}

// findOwner returns the CallMemory.Owner of a key, whose secret has this digest.
func findOwner(key *routing.APIKey, digest []byte) int64 {
	if !key.Admin && !key.AllUniverses && len(key.Universes) == 1 {
		return key.Universes[0]
	}
	return -1 - int64(binary.LittleEndian.Uint32(digest))
}

// Open counts the call against the share of owner, in place of any earlier owner. From then on a
// fetched reply keeps its reservation until it is sent. Call it before the first Op starts.
func (m *CallMemory) Open(owner int64) *pb.Error {
	calls := m.Account.Calls
	if !calls.TryAcquire(owner, memlimit.CallBytes) {
		return NewMemoryRejection(calls, "open calls")
	}
	if m.opened {
		calls.Release(m.Owner, memlimit.CallBytes)
	}
	m.setOwner(owner)
	m.opened, m.replies.keepsUnsent, m.dataReplies.keepsUnsent = true, true, true
	return nil
}

// Close releases every reservation of the call.
func (m *CallMemory) Close() {
	if m.opened {
		m.Account.Calls.Release(m.Owner, memlimit.CallBytes)
	}
	m.Request.Close()
	m.response.Close()
	m.replies.close()
	m.dataReplies.close()
}

// ReleaseFetched releases the fetch reservation for bytes of replies, which the account's Responses now count.
func (m *CallMemory) ReleaseFetched(bytes int64) {
	m.replies.releaseUnsent(bytes)
	m.dataReplies.releaseUnsent(bytes)
}

// NewResponseRejection returns the error for a response that does not fit in the owner's share.
func (m *CallMemory) NewResponseRejection() *pb.Error {
	err := NewMemoryRejection(m.Account.Responses, "replies that callers have yet to read")
	err.OutcomeUnknown = m.wrote.Load()
	return err
}

// NewMemoryRejection returns the error for a full share of pool. contents names what pool holds.
func NewMemoryRejection(pool *fair.Pool, contents string) *pb.Error {
	err := pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED,
		"the universe or API key has used its share of this node's memory for %s, which is at most %d MB", contents, pool.Limit()>>20)
	err.Limit = pool.Limit()
	return err
}

// OpenRequest counts an HTTP request against the share of a universe that the caller may use. The
// session then serves that request alone, until CloseRequest.
func (s *Session) OpenRequest(universe int64) *pb.Error {
	s.memory.Request.Init(s.memory.Account.Requests, universe)
	return s.memory.Open(universe)
}

// CloseRequest releases all that OpenRequest, ReserveRequest and ReserveResponse have taken.
func (s *Session) CloseRequest() { s.memory.Close() }

// ReserveRequest waits until it has added bytes to the request's reservation.
func (s *Session) ReserveRequest(ctx context.Context, bytes int64) *pb.Error {
	if !s.memory.Request.Add(ctx, bytes, dispatch.RetryTimeout) {
		return NewMemoryRejection(s.memory.Account.Requests, "requests")
	}
	return nil
}

// ReserveResponse waits until it has added bytes, which include the last reply, to the response's reservation.
func (s *Session) ReserveResponse(ctx context.Context, bytes int64) *pb.Error {
	defer s.memory.ReleaseFetched(bytes)
	if !s.memory.response.Add(ctx, bytes, dispatch.RetryTimeout) {
		return s.memory.NewResponseRejection()
	}
	return nil
}
