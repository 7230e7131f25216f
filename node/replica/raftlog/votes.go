package raftlog

// Votes is a group's raft.StableStore. Every write is fsynced. An absent key reads as nil or 0.
type Votes struct {
	db    *database
	group string
}

// Votes returns the group's stable store.
func (s *Store) Votes(group string) Votes { return Votes{s.db, group} }

// Set implements raft.StableStore.
func (v Votes) Set(key, value []byte) error { return v.db.setValue(valueKey(v.group, key), value) }

// Get implements raft.StableStore.
func (v Votes) Get(key []byte) ([]byte, error) { return v.db.getValue(valueKey(v.group, key)) }

// SetUint64 implements raft.StableStore.
func (v Votes) SetUint64(key []byte, value uint64) error { return v.Set(key, encodeNumber(value)) }

// GetUint64 implements raft.StableStore.
func (v Votes) GetUint64(key []byte) (uint64, error) { return v.db.getNumber(valueKey(v.group, key)) }
