package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/coordinator/allowance"
	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// reconcileTimeout bounds how long a change of quota waits for the groups to follow it.
	reconcileTimeout  = groupTimeout + time.Second
	erasePollInterval = 10 * time.Millisecond
)

// controlService implements pb.ControlServer for calls that a router has authorised.
type controlService struct {
	pb.UnimplementedControlServer
	*Coordinator
}

func (c *controlService) CreateUniverse(ctx context.Context, req *pb.CreateUniverseRequest) (*pb.Universe, error) {
	if err := checkCreateUniverse(req); err != nil {
		return nil, err
	}
	if err := c.checkLifetimeUsers(req.LifetimeUsers); err != nil {
		return nil, err
	}
	c.waitUntilErased(ctx, req.Universe)
	return c.changeUniverse(ctx, &peerv1.Command{Change: &peerv1.Command_CreateUniverse{CreateUniverse: req}})
}

// waitUntilErased waits up to groupTimeout for a deletion of universe id to finish. Until then the state machine
// rejects a new universe with that id.
func (c *controlService) waitUntilErased(ctx context.Context, id int64) {
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	for c.isLeader() && c.state.IsErasing(id) {
		if !concurrency.Sleep(ctx, erasePollInterval) {
			return
		}
	}
}

func (c *controlService) UpdateUniverse(ctx context.Context, req *pb.UpdateUniverseRequest) (*pb.Universe, error) {
	if err := checkUpdateUniverse(req); err != nil {
		return nil, err
	}
	if err := c.checkLifetimeUsers(req.GetLifetimeUsers()); err != nil {
		return nil, err
	}
	return c.changeUniverse(ctx, &peerv1.Command{Change: &peerv1.Command_UpdateUniverse{UpdateUniverse: req}})
}

// checkLifetimeUsers rejects a count that the state machine would drop, as it does until the cluster has data stores.
func (c *controlService) checkLifetimeUsers(count int64) error {
	if count == 0 || c.state.Layout().Upgraded() {
		return nil
	}
	if err := c.commitBarrier(); err != nil {
		return err
	}
	if err := c.state.Layout().CheckMigrated(); err != nil {
		return err
	}
	return nil
}

// changeUniverse commits command, publishes the resulting directory, and reconciles the universe's allowances.
func (c *controlService) changeUniverse(ctx context.Context, command *peerv1.Command) (*pb.Universe, error) {
	outcome, err := c.proposeCommand(command)
	if err != nil {
		return nil, err
	}
	c.publisher.publishAndWait(ctx)
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for _, space := range state.ListSpaces(c.state.Layout(), outcome.Universe.Id) {
		if account, ok := c.state.Account(space); ok && allowance.NeedsReconciliation(account) {
			// The change is committed, so the call has succeeded. runLeaderTasks retries a failed reconciliation.
			wg.Go(func() { _ = c.allocator.Reconcile(ctx, space) })
		}
	}
	wg.Wait()
	return outcome.Universe, nil
}

func (c *controlService) DeleteUniverse(ctx context.Context, req *pb.DeleteUniverseRequest) (*pb.DeleteUniverseResponse, error) {
	if err := checkUniverseID("universe", req.Universe); err != nil {
		return nil, err
	}
	outcome, err := c.proposeCommand(&peerv1.Command{Change: &peerv1.Command_DeleteUniverse{DeleteUniverse: req}})
	if err != nil {
		return nil, err
	}
	c.publisher.publishAndWait(ctx)
	return &pb.DeleteUniverseResponse{RevokedKeys: outcome.RevokedKeys}, nil
}

func (c *controlService) GetUniverse(ctx context.Context, req *pb.GetUniverseRequest) (*pb.Universe, error) {
	if err := checkUniverseID("universe", req.Universe); err != nil {
		return nil, err
	}
	if err := c.commitBarrier(); err != nil {
		return nil, err
	}
	shared := c.state.Universe(req.Universe)
	if shared == nil {
		return nil, pb.NoUniverse(req.Universe)
	}
	universe := proto.CloneOf(shared)
	var wg sync.WaitGroup
	wg.Go(func() { universe.LiveBytesUsed = c.getUsedBytes(ctx, req.Universe, pb.Scope_LIVE) })
	wg.Go(func() { universe.TestBytesUsed = c.getUsedBytes(ctx, req.Universe, pb.Scope_TEST) })
	wg.Go(func() { universe.StorageBytesUsed = c.getUsedBytes(ctx, req.Universe, state.Storage) })
	wg.Go(func() { universe.HistoryBytesUsed = c.getHistoryBytes(ctx, req.Universe) })
	wg.Wait()
	return universe, nil
}

// getUsedBytes returns nil unless every group responds.
func (c *Coordinator) getUsedBytes(ctx context.Context, universe int64, scope pb.Scope) *int64 {
	return c.sumGroupBytes(ctx, peerv1.Space{Universe: universe, Scope: scope}, &peerv1.Op{Verb: peerv1.Verb_USAGE})
}

// sumGroupBytes sends op to the groups that have partitions of space. It returns nil unless all respond.
func (c *Coordinator) sumGroupBytes(ctx context.Context, space peerv1.Space, op *peerv1.Op) (totalBytes *int64) {
	isConsistent := c.readBetweenMoves(ctx, space.Scope == state.Storage, func() {
		owners := c.state.Layout().GetPartitionGroups()
		if space.Scope == state.Storage {
			owners = c.state.Layout().GetDurablePartitionGroups()
		}
		var groups []int
		for _, group := range slices.Compact(slices.Sorted(slices.Values(owners))) {
			groups = append(groups, int(group))
		}
		totalBytes = nil
		if responses := c.groups.SendToEach(ctx, space, groups, func(int) *peerv1.Op { return op.CloneVT() }); len(responses) == len(groups) {
			totalBytes = new(responses.Total())
		}
	})
	if !isConsistent {
		return nil
	}
	return totalBytes
}

func (c *controlService) ListUniverses(context.Context, *pb.ListUniversesRequest) (*pb.ListUniversesResponse, error) {
	if err := c.commitBarrier(); err != nil {
		return nil, err
	}
	return &pb.ListUniversesResponse{Universes: c.state.Directory().Universes}, nil
}

// ReportPlayers does not change the allowances: a write that needs an increased quota requests it, and
// runLeaderTasks reconciles a decreased one.
func (c *controlService) ReportPlayers(ctx context.Context, req *pb.ReportPlayersRequest) (*pb.ReportPlayersResponse, error) {
	if err := checkReport(req); err != nil {
		return nil, err
	}
	// A copy, so that no unknown fields from a game server reach the log.
	report := &pb.ReportPlayersRequest{
		Universe: req.Universe, Server: req.Server, Players: req.Players,
		Run: req.Run, FirstTimePlayers: req.FirstTimePlayers, CountedFirstTimePlayers: req.CountedFirstTimePlayers,
	}
	response := &pb.ReportPlayersResponse{LapsesAfterMs: state.ReportTTLMs}
	if c.state.Layout().Upgraded() { // Asked first, because the upgrade may be logged just after the report.
		response.CountedFirstTimePlayers = req.FirstTimePlayers
	}
	outcome, err := c.proposeCommand(&peerv1.Command{Change: &peerv1.Command_ReportPlayers{ReportPlayers: report}})
	if err != nil {
		return nil, err
	}
	c.publisher.publishAndWait(ctx)
	response.Users = outcome.Universe.Users + outcome.Universe.ReportedUsers
	return response, nil
}
