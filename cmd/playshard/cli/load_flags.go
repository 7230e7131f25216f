package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cmd/playshard/settings"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/live"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/load/workload"
)

const maxLoadRate = 1e10

// loadFlags are the flags of `playshard load` and `playshard simulate`. Zero means that a flag was not given.
type loadFlags struct {
	rate     string
	players  int
	duration time.Duration
	seed     uint64
	effort   float64
	options  workload.Options
	game     gameFlags

	driver          string
	concurrency     int
	calls, universe int64

	json                      bool
	html                      string
	maxRejected, maxThrottled string
	thresholds                report.Thresholds
}

func (f *loadFlags) addWorkloadFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.players, "players", 0, "simulate `N` players, each at the workload's rate, with the quotas that they earn")
	flags.DurationVar(&f.duration, "duration", 0, "how long to run (default 1m, the file's, or 2m for a Luau game)")
	flags.StringVar(&f.rate, "rate", "", "send this many `UNITS` a minute, whatever the replies (default: the workload's)")
	flags.Uint64Var(&f.seed, "seed", 1, "draw random arrivals and keys from seed `N`")
	flags.Float64Var(&f.effort, "effort", 1, "multiply the work of the search for the break point by `FACTOR`: less is quicker and rougher")
	flags.IntVar(&f.options.Keys, "keys", 0, "spread a scenario over `N` keys (default 1000)")
	settings.AddSizeFlag(flags, &f.options.ValueBytes, "value-bytes", "the `SIZE` of a scenario's values, such as 500 or 30KB (default 100)")
	flags.IntVar(&f.options.Shards, "shards", 0, "split sharded-leaderboard (default 8) or hot-store (default 1) in `N`")
	flags.IntVar(&f.options.Copies, "copies", 0, "keep `N` copies of hot-key's key (default 1)")
	f.game.addFlags(cmd)
}

func (f *loadFlags) addLiveFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.concurrency, "concurrency", 0, "in place of a rate, run `N` callers that each wait only for their reply")
	flags.Int64Var(&f.calls, "calls", 0, "stop sooner, after `N` calls")
	flags.StringVar(&f.driver, "driver", string(driver.Client), "the `INTERFACE` to call: client, grpc or rest")
	flags.Int64Var(&f.universe, "universe", 0, "load the real universe `ID`, and spend its quotas (default: a scratch universe)")
}

func (f *loadFlags) addReportFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	settings.AddPathFlag(flags, &f.html, "html", "", "also write the report, with charts, to `FILE`")
	flags.StringVar(&f.maxRejected, "max-refused", "", "fail if more than this `PERCENT` of the calls is refused")
	flags.StringVar(&f.maxThrottled, "max-throttled", "", "fail if limits, budgets and used-up retries refuse more than this `PERCENT` of the calls")
	flags.DurationVar(&f.thresholds.MaxP99, "max-p99", 0, "fail if the 99th percentile of latency is above this")
	flags.Float64Var(&f.thresholds.MinOpsPerSecond, "min-ops", 0, "fail if fewer than `N` calls a second are accepted")
	flags.Int64Var(&f.thresholds.MinPlayers, "min-players", 0, "fail unless the design holds `N` players in steady state")
}

// validate checks the flags, and completes the thresholds.
func (f *loadFlags) validate(isGiven func(string) bool) error {
	switch {
	case isGiven("rate") && isGiven("concurrency"):
		return errors.New("give --rate or --concurrency, not both")
	case isGiven("effort") && isGiven("concurrency"):
		return errors.New("--effort has no effect with --concurrency, which has no break point")
	case isGiven("min-players") && isGiven("concurrency"):
		return errors.New("--min-players needs a rate: with --concurrency no player sets the pace")
	}
	parsePercent := func(name, text string, into **float64) error {
		if !isGiven(name) {
			return nil
		}
		percent, err := parseFlagNumber(name, text, "%", 0, 100)
		*into = &percent
		return err
	}
	return cmp.Or(
		checkFlagRange(isGiven, "concurrency", f.concurrency, 1, live.MaxInFlight),
		checkFlagRange(isGiven, "duration", f.duration, time.Millisecond, workload.MaxDuration),
		checkFlagRange(isGiven, "calls", f.calls, 1, math.MaxInt64),
		checkFlagRange(isGiven, "players", f.players, 1, workload.MaxPlayers),
		checkFlagRange(isGiven, "effort", f.effort, 0.001, 100),
		checkFlagRange(isGiven, "keys", f.options.Keys, 1, workload.MaxKeys),
		checkFlagRange(isGiven, "value-bytes", f.options.ValueBytes, workload.MinValueBytes, workload.MaxValueBytes),
		checkFlagRange(isGiven, "shards", f.options.Shards, 1, workload.MaxShards),
		checkFlagRange(isGiven, "copies", f.options.Copies, 1, workload.MaxShards),
		checkFlagRange(isGiven, "universe", f.universe, 1, math.MaxInt64),
		checkFlagRange(isGiven, "max-p99", f.thresholds.MaxP99, time.Microsecond, time.Hour),
		checkFlagRange(isGiven, "min-ops", f.thresholds.MinOpsPerSecond, 0.001, maxLoadRate),
		checkFlagRange(isGiven, "min-players", f.thresholds.MinPlayers, 1, simulator.MaxPlayers),
		parsePercent("max-refused", f.maxRejected, &f.thresholds.MaxRejectedPercent),
		parsePercent("max-throttled", f.maxThrottled, &f.thresholds.MaxThrottledPercent),
	)
}

func checkFlagRange[T cmp.Ordered](isGiven func(string) bool, name string, value, minimum, maximum T) error {
	if !isGiven(name) || value >= minimum && value <= maximum {
		return nil
	}
	return fmt.Errorf("--%s is %v; it must be from %v to %v", name, value, minimum, maximum)
}

// parseFlagNumber parses a number that may be followed by its unit.
func parseFlagNumber(name, text, unit string, minimum, maximum float64) (float64, error) {
	if number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64); err == nil && number >= minimum && number <= maximum {
		return number, nil
	}
	return 0, fmt.Errorf("--%s is %q; it must be a number from %.0f to %.0f, alone or followed by %s", name, text, minimum, maximum, unit)
}
