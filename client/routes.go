package client

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// routes is one placement. Only its leaders change.
type routes struct {
	partitionGroups []uint32
	leaders         []atomic.Pointer[endpoint]
	byName          map[string]*endpoint
	endpoints       []*endpoint

	durablePartitionGroups []uint32
	// The universe's limits, as of receivedAt. The sizes are nil if the node knew of none.
	limitsOff      bool
	dataSizes      *pb.DataSizes
	messagingRates ratelimit.MessagingRates
	receivedAt     time.Time
}

func (n *clusterView) buildRoutes(p *pb.Placement) *routes {
	r := &routes{
		partitionGroups: p.PartitionGroups,
		leaders:         make([]atomic.Pointer[endpoint], len(p.Leaders)),
		byName:          map[string]*endpoint{},

		durablePartitionGroups: p.DurablePartitionGroups,
		limitsOff:              p.LimitsOff,
		dataSizes:              p.DataSizes,
		messagingRates:         ratelimit.NewMessagingRates(p.MessagingLimits),
		receivedAt:             n.cfg.Now(),
	}
	for _, node := range p.Nodes {
		// A node without a usable address is reached through the others.
		if e, err := n.ensureEndpoint(node.Address, false); err == nil {
			r.byName[node.Name] = e
		}
	}
	for group, name := range p.Leaders {
		r.leaders[group].Store(r.byName[name])
	}
	r.endpoints = slices.Clone(n.endpoints)
	return r
}

// selectEndpoint returns the leader of a group if it can be reached, and otherwise a node that can.
func (n *clusterView) selectEndpoint(group int) *endpoint {
	r := n.routes.Load()
	if group < len(r.leaders) {
		if leader := r.leaders[group].Load(); leader != nil && leader.up.Load() {
			return leader
		}
	}
	for i := range r.endpoints {
		if e := r.endpoints[(group+i)%len(r.endpoints)]; e.up.Load() {
			return e
		}
	}
	seeds := r.endpoints
	if i := slices.IndexFunc(seeds, func(e *endpoint) bool { return !e.seed }); i >= 0 {
		seeds = seeds[:i]
	}
	return seeds[n.nextSeed.Add(1)%uint64(len(seeds))]
}

// failOver routes the next calls of group to the endpoint after failed, which could not serve a call and may be
// partitioned from the cluster. That endpoint's reply names the leader.
func (n *clusterView) failOver(failed *endpoint, group int) {
	r := n.routes.Load()
	if group >= len(r.leaders) || n.selectEndpoint(group) != failed {
		return
	}
	at := slices.Index(r.endpoints, failed)
	for i := 1; i < len(r.endpoints); i++ {
		if e := r.endpoints[(at+i)%len(r.endpoints)]; e.up.Load() {
			r.leaders[group].Store(e)
			return
		}
	}
}

// recordLeader records the leader that an endpoint had to forward a call to.
func (n *clusterView) recordLeader(from *endpoint, group int, leader string) {
	r := n.routes.Load()
	if e := r.byName[leader]; e == nil {
		from.requestRefresh()
	} else if group < len(r.leaders) && r.leaders[group].Load() != e {
		r.leaders[group].Store(e)
		from.requestRefresh() // The partition may have moved to another group.
	}
}
