package roblox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/project"
)

type outcome struct {
	*game.Result
	lines []string
}

// simulateGame runs the game at path for two minutes. With playerCount 0, it runs one empty server until it is idle.
func simulateGame(t *testing.T, path string, cfg Config, playerCount int) (o outcome) {
	t.Helper()
	p, err := project.Load(path, project.Options{})
	require.NoError(t, err)
	if playerCount == 0 {
		cfg.ServerCount, cfg.NoPlayers, cfg.StopWhenIdle = max(1, cfg.ServerCount), true, true
	}
	cfg.Output = func(serverNumber int, level Level, text string) {
		if level != ErrorLevel {
			o.lines = append(o.lines, fmt.Sprintf("%d %s", serverNumber, text))
		}
	}
	design := game.Design{Source: NewSource(p, cfg), Population: game.Population{Initial: playerCount}, Duration: 2 * time.Minute, Latency: game.DefaultLatency}
	simulated, err := simulator.Run(t.Context(), simulator.Config{Design: design, Seed: 1}, nil)
	require.NoError(t, err)
	o.Result = simulated.Result
	return o
}

// writeGame returns a directory that has the files, given as pairs of path and content.
func writeGame(t *testing.T, pathsAndContents ...string) string {
	t.Helper()
	directory := t.TempDir()
	for index := 0; index < len(pathsAndContents); index += 2 {
		path := filepath.Join(directory, pathsAndContents[index])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(pathsAndContents[index+1]), 0o666))
	}
	return directory
}

func TestScriptsOfTestdataPass(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.server.luau")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			o := simulateGame(t, path, Config{}, 0)
			assert.Empty(t, o.ScriptErrors)
			assert.Equal(t, []string{"1 passed"}, o.lines)
			assert.Less(t, o.Elapsed, time.Minute, "the game did not become idle")
		})
	}
}

func TestRequireRunsEachModuleOnce(t *testing.T) {
	o := simulateGame(t, writeGame(t,
		"ReplicatedStorage/Slow/init.luau", `print("loading"); task.wait(1); leaked = 1; return require("@self/config").size`,
		"ReplicatedStorage/Slow/config.json", `{"size": 8}`,
		"Cycle.luau", `return require("./Cycle")`,
		"a.server.luau", `print(require("@game/ReplicatedStorage/Slow"), leaked)`,
		"b.server.lua", `print(require("../ReplicatedStorage/Slow"), (pcall(require, script.Parent.Cycle)))`,
	), Config{}, 0)
	assert.Equal(t, []string{"1 loading", "1 8\tnil", "1 8\tfalse"}, o.lines)
}

func TestErrorEndsOnlyItsThreadAndIsCounted(t *testing.T) {
	o := simulateGame(t, writeGame(t, "a.server.luau", "for _ = 1, 3 do\n task.spawn(function() error('failed') end)\nend\nprint(workspace.Map)"), Config{ServerCount: 2}, 0)
	assert.Equal(t, []game.ScriptError{{Script: "a.server.luau", Line: 2, Message: "a.server.luau:2: failed", Count: 6}}, o.ScriptErrors)
	assert.Len(t, o.lines, 2)
	assert.Equal(t, []string{"The game used these stubs, which do nothing: Workspace.Map."}, o.Notes)
}

func TestRunawayScriptEndsAndOthersContinue(t *testing.T) {
	for _, source := range []string{
		`while true do pcall(task.spawn, function() while true do end end) end`,
		`local function recurse() task.spawn(recurse) task.spawn(recurse) end recurse()`,
		`local function multiply() task.delay(0, multiply) task.delay(0, multiply) end multiply()`,
		`local function multiply() task.defer(multiply) task.defer(multiply) end multiply()`,
		`local parent = workspace while true do parent = Instance.new("Folder", parent) end`,
		`local t = {} for _ = 1, 100 do t = { t, t } end game.HttpService:JSONEncode(t)`,
	} {
		directory := writeGame(t, "a.server.luau", source, "b.server.luau", `task.wait(5) print("alive")`)
		o := simulateGame(t, directory, Config{ServerCount: 2, Limits: luau.Limits{Steps: 200_000, MemoryBytes: 4 << 20}}, 0)
		assert.NotEmpty(t, o.ScriptErrors, source)
		assert.Equal(t, []string{"1 alive", "2 alive"}, o.lines, source)
	}
}

