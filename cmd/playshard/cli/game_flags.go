package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cmd/playshard/settings"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/workload"
	"github.com/playshard/playshard/luau/roblox"
	"github.com/playshard/playshard/luau/roblox/project"
)

const (
	defaultGamePlayers  = 1000
	defaultGameDuration = 2 * time.Minute
	// maxGamePlayers and maxGameServers bound the memory of a run, in which each server is a VM.
	maxGamePlayers = 200_000
	maxGameServers = 20_000
	maxServerSize  = 700 // Roblox's largest server.
)

// gameFlagNames are the flags of gameFlags.
var gameFlagNames = []string{"server-size", "session", "scenario", "include", "exclude", "library"}

// gameFlags are the flags that apply to a Luau game.
type gameFlags struct {
	config  roblox.Config
	options project.Options
}

func (f *gameFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.config.ServerSize, "server-size", game.DefaultServerSize, "a Luau game's servers hold `N` players")
	flags.DurationVar(&f.config.Session, "session", game.DefaultSession, "the mean time that a Luau game's player stays; 0 means that none leaves")
	settings.AddPathFlag(flags, &f.options.Scenario, "scenario", "", "also run the Luau script `FILE` on each server, to make the players act")
	flags.StringArrayVar(&f.options.Include, "include", nil, "start only the scripts that match `PATTERN` (repeatable)")
	flags.StringArrayVar(&f.options.Exclude, "exclude", nil, "do not start the scripts that match `PATTERN` (repeatable)")
	flags.StringArrayVar(&f.options.Libraries, "library", nil, "attribute the calls of the files that match `PATTERN` to their callers (repeatable)")
}

// loadProject validates the flags for this many players, and reads the game at path.
func (f *gameFlags) loadProject(path string, players int, isGiven func(string) bool) (*project.Project, error) {
	err := cmp.Or(checkFlagRange(isGiven, "players", players, 0, maxGamePlayers), checkFlagRange(isGiven, "server-size", f.config.ServerSize, 1, maxServerSize))
	if f.config.Session != 0 {
		err = cmp.Or(err, checkFlagRange(isGiven, "session", f.config.Session, time.Second, workload.MaxDuration))
	}
	if err != nil {
		return nil, err
	}
	if players/f.config.ServerSize > maxGameServers {
		return nil, fmt.Errorf("%d players with --server-size %d need more than %d servers", players, f.config.ServerSize, maxGameServers)
	}
	return project.Load(path, f.options)
}

// readGame returns the load test of the Luau game at path.
func (f *loadFlags) readGame(path string, isGiven func(string) bool) (loadSource, error) {
	if err := rejectFlags(isGiven, path, "rate", "keys", "value-bytes", "shards", "copies"); err != nil {
		return loadSource{}, err
	}
	players := cmp.Or(f.players, defaultGamePlayers)
	p, err := f.game.loadProject(path, players, isGiven)
	if err != nil {
		return loadSource{}, err
	}
	return loadSource{design: roblox.NewDesign(p, f.game.config, players, cmp.Or(f.duration, defaultGameDuration))}, nil
}

// rejectFlags fails if one of the flags, which do not apply to the source sourceName, is given.
func rejectFlags(isGiven func(string) bool, sourceName string, flagNames ...string) error {
	for _, name := range flagNames {
		if isGiven(name) {
			return fmt.Errorf("--%s has no effect on %s", name, sourceName)
		}
	}
	return nil
}
