package datastore

import (
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// readContext is one read. It shares nothing with the entry that is being applied.
type readContext struct {
	view
	now       int64
	ownership *ownership.Table
	// The purge time of the last entry, and as of now. They are fetched once something has an expiry.
	logged, projected int64
	hasTimes          bool
	// needsSweep means that the result depends on a time which the log has yet to reach.
	needsSweep bool
}

// Read serves op from a state between two entries, and changes nothing. It returns SWEEPING if an expiry up
// to nowMs would alter the result. A nowMs before the logged time counts as that time. If the served
// partitions have changed since before state was taken, the caller must discard the result.
func (s *Store) Read(state pebble.Reader, op *peerv1.Op, nowMs int64) (*peerv1.Result, error) {
	r := &readContext{reader: state, now: nowMs, ownership: s.Ownership()}
	var result *peerv1.Result
	switch {
	case !r.ownership.Accepts(op):
		result = newResult(peerv1.Code_WRONG_GROUP)
	case op.Verb == peerv1.Verb_OWNERSHIP:
		result = &peerv1.Result{Ownership: r.readOwnership().GetState()}
	case op.Scope != pb.Scope_LIVE:
		result = newUnsupportedResult(op)
	case op.Verb == peerv1.Verb_USAGE:
		result = &peerv1.Result{Bytes: r.readSpace(op.Universe).used}
	case op.Verb == peerv1.Verb_RESTORING:
		c, _ := r.readCounters()
		result = &peerv1.Result{Key: c.restore.Backup}
	case op.Verb != peerv1.Verb_DATA_READ || op.Data == nil:
		result = newUnsupportedResult(op)
	case op.Data.Action == peerv1.DataOp_HISTORY_USAGE:
		result = &peerv1.Result{Bytes: s.history.get(op.Universe)}
	case op.Kind == pb.Kind_ORDERED_DATA_STORE:
		result = r.readOrdered(op)
	default:
		result = r.readStandard(op, s.mayHaveDeleted.Load())
	}
	if r.needsSweep {
		result = newResult(peerv1.Code_SWEEPING)
	}
	return result, r.err
}

func (r *readContext) readStandard(op *peerv1.Op, mayBeDeleted bool) *peerv1.Result {
	a := getAddress(op)
	switch op.Data.Action {
	case peerv1.DataOp_LIST_STORES:
		return r.listStores(op)
	case peerv1.DataOp_GET_STORE:
		if st := r.readStore(a.storeID); r.storeExists(st) {
			return st.toResult()
		}
		return newResult(peerv1.Code_NO_STORE)
	}
	if mayBeDeleted && r.isStoreDeleted(r.readStore(a.storeID)) {
		return newResult(peerv1.Code_STORE_DELETED)
	}
	switch op.Data.Action {
	case peerv1.DataOp_GET:
		return r.getEntry(op)
	case peerv1.DataOp_LIST:
		return r.listKeys(op)
	case peerv1.DataOp_LIST_VERSIONS:
		return r.listVersions(op)
	case peerv1.DataOp_LIST_SCOPES:
		return r.listScopes(op, latestSection)
	default:
		return newUnsupportedResult(op)
	}
}

func (r *readContext) getLoggedTime() int64 {
	if !r.hasTimes {
		c, clock := r.readCounters()
		r.logged, r.projected, r.hasTimes = c.hold.TimeMs, c.projectPurgeTime(r.now), true
		if c.stamp.IsLegacy() {
			r.logged = clock.Now
		}
	}
	return r.logged
}

// requireSweepIfDue makes the read return SWEEPING if due has passed.
func (r *readContext) requireSweepIfDue(due int64) {
	logged := r.getLoggedTime()
	r.needsSweep = r.needsSweep || due <= max(logged, r.projected)
}

func (r *readContext) isStoreDeleted(st *storeRecord) bool {
	if st.isDeleted() && st.due != 0 {
		r.requireSweepIfDue(st.due)
	}
	return st.isDeleted()
}

func (r *readContext) storeExists(st *storeRecord) bool {
	if !r.isStoreDeleted(st) && st.keys > 0 && st.bytes == 0 { // It ends with the last of its tombstones.
		r.requireSweepIfDue(r.readSpace(st.id.universe).due)
	}
	return st.exists()
}

// isVisible reports whether a version can be read. One that has expired cannot, swept or not.
func (r *readContext) isVisible(v *version) bool {
	if !v.exists() || v.expires == 0 {
		return v.exists()
	}
	if v.expires <= r.getLoggedTime() {
		return false
	}
	r.requireSweepIfDue(v.expires)
	return true
}

func (r *readContext) getEntry(op *peerv1.Op) *peerv1.Result {
	a := getAddress(op)
	found := r.findVersion(a, op.Data)
	switch {
	case !r.isVisible(&found):
		return newDataResult(peerv1.Code_NOT_FOUND, &peerv1.DataResult{})
	case found.tombstone:
		return found.toResult(peerv1.Code_NOT_FOUND, a)
	}
	result := found.toResult(peerv1.Code_OK, a)
	if op.MaxBytes == 0 || found.valueBytes <= op.MaxBytes { // Otherwise the router is about to reject it.
		result.Data.PackedValue = r.readPackedValue(a, &found)
	}
	return result
}

func (r *readContext) findVersion(a address, get *peerv1.DataOp) version {
	if get.Version == "" && get.AtMs != 0 {
		for v := range r.iterateVersions(a, getHistoryRange(a, nil, &get.AtMs), true) {
			return r.decodeVersion(v.appendTo(nil)) // A copy that outlasts the scan.
		}
		return version{}
	}
	if latest := r.decodeVersion(r.getValue(a.latestKey(), nil)); get.Version == "" || latest.hasID(get.Version) {
		return latest
	}
	return r.findPastVersion(a, get.Version)
}

// getHistoryRange returns the part of a key's past that lies within inclusive times, each of which may be nil.
func getHistoryRange(a address, minMs, maxMs *int64) keyRange {
	keys := newPrefixRange(a.historyPrefix(pastSection))
	if minMs != nil {
		keys = keys.startingAt(a.versionKey(pastSection, versionID{written: msToTicks(*minMs)}))
	}
	if maxMs != nil {
		keys = keys.endingBefore(a.versionKey(pastSection, versionID{written: msToTicks(*maxMs) + ticksPerMs}))
	}
	return keys
}

// iterateVersions yields the visible versions in a range of a key's past, and the latest if that would lie in it.
// Each is valid until the next step.
func (r *readContext) iterateVersions(a address, keys keyRange, descending bool) iter.Seq[version] {
	return func(yield func(version) bool) {
		yieldIfVisible := func(v version) bool { return !r.isVisible(&v) || yield(v) }
		latest := r.decodeVersion(r.getValue(a.latestKey(), nil))
		if !keys.contains(a.versionKey(pastSection, latest.id)) {
			latest = version{}
		}
		if descending && !yieldIfVisible(latest) {
			return
		}
		for _, value := range r.scanRange(keys, descending) {
			if !yieldIfVisible(r.decodeVersion(value)) {
				return
			}
		}
		if !descending {
			yieldIfVisible(latest)
		}
	}
}
