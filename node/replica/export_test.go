package replica

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/playshard/playshard/node/replica/transport"
)

// ForceTransfer is TransferLeadership without the check that the other replica can take over.
func (r *Replica) ForceTransfer(ctx context.Context, to ID) error {
	in := r.current.Load()
	return in.transferLeadership(ctx, in.Term(), to)
}

// RestartRaft acts as if raft had been found stuck.
func (r *Replica) RestartRaft() { r.current.Load().requestRestart("test") }

// ResendSnapshot sends the latest snapshot to a replica, as a leader does after it has lost track of it.
func (r *Replica) ResendSnapshot(to ID) (accepted bool, err error) {
	in := r.current.Load()
	meta, data, err := in.state.Open(in.snapshot.Load().ID)
	if err != nil {
		return false, err
	}
	defer data.Close()
	var response raft.InstallSnapshotResponse
	err = in.endpoint.InstallSnapshot(to.serverID(), to.serverAddress(), &raft.InstallSnapshotRequest{
		Term:          in.Term(),
		LastLogIndex:  meta.Index,
		LastLogTerm:   meta.Term,
		Configuration: raft.EncodeConfiguration(meta.Configuration),
		Size:          meta.Size,
	}, &response, data)
	return response.Success, err
}

// Progress returns the leader's view of a follower.
func (r *Replica) Progress(follower ID) transport.Progress {
	in := r.current.Load()
	return in.endpoint.Progress(follower.serverID(), in.Term())
}

// MayThrottleSnapshot reports whether the leader would slow down a snapshot at index for peer.
func (r *Replica) MayThrottleSnapshot(peer ID, index uint64) bool {
	return r.current.Load().MayThrottleSnapshot(peer.serverID(), index)
}

// Remaining returns how long the lease has left.
func (l Lease) Remaining() time.Duration { return time.Until(l.expires) }
