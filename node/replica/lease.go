package replica

import (
	"sync"
	"sync/atomic"
	"time"
)

// Lease is a time in which no other replica can lead, so that this one can read without a proposal.
//
// It starts before a proposal that then committed. A majority therefore had contact with the leader after
// that start, and each of them withholds its vote for a heartbeat timeout. The lease lasts half as long,
// which allows for clocks that run at different rates.
//
// Both the monotonic and the wall clock must be inside it: the first stops while the machine is suspended,
// and the second can be set back.
type Lease struct {
	in      *instance
	term    uint64
	epoch   uint64
	expires time.Time
	// wallStartUs is the wall clock at its start, in Unix microseconds.
	wallStartUs int64
}

// Lease returns the lease, if there is one. Every Propose renews it. There is none while the members
// change, or for the rest of a term in which a transfer was tried. Only Valid reads the wall clock.
func (r *Replica) Lease() (Lease, bool) {
	if held := r.current.Load().lease.current.Load(); held != nil && held.isValidByMonotonicClock() {
		return *held, true
	}
	return Lease{}, false
}

// Valid reports whether the lease still holds. Call it after reading: the process can be paused at
// any point, and only then does it show that what was read was current.
func (l Lease) Valid() bool {
	if !l.isValidByMonotonicClock() {
		return false
	}
	elapsedUs := l.in.readWallClock() - l.wallStartUs
	return 0 <= elapsedUs && elapsedUs < (l.in.timeout/2).Microseconds()
}

func (in *instance) readWallClock() int64 { return in.replica.host.cfg.WallClock().UnixMicro() }

func (l Lease) isValidByMonotonicClock() bool {
	return l.in != nil && time.Until(l.expires) > 0 &&
		l.in.lease.epoch.Load() == l.epoch && !l.in.endpoint.HasBegunTransfer(l.term) && l.in.isLeaderIn(l.term)
}

type leaseState struct {
	current atomic.Pointer[Lease]
	// epoch rises as a change of members starts, and again as it ends. It is odd in between.
	epoch    atomic.Uint64
	changing sync.Mutex
}

// newLease returns the lease that the next proposal acquires if it commits.
func (in *instance) newLease() Lease {
	term, leading := in.getLeaderTerm()
	epoch := in.lease.epoch.Load()
	if !leading || epoch%2 == 1 {
		return Lease{}
	}
	return Lease{in: in, term: term, epoch: epoch, expires: time.Now().Add(in.timeout / 2), wallStartUs: in.readWallClock()}
}

func (s *leaseState) renew(lease Lease) { s.current.Store(&lease) }

// suspendDuring runs change with no lease from before it, or from during it, ever valid again.
func (s *leaseState) suspendDuring(change func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.epoch.Add(1)
	defer s.epoch.Add(1)
	return change()
}
