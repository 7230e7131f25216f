package luau_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/luau"
)

func TestLimitErrorsCannotBeCaught(t *testing.T) {
	for kind, sources := range map[luau.ErrorKind][]string{
		luau.StepLimitError: {
			`while true do end`,
			`repeat until false`,
			`for _ = 1, math.huge do continue end`,
			`for _ in math.random, 1, 1 do end`,
			`local function f(n) if n > 0 then f(n - 1) f(n - 1) end end f(100)`,
			`while true do pcall(error) end`,
			`while true do print() end`,
			`for _ in coroutine.wrap(function() while true do coroutine.yield(1) end end) do end`,
			`table.sort({1, 2}, function() while true do end end)`,
			`xpcall(error, function() while true do end end)`,
			`("a"):rep(40):match(("a*"):rep(30) .. "b")`,
			`("a"):rep(40):gsub(("a?"):rep(40) .. ("a"):rep(40) .. "b", "")`,
			`("a"):rep(1e5):find(".-b")`,
			`("("):rep(1e5):gmatch("%b()")()`,
			`local a, b = ("x"):rep(1e6), ("x"):rep(1e6) while a == b and a <= b do end`,
			`local key, t = ("x"):rep(1e6), {x = 1} while true do t[key] = t[key] end`,
			`local t = table.create(1e5) while true do next(t) end`,
			`local t = table.create(1e5, 1) while true do table.insert(t, 1, table.remove(t, 1)) end`,
		},
		luau.MemoryLimitError: {
			`string.rep("x", 1e10)`,
			`table.create(2^31)`,
			`buffer.create(2^30)`,
			`string.pack("c1000000000", "")`,
			`local s = "x" while true do s ..= s end`,
			`local s = "x" while true do s = s:gsub(".+", "%0%0") end`,
			`local t = {} while true do t[#t + 1] = {} end`,
			`local list while true do local next = list list = function() return next end end`,
			`table.concat(table.create(1e4, ("x"):rep(1e5)))`,
			`("x"):rep(1e6):split("")`,
			`local function f() return ("x"):rep(1e5) == f() end f()`,
			`local function f(...) f(1, ...) end f()`,
			`local t = {} while true do t[#t + 1] = coroutine.wrap(coroutine.yield) t[#t]() end`,
			`table.sort({1, 2}, function() while true do coroutine.wrap(coroutine.yield)() end end)`,
			`local weak = setmetatable({}, {__mode = "v"}) table.sort({1, 2}, function() for i = 1, 1e9 do weak[i] = table.create(1e4) end end)`,
		},
		luau.StackLimitError: {
			`local function f() return f() end f()`,
			`local function f() pcall(f) end f()`,
			`local function f() coroutine.wrap(f)() end f()`,
			`return setmetatable({}, {__index = function(t, k) return t[k] end}).x`,
			`tostring(setmetatable({}, {__tostring = tostring}))`,
			`local function f() ("x"):gsub(".", f) end f()`,
			`local function f() return ` + strings.Repeat("-(", 400) + `f()` + strings.Repeat(")", 400) + ` end f()`,
		},
	} {
		limits := luau.Limits{Steps: 1_000_000}
		if kind == luau.MemoryLimitError {
			limits = luau.Limits{MemoryBytes: 4 << 20}
		}
		for _, source := range sources {
			t.Run(source[:min(len(source), 60)], func(t *testing.T) {
				vm := newVM(t, luau.Options{Limits: limits})
				_, err := vm.Call(loadScript(t, vm, "local function run()\n"+source+"\nend pcall(coroutine.resume, coroutine.create(xpcall), run, print)"))
				require.Regexp(t, "^script:2: ", requireError(t, err, kind).Error())
				require.Equal(t, []string{"2"}, runScript(t, vm, "return #{1, 2}"), "the VM must stay usable")
			})
		}
	}
}

func TestGarbageDoesNotCountTowardsMemoryLimit(t *testing.T) {
	for _, source := range []string{
		`for _ = 1, 200 do local _ = ("x"):rep(1e5) end`,
		`local function f(n) if n > 0 then table.create(1e4) f(n - 1) end end f(200)`,
		`for _ = 1, 3000 do coroutine.wrap(coroutine.yield)() end`,
		`local weak = setmetatable({}, {__mode = "v"}) for i = 1, 200 do weak[i] = table.create(1e4) end`,
		`local t = table.create(1e4, ("x"):rep(1e5)) for _ = 1, 200 do table.clone(t) end`,
		`local parts = {} for i = 1, 200 do parts[i] = ("x"):rep(1e5):sub(1, 100) end`,
	} {
		runScript(t, newVM(t, luau.Options{Limits: luau.Limits{MemoryBytes: 4 << 20}}), source)
	}
}

func TestStepLimitAppliesToEachResume(t *testing.T) {
	vm := newVM(t, luau.Options{Limits: luau.Limits{Steps: 1000}})
	thread := vm.NewThread(loadScript(t, vm, "while true do for _ = 1, 600 do end coroutine.yield() end"))
	for range 10 {
		_, err := thread.Resume()
		require.NoError(t, err)
	}
}

func TestNestedResumeSharesStepLimit(t *testing.T) {
	vm := newVM(t, luau.Options{Limits: luau.Limits{Steps: 1000}})
	spawnCount := 0
	defineFunction(vm, "spawn", func(f *luau.Frame) []luau.Value {
		spawnCount++
		_, err := vm.NewThread(f.Argument(1)).Resume()
		return f.Return(luau.Boolean(err == nil))
	})
	_, err := vm.Call(loadScript(t, vm, "while true do spawn(function() while true do end end) end"))
	require.Equal(t, "script:1: script exceeded the limit of 1000 steps without yielding", requireError(t, err, luau.StepLimitError).Error())
	require.Equal(t, 1, spawnCount)
}

// With a resize at each insertion, these loops would exceed the limit.
func TestTableChurnTakesLinearTime(t *testing.T) {
	runScript(t, newVM(t, luau.Options{Limits: luau.Limits{Steps: 2_000_000}}), `
		local map, queue = table.create(5e4, true), {}
		for i = 1, 5e4 do map["key" .. i] = true map["key" .. i - 1023] = nil end
		for i = 1, 5e4 do queue[i] = true queue[i - 1023] = nil end`)
}
