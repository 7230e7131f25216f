package state

import (
	"slices"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// FlushRetentionMs is how long a finished flush can be looked up.
	FlushRetentionMs = 24 * 60 * 60 * 1000
	// MaxFlushes bounds the flushes of one space that are running or can be looked up.
	MaxFlushes = 10_000
)

func (m *Machine) startFlush(index uint64, req *pb.FlushRequest) Outcome {
	u := m.universes[req.Universe]
	if u == nil {
		return Outcome{Err: pb.NoUniverse(req.Universe)}
	}
	space := u.Spaces[req.Scope]
	if len(space.Flushes) >= MaxFlushes {
		return Outcome{Err: pb.Invalidf("scope %s of universe %d has had %d flushes within a day, which is the limit", req.Scope, req.Universe, MaxFlushes)}
	}
	flush := &peerv1.FlushRecord{Universe: req.Universe, Scope: req.Scope, Generation: index}
	space.Flushes, space.LastFlush = append(space.Flushes, flush), index
	return Outcome{Flush: proto.CloneOf(flush)}
}

// finishFlush also finishes the space's earlier flushes, whose work a later one includes.
func (m *Machine) finishFlush(done *peerv1.FlushRecord) {
	if done.Deletion {
		m.finishDeletion(done)
		return
	}
	u := m.universes[done.Universe]
	if u == nil {
		return
	}
	for _, flush := range u.Spaces[done.Scope].Flushes {
		if flush.DoneAtMs == 0 && flush.Generation <= done.Generation {
			flush.DoneAtMs = max(m.s.NowMs, 1)
		}
	}
	u.dueMs = min(u.dueMs, m.s.NowMs+FlushRetentionMs)
	m.dueMs = min(m.dueMs, u.dueMs)
}

func (m *Machine) finishDeletion(done *peerv1.FlushRecord) {
	if i := slices.IndexFunc(m.s.Deletions, func(f *peerv1.FlushRecord) bool { return proto.Equal(f, done) }); i >= 0 {
		m.s.Deletions = slices.Delete(m.s.Deletions, i, i+1)
		m.s.PastDeletions = append(m.s.PastDeletions, done)
		m.s.PastDeletions = m.s.PastDeletions[max(0, len(m.s.PastDeletions)-m.getMaxDeletions()):]
	}
}

// getMaxDeletions bounds the running deletions, and the finished ones that are stored.
func (m *Machine) getMaxDeletions() int { return len(ListSpaces(m.s.Layout, 0)) * MaxUniverses }

// ListLatestFlushes returns what a group that has lost the end of its log must apply again: the latest
// flush of each space, and those of the latest universes to be deleted.
func (m *Machine) ListLatestFlushes() []*peerv1.FlushRecord {
	m.mu.Lock()
	defer m.mu.Unlock()
	latest := slices.Concat(m.s.PastDeletions, m.s.Deletions)
	for id, u := range m.universes {
		for scope, space := range u.Spaces {
			if space.LastFlush != 0 {
				latest = append(latest, &peerv1.FlushRecord{Universe: id, Scope: pb.Scope(scope), Generation: space.LastFlush})
			}
		}
	}
	return latest
}

// expireFlushes drops the flushes that are past their retention, and returns when the next will be.
func expireFlushes(space *peerv1.SpaceRecord, nowMs int64) int64 {
	for len(space.Flushes) > 0 && space.Flushes[0].DoneAtMs != 0 {
		if dueMs := space.Flushes[0].DoneAtMs + FlushRetentionMs; dueMs > nowMs {
			return dueMs
		}
		space.Flushes = space.Flushes[1:]
	}
	return never
}

// ListRunningFlushes returns the work that is left: the latest flush of each space that has one
// running, and the flushes of deleted universes.
func (m *Machine) ListRunningFlushes() []*peerv1.FlushRecord {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listRunningFlushes()
}

func (m *Machine) listRunningFlushes() []*peerv1.FlushRecord {
	running := slices.Clone(m.s.Deletions)
	for _, u := range m.universes {
		for _, space := range u.Spaces {
			if n := len(space.Flushes); n > 0 && space.Flushes[n-1].DoneAtMs == 0 {
				running = append(running, proto.CloneOf(space.Flushes[n-1]))
			}
		}
	}
	return running
}

// FindFlush returns the space's flush of a generation, or nil.
func (m *Machine) FindFlush(space peerv1.Space, generation uint64) *peerv1.FlushRecord {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.universes[space.Universe]
	if u == nil {
		return nil
	}
	for _, flush := range slices.Backward(u.Spaces[space.Scope].Flushes) {
		if flush.Generation == generation {
			return proto.CloneOf(flush)
		}
	}
	return nil
}
