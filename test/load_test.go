package test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cmd/playshard/cli"
	"github.com/playshard/playshard/load"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/workload"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func runLoadCommand(c *clustertest.Cluster, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	args = append([]string{"load", "--addr", strings.Join(c.Addrs(), ","), "--api-key", c.APIKey}, args...)
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--concurrency") }) {
		args = append(args, "--effort=0.01")
	}
	status = cli.Main(args, strings.NewReader(""), &out, &errs)
	return status, out.String(), errs.String()
}

func getLoadReport(t *testing.T, c *clustertest.Cluster, args ...string) (r report.Report) {
	t.Helper()
	status, stdout, stderr := runLoadCommand(c, append(args, "--json")...)
	require.Zero(t, status, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &r))
	return r
}

func writeWorkload(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "game.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func listLoadUniverses(t *testing.T, c *clustertest.Cluster) []*pb.Universe {
	list, err := pb.NewControlClient(c.Conn(0)).ListUniverses(t.Context(), &pb.ListUniversesRequest{})
	require.NoError(t, err)
	return list.Universes
}

// runLoadUntil runs a workload, and interrupts it once done says so of a line of its progress.
func runLoadUntil(t *testing.T, c *clustertest.Cluster, text string, done func(line string) bool) *report.Report {
	w, err := workload.Parse("game.yaml", []byte(text))
	require.NoError(t, err)
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	terminal := progressWriter(func(line string) {
		if ctx.Err() == nil && done(line) {
			interrupt()
		}
	})
	r, err := load.Run(ctx, load.Config{
		Addrs: c.Addrs(), APIKey: c.APIKey, Workload: w, Driver: driver.Client, Progress: &report.Progress{Out: terminal, Columns: 200},
	})
	require.NoError(t, err)
	require.ErrorIs(t, ctx.Err(), context.Canceled)
	return r
}

type progressWriter func(string)

func (w progressWriter) Write(p []byte) (int, error) {
	w(string(p))
	return len(p), nil
}

// The clock stands still, so a minute of a scenario's calls lands in one window however fast it is sent.
func TestLoadScenariosMeetTheirLimitAndNoOther(t *testing.T) {
	t.Parallel()
	cfg, scale := clustertest.Config{HeartbeatTimeout: clustertest.StableHeartbeatTimeout, Users: 1000, FrozenClock: true}, int64(1)
	if testing.Short() {
		scale = 10
		cfg.Overrides = &pb.Limits{
			RequestQuotaUnits: new(int64(12_100)), StructureUnits: new(int64(10_000)), PartitionUnits: new(int64(3000)),
			KeyReadUnits: new(int64(1500)), KeyWriteUnits: new(int64(500)),
		}
	}
	c := clustertest.Start(t, cfg)
	for command, expected := range map[string]struct {
		cause               pb.Cause
		where               string
		accepted, tolerance int64
	}{
		"hash-set":            {},
		"hash-get":            {},
		"queue":               {},
		"sharded-leaderboard": {},
		"hot-key --copies 2":  {},
		"hot-key":             {pb.Cause_KEY_READ_UNITS, `"config" key "event" on partition `, 15_000, 0},
		"hot-partition":       {pb.Cause_PARTITION_UNITS, `"leaderboard" on partition `, 30_000, 0},
		"universe-quota":      {pb.Cause_UNIVERSE_UNITS, "", 121_000, 1210},
	} {
		t.Run(command, func(t *testing.T) {
			args := strings.Fields(command)
			scenario, _ := workload.FindScenario(args[0])
			calls := int64(scenario.Workload(workload.Options{}).CallsPerMinute()) / scale
			r := getLoadReport(t, c, append(args, "--concurrency=128", "--duration=10m", fmt.Sprint("--calls=", calls))...)
			assert.GreaterOrEqual(t, r.Accepted+r.CountRejected(), calls)
			if expected.cause == pb.Cause_NO_CAUSE {
				assert.Empty(t, r.Rejections)
				return
			}
			require.Len(t, r.Rejections, 1)
			assert.Equal(t, expected.cause.String(), r.Rejections[0].Cause)
			assert.Contains(t, r.Rejections[0].FormatLocation(), expected.where)
			assert.InDelta(t, expected.accepted/scale, r.Accepted, float64(expected.tolerance/scale))
			assert.Equal(t, r.Accepted, r.Units)
		})
	}
	assert.Len(t, listLoadUniverses(t, c), 1, "the scratch universes are gone")
}

