package luau_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/luau"
)

func TestParallelVMsShareChunkAndTables(t *testing.T) {
	chunk := compileScript(t, `
		counter = (counter or 0) + ...
		local objects = setmetatable({}, {__mode = "k"})
		for i = 1, 20000 do objects[{i}] = tostring(config) .. #config.list end
		return counter, pcall(function() config.list[1] = 0 end)`)
	config := luau.NewTable(0, 1)
	config.SetField("list", luau.NewList(luau.Number(1), luau.Nil).Value())
	config.Share()
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			vm := newVM(t, luau.Options{})
			vm.Globals().SetField("config", config.Value())
			results, err := vm.Call(vm.Load(chunk, nil), luau.Integer(i))
			assert.NoError(t, err)
			assert.Equal(t, []string{luau.Integer(i).String(), "false", "script:5: attempt to modify a readonly table"}, formatValues(results))
		})
	}
	group.Wait()
}

func TestShareRejectsValuesOfOneVM(t *testing.T) {
	table := luau.NewList(luau.NewUserdata("Part", nil, nil).Value())
	require.PanicsWithValue(t, "luau: Table.Share: key 1 holds a Part that belongs to one VM", func() { table.Share() })
}

func TestLoadUsesEnvironment(t *testing.T) {
	vm := newVM(t, luau.Options{})
	environment := vm.Globals().Clone()
	_, err := vm.Call(vm.Load(compileScript(t, "x = math.abs(-1)"), environment))
	require.NoError(t, err)
	require.Equal(t, "1", environment.GetField("x").String())
	require.True(t, vm.Globals().GetField("x").IsNil())
}

func TestUserdataHasTypeNameAndMetatable(t *testing.T) {
	vm := newVM(t, luau.Options{})
	metatable := luau.NewTable(0, 1)
	metatable.SetField("__index", luau.NewFunction("index", func(f *luau.Frame) []luau.Value {
		if name := f.CheckString(2); name != "Name" {
			panic(f.Errorf("%s is not a valid member", name))
		}
		return f.Return(luau.String(f.Argument(1).AsUserdata().Data.(string)))
	}))
	vm.Globals().SetField("part", luau.NewUserdata("Instance", metatable, "Floor").Value())
	require.Equal(t, []string{
		"userdata", "Instance", "Floor", "script:2: Size is not a valid member",
		"invalid argument #1 to 'abs' (number expected, got Instance)",
	}, runScript(t, vm, `return type(part), typeof(part), part.Name,
		select(2, pcall(function() return part.Size end)), (select(2, pcall(math.abs, part)))`))
}

func TestClockIsInjected(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	vm := newVM(t, luau.Options{Now: func() time.Time { return now }})
	now = now.Add(1500 * time.Millisecond)
	require.Equal(t, []string{"1700000001", "1.5", "2023-11-14 22:13:21"}, runScript(t, vm, `return os.time(), os.clock(), os.date("%Y-%m-%d %X")`))
}

func TestOutputDependsOnlyOnSeed(t *testing.T) {
	const source = `
		local set, weak, log = {}, setmetatable({}, {__mode = "v"}), {math.random(1e9), tostring({}), tostring(print)}
		for i = 1, 50 do set[{}] = i end
		for _, i in set do table.insert(log, i) end
		for i = 1, 30000 do weak[i % 100 + 1] = weak[i % 100 + 1] or {i} local _ = {i} end
		for _, entry in weak do table.insert(log, entry[1]) end
		return table.concat(log, " ")`
	run := func(seed uint64) []string { return runScript(t, newVM(t, luau.Options{RandomSeed: seed}), source) }
	first := run(1)
	require.Equal(t, first, run(1))
	require.NotEqual(t, first, run(2))
}

func TestIterationFollowsInsertionOrder(t *testing.T) {
	require.Equal(t, []string{"1 2 z a 1.5 m"}, runScript(t, newVM(t, luau.Options{}), `
		local t, keys = {z = 1, a = 1, "first", "second"}, {}
		t[1.5] = 1 t.m = 1
		for key in t do table.insert(keys, key) end
		return table.concat(keys, " ")`))
}

func TestWhileLocal(t *testing.T) {
	require.Equal(t, []string{"cba"}, runScript(t, newVM(t, luau.Options{}), `
		local stack, text = {"a", "b", "c"}, ""
		while local top = table.remove(stack) do text ..= top end
		return text`))
}

func TestGoFunctionYieldsInsideCallback(t *testing.T) {
	vm := newVM(t, luau.Options{})
	defineFunction(vm, "wait", func(f *luau.Frame) []luau.Value { return f.Yield() })
	defineFunction(vm, "call", func(f *luau.Frame) []luau.Value { return f.Call(f.Argument(1)) })
	defineFunction(vm, "transform", func(f *luau.Frame) []luau.Value { return f.CallWithoutYield(f.Argument(1)) })
	thread := vm.NewThread(loadScript(t, vm, `
		local _, message = pcall(transform, wait)
		return message, pcall(call, function() return wait() + 1 end)`))
	_, err := thread.Resume()
	require.NoError(t, err)
	require.Equal(t, luau.StatusSuspended, thread.Status())
	results, err := thread.Resume(luau.Number(41))
	require.NoError(t, err)
	require.Equal(t, []string{"attempt to yield across metamethod/C-call boundary", "true", "42"}, formatValues(results))

	_, err = thread.Resume()
	require.EqualError(t, err, "cannot resume dead coroutine")
	_, err = vm.Call(vm.Globals().GetField("wait"))
	require.EqualError(t, err, "attempt to yield across metamethod/C-call boundary")
}

