package datastore

import (
	"bytes"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// exportedRecord is a record, and where it came from.
type exportedRecord struct {
	*pb.DataRecord // Without a packed value.
	address        address
	version        version
	// size is what it counts for against the storage limit.
	size int64
}

// iterateRecords yields what a backup holds, by key, from the key after the one given. Each is valid until the next step.
func (v *view) iterateRecords(after []byte) iter.Seq2[[]byte, exportedRecord] {
	keys := keyRange{latestSection.keyRange().start, pastSection.keyRange().end}.remainingAfter(after, false)
	return func(yield func([]byte, exportedRecord) bool) {
		owned := v.readOwnership()
		for key, value := range v.scanRange(keys, false) {
			isOwn := findPhase(owned, key).IsCounted()
			if !isOwn && section(key[0]) != storeSection {
				continue
			}
			if e := v.decodeRecord(key, value, isOwn); e.Content != nil && !yield(key, e) {
				return
			}
		}
	}
}

// decodeRecord gives no content for what a backup omits. isOwn is false for a store whose home is elsewhere.
func (v *view) decodeRecord(key, value []byte, isOwn bool) exportedRecord {
	a := parseKey(key)
	e := exportedRecord{DataRecord: &pb.DataRecord{Universe: a.universe, Store: a.name, Scope: a.scope, Key: a.key}, address: a}
	switch in := section(key[0]); in {
	case storeSection:
		st := v.decodeStore(a.storeID, value)
		metadata := &pb.Store{CreatedAtMs: st.created, UpdatedAtMs: st.updated}
		isDeleted := isOwn && st.isDeletedAtHome()
		if isDeleted { // Another group's view may be out of date.
			metadata.ExpiresAtMs = st.expires
		}
		if st.keys > 0 || isDeleted {
			e.Content = &pb.DataRecord_About{About: metadata}
		}
	case orderedSection:
		found := v.decodeScore(value)
		e.Content, e.size = &pb.DataRecord_Ordered{Ordered: found.toEntry("")}, found.size(a.key)
	default:
		if e.version = v.decodeVersion(value); e.version.exists() {
			e.Content = &pb.DataRecord_Version_{Version: &pb.DataRecord_Version{
				Id: e.version.id.String(), ValueBytes: e.version.valueBytes, UserIds: e.version.userIDs,
				Metadata: string(e.version.metadata), Replaced: in == pastSection, ExpiresAtMs: e.version.expires,
			}}
		}
		if in == latestSection {
			e.size = e.version.size(a.key)
		}
	}
	return e
}

// Export returns a page of a state's records, history included. Start with a nil after, and continue from
// last until that is nil. A page holds one universe, and is no longer than maxBytes unless it is one
// record.
func Export(state pebble.Reader, after []byte, maxBytes int) (records []*pb.DataRecord, last []byte, err error) {
	const framingBytes = 16
	v, size := &view{reader: state}, 0
	var lastKey []byte
	for key, e := range v.iterateRecords(after) {
		size += e.SizeVT() + int(e.version.packedBytes) + framingBytes
		if len(records) > 0 && (size > maxBytes || e.Universe != records[0].Universe) {
			last = lastKey
			break
		}
		if version := e.GetVersion(); version != nil {
			e.version.packed = bytes.Clone(e.version.packed)
			version.PackedValue = v.readPackedValue(e.address, &e.version)
		}
		records, lastKey = append(records, e.DataRecord), append(lastKey[:0], key...)
	}
	return records, last, v.err
}

// RecountUsage counts each universe's bytes again, and the records that Export gives for it. No ordered entry
// has had a version above lastVersion.
func RecountUsage(state pebble.Reader) (spaces []*peerv1.ReplicaSummary_Space, lastVersion uint64, err error) {
	v, byUniverse := &view{reader: state}, map[int64]*peerv1.ReplicaSummary_Space{}
	c, _ := v.readCounters()
	audit := func(universe int64) *peerv1.ReplicaSummary_Space {
		if byUniverse[universe] == nil {
			byUniverse[universe] = &peerv1.ReplicaSummary_Space{Universe: universe, Scope: pb.Scope_LIVE}
			spaces = append(spaces, byUniverse[universe])
		}
		return byUniverse[universe]
	}
	for key, value := range v.scanRange(spaceSection.keyRange(), false) {
		sp, a := v.decodeSpace(decodeUniverse(key), value), audit(decodeUniverse(key))
		a.AllowanceBytes, a.UsedBytes = sp.allowance.Bytes, sp.used
	}
	for _, e := range v.iterateRecords(nil) {
		a := audit(e.Universe)
		a.Items++
		a.RecountedBytes += e.size
	}
	return spaces, c.serials.Last, v.err
}
