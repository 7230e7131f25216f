package replica

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/replica/transport"
)

// maxUnappliedBytes bounds the committed entries that wait in memory for a follower's machine.
const maxUnappliedBytes = 32 << 20

// instance is one run of raft for a replica. It is the transport's Replica.
type instance struct {
	storage
	replica  *Replica
	timeout  time.Duration // The heartbeat timeout.
	raft     *raft.Raft
	endpoint *transport.Endpoint

	ctx             context.Context // Ends when the instance starts to stop.
	cancel          context.CancelFunc
	workers         sync.WaitGroup
	restartRequests chan string // Asks for a restart, with the reason.

	// Every future of raft holds some of inFlight until it completes. Raft abandons futures when it shuts
	// down, so stop first acquires all of it.
	inFlight  *semaphore.Weighted
	proposals chan *proposal

	confirmedTerm     atomic.Uint64 // The last term in which the replica led and applied an entry.
	leadershipChanged concurrency.Signal
	lease             leaseState
	contact           leaderContact

	snapshot     atomic.Pointer[raft.SnapshotMeta]
	snapshotDue  concurrency.Signal
	snapshotting sync.Mutex
}

// startInstance runs raft over the replica's storage, and makes it the current instance.
func (r *Replica) startInstance(ranBefore bool) error {
	in := &instance{
		storage:           r.storage,
		replica:           r,
		timeout:           r.host.cfg.HeartbeatTimeout,
		endpoint:          r.host.network.NewEndpoint(r.cfg.Group, r.cfg.Self.serverID(), r.cfg.Epoch),
		restartRequests:   make(chan string, 1),
		inFlight:          semaphore.NewWeighted(maxInFlightBytes),
		proposals:         make(chan *proposal, maxInFlightBytes/minProposalBytes),
		leadershipChanged: concurrency.NewSignal(),
		snapshotDue:       concurrency.NewSignal(),
	}
	in.ctx, in.cancel = context.WithCancel(context.Background())
	machine := &fsm{storage: r.storage, ctx: in.ctx, applied: &r.applied, captures: &r.captures, onApplied: in.handleAppliedEntry, fail: r.host.store.Fail}
	err := in.restoreSnapshot(machine)
	if err == nil {
		in.raft, err = raft.NewRaft(in.newRaftConfig(), machine, in.log, guardedVotes{in.votes, in.endpoint.Close}, in.state, in.endpoint)
	}
	if err != nil {
		in.cancel()
		return err
	}
	r.current.Store(in)
	in.raft.RegisterObserver(raft.NewObserver(nil, false, in.handleObservation))
	in.endpoint.Serve(in, ranBefore)
	in.workers.Go(in.completeProposals)
	in.workers.Go(in.runConfirmLoop)
	in.workers.Go(in.runSnapshotLoop)
	in.workers.Go(in.runReclaimLoop)
	in.workers.Go(func() { in.watchLeader(ranBefore) })
	return nil
}

// restoreSnapshot brings the machine up to the snapshot, unless it is further on already.
func (in *instance) restoreSnapshot(machine *fsm) error {
	latest, err := in.state.getLatestSnapshot()
	if err != nil {
		return err
	}
	in.snapshot.Store(&latest)
	if latest.Index > machine.applied.Load() {
		_, data, err := in.state.Open(latest.ID)
		if err != nil {
			return err
		}
		defer data.Close()
		if err := machine.restore(data.(snapshotReader)); err != nil {
			return fmt.Errorf("restore snapshot %s: %w", latest.ID, err)
		}
	}
	if err := in.reconcileLog(latest); err != nil {
		return err
	}
	// The log follows the latest snapshot, so no other snapshot can be the last copy of anything.
	return in.removeSnapshots(func(name string) bool { return name != latest.ID })
}

func (in *instance) newRaftConfig() *raft.Config {
	return &raft.Config{
		ProtocolVersion: raft.ProtocolVersionMax,
		LocalID:         in.replica.cfg.Self.serverID(),
		Logger:          newRaftLogger(in.replica.logger),
		// These two are halved by watchLeader, which decides when the first election is due.
		HeartbeatTimeout:   2 * in.timeout,
		ElectionTimeout:    2 * in.timeout,
		LeaderLeaseTimeout: in.timeout,
		// Heartbeats carry the commit index, so this only paces the retry of a failed snapshot.
		CommitTimeout:    4 * in.timeout,
		MaxAppendEntries: in.MaxAppendEntries(),
		BatchApplyCh:     true,
		// Raft would count entries. runSnapshotLoop and compactLog count bytes.
		TrailingLogs:             math.MaxUint64,
		SnapshotThreshold:        math.MaxUint64,
		SnapshotInterval:         24 * time.Hour,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
	}
}

// MaxAppendEntries implements transport.Replica. Raft loads that many for a follower whatever their
// size, and those of a state on disk can take megabytes each.
func (in *instance) MaxAppendEntries() int {
	if in.replica.isOnDisk() {
		return 16
	}
	return 256
}

// IsBacklogged implements transport.Replica.
func (in *instance) IsBacklogged() bool {
	return in.log.BytesAfter(in.replica.applied.Load())-in.log.BytesAfter(in.raft.CommitIndex()) > maxUnappliedBytes
}

// newRaftLogger logs at the debug level, because raft warns of every election and absent peer.
func newRaftLogger(logger *slog.Logger) hclog.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.FromStandardLogger(slog.NewLogLogger(logger.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft"})
}

func (in *instance) requestRestart(reason string) {
	select {
	case in.restartRequests <- reason:
	default:
	}
}

// stop waits up to half a timeout for proposals to commit. Then it disconnects the replica, which makes a
// leader step down within a timeout and fail the rest.
func (in *instance) stop() {
	in.cancel()
	disconnectTimer := time.AfterFunc(in.timeout/2, func() { _ = in.endpoint.Close() })
	_ = in.inFlight.Acquire(context.Background(), maxInFlightBytes) // Only a context can fail it.
	disconnectTimer.Stop()
	close(in.proposals)
	_ = in.endpoint.Close()        // Never fails,
	_ = in.raft.Shutdown().Error() // and nor does this.
	in.workers.Wait()
}

// sleep reports whether the instance still runs after d.
func (in *instance) sleep(d time.Duration) bool { return concurrency.Sleep(in.ctx, d) }

// sleepOrSignal waits for d or for wake. It returns false if ctx ends first.
func sleepOrSignal(ctx context.Context, d time.Duration, wake concurrency.Signal) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
	case <-wake:
	}
	return true
}

// waitForSignal returns false if ctx ends first.
func waitForSignal(ctx context.Context, s concurrency.Signal) bool {
	select {
	case <-ctx.Done():
		return false
	case <-s:
		return true
	}
}
