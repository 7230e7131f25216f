package raftlog

import (
	"context"
	"encoding/binary"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The tests of whole nodes open a directory that was really written in format 1.
func writeFormat1(t *testing.T, fs vfs.FS, entries []*raft.Log) {
	env := environment{fs: fs, logger: slog.New(slog.DiscardHandler)}
	env.failure, env.fail = context.WithCancelCause(context.Background())
	for name, group := range map[string]string{"durable": "coordinator", deferredName: "memory-0"} {
		db, err := openDatabase(env, fs.PathJoin("logs", name), false)
		require.NoError(t, err)
		require.NoError(t, db.setValue(formatKey, encodeNumber(pebbleFormat)))
		require.NoError(t, db.setValue(valueKey("memory-0", []byte("term")), encodeNumber(7)))
		for _, entry := range entries {
			key := binary.BigEndian.AppendUint64([]byte(group+"\x00e"), entry.Index)
			require.NoError(t, db.setValue(key, append(append(encodeNumber(entry.Term), byte(entry.Type)), entry.Data...)))
		}
		require.NoError(t, db.close())
	}
}

func TestMigrationSurvivesPowerLossAtEveryFsync(t *testing.T) {
	entries := []*raft.Log{newEntry(100, 10), newEntry(101, 5000), {Index: 102, Term: 2, Type: raft.LogConfiguration, Data: []byte("members")}}
	disk := vfs.NewCrashableMem()
	writeFormat1(t, disk, entries)
	var migrating atomic.Bool
	migrating.Store(true)
	crashes := make(chan vfs.FS, 1000)
	s := mustOpenStore(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if migrating.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			crashes <- cloneAfterCrash(disk, 0)
		}
		return nil
	})))
	migrating.Store(false)
	assert.True(t, s.StoppedCleanly())
	require.NoError(t, s.Close())
	_, err := disk.Stat(disk.PathJoin("logs", deferredName))
	require.ErrorIs(t, err, os.ErrNotExist)

	for crashes <- disk; len(crashes) > 0; {
		s := mustOpenStore(t, <-crashes)
		requireEntries(t, mustOpenLog(t, s, "coordinator", true), entries)
		requireEntries(t, mustOpenLog(t, s, "memory-0", false), entries)
		term, err := s.Votes("memory-0").GetUint64([]byte("term"))
		require.NoError(t, err)
		assert.EqualValues(t, 7, term)
		require.NoError(t, s.Close())
	}
}
