package workload

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func parseText(t *testing.T, text string) *Workload {
	t.Helper()
	w, err := Parse("game.yaml", []byte(text))
	require.NoError(t, err)
	return w
}

type sentCall struct {
	at             time.Duration
	site           string
	structure, key string
}

// recordingBackend accepts every memory-store call.
type recordingBackend struct {
	loop  game.Loop
	calls []sentCall
}

func (b *recordingBackend) Send(site *game.CallSite, call *pb.Call, done func(*pb.Reply)) {
	m, request := method.Unwrap(call)
	b.calls = append(b.calls, sentCall{b.loop.Now(), site.Name, request.(method.StructureRequest).GetName(), method.GetRoutingKey(request)})
	reply, _ := m.NewReply()
	b.loop.After(0, func() { done(reply) })
}

func recordCalls(t *testing.T, w *Workload) []sentCall {
	b := &recordingBackend{}
	g := game.New(game.Config{Loop: &b.loop, Backend: b, Population: w.Population, Seed: 1, Record: func(*game.Sample) {}})
	require.NoError(t, NewSource(w).Start(g))
	for b.loop.RunNext(w.Duration) {
		continue
	}
	return b.calls
}

func countBy(calls []sentCall, getKey func(sentCall) string) map[string]int {
	counts := map[string]int{}
	for _, call := range calls {
		counts[getKey(call)]++
	}
	return counts
}

func getSite(c sentCall) string   { return c.site }
func getTarget(c sentCall) string { return c.structure + "/" + c.key }

func TestCallersAndTriggersSetTheRate(t *testing.T) {
	calls := recordCalls(t, parseText(t, `{players: 1010, server_size: 100, session: 1m, duration: 2m, calls: [
		{name: player, method: queue.size, structure: q, every: 30s},
		{name: server, method: queue.size, structure: q, per: server, every: 10s},
		{name: game, method: queue.size, structure: q, per: game, every: 1h},
		{name: shards, method: queue.size, structure: "q{shard}", shards: 3, all_shards: true, per: game, every: 1m},
		{name: cached, method: queue.size, structure: q, every: 10s, cache: 1h},
		{name: random, method: queue.size, structure: q, per_minute: 2},
		{name: join, method: queue.size, structure: q, on: join},
		{name: leave, method: queue.size, structure: q, on: leave}]}`))
	counts := countBy(calls, getSite)
	assert.Equal(t, []int{4040, 11 * 12, 1, 6, 11}, []int{counts["player"], counts["server"], counts["game"], counts["shards"], counts["cached"]})
	assert.InEpsilon(t, 4040, counts["random"], 0.06)
	assert.InEpsilon(t, 2020, counts["join"], 0.08)
	assert.Equal(t, counts["join"], counts["leave"])
}

func TestAlignedCallersCallAtOneInstant(t *testing.T) {
	calls := recordCalls(t, parseText(t, `{players: 120, calls: [{method: hashmap.get, structure: m, key: "{server}", per: server, every: 40s, arrivals: aligned}]}`))
	assert.Equal(t, map[string]int{"0s": 3, "40s": 3}, countBy(calls, func(c sentCall) string { return c.at.String() }))
	assert.Equal(t, map[string]int{"m/0": 2, "m/1": 2, "m/2": 2}, countBy(calls, getTarget))
}

func TestRateFollowsStages(t *testing.T) {
	calls := recordCalls(t, parseText(t, `{session: none, duration: 30s, stages: [{duration: 10s, players: 100}, {duration: 10s, players: 50}], calls: [
		{name: tick, method: queue.size, structure: q, every: 1s},
		{name: join, method: queue.size, structure: q, on: join},
		{name: leave, method: queue.size, structure: q, on: leave}]}`))
	assert.InDeltaMapValues(t, map[string]int{"tick": 500 + 750 + 500, "join": 99, "leave": 50}, countBy(calls, getSite), 4)
}

func TestSkewAndShardsChooseTargets(t *testing.T) {
	// Weights 1, 1/2 and 1/3 are 6, 3 and 2 elevenths.
	calls := recordCalls(t, parseText(t, `{players: 11000, calls: [{method: hashmap.get, structure: "m{shard}", shards: 2, key: "{key}", keys: 3, skew: 1, every: 1m}]}`))
	assert.InDeltaMapValues(t, map[string]int{"m0/0": 6000, "m1/1": 3000, "m0/2": 2000}, countBy(calls, getTarget), 200)
}

