package coordinator

import (
	"context"

	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// peerService implements peerv1.CoordinatorServer.
type peerService struct {
	peerv1.UnimplementedCoordinatorServer
	*Coordinator
}

func (s *peerService) Probe(context.Context, *peerv1.Ack) (*peerv1.Ack, error) {
	if !s.isLeader() {
		return nil, peerv1.NewNotLeaderError(s.Leader())
	}
	return &peerv1.Ack{}, nil
}

func (s *peerService) GetLayout(context.Context, *peerv1.Ack) (*peerv1.Layout, error) {
	if err := s.commitBarrier(); err != nil {
		return nil, err
	}
	return s.state.Layout(), nil
}

func (s *peerService) RequestAllowance(ctx context.Context, req *peerv1.AllowanceRequest) (*peerv1.AllowanceResponse, error) {
	if !s.isLeader() {
		return nil, peerv1.NewNotLeaderError(s.Leader())
	}
	layout := s.state.Layout()
	if err := checkAllowanceRequest(req, 2*layout.FirstDurableIndex()); err != nil {
		return nil, err
	}
	if layout.StoreGroup(int(req.Group)) == nil {
		return nil, pb.Unavailablef("the layout has no group with the index %d", req.Group)
	}
	scope, ledgerIndex := state.ConvertToLedgerIndex(layout, req.Scope, int(req.Group))
	req.Scope, req.Group = scope, uint32(ledgerIndex)
	return s.allocator.Allocate(ctx, req)
}

// ledgerLog implements allowance.Log.
type ledgerLog struct{ *Coordinator }

func (l ledgerLog) Account(space peerv1.Space) (state.Account, error) {
	if !l.isLeader() {
		return state.Account{}, peerv1.NewNotLeaderError(l.Leader())
	}
	account, ok := l.state.Account(space)
	if !ok {
		return state.Account{}, pb.NoUniverse(space.Universe)
	}
	return account, nil
}

func (l ledgerLog) SetLedger(ledger *peerv1.Ledger) (*peerv1.Ledger, error) {
	outcome, err := l.proposeCommand(&peerv1.Command{Change: &peerv1.Command_SetLedger{SetLedger: ledger}})
	if err != nil && pb.ErrorFrom(err).OutcomeUnknown {
		// Whether or not the ledger was committed, the write that is waiting for it was not applied.
		return nil, peerv1.NewNotLeaderError(l.Leader())
	}
	return outcome.Ledger, err
}
