//go:build faults && linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/fault"
	"github.com/playshard/playshard/test/faults/hosts"
	"github.com/playshard/playshard/test/faults/model"
	"github.com/playshard/playshard/test/faults/traffic"
)

const (
	// checkTimeout is for one object, which usually takes a millisecond.
	checkTimeout = time.Minute
	// minResponsesPerFault applies to each kind of response.
	minResponsesPerFault = 3
	// maxFaultsPerMove applies to each kind of partition.
	maxFaultsPerMove = 10
)

// newFaultConfig has a memory limit that is low enough for the watchdog to notice a leak.
func newFaultConfig(t testing.TB, build lazyBuild, nodeCount int) hosts.Config {
	return hosts.Config{Binary: build(t), NodeCount: nodeCount, DurableGroupCount: 2, MemoryLimitBytes: 512 << 20, UseTmpfs: true}
}

// newBenchmarkConfig uses the real disk, since fsyncs are part of what is measured.
func newBenchmarkConfig(t testing.TB) hosts.Config {
	return hosts.Config{Binary: productBuild(t), NodeCount: 3, MemoryLimitBytes: 2 << 30}
}

// startCluster raises the traffic's quotas but leaves limits on, so that allowances and leases
// go through the faults too.
func startCluster(t testing.TB, cfg hosts.Config) *hosts.Cluster {
	c := hosts.Start(t, cfg)
	createUniverse(t, c, traffic.Universe, &pb.Limits{})
	return c
}

// createUniverse sets every quota that limits leaves unset to a value that no run reaches.
func createUniverse(t testing.TB, c *hosts.Cluster, id int64, limits *pb.Limits) {
	for _, limit := range []**int64{
		&limits.RequestQuotaUnits, &limits.MemoryQuotaBytes, &limits.StructureUnits,
		&limits.PartitionUnits, &limits.KeyWriteUnits, &limits.KeyReadUnits,
		&limits.DataBaseRequests, &limits.DataPartitionRequests, &limits.DataKeyReadBytes, &limits.DataKeyWriteBytes, &limits.StorageQuotaBytes,
	} {
		if *limit == nil {
			*limit = new(int64(1 << 32))
		}
	}
	control := pb.NewControlClient(c.GetNodes()[0].Conn)
	c.WaitUntil("the universe", func() error {
		_, err := control.CreateUniverse(t.Context(), &pb.CreateUniverseRequest{Universe: id, Overrides: limits})
		if err != nil && pb.ErrorFrom(err).Cause == pb.Cause_ALREADY_EXISTS {
			// An election left an earlier outcome unknown. An update also waits until the nodes have the universe.
			_, err = control.UpdateUniverse(t.Context(), &pb.UpdateUniverseRequest{Universe: id, Overrides: limits})
		}
		return err
	})
}

// run is a cluster under recorded traffic.
type run struct {
	fault.Injector
	faultCount, overlapCount int
}

func startRun(t testing.TB, c *hosts.Cluster) *run {
	runSeed := getSeed()
	c.Logf("seed %d", runSeed)
	r := &run{T: t, Cluster: c, Random: rand.New(rand.NewPCG(runSeed, 1)), MoveKills: map[string]int{}}
	r.Traffic = traffic.Start(t.Context(), traffic.Config{
		Seed: runSeed, APIKey: c.APIKey, Placement: c.GetPlacement(),
		Clients: []*client.Client{c.Dial(traffic.Universe, 0), c.Dial(traffic.Universe, 0)},
		GetEndpoints: func() (endpoints []traffic.Endpoint) {
			for _, n := range c.GetNodes() {
				endpoints = append(endpoints, traffic.Endpoint{Conn: n.Conn, BaseURL: n.BaseURL})
			}
			return endpoints
		},
	})
	t.Cleanup(func() {
		if history, _ := r.Traffic.GetResults(); t.Failed() {
			t.Logf("To repeat the run, give -seed %d", runSeed)
			assert.NoError(t, history.Save(filepath.Join(c.ArtifactDir, "history.jsonl")))
		}
	})
	r.WaitForProgress()
	return r
}