func TestCallsAreAttributedToTheUsersLine(t *testing.T) {
	o := simulateGame(t, writeGame(t,
		"Packages/Library.luau", `local maps = {}
			task.delay(1, function() maps[1]:RemoveAsync("k") end)
			return {
				open = function(name) table.insert(maps, game.MemoryStoreService:GetHashMap(name)) end,
				get = function() maps[1]:GetAsync("k") end,
				setLater = function() task.defer(function() maps[1]:SetAsync("k", 1, 5) end) end,
			}`,
		"a.server.luau", `local library = require("./Packages/Library")
			library.open("map")
			library.get()
			library.setLater()
			for index = 1, 100 do game.MemoryStoreService:GetQueue(index):GetSizeAsync() end`,
	), Config{}, 0)
	var names []string
	for _, site := range o.Sites {
		if site.Method != "GetSizeAsync" {
			names = append(names, site.Name)
		}
	}
	assert.Equal(t, []string{
		"a.server.luau:3, GetAsync on map (through Packages/Library.luau:5)",
		"a.server.luau:4, SetAsync on map (through Packages/Library.luau:6)",
		"a.server.luau:2, RemoveAsync on map (through Packages/Library.luau:2)",
	}, names)
	assert.Len(t, o.Sites, 3+maxStructuresPerLine+1)
}

func TestPlayersMoveAndServersEnd(t *testing.T) {
	const prologue = `local Players, Scenario = game.Players, game.ScenarioService
		Players.PlayerAdded:Connect(function(player) print("added", player.UserId % 10, player:GetJoinData().TeleportData) end)
		Players.PlayerRemoving:Connect(function() print("removing") end)
		game:BindToClose(function() task.wait(1) print("closed") end)
		if Scenario.ServerNumber > 1 then return end
		local player = Players.PlayerAdded:Wait()
		`
	for action, expected := range map[string]string{
		`Scenario:CrashServer()`:                          "2 added 1 nil,2 removing,2 closed",
		`Scenario:ShutDownServer()`:                       "1 removing,1 closed,2 added 1 nil,2 removing,2 closed",
		`player:Kick()`:                                   "1 removing,1 added 2 nil,1 removing,1 closed",
		`game.TeleportService:Teleport(1, player, "bag")`: "1 removing,2 added 1 bag,1 closed,2 removing,2 closed",
		`local remote = Instance.new("RemoteEvent") remote.OnServerEvent:Connect(print) Scenario:FireServer(remote, player, 5)`: "1 Player1000001 5,1 removing,1 closed",
	} {
		o := simulateGame(t, writeGame(t, "a.server.luau", prologue+action), Config{}, 1)
		assert.Empty(t, o.ScriptErrors)
		assert.Equal(t, "1 added 1 nil,"+expected, strings.ReplaceAll(strings.Join(o.lines, ","), "\t", " "), action)
	}
}

func TestServerRejectsCallsUnderFullLimitWithoutSending(t *testing.T) {
	o := simulateGame(t, writeGame(t, "a.server.luau", `local map = game.MemoryStoreService:GetSortedMap("map")
		local function getStatus() return string.match(select(2, pcall(map.GetAsync, map, "k")) or "Success", "%a+") end
		for _ = 1, 2000 do task.spawn(getStatus) end
		print(getStatus(), getStatus())
		repeat until getStatus() == "Success"
		print("recovered")`), Config{}, 0)
	assert.Equal(t, []string{"1 TotalRequestsOverLimit\tRequestThrottled", "1 recovered"}, o.lines)
}

func TestCrashedServerSendsNoQueuedRequest(t *testing.T) {
	o := simulateGame(t, writeGame(t, "a.server.luau", `local store = game.DataStoreService:GetDataStore("store")
		if game.ScenarioService.ServerNumber == 1 then
			for value = 1, 5 do task.spawn(store.SetAsync, store, "k", value) end -- Each write of a key waits for the one before.
			game.ScenarioService:CrashServer()
		elseif game.ScenarioService.ServerNumber == 2 then
			task.wait(30)
			print((store:GetAsync("k")))
		end`), Config{ServerCount: 2}, 0)
	assert.Equal(t, []string{"2 1"}, o.lines)
	assert.EqualValues(t, 2, o.Accepted)
}
