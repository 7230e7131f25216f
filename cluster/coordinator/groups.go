package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/allowance"
	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// groupTimeout is long enough for a group to elect a new leader.
const groupTimeout = 3 * time.Second

// storeGroups sends ops on a whole space to the groups that hold it.
type storeGroups struct {
	runner Groups
	state  *state.Machine
}

// SendToEach implements allowance.Groups.
func (m storeGroups) SendToEach(ctx context.Context, space peerv1.Space, groups []int, makeOp func(group int) *peerv1.Op) allowance.Usage {
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	layout := m.state.Layout()
	results := make([]*peerv1.Result, len(groups))
	var wg sync.WaitGroup
	for i, group := range groups {
		op := makeOp(group)
		scope, index := state.ConvertToLayoutIndex(layout, space.Scope, group)
		op.Universe, op.Scope, op.Group, op.Billing = space.Universe, scope, new(uint32(index)), peerv1.Op_FREE
		wg.Go(func() { results[i] = m.runner.Run(ctx, op) })
	}
	wg.Wait()
	responses := allowance.Usage{}
	for i, result := range results {
		if result.Code == peerv1.Code_OK {
			responses[groups[i]] = result.Bytes
		}
	}
	return responses
}

// sendToAll sends a verb to a space's groups, and reports whether all responded.
func (m storeGroups) sendToAll(ctx context.Context, space peerv1.Space, verb peerv1.Verb, generation uint64) bool {
	groups := allowance.ListIndexes(len(state.ListGroups(m.state.Layout(), space.Scope)))
	responses := m.SendToEach(ctx, space, groups, func(int) *peerv1.Op { return &peerv1.Op{Verb: verb, Generation: generation} })
	return len(responses) == len(groups)
}
