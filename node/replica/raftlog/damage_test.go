package raftlog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/bitfliptest"
)

func TestFlippedBitNeverRevertsAVoteOrShortensALog(t *testing.T) {
	const runCount = 3
	files := vfs.NewMem()
	for run := range uint64(runCount) { // Each opening turns the votes of the run before into a table.
		s := mustOpenStore(t, files)
		require.NoError(t, s.Votes("g").SetUint64(fmt.Append(nil, "vote ", run), run+1))
		appendEntries(t, mustOpenLog(t, s, "g", true), 2, 10)
		require.NoError(t, s.Close())
	}
	bitfliptest.Run(t, files, "logs", func(t *testing.T, damaged vfs.FS, path string) {
		var l *Log
		s, err := openStore(damaged)
		if err == nil {
			defer s.Close()
			l, err = s.OpenLog("g", true)
		}
		if err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
			require.False(t, strings.HasSuffix(path, metadataFileName) || strings.Contains(path, "OPTIONS"), "the file is redundant: %v", err)
			return
		}
		require.EqualValues(t, 2*runCount, getLastIndex(l))
		for run := range uint64(runCount) {
			vote, err := s.Votes("g").GetUint64(fmt.Append(nil, "vote ", run))
			require.NoError(t, err)
			require.Equal(t, run+1, vote)
		}
		require.NoError(t, s.Err())
	})
}

func TestSalvageKeepsTheLastRunThatContinuesTheSnapshot(t *testing.T) {
	const entryBytes = recordHeaderBytes + 100
	for _, c := range []struct {
		name                        string
		damagedIndex, snapshotIndex uint64
		snapshotTerm                uint64
		first, last                 uint64
	}{
		{"no snapshot", 15, 0, 0, 1, 14},
		{"damage after the snapshot", 15, 12, 1, 1, 14},
		{"damage that the snapshot covers", 15, 22, 1, 21, 30},
		{"the snapshot ends with the damaged segment", 15, 20, 1, 21, 30},
		{"a gap after the snapshot", 15, 17, 1, 0, 0},
		{"a snapshot of another term", 15, 12, 2, 0, 0},
	} {
		for _, hasMetadata := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, metadata %t", c.name, hasMetadata), func(t *testing.T) {
				files := vfs.NewMem()
				s := mustOpenStore(t, files)
				defer s.Close()
				for range 3 { // Each opening starts a segment.
					appendEntries(t, mustOpenLog(t, s, "g", true), 10, 100)
				}
				s.CloseLog("g")
				segment, err := files.OpenReadWrite(files.PathJoin(s.LogDir("g"), segmentName(10*entryBytes)), vfs.WriteCategoryUnspecified)
				require.NoError(t, err)
				_, err = segment.WriteAt([]byte{0xff}, int64(c.damagedIndex-10)*entryBytes-1)
				require.NoError(t, err)
				require.NoError(t, segment.Close())
				if !hasMetadata {
					require.NoError(t, files.Remove(files.PathJoin(s.LogDir("g"), metadataFileName)))
				}

				require.NoError(t, s.KeepReadableEntries("g", c.snapshotIndex, c.snapshotTerm))
				first, last := mustOpenLog(t, s, "g", true).Bounds()
				require.Equal(t, []uint64{c.first, c.last}, []uint64{first, last})
			})
		}
	}
}
