package admin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// divergingEntry has each replica store its node's name, as a state machine that is not deterministic might.
const divergingEntry = "own"

type divergingMachine struct {
	*memstore.Store
	node string
}

func (p divergingMachine) Apply(_ uint64, entry []byte) any {
	key := string(entry)
	if key == divergingEntry {
		key = p.node
	}
	p.Store.Apply(&peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: 1, Generation: 1, AllowanceBytes: 100})
	return p.Store.Apply(&peerv1.Op{Verb: peerv1.Verb_SET, Universe: 1, Name: "m", Key: key, Value: "1", TtlMs: 1000})
}

func TestHashGroupDetectsDivergedReplicas(t *testing.T) {
	group := &peerv1.Layout_Group{Id: "memory-0"}
	var replicas []*replica.Replica
	c := replicatest.Start(t, replicatest.Config{Setup: func(c *replicatest.Cluster, n *replicatest.Node) {
		r, err := n.Host.Start(replica.Config{Group: group.Id, Self: n.ID, InitialMembers: c.IDs(), Preferred: n.Index == 0, Machine: divergingMachine{memstore.New(), n.Name}})
		require.NoError(t, err)
		RegisterPeer(n.Server, n.Host)
		replicas, group.Replicas = append(replicas, r), append(group.Replicas, &peerv1.Layout_Replica{Node: n.Name})
	}})
	s := &service{Peers: wire.NewPool(c.Dial()...)}
	defer s.Peers.Close()
	proposeAndCheck := func(entry string) []string {
		next := 0
		require.Eventually(t, func() bool {
			next++
			_, err := replicas[next%3].Propose([]byte(entry)).Wait()
			return err == nil
		}, replicatest.WaitTimeout, retryDelay/10)
		_, problems := s.hashGroup(t.Context(), group).compareReplicas()
		return problems
	}
	assert.Empty(t, proposeAndCheck("same"))
	problems := proposeAndCheck(divergingEntry)
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0], "the replicas of memory-0 differ at log index")
}

func TestCompareReplicasReportsWrongByteCount(t *testing.T) {
	violations := &peerv1.ReplicaSummary{Spaces: []*peerv1.ReplicaSummary_Space{{Universe: 1, UsedBytes: 7, RecountedBytes: 6}}}
	_, problems := groupHashes{"memory-0", []replicaHash{{node: "n1", ReplicaSummary: violations}}}.compareReplicas()
	assert.Equal(t, []string{"memory-0 on n1 counts 7 bytes for universe 1 (LIVE), and its items have 6"}, problems)
}

func TestCheckAccountsReportsLedgerViolations(t *testing.T) {
	for _, c := range []struct {
		name, problem             string
		held, allowed, quota      int64
		universe, used, allowance int64
		changed                   bool
	}{
		{name: "in order", held: 50, allowed: 50, quota: 100, universe: 1, used: 10, allowance: 50},
		{name: "frozen over a fallen quota", held: 50, quota: 20, universe: 1, used: 50},
		{name: "a ledger that changed", held: 5, quota: 100, universe: 1, used: 10, changed: true},
		{name: "use beyond the ledger", held: 5, quota: 100, universe: 1, used: 10, problem: "the ledger has it hold 5"},
		{name: "an allowance that was recalled", held: 50, quota: 100, universe: 1, allowance: 50, problem: "and allows it 0"},
		{name: "allowance above the quota", held: 50, allowed: 50, quota: 20, universe: 1, allowance: 50, problem: "its quota is 20"},
		{name: "data of an unknown universe", quota: 100, universe: 2, used: 10, problem: "universe 2, which does not exist"},
	} {
		t.Run(c.name, func(t *testing.T) {
			after := &peerv1.CoordinatorState{
				Layout: &peerv1.Layout{MemoryGroups: []*peerv1.Layout_Group{{Id: "memory-0"}}, PartitionGroups: []uint32{0}},
				Universes: map[int64]*peerv1.UniverseRecord{1: {
					Universe: &pb.Universe{Id: 1, Live: &pb.Quota{MemoryBytes: c.quota}, Test: &pb.Quota{}},
					Spaces: []*peerv1.SpaceRecord{
						{Ledger: &peerv1.Ledger{HeldBytes: []int64{c.held}, AllowanceBytes: []int64{c.allowed}}}, {Ledger: &peerv1.Ledger{}},
					},
				}},
			}
			before := after.CloneVT()
			if c.changed {
				after.Universes[1].Spaces[0].Ledger.Generation++
			}
			share := &peerv1.ReplicaSummary_Space{Universe: c.universe, UsedBytes: c.used, AllowanceBytes: c.allowance}
			accounts, problems := usageTotals{before, after, []*peerv1.ReplicaSummary{{Spaces: []*peerv1.ReplicaSummary_Space{share}}}}.checkAccounts()
			assert.Equal(t, c.changed, accounts[0].Changing)
			if c.problem == "" {
				assert.Empty(t, problems)
			} else if assert.Len(t, problems, 1) {
				assert.Contains(t, problems[0], c.problem)
			}
		})
	}
}
