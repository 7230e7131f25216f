// Package healing tests how a cluster grows, shrinks, and recovers from the loss of disks and power.
package healing

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cmd/playshard/cli"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	// mapItemCount is enough to reach every group.
	mapItemCount = 60
)

// fixture is a cluster whose commands and control calls go to the node at index entryNode.
type fixture struct {
	*testing.T
	*clustertest.Cluster
	entryNode int
}

func startCluster(t *testing.T, cfg clustertest.Config) *fixture {
	t.Parallel()
	cfg.Users, cfg.HeartbeatTimeout = 100_000, cmp.Or(cfg.HeartbeatTimeout, time.Second)
	return &fixture{T: t, Cluster: clustertest.Start(t, cfg)}
}

func (f *fixture) newControlClient() pb.ControlClient {
	return pb.NewControlClient(f.Conn(f.entryNode))
}

func (f *fixture) runCommand(stdin, line string) (stdout, stderr string, exit int) {
	var out, errs bytes.Buffer
	exit = cli.Main(append(strings.Fields(line), "--addr", f.Nodes[f.entryNode].GRPC, "--api-key", f.APIKey), strings.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), exit
}

func (f *fixture) mustRun(line string) string {
	f.Helper()
	stdout, stderr, exit := f.runCommand("", line)
	require.Zero(f, exit, "%s: %s", line, stderr)
	return stdout
}

func (f *fixture) requireFails(line, reason string) {
	f.Helper()
	_, stderr, exit := f.runCommand("", line)
	require.NotZero(f, exit, line)
	require.Contains(f, stderr, reason)
}

// waitForStatus returns the first status for which condition is true.
func (f *fixture) waitForStatus(description string, condition func(*pb.ClusterStatus) bool) (status *pb.ClusterStatus) {
	f.Helper()
	// A call that arrives within 2 s of the coordinator's loss searches for a leader for 8 s, and a later one returns at once.
	callTimeout := time.Second
	testutil.WaitUntil(f.T, description, func() (err error) {
		ctx, cancel := context.WithTimeout(f.Context(), callTimeout)
		defer cancel()
		status, err = f.newControlClient().GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
		if ctx.Err() != nil {
			callTimeout += 250 * time.Millisecond
		}
		if err == nil && !condition(status) {
			return fmt.Errorf("the status is %v", status)
		}
		return err
	})
	return status
}

// waitForRecoveryRequest waits for a status that satisfies condition, and in which only the stopped nodes are down.
// `playshard recover` does not use the replicas of a node that has started and is not reachable yet.
func (f *fixture) waitForRecoveryRequest(condition func(*pb.ClusterStatus) bool) {
	f.Helper()
	f.waitForStatus("status asks for recovery", func(s *pb.ClusterStatus) bool { return f.hasCurrentNodeStates(s) && condition(s) })
}

// waitForFailover waits until every group serves, and the stopped nodes are down.
func (f *fixture) waitForFailover() {
	f.Helper()
	f.waitForStatus("every group serves without the stopped nodes", func(s *pb.ClusterStatus) bool { return f.hasCurrentNodeStates(s) && isServing(s) })
}

// hasCurrentNodeStates reports whether each member is down in status if and only if it is stopped.
func (f *fixture) hasCurrentNodeStates(status *pb.ClusterStatus) bool {
	return !slices.ContainsFunc(status.Nodes, func(member *pb.ClusterStatus_Node) bool {
		index := slices.IndexFunc(f.Nodes, func(node clustertest.Node) bool { return node.Name == member.Name })
		return f.IsRunning(index) == (member.State == "down")
	})
}

func (f *fixture) createUniverse(id int64) {
	f.Helper()
	f.MustCreateUniverse(f.entryNode, &pb.CreateUniverseRequest{Universe: id, Users: 100_000})
}

// waitUntilReplicated waits for a healthy, balanced cluster whose node count is nodes, with min(3, nodes) replicas in each group.
func (f *fixture) waitUntilReplicated(nodes int) *pb.ClusterStatus {
	f.Helper()
	status := f.waitForStatus("the cluster is healthy and balanced", func(s *pb.ClusterStatus) bool { return s.Healthy && s.Balanced && len(s.Nodes) == nodes })
	for _, g := range status.Groups {
		require.Len(f, g.Replicas, min(3, nodes), g.Id)
	}
	return status
}

func (f *fixture) readDirectory() *peerv1.Directory {
	f.Helper()
	directory, err := datadir.ReadDirectory(f.Dir(f.entryNode))
	require.NoError(f, err)
	return directory
}

// getIncarnations returns the ids of a node's replicas, by group.
func (f *fixture) getIncarnations(node string) map[string]string {
	ids := map[string]string{}
	for _, g := range f.readDirectory().Layout.Groups() {
		ids[g.Id] = g.FindReplica(node).GetIncarnation()
	}
	return ids
}

func (f *fixture) dialClient() *client.Client {
	f.Helper()
	return f.dialAddrs(f.Addrs()...)
}

func (f *fixture) dialAddrs(addrs ...string) *client.Client {
	f.Helper()
	c, err := client.Dial(f.Context(), client.Config{Addrs: addrs, APIKey: f.APIKey, Universe: clustertest.Universe})
	require.NoError(f, err)
	f.Cleanup(func() { c.Close() })
	return c
}

func (f *fixture) openHashMap(name string) *client.HashMap[int] {
	return client.NewHashMap[int](f.dialClient(), name)
}

func (f *fixture) writeItems(name string) {
	f.Helper()
	m := f.openHashMap(name)
	for i := range mapItemCount {
		_, err := m.Set(f.Context(), strconv.Itoa(i), i)
		require.NoError(f, err)
	}
}

// countItems returns how many of the items that writeItems wrote are in the hash map name.
func (f *fixture) countItems(name string) (count int) {
	f.Helper()
	m := f.openHashMap(name)
	for i := range mapItemCount {
		value, found, err := m.Get(f.Context(), strconv.Itoa(i))
		require.NoError(f, err)
		if found {
			require.Equal(f, i, value)
			count++
		}
	}
	return count
}

// startTraffic writes and reads back until stop is called. No call may fail or lose a write.
func (f *fixture) startTraffic() (stop func()) {
	m := f.openHashMap("traffic")
	ctx, cancel := context.WithCancel(f.Context())
	var wg sync.WaitGroup
	rounds := 0
	wg.Go(func() {
		ticker := time.NewTicker(10 * time.Millisecond)
		defer ticker.Stop()
		for ; ctx.Err() == nil; <-ticker.C {
			key := fmt.Sprint(rounds % mapItemCount)
			last, _, err := m.Get(context.WithoutCancel(ctx), key)
			assert.NoError(f, err)
			assert.Equal(f, max(0, rounds-mapItemCount), last)
			_, err = m.Set(context.WithoutCancel(ctx), key, rounds)
			assert.NoError(f, err)
			rounds++
		}
	})
	f.Cleanup(wg.Wait)
	return func() {
		cancel()
		wg.Wait()
		require.Positive(f, rounds)
	}
}

// countReplicas counts the replicas and leaders on node, except those of durable groups, which are balanced separately.
func countReplicas(status *pb.ClusterStatus, node string) (replicas, leads int) {
	for _, g := range status.Groups {
		if strings.HasPrefix(g.Id, "durable-") {
			continue
		}
		if slices.Contains(g.Replicas, node) {
			replicas++
		}
		if g.Leader == node {
			leads++
		}
	}
	return replicas, leads
}

func isServing(status *pb.ClusterStatus) bool {
	return !slices.ContainsFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool { return g.Problem != "" })
}
