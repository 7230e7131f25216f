package game

import (
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Design is a source, with what a load test needs to know to run and judge it.
type Design struct {
	Name   string
	Source Source
	// Population and Duration describe the run. The verdict is about the peak number of players.
	Population Population
	Duration   time.Duration
	// WarmUp is how long the source needs to reach its steady rate of calls with a constant population.
	WarmUp time.Duration

	// ServerSize is the number of players in a full server. Zero means that no server budgets apply.
	ServerSize int
	// Session is the mean time that a player stays. Zero means that no player leaves.
	Session time.Duration
	// Latency is the simulated round trip.
	Latency time.Duration
	// Universe is the id that partitions are hashed with. Zero means that structures are taken as apart.
	Universe int64
}

// The defaults of a Design.
const (
	DefaultServerSize = 50
	DefaultSession    = 20 * time.Minute
	DefaultLatency    = 20 * time.Millisecond
)

// Location is where a limit applies. A field that the limit does not concern is empty.
type Location struct {
	Kind           pb.Kind
	Structure, Key string
}

// StorageModel is a Source that can compute how many items it stores, which takes hours or days to
// simulate. For any other source, the growth that a simulation shows is extrapolated.
type StorageModel interface {
	// ListItemSets returns the kinds of item that this many players store.
	ListItemSets(universe int64, players int) []ItemSet
}

// ItemSet is items of one size, which one pattern of names and keys describes.
type ItemSet struct {
	Site Label
	// Location names the structure that has most of the items.
	Location
	// Write stores one typical item. The simulator measures its size in the real state machine.
	Write *pb.Call
	// CountAt returns the expected number of items when the game has run for age. It never falls.
	CountAt func(age time.Duration) float64
	// LargestShare is the fraction of the items that Location's structure has.
	LargestShare float64
}

// Advisor is a Source that can apply remedies to itself.
type Advisor interface {
	// ListRemedies returns the changes that might relieve a bottleneck. The simulator tests each, and offers
	// only those that raise the break point. Remedies of one Kind come in order of strength.
	ListRemedies(Bottleneck) []Remedy
}

// Bottleneck is a limit at the location where a game asks most of it.
type Bottleneck struct {
	Limit Limit
	Location
	// Site is the call site that contributes most.
	Site Label
	// Utilization is the demand divided by the limit, at the design's own number of players.
	Utilization float64
}

// Remedy is a changed design.
type Remedy struct {
	// Kind is a stable word for the type of change, such as "shard".
	Kind string
	// Description is an imperative sentence without its full stop.
	Description string
	// Source replaces the design's, unless it is nil.
	Source Source
	// Overrides are merged into the universe's limits, unless they are nil.
	Overrides *pb.Limits
}
