package replica

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"
)

// stuckTransferTimeouts is how many heartbeat timeouts raft may keep rejecting entries after a transfer has ended.
const stuckTransferTimeouts = 4

// Term implements transport.Replica.
func (in *instance) Term() uint64 { return in.raft.CurrentTerm() }

// isLeaderIn reads the state before the term. Terms only rise, so a leader at that moment was the leader of term.
func (in *instance) isLeaderIn(term uint64) bool {
	return in.raft.State() == raft.Leader && in.Term() == term
}

func (in *instance) getLeaderTerm() (term uint64, ok bool) {
	if term = in.confirmedTerm.Load(); in.isLeaderIn(term) {
		return term, true
	}
	return 0, false
}

// handleObservation is the filter of an observer with no channel. Raft calls it synchronously, so none is missed.
func (in *instance) handleObservation(observation *raft.Observation) bool {
	switch observation.Data.(type) {
	case raft.RaftState, raft.LeaderObservation:
		in.leadershipChanged.Notify()
		in.replica.notifyChange()
	}
	return false
}

// runConfirmLoop proves that a leader can commit: when it is elected, and after it has tried a transfer.
func (in *instance) runConfirmLoop() {
	for waitForSignal(in.ctx, in.leadershipChanged) {
		in.confirmLeadership(in.Term())
	}
}

func (in *instance) confirmLeadership(term uint64) {
	for started := time.Now(); in.isLeaderIn(term); {
		err := in.runRaftOperation(in.ctx, func() error { return in.raft.Barrier(in.timeout).Error() })
		switch {
		case err == nil && in.isLeaderIn(term):
			if in.confirmedTerm.Swap(term) != term {
				in.replica.notifyChange()
			}
			return
		case !errors.Is(err, raft.ErrLeadershipTransferInProgress):
			started = time.Now()
		case time.Since(started) > stuckTransferTimeouts*in.timeout:
			// An interrupted transfer can leave raft's flag set permanently, even into later terms.
			in.requestRestart("a leadership transfer never ended")
			return
		}
		if !in.sleep(in.timeout / 25) {
			return
		}
	}
}

// watchLeader starts an election as soon as the leader has been silent for a timeout. Raft checks at random
// intervals, and takes up to three.
func (in *instance) watchLeader(ranBefore bool) {
	if !in.sleep(in.firstElectionDelay(ranBefore)) {
		return
	}
	in.checkLeaderNow()
	for {
		wait := in.timeout - time.Since(in.raft.LastContact())
		if wait <= 0 {
			if in.raft.State() == raft.Follower {
				in.checkLeaderNow()
			}
			wait = in.timeout
		}
		if !in.sleep(wait + rand.N(in.timeout/2)) { // The jitter avoids split votes.
			return
		}
	}
}

func (in *instance) firstElectionDelay(ranBefore bool) time.Duration {
	servers := in.listServers()
	isSoleMember := len(servers) == 1 && servers[0].ID == in.replica.cfg.Self.serverID()
	switch preferred := in.replica.cfg.Preferred; {
	case isSoleMember, preferred && !ranBefore:
		return 0
	case preferred:
		return in.timeout // Votes are withheld until then.
	}
	return in.timeout*3/2 + rand.N(in.timeout/2)
}

// checkLeaderNow makes raft check its heartbeat timer, as it does whenever the timeout is lowered. Unlike
// TimeoutNow, that cannot replace a leader that is in contact with a majority.
func (in *instance) checkLeaderNow() {
	config := in.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{in.timeout + 1, in.timeout} {
		config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
		if err := in.raft.ReloadConfig(config); err != nil {
			in.replica.logger.Error("raft rejected the new timeouts", "error", err)
		}
	}
}

// CanTransfer reports whether this replica is Leading, and node has a voter that has caught up.
func (r *Replica) CanTransfer(node string) bool {
	_, ok := r.current.Load().findTransferTarget(node)
	return ok
}

func (in *instance) findTransferTarget(node string) (ID, bool) {
	for _, member := range in.listMembers() {
		if member.ID.Node == node && member.ID != in.replica.cfg.Self && member.Voter && member.CaughtUp {
			return member.ID, true
		}
	}
	return ID{}, false
}

// TransferLeadership makes the voter on node the leader, and returns once this replica no longer leads. Meanwhile
// proposals get ErrNotLeader. It returns ErrBehind unless CanTransfer soon holds.
func (r *Replica) TransferLeadership(ctx context.Context, node string) error {
	in := r.current.Load()
	var to ID
	term, err := in.waitForFollower(ctx, func() (ok bool) {
		to, ok = in.findTransferTarget(node)
		return ok
	})
	if err == nil {
		err = in.transferLeadership(ctx, term, to)
	}
	if err != nil {
		return fmt.Errorf("transfer %s to %s: %w", r.cfg.Group, node, err)
	}
	return nil
}

func (in *instance) transferLeadership(ctx context.Context, term uint64, to ID) error {
	err := in.runRaftOperation(ctx, func() error {
		defer in.leadershipChanged.Notify()
		in.endpoint.BeginTransfer(term)
		return in.raft.LeadershipTransferToServer(to.serverID(), to.serverAddress()).Error()
	})
	if errors.Is(err, raft.ErrNotLeader) {
		return ErrNotLeader
	}
	return err
}

// waitForFollower polls ready for up to two heartbeat timeouts, while this replica leads.
func (in *instance) waitForFollower(ctx context.Context, ready func() bool) (term uint64, err error) {
	for deadline := time.Now().Add(2 * in.timeout); ctx.Err() == nil; {
		term, leading := in.getLeaderTerm()
		switch {
		case !leading:
			return 0, ErrNotLeader
		case ready():
			return term, nil
		case time.Now().After(deadline):
			return 0, ErrBehind
		case !in.sleep(in.timeout / 25):
			return 0, ErrNotLeader
		}
	}
	return 0, ctx.Err()
}
