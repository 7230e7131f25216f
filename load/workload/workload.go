// Package workload describes a game by its players, its servers and the calls that they make. A workload
// comes from a YAML file or from a built-in scenario, and runs as a game.Source.
package workload

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Bounds on a workload.
const (
	MaxPlayers    = 1_000_000
	MaxKeys       = 1_000_000
	MaxShards     = 10_000
	MaxValueBytes = pb.MaxDataValueBytes
	MaxDuration   = 24 * time.Hour

	// MinValueBytes is the size of the JSON text "".
	MinValueBytes = 2

	maxCalls  = 100
	maxStages = 1000
	// maxKeysInMemory bounds the keys that are preloaded or drawn with skew.
	maxKeysInMemory = 5_000_000
)

const (
	defaultDuration   = time.Minute
	defaultValueBytes = 100
	defaultCount      = 10
	maxTTL            = 45 * 24 * time.Hour
)

// Workload is a game's traffic. Its With methods return changed copies.
type Workload struct {
	Name       string
	Population game.Population
	// SetsUsers means that the players are the universe's users, so that its quotas follow them.
	// Otherwise the traffic is shared among the users that the universe has.
	SetsUsers bool
	Duration  time.Duration
	// ServerSize, Session, Latency and Universe are as in game.Design.
	ServerSize int
	Session    time.Duration
	Latency    time.Duration
	Universe   int64
	Calls      []Call
}

// Caller says who makes a call.
type Caller string

// The callers.
const (
	PerPlayer Caller = "player"
	PerServer Caller = "server"
	PerGame   Caller = "game"
)

// Trigger is an event that makes a call, in place of a rate.
type Trigger string

// The triggers.
const (
	OnJoin  Trigger = "join"
	OnLeave Trigger = "leave"
)

// Arrivals says how calls are spread over time.
type Arrivals string

// The kinds of arrivals.
const (
	RandomArrivals  Arrivals = "random"
	EvenArrivals    Arrivals = "even"
	AlignedArrivals Arrivals = "aligned"
)

// Call is something that every player or every server does, or that the game does once for all.
type Call struct {
	Name   string
	Method *Method
	// Structure and Key are patterns, which may hold placeholders.
	Structure, Key string
	// Keys is the number of values of {key}. Value n is drawn with weight 1/(n+1)^Skew.
	Keys int
	Skew float64
	// Shards is the number of values of {shard}. AllShards repeats the call for each.
	Shards    int
	AllShards bool

	Per Caller
	// PerMinute is the rate of one caller. It is zero if On is set.
	PerMinute float64
	On        Trigger
	Arrivals  Arrivals
	// Cache is how long a server reuses the result of a read.
	Cache time.Duration

	ValueBytes int
	Content    Content
	TTL        time.Duration
	// Count is the number of items that a page, a batch or a queue read asks for.
	Count int
}

// Players returns the peak number of players.
func (w *Workload) Players() int { return w.Population.PeakPlayers() }

// BuildDesign returns the workload as a load test runs it. If maxCalls is not zero, a run ends after that many.
func (w *Workload) BuildDesign(maxCalls int64) game.Design {
	source := NewSource(w)
	source.maxCalls = maxCalls
	return game.Design{
		Name: w.Name, Source: source, Population: w.Population, Duration: w.Duration,
		ServerSize: w.ServerSize, Session: w.Session, Latency: w.Latency, Universe: w.Universe,
	}
}

func (w *Workload) getServerIndex(slot int) int {
	return slot / cmp.Or(w.ServerSize, game.DefaultServerSize)
}

func (w *Workload) countServers(players int) int { return w.getServerIndex(players-1) + 1 }

func (w *Workload) countCallers(c *Call, players int) int {
	switch c.Per {
	case PerGame:
		return 1
	case PerServer:
		return w.countServers(players)
	default:
		return players
	}
}

// getRate returns how many times a minute c is made among a constant number of players.
func (w *Workload) getRate(c *Call, players int) float64 {
	switch {
	case c.On == "":
		return c.PerMinute * float64(w.countCallers(c, players))
	case w.Session > 0 && c.On != onServerStart:
		return float64(players) / w.Session.Minutes()
	default:
		return 0
	}
}

