package coordinator

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/costs"
	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// storageSampleInterval is how often the leader measures the storage that has a budget.
const storageSampleInterval = time.Second

// GetCosts first collects what has not been logged, so its result includes every call that has returned, and the
// throttling that it reports is in force.
func (c *controlService) GetCosts(ctx context.Context, req *pb.GetCostsRequest) (*pb.Costs, error) {
	if err := checkUniverseID("universe", req.Universe); err != nil {
		return nil, err
	}
	if err := c.commitBarrier(); err != nil {
		return nil, err
	}
	var missingNodes []string
	if u := c.state.Universe(req.Universe); u.GetExtended() != nil {
		missingNodes = c.flushRequestCounts(ctx)
		if err := c.sampleStorage(ctx, u); err != nil {
			return nil, err
		}
		unchanged := &pb.UpdateUniverseRequest{Universe: req.Universe}
		if _, err := c.changeUniverse(ctx, &peerv1.Command{Change: &peerv1.Command_UpdateUniverse{UpdateUniverse: unchanged}}); err != nil {
			return nil, err
		}
	}
	u := c.state.Universe(req.Universe)
	if u == nil {
		return nil, pb.NoUniverse(req.Universe)
	}
	report := costs.BuildReport(u, time.UnixMilli(c.state.NowMs()))
	report.MissingNodes = missingNodes
	return report, nil
}

// flushRequestCounts has every node report its counts, and returns the nodes that failed to.
func (c *Coordinator) flushRequestCounts(ctx context.Context) (missingNodes []string) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	missingNodes = slices.Clone(c.state.Layout().Nodes)
	var wg sync.WaitGroup
	for i, node := range missingNodes {
		wg.Go(func() {
			if conn, err := c.cfg.Peers.Conn(node); err == nil {
				if _, err := peerv1.NewRequestMeterClient(conn).FlushCounts(ctx, &peerv1.Ack{}); err == nil {
					missingNodes[i] = ""
				}
			}
		})
	}
	wg.Wait()
	return slices.DeleteFunc(missingNodes, func(node string) bool { return node == "" })
}

func (s *peerService) ReportRequests(_ context.Context, report *peerv1.RequestReport) (*peerv1.Ack, error) {
	if _, err := s.proposeCommand(&peerv1.Command{Change: &peerv1.Command_ReportRequests{ReportRequests: report}}); err != nil {
		return nil, err
	}
	return &peerv1.Ack{}, nil
}

func (c *Coordinator) runStorageSampler(ctx context.Context) {
	for concurrency.Sleep(ctx, storageSampleInterval) {
		if !c.isServing() {
			continue
		}
		for _, u := range c.state.Directory().Universes {
			if c.sampleStorage(ctx, u) != nil {
				break // This replica no longer leads.
			}
		}
	}
}

// sampleStorage logs the bytes in use of each storage resource of u that has a budget. While a group does not
// respond, the last sample stays in force.
func (c *Coordinator) sampleStorage(ctx context.Context, u *pb.Universe) error {
	c.sampling.Lock()
	defer c.sampling.Unlock()
	for _, scope := range []pb.Scope{pb.Scope_LIVE, state.Storage} {
		resource := state.GetStorageResource(scope)
		if u.FindBudget(resource) == nil {
			continue
		}
		usedBytes := c.getUsedBytes(ctx, u.Id, scope)
		if usedBytes == nil {
			continue
		}
		sample := &peerv1.StorageSample{Universe: u.Id, Resource: resource, UsedBytes: *usedBytes}
		if c.state.AffectsCost(sample) {
			if _, err := c.proposeCommand(&peerv1.Command{Change: &peerv1.Command_SampleStorage{SampleStorage: sample}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkBudgets(budgets []*pb.MonthlyBudget) error {
	for i, budget := range budgets {
		field := fmt.Sprintf("budgets[%d]", i)
		switch {
		case !slices.Contains(pb.Resources, budget.GetResource()):
			return pb.Invalidf("%s.resource is %s, and must be one of %v", field, budget.GetResource(), pb.Resources)
		case slices.ContainsFunc(budgets[:i], func(other *pb.MonthlyBudget) bool { return other.Resource == budget.Resource }):
			return pb.Invalidf("%s.resource is %s, which an earlier budget has too", field, budget.Resource)
		case budget.Cents != 0 && (budget.Cents < pb.MinBudgetCents || budget.Cents > pb.MaxBudgetCents):
			return pb.Invalidf("%s.cents is %d, and must be from %d to %d, or 0 to remove the budget", field, budget.Cents, pb.MinBudgetCents, pb.MaxBudgetCents)
		case budget.Throttled:
			return pb.Invalidf("%s.throttled is set, and only the cluster sets it", field)
		}
	}
	return nil
}