// startRunWithMoves is startRun, and moves the traffic's partitions until the run ends.
func startRunWithMoves(t testing.TB, c *hosts.Cluster) *run {
	r := startRun(t, c)
	r.StartMoves()
	return r
}

// runRounds stops early after an error, so that the history up to it is still checked.
func (r *run) runRounds(rounds ...fault.Round) {
	for _, round := range rounds {
		r.faultCount, r.overlapCount = r.faultCount+len(round), r.overlapCount+round.CountOverlapping()
		r.Cluster.Logf("round %v, up to fault %d", round, r.faultCount)
		r.RunRound(round)
		if err := r.Traffic.GetFirstError(); err != nil {
			r.Cluster.Logf("stopping after an error: %v", err)
			return
		}
	}
}

// filterFaults applies -only.
func filterFaults(t testing.TB, kinds ...fault.Fault) []fault.Fault {
	pattern, err := regexp.Compile(*faultFilter)
	require.NoError(t, err)
	return slices.DeleteFunc(slices.Clone(kinds), func(f fault.Fault) bool { return !pattern.MatchString(f.Name) })
}

// checkHistory stops the traffic, reads back all that it wrote, and checks the history.
func (r *run) checkHistory() ([]model.Finding, traffic.Stats) {
	ctx, cancel := context.WithTimeout(r.T.Context(), hosts.Timeout)
	defer cancel()
	require.NoError(r.T, r.Traffic.Audit(ctx))
	history, stats := r.Traffic.GetResults()
	r.Cluster.Logf("%d faults, %d of them overlapping; %d objects; %s", r.faultCount, r.overlapCount, len(history.Objects), stats)
	findings := history.Check(checkTimeout)
	for _, finding := range findings {
		require.NoError(r.T, history.Visualize(r.Cluster.ArtifactDir, finding.Object, checkTimeout))
	}
	r.Cluster.Logf("checked: %d findings; peak resident memory %d MB", len(findings), r.Cluster.GetPeakMemoryBytes()>>20)
	return findings, stats
}

// requireNoViolation ends a run of the real product.
func (r *run) requireNoViolation() traffic.Stats {
	findings, stats := r.checkHistory()
	for _, finding := range findings {
		r.T.Error(finding)
	}
	assert.NoError(r.T, stats.FirstRejection)
	assert.NoError(r.T, stats.FirstClientError, "no fault stops a group for as long as the Go client retries")
	assert.NoError(r.T, stats.CheckCoverage(minResponsesPerFault*max(r.faultCount, 1)))
	assert.Empty(r.T, r.Cluster.GetStatus().Losses, "no round affects a majority of disks")
	r.Cluster.RunCommand("check")
	return stats
}

// waitForMoves keeps the traffic running until partitions of both kinds have moved. The mover draws the kind at
// random, and starts few moves in a short run on a slow machine.
func (r *run) waitForMoves() {
	r.Cluster.WaitUntil("moves of both kinds", func() error { return r.checkMoveCounts(r.Cluster.CountMoves()) })
}

// requireMoves requires that partitions of both kinds have moved, and returns the counts.
func (r *run) requireMoves() hosts.MoveCounts {
	counts := r.Cluster.CountMoves()
	r.Cluster.Logf("moves: %+v; kills during moves: %v", counts, r.MoveKills)
	require.NoError(r.T, r.checkMoveCounts(counts))
	return counts
}

func (r *run) checkMoveCounts(counts hosts.MoveCounts) error {
	if minCount := max(r.faultCount/maxFaultsPerMove, 1); min(counts.Memory, counts.Durable) < minCount {
		return fmt.Errorf("too few moves: %+v, expected >= %d of each kind", counts, minCount)
	}
	return nil
}
