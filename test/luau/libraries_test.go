//go:build realclients

package luau

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/live"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/luau/roblox"
	"github.com/playshard/playshard/luau/roblox/project"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var (
	libraryNames = []string{"ProfileStore", "Lapis"}
	storeNames   = map[string]string{"ProfileStore": "profiles", "Lapis": "documents"}
)

const sweepSiteName = "sweep"

// scenarioFormat takes the mean stay of a player on one server, and the time of the crash of server 2, in seconds.
const scenarioFormat = `
_G.stayTime = %d
game.Players.PlayerAdded:Connect(function(player)
	task.wait(_G.stayTime * (0.5 + math.random()))
	game.TeleportService:TeleportAsync(game.PlaceId, { player })
end)
if game.ScenarioService.ServerNumber == 2 then
	task.wait(%d)
	print("crash", "-", 0)
	game.ScenarioService:CrashServer()
end`

type profileHistory struct {
	// openOn is the server that has the profile open, or 0. lastOpenedOn stays set.
	openOn, lastOpenedOn        int
	savedCounter, loadedCounter int
	hasCrashed                  bool
}

// sessionChecker checks the events that the scripts of testdata/libraries print, in the order of the game's loop.
type sessionChecker struct {
	t        testing.TB
	store    string
	profiles map[string]*profileHistory
	// handoverCount counts the loads of a profile that has an acknowledged save.
	saveCount, handoverCount, crashedCount, recoveredCount, sweptCount int
}

func (c *sessionChecker) checkEvent(serverNumber int, level roblox.Level, text string) {
	if level != roblox.PrintLevel {
		return
	}
	var event, key string
	var counter int
	if _, err := fmt.Sscan(text, &event, &key, &counter); !assert.NoError(c.t, err, text) {
		return
	}
	if c.profiles[key] == nil {
		c.profiles[key] = &profileHistory{}
	}
	switch p := c.profiles[key]; event {
	case "open":
		assert.Zero(c.t, p.openOn, "server %d opened profile %s, which is open on another", serverNumber, key)
		assert.GreaterOrEqual(c.t, counter, p.savedCounter, "profile %s lost an acknowledged save", key)
		if p.savedCounter > 0 {
			c.handoverCount++
		}
		if p.hasCrashed {
			c.recoveredCount++
		}
		p.openOn, p.lastOpenedOn, p.loadedCounter, p.hasCrashed = serverNumber, serverNumber, counter, false
	case "saved":
		if serverNumber != p.lastOpenedOn {
			assert.GreaterOrEqual(c.t, p.loadedCounter, counter, "profile %s lost a save that was acknowledged after its handover", key)
		}
		p.savedCounter = max(p.savedCounter, counter)
		c.saveCount++
	case "close":
		if p.openOn == serverNumber {
			p.openOn = 0
		}
	case "crash":
		for _, other := range c.profiles {
			if other.openOn == serverNumber {
				other.openOn, other.hasCrashed = 0, true
				c.crashedCount++
			}
		}
	}
}

type sourceFunc func(g *game.Game) error

func (start sourceFunc) Start(g *game.Game) error { return start(g) }

// scheduleSweep sweeps the store once g has stopped, its servers have ended and their calls have finished.
func (c *sessionChecker) scheduleSweep(g *game.Game) {
	g.OnStop(func() {
		releaseGame := g.DelayEnd()
		var sweepWhenIdle func()
		sweepWhenIdle = func() {
			if g.InFlight() > 1 { // DelayEnd counts as one.
				g.After(50*time.Millisecond, sweepWhenIdle)
				return
			}
			c.sweepStore(g)
			releaseGame()
		}
		g.After(0, sweepWhenIdle)
	})
}

// sweepStore checks that the store has the last acknowledged save of every profile.
func (c *sessionChecker) sweepStore(g *game.Game) {
	server, site := g.NewServer(), g.GetCallSite(game.Label{Name: sweepSiteName})
	for _, key := range c.listSavedKeys() {
		request := method.DataGet.Wrap(&pb.GetEntryRequest{Universe: g.Universe, Store: c.store, Scope: "global", Key: key})
		server.Start(game.Call{Site: site, Request: request, Direct: true, Done: func(reply *pb.Reply) {
			var stored struct{ Data struct{ Counter int } }
			assert.NoError(c.t, json.Unmarshal([]byte(reply.GetData().GetEntry().GetEntry().GetValue()), &stored), "profile %s: %v", key, reply)
			assert.GreaterOrEqual(c.t, stored.Data.Counter, c.profiles[key].savedCounter, "profile %s lacks its last acknowledged save", key)
			c.sweptCount++
		}})
	}
}

func (c *sessionChecker) listSavedKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.profiles)), func(key string) bool { return c.profiles[key].savedCounter == 0 })
}

