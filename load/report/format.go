package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/playshard/playshard/load/simulator"
)

// This file has the phrases that the text and the HTML page share.

func formatCount[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func formatPlayers[N int | int64](n N) string {
	if n == 1 {
		return "1 player"
	}
	return formatCount(n) + " players"
}

// formatAge says after how long something happens.
func formatAge(seconds float64) string {
	switch age := time.Duration(seconds * float64(time.Second)); {
	case age == 0:
		return "at once"
	case age < 2*time.Minute:
		return fmt.Sprintf("after %.0f s", seconds)
	case age < 2*time.Hour:
		return fmt.Sprintf("after %.0f minutes", age.Minutes())
	case age < 48*time.Hour:
		return fmt.Sprintf("after %.1f hours", age.Hours())
	default:
		return fmt.Sprintf("after %.1f days", age.Hours()/24)
	}
}

// escapeControl keeps text from a file name or a server from steering a terminal.
func escapeControl(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func (b BreakPoint) String() string {
	switch {
	case b.BreaksAtPlayers == 0:
		return "never"
	case b.Extrapolated:
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(b.BreaksAtPlayers), 'g', 2, 64), 64)
		return "about " + formatPlayers(int64(rounded))
	default:
		return formatPlayers(b.BreaksAtPlayers)
	}
}

// FormatLocation names the location.
func (l Location) FormatLocation() string {
	var parts []string
	if l.Structure != "" {
		parts = append(parts, strconv.Quote(l.Structure))
	}
	if l.Key != "" {
		parts = append(parts, "key "+strconv.Quote(l.Key))
	}
	if l.Partition != nil {
		parts = append(parts, fmt.Sprintf("on partition %d", *l.Partition))
	}
	return strings.Join(parts, " ")
}

// FormatSubject names the limit with its structure and key, or else with the call that contributes most. A script's line is always named.
func (l Limit) FormatSubject() string {
	if l.Script != "" {
		subject := l.Name + " at " + escapeControl(l.Call)
		if l.Key != "" {
			subject += fmt.Sprintf(", key %q", l.Key)
		}
		return subject
	}
	if l.Structure == "" && l.Call == "" {
		return l.Name
	}
	if l.Structure == "" {
		return fmt.Sprintf("%s (call %q)", l.Name, l.Call)
	}
	return fmt.Sprintf("%s (%s)", l.Name, Location{Structure: l.Structure, Key: l.Key}.FormatLocation())
}

// FormatUsage gives the demand against the limit.
func (l Limit) FormatUsage() string {
	return fmt.Sprintf("%s of %s %s", formatCount(l.Demand), formatCount(l.Allowed), l.Unit)
}

// FormatFullAfter says when a storage limit is reached. It is empty if it is not.
func (l Limit) FormatFullAfter() string {
	if l.FullAfterSeconds == nil {
		return ""
	}
	return "full " + formatAge(*l.FullAfterSeconds)
}

// GetPercent returns the demand as a percentage of the limit.
func (l Limit) GetPercent() int64 { return round(100 * float64(l.Demand) / float64(max(1, l.Allowed))) }

func (r Remedy) String() string { return r.Description + ". " + r.FormatEffect() }

// FormatEffect gives the simulated break point.
func (r Remedy) FormatEffect() string {
	maxPlayers := formatPlayers(simulator.MaxPlayers)
	switch {
	case r.Design != nil && r.Design.BreaksAtPlayers == 0:
		return "No limit then breaks the design, up to " + maxPlayers + "."
	case r.Design != nil:
		return fmt.Sprintf("The design then breaks at %s, on %s.", r.Design, r.NextLimit)
	case r.BreaksAtPlayers == 0:
		return "This limit then holds " + maxPlayers + "."
	default:
		return fmt.Sprintf("This limit then breaks at %s.", r.BreakPoint)
	}
}

// FormatReason names the limit that rejected the calls, or else gives the server's message.
func (r Rejection) FormatReason() string {
	if r.LimitName != "" {
		return fmt.Sprintf("%s, %s %s", r.LimitName, formatCount(r.Limit), r.Unit)
	}
	return escapeControl(r.Message)
}

// FormatOrigin names the location of the rejections, or their call site.
func (r Rejection) FormatOrigin() string {
	if r.Call != "" {
		return "call " + strconv.Quote(r.Call)
	}
	return r.FormatLocation()
}

