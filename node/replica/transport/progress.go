package transport

import (
	"maps"
	"time"

	"github.com/hashicorp/raft"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Progress is what a leader has observed of a follower in one term. Raft keeps its own view private.
type Progress struct {
	term           uint64
	contactID      uint64
	pressure       peerv1.ResourcePressure
	memoryCritical bool
	spareDiskBytes int64
	commitSentAt   time.Time // When an append last carried the commit index.
	// Match is the index up to which the follower's log is the leader's.
	Match uint64
	// RequiredIndex is the index after which the follower needs the log: Match, or the end of a snapshot in flight.
	RequiredIndex uint64
	// LastContact is when the follower last accepted something.
	LastContact time.Time
	// UpToDateAt is the latest time at which the follower is known to have had all that was committed.
	UpToDateAt time.Time
	// Applied is whether the follower reported in response to the last heartbeat that it had caught up.
	Applied bool
	// Installing is whether a snapshot is in flight. The follower responds to nothing else meanwhile.
	Installing bool
}

// Progress returns what is known of peer in term.
func (e *Endpoint) Progress(peer raft.ServerID, term uint64) Progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.followers[peer]; p != nil && p.term == term {
		return *p
	}
	return Progress{}
}

// FindFollowerUnderPressure returns a follower that has recently reported a pressure for which isRelevant holds, or "".
func (e *Endpoint) FindFollowerUnderPressure(isRelevant func(peerv1.ResourcePressure) bool) (raft.ServerID, peerv1.ResourcePressure) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for peer, p := range e.followers {
		if isRelevant(p.pressure) && time.Since(p.LastContact) < stallTimeouts*e.network.timeout {
			return peer, p.pressure
		}
	}
	return "", peerv1.ResourcePressure_NO_PRESSURE
}

// GetLeastSpareDiskBytes returns the least spare disk space among this node and the followers that have
// recently reported any.
func (e *Endpoint) GetLeastSpareDiskBytes() int64 {
	least := e.network.SpareDiskBytes()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.followers {
		if p.spareDiskBytes != 0 && time.Since(p.LastContact) < stallTimeouts*e.network.timeout {
			least = min(least, p.spareDiskBytes)
		}
	}
	return least
}

func (e *Endpoint) updateProgress(peer raft.ServerID, term uint64, update func(*Progress)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.followers[peer]
	if p != nil && p.term > term {
		return
	}
	if p == nil || p.term < term {
		maps.DeleteFunc(e.followers, func(_ raft.ServerID, old *Progress) bool { return old.term < term })
		p = &Progress{term: term}
		e.followers[peer] = p
	}
	update(p)
}
