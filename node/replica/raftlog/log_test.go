package raftlog

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openStore(fs vfs.FS) (*Store, error) { return Open(fs, "logs", "", slog.New(slog.DiscardHandler)) }

func mustOpenStore(t require.TestingT, fs vfs.FS) *Store {
	s, err := openStore(fs)
	require.NoError(t, err)
	return s
}

func mustOpenLog(t require.TestingT, s *Store, group string, durable bool) *Log {
	l, err := s.OpenLog(group, durable)
	require.NoError(t, err)
	return l
}

func newEntry(index uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: 1, Data: bytes.Repeat([]byte{byte(index)}, size)}
}

func appendEntries(t require.TestingT, l *Log, count, size int) {
	for range count {
		require.NoError(t, l.StoreLog(newEntry(getLastIndex(l)+1, size)))
	}
}

func getLastIndex(l *Log) uint64 {
	_, last := l.Bounds()
	return last
}

func TestLogMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fs := vfs.NewMem()
		s := mustOpenStore(t, fs)
		defer func() { require.NoError(t, s.Close()) }()
		l := mustOpenLog(t, s, "g", false)
		var model []*raft.Log
		var term, restarts uint64

		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				next := rapid.Uint64Range(1, 300).Draw(t, "first")
				if len(model) > 0 {
					next = model[len(model)-1].Index + 1
				}
				term++
				var entries []*raft.Log
				for i, size := range rapid.SliceOfN(rapid.IntRange(1, 500), 1, 5).Draw(t, "sizes") {
					entry := newEntry(next+uint64(i), size)
					entry.Term, entry.Type = term, raft.LogType(size%6)
					entries = append(entries, entry)
				}
				require.NoError(t, l.StoreLogs(entries))
				model = append(model, entries...)
			},
			"compact": func(t *rapid.T) {
				if n := rapid.IntRange(0, len(model)).Draw(t, "count"); n > 0 {
					require.NoError(t, l.DeleteRange(0, model[n-1].Index))
					model = model[n:]
				}
			},
			"truncate": func(t *rapid.T) {
				if n := rapid.IntRange(0, len(model)).Draw(t, "kept"); n < len(model) {
					require.NoError(t, l.DeleteRange(model[n].Index, getLastIndex(l)))
					model = model[:n]
				}
			},
			"evict": func(*rapid.T) { l.recent, l.readAhead = entryCache{}, entryCache{} },
			"reopen": func(t *rapid.T) {
				if restarts++; restarts%4 == 0 { // Opening Pebble is slow.
					require.NoError(t, s.Close())
					s = mustOpenStore(t, fs)
				}
				l = mustOpenLog(t, s, "g", rapid.Bool().Draw(t, "durable"))
			},
			"": func(t *rapid.T) { requireEntries(t, l, model) },
		})
	})
}

func requireEntries(t require.TestingT, l *Log, expected []*raft.Log) {
	first, last := l.Bounds()
	var size int64
	for _, entry := range slices.Backward(expected) {
		var actual raft.Log
		require.NoError(t, l.GetLog(entry.Index, &actual))
		require.Equal(t, *entry, actual)
		require.Equal(t, size, l.BytesAfter(actual.Index))
		require.Equal(t, actual.Index, l.IndexBeforeTail(size))
		size += getEntryBytes(&actual)
	}
	require.Equal(t, size, l.BytesAfter(0))
	if len(expected) == 0 {
		require.Zero(t, first+last)
		return
	}
	require.Equal(t, [2]uint64{expected[0].Index, expected[len(expected)-1].Index}, [2]uint64{first, last})
	require.Equal(t, raft.ErrLogNotFound, l.GetLog(first-1, &raft.Log{}))
	require.Equal(t, raft.ErrLogNotFound, l.GetLog(last+1, &raft.Log{}))
}

