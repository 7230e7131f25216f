package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Thresholds are what a run must achieve. One that is nil or zero is not checked.
type Thresholds struct {
	MaxRejectedPercent  *float64
	MaxThrottledPercent *float64
	MaxP99              time.Duration
	MinOpsPerSecond     float64
	// MinPlayers is the number of players that the design must hold in steady state.
	MinPlayers int64
}

// ThresholdResult is the outcome of one threshold.
type ThresholdResult struct {
	Threshold string `json:"threshold"`
	Found     string `json:"found"`
	Passed    bool   `json:"passed"`
}

// FormatOutcome returns PASS or FAIL.
func (t ThresholdResult) FormatOutcome() string {
	if t.Passed {
		return "PASS"
	}
	return "FAIL"
}

// CheckThresholds adds a result for each threshold, and returns an error that names those that failed.
// A run in which calls fail for a reason other than a limit passes none. A run that fell behind its
// schedule, or had a script error, proves nothing, so it fails if any threshold is set.
func (r *Report) CheckThresholds(t Thresholds) error {
	hasFailures := r.failure != "" || r.Failed > 0
	check := func(passed bool, threshold, found string) {
		if passed && hasFailures {
			passed, found = false, found+", but calls failed"
		}
		r.Thresholds = append(r.Thresholds, ThresholdResult{threshold, found, passed})
	}
	checkPercent := func(maxPercent *float64, calls int64, what string) {
		if percent := r.GetPercent(calls); maxPercent != nil {
			check(percent <= *maxPercent, fmt.Sprintf("at most %g%% %s", *maxPercent, what), fmt.Sprintf("%.4g%%", percent))
		}
	}
	checkPercent(t.MaxRejectedPercent, r.CountRejected(), "refused")
	checkPercent(t.MaxThrottledPercent, r.Throttled, "throttled")
	if t.MaxP99 > 0 {
		found := fmt.Sprintf("%.2f ms", r.P99Ms)
		if r.Accepted == 0 {
			found = "no call was accepted"
		}
		check(r.Accepted > 0 && r.P99Ms <= toMilliseconds(t.MaxP99), "p99 at most "+t.MaxP99.String(), found)
	}
	if t.MinOpsPerSecond > 0 {
		check(r.OpsPerSecond >= t.MinOpsPerSecond,
			fmt.Sprintf("at least %g calls a second", t.MinOpsPerSecond), fmt.Sprintf("%.1f", r.OpsPerSecond))
	}
	if t.MinPlayers > 0 {
		passed, found := r.checkPlayers(t.MinPlayers)
		check(passed, "holds "+formatPlayers(t.MinPlayers), found)
	}
	if len(r.Thresholds) > 0 && hasFailures {
		check(false, "no call fails", cmp.Or(r.failure, formatCount(r.Failed)+" failed"))
	}
	if len(r.Thresholds) > 0 && len(r.ScriptErrors) > 0 {
		check(false, "no script error", "the first is at "+r.locateFirstScriptError())
	}
	if len(r.Thresholds) > 0 && r.Rate != nil && !r.Rate.Kept {
		check(false, "the rate is kept", formatCount(r.Rate.Late+r.Rate.Unsent)+" calls late or unsent")
	}
	return r.joinFailedThresholds()
}

func (r *Report) checkPlayers(required int64) (passed bool, found string) {
	switch {
	case r.BreaksAtPlayers == nil:
		return false, "no break point was found"
	case *r.BreaksAtPlayers == 0:
		return true, "never breaks"
	default:
		return *r.BreaksAtPlayers > required, "breaks at " + formatCount(*r.BreaksAtPlayers)
	}
}

func (r *Report) joinFailedThresholds() error {
	var failed []string
	for _, result := range r.Thresholds {
		if !result.Passed {
			failed = append(failed, fmt.Sprintf("%s (%s)", result.Threshold, result.Found))
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("thresholds not met: %s", strings.Join(failed, "; "))
}
