package datastore

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/grouptime"
)

// holdTickMs is how often an idle group logs the time while a step has yet to hold, so that a change of
// leader loses little of the time for which it has held.
const holdTickMs = 60_000

// times is the part of the counters that entries of formats 1 and 2 leave zero.
type times struct {
	stamp grouptime.Stamp
	hold  grouptime.Hold
}

// BeginEntry starts a log entry: it moves the logged times, and sweeps some of what is due. Entries on one batch may
// share one Finish, which must come before the batch is committed.
func (s *Store) BeginEntry(entry *pebble.Batch, stamp grouptime.Stamp) error {
	if stamp.IsLegacy() {
		return s.Advance(entry, stamp.NowMs)
	}
	s.reader, s.batch = entry, entry
	purgedMs := s.purgeTime()
	mayStepBack := s.due > purgedMs
	if s.stamp.IsLegacy() && mayStepBack { // The old logged time may be stuck in the future.
		purgedMs = min(purgedMs, stamp.NowMs)
	}
	elapsedMs := stamp.ElapsedSince(s.stamp)
	s.stamp, s.hold.TimeMs = stamp, purgedMs
	s.hold.Advance(elapsedMs, stamp.NowMs, s.due > purgedMs+elapsedMs)
	s.sessions.AdvanceBy(elapsedMs, stamp.NowMs, sweepSteps)
	s.sweepDue()
	s.continueDeletion()
	return s.err
}

// now is the cluster time, which dates versions and stores. It can step back.
func (s *Store) now() int64 {
	if s.stamp.IsLegacy() {
		return s.sessions.Now
	}
	return s.stamp.NowMs
}

// purgeTime is the time by which versions and stores expire.
func (s *Store) purgeTime() int64 {
	if s.stamp.IsLegacy() {
		return s.sessions.Now
	}
	return s.hold.TimeMs
}

// runningTime never steps. It measures timeouts.
func (s *Store) runningTime() int64 { return s.sessions.Now }

// expiryAfter returns an expiry that is at least durationMs away, whether or not the last step holds.
func (s *Store) expiryAfter(durationMs int64) int64 { return max(s.now(), s.purgeTime()) + durationMs }

// nextSweep returns the cluster time at which an entry is next needed for expiries.
func (s *Store) nextSweep() int64 {
	if s.due == noExpiry {
		return noExpiry
	}
	dueMs := s.due + s.now() - s.purgeTime()
	if s.hold.StepMs != 0 {
		return min(dueMs, s.now()+holdTickMs)
	}
	return dueMs
}

// projectPurgeTime returns what the purge time would be at the cluster time nowMs, if that has not stepped.
func (t times) projectPurgeTime(nowMs int64) int64 {
	if t.stamp.IsLegacy() {
		return nowMs
	}
	nowMs = max(nowMs, t.stamp.NowMs)
	t.hold.Advance(nowMs-t.stamp.NowMs, nowMs, false)
	return t.hold.TimeMs
}

func (t times) appendTo(b []byte) []byte {
	if t.stamp.IsLegacy() {
		return b
	}
	return appendInts(b, t.stamp.NowMs, int64(t.stamp.Source), t.stamp.MonotonicMs, t.hold.TimeMs, t.hold.StepMs, t.hold.HeldMs)
}

func (f *fieldReader) readTimes() times {
	if len(f.rest) == 0 {
		return times{}
	}
	return times{
		grouptime.Stamp{NowMs: f.readInt(), Source: f.readUint(), MonotonicMs: f.readInt()},
		grouptime.Hold{TimeMs: f.readInt(), StepMs: f.readInt(), HeldMs: f.readInt()},
	}
}

func (s *Store) saveRetired(id dedup.ID) {
	key := binary.BigEndian.AppendUint64(retiredSection.universePrefix(id.Universe), id.Client)
	if r, found := s.sessions.FindRetired(id); found {
		s.setKey(key, appendInts(nil, int64(r.Sequence), r.FirstAttemptMs, r.RetiredAt))
	} else {
		s.deleteKey(key)
	}
}

func (s *Store) loadRetired() {
	for key, value := range s.scanRange(retiredSection.keyRange(), false) {
		id, f := dedup.ID{Universe: decodeUniverse(key), Client: binary.BigEndian.Uint64(key[universeKeyBytes:])}, s.newFieldReader(value)
		s.sessions.AddRetired(dedup.Retired{ID: id, Sequence: f.readUint(), FirstAttemptMs: f.readInt(), RetiredAt: f.readInt()})
	}
}
