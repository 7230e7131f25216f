package diskstate

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/bitfliptest"
	"github.com/playshard/playshard/node/replica/raftlog"
)

// A flip in the manifest may leave an earlier state. The replica detects that by its position.
func TestFlippedBitIsDetectedOrLeavesTheStateOfItsPosition(t *testing.T) {
	const entryCount = 2
	makeValue := func(index uint64) []byte { return fmt.Append(nil, strings.Repeat("x", 600), index) } // It goes to a blob file.
	files := vfs.NewMem()
	s := openState(t, files)
	for index := uint64(1); index <= entryCount; index++ {
		require.NoError(t, s.Commit(Position{Index: index, Term: 1}, func(b *pebble.Batch) error {
			return b.Set(fmt.Append(nil, index), makeValue(index), nil)
		}))
		_, err := s.Flush(t.Context())
		require.NoError(t, err)
	}
	require.NoError(t, s.Close())

	bitfliptest.Run(t, files, "/group/state", func(t *testing.T, damaged vfs.FS, path string) {
		s, err := Open(Config{FS: damaged, Dir: "/group/state", MemoryBytes: 16 << 20, ReadOnly: true, Fail: func(error) {}, Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			defer s.Close()
			err = s.Verify()
		}
		if err != nil {
			require.ErrorIs(t, err, raftlog.ErrCorrupt)
			require.NotContains(t, path, "OPTIONS")
			return
		}
		require.NoError(t, s.Read(func(keys pebble.Reader) error {
			position, err := ReadPosition(keys)
			require.True(t, position.Index == entryCount || strings.Contains(path, "MANIFEST"), "the position is %d", position.Index)
			for index := uint64(1); index <= position.Index; index++ {
				value, closer, err := keys.Get(fmt.Append(nil, index))
				require.NoError(t, err)
				require.Equal(t, makeValue(index), value)
				require.NoError(t, closer.Close())
			}
			return err
		}))
	})
}

func TestDamagedLargeValueIsDetectedBeforePebbleSearchesForTheBit(t *testing.T) {
	files, value := vfs.NewMem(), make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // It never fails.
	s := openState(t, files)
	require.NoError(t, s.Commit(Position{Index: 1, Term: 1}, func(b *pebble.Batch) error { return b.Set([]byte("a"), value, nil) }))
	_, err := s.Flush(t.Context())
	require.NoError(t, err)
	require.NoError(t, s.Verify())
	require.NoError(t, s.Close())

	dirs, err := files.List("/group/state")
	require.NoError(t, err)
	for _, dir := range dirs {
		names, _ := files.List("/group/state/" + dir) // A file lists nothing.
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".blob") }) {
			file, err := files.OpenReadWrite("/group/state/"+dir+"/"+name, vfs.WriteCategoryUnspecified)
			require.NoError(t, err)
			_, err = file.WriteAt([]byte("damage"), 2<<20)
			require.NoError(t, errors.Join(err, file.Close()))
		}
	}
	s, err = Open(Config{FS: files, Dir: "/group/state", MemoryBytes: 16 << 20, ReadOnly: true, Fail: func(error) {}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer s.Close()
	err = s.Verify()
	require.ErrorIs(t, err, raftlog.ErrCorrupt)
	require.ErrorContains(t, err, "has the wrong checksum")
}
