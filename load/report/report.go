// Package report explains a load test: the verdict, the bottlenecks and their remedies, and what the run
// measured. It renders as text, JSON or one HTML page.
package report

import (
	"encoding/json"
	"io"
	"time"

	"github.com/playshard/playshard/load/game"
)

// Report is the outcome of a load test. Scripts depend on its JSON names.
type Report struct {
	Workload string `json:"workload"`
	// Verdict is one sentence.
	Verdict string `json:"verdict"`
	// BreaksAtPlayers is the fewest players who break the design in steady state. It is 0 if no number does.
	// It is absent from a closed loop, whose pace no player sets, and from an interrupted test.
	BreaksAtPlayers *int64 `json:"breaksAtPlayers,omitempty"`
	// AlreadyBroken means that BreaksAtPlayers is no more than Players.
	AlreadyBroken bool         `json:"alreadyBroken"`
	Assumptions   *Assumptions `json:"assumptions,omitempty"`

	Simulated bool   `json:"simulated"`
	Seed      uint64 `json:"seed"`
	Driver    string `json:"driver"`
	Universe  int64  `json:"universe"`
	// Scratch means that the universe was made for the run.
	Scratch   bool      `json:"scratch"`
	LimitsOff bool      `json:"limitsOff"`
	Players   int       `json:"players"`
	Started   time.Time `json:"started"`
	Seconds   float64   `json:"seconds"`
	// Concurrency is set for a closed loop, and Rate for an open one.
	Concurrency int   `json:"concurrency,omitempty"`
	Rate        *Rate `json:"rate,omitempty"`
	Interrupted bool  `json:"interrupted"`
	Preloaded   int64 `json:"preloaded"`

	Accepted int64 `json:"accepted"`
	// Rejected counts the calls that ended in an error, by status.
	Rejected map[string]int64 `json:"refused"`
	// Throttled counts those that a limit or a budget rejected, or that gave up their retries. Failed counts
	// those that neither a limit nor another caller explains.
	Throttled int64 `json:"throttled"`
	Failed    int64 `json:"failed"`
	// OpsPerSecond and the latencies are those of the accepted calls.
	OpsPerSecond float64 `json:"opsPerSecond"`
	P50Ms        float64 `json:"p50Ms"`
	P90Ms        float64 `json:"p90Ms"`
	P99Ms        float64 `json:"p99Ms"`
	P999Ms       float64 `json:"p999Ms"`
	MaxMs        float64 `json:"maxMs"`
	Units        int64   `json:"units"`
	// LastMinuteUnits is what the last 60 seconds cost, if the run lasted that long.
	LastMinuteUnits *int64 `json:"lastMinuteUnits,omitempty"`

	ThrottledAtSeconds     *float64 `json:"throttledAtSeconds,omitempty"`
	WouldThrottleAtSeconds *float64 `json:"wouldThrottleAtSeconds,omitempty"`

	Limits       []Limit            `json:"limits"`
	Advice       []string           `json:"advice"`
	Collision    *Collision         `json:"collision,omitempty"`
	Calls        []Call             `json:"calls"`
	CallSites    []CallSite         `json:"callSites,omitempty"`
	ScriptErrors []game.ScriptError `json:"scriptErrors,omitzero"`
	Rejections   []Rejection        `json:"refusals"`
	Failovers    []Failover         `json:"failovers"`
	Notes        []string           `json:"notes"`
	Thresholds   []ThresholdResult  `json:"thresholds"`
	Timeline     []Second           `json:"timeline"`

	// failure describes the calls that fail for a reason other than a limit, if any do.
	failure string
	// runAdvice is the part of Advice that concerns the run, and no bottleneck.
	runAdvice []string
}

// Assumptions are what the verdict depends on, besides the calls.
type Assumptions struct {
	// SessionSeconds is 0 without churn, and ServerSize is 0 without server budgets.
	SessionSeconds float64 `json:"sessionSeconds"`
	ServerSize     int     `json:"serverSize"`
	LatencyMs      float64 `json:"latencyMs"`
	// Placement is "apart", or names the universe that partitions are hashed with.
	Placement string `json:"placement"`
}

// Rate says how well an open loop kept its schedule.
type Rate struct {
	// UnitsPerMinute is what all the players ask for in steady state.
	UnitsPerMinute int64   `json:"unitsPerMinute"`
	RampSeconds    float64 `json:"rampSeconds"`
	Kept           bool    `json:"kept"`
	Late           int64   `json:"late"`
	Unsent         int64   `json:"unsent"`
}