func TestLoadDrivers(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{HeartbeatTimeout: clustertest.StableHeartbeatTimeout, Users: 1000, FrozenClock: true, Overrides: &pb.Limits{
		KeyReadUnits: new(int64(40)), PartitionUnits: new(int64(1000)),
	}})
	costs := map[string]int64{
		"hashmap.set, key: 'a/b é%'": 1, "hashmap.update, key: k": 2, "hashmap.get, key: k": 1, "hashmap.remove, key: k": 1,
		"sortedmap.set, key: k": 1, "sortedmap.get, key: k": 1, "sortedmap.remove, key: k": 1, "sortedmap.range, count: 7": 7,
		"queue.add": 1, "queue.read": 1, "hashmap.increment, key: k": 1, "sortedmap.increment, key: k": 1,
		"hashmap.batch_get, key: '{key}', keys: 3, count: 3": 3, "hashmap.multi_get, key: '{key}', keys: 3, count: 3": 3,
		"sortedmap.multi_get, key: '{key}', keys: 3, count: 3": 3,
	}
	for _, name := range []string{"client", "grpc", "rest"} {
		t.Run(name, func(t *testing.T) {
			run := func(calls string, args ...string) report.Report {
				file := writeWorkload(t, "{players: 1000, calls: ["+calls+"]}")
				return getLoadReport(t, c, append(args, file, "--driver", name, "--concurrency=1")...)
			}
			var calls []string
			for call := range costs {
				calls = append(calls, fmt.Sprintf("{name: %q, structure: 's/%d?', per_minute: 1, method: %s}", call, len(calls), call))
			}
			r := run(strings.Join(calls, ","), "--calls=50")
			assert.Empty(t, r.Rejections)
			for _, call := range r.Calls {
				assert.Positive(t, call.Accepted, call.Name)
				assert.Equal(t, call.Accepted*costs[call.Name], call.Units, call.Name)
			}

			r = run(`{method: queue.add, structure: q, per_minute: 1}, {method: queue.read, structure: q, count: 100, per_minute: 1}`, "--calls=20")
			assert.Empty(t, r.Rejections)
			assert.Greater(t, r.Accepted, int64(20), "a read that finds items removes them")

			r = run(`{method: hashmap.get, structure: m, key: hot, per_minute: 1}`, "--calls=50")
			assert.Equal(t, map[string]int64{"PartitionRequestsOverLimit": 10}, r.Rejected)
			assert.Equal(t, "key reads, 40 units/min", r.Rejections[0].FormatReason())
			assert.Regexp(t, `^"m" key "hot" on partition \d+$`, r.Rejections[0].FormatLocation())

			others := `{method: hashmap.list, structure: m, per_minute: 1}, {method: sortedmap.update, structure: m, key: k, per_minute: 1}`
			others += `, {method: queue.size, structure: m, per_minute: 1}, {method: sortedmap.size, structure: m, per_minute: 1}`
			assert.EqualValues(t, 12, run(others, "--calls=12").Accepted)
		})
	}
}

func TestLoadPreloadSpendsNoneOfTheRunsLimits(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true, Overrides: &pb.Limits{PartitionUnits: new(int64(100))}})
	file := writeWorkload(t, `{players: 1000, calls: [{method: sortedmap.get, structure: m, key: "{key}", keys: 500, per_minute: 1}]}`)
	r := getLoadReport(t, c, file, "--concurrency=4", "--calls=150")
	assert.EqualValues(t, 500, r.Preloaded)
	assert.EqualValues(t, 100, r.Accepted)
}

func TestLoadPreloadDoesNotFillTheMemoryOfARampsFirstPlayers(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, FrozenClock: true, Overrides: &pb.Limits{StructureUnits: new(int64(2000))}})
	r := getLoadReport(t, c, "--calls=2", writeWorkload(t, `{players: 1000, ramp: 1h, session: none, calls: [
		{method: hashmap.get, structure: m, key: "{player}", value_bytes: 1000, every: 1m},
		{method: hashmap.set, structure: n, key: "{player}", every: 1m}]}`))
	assert.Empty(t, r.Rejections)
	memory := r.Limits[slices.IndexFunc(r.Limits, func(l report.Limit) bool { return l.Cause == "UNIVERSE_MEMORY" })]
	assert.Equal(t, "1,106,000 of 1,294,336 bytes", memory.FormatUsage())
	assert.Equal(t, "never", memory.String(), "each player brings more memory than they use")
}

func TestLoadOpenLoopNamesTheBreakPointAndSetsTheExitStatus(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{HeartbeatTimeout: clustertest.StableHeartbeatTimeout, Users: 1000, FrozenClock: true, Overrides: &pb.Limits{PartitionUnits: new(int64(300))}})
	page := filepath.Join(t.TempDir(), "report.html")
	status, stdout, stderr := runLoadCommand(c, "hot-partition", "--rate=60000/min", "--duration=1m", "--calls=500", "--max-refused=10%", "--html", page, "--json")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "thresholds not met: at most 10% refused (40%)")

	var r report.Report
	require.NoError(t, json.Unmarshal([]byte(stdout), &r))
	assert.EqualValues(t, 300, r.Accepted)
	assert.Equal(t, map[string]int64{"PartitionRequestsOverLimit": 200}, r.Rejected)
	assert.Contains(t, r.Verdict, "already throttled: it breaks at 6 players, on partition requests") // 5 x 60 = 300.
	assert.Equal(t, r.Rejections[0].Location, r.Limits[0].Location, "the verdict names the partition that refused")
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), "into 64 shards")
}

