package raftlog

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// formatVersion covers the database's keys, its watermark, and the segmented logs.
//
//	0x00 "format"            the version
//	0x00 "round"             see watermark
//	0x00 "marker" round      see checkContinuity
//	group 0x00 't'           present if the group has a segmented log
//	group 0x00 'v' name      a value of raft's stable store
const formatVersion = 2

var (
	formatKey = []byte("\x00format")
	roundKey  = []byte("\x00round")

	roundMarkerPrefix = []byte("\x00marker")
)

func roundMarkerKey(round uint64) []byte {
	return slices.Concat(roundMarkerPrefix, encodeNumber(round))
}

// keyRange is the keys from start up to, but not including, end.
type keyRange struct{ start, end []byte }

var allKeys = keyRange{[]byte{0}, []byte{0xff}}

func groupKeyRange(group string) keyRange {
	return keyRange{[]byte(group + "\x00"), []byte(group + "\x01")}
}

func valueKeyRange(group string) keyRange {
	return keyRange{[]byte(group + "\x00v"), []byte(group + "\x00w")}
}

func valueKey(group string, name []byte) []byte { return append(valueKeyRange(group).start, name...) }

func segmentedLogKey(group string) []byte { return []byte(group + "\x00t") }

func encodeNumber(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// decodeNumber reads an absent value as 0.
func decodeNumber(value []byte) (uint64, error) {
	switch len(value) {
	case 0:
		return 0, nil
	case 8:
		return binary.BigEndian.Uint64(value), nil
	}
	return 0, fmt.Errorf("%w: stored number has %d bytes, expected 8", ErrCorrupt, len(value))
}
