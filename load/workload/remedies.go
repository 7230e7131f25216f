package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// remedyRule proposes a change that divides the demand on a bottleneck by about p.factor. It returns nil if
// it does not apply.
type remedyRule struct {
	kind    string
	propose func(p *problem) (changed *Workload, description string)
}

// remedyRules is in order of preference. Add a remedy here.
var remedyRules = []remedyRule{
	{"increment", proposeIncrement},
	{"shard", proposeShards},
	{"more-keys", proposeMoreKeys},
	{"cache", proposeSharedCache},
	{"cache", proposeServerCache},
	{"fewer-items", proposeFewerItems},
	{"faster-reads", proposeFasterReads},
	{"shorter-ttl", proposeShorterTTL},
	{"smaller-values", proposeSmallerValues},
	{"lower-rate", proposeLowerRate},
}

// problem is a bottleneck of a workload.
type problem struct {
	game.Bottleneck
	workload *Workload
	// call contributes most to the bottleneck.
	call   *Call
	factor int
}

// ListRemedies implements game.Advisor.
func (s *Source) ListRemedies(b game.Bottleneck) []game.Remedy {
	const headroom, maxFactor = 1.25, 1e6
	factors := []int{max(2, int(min(math.Ceil(b.Utilization*headroom), maxFactor)))}
	if b.Limit.IsStorage() { // A set of keys saturates, so its size is not proportional to a rate or a TTL.
		factors = append(factors, 4*factors[0], 16*factors[0], 64*factors[0])
	}
	var remedies []game.Remedy
	for _, rule := range remedyRules {
		for _, factor := range factors {
			changed, description := rule.propose(&problem{b, s.Workload, &s.Calls[b.Site.Ordinal], factor})
			if changed != nil && !slices.ContainsFunc(remedies, func(r game.Remedy) bool { return r.Description == description }) {
				remedies = append(remedies, game.Remedy{Kind: rule.kind, Description: description, Source: NewSource(changed)})
			}
		}
	}
	return remedies
}

// changeCall returns the workload with the problem's call changed.
func (p *problem) changeCall(change func(*Call)) *Workload {
	changed := p.workload.withCalls(func(*Call) {})
	change(&changed.Calls[p.Site.Ordinal])
	return changed
}

// changeCalls returns the workload with every matching call changed.
func (p *problem) changeCalls(matches func(*Call) bool, change func(*Call)) *Workload {
	return p.workload.withCalls(func(c *Call) {
		if matches(c) {
			change(c)
		}
	})
}

// isOnKey reports whether the bottleneck is the traffic of one key.
func (p *problem) isOnKey() bool {
	cause, kind := p.Limit.Cause, p.call.Method.API.Kind
	return p.Limit == game.UpdateRetries || cause == pb.Cause_KEY_READ_UNITS || cause == pb.Cause_KEY_WRITE_UNITS ||
		cause == pb.Cause_PARTITION_UNITS && (kind == pb.Kind_HASH_MAP || kind == pb.Kind_DATA_STORE) && p.call.Method.hasKey()
}

func proposeIncrement(p *problem) (*Workload, string) {
	increment := p.call.Method.findSibling("increment")
	if p.call.Method.Read == nil || increment == nil || p.Limit.IsStorage() {
		return nil, ""
	}
	return p.changeCall(func(c *Call) { c.Method = increment }),
		fmt.Sprintf("If the value is a counter, use an increment for %q, which never conflicts (method: %s)", p.call.Name, increment)
}