// CallsPerMinute returns the rate of calls at the peak.
func (w *Workload) CallsPerMinute() float64 {
	var sum float64
	for i := range w.Calls {
		sum += w.getRate(&w.Calls[i], w.Players())
	}
	return sum
}

// getNominalUnits returns the rate of request units at the peak, if every read finds as many items as it
// asks for and no update is retried. It only scales a workload: verdicts use measured costs.
func (w *Workload) getNominalUnits() float64 {
	var sum float64
	for i := range w.Calls {
		c := &w.Calls[i]
		units := 1
		switch api := c.Method.API; {
		case api == method.HashMapSet && c.Method.Read != nil:
			units = 2
		case api == method.HashMapList:
			units = c.Count + int(pb.DefaultLimits().GetListPagePartitions())
		case api == method.QueueRead:
			units = c.Count + 1
		case c.Method.isBatch(), c.Method.readsPage() && !c.Method.IsDurable():
			units = c.Count
		}
		sum += w.getRate(c, w.Players()) * float64(units*c.countRepeats())
	}
	return sum
}

// countRepeats returns how many requests one occurrence of the call makes.
func (c *Call) countRepeats() int {
	if c.AllShards {
		return c.Shards
	}
	return 1
}

// WithRate scales the rate of every call, so that the nominal cost is this many units a minute.
func (w *Workload) WithRate(unitsPerMinute float64) *Workload {
	triggeredUnits := w.withCalls(func(c *Call) { c.PerMinute = 0 }).getNominalUnits()
	factor := max(0, unitsPerMinute-triggeredUnits) / (w.getNominalUnits() - triggeredUnits)
	return w.withCalls(func(c *Call) {
		if c.On == "" {
			c.PerMinute *= factor
		}
	})
}

// WithPlayers scales the population so that its peak is players.
func (w *Workload) WithPlayers(players int) *Workload {
	scale := func(count int) int { return int(math.Round(float64(count) * float64(players) / float64(w.Players()))) }
	scaled := *w
	scaled.Population = game.Population{Initial: scale(w.Population.Initial)}
	for _, stage := range w.Population.Stages {
		scaled.Population.Stages = append(scaled.Population.Stages, game.Stage{Duration: stage.Duration, Players: scale(stage.Players)})
	}
	return &scaled
}

// WithSameRate keeps the workload's total rate and changes the number of players who make it.
func (w *Workload) WithSameRate(players int) *Workload {
	return w.WithPlayers(players).WithRate(w.getNominalUnits())
}

// WithPrefix starts every structure's name with prefix, and makes every item expire within ttl.
func (w *Workload) WithPrefix(prefix string, ttl time.Duration) *Workload {
	return w.withCalls(func(c *Call) {
		c.Structure = prefix + c.Structure
		c.TTL = min(c.TTL, ttl)
	})
}

// WithMaxRange lowers the count of every sorted-map range to at most maxCount.
func (w *Workload) WithMaxRange(maxCount int) *Workload {
	return w.withCalls(func(c *Call) {
		if c.Method.API == method.SortedMapRange {
			c.Count = min(c.Count, maxCount)
		}
	})
}

// IsDurable reports whether any of the calls goes to a data store.
func (w *Workload) IsDurable() bool {
	return slices.ContainsFunc(w.Calls, func(c Call) bool { return c.Method.IsDurable() })
}

func (w *Workload) withCalls(change func(*Call)) *Workload {
	changed := *w
	changed.Calls = slices.Clone(w.Calls)
	for i := range changed.Calls {
		change(&changed.Calls[i])
	}
	return &changed
}

func (c *Call) hasSameStructure(other *Call) bool {
	return c.Method.API.Kind == other.Method.API.Kind && c.Structure == other.Structure
}

func (c *Call) hasSameItems(other *Call) bool { return c.hasSameStructure(other) && c.Key == other.Key }