func TestLoadQuotasFollowTheSimulatedPlayersAlone(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true})
	r := getLoadReport(t, c, writeWorkload(t, `{players: 5, calls: [{method: hashmap.set, structure: m, key: "{player}", per_minute: 1}]}`),
		"--concurrency=8", "--calls=2000")
	assert.InDelta(t, 1000+120*5, r.Accepted, 16)
	assert.Equal(t, map[string]int64{"TotalRequestsOverLimit": 2000 - r.Accepted}, r.Rejected)

	var scratch *pb.Universe
	const ramp = `{name: arrivals, players: 3600, ramp: 1h, calls: [{method: queue.size, structure: q, per_minute: 1}]}`
	interrupted := runLoadUntil(t, c, ramp, func(string) bool {
		scratch = listLoadUniverses(t, c)[1]
		return scratch.Users >= 2
	})
	assert.Less(t, scratch.Users, int64(1000))
	assert.Regexp(t, `^load arrivals, \d{4}-`, scratch.Label)
	assert.True(t, interrupted.Interrupted)
	assert.Equal(t, scratch.Id, interrupted.Universe)
	assert.Len(t, listLoadUniverses(t, c), 1, "an interrupted run deletes its universe")
}

func TestLoadLeavesARealUniversesDataAlone(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true})
	store := pb.NewMemoryStoreClient(c.Conn(0))
	_, err := store.HashMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: "config", Key: "event", Value: `"ours"`})
	require.NoError(t, err)
	_, err = store.QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "matchmaking", Value: "1"})
	require.NoError(t, err)
	structures := func() []*pb.Structure {
		list, err := pb.NewBrowserClient(c.Conn(0)).ListStructures(t.Context(), &pb.ListStructuresRequest{Universe: 1, Count: 10})
		require.NoError(t, err)
		return list.Structures
	}
	before := fmt.Sprint(structures())

	for _, scenario := range []string{"hot-key", "queue"} {
		r := getLoadReport(t, c, scenario, "--universe=1", "--concurrency=2", "--calls=50")
		assert.False(t, r.Scratch)
		assert.Empty(t, r.Rejections)
	}
	assert.NotEqual(t, before, fmt.Sprint(structures()))
	c.Advance(7 * time.Minute)
	assert.Equal(t, before, fmt.Sprint(structures()), "the run's items have expired, and the game's are as they were")
	assert.EqualValues(t, 1000, listLoadUniverses(t, c)[0].Users)
}

func TestLoadReportsAFailover(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	const text = `{players: 100, duration: 10m, calls: [{method: hashmap.set, structure: m, key: "{player}", per_minute: 60}]}`
	leader := c.LeaderOf(0)
	r := runLoadUntil(t, c, text, func(line string) bool {
		if strings.Contains(line, "accepted/s") {
			c.Stop(leader)
		}
		return strings.HasPrefix(line, "Failover")
	})
	require.NotEmpty(t, r.Failovers)
	assert.Equal(t, c.Nodes[leader].Name, r.Failovers[0].From)
	assert.Positive(t, r.Accepted)
}

func TestLoadBadInput(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000})
	file := writeWorkload(t, "{players: 1, calls: [{method: queue.abandon, structure: q, per_minute: 1}]}")
	for expected, args := range map[string][]string{
		"one workload file or one scenario":                {},
		`"hot-keys" is neither a file nor a scenario`:      {"hot-keys"},
		"give --rate or --concurrency, not both":           {"queue", "--rate=5", "--concurrency=5"},
		`--rate is "5/s"`:                                  {"queue", "--rate=5/s"},
		`--rate is "NaN"`:                                  {"queue", "--rate=NaN"},
		"--duration is 0s":                                 {"queue", "--duration=0"},
		"--keys is -1; it must be from 1 to 1000000":       {"hash-set", "--keys=-1"},
		"--shards has no effect on hot-partition":          {"hot-partition", "--shards=2"},
		"--keys has no effect on " + file:                  {file, "--keys=2"},
		"--min-players needs a rate":                       {"queue", "--concurrency=5", "--min-players=5"},
		`the driver is "http"`:                             {"queue", "--driver=http"},
		"queue.abandon, which the rest driver cannot send": {file, "--driver=rest"},
		"--html: there is no directory":                    {"queue", "--html", filepath.Join(file, "report.html")},
		"universe 7 does not exist":                        {"queue", "--universe=7"},
		"AccessDenied":                                     {"queue", "--api-key=wrong"},
		"items to be read: ItemValueSizeTooLarge":          {"hash-get", "--value-bytes=40000"},
		"line 1: a workload needs the field calls\npl":     {writeWorkload(t, "players: x")},
	} {
		status, stdout, stderr := runLoadCommand(c, args...)
		assert.Equal(t, 1, status, expected)
		assert.Empty(t, stdout, expected)
		assert.Contains(t, stderr, expected)
	}
	assert.Len(t, listLoadUniverses(t, c), 1, "a failed run leaves no universe")
}