func proposeShards(p *problem) (*Workload, string) {
	const maxUsefulShards = 64
	c, cause := p.call, p.Limit.Cause
	isOnStructure := cause == pb.Cause_STRUCTURE_UNITS || cause == pb.Cause_STRUCTURE_ITEMS || cause == pb.Cause_STRUCTURE_BYTES ||
		cause == pb.Cause_PARTITION_UNITS && !p.isOnKey()
	wasSharded := strings.Contains(c.Structure, shardPlaceholder)
	shards := min(max(1, c.Shards)*p.factor, maxUsefulShards)
	// A merged page reads every shard, so shards do not relieve the reads of pages.
	if !isOnStructure || c.Method.readsPage() && (!wasSharded || c.AllShards) || shards <= c.Shards ||
		!wasSharded && (c.Shards > 0 || strings.Contains(c.Structure, "{")) {
		return nil, ""
	}
	merged := ""
	changed := p.changeCalls(c.hasSameStructure, func(other *Call) {
		other.Shards = shards
		if !wasSharded {
			other.Structure += "-" + shardPlaceholder
			if other.AllShards = !other.Method.API.Writes && !other.Method.hasKey(); other.AllShards {
				merged = ", and all_shards: true where the whole is read"
			}
		}
	})
	structure := changed.Calls[p.Site.Ordinal].Structure
	return changed, fmt.Sprintf("Split %q into %d shards (structure: %q, shards: %d%s)", c.Structure, shards, structure, shards, merged)
}

func proposeMoreKeys(p *problem) (*Workload, string) {
	c := p.call
	if !p.isOnKey() || c.Skew > 0 {
		return nil, ""
	}
	if c.getShardSource() == keyIndex {
		keys := min(c.Keys*p.factor, MaxKeys)
		return p.changeCalls(c.hasSameItems, func(other *Call) { other.Keys = keys }),
			fmt.Sprintf("Spread %q over more keys (keys: %d)", c.Name, keys)
	}
	if c.getShardSource() != shardIndex || c.AllShards {
		return nil, ""
	}
	keyCount := min(max(1, c.Shards)*p.factor, MaxShards)
	changed := p.changeCalls(c.hasSameItems, func(other *Call) {
		if other.Shards == 0 {
			other.Key += "-" + shardPlaceholder
			other.AllShards = other.Method.API.Writes != c.Method.API.Writes
		}
		other.Shards = keyCount
	})
	format := "Use more keys: keep %d copies of key %q, read one at random and write all (key: %q, shards: %d)"
	if c.Method.API.Writes {
		format = "Use more keys: split into %d the key %q, write one at random and read all (key: %q, shards: %d)"
	}
	return changed, fmt.Sprintf(format, keyCount, c.Key, changed.Calls[p.Site.Ordinal].Key, keyCount)
}

func (p *problem) isCacheable() bool {
	return !p.call.Method.API.Writes && p.call.Per != PerGame && !p.Limit.IsStorage() && p.call.getShardSource() != playerIndex
}

// proposeSharedCache has one job read a page, and publish it in a hash map for all servers.
func proposeSharedCache(p *problem) (*Workload, string) {
	const period, maxPageBytes = 10 * time.Second, 30 << 10
	c := p.call
	if !p.isCacheable() || !c.Method.readsPage() || c.getShardSource() != shardIndex || c.On != "" {
		return nil, ""
	}
	itemBytes := c.ValueBytes
	if writer := NewSource(p.workload).findWriter(c.hasSameStructure); writer != nil {
		itemBytes = writer.ValueBytes
	}
	job := *c
	job.Per, job.PerMinute, job.Arrivals, job.Cache, job.AllShards = PerGame, 1/period.Minutes(), EvenArrivals, 0, c.Shards > 0
	publish := job
	publish.Name, publish.Method, publish.Structure, publish.Key = "publish "+c.Name, FindMethod("hashmap.set"), "page-cache", c.Structure
	publish.ValueBytes, publish.Content, publish.TTL = min(c.Count*itemBytes, maxPageBytes), RepeatedContent, time.Minute
	if c.AllShards {
		publish.Key, publish.Shards, publish.AllShards = "merged", 0, false
	}
	read := publish
	read.Name, read.Method, read.Per, read.AllShards = "read cached "+c.Name, FindMethod("hashmap.get"), PerServer, false
	read.PerMinute = min(job.PerMinute, p.workload.getRate(c, cmp.Or(p.workload.ServerSize, game.DefaultServerSize)))
	changed := p.changeCall(func(c *Call) { *c = job })
	changed.Calls = append(changed.Calls, publish, read)
	return changed, fmt.Sprintf("Cache the list: let one job make %q (per: game, every: %s) and set the result in a hash-map key, "+
		"which each server gets (per: server, %s)", c.Name, formatDuration(period), formatRate(read.PerMinute))
}

