package raftlog

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// stopSyncer stops the background fsyncs, so that the test controls them.
func stopSyncer(s *Store) {
	s.stop()
	s.syncer.Wait()
}

func cloneAfterCrash(fs *vfs.MemFS, unsyncedPercent int) vfs.FS {
	return fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: rand.New(rand.NewPCG(1, 2))})
}

func TestCrashKeepsSyncedEntries(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := mustOpenStore(t, fs)
	defer s.Close()
	stopSyncer(s)
	assert.True(t, s.StoppedCleanly(), "it is new")
	memory := mustOpenLog(t, s, "memory", false)
	appendEntries(t, memory, 100, 50<<10) // Enough for two segments.
	require.NoError(t, s.Sync())
	appendEntries(t, memory, 20, 1000)
	appendEntries(t, mustOpenLog(t, s, "durable", true), 20, 1000)
	require.NoError(t, s.Votes("memory").SetUint64([]byte("term"), 7))

	for _, c := range []struct {
		name                       string
		unsyncedPercent            int
		minLastIndex, maxLastIndex uint64
	}{
		{"a killed process loses nothing", 100, 120, 120},
		{"a power loss loses what was deferred", 0, 100, 100},
		{"a torn log keeps a prefix", 50, 100, 120},
	} {
		t.Run(c.name, func(t *testing.T) {
			after := mustOpenStore(t, cloneAfterCrash(fs, c.unsyncedPercent))
			defer after.Close()
			assert.False(t, after.StoppedCleanly())
			last := getLastIndex(mustOpenLog(t, after, "memory", false))
			assert.GreaterOrEqual(t, last, c.minLastIndex)
			assert.LessOrEqual(t, last, c.maxLastIndex)
			assert.EqualValues(t, 20, getLastIndex(mustOpenLog(t, after, "durable", true)))
			term, err := after.Votes("memory").GetUint64([]byte("term"))
			require.NoError(t, err)
			assert.EqualValues(t, 7, term)
		})
	}
}

func TestDeferredWritesAreSyncedInTheBackground(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := mustOpenStore(t, fs)
	defer s.Close()
	appendEntries(t, mustOpenLog(t, s, "g", false), 5, 100)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		after := mustOpenStore(t, cloneAfterCrash(fs, 0))
		defer after.Close()
		assert.EqualValues(t, 5, getLastIndex(mustOpenLog(t, after, "g", false)))
	}, 30*time.Second, 100*time.Millisecond)
}

func TestCleanStopSurvivesPowerLoss(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := mustOpenStore(t, fs)
	appendEntries(t, mustOpenLog(t, s, "g", false), 5, 100)
	require.NoError(t, s.Close())

	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	s = mustOpenStore(t, fs)
	defer s.Close()
	assert.True(t, s.StoppedCleanly())
	assert.EqualValues(t, 5, getLastIndex(mustOpenLog(t, s, "g", false)))

	after := mustOpenStore(t, cloneAfterCrash(fs, 0))
	defer after.Close()
	assert.False(t, after.StoppedCleanly(), "opening ends the clean stop")
}

func TestDamageIsReported(t *testing.T) {
	overwrite := func(pattern string) func(t *testing.T, dir string) {
		return func(t *testing.T, dir string) {
			paths, err := filepath.Glob(filepath.Join(dir, pattern))
			require.NoError(t, err)
			path := slices.Max(paths)
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			copy(content[min(len(content)/2, 5000):], "damage")
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
	}
	remove := func(pattern string, choose func([]string) string) func(t *testing.T, dir string) {
		return func(t *testing.T, dir string) {
			paths, err := filepath.Glob(filepath.Join(dir, pattern))
			require.NoError(t, err)
			require.NoError(t, os.RemoveAll(choose(paths)))
		}
	}
	for _, c := range []struct {
		name    string
		flushed bool
		damage  func(t *testing.T, dir string)
	}{
		{"write-ahead log", false, overwrite("durable/*.log")},
		{"table", true, overwrite("durable/*.sst")},
		{"missing database", false, remove("durable", slices.Max)},
		{"segment", false, overwrite("groups/g/*.log")},
		{"missing metadata", false, remove("groups/g/mark", slices.Max)},
		{"missing first segment", false, remove("groups/g/*.log", slices.Min)},
		{"missing last segment", false, remove("groups/g/*.log", slices.Max)},
		{"missing log directory", false, remove("groups/g", slices.Max)},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			s := mustOpenStore(t, vfs.Default)
			appendEntries(t, mustOpenLog(t, s, "g", false), 10, 1000)
			appendEntries(t, mustOpenLog(t, s, "g", false), 10, 1000) // Each opening starts a segment.
			if c.flushed {
				require.NoError(t, s.db.pebble.Flush())
			}
			require.NoError(t, s.Close())
			c.damage(t, "logs")

			s, err := openStore(vfs.Default)
			if err == nil {
				defer s.Close()
				_, err = s.OpenLog("g", false)
			}
			require.ErrorIs(t, err, ErrCorrupt)
		})
	}
}

