package raftlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

// In format 1 the entries were in Pebble too: beside the votes if their group fsynced each commit, and
// otherwise in a second database. The key was the group, a zero byte, 'e' and the index, and the value
// was the term, the type and the data.
const (
	pebbleFormat = 1
	deferredName = "deferred"
)

// migrateFormat1 copies the entries of format 1 to segmented logs. Until its one last commit it changes nothing
// that format 1 reads, so it can be interrupted and run again.
func (s *Store) migrateFormat1() error {
	deferred, err := openDatabase(s.environment, s.fs.PathJoin(s.dir, deferredName), true)
	if err != nil {
		return err
	}
	s.wasClean = deferred.wasClean
	_, err = s.copyLogs(deferred)
	if err = errors.Join(err, deferred.close()); err != nil {
		return err
	}
	groups, err := s.copyLogs(s.db)
	if err = errors.Join(err, s.Sync()); err != nil {
		return err
	}
	err = s.db.writeBatch(func(batch *pebble.Batch) (err error) {
		for _, group := range groups {
			err = errors.Join(err, batch.DeleteRange([]byte(group+"\x00e"), []byte(group+"\x00f"), nil))
		}
		return errors.Join(err, batch.Set(formatKey, encodeNumber(formatVersion), nil))
	})
	if err != nil {
		return err
	}
	return s.db.pebble.Compact(context.Background(), allKeys.start, allKeys.end, false)
}

func (s *Store) copyLogs(from *database) (groups []string, err error) {
	var to *Log
	err = from.scanRange(allKeys, func(key, value []byte) (more bool, err error) {
		group, index, isEntry := strings.Cut(string(key), "\x00e")
		if !isEntry || strings.Contains(group, "\x00") {
			return true, nil
		}
		if len(index) != 8 || len(value) < 9 {
			return false, fmt.Errorf("%w: the entry at key %q is truncated", ErrCorrupt, key)
		}
		if to == nil || to.group != group {
			if err := s.createLog(group); err != nil {
				return false, err
			}
			if to, err = s.OpenLog(group, false); err != nil {
				return false, err
			}
			groups = append(groups, group)
		}
		return true, to.StoreLog(&raft.Log{
			Index: binary.BigEndian.Uint64([]byte(index)),
			Term:  binary.BigEndian.Uint64(value),
			Type:  raft.LogType(value[8]),
			Data:  bytes.Clone(value[9:]),
		})
	})
	return groups, err
}

// removeMigrated deletes the second database of format 1, if it is still there.
func (s *Store) removeMigrated() error {
	dir := s.fs.PathJoin(s.dir, deferredName)
	return errors.Join(s.fs.RemoveAll(dir), s.fs.RemoveAll(dir+watermarkSuffix))
}
