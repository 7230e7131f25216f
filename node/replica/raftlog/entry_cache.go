package raftlog

import "github.com/hashicorp/raft"

// entryOverheadBytes is added to the size of every entry, so that a bound on bytes also bounds the
// number of entries, and with it the memory they take and the time to replay them.
const entryOverheadBytes = 128

func getEntryBytes(entry *raft.Log) int64 { return int64(len(entry.Data)) + entryOverheadBytes }

// entryCache is a run of consecutive entries in memory.
type entryCache struct {
	entries []raft.Log
	bytes   int64
}

func (w *entryCache) get(index uint64, entry *raft.Log) bool {
	if len(w.entries) == 0 || index < w.entries[0].Index || index-w.entries[0].Index >= uint64(len(w.entries)) {
		return false
	}
	*entry = w.entries[index-w.entries[0].Index]
	return true
}

func (w *entryCache) push(entry *raft.Log) {
	w.entries = append(w.entries, *entry)
	w.bytes += getEntryBytes(entry)
}

func (w *entryCache) dropOldest() {
	w.bytes -= getEntryBytes(&w.entries[0])
	w.entries[0] = raft.Log{}
	w.entries = w.entries[1:]
}
