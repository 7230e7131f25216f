package load

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/load/workload"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// testEffort shortens the search's runs, which widens its noise.
const testEffort = 0.01

// scaleIfShort keeps a workload's own size for the full suite, where each player costs much.
func scaleIfShort(w *workload.Workload, players int) *workload.Workload {
	if testing.Short() {
		return w.WithPlayers(players)
	}
	return w
}

func readWorkload(t testing.TB, path string) *workload.Workload {
	t.Helper()
	w, err := workload.ReadFile(path)
	require.NoError(t, err)
	return w
}

func parseWorkload(t testing.TB, text string) *workload.Workload {
	t.Helper()
	w, err := workload.Parse("game.yaml", []byte(text))
	require.NoError(t, err)
	return w
}

func simulateConfig(t testing.TB, cfg simulator.Config) *report.Report {
	t.Helper()
	r, err := Simulate(t.Context(), SimulateConfig{cfg, &report.Progress{Out: io.Discard}})
	require.NoError(t, err)
	return r
}

func simulateWorkload(t *testing.T, w *workload.Workload) *report.Report {
	t.Helper()
	t.Parallel()
	return simulateConfig(t, simulator.Config{Design: w.BuildDesign(0), Seed: 1, Effort: testEffort})
}

func findLimit(t *testing.T, r *report.Report, name string) report.Limit {
	t.Helper()
	index := slices.IndexFunc(r.Limits, func(l report.Limit) bool { return l.Name == name })
	require.GreaterOrEqual(t, index, 0, "no row for %s", name)
	return r.Limits[index]
}

func listRemedyKinds(l report.Limit) (kinds []string) {
	for _, remedy := range l.Remedies {
		kinds = append(kinds, remedy.Kind)
	}
	return kinds
}

func requireLimitExceeded(t *testing.T, r *report.Report, limitName string) report.Limit {
	t.Helper()
	require.True(t, r.AlreadyBroken, r.Verdict)
	assert.Contains(t, r.Verdict, "already")
	assert.Error(t, r.CheckThresholds(report.Thresholds{MinPlayers: int64(r.Players)}))
	require.Equal(t, limitName, r.Limits[0].Name)
	return r.Limits[0]
}

// P/50 servers each make 6 sets and 2 ranges of P/50 items a minute: 0.12 P + 0.0008 P² = 30,000 at 6,050.
func TestServerBrowserBreaksOnItsQuadraticReads(t *testing.T) {
	w := readWorkload(t, "../examples/workloads/server-browser.yaml")
	w.Duration = time.Second
	r := simulateWorkload(t, w)
	limit := requireLimitExceeded(t, r, "partition requests")
	assert.InEpsilon(t, 6050, *r.BreaksAtPlayers, 0.03)
	assert.Subset(t, listRemedyKinds(limit), []string{"cache", "fewer-items"})
	assert.NotContains(t, listRemedyKinds(limit), "shard")
}

// 3.6 million players come in a day, and four in five write before they leave.
func TestDailyLeaderboardFillsMemory(t *testing.T) {
	limit := requireLimitExceeded(t, simulateWorkload(t, readWorkload(t, "testdata/daily-leaderboard.yaml")), "universe memory")
	assert.InEpsilon(t, 61.5e6, limit.Allowed, 0.01)
	assert.InEpsilon(t, 0.8*3.6e6*75, limit.Demand, 0.03)
	assert.InEpsilon(t, (61.5e6/75-40_000)/2000*60, *limit.FullAfterSeconds, 0.03)
	assert.Contains(t, listRemedyKinds(limit), "shorter-ttl")
}

func TestBossRetriesPassTheKeysLimit(t *testing.T) {
	r := simulateWorkload(t, readWorkload(t, "testdata/boss.yaml"))
	limit := requireLimitExceeded(t, r, "update retries")
	assert.Subset(t, listRemedyKinds(limit), []string{"increment", "more-keys"})
	assert.True(t, findLimit(t, r, "key writes").Exceeded)
	index := slices.IndexFunc(r.Rejections, func(r report.Rejection) bool { return r.Status == "UpdateConflict" })
	assert.Equal(t, `call "boss"`, r.Rejections[index].FormatOrigin())
}

// 500 servers make 2,000 updates a minute. If they took turns exactly, 30 ms apart, none would conflict.
func TestPeriodicUpdatesOfManyServersConflict(t *testing.T) {
	w := parseWorkload(t, `{players: 25000, calls: [{method: hashmap.update, structure: boss, key: hp, per: server, every: 15s}]}`)
	outcome, err := simulator.Run(t.Context(), simulator.Config{Design: w.BuildDesign(0)}, nil)
	require.NoError(t, err)
	assert.InEpsilon(t, 2000, outcome.Accepted+outcome.Rejected, 0.02)
	assert.Greater(t, outcome.Conflicts, int64(1000))
}

