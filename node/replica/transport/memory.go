package transport

import (
	"time"

	"github.com/hashicorp/raft"
)

// SetMemoryCritical sets whether the node has no memory for overwrites. Its replicas report that to their leaders.
func (n *Network) SetMemoryCritical(critical bool) { n.memoryCritical.Store(critical) }

// IsMemoryCritical returns what was last set.
func (n *Network) IsMemoryCritical() bool { return n.memoryCritical.Load() }

// FindCriticalFollower returns a follower that has recently reported that it has no memory for overwrites, or "".
func (e *Endpoint) FindCriticalFollower() raft.ServerID {
	e.mu.Lock()
	defer e.mu.Unlock()
	for peer, p := range e.followers {
		if p.memoryCritical && time.Since(p.LastContact) < stallTimeouts*e.network.timeout {
			return peer
		}
	}
	return ""
}