// Call is the outcome of one call site.
type Call struct {
	Name      string `json:"name"`
	Accepted  int64  `json:"accepted"`
	Rejected  int64  `json:"refused"`
	Throttled int64  `json:"throttled"`
	// Conflicts counts the attempts of updates that lost to another write.
	Conflicts int64 `json:"conflicts"`
	Units     int64 `json:"units"`
}

// CallSite is the outcome of the calls of one line of a script.
type CallSite struct {
	Script        string `json:"script"`
	Line          int    `json:"line"`
	LibraryScript string `json:"libraryScript,omitempty"`
	LibraryLine   int    `json:"libraryLine,omitempty"`
	Method        string `json:"method"`
	Structure     string `json:"structure"`
	Accepted      int64  `json:"accepted"`
	Rejected      int64  `json:"refused"`
}

// Location is where a limit applies. A universe's limits have none.
type Location struct {
	Partition *uint32 `json:"partition,omitempty"`
	Structure string  `json:"structure,omitempty"`
	Key       string  `json:"key,omitempty"`
}

// Rejection is the calls that were rejected for one reason, at one location or of one call site.
type Rejection struct {
	Status string `json:"status"`
	Cause  string `json:"cause"`
	// LimitName and Unit are set if a limit rejected the calls.
	LimitName string `json:"limitName,omitempty"`
	Unit      string `json:"unit,omitempty"`
	Location
	Call           string  `json:"call,omitempty"`
	Limit          int64   `json:"limit,omitempty"`
	Count          int64   `json:"count"`
	FirstAtSeconds float64 `json:"firstAtSeconds"`
	Message        string  `json:"message"`
}

// Limit is what all the players ask of a limit in steady state, at the location where they ask most.
type Limit struct {
	Name  string `json:"name"`
	Cause string `json:"cause"`
	// Status is set unless the limit is one of the memory stores'.
	Status string `json:"status,omitempty"`
	Location
	// Call is the call site that contributes most.
	Call string `json:"call"`
	// Script and Line are set if that call site is a line of a script.
	Script   string `json:"script,omitempty"`
	Line     int    `json:"line,omitempty"`
	Demand   int64  `json:"demand"`
	Allowed  int64  `json:"allowed"`
	Unit     string `json:"unit"`
	Exceeded bool   `json:"exceeded"`
	BreakPoint
	// FullAfterSeconds is how long the game runs before it exceeds a storage limit.
	FullAfterSeconds *float64 `json:"fullAfterSeconds,omitempty"`
	Remedies         []Remedy `json:"remedies,omitempty"`
	Curve            []Point  `json:"curve"`
}

// BreakPoint is a number of players, or 0 for none.
type BreakPoint struct {
	BreaksAtPlayers int64 `json:"breaksAtPlayers,omitempty"`
	// Extrapolated means that this many players were too many to simulate.
	Extrapolated bool `json:"extrapolated,omitempty"`
}

// Remedy is a change that was simulated.
type Remedy struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// BreakPoint is that of the limit, with the change applied.
	BreakPoint
	// Design is that of the whole design, if the change raises it, and NextLimit names its limit.
	Design    *BreakPoint `json:"design,omitempty"`
	NextLimit string      `json:"nextLimit,omitempty"`
	// MonthlyCostCents is set for the kind "extend".
	MonthlyCostCents *int64 `json:"monthlyCostCents,omitempty"`
}

// Point is the demand of a number of players.
type Point struct {
	Players int   `json:"players"`
	Demand  int64 `json:"demand"`
	Allowed int64 `json:"allowed"`
}

// Collision is the chance that two busy structures share a partition, and the break point if the busiest two do.
type Collision struct {
	StructureCount int       `json:"structureCount"`
	Probability    float64   `json:"probability"`
	Structures     [2]string `json:"structures"`
	BreakPoint
}

// Failover is a change of a group's leader.
type Failover struct {
	AtSeconds float64 `json:"atSeconds"`
	Group     string  `json:"group"`
	From      string  `json:"from"`
	// To is empty if the group had no leader when the run ended.
	To string `json:"to"`
}

// Second is one second of the run.
type Second struct {
	Second   int     `json:"second"`
	Players  int     `json:"players"`
	Accepted int64   `json:"accepted"`
	Rejected int64   `json:"refused"`
	Units    int64   `json:"units"`
	P50Ms    float64 `json:"p50Ms"`
	P99Ms    float64 `json:"p99Ms"`
}

// CountRejected returns the number of calls that ended in an error.
func (r *Report) CountRejected() int64 {
	var total int64
	for _, count := range r.Rejected {
		total += count
	}
	return total
}

// GetPercent returns a number of calls as a percentage of all.
func (r *Report) GetPercent(calls int64) float64 {
	return 100 * float64(calls) / float64(max(1, r.Accepted+r.CountRejected()))
}

// WriteJSON writes the report as one object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
