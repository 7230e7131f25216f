package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/workload"
	"github.com/playshard/playshard/luau/roblox/project"
)

// loadSource is what the argument of `load` or `simulate` names.
type loadSource struct {
	design game.Design
	// workload is what design runs, if that is a scenario or a workload file.
	workload *workload.Workload
}

func requireOneWorkload(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one Luau game, one workload file or one scenario: %s", formatScenarioNames())
	}
	return nil
}

func formatScenarioHelp() string {
	var help strings.Builder
	help.WriteString("\nScenarios:")
	for _, s := range workload.Scenarios() {
		fmt.Fprintf(&help, "\n  %-21s%s", s.Name, s.Summary)
	}
	return help.String()
}

func formatScenarioNames() string {
	var names []string
	for _, s := range workload.Scenarios() {
		names = append(names, s.Name)
	}
	return strings.Join(names, ", ")
}

// readSource validates the flags, and applies them to the scenario or file with this name.
func (f *loadFlags) readSource(cmd *cobra.Command, name string) (loadSource, error) {
	isGiven := cmd.Flags().Changed
	if err := f.validate(isGiven); err != nil {
		return loadSource{}, err
	}
	if _, isScenario := workload.FindScenario(name); !isScenario && project.IsGame(name) {
		return f.readGame(name, isGiven)
	}
	if err := rejectFlags(isGiven, name, gameFlagNames...); err != nil {
		return loadSource{}, err
	}
	w, err := f.findWorkload(name, isGiven)
	if err != nil {
		return loadSource{}, printAllButLastError(cmd.ErrOrStderr(), err)
	}
	w.Duration = cmp.Or(f.duration, w.Duration)
	if isGiven("players") {
		w = w.WithPlayers(f.players)
		w.SetsUsers = true
	}
	if isGiven("rate") {
		rate, err := parseFlagNumber("rate", f.rate, "/min", 1, maxLoadRate)
		if err != nil {
			return loadSource{}, err
		}
		if w = w.WithRate(rate); slices.ContainsFunc(w.Calls, func(c workload.Call) bool { return c.On == "" && c.PerMinute == 0 }) ||
			!slices.ContainsFunc(w.Calls, func(c workload.Call) bool { return c.On == "" }) {
			return loadSource{}, fmt.Errorf("--rate cannot scale %s to %s: it does not change calls on join and leave", name, f.rate)
		}
	}
	return loadSource{w.BuildDesign(0), w}, w.CheckSize()
}

// findWorkload returns a scenario or a file's workload, and rejects a scenario's flag that it would ignore.
func (f *loadFlags) findWorkload(name string, isGiven func(string) bool) (w *workload.Workload, err error) {
	scenario, ok := workload.FindScenario(name)
	if ok {
		w = scenario.Workload(f.options)
	} else if w, err = workload.ReadFile(name); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a file nor a scenario; the scenarios are %s", name, formatScenarioNames())
	} else if err != nil {
		return nil, err
	}
	for _, option := range []string{"keys", "value-bytes", "shards", "copies"} {
		if isGiven(option) && !slices.Contains(scenario.Options, option) {
			return nil, fmt.Errorf("--%s has no effect on %s", option, name)
		}
	}
	return w, nil
}

// printAllButLastError gives each of a file's errors a line. It returns the last, for Main to print.
func printAllButLastError(out io.Writer, err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return err
	}
	errs := joined.Unwrap()
	for _, err := range errs[:len(errs)-1] {
		fmt.Fprintln(out, "playshard:", escapeControlChars(err.Error()))
	}
	return errs[len(errs)-1]
}
