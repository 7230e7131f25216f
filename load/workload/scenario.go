package workload

import (
	"cmp"
	"slices"

	"github.com/playshard/playshard/load/game"
)

// Options adjust a scenario. Zero means the scenario's own value.
type Options struct {
	Keys, ValueBytes, Shards, Copies int
}

// Scenario is a built-in workload. Its rate suits a universe of 1,000 users: one that is named for
// a limit passes that limit within a minute, and stays under every other.
type Scenario struct {
	Name    string
	Summary string
	// Options names the options that it has, as the command line spells them.
	Options        []string
	unitsPerMinute float64
	calls          func(Options) []Call
}

// Scenarios lists the built-in scenarios.
func Scenarios() []Scenario {
	return []Scenario{
		{"hash-set", "writes spread over the keys of one hash map", []string{"keys", "value-bytes"}, 60_000,
			func(o Options) []Call { return []Call{newSpreadCall("hashmap.set", "inventory", o)} }},
		{"hash-get", "reads spread over the keys of one hash map", []string{"keys", "value-bytes"}, 60_000,
			func(o Options) []Call { return []Call{newSpreadCall("hashmap.get", "inventory", o)} }},
		{"hot-key", "every player reads one hash-map key; --copies N is the remedy", []string{"copies", "value-bytes"}, 24_000,
			newHotKeyCalls},
		{"hot-partition", "every player writes to one sorted map", []string{"keys", "value-bytes"}, 60_000,
			func(o Options) []Call { return []Call{newSpreadCall("sortedmap.set", "leaderboard", o)} }},
		{"sharded-leaderboard", "the same writes over --shards N sorted maps", []string{"shards", "keys", "value-bytes"}, 60_000,
			func(o Options) []Call { return newShardedCalls("sortedmap.set", "leaderboard", cmp.Or(o.Shards, 8), o) }},
		{"queue", "players join a queue, which is read and cleared ten at a time", []string{"value-bytes"}, 21_000,
			newQueueCalls},
		{"universe-quota", "well-spread writes that pass the universe's request quota", []string{"keys", "value-bytes"}, 160_000,
			func(o Options) []Call { return newShardedCalls("hashmap.set", "state", 16, o) }},
		{"store-set", "saves spread over the keys of one data store", []string{"keys", "value-bytes"}, 15_000,
			func(o Options) []Call { return []Call{newSpreadCall("datastore.set", "players", o)} }},
		{"store-get", "loads spread over the keys of one data store", []string{"keys", "value-bytes"}, 30_000,
			func(o Options) []Call { return []Call{newSpreadCall("datastore.get", "players", o)} }},
		{"hot-store", "every player saves, and uses one ordered data store; --shards N is the remedy", []string{"shards", "keys", "value-bytes"}, 60_000,
			newHotStoreCalls},
	}
}

// FindScenario returns the scenario with this name.
func FindScenario(name string) (Scenario, bool) {
	all := Scenarios()
	i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })
	if i < 0 {
		return Scenario{}, false
	}
	return all[i], true
}

// Workload returns the scenario as a workload, at an even pace and with neither churn nor server budgets.
func (s Scenario) Workload(o Options) *Workload {
	w := &Workload{
		Name: s.Name, Population: game.Population{Initial: 1000}, Duration: defaultDuration, Latency: game.DefaultLatency, Calls: s.calls(o),
	}
	return w.withCalls(func(c *Call) {
		c.Name, c.Per, c.Arrivals = c.getDefaultName(), PerPlayer, EvenArrivals
		c.ValueBytes, c.Content, c.TTL = cmp.Or(o.ValueBytes, defaultValueBytes), RepeatedContent, maxTTL
	}).WithRate(s.unitsPerMinute)
}

func newSpreadCall(methodName string, structure string, o Options) Call {
	return Call{Method: FindMethod(methodName), Structure: structure, Key: "player-{key}", Keys: cmp.Or(o.Keys, 1000), PerMinute: 1}
}

func newShardedCalls(methodName string, structure string, shards int, o Options) []Call {
	c := newSpreadCall(methodName, structure+"-{shard}", o)
	c.Shards = shards
	return []Call{c}
}

func newHotKeyCalls(o Options) []Call {
	c := Call{Method: FindMethod("hashmap.get"), Structure: "config", Key: "event", PerMinute: 1}
	if o.Copies > 1 {
		c.Key, c.Shards = "event-{shard}", o.Copies
	}
	return []Call{c}
}

// newHotStoreCalls mixes reads in, because writes alone would use up their budget before the partition's.
func newHotStoreCalls(o Options) []Call {
	get := newSpreadCall("ordered.get", "wins", o)
	if o.Shards > 1 {
		get = newShardedCalls("ordered.get", "wins", o.Shards, o)[0]
	}
	set := get
	set.Method, get.PerMinute = FindMethod("ordered.set"), 2
	return []Call{get, set, newSpreadCall("datastore.set", "players", o)}
}

func newQueueCalls(Options) []Call {
	return []Call{
		{Method: FindMethod("queue.add"), Structure: "matchmaking", PerMinute: 10},
		{Method: FindMethod("queue.read"), Structure: "matchmaking", PerMinute: 1, Count: 10},
	}
}