func (f Failover) String() string {
	if f.To == "" {
		return escapeControl(fmt.Sprintf("at %.1f s, %s lost its leader %s", f.AtSeconds, f.Group, f.From))
	}
	return escapeControl(fmt.Sprintf("at %.1f s, %s moved from %s to %s", f.AtSeconds, f.Group, f.From, f.To))
}

// FormatLoad describes what was sent.
func (r *Report) FormatLoad() string {
	load := formatCount(r.Concurrency) + " callers in a closed loop"
	if r.Rate != nil {
		load = formatPlayers(r.Players)
		if r.Rate.UnitsPerMinute > 0 {
			load = formatCount(r.Rate.UnitsPerMinute) + " units a minute from " + load
		}
		if r.Rate.RampSeconds > 0 {
			load += fmt.Sprintf(" at the peak, changing over %g s", r.Rate.RampSeconds)
		}
	}
	load += fmt.Sprintf(", for %.1f s", r.Seconds)
	if r.Interrupted {
		load += " (interrupted)"
	}
	return load
}

// FormatSetting describes where the calls went.
func (r *Report) FormatSetting() string {
	setting := fmt.Sprintf("universe %d, %s driver", r.Universe, r.Driver)
	if r.Simulated {
		setting = fmt.Sprintf("simulated with seed %d", r.Seed)
	}
	if r.Scratch {
		setting = "scratch " + setting
	}
	if r.LimitsOff {
		setting += ", limits off"
	}
	if r.Preloaded > 0 {
		setting += ", items preloaded: " + formatCount(r.Preloaded)
	}
	return setting
}

// FormatThrottling says when throttling began, or would.
func (r *Report) FormatThrottling() string {
	switch {
	case r.ThrottledAtSeconds != nil:
		return fmt.Sprintf("began at %.1f s, and hit %.1f%% of the calls", *r.ThrottledAtSeconds, r.GetPercent(r.Throttled))
	case r.WouldThrottleAtSeconds != nil && r.LimitsOff:
		return fmt.Sprintf("none; with limits on it would begin at %.1f s", *r.WouldThrottleAtSeconds)
	case r.WouldThrottleAtSeconds != nil:
		return fmt.Sprintf("none yet; at this rate it would begin at %.1f s", *r.WouldThrottleAtSeconds)
	default:
		return "none"
	}
}

// ListAssumptions returns a sentence for each assumption of the verdict.
func (r *Report) ListAssumptions() []string {
	a := r.Assumptions
	if a == nil {
		return nil
	}
	session, servers := "no player leaves", "no server budgets apply"
	if a.SessionSeconds > 0 {
		session = fmt.Sprintf("a session lasts %.4g minutes on average", a.SessionSeconds/60)
	}
	if a.ServerSize > 0 {
		servers = "the server size is " + formatPlayers(a.ServerSize)
	}
	placement := "Placement: partitions are hashed with " + a.Placement + "."
	if a.Placement == "apart" {
		placement = "Placement: no two structures share a partition."
	}
	if c := r.Collision; c != nil {
		effect := "breaks at " + c.String()
		if c.BreaksAtPlayers == *r.BreaksAtPlayers {
			effect = "keeps its break point"
		}
		placement += fmt.Sprintf(" The chance of a collision among the %d busy ones is %.1f%%. If %q and %q collide, the design %s.",
			c.StructureCount, 100*c.Probability, c.Structures[0], c.Structures[1], effect)
	}
	return []string{fmt.Sprintf("The latency is %g ms, %s, and %s.", a.LatencyMs, session, servers), placement}
}

// ListRunAdvice returns the advice that concerns the run, and no bottleneck.
func (r *Report) ListRunAdvice() []string { return r.runAdvice }

// The tables show this many rejections. JSON has them all.
const rejectionsShown = 10

// ListTopRejections returns the most frequent rejections.
func (r *Report) ListTopRejections() []Rejection {
	return r.Rejections[:min(len(r.Rejections), rejectionsShown)]
}

// FormatOtherRejections describes the rejections that ListTopRejections leaves out, if there are any.
func (r *Report) FormatOtherRejections() string {
	var calls int64
	for _, rejection := range r.Rejections[len(r.ListTopRejections()):] {
		calls += rejection.Count
	}
	if calls == 0 {
		return ""
	}
	return fmt.Sprintf("and %s calls elsewhere", formatCount(calls))
}
