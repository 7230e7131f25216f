package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/grpcapi"
)

const (
	// An account problem may be a change of quota in progress, so the check runs up to accountAttempts times.
	accountAttempts   = 4
	accountRetryDelay = 500 * time.Millisecond
)

func (s *service) Check(ctx context.Context, _ *pb.CheckRequest) (*pb.CheckReport, error) {
	ctx, cancel, err := grpcapi.AuthorizeAdmin(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	release, _ := s.holdMoves(ctx) // Without the hold the replicas can still be compared, and runCheck reports the rest.
	defer release()
	for attempt := 1; ; attempt++ {
		report, final := s.runCheck(ctx)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if final || attempt == accountAttempts {
			return report, nil
		}
		if !concurrency.Sleep(ctx, accountRetryDelay) {
			return nil, context.Cause(ctx)
		}
	}
}

// runCheck reads the coordinator before and after the other groups. A ledger that is the same both times was in
// effect at each group's mark. The groups are hashed one at a time, to leave processor time for traffic.
func (s *service) runCheck(ctx context.Context) (report *pb.CheckReport, final bool) {
	report = &pb.CheckReport{}
	checkGroup := func(group *peerv1.Layout_Group) *peerv1.ReplicaSummary {
		hashes := s.hashGroup(ctx, group)
		description, problems := hashes.compareReplicas()
		report.Groups, report.Problems = append(report.Groups, description), append(report.Problems, problems...)
		return hashes.getFirstSummary()
	}
	totals := usageTotals{before: checkGroup(s.getLayout().Coordinator).GetCoordinator()}
	for _, group := range cmp.Or(totals.before.GetLayout(), s.getLayout()).StoreGroups() {
		totals.groups = append(totals.groups, checkGroup(group))
	}
	if totals.before == nil || slices.Contains(totals.groups, nil) {
		return report, true
	}
	final = len(report.Problems) > 0
	report.Problems = append(report.Problems, s.checkOwners(ctx, totals.before.Layout)...)
	after, err := s.fetchCoordinatorState(ctx)
	if err != nil {
		report.Problems = append(report.Problems, "the accounts could not be checked: "+pb.ErrorFrom(err).Message)
		return report, true
	}
	if hasReshaped(totals.before.Layout, after.Layout) {
		report.Problems = append(report.Problems, "the accounts could not be checked: "+newReshapingError().Message)
		return report, final
	}
	totals.after = after
	accounts, problems := totals.checkAccounts()
	report.Problems = append(report.Problems, problems...)
	for _, account := range accounts {
		if account.Scope == state.Storage {
			account.Scope, report.StorageAccounts = pb.Scope_LIVE, append(report.StorageAccounts, account)
		} else {
			report.Accounts = append(report.Accounts, account)
		}
	}
	report.Ok = len(report.Problems) == 0
	return report, final || report.Ok && !slices.ContainsFunc(accounts, (*pb.CheckReport_Account).GetChanging)
}
