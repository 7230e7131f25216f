package replica_test

import (
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, // A stuck transfer is these two goroutines, which nothing can end.
		goleak.IgnoreTopFunction("github.com/hashicorp/raft.(*Raft).leadershipTransfer"),
		goleak.IgnoreAnyFunction("github.com/hashicorp/raft.(*Raft).leaderLoop.func2"))
}

const groupName = "memory-0"

// checksumMachine is a state machine that stores the checksum of every entry, and returns their count.
type checksumMachine struct {
	applyLock sync.RWMutex // A test holds it to stall applies.

	mu        sync.Mutex
	sums      []uint32
	snapshots int
	restores  int
}

func (j *checksumMachine) Apply(_ uint64, entry []byte) any {
	j.applyLock.RLock()
	defer j.applyLock.RUnlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sums = append(j.sums, crc32.ChecksumIEEE(entry))
	return len(j.sums)
}

type checksumSnapshot []uint32

func (s checksumSnapshot) WriteTo(w io.Writer) (int64, error) {
	return 0, gob.NewEncoder(w).Encode([]uint32(s))
}

func (j *checksumMachine) Snapshot() io.WriterTo {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.snapshots++
	return checksumSnapshot(slices.Clip(j.sums))
}

func (j *checksumMachine) Restore(r io.Reader) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.restores++
	j.sums = nil
	return gob.NewDecoder(r).Decode(&j.sums)
}

func (j *checksumMachine) getChecksums() []uint32 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.sums)
}

func (j *checksumMachine) getCallCounts() (snapshots, restores int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.snapshots, j.restores
}

type options struct {
	nodes    int // 3 by default.
	joiners  int // The last nodes are not initial members.
	host     func(*replicatest.Node, *replica.HostConfig)
	prepare  func(*group, *replicatest.Node) // Runs before each start of a replica.
	snapshot int64
	timeout  time.Duration
}

// group is one raft group on every node of a cluster. The first node is preferred.
type group struct {
	*replicatest.Cluster
	t        testing.TB
	replicas map[int]*replica.Replica
	machines map[int]*checksumMachine
	written  int
}

func startGroup(t testing.TB, o options) *group {
	g := &group{t: t, replicas: map[int]*replica.Replica{}, machines: map[int]*checksumMachine{}}
	g.Cluster = replicatest.Start(t, replicatest.Config{
		Nodes: o.nodes,
		Host: func(n *replicatest.Node, cfg *replica.HostConfig) {
			cfg.SnapshotBytes, cfg.HeartbeatTimeout = o.snapshot, o.timeout
			if o.host != nil {
				o.host(n, cfg)
			}
		},
		Setup: func(c *replicatest.Cluster, n *replicatest.Node) {
			g.machines[n.Index] = &checksumMachine{}
			if o.prepare != nil {
				o.prepare(g, n)
			}
			cfg := replica.Config{Group: groupName, Self: n.ID, Preferred: n.Index == 0, Machine: g.machines[n.Index]}
			if initialMembers := c.IDs()[:len(c.Nodes)-o.joiners]; n.Index < len(initialMembers) {
				cfg.InitialMembers = initialMembers
			}
			r, err := n.Host.Start(cfg)
			require.NoError(t, err)
			g.replicas[n.Index] = r
		},
	})
	return g
}

func waitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, replicatest.WaitTimeout, 2*time.Millisecond, description)
}

// waitForLeader waits for a leader other than the given nodes.
func (g *group) waitForLeader(except ...int) (leader int) {
	g.t.Helper()
	waitUntil(g.t, "a leader", func() bool {
		for i, r := range g.replicas {
			if _, ok := r.Leading(); ok && !slices.Contains(except, i) {
				leader = i
				return true
			}
		}
		return false
	})
	return leader
}

// waitForRoles returns the leader of a group of three, and its followers.
func (g *group) waitForRoles() (leader, a, b int) {
	g.t.Helper()
	leader = g.waitForLeader()
	return leader, (leader + 1) % 3, (leader + 2) % 3
}

func (g *group) newEntry(size int) []byte {
	g.written++
	entry := make([]byte, size)
	copy(entry, fmt.Sprint(g.written))
	return entry
}

// writeEntries commits at least count entries, whatever elections the machine's load causes, and returns the
// length of the checksum list.
func (g *group) writeEntries(count, size int, except ...int) (length int) {
	g.t.Helper()
	for deadline := time.Now().Add(replicatest.WaitTimeout); count > 0; {
		result, err := g.replicas[g.waitForLeader(except...)].Propose(g.newEntry(size)).Wait()
		if err == nil {
			length, count, deadline = result.(int), count-1, time.Now().Add(replicatest.WaitTimeout)
		} else if time.Now().After(deadline) {
			require.NoError(g.t, err)
		}
	}
	return length
}

// retryOnLeader tries something on the leader of the moment until it succeeds.
func (g *group) retryOnLeader(description string, try func(leader int, r *replica.Replica) bool) {
	g.t.Helper()
	waitUntil(g.t, description, func() bool {
		for i, r := range g.replicas {
			if _, ok := r.Leading(); ok && try(i, r) {
				return true
			}
		}
		return false
	})
}

// waitForConvergence waits until the nodes have equal states of at least the given length.
func (g *group) waitForConvergence(length int, nodes ...int) {
	g.t.Helper()
	waitUntil(g.t, "equal states", func() bool {
		expected := g.machines[nodes[0]].getChecksums()
		return len(expected) >= length && !slices.ContainsFunc(nodes, func(i int) bool { return !slices.Equal(expected, g.machines[i].getChecksums()) })
	})
}
