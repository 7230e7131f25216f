package replica

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Member is a replica in a group's configuration.
type Member struct {
	ID    ID
	Voter bool
	// CaughtUp means that the member is in contact, keeps up with the log, and reports CaughtUp itself.
	// Only a replica that is Leading knows this and Lag; elsewhere they are false and 0.
	CaughtUp bool
	// Lag is how many committed entries the member is not known to have.
	Lag uint64
}

// Members returns the latest configuration that this replica knows, which may not be committed yet.
func (r *Replica) Members() []Member { return r.current.Load().listMembers() }

func (in *instance) listServers() []raft.Server {
	return in.raft.GetConfiguration().Configuration().Servers
}

func (in *instance) listMembers() []Member {
	term, leading := in.getLeaderTerm()
	committed := in.raft.CommitIndex()
	var members []Member
	for _, server := range in.listServers() {
		member := Member{ID: parseServerID(server.ID), Voter: server.Suffrage == raft.Voter, CaughtUp: leading}
		if leading && member.ID != in.replica.cfg.Self {
			p := in.endpoint.Progress(server.ID, term)
			member.Lag = committed - min(p.Match, committed)
			// Under load a follower always lags a little, so it is enough that it was up to date within the
			// last timeout.
			isUpToDate := member.Lag == 0 || time.Since(p.UpToDateAt) < in.timeout
			member.CaughtUp = p.Applied && isUpToDate && time.Since(p.LastContact) < in.timeout
		}
		members = append(members, member)
	}
	return members
}

// IsReplicatingTo implements transport.Replica.
func (in *instance) IsReplicatingTo(term uint64, peer raft.ServerID) bool {
	return in.isLeaderIn(term) && slices.ContainsFunc(in.listServers(), func(s raft.Server) bool { return s.ID == peer })
}

// AddLearner adds a member that gets the log but has no vote. It leaves an existing member as it is.
// Like Promote and Remove, it returns once the change is committed, or fails as a Proposal does.
func (r *Replica) AddLearner(ctx context.Context, id ID) error {
	if err := id.validate(); err != nil {
		return err
	}
	in := r.current.Load()
	return in.changeMembers(ctx, func(wait time.Duration) raft.Future {
		return in.raft.AddNonvoter(id.serverID(), id.serverAddress(), 0, wait)
	})
}

// Promote gives a learner its vote. It returns ErrBehind unless the learner is soon CaughtUp.
func (r *Replica) Promote(ctx context.Context, id ID) error {
	in := r.current.Load()
	_, err := in.waitForFollower(ctx, func() bool {
		return slices.ContainsFunc(in.listMembers(), func(m Member) bool { return m.ID == id && (m.Voter || m.CaughtUp) })
	})
	if err != nil {
		return fmt.Errorf("promote %s in %s: %w", id, r.cfg.Group, err)
	}
	return in.changeMembers(ctx, func(wait time.Duration) raft.Future {
		return in.raft.AddVoter(id.serverID(), id.serverAddress(), 0, wait)
	})
}

// Remove takes a member out of the group, if it is in it. A leader that removes itself steps down.
// It returns ErrBehind unless a majority of the voters that would remain are soon CaughtUp.
func (r *Replica) Remove(ctx context.Context, id ID) error {
	in := r.current.Load()
	if _, err := in.waitForFollower(ctx, func() bool { return keepsQuorum(in.listMembers(), id) }); err != nil {
		return fmt.Errorf("remove %s from %s, which needs a majority of the other voters: %w", id, r.cfg.Group, err)
	}
	return in.changeMembers(ctx, func(wait time.Duration) raft.Future {
		return in.raft.RemoveServer(id.serverID(), 0, wait)
	})
}

func keepsQuorum(members []Member, without ID) bool {
	var voters, ready int
	for _, member := range members {
		if member.Voter && member.ID != without {
			voters++
			if member.CaughtUp {
				ready++
			}
		}
	}
	return ready > voters/2
}

func (in *instance) changeMembers(ctx context.Context, change func(wait time.Duration) raft.Future) error {
	return convertRaftError(in.runRaftOperation(ctx, func() error {
		return in.lease.suspendDuring(func() error { return change(enqueueTimeouts * in.timeout).Error() })
	}))
}