func TestCorruptionFoundByReadFailsStore(t *testing.T) {
	fs := vfs.NewMem()
	s := mustOpenStore(t, fs)
	defer s.Close()
	l := mustOpenLog(t, s, "g", false)
	appendEntries(t, l, 20, 1000)
	l.recent = entryCache{}
	editLastSegment(t, fs, s.getLogDir("g"), func(log []byte) []byte { log[len(log)/2] ^= 1; return log })
	require.ErrorIs(t, l.GetLog(10, &raft.Log{}), ErrCorrupt)
	require.ErrorIs(t, s.Err(), ErrCorrupt)
}

// Entries are numbered by their term, so that one which came back from before a truncation would show.
func TestCrashRecoversEarlierStateOfLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fs := vfs.NewCrashableMem()
		env := environment{fs: fs, failure: context.Background(), fail: func(err error) { t.Fatal(err) }}
		require.NoError(t, createSegmentedLog(fs, "/logs/groups/g"))
		require.NoError(t, SyncDir(fs, "/"))
		var l *Log
		reopen := func() (err error) {
			l = &Log{cumulativeBytes: []int64{0}}
			if l.segments, err = openSegmentedLog(env, "/logs/groups/g", l.replayRecord); err == nil {
				err = l.segments.openForAppend()
			}
			return err
		}
		require.NoError(t, reopen())
		getLastEntry := func() (last raft.Log) {
			if index := getLastIndex(l); index != 0 {
				require.NoError(t, l.GetLog(index, &last))
			}
			return raft.Log{Index: last.Index, Term: last.Term}
		}
		term, possible := uint64(0), []raft.Log{{}} // Each last entry since the last fsync.
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				term++
				entry := &raft.Log{Index: getLastIndex(l) + 1, Term: term, Data: make([]byte, rapid.IntRange(0, 6000).Draw(t, "size"))}
				if rapid.IntRange(0, 5).Draw(t, "roll") == 0 && l.segments.metadata.written > slices.Max(l.segments.segmentOffsets) {
					require.NoError(t, l.segments.startSegment())
				}
				require.NoError(t, l.StoreLog(entry))
			},
			"trim": func(t *rapid.T) {
				require.NoError(t, l.DeleteRange(0, rapid.Uint64Range(0, getLastIndex(l)).Draw(t, "to")))
			},
			"truncate": func(t *rapid.T) {
				require.NoError(t, l.DeleteRange(rapid.Uint64Range(0, getLastIndex(l)).Draw(t, "from"), getLastIndex(l)))
			},
			"sync": func(*rapid.T) {
				require.NoError(t, l.segments.sync())
				possible = nil
			},
			"crash": func(t *rapid.T) {
				random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
				fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 70, RNG: random})
				env.fs = fs
				require.NoError(t, reopen())
				require.Contains(t, possible, getLastEntry())
				possible = nil
			},
			"": func(*rapid.T) { possible = append(possible, getLastEntry()) },
		})
	})
}

