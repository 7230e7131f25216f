package workload

import (
	"math"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	maxPerMinute      = 1e9
	maxCount          = 200
	maxQueueReadCount = 100
	defaultLockTTL    = 30 * time.Second
)

func parseCall(errs *errorList, node *yaml.Node, w *Workload) Call {
	f := errs.parseFields(node, "a call", "name", "method", "structure", "key", "per", "per_minute", "every", "on", "arrivals",
		"keys", "skew", "shards", "all_shards", "value_bytes", "content", "ttl", "count", "cache")
	errorsBefore := len(errs.entries)
	f.require("method")
	methodName := f.getText("method", "")
	c := Call{
		Method:     FindMethod(methodName),
		Structure:  f.getPattern("structure"),
		Key:        f.getPattern("key"),
		Per:        f.getChoice("per", PerPlayer, PerPlayer, PerServer, PerGame),
		PerMinute:  f.getNumber("per_minute", 0, math.SmallestNonzeroFloat64, maxPerMinute),
		On:         f.getChoice("on", Trigger(""), OnJoin, OnLeave),
		Arrivals:   RandomArrivals,
		Keys:       f.getInt("keys", 0, 1, MaxKeys),
		Skew:       f.getNumber("skew", 0, 0, 10),
		Shards:     f.getInt("shards", 0, 1, MaxShards),
		AllShards:  f.getChoice("all_shards", "false", "true", "false") == "true",
		ValueBytes: f.getSize("value_bytes", defaultValueBytes, MinValueBytes, MaxValueBytes),
		Content:    f.getChoice("content", JSONContent, JSONContent, RandomContent, RepeatedContent),
		TTL:        f.getDuration("ttl", maxTTL, time.Millisecond, maxTTL),
		Count:      f.getInt("count", defaultCount, 1, maxCount),
		Cache:      f.getDuration("cache", 0, time.Millisecond, day),
	}
	if period := f.getDuration("every", 0, time.Microsecond, maxSession); period > 0 {
		c.PerMinute, c.Arrivals = float64(time.Minute)/float64(period), EvenArrivals
	}
	c.Arrivals = f.getChoice("arrivals", c.Arrivals, RandomArrivals, EvenArrivals, AlignedArrivals)
	if c.Method == nil && methodName != "" {
		f.addError("method", "is %q; it must be one of %v", methodName, Methods())
	}
	if len(errs.entries) > errorsBefore || c.Method == nil { // Going on would report one problem as several.
		return c
	}
	c.Name = f.getText("name", c.getDefaultName())
	if c.Method.hasField("token") && !f.has("ttl") {
		c.TTL = defaultLockTTL
	}
	if !c.Method.IsDurable() {
		c.Content = RepeatedContent
	}
	checkTiming(f, &c, w)
	checkPatterns(f, &c)
	checkArguments(f, &c)
	return c
}

func (c *Call) getDefaultName() string { return strings.TrimSpace(c.Method.Name + " " + c.Structure) }

func checkTiming(f fields, c *Call, w *Workload) {
	switch {
	case c.Method == Subscribe:
		setSubscribeTiming(f, c)
	case f.has("on"):
		f.allowOnlyIf(false, "beside on", "per_minute", "every", "arrivals")
		if c.Per != PerPlayer {
			f.addError("on", "needs per: player, since players join and leave")
		}
		f.allowOnlyIf(w.Session > 0 || len(w.Population.Stages) > 0, "with session: none and a constant number of players", "on")
	case f.has("every"):
		f.allowOnlyIf(false, "beside every", "per_minute")
	case !f.has("per_minute"):
		f.errs.add(f.node.Line, "a call needs the field per_minute, every or on")
	}
}

func checkPatterns(f fields, c *Call) {
	if c.Method.hasStructure() {
		f.require("structure")
	}
	if c.Method.hasKey() {
		f.require("key")
	}
	switch {
	case c.usesPlaceholder(playerPlaceholder) && c.usesPlaceholder(keyPlaceholder):
		f.addError("structure", "and key use both {player} and {key}; to group players, use {shard} in place of {key}")
		return
	case c.usesPlaceholder(playerPlaceholder) && c.Per != PerPlayer:
		f.addError("per", "is %s, so no pattern may hold {player}; use {key} to draw among many keys", c.Per)
	case c.usesPlaceholder(serverPlaceholder) && c.Per == PerGame:
		f.addError("per", "is game, so no pattern may hold {server}")
	case c.Method.isBatch() && f.has("key") && (c.getShardSource() == shardIndex || !strings.Contains(c.Key, placeholders[c.getShardSource()])):
		f.addError("key", "must hold {key}, {player} or {server}, since %s takes many keys", c.Method)
	}
	if c.usesPlaceholder(keyPlaceholder) {
		f.require("keys")
	}
	if c.usesPlaceholder(shardPlaceholder) {
		f.require("shards")
	}
	f.allowOnlyIf(c.usesPlaceholder(keyPlaceholder), "unless structure or key holds {key}", "keys", "skew")
	f.allowOnlyIf(c.usesPlaceholder(shardPlaceholder), "unless structure or key holds {shard}", "shards", "all_shards")
}

func checkArguments(f fields, c *Call) {
	m, onMethod := c.Method, "on "+c.Method.Name
	if m.API == method.QueueRead && c.Count > maxQueueReadCount {
		f.addError("count", "is %d; a queue read takes at most %d", c.Count, maxQueueReadCount)
	}
	hasValue := m.hasValue() || (m.readsKeys() || m.readsPage()) && m.API.Kind != pb.Kind_ORDERED_DATA_STORE
	f.allowOnlyIf(m.hasStructure(), onMethod, "structure")
	f.allowOnlyIf(m.hasKey(), onMethod, "key")
	f.allowOnlyIf(m.hasCount(), onMethod, "count")
	f.allowOnlyIf(m.hasTTL(), onMethod, "ttl")
	f.allowOnlyIf(hasValue, onMethod, "value_bytes")
	f.allowOnlyIf(hasValue && m.IsDurable(), onMethod, "content")
	f.allowOnlyIf(!m.API.Writes, onMethod, "cache")
}
