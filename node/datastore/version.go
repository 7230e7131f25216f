package datastore

import (
	"fmt"
	"slices"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxInlineBytes is the longest packed value that lies in its version. A longer one is a body under
// a key of its own, which no listing, condition or later write has to read.
const maxInlineBytes = 4 << 10

// version is one version of a key in a standard store. The zero value is none.
type version struct {
	id        versionID
	tombstone bool
	// erased hides a version that REMOVE_VERSION has destroyed. A latest one stays for its counter, and
	// a past one for copies of the REMOVE that returned it.
	erased bool
	// expires is zero for a latest version that has a value.
	expires int64
	// snapshot is the time of the universe's last snapshot before this was written.
	snapshot int64

	valueBytes, packedBytes int64
	userIDs                 []int64
	metadata                []byte
	// packed is nil for a body that has not been fetched.
	packed []byte
}

func (v *version) exists() bool { return v.id.counter != 0 && !v.erased }

func (v *version) hasValue() bool { return v.exists() && !v.tombstone }

func (v *version) hasBody() bool { return v.packedBytes > maxInlineBytes }

func (v *version) hasID(id string) bool { return v.exists() && v.id.String() == id }

// size is what a latest version counts for against the storage limit.
func (v *version) size(key string) int64 {
	if !v.hasValue() {
		return 0
	}
	return int64(len(key)+len(v.metadata)+8*len(v.userIDs)) + v.packedBytes
}

func (v *version) appendTo(b []byte) []byte {
	b = appendInts(b, packFlags(v.tombstone, v.erased), v.id.created, v.id.counter, v.id.written,
		v.expires, v.snapshot, v.valueBytes, v.packedBytes, int64(len(v.userIDs)))
	b = appendText(appendInts(b, v.userIDs...), v.metadata)
	if v.hasBody() {
		return b
	}
	return append(b, v.packed...)
}

// decodeVersion decodes a stored value, which may be nil, and shares its memory.
func (v *view) decodeVersion(stored []byte) (decoded version) {
	if stored == nil {
		return decoded
	}
	f := v.newFieldReader(stored)
	f.readFlags(&decoded.tombstone, &decoded.erased)
	decoded.id = versionID{f.readInt(), f.readInt(), f.readInt()}
	decoded.expires, decoded.snapshot, decoded.valueBytes, decoded.packedBytes = f.readInt(), f.readInt(), f.readInt(), f.readInt()
	for n := f.readUint(); n > 0 && v.err == nil; n-- {
		decoded.userIDs = append(decoded.userIDs, f.readInt())
	}
	decoded.metadata = f.readBytes()
	if !decoded.hasBody() {
		if decoded.packed = f.rest; int64(len(f.rest)) != decoded.packedBytes {
			f.failTruncated()
		}
	}
	return decoded
}

// findPastVersion returns the replaced version that has an id, even if it is erased or has expired.
func (v *view) findPastVersion(a address, text string) version {
	if id, ok := parseVersionID(text); ok {
		if found := v.decodeVersion(v.getValue(a.versionKey(pastSection, id), nil)); found.id == id {
			return found
		}
	}
	return version{}
}

// readPackedValue fetches the version's body if it has one.
func (v *view) readPackedValue(a address, target *version) []byte {
	if !target.hasBody() {
		return target.packed
	}
	body := v.getValue(a.versionKey(bodySection, target.id), nil)
	if int64(len(body)) != target.packedBytes {
		v.recordError(fmt.Errorf("%w: version %s has lost its value", errCorrupt, target.id))
	}
	return body
}

// fillSummary fills in the fields that a listing returns. It shares the address's strings.
func (v *version) fillSummary(a address, e *pb.Entry) *pb.Entry {
	e.Scope, e.Key, e.Version, e.Deleted, e.ValueBytes = a.scope, a.key, v.id.String(), v.tombstone, v.valueBytes
	e.CreatedAtMs, e.UpdatedAtMs = ticksToMs(v.id.created), ticksToMs(v.id.written)
	return e
}

// toResult describes the version, if it exists, without its value.
func (v *version) toResult(code peerv1.Code, a address) *peerv1.Result {
	if !v.exists() {
		return newDataResult(code, &peerv1.DataResult{})
	}
	combined := &struct { // One allocation.
		result peerv1.Result
		data   peerv1.DataResult
		entry  pb.Entry
	}{}
	a.scope, a.key = strings.Clone(a.scope), strings.Clone(a.key)
	combined.entry.UserIds, combined.entry.Metadata = slices.Clone(v.userIDs), string(v.metadata)
	combined.data.Entry = v.fillSummary(a, &combined.entry)
	combined.result.Code, combined.result.Data = code, &combined.data
	return &combined.result
}
