package storegroup

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/replica/raftlog"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A log entry is a stamp, and then each write as a varint length and an Op. A stamp is the byte
// stampMarker and the fields of a grouptime.Stamp, each as 8 big-endian bytes. In formats 1 and 2 it
// was the time alone, whose first byte is 0 for the next two million years. An entry with a step
// of a move that needs an fsync begins with raftlog.FsyncPrefix.
const (
	stampMarker      = 1
	stampBytes       = 1 + 3*8
	legacyStampBytes = 8
)

func encodeEntry(stamp grouptime.Stamp, writes []task) []byte {
	size, prefix := stampBytes, ""
	for _, t := range writes {
		if size += protowire.SizeBytes(t.op.SizeVT()); t.op.Move.GetFsync() {
			prefix = raftlog.FsyncPrefix
		}
	}
	size += len(prefix)
	entry := make([]byte, size)
	header := entry[copy(entry, prefix):]
	header[0] = stampMarker
	binary.BigEndian.PutUint64(header[1:], uint64(stamp.NowMs))
	binary.BigEndian.PutUint64(header[9:], stamp.Source)
	binary.BigEndian.PutUint64(header[17:], uint64(stamp.MonotonicMs))
	// The generated encoder fills a buffer from its end.
	for _, t := range slices.Backward(writes) {
		n, _ := t.op.MarshalToSizedBufferVT(entry[:size]) // It cannot fail.
		size -= protowire.SizeBytes(n)
		binary.PutUvarint(entry[size:], uint64(n))
	}
	return entry
}

func splitEntry(entry []byte) (stamp grouptime.Stamp, writes []byte) {
	entry = bytes.TrimPrefix(entry, []byte(raftlog.FsyncPrefix))
	field := func(offset int) uint64 { return binary.BigEndian.Uint64(entry[offset:]) }
	if entry[0] != stampMarker {
		return grouptime.Stamp{NowMs: int64(field(0))}, entry[legacyStampBytes:]
	}
	return grouptime.Stamp{NowMs: int64(field(1)), Source: field(9), MonotonicMs: int64(field(17))}, entry[stampBytes:]
}

// decodeWrite sets op to the first of the writes of entry index. Its strings are the entry's own bytes.
func decodeWrite(index uint64, writes []byte, op *peerv1.Op) (rest []byte) {
	encoded, n := protowire.ConsumeBytes(writes)
	*op = peerv1.Op{}
	if n < 0 || op.UnmarshalVTUnsafe(encoded) != nil {
		// Continuing would make this replica differ from the others.
		panic(fmt.Sprintf("log entry %d is corrupt", index))
	}
	return writes[n:]
}

// applyResult is the result of applying one entry.
type applyResult struct {
	results     []*peerv1.Result
	readyQueues []memstore.Queue
	nextDueMs   int64
}