// newLibraryGame returns a game of one library, with 40 players for each server.
func newLibraryGame(t testing.TB, library string, serverCount, staySeconds int, duration time.Duration) (game.Design, *sessionChecker) {
	t.Helper()
	scenario := filepath.Join(t.TempDir(), "scenario.luau")
	require.NoError(t, os.WriteFile(scenario, fmt.Appendf(nil, scenarioFormat, staySeconds, int(duration.Seconds()/3)), 0o666))
	p, err := project.Load("testdata/libraries", project.Options{Include: []string{library + ".server.luau"}, Scenario: scenario})
	require.NoError(t, err)
	checker := &sessionChecker{t: t, store: storeNames[library], profiles: map[string]*profileHistory{}}
	source := roblox.NewSource(p, roblox.Config{ServerCount: serverCount, JoinPeriod: time.Second, Output: checker.checkEvent})
	return game.Design{Source: source, Population: game.Population{Initial: 40 * serverCount}, Duration: duration, Latency: game.DefaultLatency}, checker
}

func (c *sessionChecker) checkResult(result *game.Result, minHandoverCount int) {
	c.t.Logf("%d calls, %d rejected; %d saves, %d handovers; %d profiles were open in the crash, and %d of them were loaded again",
		result.Accepted, result.Rejected, c.saveCount, c.handoverCount, c.crashedCount, c.recoveredCount)
	assert.Empty(c.t, result.ScriptErrors)
	assert.Empty(c.t, result.Notes)
	assert.GreaterOrEqual(c.t, c.handoverCount, minHandoverCount)
	assert.Positive(c.t, c.crashedCount)
	assert.Positive(c.t, c.sweptCount)
	assert.Len(c.t, c.listSavedKeys(), c.sweptCount, "the sweep did not read every saved profile")
}

func simulateLibrary(t testing.TB, library string, serverCount int) {
	design, checker := newLibraryGame(t, library, serverCount, 60, 150*time.Second)
	source := design.Source
	design.Source = sourceFunc(func(g *game.Game) error {
		checker.scheduleSweep(g)
		return source.Start(g)
	})
	outcome, err := simulator.Run(t.Context(), simulator.Config{Design: design, Seed: 1}, nil)
	require.NoError(t, err)
	checker.checkResult(outcome.Result, 30*serverCount)
	if library == "ProfileStore" { // Lapis keeps the lock of a crashed server for 30 minutes.
		assert.Positive(t, checker.recoveredCount)
	}
	for _, site := range outcome.Sites {
		if site.Name == sweepSiteName {
			continue
		}
		assert.Equal(t, "src/"+library+".server.luau", site.Script)
		assert.Contains(t, site.LibraryScript, "node_modules")
	}
}

func TestLibrariesKeepProfilesInSimulation(t *testing.T) {
	for _, library := range libraryNames {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			simulateLibrary(t, library, 10)
		})
	}
}

// BenchmarkLibrariesOn50Servers is the same check with 2,000 players.
func BenchmarkLibrariesOn50Servers(b *testing.B) {
	for _, library := range libraryNames {
		b.Run(library, func(b *testing.B) {
			for b.Loop() {
				simulateLibrary(b, library, 50)
			}
		})
	}
}

func TestLibrariesKeepProfilesWhileClusterLosesNode(t *testing.T) {
	for _, library := range libraryNames {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			c := clustertest.Start(t, clustertest.Config{Users: 1000})
			design, checker := newLibraryGame(t, library, 3, 6, 30*time.Second)
			crashed := make(chan struct{})
			result, err := live.Run(t.Context(), live.Config{Design: design, Driver: openDriver(t, c), Universe: clustertest.Universe, Seed: 1, OnSecond: func(second game.Second) {
				if second.Index == 6 {
					go func() {
						defer close(crashed)
						c.Crash(findDurableLeader(t, c))
					}()
				}
			}})
			require.NoError(t, err)
			<-crashed
			design.Duration, design.Source = time.Second, sourceFunc(func(g *game.Game) error {
				checker.scheduleSweep(g)
				return nil
			})
			_, err = live.Run(t.Context(), live.Config{Design: design, Driver: openDriver(t, c), Universe: clustertest.Universe, Seed: 1})
			require.NoError(t, err)
			// ProfileStore publishes without pcall, and a publish that is in flight to the node fails. The rest of the error's
			// text depends on whether the client or another node sent it.
			result.ScriptErrors = slices.DeleteFunc(result.ScriptErrors, func(e game.ScriptError) bool {
				return library == "ProfileStore" && strings.HasPrefix(e.Message, "InternalError: ")
			})
			checker.checkResult(result, 40)
		})
	}
}

// openDriver returns a driver for one run, which may close it.
func openDriver(t *testing.T, c *clustertest.Cluster) driver.Driver {
	d, err := driver.NewClient(t.Context(), driver.Target{Addrs: c.Addrs(), APIKey: c.APIKey}, clustertest.Universe)
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

// findDurableLeader returns the index of the node that leads the first partition of the data stores.
func findDurableLeader(t *testing.T, c *clustertest.Cluster) int {
	placement, err := pb.NewMemoryStoreClient(c.Conn(0)).GetPlacement(t.Context(), &pb.GetPlacementRequest{})
	if !assert.NoError(t, err) {
		return 0
	}
	leader := placement.Leaders[placement.DurablePartitionGroups[0]]
	return max(0, slices.IndexFunc(c.Nodes, func(node clustertest.Node) bool { return node.Name == leader }))
}
