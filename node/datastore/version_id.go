package datastore

import (
	"encoding/binary"
	"strconv"
)

const (
	// A tick is 100 ns, counted from the year 1.
	ticksPerMs  = 10_000
	unixEpochMs = 62_135_596_800_000
	// maxMs is the end of the year 9999.
	maxMs = 253_402_300_799_999

	hourMs = 60 * 60 * 1000
	dayMs  = 24 * hourMs

	versionLayout = "0000000000000000.0000000000.0000000000000000.01"
	positionBytes = 16
)

func msToTicks(ms int64) int64 { return (min(max(ms, 0), maxMs) + unixEpochMs) * ticksPerMs }

func ticksToMs(ticks int64) int64 { return ticks/ticksPerMs - unixEpochMs }

// versionID is when a key was created, how often it has been written, and when last, in ticks.
type versionID struct{ created, counter, written int64 }

// nextID returns the id of the version after id, which is zero for a new key. The clock has only
// milliseconds. The ticks within one hold the group's epoch, so that a group which has lost writes cannot
// issue their ids again, whatever its clock says.
func (id versionID) nextID(nowMs int64, epoch uint64) versionID {
	within := int64(epoch % ticksPerMs)
	written := msToTicks(nowMs) + within
	if written < id.written { // It was restored from a cluster whose clock was ahead.
		written = id.written + (within-id.written%ticksPerMs+ticksPerMs)%ticksPerMs
	}
	if id.counter == 0 {
		id.created = written
	}
	return versionID{id.created, id.counter + 1, written}
}

func (id versionID) String() string {
	var text [len(versionLayout)]byte
	copy(text[:], versionLayout)
	putHex(text[:16], id.created)
	putHex(text[17:27], id.counter)
	putHex(text[28:44], id.written)
	return string(text[:])
}

func putHex(digits []byte, n int64) {
	for i := len(digits) - 1; i >= 0; i, n = i-1, n>>4 {
		digits[i] = "0123456789ABCDEF"[n&15]
	}
}

// parseVersionID accepts only what String could have written.
func parseVersionID(text string) (id versionID, ok bool) {
	if len(text) != len(versionLayout) {
		return id, false
	}
	number := func(digits string) int64 {
		n, _ := strconv.ParseUint(digits, 16, 63) // Bad digits fail the round trip below.
		return int64(n)
	}
	id = versionID{number(text[:16]), number(text[17:27]), number(text[28:44])}
	return id, id.String() == text
}

// appendPosition adds what orders the versions of a key.
func (id versionID) appendPosition(key []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key, uint64(id.written)), uint64(id.counter))
}