func TestStackGivesScriptAndLine(t *testing.T) {
	vm := newVM(t, luau.Options{})
	var inside []luau.StackFrame
	defineFunction(vm, "request", func(f *luau.Frame) []luau.Value {
		inside = slices.Collect(f.Thread().Stack())
		return f.Yield()
	})
	library, err := luau.Compile("library", "function save()\n\trequest()\n\terror('failed')\nend")
	require.NoError(t, err)
	_, err = vm.Call(vm.Load(library, nil))
	require.NoError(t, err)

	thread := vm.NewThread(loadScript(t, vm, "\n\nsave()"))
	_, err = thread.Resume()
	require.NoError(t, err)
	require.Equal(t, []luau.StackFrame{{Function: "request"}, {Script: "library", Line: 2, Function: "save"}, {Script: "script", Line: 3}}, inside)
	require.Equal(t, inside, slices.Collect(thread.Stack()))

	_, err = thread.Resume()
	require.EqualError(t, err, "library:3: failed")
	require.Equal(t, luau.StackFrame{Script: "library", Line: 3, Function: "save"}, requireError(t, err, luau.RuntimeError).Stack[1])
}

func TestCoroutineInheritsHostData(t *testing.T) {
	vm := newVM(t, luau.Options{OnThreadCreate: func(parent, child *luau.Thread) {
		if parent != nil {
			child.HostData = parent.HostData
		}
	}})
	defineFunction(vm, "getOwner", func(f *luau.Frame) []luau.Value { return f.Return(luau.String(f.Thread().HostData.(string))) })
	thread := vm.NewThread(loadScript(t, vm, `return coroutine.wrap(function() return coroutine.wrap(getOwner)() end)()`))
	thread.HostData = "lobby"
	results, err := thread.Resume()
	require.NoError(t, err)
	require.Equal(t, []string{"lobby"}, formatValues(results))
}

// TestMain checks that the goroutines end.
func TestCloseEndsSuspendedCoroutines(t *testing.T) {
	var lines []string
	vm := luau.New(luau.Options{Print: func(_ *luau.Frame, line string) { lines = append(lines, line) }})
	unwoundCount := 0
	defineFunction(vm, "wait", func(f *luau.Frame) []luau.Value {
		defer func() { unwoundCount++ }()
		return f.Yield()
	})
	runScript(t, vm, `for _ = 1, 100 do coroutine.wrap(function() xpcall(wait, print) print("resumed") end)() end`)
	unstarted := vm.NewThread(vm.Globals().GetField("print"))
	vm.Close()
	require.Equal(t, 100, unwoundCount)
	require.Empty(t, lines)
	require.Equal(t, luau.StatusDead, unstarted.Status())
	_, err := unstarted.Resume()
	require.ErrorIs(t, err, luau.ErrClosed)
	_, err = vm.Call(luau.Nil)
	require.ErrorIs(t, err, luau.ErrClosed)
}

func TestGoPanicEndsOnlyTheScript(t *testing.T) {
	vm := newVM(t, luau.Options{})
	defineFunction(vm, "crash", func(*luau.Frame) []luau.Value { panic("host bug") })
	_, err := vm.Call(loadScript(t, vm, `pcall(coroutine.wrap(crash))`))
	require.True(t, strings.HasPrefix(requireError(t, err, luau.PanicError).Error(), "Go panic: host bug"), err)
	require.Equal(t, []string{"2"}, runScript(t, vm, "return 1 + 1"))
}

func TestArithmeticAndCallsDoNotAllocate(t *testing.T) {
	vm := newVM(t, luau.Options{})
	body := loadScript(t, vm, `
		local function add(a, b) return a + b end
		local point = {x = 0}
		for i = 1, ... do point.x = add(point.x, math.sqrt(i)) end`)
	countAllocations := func(iterationCount int) float64 {
		return testing.AllocsPerRun(3, func() {
			_, err := vm.Call(body, luau.Integer(iterationCount))
			require.NoError(t, err)
		})
	}
	require.InDelta(t, countAllocations(1), countAllocations(10_000), 5)
}

func BenchmarkNewVM(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		luau.New(luau.Options{}).Close()
	}
}

func BenchmarkGoCall(b *testing.B) {
	vm := newVM(b, luau.Options{Limits: luau.Limits{Steps: 1 << 30}})
	defineFunction(vm, "identity", func(f *luau.Frame) []luau.Value { return f.Return(f.Argument(1)) })
	_, err := vm.Call(loadScript(b, vm, "for i = 1, ... do identity(i) end"), luau.Integer(b.N))
	require.NoError(b, err)
}
