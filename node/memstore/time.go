package memstore

import (
	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/grouptime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The logged time and every stored deadline are the cluster time plus shift.TotalMs, which is zero unless
// the cluster time has stepped back. Times that enter or leave the store are converted.

// BeginEntry starts a log entry: it moves the logged time, never back, and sweeps some of what is due.
func (s *Store) BeginEntry(stamp grouptime.Stamp) {
	if stamp.IsLegacy() {
		s.Advance(stamp.NowMs)
		return
	}
	s.sessions.AdvanceBy(stamp.ElapsedSince(s.stamp), stamp.NowMs, s.sweepSteps)
	s.stamp, s.now = stamp, s.shift.Advance(s.now, s.stamp, stamp)
	s.sweepDue()
}

func (s *state) toLoggedTime(clusterMs int64) int64 { return clusterMs + s.shift.TotalMs }

// toClusterTime leaves zero, which means no time, as it is.
func (s *state) toClusterTime(loggedMs int64) int64 {
	if loggedMs == 0 {
		return 0
	}
	return loggedMs - s.shift.TotalMs
}

// convertItem puts the times of an item that the store has just made into cluster time.
func (s *state) convertItem(item *pb.Item) {
	item.ExpiresAtMs, item.HiddenUntilMs = s.toClusterTime(item.ExpiresAtMs), s.toClusterTime(item.HiddenUntilMs)
}

// convertResult is convertItem for a result, and returns it.
func (s *state) convertResult(result *peerv1.Result) *peerv1.Result {
	if s.shift.TotalMs != 0 {
		result.ExpiresAtMs = s.toClusterTime(result.ExpiresAtMs)
		for _, item := range result.Items {
			s.convertItem(item)
		}
	}
	return result
}

// encodeTime writes nothing for a store that has had only entries of formats 1 and 2.
func (s *state) encodeTime(e *encoder) {
	if s.stamp.IsLegacy() {
		return
	}
	e.beginEntry(tagTime)
	e.writeInt(s.stamp.NowMs)
	e.writeUint(s.stamp.Source)
	e.writeInt(s.stamp.MonotonicMs)
	e.writeInt(s.shift.TotalMs)
	e.writeInt(s.shift.LastMs)
	e.writeInt(s.sessions.Now)
	for r := range s.sessions.AllRetired() {
		e.beginEntry(tagRetired)
		e.writeInt(r.ID.Universe)
		e.writeUint(r.ID.Client)
		e.writeUint(r.Sequence)
		e.writeInt(r.FirstAttemptMs)
		e.writeInt(r.RetiredAt)
	}
}

func (l *loader) loadTime() {
	s := l.store
	s.stamp = grouptime.Stamp{NowMs: l.readInt(), Source: l.readUint(), MonotonicMs: l.readInt()}
	s.shift = grouptime.Shift{TotalMs: l.readInt(), LastMs: l.readInt()}
	s.sessions.Now, s.sessions.IsMonotonic = l.readInt(), true
}

func (l *loader) loadRetired() {
	l.store.sessions.AddRetired(dedup.Retired{
		ID: dedup.ID{Universe: l.readInt(), Client: l.readUint()}, Sequence: l.readUint(), FirstAttemptMs: l.readInt(), RetiredAt: l.readInt(),
	})
}