// editLastSegment changes the segment that a segmented log was writing.
func editLastSegment(t *testing.T, fs vfs.FS, dir string, edit func([]byte) []byte) {
	names, err := fs.List(dir)
	require.NoError(t, err)
	path := fs.PathJoin(dir, slices.Max(slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") })))
	file, err := fs.Open(path)
	require.NoError(t, err)
	content, err := io.ReadAll(file)
	require.NoError(t, errors.Join(err, file.Close()))
	file, err = fs.Create(path, vfs.WriteCategoryUnspecified)
	require.NoError(t, err)
	_, err = file.Write(edit(content))
	require.NoError(t, errors.Join(err, file.Close()))
}

func TestCorruptionIsDistinguishedFromTornWrite(t *testing.T) {
	flipBit := func(log []byte) []byte { log[len(log)/2] ^= 1; return log }
	appendHalfRecord := func(log []byte) []byte { return append(log, log[:9]...) }
	for _, c := range []struct {
		name, policy, boot string
		edit               func([]byte) []byte
		minLastIndex       uint64 // Zero if it is corrupt.
	}{
		{"damage after a kill", "deferred", "first", flipBit, 0},
		{"damage to fsynced entries after a power loss", "durable", "second", flipBit, 0},
		{"a hole in unsynced entries after a power loss", "deferred", "second", flipBit, 1},
		{"a torn tail after a kill", "deferred", "first", appendHalfRecord, 20},
		{"a torn tail after a power loss", "durable", "second", appendHalfRecord, 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			fs, logger := vfs.NewCrashableMem(), slog.New(slog.DiscardHandler)
			s, err := Open(fs, "logs", "first", logger)
			require.NoError(t, err)
			defer s.Close()
			stopSyncer(s)
			appendEntries(t, mustOpenLog(t, s, "g", c.policy == "durable"), 20, 1000)
			crashedFS := cloneAfterCrash(fs, 100)
			editLastSegment(t, crashedFS, s.getLogDir("g"), c.edit)

			for range 3 { // Every later open gives the same result.
				after, err := Open(crashedFS, "logs", c.boot, logger)
				require.NoError(t, err)
				if l, err := after.OpenLog("g", c.policy == "durable"); c.minLastIndex == 0 {
					require.ErrorIs(t, err, ErrCorrupt)
				} else {
					require.NoError(t, err)
					assert.GreaterOrEqual(t, getLastIndex(l), c.minLastIndex)
				}
				require.NoError(t, after.Close())
			}
		})
	}
}

type fullDiskFS struct{ vfs.FS }

func (fullDiskFS) GetDiskUsage(string) (vfs.DiskUsage, error) { return vfs.DiskUsage{}, nil }

func TestOpenOnFullDiskFailsWithoutDataLoss(t *testing.T) {
	disk := vfs.NewMem()
	s := mustOpenStore(t, disk)
	appendEntries(t, mustOpenLog(t, s, "g", false), 5, 100)
	require.NoError(t, s.Close())

	_, err := openStore(fullDiskFS{disk})
	require.ErrorIs(t, err, syscall.ENOSPC)
	_, err = openStore(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, "MANIFEST-") {
			return syscall.ENOSPC
		}
		return nil
	})))
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NotErrorIs(t, err, ErrCorrupt)

	s = mustOpenStore(t, disk)
	defer s.Close()
	assert.EqualValues(t, 5, getLastIndex(mustOpenLog(t, s, "g", false)))
}

func TestOpenRejectsNewerFormat(t *testing.T) {
	fs := vfs.NewMem()
	s := mustOpenStore(t, fs)
	require.NoError(t, s.db.setValue(formatKey, encodeNumber(formatVersion+1)))
	require.NoError(t, s.Close())
	_, err := openStore(fs)
	require.ErrorIs(t, err, ErrFormat)
}

func TestFullDiskAcknowledgesNothingThatIsLost(t *testing.T) {
	for _, c := range []struct {
		name, file string
		kinds      []errorfs.OpKind
	}{
		{"write", ".log", []errorfs.OpKind{errorfs.OpFileWrite}},
		{"fsync", ".log", []errorfs.OpKind{errorfs.OpFileSync, errorfs.OpFileSyncData}},
		{"next log", ".log", []errorfs.OpKind{errorfs.OpCreate, errorfs.OpReuseForWrite}},
		{"metadata", metadataFileName, []errorfs.OpKind{errorfs.OpFileWriteAt}},
		{"flush", ".sst", []errorfs.OpKind{errorfs.OpFileWrite}},
		{"manifest", "MANIFEST-", []errorfs.OpKind{errorfs.OpFileWrite}},
	} {
		for name, durable := range map[string]bool{"durable": true, "deferred": false} {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				var full atomic.Bool
				disk := vfs.NewMem()
				s := mustOpenStore(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
					if full.Load() && slices.Contains(c.kinds, op.Kind) && strings.Contains(op.Path, c.file) {
						return syscall.ENOSPC
					}
					return nil
				})))
				l := mustOpenLog(t, s, "g", durable)
				appendEntries(t, l, 3, 100)
				full.Store(true)
				var err error
				for err == nil && getLastIndex(l) < 1000 {
					entry := newEntry(getLastIndex(l)+1, 100<<10)
					if err = l.StoreLog(entry); err == nil && c.file != ".log" { // Makes the database flush.
						err = s.Votes("g").Set([]byte("filler"), entry.Data)
					}
					if err == nil && getLastIndex(l)%10 == 0 {
						err = s.Sync()
					}
				}
				require.ErrorIs(t, err, syscall.ENOSPC)
				<-s.Failed()
				require.ErrorIs(t, s.Votes("g").SetUint64([]byte("term"), 2), syscall.ENOSPC)
				require.NoError(t, s.Close())

				s = mustOpenStore(t, disk)
				defer s.Close()
				assert.False(t, s.StoppedCleanly())
				assert.GreaterOrEqual(t, getLastIndex(mustOpenLog(t, s, "g", durable)), getLastIndex(l))
			})
		}
	}
}