func TestTooManyAlignedCallsAreRejected(t *testing.T) {
	_, err := workload.Parse("game.yaml", []byte(`{players: 250001, calls: [{method: queue.size, structure: q, every: 1m, arrivals: aligned}]}`))
	assert.ErrorContains(t, err, "250001 calls at one instant")
}

func TestOrderedWritesPassTheServersBudget(t *testing.T) {
	t.Parallel()
	w := scaleIfShort(readWorkload(t, "testdata/ordered-budget.yaml"), 200)
	r := simulateConfig(t, simulator.Config{Design: w.BuildDesign(0), Seed: 1, Effort: 5 * testEffort}) // One small server makes few calls.
	limit := requireLimitExceeded(t, r, "server's ordered write budget")
	assert.InEpsilon(t, 500, limit.Demand, 0.03)
	assert.EqualValues(t, 280, limit.Allowed)
	assert.InDelta(t, 6.5, *r.BreaksAtPlayers, 0.5, "10 P passes 30 + 5 P")
}

func TestReplaysFillStorage(t *testing.T) {
	w := scaleIfShort(readWorkload(t, "testdata/storage.yaml"), 1)
	w.Duration = time.Second
	r := simulateWorkload(t, w)
	limit := requireLimitExceeded(t, r, "data-store storage")
	// A player's value of each minute compresses to between 100 and 175 KB. The limit is 500 MB, and for each player
	// 1 MB and 0.05 MB more a minute.
	players := float64(w.Players())
	assert.InDelta(t, 0.1375, (500+players)/players/(*limit.FullAfterSeconds/60)+0.05, 0.0375)
	assert.Regexp(t, `which it fills after [\d.]+ (minutes|days)`, r.Verdict)
}

func TestTooLargeValuesPassNoThreshold(t *testing.T) {
	r := simulateWorkload(t, scaleIfShort(readWorkload(t, "testdata/too-large.yaml"), 5))
	assert.Contains(t, r.Verdict, `fails: every call of "hashmap.set s" got ItemValueSizeTooLarge`)
	assert.Error(t, r.CheckThresholds(report.Thresholds{MinPlayers: 1, MaxThrottledPercent: new(100.0), MaxRejectedPercent: new(100.0)}))
	assert.False(t, slices.ContainsFunc(r.Thresholds, func(result report.ThresholdResult) bool { return result.Passed }))
}

func TestRareTooLargeValueFails(t *testing.T) {
	w := parseWorkload(t, `{players: 10, calls: [{method: hashmap.set, structure: s, key: k, per: game, per_minute: 0.0001, value_bytes: 40KB}]}`)
	assert.Contains(t, simulateWorkload(t, w).Verdict, `fails: every call of "hashmap.set s" got ItemValueSizeTooLarge`)
}

func TestAuctionsAreAlreadyOverMemory(t *testing.T) {
	limit := requireLimitExceeded(t, simulateWorkload(t, readWorkload(t, "testdata/already-over.yaml")), "universe memory")
	assert.InEpsilon(t, 50e6, limit.Demand, 0.03)
	assert.EqualValues(t, 1_294_336, limit.Allowed)
	remedy := limit.Remedies[len(limit.Remedies)-1]
	require.Equal(t, "extend", remedy.Kind)
	assert.InDelta(t, float64(limit.Demand-limit.Allowed)/(1<<30)*720*10, *remedy.MonthlyCostCents, 0.51, "720 hours at 10 cents a GB")
}

func TestMarketplaceGetsAdviceForItsHottestKey(t *testing.T) {
	w := scaleIfShort(readWorkload(t, "../examples/workloads/marketplace.yaml"), 200)
	w.Duration = time.Second
	r := simulateWorkload(t, w)
	assert.False(t, r.AlreadyBroken)
	limit := r.Limits[0]
	assert.Equal(t, []string{"key reads", "item-0", "view item"}, []string{limit.Name, limit.Key, limit.Call})
	require.Equal(t, "cache", limit.Remedies[0].Kind)
	assert.Greater(t, limit.Remedies[0].Design.BreaksAtPlayers, *r.BreaksAtPlayers)
}

// smallLimits makes a search cheap.
var smallLimits = &pb.Limits{PartitionUnits: new(int64(600))}

