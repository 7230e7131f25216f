package raftlog

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestCorruptionOfSyncedEntriesIsDetectedAfterPowerLoss(t *testing.T) {
	for name, durable := range map[string]bool{"durable": true, "deferred": false} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewCrashableMem()
			s := mustOpenStore(t, fs)
			defer s.Close()
			stopSyncer(s)
			appendEntries(t, mustOpenLog(t, s, "g", durable), 20, 1000)
			require.NoError(t, s.Sync())
			crashedFS := cloneAfterCrash(fs, 0)
			editLastSegment(t, crashedFS, s.getLogDir("g"), func(log []byte) []byte { log[len(log)/2] ^= 1; return log })

			after := mustOpenStore(t, crashedFS)
			defer after.Close()
			_, err := after.OpenLog("g", durable)
			require.ErrorIs(t, err, ErrCorrupt)
		})
	}
}

func TestLostRenameOfSpareSegmentRestoresNoEntries(t *testing.T) {
	s := mustOpenStore(t, vfs.NewMem())
	defer s.Close()
	l := mustOpenLog(t, s, "g", false)
	appendEntries(t, l, 1, segmentBytes)
	appendEntries(t, l, 1, 10)
	require.NoError(t, l.DeleteRange(0, 1))
	l = mustOpenLog(t, s, "g", false)

	// Entry 3 is lost. Entries 4 and 5 reached the first segment, which was to have a new name.
	third, fourth := newEntry(3, segmentBytes), newEntry(4, 10)
	offset := l.segments.metadata.written + getRecordBytes(third)
	file, err := s.fs.Create(l.segments.getSegmentPath(0), vfs.WriteCategoryUnspecified)
	require.NoError(t, err)
	_, err = file.Write(appendRecord(appendRecord(nil, offset, fourth), offset+getRecordBytes(fourth), newEntry(5, 10)))
	require.NoError(t, err)
	require.NoError(t, file.Close())

	l = mustOpenLog(t, s, "g", false)
	require.NoError(t, l.StoreLog(third))
	require.NoError(t, l.DeleteRange(0, 2))
	require.NoError(t, l.StoreLog(fourth))
	requireEntries(t, mustOpenLog(t, s, "g", false), []*raft.Log{third, fourth})
}

// Each entry has a term of its own, so the terms in a log say which entries it holds.
func TestLogOperationsAreAtomicUnderPowerLoss(t *testing.T) {
	const dir = "/logs/groups/g"
	random, disk := rand.New(rand.NewPCG(1, 2)), vfs.NewCrashableMem()
	require.NoError(t, errors.Join(createSegmentedLog(disk, dir), SyncDir(disk, "/")))
	var crashedDisks []vfs.FS
	watched := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			crashedDisks = append(crashedDisks, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}))
		}
		return nil
	}))
	reopen := func(fs vfs.FS) *Log {
		l, err := &Log{cumulativeBytes: []int64{0}, durable: true}, error(nil)
		l.segments, err = openSegmentedLog(environment{fs: fs, failure: t.Context(), fail: func(err error) { t.Fatal(err) }}, dir, l.replayRecord)
		require.NoError(t, err)
		require.NoError(t, l.segments.openForAppend())
		return l
	}
	terms := func(l *Log) (terms []uint64) {
		for _, entry := range l.recent.entries {
			terms = append(terms, entry.Term)
		}
		return terms
	}
	l := reopen(watched)
	for term := range uint64(150) {
		before, last := terms(l), getLastIndex(l)
		switch step := random.IntN(20); {
		case step == 0:
			l.segments.close()
			l = reopen(watched)
		case step < 4:
			require.NoError(t, l.DeleteRange(0, last-min(last, random.Uint64N(4))))
		case step < 6:
			require.NoError(t, l.DeleteRange(last-min(last, random.Uint64N(4)), last))
		default:
			if step < 12 && l.segments.metadata.written > slices.Max(l.segments.segmentOffsets) {
				require.NoError(t, l.segments.startSegment())
			}
			require.NoError(t, l.StoreLog(&raft.Log{Index: last + 1, Term: term, Data: make([]byte, 3000<<random.IntN(2))}))
		}
		for _, fs := range crashedDisks {
			require.Contains(t, [][]uint64{before, terms(l)}, terms(reopen(fs)), "step %d", term)
		}
		crashedDisks = nil
		require.Equal(t, terms(l), terms(reopen(disk.CrashClone(vfs.CrashCloneCfg{}))), "it was acknowledged")
	}
}

func TestEntryWithFsyncPrefixSurvivesPowerLoss(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := mustOpenStore(t, fs)
	defer s.Close()
	stopSyncer(s)
	l, entries := mustOpenLog(t, s, "g", false), []*raft.Log{newEntry(1, 10), newEntry(2, 10)}
	require.NoError(t, s.Sync())
	entries[1].Data = []byte(FsyncPrefix + "step")
	require.NoError(t, errors.Join(l.StoreLog(entries[0]), l.StoreLog(entries[1]), l.StoreLog(newEntry(3, 10))))

	after := mustOpenStore(t, cloneAfterCrash(fs, 0))
	defer after.Close()
	requireEntries(t, mustOpenLog(t, after, "g", false), entries)
}
