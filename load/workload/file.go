package workload

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/playshard/playshard/internal/yamlfile"
	"github.com/playshard/playshard/load/game"
)

const (
	maxServerSize = 1000
	maxSession    = 365 * day
	maxLatency    = 10 * time.Second
)

// ReadFile reads a workload file. An error names the file, and the line and cause of each problem.
func ReadFile(path string) (*Workload, error) {
	text, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is ReadFile for a file that has been read.
func Parse(path string, text []byte) (*Workload, error) {
	root, err := yamlfile.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if root == nil {
		return nil, fmt.Errorf("%s: the file is empty; a workload needs players and calls", path)
	}
	errs := &errorList{path: path}
	w := parseWorkload(errs, root, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if err := errs.join(); err != nil {
		return nil, err
	}
	return w, nil
}

func parseWorkload(errs *errorList, node *yaml.Node, name string) *Workload {
	f := errs.parseFields(node, "a workload",
		"name", "players", "ramp", "stages", "duration", "server_size", "session", "latency", "universe", "calls")
	f.require("calls")
	w := &Workload{Name: f.getText("name", name), SetsUsers: true, Population: parsePopulation(f)}
	if !f.isNone("server_size") {
		w.ServerSize = f.getInt("server_size", game.DefaultServerSize, 1, maxServerSize)
	}
	if !f.isNone("session") {
		w.Session = f.getDuration("session", game.DefaultSession, time.Second, maxSession)
	}
	w.Latency = f.getDuration("latency", game.DefaultLatency, time.Microsecond, maxLatency)
	w.Universe = int64(f.getInt("universe", 0, 1, math.MaxInt))

	// By default the run lasts until a whole window has seen the last stage's players.
	changing := w.Population.Duration()
	w.Duration = f.getDuration("duration", min(changing+defaultDuration, MaxDuration), time.Millisecond, MaxDuration)
	if changing > w.Duration && f.has("ramp") {
		f.addError("ramp", "is %s, which is longer than the duration of %s", changing, w.Duration)
	} else if changing > w.Duration {
		f.addError("stages", "last %s, which is longer than the duration of %s", changing, w.Duration)
	}
	for _, item := range f.getList("calls", maxCalls) {
		w.Calls = append(w.Calls, parseCall(errs, item, w))
	}
	if len(errs.entries) == 0 {
		if err := w.CheckSize(); err != nil {
			f.addError("calls", "are too large: %v", err)
		}
	}
	return w
}

func parsePopulation(f fields) game.Population {
	if !f.has("stages") {
		f.require("players")
		players := f.getInt("players", 1, 1, MaxPlayers)
		if ramp := f.getDuration("ramp", 0, 0, MaxDuration); ramp > 0 {
			return game.Population{Stages: []game.Stage{{Duration: ramp, Players: players}}}
		}
		return game.Population{Initial: players}
	}
	f.allowOnlyIf(false, "beside stages; make it the first stage", "ramp")
	population := game.Population{Initial: f.getInt("players", 0, 0, MaxPlayers)}
	for _, item := range f.getList("stages", maxStages) {
		stage := f.errs.parseFields(item, "a stage", "duration", "players")
		stage.require("duration", "players")
		population.Stages = append(population.Stages, game.Stage{
			Duration: stage.getDuration("duration", 0, 0, MaxDuration), Players: stage.getInt("players", 0, 0, MaxPlayers),
		})
	}
	return population
}

// CheckSize reports a workload that has too many keys or simultaneous calls to keep in memory.
func (w *Workload) CheckSize() error {
	keyCount, alignedCount := 0, 0
	for i := range w.Calls {
		c := &w.Calls[i]
		if c.Method.readsKeys() || c.Skew > 0 {
			keyCount += w.countTargets(c, w.Players())
		}
		if c.Arrivals == AlignedArrivals {
			alignedCount += w.countCallers(c, w.Players()) * c.countRepeats()
		}
	}
	if alignedCount > game.MaxInFlight {
		return fmt.Errorf("aligned arrivals start %d calls at one instant, and the most is %d", alignedCount, game.MaxInFlight)
	}
	if keyCount > maxKeysInMemory {
		return fmt.Errorf("together the calls go to %d keys that are preloaded or drawn with skew, and the most is %d", keyCount, maxKeysInMemory)
	}
	return nil
}
