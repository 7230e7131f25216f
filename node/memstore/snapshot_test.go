package memstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// newSampleStore holds an entry of every kind.
func newSampleStore(t testing.TB) fixture {
	f := newFixture(t)
	f.mustRunOp(withID(newPutOp(pb.Kind_HASH_MAP, "k", "1", hour), 1))
	f.setSorted(map[string]*pb.SortKey{"a": newNumberKey(1)})
	f.setSorted(map[string]*pb.SortKey{"b": newTextKey("x")})
	f.mustRunOp(newAddOp("1"))
	f.mustRunOp(newAddOp("2"))
	f.mustRunOp(withID(newTakeOp(1, second), 2))
	return f
}

func TestCorruptSnapshotIsRejectedAndChangesNothing(t *testing.T) {
	good, f := newSampleStore(t).encodeSnapshot(), newFixture(t)
	before := f.Hash()
	for i := range good {
		require.ErrorIs(t, f.Restore(bytes.NewReader(good[:i])), errCorrupt, "truncated at %d", i)
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		require.Error(t, f.Restore(bytes.NewReader(flipped)), "flipped at %d", i)
	}
	require.Equal(t, before, f.Hash())
}

func TestSnapshotWithMissingBlockIsRejected(t *testing.T) {
	f := newFixture(t)
	for range 4 {
		f.mustRunOp(newAddOp(strings.Repeat("1", blockBytes)))
	}
	encoded := f.encodeSnapshot()
	next := func(start int) int {
		return start + blockHeaderBytes + int(binary.LittleEndian.Uint32(encoded[start:]))
	}
	secondBlock := next(len(magic) + 1)
	require.Equal(t, f.Hash(), f.cloneViaSnapshot().Hash())
	require.ErrorIs(t, f.Restore(bytes.NewReader(slices.Delete(encoded, secondBlock, next(secondBlock)))), errCorrupt)
}

func TestNewerSnapshotFormatIsRejected(t *testing.T) {
	encoded := newSampleStore(t).encodeSnapshot()
	encoded[len(magic)]++
	require.ErrorContains(t, New().Restore(bytes.NewReader(encoded)), "has format 2")
}

func TestSnapshotReportsIOErrors(t *testing.T) {
	broken := errors.New("broken")
	require.ErrorIs(t, New().Restore(iotest.ErrReader(broken)), broken)
	r, w := io.Pipe()
	r.CloseWithError(broken)
	_, err := newSampleStore(t).Snapshot().WriteTo(w)
	require.ErrorIs(t, err, broken)
}

// Logs and snapshots on disk depend on the format, the key hash and the ids. If this test fails,
// raise formatVersion and keep reading the old format.
func TestStoredFormatIsStable(t *testing.T) {
	require.Equal(t, uint64(0x9925703ad23c5c60), newSampleStore(t).Hash())
	require.Equal(t, uint32(0xea9a9f53), hashKey("player:1"))
}

func TestSnapshotIsUnchangedByLaterWrites(t *testing.T) {
	forEachKind(t, func(f fixture, kind pb.Kind) {
		w := newWorkload(f.t, kind, 3000).writeAllItems()
		expected, during, after := w.encodeSnapshot(), w.Snapshot(), w.Snapshot()
		var concurrent, late bytes.Buffer
		written := make(chan error)
		go func() {
			_, err := during.WriteTo(&concurrent)
			written <- err
		}()
		w.writeAllItems().mustRunOp(newTakeOp(100, second))
		w.Advance(startMs + 2*hour)
		w.mustRunOp(&peerv1.Op{Verb: peerv1.Verb_FLUSH, Generation: 1})
		_, err := after.WriteTo(&late)
		require.NoError(f.t, errors.Join(err, <-written))
		require.True(f.t, bytes.Equal(expected, concurrent.Bytes()) && bytes.Equal(expected, late.Bytes()))
	})
}

// FuzzRestore puts a right checksum on wrong contents. What Restore accepts must be usable.
func FuzzRestore(f *testing.F) {
	payload := newSampleStore(f).encodeSnapshot()[len(magic)+1+blockHeaderBytes:]
	for i := range payload {
		changed := slices.Clone(payload)
		changed[i] ^= 1 << (i % 3)
		f.Add(changed)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		encoded := binary.LittleEndian.AppendUint32(append([]byte(magic), formatVersion), uint32(len(payload)))
		encoded = binary.LittleEndian.AppendUint32(encoded, crc32.Checksum(payload, castagnoli))
		s := fixture{New(), t}
		if err := s.Restore(bytes.NewReader(append(encoded, payload...))); err != nil {
			require.ErrorIs(t, err, errCorrupt)
			return
		}
		require.Equal(t, s.Hash(), s.cloneViaSnapshot().Hash())
		s.Advance(noDeadline - 1)
		require.Empty(t, s.Usage())
	})
}
