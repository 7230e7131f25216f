package test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/load/report"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestLoadJudgesTheDesignAndNotTheRun(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 100, Overrides: &pb.Limits{PartitionUnits: new(int64(300))}})
	getDemand := func(cause pb.Cause, calls string, flags ...string) int64 {
		file := writeWorkload(t, "{players: 100, duration: 200ms, calls: ["+calls+"]}")
		limits := getLoadReport(t, c, append(flags, file)...).Limits
		return limits[slices.IndexFunc(limits, func(l report.Limit) bool { return l.Cause == cause.String() })].Demand
	}
	assert.EqualValues(t, 6000, getDemand(pb.Cause_STRUCTURE_ITEMS, `{method: queue.add, structure: q, every: 1m, ttl: 1h}`, "--universe=1"),
		"the run's items expire in minutes, but the design's do not")

	const board = `{method: sortedmap.range, structure: m, count: 200, every: 1m}`
	assert.EqualValues(t, 20_000, getDemand(pb.Cause_PARTITION_UNITS, board))
	assert.EqualValues(t, 10_000, getDemand(pb.Cause_PARTITION_UNITS, board, "--driver=rest"))
}

func TestLoadAppliesEachServersBudget(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000})
	// A server's opening balance is 10 listings, and its queue holds 30.
	r := getLoadReport(t, c, "--calls=300", writeWorkload(t, `{players: 300, server_size: 300, duration: 10s, session: none,
		calls: [{method: ordered.list, structure: wins, every: 10m, arrivals: aligned}]}`))
	assert.InDelta(t, 40, r.Accepted, 1)
	assert.Equal(t, map[string]int64{"RequestThrottled": 300 - r.Accepted}, r.Rejected)
	assert.Equal(t, "server's ordered list budget", r.Limits[0].Name)
	assert.True(t, r.AlreadyBroken)
}
