package datastore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// model is one standard and one ordered store, kept in the plainest way. It expires everything at once.
type model struct {
	now, snapshotDay, purgeAt int64
	keys                      map[string]*modelKey
	scores                    map[string]int64
}

type modelKey struct {
	created, writes int64
	past            []*modelVersion
	latest          *modelVersion
}

type modelVersion struct {
	*pb.Entry
	expires           int64
	destroyed, pinned bool
}

func (m *model) advanceTime(now int64) {
	m.now = now
	expired := func(v *modelVersion) bool { return v.expires != 0 && v.expires <= now }
	if m.purgeAt != 0 && m.purgeAt <= now {
		m.purgeAt = 0
		clear(m.keys)
	}
	for key, k := range m.keys {
		if k.past = slices.DeleteFunc(k.past, expired); expired(k.latest) {
			delete(m.keys, key)
		}
	}
}

func (m *model) listVersions(key string) []*modelVersion {
	k := m.keys[key]
	if k == nil {
		return nil
	}
	return slices.DeleteFunc(append(slices.Clone(k.past), k.latest), func(v *modelVersion) bool { return v.destroyed })
}

// getLatest may be a tombstone, or nil.
func (m *model) getLatest(key string) *pb.Entry {
	if k := m.keys[key]; k != nil && !k.latest.destroyed {
		return k.latest.Entry
	}
	return nil
}

func (m *model) listEntries() (entries []*pb.Entry) {
	for _, key := range slices.Sorted(maps.Keys(m.keys)) {
		if e := m.getLatest(key); e != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// putVersion treats an empty value as a tombstone.
func (m *model) putVersion(key, value string) {
	k := cmp.Or(m.keys[key], &modelKey{created: m.now})
	m.keys[key] = k
	k.writes++
	if old := k.latest; old != nil && !old.destroyed && (old.pinned || old.Deleted || value == "" || old.UpdatedAtMs/hourMs != m.now/hourMs) {
		old.expires, k.past = m.now+retentionMs, append(k.past, old)
	}
	k.latest = &modelVersion{Entry: &pb.Entry{
		Scope: "global", Key: key, Value: value, ValueBytes: int64(len(value)), Deleted: value == "", CreatedAtMs: k.created, UpdatedAtMs: m.now,
		Version: fmt.Sprintf("%016X.%010X.%016X.01", msToTicks(k.created), k.writes, msToTicks(m.now)),
	}}
	if value == "" {
		k.latest.expires = m.now + retentionMs
	}
}

// applyWrite takes the value of a SET apart from its Op.
func (m *model) applyWrite(op *peerv1.Op, value string) peerv1.Code {
	switch action := op.Data.Action; {
	case op.Kind == pb.Kind_ORDERED_DATA_STORE:
		return m.writeScore(op)
	case action == peerv1.DataOp_SNAPSHOT:
		for _, k := range m.keys {
			k.latest.pinned = k.latest.pinned || m.now/dayMs > m.snapshotDay
		}
		m.snapshotDay = m.now / dayMs
	case action != peerv1.DataOp_DELETE_STORE && action != peerv1.DataOp_UNDELETE_STORE:
		return m.writeEntry(op, value)
	case m.purgeAt == 0 && len(m.listEntries()) == 0:
		return codeNoStore
	case action == peerv1.DataOp_DELETE_STORE:
		m.purgeAt = cmp.Or(m.purgeAt, m.now+retentionMs)
	default:
		m.purgeAt = 0
	}
	return codeOK
}

func (m *model) writeEntry(op *peerv1.Op, value string) peerv1.Code {
	old := m.getLatest(op.Key)
	switch action := op.Data.Action; {
	case m.purgeAt != 0:
		return codeStoreDeleted
	case action == peerv1.DataOp_REMOVE_VERSION:
		for _, v := range m.listVersions(op.Key) {
			if v.Version == op.Data.Version {
				v.destroyed, v.expires = true, m.now+retentionMs
				return codeOK
			}
		}
		return codeNotFound
	case action == peerv1.DataOp_REMOVE && old.GetValue() == "":
		return codeNotFound
	case op.Data.Version != "" && op.Data.Version != old.GetVersion():
		return peerv1.Code_VERSION_MISMATCH
	case action == peerv1.DataOp_INCREMENT:
		n, err := strconv.ParseInt(cmp.Or(old.GetValue(), "0"), 10, 64)
		if err != nil {
			return peerv1.Code_NOT_A_NUMBER
		}
		value = fmt.Sprint(n + op.Data.Number)
	}
	m.putVersion(op.Key, value)
	return codeOK
}

func (m *model) writeScore(op *peerv1.Op) peerv1.Code {
	switch _, found := m.scores[op.Key]; {
	case op.Data.Action == peerv1.DataOp_SET:
		m.scores[op.Key] = op.Data.Number
	case op.Data.Action == peerv1.DataOp_INCREMENT:
		m.scores[op.Key] += op.Data.Number
	case !found:
		return codeNotFound
	default:
		delete(m.scores, op.Key)
	}
	return codeOK
}

func (m *model) listSortedScores() []string {
	keys := slices.SortedFunc(maps.Keys(m.scores), func(a, b string) int {
		return cmp.Or(cmp.Compare(m.scores[a], m.scores[b]), cmp.Compare(a, b))
	})
	return mapSlice(keys, func(key string) string { return fmt.Sprint(key, m.scores[key]) })
}

func (m *model) computeUsedBytes() (bytes int64) {
	for _, e := range m.listEntries() {
		if !e.Deleted {
			bytes += int64(len(e.Key) + len(Pack(e.Value)))
		}
	}
	for key := range m.scores {
		bytes += int64(len(key) + 8)
	}
	return bytes
}