func TestAdviceHasTheBreakPointOfTheChangedFile(t *testing.T) {
	t.Parallel()
	const text = `{players: 100, session: none, calls: [{method: sortedmap.set, key: "{player}", every: 5s, structure: wins}]}`
	simulate := func(text string) *report.Report {
		return simulateConfig(t, simulator.Config{Design: parseWorkload(t, text).BuildDesign(0), Effort: testEffort, Overrides: smallLimits})
	}
	original := simulate(text)
	assert.EqualValues(t, 51, *original.BreaksAtPlayers)
	remedy := original.Limits[0].Remedies[0]
	require.Contains(t, remedy.Description, `(structure: "wins-{shard}", shards: 3)`)

	changed := simulate(strings.Replace(text, "structure: wins", `structure: "wins-{shard}", shards: 3`, 1))
	assert.InEpsilon(t, 151, *changed.BreaksAtPlayers, 0.01)
	assert.InEpsilon(t, *changed.BreaksAtPlayers, remedy.Design.BreaksAtPlayers, 0.03)
	assert.InDelta(t, 1-63.0*62/64/64, changed.Collision.Probability, 1e-4)
	assert.InEpsilon(t, 76, changed.Collision.BreaksAtPlayers, 0.03)
}

// The ranges make the demand vary as random arrivals would. 6 P + 6 x 20 = 600 at 80.
func TestPeriodicBurstsKeepTheirExactBreakPoint(t *testing.T) {
	t.Parallel()
	w := parseWorkload(t, `{players: 50, session: none, calls: [
		{method: sortedmap.set, structure: m, key: "{player}", every: 10s, value_bytes: 2},
		{method: sortedmap.range, structure: m, count: 20, per: game, every: 10s}]}`)
	point, err := simulator.FindBreakPoint(t.Context(), simulator.Config{Design: w.BuildDesign(0), Effort: testEffort, Overrides: smallLimits})
	require.NoError(t, err)
	assert.InDelta(t, 80, point.Players, 2)
}

func TestOneSeedGivesIdenticalJSON(t *testing.T) {
	t.Parallel()
	w := parseWorkload(t, `{players: 100, duration: 10s, session: 1m, calls: [
		{method: hashmap.update, structure: m, key: "{key}", keys: 5, per_minute: 3},
		{method: sortedmap.set, structure: "b{shard}", shards: 3, key: "{player}", per_minute: 2, ttl: 5m},
		{method: queue.add, structure: q, on: join},
		{method: datastore.update, structure: d, key: "{player}", on: leave}]}`)
	encode := func(seed uint64) string {
		var out bytes.Buffer
		require.NoError(t, simulateConfig(t, simulator.Config{Design: w.BuildDesign(0), Seed: seed, Effort: testEffort / 2, Overrides: smallLimits}).WriteJSON(&out))
		return strings.Replace(out.String(), `"seed": 2`, `"seed": 1`, 1)
	}
	first := encode(1)
	assert.Equal(t, first, encode(1))
	assert.NotEqual(t, first, encode(2))
}

func TestSimulateStopsWhenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, interrupt)
	w := parseWorkload(t, `{players: 1000000, duration: 24h, calls: [{method: queue.size, structure: q, per_minute: 1}]}`)
	r, err := Simulate(ctx, SimulateConfig{simulator.Config{Design: w.BuildDesign(0)}, &report.Progress{Out: io.Discard}})
	require.NoError(t, err)
	assert.True(t, r.Interrupted)
	assert.Nil(t, r.BreaksAtPlayers)
}

// scriptSource has none of the optional interfaces, like a game's script. Each player adds an item a minute.
type scriptSource struct{}

func (scriptSource) Start(g *game.Game) error {
	server, site := g.NewServer(), g.GetCallSite(game.Label{Name: "main:7", Script: "main", Line: 7, Method: "AddAsync", Structure: "log"})
	g.ReportScriptError("main", 9, "boom")
	var addItem func()
	addItem = func() {
		add := &pb.AddRequest{Universe: g.Universe, Name: "log", Value: "1234567890", TtlMs: new(int64(24 * 3600_000))}
		server.Start(game.Call{Site: site, Request: method.QueueAdd.Wrap(add), Done: func(*pb.Reply) {}})
		g.After(time.Minute/time.Duration(g.Population.PlayersAt(g.Now())), addItem)
	}
	addItem()
	return nil
}

func TestAnySourceGetsAVerdictAndCallSites(t *testing.T) {
	design := game.Design{Source: scriptSource{}, Population: game.Population{Initial: 100}, Duration: time.Minute, Latency: time.Millisecond}
	r := simulateConfig(t, simulator.Config{Design: design, Effort: testEffort, Overrides: smallLimits})
	assert.InEpsilon(t, 100*1440*10, requireLimitExceeded(t, r, "universe memory").Demand, 0.03, "measured growth continues until the TTL")
	assert.EqualValues(t, 601, findLimit(t, r, "partition requests").BreaksAtPlayers)
	assert.Equal(t, []report.CallSite{{Script: "main", Line: 7, Method: "AddAsync", Structure: "log", Accepted: 100}}, r.CallSites)
	assert.Equal(t, []game.ScriptError{{Script: "main", Line: 9, Message: "boom", Count: 1}}, r.ScriptErrors)
}
