package replica

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// minHealthyVoters is how many voters a group needs to survive the loss of one.
const minHealthyVoters = 3

// snapshotThreshold is how much log triggers a snapshot. It grows with the state, so that snapshots add at
// most half to what is written, and the log stays in proportion to the state.
func (in *instance) snapshotThreshold() int64 {
	if in.replica.isOnDisk() { // Its snapshots copy nothing.
		return in.replica.host.cfg.SnapshotBytes
	}
	return max(in.replica.host.cfg.SnapshotBytes, 2*in.snapshot.Load().Size)
}

// getCatchUpLimit returns how many bytes of log a leader keeps for a follower that is catching up.
func (in *instance) getCatchUpLimit() int64 {
	return max(4*in.snapshotThreshold(), 2*in.snapshot.Load().Size)
}

func (in *instance) needsSnapshot() bool {
	appliedBytes := in.log.BytesAfter(in.SnapshotIndex()) - in.log.BytesAfter(in.replica.applied.Load())
	return appliedBytes >= in.snapshotThreshold()
}

func (in *instance) handleAppliedEntry() {
	in.replica.host.entryApplied.Notify()
	if in.needsSnapshot() {
		in.snapshotDue.Notify()
	}
}

func (in *instance) runSnapshotLoop() {
	// A state on disk is flushed when it is closed, which leaves no time to trim the log.
	if in.replica.isOnDisk() && in.log.BytesAfter(0) > 2*in.snapshotThreshold() {
		if err := in.compactLogAtStart(); err != nil && in.ctx.Err() == nil {
			in.replica.logger.Warn("could not trim the log", "error", err)
		}
	}
	for waitForSignal(in.ctx, in.snapshotDue) {
		for in.needsSnapshot() {
			err := in.takeSnapshot()
			if err == nil {
				continue
			}
			if in.ctx.Err() == nil && !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
				in.replica.logger.Warn("could not take a snapshot", "error", err)
			}
			if !in.sleep(4 * in.timeout) {
				return
			}
		}
	}
}

func (in *instance) takeSnapshot() error {
	in.snapshotting.Lock()
	defer in.snapshotting.Unlock()
	if err := errors.Join(in.raft.Snapshot().Error(), in.recordLatestSnapshot()); err != nil {
		in.removeUnfinishedSnapshots()
		return err
	}
	return in.compactLog()
}

func (in *instance) compactLogAtStart() error {
	in.snapshotting.Lock()
	defer in.snapshotting.Unlock()
	if err := in.recordLatestSnapshot(); err != nil {
		return err
	}
	return in.compactLog()
}

func (in *instance) recordLatestSnapshot() error {
	latest, err := in.state.getLatestSnapshot()
	if err != nil {
		return err
	}
	in.snapshot.Store(&latest)
	return in.recordSnapshot(latest)
}

// compactLog deletes the log that the snapshot covers, except for a tail that is measured in bytes. Raft's
// TrailingLogs is a count, and would have to be chosen before the snapshot was written.
//
// A leader keeps more for a follower that is catching up. Otherwise that follower could need the next
// snapshot by the time it had installed this one, forever.
func (in *instance) compactLog() error {
	threshold := in.snapshotThreshold()
	keep := in.SnapshotIndex() // An append names the entry before it.
	if in.replica.host.ResourcePressure() != peerv1.ResourcePressure_DISK {
		keep = min(keep, in.log.IndexBeforeTail(threshold/4))
	}
	if term, ok := in.getLeaderTerm(); ok {
		for _, server := range in.listServers() {
			p := in.endpoint.Progress(server.ID, term)
			alive := p.Installing || time.Since(p.LastContact) < 4*in.timeout
			if alive && in.log.BytesAfter(p.RequiredIndex) < in.getCatchUpLimit() {
				keep = min(keep, p.RequiredIndex)
			}
		}
	}
	return in.log.DeleteRange(0, max(keep, 1)-1)
}

// SnapshotIndex implements transport.Replica.
func (in *instance) SnapshotIndex() uint64 { return in.snapshot.Load().Index }

// MayThrottleSnapshot implements transport.Replica. That is so while the group has minHealthyVoters without peer, and
// the entries that peer needs next are less than half of what compactLog keeps for it.
func (in *instance) MayThrottleSnapshot(peer raft.ServerID, index uint64) bool {
	voterCount := 0
	for _, member := range in.listMembers() {
		if member.Voter && member.CaughtUp && member.ID.serverID() != peer {
			voterCount++
		}
	}
	return voterCount >= minHealthyVoters && in.log.BytesAfter(index) < in.getCatchUpLimit()/2
}

// HasEntry implements transport.Replica.
func (in *instance) HasEntry(index, term uint64) bool {
	return in.hasLogEntry(index, term) || index <= in.SnapshotIndex()
}

// ReceiveSnapshot implements transport.Replica.
func (in *instance) ReceiveSnapshot(index uint64, data io.Reader, onReceived func()) error {
	return in.state.receiveSnapshot(index, data, onReceived)
}

// InstallSnapshot implements transport.Replica. It excludes the replica's own snapshots, of which one that
// ended later would set raft's snapshot index back.
func (in *instance) InstallSnapshot(index uint64, install func() bool) {
	in.snapshotting.Lock()
	defer in.snapshotting.Unlock()
	_, last := in.log.Bounds()
	if !install() {
		in.removeUnfinishedSnapshots()
		return
	}
	if err := in.recordLatestSnapshot(); err != nil {
		in.requestRestart(err.Error())
	} else if last >= index {
		// Raft has emptied the log but remembers its last entry. It would reject every append, and be sent
		// the same snapshot again and again.
		in.requestRestart("a snapshot replaced a longer log")
	}
}
