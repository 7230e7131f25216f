package allowance

import (
	"context"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const groupCount = 3

var space = peerv1.Space{Universe: 1}

// fixture is the real state machines of a coordinator and three groups, without raft between them.
type fixture struct {
	t       require.TestingT
	machine *state.Machine

	mu     sync.Mutex
	stores []*memstore.Store
	index  uint64
	nowMs  int64
	down   map[int]bool
	sent   map[peerv1.Verb]int
}

func newFixture(t require.TestingT, quota int64) *fixture {
	w := &fixture{t: t, machine: state.New(), nowMs: 1_000, down: map[int]bool{}, sent: map[peerv1.Verb]int{}}
	layout := &peerv1.Layout{PartitionGroups: []uint32{0, 1, 2}}
	for range groupCount {
		w.stores = append(w.stores, memstore.New())
		layout.MemoryGroups = append(layout.MemoryGroups, &peerv1.Layout_Group{})
	}
	w.applyCommand(&peerv1.Command{Change: &peerv1.Command_Bootstrap{Bootstrap: &peerv1.Directory{Version: 1, Layout: layout}}})
	w.applyCommand(&peerv1.Command{Change: &peerv1.Command_CreateUniverse{CreateUniverse: &pb.CreateUniverseRequest{Universe: 1}}})
	w.setQuota(quota)
	return w
}

func (w *fixture) applyCommand(command *peerv1.Command) state.Outcome {
	entry, err := command.MarshalVT()
	require.NoError(w.t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.index++
	return w.machine.Apply(w.index, entry).(state.Outcome)
}

func (w *fixture) setQuota(quota int64) {
	update := &pb.UpdateUniverseRequest{Universe: 1, Overrides: &pb.Limits{MemoryQuotaBytes: &quota}}
	require.Nil(w.t, w.applyCommand(&peerv1.Command{Change: &peerv1.Command_UpdateUniverse{UpdateUniverse: update}}).Err)
}

func (w *fixture) getAccount() state.Account {
	account, _ := w.machine.Account(space)
	return account
}

func (w *fixture) Account(peerv1.Space) (state.Account, error) { return w.getAccount(), nil }

func (w *fixture) SetLedger(ledger *peerv1.Ledger) (*peerv1.Ledger, error) {
	outcome := w.applyCommand(&peerv1.Command{Change: &peerv1.Command_SetLedger{SetLedger: ledger}})
	if outcome.Err != nil {
		return nil, outcome.Err
	}
	return outcome.Ledger, nil
}

func (w *fixture) SendToEach(_ context.Context, _ peerv1.Space, groups []int, op func(int) *peerv1.Op) Usage {
	usage := Usage{}
	for _, group := range groups {
		if !w.down[group] {
			usage[group] = w.runOp(group, op(group)).Bytes
		}
	}
	return usage
}

func (w *fixture) runOp(group int, op *peerv1.Op) *peerv1.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	op.Universe = space.Universe
	w.sent[op.Verb]++
	w.stores[group].Advance(w.nowMs)
	if op.Writes() {
		return w.stores[group].Apply(op)
	}
	return w.stores[group].Read(op, w.nowMs)
}

// trySet tries once to store an item of size bytes, key included. It returns what to ask for, or nil.
func (w *fixture) trySet(group int, key string, size int64) *peerv1.AllowanceRequest {
	value := strings.Repeat("1", int(size)-len(key))
	result := w.runOp(group, &peerv1.Op{Verb: peerv1.Verb_SET, Name: "m", Key: key, Value: value, TtlMs: 60_000})
	if result.Code == peerv1.Code_OK {
		return nil
	}
	require.Equal(w.t, peerv1.Code_NO_ALLOWANCE, result.Code)
	return &peerv1.AllowanceRequest{Universe: 1, Group: uint32(group), Bytes: result.Bytes, GrowthBytes: result.GrowthBytes}
}

// writeItem does what a router does: it asks and tries again until the write is stored or rejected.
func (w *fixture) writeItem(allocator *Allocator, group int, key string, size int64) (stored bool, err error) {
	for range 1000 {
		req := w.trySet(group, key, size)
		if req == nil {
			return true, nil
		}
		if decision, err := allocator.Allocate(context.Background(), req); err != nil || decision.Full {
			return false, err
		}
	}
	return false, pb.Invalidf("the write was neither stored nor rejected")
}

func (w *fixture) removeItem(group int, key string) {
	w.runOp(group, &peerv1.Op{Verb: peerv1.Verb_REMOVE, Name: "m", Key: key})
}

func (w *fixture) getUsage() Usage {
	w.mu.Lock()
	defer w.mu.Unlock()
	usage := Usage{}
	for group, store := range w.stores {
		usage[group] = store.Usage()[space]
	}
	return usage
}
