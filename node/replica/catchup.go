package replica

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// leaderContact is a follower's view of its leader.
type leaderContact struct {
	mu            sync.Mutex
	id            uint64
	term          uint64
	lastContactAt time.Time
	catchUpIndex  uint64 // What the leader had committed when it made contact; 0 until it is known.
}

// GetCommitIndex implements transport.Replica. A new leader's commit index is stale until its leadership is confirmed.
func (in *instance) GetCommitIndex(term uint64) uint64 {
	if in.confirmedTerm.Load() != term {
		return 0
	}
	if committed := in.raft.CommitIndex(); in.isLeaderIn(term) {
		return committed
	}
	return 0
}

// RecordLeaderContact implements transport.Replica. A heartbeat can be delayed by a connection or a paused process, so
// committed counts only if contactID is that of the current period of contact.
func (in *instance) RecordLeaderContact(term, committed, contactID uint64) uint64 {
	c, now := &in.contact, time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.term != term || now.Sub(c.lastContactAt) > in.timeout {
		c.id, c.term, c.catchUpIndex = rand.Uint64(), term, 0
	}
	if c.catchUpIndex == 0 && contactID == c.id {
		c.catchUpIndex = committed
	}
	c.lastContactAt = now
	return c.id
}

// CaughtUp implements transport.Replica.
func (in *instance) CaughtUp() bool {
	if _, ok := in.getLeaderTerm(); ok {
		return true
	}
	c := &in.contact
	c.mu.Lock()
	term, target, sinceContact := c.term, c.catchUpIndex, time.Since(c.lastContactAt)
	c.mu.Unlock()
	return target != 0 && sinceContact <= in.timeout && in.raft.State() == raft.Follower && in.Term() == term && in.hasApplied(target)
}

// hasApplied reports whether index is applied. It skips the empty entries that raft does not pass to the
// state machine.
func (in *instance) hasApplied(index uint64) bool {
	applied := in.replica.applied.Load()
	if index > max(applied, in.raft.CommitIndex()) {
		return false
	}
	for ; index > applied; index-- {
		var entry raft.Log
		if in.log.GetLog(index, &entry) != nil || entry.Type != raft.LogNoop && entry.Type != raft.LogBarrier {
			return false
		}
	}
	return true
}
