package replica

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/playshard/playshard/node/concurrency"
)

// Replica is this node's member of one group. Its methods are safe for concurrent use, also after Close.
type Replica struct {
	host    *Host
	cfg     Config
	logger  *slog.Logger
	storage storage

	current  atomic.Pointer[instance]
	applied  atomic.Uint64
	restarts atomic.Uint64
	diverged atomic.Bool
	changed  concurrency.Broadcast
	captures captureRequests
	close    func() error
}

func startReplica(h *Host, cfg Config) (*Replica, error) {
	storage, ranBefore, err := openStorage(h, cfg)
	if err != nil {
		return nil, err
	}
	r := &Replica{host: h, cfg: cfg, logger: h.cfg.Logger.With("group", cfg.Group), storage: storage}
	storage.log.TrackCommitted(&r.applied)
	applied, err := storage.state.loadMachine()
	if err == nil {
		r.applied.Store(applied)
		err = r.startInstance(ranBefore)
	}
	if err != nil {
		return nil, errors.Join(err, storage.state.close())
	}

	ctx, cancel := context.WithCancel(context.Background())
	var supervisor sync.WaitGroup
	supervisor.Go(func() { r.superviseInstances(ctx) })
	r.close = sync.OnceValue(func() error {
		cancel()
		supervisor.Wait()
		defer h.setReplica(cfg.Group, nil)
		return storage.state.close()
	})
	return r, nil
}

// superviseInstances replaces a raft instance that is stuck, and stops the last one.
func (r *Replica) superviseInstances(ctx context.Context) {
	for {
		in := r.current.Load()
		select {
		case <-ctx.Done():
			in.stop()
			return
		case <-r.host.Failed():
			r.logger.Error("the replica has stopped, because a log or a state cannot be written", "error", r.host.Err())
			in.stop()
			return
		case reason := <-in.restartRequests:
			r.logger.Warn("restarting raft", "reason", reason)
			in.stop()
		}
		r.restarts.Add(1)
		if err := r.startInstance(true); err != nil {
			r.logger.Error("the replica has stopped, because raft could not restart", "error", err)
			return
		}
	}
}

// Close stops the replica, and keeps what it has stored. Every Proposal has its outcome by then.
func (r *Replica) Close() error { return r.close() }

func (r *Replica) isOnDisk() bool { return r.cfg.Disk != nil }

// Leader returns the node that this replica believes to be the leader, or "".
func (r *Replica) Leader() string {
	_, leader := r.current.Load().raft.LeaderWithID()
	return parseServerID(leader).Node
}

// Leading reports whether this replica leads and has applied an entry of its term, and therefore all
// that earlier leaders committed.
func (r *Replica) Leading() (term uint64, ok bool) { return r.current.Load().getLeaderTerm() }

// Changed returns a channel that is closed when Leader or Leading may next have changed. Call it first.
func (r *Replica) Changed() <-chan struct{} { return r.changed.Next() }

func (r *Replica) notifyChange() { r.changed.Notify() }

// CaughtUp reports whether the replica is Leading, or is in contact with a leader and has applied what that
// leader had committed when it made contact.
func (r *Replica) CaughtUp() bool { return r.current.Load().CaughtUp() }

// Stats is a replica's state, for status pages and metrics.
type Stats struct {
	Leader  string
	Leading bool
	Term    uint64
	// The log runs from FirstIndex to LastIndex.
	FirstIndex, LastIndex uint64
	CommitIndex           uint64
	// AppliedIndex omits the empty entries with which a leader starts its term.
	AppliedIndex  uint64
	SnapshotIndex uint64
	LogBytes      int64
	// SnapshotBytes is, for a state on disk, its size there when it was last flushed.
	SnapshotBytes int64
	// Restarts counts the times that raft was found stuck and was restarted.
	Restarts uint64
}

// Stats returns the replica's state. The fields are not all read at one instant.
func (r *Replica) Stats() Stats {
	in := r.current.Load()
	first, _ := r.storage.log.Bounds()
	snapshot := in.snapshot.Load()
	_, leading := in.getLeaderTerm()
	return Stats{
		Leader:        r.Leader(),
		Leading:       leading,
		Term:          in.Term(),
		FirstIndex:    first,
		LastIndex:     in.raft.LastIndex(),
		CommitIndex:   in.raft.CommitIndex(),
		AppliedIndex:  r.applied.Load(),
		SnapshotIndex: snapshot.Index,
		LogBytes:      r.storage.log.BytesAfter(0),
		SnapshotBytes: snapshot.Size,
		Restarts:      r.restarts.Load(),
	}
}
