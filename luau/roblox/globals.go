package roblox

import (
	"strings"
	"sync"
	"time"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/luau/roblox/internal/datatype"
)

// minLegacyWait is the shortest delay of wait, spawn and delay.
const minLegacyWait = time.Second / 30

// getSharedGlobals returns the globals that all servers share.
var getSharedGlobals = sync.OnceValue(func() *luau.Table {
	getUptime := func(f *luau.Frame) []luau.Value { return f.Return(getServer(f).getUptime()) }
	globals := binding.NewLibrary(map[string]luau.GoFunction{
		"warn": writeWarning, "typeof": getTypeName, "time": getUptime, "elapsedTime": getUptime,
		"tick": func(f *luau.Frame) []luau.Value { return f.Return(getServer(f).getUnixSeconds()) },
		"wait": func(f *luau.Frame) []luau.Value {
			return returnAfterWait(f, max(minLegacyWait, toDuration(f.OptionalNumber(1, 0))), true)
		},
		"collectgarbage": func(f *luau.Frame) []luau.Value {
			if f.OptionalString(1, "") != "count" {
				panic(f.Errorf("collectgarbage must be called with 'count'; use gcinfo() instead"))
			}
			return f.Return(luau.Integer(f.VM().MemoryBytes() / 1024))
		},
		"spawn": func(f *luau.Frame) []luau.Value { return delayLegacyTask(f, 0, 1) },
		"delay": func(f *luau.Frame) []luau.Value { return delayLegacyTask(f, toDuration(f.OptionalNumber(1, 0)), 2) },
	})
	globals.SetField("task", binding.NewLibrary(taskFunctions).Value())
	globals.SetField("Instance", binding.NewLibrary(map[string]luau.GoFunction{"new": createInstance}).Value())
	standard := luau.New(luau.Options{})
	defer standard.Close()
	debug := standard.Globals().GetField("debug").AsTable().Clone()
	for _, name := range []string{"profilebegin", "profileend", "setmemorycategory", "resetmemorycategory"} {
		debug.SetField(name, luau.NewFunction(name, doNothing))
	}
	globals.SetField("debug", debug.Value())
	for name, library := range datatype.NewGlobals().All() {
		globals.Set(name, library)
	}
	return globals.Share()
})

func (s *server) installGlobals() {
	globals := s.vm.Globals()
	for name, value := range getSharedGlobals().All() {
		globals.Set(name, value)
	}
	for _, name := range stubGlobals {
		globals.SetField(name, stubClass.Wrap(stub{name: name, isGlobal: true}))
	}
	globals.SetField("_G", luau.NewTable(0, 0).Value())
	globals.SetField("shared", luau.NewTable(0, 0).Value())
	globals.SetField("Enum", s.enums.Value)
	for _, names := range [][2]string{{"game", "workspace"}, {"Game", "Workspace"}} {
		globals.SetField(names[0], s.root.value)
		globals.SetField(names[1], s.getService("Workspace").value)
	}
}

// loadScript returns chunk as a function that has its own global variables.
func (s *server) loadScript(script *instance, chunk *luau.Chunk) luau.Value {
	environment := s.vm.Globals().Clone()
	environment.SetField("script", script.value)
	environment.SetField("require", luau.NewFunction("require", func(f *luau.Frame) []luau.Value { return requireFrom(f, script) }, script.value))
	return s.vm.Load(chunk, environment)
}

func (s *server) getUptime() luau.Value { return luau.Number((s.game.Now() - s.startTime).Seconds()) }

func (s *server) getUnixSeconds() luau.Value {
	return luau.Number(float64(s.game.WallTime().UnixMicro()) / 1e6)
}

func delayLegacyTask(f *luau.Frame, delay time.Duration, position int) []luau.Value {
	_, action := prepareTask(f, position)
	getServer(f).scheduleTimer(max(delay, minLegacyWait), action)
	return nil
}

func writeWarning(f *luau.Frame) []luau.Value {
	var texts []string
	for _, argument := range f.Arguments() {
		texts = append(texts, f.ToString(argument))
	}
	getServer(f).writeOutput(WarnLevel, strings.Join(texts, " "))
	return nil
}

func getTypeName(f *luau.Frame) []luau.Value {
	if f.CheckAny(1).Type() == luau.TypeVector {
		return f.Return(luau.String("Vector3"))
	}
	return f.Return(luau.String(f.Argument(1).TypeName()))
}

func createInstance(f *luau.Frame) []luau.Value {
	f.ChargeMemory(instanceBytes)
	created := getServer(f).newInstance(f.CheckString(1), f.CheckString(1))
	assignParent(f, created, 2)
	return f.Return(created.value)
}
