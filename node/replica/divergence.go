package replica

import (
	"bytes"
	"errors"

	"github.com/hashicorp/raft"
)

var errDiverged = errors.New("the replica has committed entries that the leader lacks")

// Diverged reports whether a leader has contradicted an entry that this replica knows to be committed.
// That happens only if a voter has forgotten entries, as after a rollback of its data directory, and it
// proves that the group has lost writes. The replica then rejects all appends. Changed signals it.
func (r *Replica) Diverged() bool { return r.diverged.Load() }

// CheckAppend implements transport.Replica.
func (in *instance) CheckAppend(request *raft.AppendEntriesRequest) error {
	r := in.replica
	if request.Term >= in.Term() && (in.contradictsCommitted(request) || in.contradictsLog(request)) && !r.diverged.Swap(true) {
		r.notifyChange()
	}
	if r.Diverged() {
		return errDiverged
	}
	return nil
}

func (in *instance) getKnownCommitIndex() uint64 {
	return max(in.initialCommitIndex, in.replica.applied.Load())
}

// contradictsCommitted relies on terms never falling along a log: no entry up to the commit index can
// have a higher term than the entry at that index.
func (in *instance) contradictsCommitted(request *raft.AppendEntriesRequest) bool {
	commitIndex := in.getKnownCommitIndex()
	index, term := request.PrevLogEntry, request.PrevLogTerm
	for _, entry := range request.Entries {
		if entry.Index > commitIndex {
			break
		}
		index, term = entry.Index, entry.Term
	}
	if index == 0 || index > commitIndex {
		return false
	}
	commitTerm, found := in.getTermAt(commitIndex)
	return found && (term > commitTerm || index == commitIndex && term != commitTerm)
}

func (in *instance) getTermAt(index uint64) (term uint64, found bool) {
	if snapshot := in.snapshot.Load(); snapshot.Index == index {
		return snapshot.Term, true
	}
	var entry raft.Log
	err := in.log.GetLog(index, &entry)
	return entry.Term, err == nil
}

// contradictsLog detects an entry that would replace a committed one. It also detects two leaders of one term, which
// a voter that has forgotten its vote can elect: raft would treat their different entries as equal.
func (in *instance) contradictsLog(request *raft.AppendEntriesRequest) bool {
	for _, entry := range request.Entries {
		var stored raft.Log
		if in.log.GetLog(entry.Index, &stored) != nil {
			return false
		}
		if stored.Term == entry.Term && (stored.Type != entry.Type || !bytes.Equal(stored.Data, entry.Data)) {
			return true
		}
		// An installed snapshot may cover entries of the log that were never committed.
		if stored.Term != entry.Term && entry.Index > in.SnapshotIndex() && entry.Index <= in.getKnownCommitIndex() {
			return true
		}
	}
	return false
}
