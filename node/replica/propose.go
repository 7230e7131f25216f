package replica

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"
)

const (
	// MaxEntryBytes fits a value of 4 MiB and all that goes with it. The peer server must accept messages
	// of this size and a little more.
	MaxEntryBytes = 6 << 20

	// maxInFlightBytes bounds the entries that have been proposed and have no outcome yet.
	maxInFlightBytes = 8 << 20
	// An entry counts as at least minProposalBytes, which bounds their number.
	minProposalBytes = 8 << 10
	// enqueueTimeouts is how many heartbeat timeouts a proposal waits for capacity, and then for raft.
	enqueueTimeouts = 10
)

var errNoCapacity = fmt.Errorf("%w: it is stopping, or earlier entries are stuck", ErrNotLeader)

// Proposal is an entry in flight through the log.
type Proposal struct{ p *proposal }

type proposal struct {
	future raft.ApplyFuture
	bytes  int64
	lease  Lease // What the proposal acquires if it commits.

	done   sync.WaitGroup
	result any
	err    error
}

// Wait returns what Machine.Apply returned for the entry. After ErrNotLeader or ErrTooLarge the entry
// is certainly not in the log; after ErrInterrupted it may yet be applied.
func (p Proposal) Wait() (any, error) {
	p.p.done.Wait()
	return p.p.result, p.p.err
}

// Propose appends an entry, which the caller must not change afterwards. Entries are applied in the
// order of the calls. It waits, for a bounded time, while 8 MB are in flight.
func (r *Replica) Propose(entry []byte) Proposal {
	in := r.current.Load()
	bytes := int64(max(len(entry), minProposalBytes))
	switch {
	case len(entry) > MaxEntryBytes:
		return Proposal{&proposal{err: ErrTooLarge}}
	case in.raft.State() != raft.Leader:
		return Proposal{&proposal{err: ErrNotLeader}}
	case !in.reserveInFlight(bytes):
		return Proposal{&proposal{err: errNoCapacity}}
	}
	p := &proposal{bytes: bytes, lease: in.newLease()}
	p.done.Add(1)
	p.future = in.raft.Apply(entry, enqueueTimeouts*in.timeout)
	in.proposals <- p
	return Proposal{p}
}

func (in *instance) reserveInFlight(bytes int64) bool {
	if in.ctx.Err() == nil && in.inFlight.TryAcquire(bytes) {
		return true
	}
	ctx, cancel := context.WithTimeout(in.ctx, enqueueTimeouts*in.timeout)
	defer cancel()
	return in.inFlight.Acquire(ctx, bytes) == nil
}

// completeProposals sets the result of each proposal, whether or not a caller waits for it.
func (in *instance) completeProposals() {
	for p := range in.proposals {
		if p.result, p.err = waitForResult(p.future); p.err == nil {
			in.lease.renew(p.lease)
		}
		p.future = nil
		p.done.Done()
		in.inFlight.Release(p.bytes)
	}
}

func waitForResult(future raft.ApplyFuture) (any, error) {
	if err := future.Error(); err != nil {
		return nil, convertRaftError(err)
	}
	if failed, ok := future.Response().(applyFailure); ok {
		return nil, fmt.Errorf("%w: %w", ErrInterrupted, failed.err)
	}
	return future.Response(), nil
}

// runRaftOperation runs start, a raft operation other than a proposal, and returns its error unchanged. If ctx ends
// first, the operation continues in the background.
func (in *instance) runRaftOperation(ctx context.Context, start func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !in.reserveInFlight(minProposalBytes) {
		return raft.ErrNotLeader
	}
	done := make(chan error, 1)
	go func() { // Owned through inFlight.
		defer in.inFlight.Release(minProposalBytes)
		done <- start()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
