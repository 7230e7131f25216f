// Package model specifies the responses of the memory stores, locks, data stores and watches, and
// checks recorded histories against that with Porcupine. It shares no code with the store.
package model

import (
	"fmt"
	"time"
)

// Kind is a kind of structure.
type Kind string

// The kinds in memory groups, and then those in durable groups.
const (
	HashMap   Kind = "hash-map"
	SortedMap Kind = "sorted-map"
	Queue     Kind = "queue"
	Lock      Kind = "lock"

	DataStore    Kind = "data-store"
	OrderedStore Kind = "ordered-store"
)

// IsDurable reports whether the kind is a standard or an ordered data store.
func (k Kind) IsDurable() bool { return k == DataStore || k == OrderedStore }

// Object is the unit of linearizability: a sorted map, a queue, an ordered store, a lock, a standard
// store that has one key, or one key of a hash map.
type Object struct {
	Kind Kind
	Name string
	Key  string // Set only for a hash map.
}

func (o Object) String() string { return string(o.Kind) + "-" + o.Name + o.Key }

// Verb is a kind of call.
type Verb string

// The calls on maps and stores, on queues, on locks, and on whatever can count its items.
const (
	Get       Verb = "get"
	Set       Verb = "set"
	Remove    Verb = "remove"
	Increment Verb = "increment"
	Range     Verb = "range" // The whole of a sorted map, or a page of an ordered store.

	Add     Verb = "add"
	Read    Verb = "read"
	Discard Verb = "discard"

	Acquire Verb = "acquire"
	Renew   Verb = "renew"
	Release Verb = "release"

	Size Verb = "size"
)

// IsWrite reports whether the call can change an object.
func (v Verb) IsWrite() bool { return v != Get && v != Range && v != Size }

// DefaultTTL is the product's default, and what an Input's TTLMs of 0 stands for. Only a step of all clocks reaches it.
const DefaultTTL = 45 * 24 * time.Hour

// Input is a call, or one key's part of a batch.
type Input struct {
	Verb  Verb
	Key   string `json:",omitzero"`
	Value string `json:",omitzero"` // An integer that is unique among the writes.
	// Delta is what an Increment adds: to the rank where there is one, or else to the value.
	Delta int64 `json:",omitzero"`
	// Rank is a sorted map's sort key, an ordered store's value, or a queue's priority.
	Rank float64 `json:",omitzero"`
	// TTLMs is an item's time to live, or a Read's invisibility window. Zero is DefaultTTL, except
	// that an Increment then keeps the deadline of an existing item.
	TTLMs int64 `json:",omitzero"`
	// IfVersion is a version from an earlier response, or 0 for an absent key. A lock's is its token.
	IfVersion *uint64 `json:",omitzero"`
	// IfID is the same for a standard store, with "" for a key that has no value.
	IfID *string `json:",omitzero"`

	Descending bool `json:",omitzero"`
	// Page continues an earlier Range of an ordered store.
	Page *Page `json:",omitzero"`

	Count        int    `json:",omitzero"`
	AllOrNothing bool   `json:",omitzero"`
	WaitMs       int64  `json:",omitzero"`
	ReadID       string `json:",omitzero"`
	OnlyVisible  bool   `json:",omitzero"`
}

// Page is the token that came with a page, and that page's last item.
type Page struct {
	Token string
	After Item
}

// Item is an item in a response. A queue's has no key or version, and a standard store's only a value.
type Item struct {
	Key         string `json:",omitzero"`
	Value       string
	Rank        float64 `json:",omitzero"`
	Version     uint64  `json:",omitzero"`
	ExpiresAtMs int64   `json:",omitzero"`
}

// Output is a response.
type Output struct {
	// Unknown marks a write that failed, and may take effect at any later time, or never.
	Unknown  bool `json:",omitzero"`
	Conflict bool `json:",omitzero"`
	// REST marks a response of the REST API, which truncates deadlines to seconds. It omits whether a
	// Set overwrote, a conflicting lock's holder, a removed entry, a tombstone's id, and ordered entries' versions.
	REST bool `json:",omitzero"`
	// Existed is set if the key had a value before a Set, or before a store's Remove over REST.
	Existed     bool   `json:",omitzero"`
	Version     uint64 `json:",omitzero"`
	ExpiresAtMs int64  `json:",omitzero"`
	Items       []Item `json:",omitzero"`
	ReadID      string `json:",omitzero"`
	Size        int    `json:",omitzero"`
	// ID is the id of the standard store's version that was read, written or removed.
	ID        string `json:",omitzero"`
	PageToken string `json:",omitzero"`
}

// Op is a call and its response. A history omits the calls that failed and changed nothing.
type Op struct {
	Caller int
	Input  Input
	Output Output
	// Call and Return are durations since the history's start.
	Call, Return time.Duration
}

// History is what the callers of a run observed.
type History struct {
	Start time.Time
	// ClockBounds is sorted by From. Before the first, cluster time is true time.
	ClockBounds []ClockBound
	Objects     map[Object][]Op
	Watches     map[Object]Watch
}

// step is an Op with what the checker has derived from the rest of the history.
type step struct {
	Op
	kind         Kind
	clock        *clock
	now          interval // Cluster time while the call ran.
	defaultTTLMs int64    // Zero if the object's history cannot reach DefaultTTL.
	delivery     delivery // Of an Add's message.
}

func (s step) String() string {
	return fmt.Sprintf("%s -> %s", encodeJSON(s.Input), encodeJSON(s.Output))
}
