package diskstate

import (
	"bytes"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openState(t *testing.T, files vfs.FS) *State {
	s, err := Open(Config{FS: files, Dir: "/group/state", MemoryBytes: 16 << 20, Fail: func(error) {}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func commitKey(s *State, index uint64, key string) error {
	return s.Commit(Position{Index: index, Term: 1}, func(b *pebble.Batch) error { return b.Set([]byte(key), []byte("value"), nil) })
}

func readStream(t *testing.T, s *State) []byte {
	view, err := s.NewView()
	require.NoError(t, err)
	defer view.Close()
	var stream bytes.Buffer
	_, err = view.WriteTo(&stream)
	require.NoError(t, err)
	return stream.Bytes()
}

func TestViewIsUnchangedByLaterCommits(t *testing.T) {
	s := openState(t, vfs.NewMem())
	require.NoError(t, commitKey(s, 1, "a"))
	view, err := s.NewView()
	require.NoError(t, err)
	before, err := view.Hash()
	require.NoError(t, err)
	require.NoError(t, commitKey(s, 2, "b"))
	after, err := view.Hash()
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assert.Contains(t, string(readStream(t, s)), "b\x05value")

	require.NoError(t, s.Close())
	_, err = view.Hash()
	require.ErrorIs(t, err, ErrClosed)
	require.NoError(t, view.Close())
}

func TestReceiveRejectsTruncatedOrMislabelledStream(t *testing.T) {
	from, to := openState(t, vfs.NewMem()), openState(t, vfs.NewMem())
	require.NoError(t, commitKey(from, 9, "new"))
	stream := readStream(t, from)
	failIfReceived := func() { t.Error("it was received") }
	for _, lost := range []int{1, 3, len("\x03new\x05value\x00"), len(stream)} {
		require.Error(t, to.ReceiveSnapshot(9, bytes.NewReader(stream[:len(stream)-lost]), failIfReceived))
	}
	require.ErrorContains(t, to.ReceiveSnapshot(8, bytes.NewReader(stream), failIfReceived), "not of entry 8")
	require.Error(t, to.InstallReceived())
	require.NoError(t, commitKey(to, 1, "still works"))
}

func TestInstallIsAtomicUnderCrash(t *testing.T) {
	from := openState(t, vfs.NewMem())
	require.NoError(t, commitKey(from, 9, "new"))
	disk := vfs.NewCrashableMem()
	var installing atomic.Bool
	crashes := make(chan *vfs.MemFS, 1000)
	to := openState(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if installing.Load() && op.Kind == errorfs.OpFileSync {
			crashes <- disk.CrashClone(vfs.CrashCloneCfg{})
		}
		return nil
	})))
	require.NoError(t, commitKey(to, 1, "old"))
	_, err := to.Flush(t.Context())
	require.NoError(t, err)
	older, newer := readStream(t, to), readStream(t, from)

	installing.Store(true)
	require.NoError(t, to.ReceiveSnapshot(9, bytes.NewReader(newer), func() { require.NoError(t, to.InstallReceived()) }))
	installing.Store(false)
	require.NotEmpty(t, crashes)
	for len(crashes) > 0 {
		assert.Contains(t, [][]byte{older, newer}, readStream(t, openState(t, <-crashes)))
	}
	assert.Equal(t, newer, readStream(t, openState(t, disk.CrashClone(vfs.CrashCloneCfg{}))))
}

func TestFlushFailsOnFullDisk(t *testing.T) {
	for _, file := range []string{".sst", ".blob", "MANIFEST"} {
		var full atomic.Bool
		disk := vfs.NewMem()
		s := openState(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if full.Load() && op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, file) {
				return syscall.ENOSPC
			}
			return nil
		})))
		require.NoError(t, s.Commit(Position{Index: 1, Term: 1}, func(b *pebble.Batch) error { return b.Set([]byte("a"), make([]byte, 1<<10), nil) }))
		full.Store(true)
		_, err := s.Flush(t.Context())
		require.ErrorIs(t, err, syscall.ENOSPC, file)
		require.ErrorIs(t, commitKey(s, 2, "b"), syscall.ENOSPC, file)

		full.Store(false)
		require.NoError(t, s.Close())
		require.NoError(t, commitKey(openState(t, disk), 1, "a"), file)
	}
}

func TestReceivedSnapshotIsKeptDuringInstall(t *testing.T) {
	from := openState(t, vfs.NewMem())
	require.NoError(t, commitKey(from, 9, "new"))
	stream := readStream(t, from)
	var installing atomic.Bool
	renaming, installed := make(chan struct{}), make(chan error)
	to := openState(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRename && installing.CompareAndSwap(true, false) {
			close(renaming)
			runtime.Gosched()
		}
		return nil
	})))
	require.NoError(t, to.ReceiveSnapshot(9, bytes.NewReader(stream), func() {
		installing.Store(true)
		go func() { installed <- to.InstallReceived() }()
		<-renaming
	}))
	require.NoError(t, <-installed)
	assert.Equal(t, stream, readStream(t, to))
}