func TestEvictedEntriesAreReadFromDisk(t *testing.T) {
	s := mustOpenStore(t, vfs.NewMem())
	defer s.Close()
	l := mustOpenLog(t, s, "g", false)
	var expected []*raft.Log
	for index := range uint64(100) {
		expected = append(expected, newEntry(index+1, 100<<10))
	}
	require.NoError(t, l.StoreLogs(expected))
	assert.InDelta(t, recentBytes-100<<10, l.recent.bytes, 100<<10)
	requireEntries(t, l, expected)

	require.NoError(t, l.DeleteRange(3, 100))
	expected = append(expected[:2], &raft.Log{Index: 3, Term: 2, Data: []byte("replaced")})
	require.NoError(t, l.StoreLog(expected[2]))
	requireEntries(t, l, expected)
	l.recent, l.readAhead = entryCache{}, entryCache{}
	require.NoError(t, l.GetLog(1, &raft.Log{})) // It reads ahead, past the truncated entries.
	requireEntries(t, l, expected)
}

func TestLogRejectsGaps(t *testing.T) {
	s := mustOpenStore(t, vfs.NewMem())
	defer s.Close()
	l := mustOpenLog(t, s, "g", false)
	appendEntries(t, l, 3, 1)
	require.ErrorContains(t, l.StoreLogs([]*raft.Log{newEntry(4, 1), newEntry(6, 1)}), "entry 6 cannot follow entry 4")
	require.ErrorContains(t, l.DeleteRange(2, 2), "gap")
	requireEntries(t, mustOpenLog(t, s, "g", false), []*raft.Log{newEntry(1, 1), newEntry(2, 1), newEntry(3, 1)})

	_, err := mustOpenLog(t, s, "g", false).segments.appendRecords(newEntry(5, 1))
	require.NoError(t, err)
	_, err = s.OpenLog("g", false)
	require.ErrorIs(t, err, ErrCorrupt)
}

func TestDropGroupKeepsOtherGroups(t *testing.T) {
	s := mustOpenStore(t, vfs.NewMem())
	defer s.Close()
	groups := []string{"memory-1", "memory-10"}
	for _, group := range groups {
		appendEntries(t, mustOpenLog(t, s, group, false), 2, 1)
		require.NoError(t, s.Votes(group).SetUint64([]byte("term"), 7))
	}
	require.NoError(t, s.DropGroup(groups[0]))
	for i, group := range groups {
		has, err := s.HasGroup(group)
		require.NoError(t, err)
		term, err := s.Votes(group).GetUint64([]byte("term"))
		require.NoError(t, err)
		assert.Equal(t, i == 1, has)
		assert.EqualValues(t, 7*i, term)
		assert.EqualValues(t, 2*i, getLastIndex(mustOpenLog(t, s, group, false)))
	}
}

func TestDeletedSegmentsAreRemovedOrReused(t *testing.T) {
	const entries = maxSpareSegments + 3
	t.Chdir(t.TempDir())
	s := mustOpenStore(t, vfs.Default)
	defer s.Close()
	l := mustOpenLog(t, s, "g", false)
	requireSegments := func(expected int) {
		segments, err := listSegments(s.fs, s.getLogDir("g"))
		require.NoError(t, err)
		require.Len(t, segments, expected)
	}
	appendEntries(t, l, entries, segmentBytes)
	require.NoError(t, l.DeleteRange(0, entries-1))
	requireSegments(maxSpareSegments + 1)
	appendEntries(t, l, 1, segmentBytes)
	appendEntries(t, l, 1, 10)
	requireSegments(maxSpareSegments + 1)
	requireEntries(t, mustOpenLog(t, s, "g", false), []*raft.Log{newEntry(entries, segmentBytes), newEntry(entries+1, segmentBytes), newEntry(entries+2, 10)})
}

func TestReadAfterCloseFails(t *testing.T) {
	s := mustOpenStore(t, vfs.NewMem())
	l := mustOpenLog(t, s, "g", false)
	appendEntries(t, l, recentEntries+1, recentBytes)
	require.NoError(t, s.Close())
	require.ErrorContains(t, l.GetLog(1, &raft.Log{}), "closed")
}