// The storage model is a closed form of what a run does, so the two must agree.
func TestItemCountMatchesARun(t *testing.T) {
	for _, fields := range []string{
		`key: "{player}", per_minute: 0.2`, `key: "{player}", every: 5m`, `key: "{player}", on: leave`, `key: "{server}", per: server, every: 10s`,
		`key: "{key}", keys: 3000, per_minute: 0.2`, `key: "{key}", keys: 30000, skew: 1, per_minute: 0.2`,
	} {
		w := parseText(t, `{players: 1000, session: 10m, duration: 40m, calls: [{method: hashmap.set, structure: m, ttl: 20m, `+fields+`}]}`)
		unexpired := slices.DeleteFunc(recordCalls(t, w), func(c sentCall) bool { return c.at < 20*time.Minute })
		assert.InEpsilon(t, len(countBy(unexpired, getTarget)), NewSource(w).ListItemSets(1, 1000)[0].CountAt(w.Duration), 0.06, fields)
	}
}

func TestRateIsInUnits(t *testing.T) {
	w := parseText(t, `{players: 10, calls: [{method: sortedmap.range, structure: m, count: 18, per_minute: 1}, {method: hashmap.update, structure: m, key: k, per_minute: 1}]}`)
	assert.InDelta(t, 200, w.WithRate(2000).CallsPerMinute(), 1e-9)
	assert.InDelta(t, 2000, w.WithRate(2000).WithSameRate(7).getNominalUnits(), 1e-9)
	assert.InDelta(t, 200, w.getNominalUnits(), 1e-9, "the original is unchanged")
}

func TestPreloadCoversWhatIsRead(t *testing.T) {
	w := parseText(t, `players: 2
session: none
calls:
  - {method: hashmap.get, structure: a, key: "k{player}", per_minute: 1, value_bytes: 5B}
  - {method: sortedmap.range, structure: "b{shard}", shards: 2, count: 2, per_minute: 1, value_bytes: 2}
  - {method: sortedmap.range, structure: filled, per_minute: 1}
  - {method: sortedmap.set, structure: filled, key: "p{player}", per_minute: 1, value_bytes: 3}
`)
	var items []string
	for call := range NewSource(w).Preload(1, 2, false) {
		set := call.RequestMessage().(*pb.SetRequest)
		items = append(items, set.Name+"/"+set.Key+"="+set.Value)
	}
	assert.Equal(t, []string{
		`a/k0="xxx"`, `a/k1="xxx"`, `b0/item-0=""`, `b0/item-1=""`, `b1/item-0=""`, `b1/item-1=""`, `filled/p0="x"`, `filled/p1="x"`,
	}, items)
}

func TestValuesHaveTheirSizeAndCompressibility(t *testing.T) {
	for content, expectedRatio := range map[Content]float64{JSONContent: 0.25, RandomContent: 1, RepeatedContent: 0} {
		for _, size := range []int{2, 3, 4, 5, 70, 100_000} {
			value := newValue(size, content)
			require.Len(t, value, size)
			require.True(t, json.Valid([]byte(value)), value)
		}
		ratio := float64(len(datastore.Pack(newValue(100_000, content)))) / 100_000
		assert.Less(t, math.Abs(ratio-expectedRatio), 0.1, content)
	}
}

func TestMethodNamesDeriveFromDescriptors(t *testing.T) {
	for expected, descriptor := range map[string]*method.Descriptor{
		"hashmap.batch_get": method.HashMapBatchGet, "lock.renew": method.LockRenew, "datastore.list_keys": method.DataListKeys,
		"ordered.get": method.OrderedGet, "sortedmap.pop_lowest": {Name: "SortedMapPopLowest", Kind: pb.Kind_SORTED_MAP},
	} {
		assert.Equal(t, expected, deriveName(descriptor))
	}
	assert.Len(t, Methods(), len(method.All())+4+2, "each of the four kinds of map and store has an update, and messaging has two methods")
}
