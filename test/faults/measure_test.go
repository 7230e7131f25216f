//go:build faults && linux

package faults

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/hosts"
	"github.com/playshard/playshard/test/faults/traffic"
)

// fullLoadCallers is enough callers, never pausing, to use every core.
const fullLoadCallers = 512

// reportMetrics replaces a benchmark's time with metrics. Each benchmark here is one run, under -benchtime 1x.
func reportMetrics(b *testing.B, metrics map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}

// BenchmarkFailover times from kill -9 of a memory or durable group's leader until a Go client has had
// a write to that group acknowledged.
func BenchmarkFailover(b *testing.B) {
	c := startCluster(b, newBenchmarkConfig(b))
	r, placement := startRun(b, c), c.GetPlacement()
	var failoverSeconds []float64
	for i := range *killCount {
		group := i % len(placement.Leaders)
		probe := func() error { return r.Traffic.SetUnrecorded(b.Context(), group, "k", "1") }
		leader := c.GetNode(c.WaitUntilBalanced().Groups[1+group].Leader) // The coordinator is first.
		r.WaitForProgress()
		require.NoError(b, probe())

		killed := time.Now()
		leader.Kill()
		require.NoError(b, probe())
		failoverSeconds = append(failoverSeconds, time.Since(killed).Seconds())
		c.Logf("kill -9 %s: writes resumed after %.3f s", leader, failoverSeconds[i])
		r.faultCount++
		leader.Start()
	}
	c.WaitUntilBalanced()
	r.requireNoViolation()
	slices.Sort(failoverSeconds)
	reportMetrics(b, map[string]float64{"median-s": (failoverSeconds[len(failoverSeconds)/2] + failoverSeconds[(len(failoverSeconds)-1)/2]) / 2, "worst-s": slices.Max(failoverSeconds)})
}

func getMemoryGroups(status *pb.ClusterStatus) []*pb.ClusterStatus_Group {
	return slices.DeleteFunc(slices.Clone(status.Groups), func(g *pb.ClusterStatus_Group) bool { return !strings.HasPrefix(g.Id, "memory-") })
}

// BenchmarkElections counts the raft terms that pass at full load.
func BenchmarkElections(b *testing.B) {
	c := startCluster(b, newBenchmarkConfig(b))
	bulk := traffic.NewBulk(c.Dial(traffic.Universe, 0), 100_000, fullLoadCallers)
	before, start := sumTerms(b, c), time.Now()
	require.NoError(b, bulk.WriteItems(b.Context()))
	stop := startRewriting(b, bulk)
	time.Sleep(*loadTime)
	require.NoError(b, stop())
	reportMetrics(b, map[string]float64{"elections": float64(sumTerms(b, c) - before), "calls/s": float64(bulk.GetCallCount()) / time.Since(start).Seconds()})
	c.RunCommand("check")
}

func sumTerms(t testing.TB, c *hosts.Cluster) (sum int) {
	latest := map[string]int{}
	for _, n := range c.GetNodes() {
		for group, term := range n.GetTerms() {
			latest[group] = max(latest[group], int(term))
		}
	}
	require.Len(t, latest, len(c.GetStatus().Groups))
	for _, term := range latest {
		sum += term
	}
	return sum
}

func startRewriting(t testing.TB, bulk *traffic.Bulk) (stop func() error) {
	var running errgroup.Group
	stopping := make(chan struct{})
	running.Go(func() error { return bulk.Rewrite(t.Context(), stopping) })
	stop = sync.OnceValue(func() error {
		close(stopping)
		return running.Wait()
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}

// BenchmarkGrowAndDrain goes from 3 nodes to 5 and back under load. It fails if a Go client sees
// an error, an item is wrong, or either end is uneven.
func BenchmarkGrowAndDrain(b *testing.B) {
	c := startCluster(b, newBenchmarkConfig(b))
	bulk := traffic.NewBulk(c.Dial(traffic.Universe, 0), *itemCount, fullLoadCallers/4)
	require.NoError(b, bulk.WriteItems(b.Context()))
	r, stop, filled, start := startRun(b, c), startRewriting(b, bulk), bulk.GetCallCount(), time.Now()

	joined := []*hosts.Node{c.JoinNode(), c.JoinNode()}
	requireEvenSpread(b, c.WaitUntilBalanced(), 5)
	grown := time.Now()
	for _, n := range joined {
		c.RemoveNode(n)
	}
	requireEvenSpread(b, c.WaitUntilBalanced(), 3)
	reportMetrics(b, map[string]float64{
		"items": float64(*itemCount), "grow-s": grown.Sub(start).Seconds(), "drain-s": time.Since(grown).Seconds(),
		"calls/s": float64(bulk.GetCallCount()-filled) / time.Since(start).Seconds(),
	})

	require.NoError(b, stop())
	require.NoError(b, bulk.Verify(b.Context()))
	r.requireNoViolation()
}

// requireEvenSpread checks the balance independently of status.Balanced: no node may have two more replicas,
// or lead two more groups, than another. Durable groups are spread by themselves.
func requireEvenSpread(t testing.TB, status *pb.ClusterStatus, nodes int) {
	require.Len(t, status.Nodes, nodes)
	replicas, leads := make([]int, nodes), make([]int, nodes)
	for i, n := range status.Nodes {
		for _, group := range append(getMemoryGroups(status), status.Groups[0]) {
			if slices.Contains(group.Replicas, n.Name) {
				replicas[i]++
			}
			if group.Leader == n.Name {
				leads[i]++
			}
		}
	}
	require.LessOrEqual(t, slices.Max(replicas)-slices.Min(replicas), 1, "replicas: %v", status)
	require.LessOrEqual(t, slices.Max(leads)-slices.Min(leads), 1, "leaders: %v", status)
}