func proposeServerCache(p *problem) (*Workload, string) {
	c := p.call
	if !p.isCacheable() {
		return nil, ""
	}
	// The rate at which one server reads the most popular target decides how many reads a cache saves.
	rate := p.workload.getRate(c, cmp.Or(p.workload.ServerSize, game.DefaultServerSize))
	if c.Keys > 0 {
		rate /= p.workload.compileCall(p.Site.Ordinal).getKeyWeightSums()[c.Keys-1]
	} else if !c.AllShards {
		rate /= float64(max(1, c.Shards))
	}
	lifetime := roundDuration(min(2*float64(p.factor)/rate*float64(time.Minute), float64(5*time.Minute)))
	if lifetime <= c.Cache {
		return nil, ""
	}
	return p.changeCall(func(c *Call) { c.Cache = lifetime }),
		fmt.Sprintf("Cache the result of %q on each server (cache: %s)", c.Name, formatDuration(lifetime))
}

func proposeFewerItems(p *problem) (*Workload, string) {
	c := p.call
	if !c.Method.hasCount() || c.Method.API.Writes || c.Count == 1 || p.Limit.IsStorage() {
		return nil, ""
	}
	count := max(1, c.Count/p.factor)
	return p.changeCall(func(c *Call) { c.Count = count }), fmt.Sprintf("Read fewer items in %q (count: %d)", c.Name, count)
}

func proposeFasterReads(p *problem) (*Workload, string) {
	isReader := func(c Call) bool { return c.Method.API == method.QueueRead && c.On == "" && c.hasSameStructure(p.call) }
	index := slices.IndexFunc(p.workload.Calls, isReader)
	if !p.Limit.IsStorage() || index < 0 {
		return nil, ""
	}
	changed := p.workload.withCalls(func(*Call) {})
	reader, players := &changed.Calls[index], changed.Players()
	reader.PerMinute *= max(2, math.Ceil(2*changed.getRate(p.call, players)/changed.getRate(reader, players)/float64(reader.Count)))
	return changed, fmt.Sprintf("Make %q keep up with the adds (%s)", reader.Name, formatRate(reader.PerMinute))
}

func proposeShorterTTL(p *problem) (*Workload, string) {
	c := p.call
	ttl := roundDuration(float64(c.TTL) / float64(p.factor))
	if !p.Limit.IsStorage() || !c.Method.hasTTL() || ttl >= c.TTL {
		return nil, ""
	}
	return p.changeCalls(c.hasSameItems, func(other *Call) { other.TTL = min(other.TTL, ttl) }),
		fmt.Sprintf("Give the items of %q a shorter TTL (ttl: %s)", c.Structure, formatDuration(ttl))
}

func proposeSmallerValues(p *problem) (*Workload, string) {
	const minUsefulBytes = 16
	c, size := p.call, p.call.ValueBytes/p.factor
	countsBytes := p.Limit.IsStorage() && p.Limit != game.StructureItems || p.Limit.Status == pb.Status_KeyThrottled
	if !countsBytes || size < minUsefulBytes || c.Method.API.Kind == pb.Kind_ORDERED_DATA_STORE {
		return nil, ""
	}
	return p.changeCalls(c.hasSameItems, func(other *Call) { other.ValueBytes = min(other.ValueBytes, size) }),
		fmt.Sprintf("Store smaller values in %q (value_bytes: %d)", c.Structure, size)
}

func proposeLowerRate(p *problem) (*Workload, string) {
	c := p.call
	if c.On != "" {
		return nil, ""
	}
	perMinute := c.PerMinute / float64(p.factor)
	return p.changeCall(func(c *Call) { c.PerMinute = perMinute }),
		fmt.Sprintf("Make %q less often (per_minute: %.3g)", c.Name, perMinute)
}

func formatRate(perMinute float64) string { return fmt.Sprintf("per_minute: %.3g", perMinute) }
