package report

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/simulator"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// newInput returns a run of 100 players with one call for each error, which is nil for a success.
func newInput(name string, breakPoint int, errs ...*pb.Error) *Input {
	recorder, g := game.NewRecorder(), game.New(game.Config{})
	site := g.GetCallSite(game.Label{Name: name})
	for i, err := range errs {
		start := time.Duration(i) * time.Second
		recorder.Record(&game.Sample{Site: site, Start: start, End: start + time.Millisecond, Units: 1, Error: err})
	}
	bottleneck := simulator.Bottleneck{
		Demand: 1, Allowed: 2, BreakPoint: simulator.BreakPoint{Players: breakPoint}, Curve: []simulator.Point{{Players: 1, Demand: 1, Allowed: 2}},
		Advice: []simulator.Advice{{Description: "Change " + name}},
	}
	bottleneck.Limit.Cause, bottleneck.Structure = pb.Cause_PARTITION_UNITS, name
	return &Input{
		Design: game.Design{Name: name, Population: game.Population{Initial: 100}}, Result: recorder.Finish(g),
		Analysis: &simulator.Analysis{BreakPoint: bottleneck.BreakPoint, Bottlenecks: []simulator.Bottleneck{bottleneck}},
	}
}

var (
	throttled = &pb.Error{Status: pb.Status_PartitionRequestsOverLimit, Cause: pb.Cause_PARTITION_UNITS}
	lockLost  = &pb.Error{Status: pb.Status_DataUpdateConflict, Cause: pb.Cause_LOCK_NOT_HELD}
)

func TestTextOpensWithTheVerdict(t *testing.T) {
	for expected, input := range map[string]*Input{
		`With 100 players this design is already throttled: it breaks at 100 players, on partition requests ("m").`: newInput("m", 100, nil),
		`This design holds 100 players, and breaks at 101 players, on partition requests ("m").`:                    newInput("m", 101, nil),
		`This design holds 100 players, and no limit breaks it up to 1,000,000 players.`:                            newInput("m", 0, nil),
		`This design holds 100 players in steady state, though 50.0% of this run's calls were throttled, and`:       newInput("m", 0, nil, throttled),
		`This design fails: 50% of the calls of "m" got InvalidRequest (bad).`:                                      newInput("m", 0, nil, pb.Invalidf("bad")),
	} {
		var text strings.Builder
		require.NoError(t, New(input).WriteText(&text))
		assert.True(t, strings.HasPrefix(text.String(), expected), text.String())
	}
}

func TestThresholdsPassOrFailReport(t *testing.T) {
	check := func(thresholds Thresholds) error {
		return New(newInput("m", 500, nil, nil, throttled, lockLost)).CheckThresholds(thresholds)
	}
	assert.NoError(t, check(Thresholds{MaxThrottledPercent: new(25.0), MaxRejectedPercent: new(50.0), MinPlayers: 499, MaxP99: 2 * time.Millisecond}))
	assert.ErrorContains(t, check(Thresholds{MaxThrottledPercent: new(24.0)}), "at most 24% throttled (25%)")
	assert.ErrorContains(t, check(Thresholds{MaxRejectedPercent: new(25.0)}), "at most 25% refused (50%)")
	assert.ErrorContains(t, check(Thresholds{MinPlayers: 500}), "holds 500 players (breaks at 500)")
	assert.ErrorContains(t, check(Thresholds{MaxP99: time.Microsecond}), "p99 at most 1µs")

	late := newInput("m", 500, nil)
	late.Result.Late = 1
	assert.ErrorContains(t, New(late).CheckThresholds(Thresholds{MinPlayers: 1}), "the rate is kept")
}

func TestNamesStayText(t *testing.T) {
	r := New(newInput("<script>\x1b[2J", 5, pb.Invalidf("<script>\x1b[2J")))
	var text, page strings.Builder
	require.NoError(t, r.WriteText(&text))
	require.NoError(t, r.WriteHTML(&page))
	assert.NotContains(t, text.String(), "\x1b")
	assert.NotContains(t, page.String(), "<script")
	assert.Contains(t, page.String(), "&lt;script&gt;")
	assert.NotContains(t, page.String(), "NaN")
}

func TestJSONListsAreNeverNull(t *testing.T) {
	input := newInput("m", 0)
	input.Analysis = nil
	encoded, err := json.Marshal(New(input))
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "null")
}

func TestChartLeavesAGapWhereNoCallWasMeasured(t *testing.T) {
	s := series{values: []float64{1, 2, math.NaN(), 0}}
	identity := func(value float64) float64 { return value }
	s.plotSteps(identity, identity)
	assert.Equal(t, "M0,1H1L1,2H2M3,0H4", s.Path)
}

func TestScriptErrorQualifiesVerdictAndFailsThresholds(t *testing.T) {
	in := newInput("game", 0)
	require.NoError(t, New(in).CheckThresholds(Thresholds{MinPlayers: 1}))
	in.Result.ScriptErrors = []game.ScriptError{{Script: "a.luau", Line: 3, Message: "failed", Count: 1}}
	r := New(in)
	assert.Contains(t, r.Verdict, "first at a.luau:3")
	assert.ErrorContains(t, r.CheckThresholds(Thresholds{MinPlayers: 1}), "no script error")
}
