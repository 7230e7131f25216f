package luau_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/luau"
)

func newCollectingVM(t *testing.T) *luau.VM {
	vm := newVM(t, luau.Options{})
	defineFunction(vm, "collect", func(f *luau.Frame) []luau.Value {
		f.VM().Collect()
		return nil
	})
	return vm
}

func TestWeakTablesDropOnlyUnreachableObjects(t *testing.T) {
	vm := newCollectingVM(t)
	runScript(t, vm, `
		kept, owner = {}, {}
		keys, values = setmetatable({}, {__mode = "k"}), setmetatable({{}, "text", kept}, {__mode = "v"})
		local removed = {}
		owner[removed] = true
		owner[removed] = nil
		keys[kept], keys[{}], keys[removed], keys.name = "kept", "dropped", "dropped", {}
		values.closure, values.builtin = function() end, print`)
	vm.Collect()
	require.Equal(t, []string{"2", "kept", "table", "nil", "text", "table", "nil", "function"}, runScript(t, vm, `
		local count = 0
		for _ in keys do count += 1 end
		return count, keys[kept], keys.name, values[1], values[2], values[3], values.closure, values.builtin`))
}

func TestAllocationTriggersCollection(t *testing.T) {
	runScript(t, newVM(t, luau.Options{Limits: luau.Limits{Steps: 1_000_000}}), `
		local weak = setmetatable({}, {__mode = "k"})
		coroutine.wrap(function() weak[{}] = true end)()
		repeat local _ = {} until not next(weak)`)
}

func TestTemporariesSurviveCollection(t *testing.T) {
	for _, expression := range []string{
		"(function(a) return a end)(start(), collect())",
		"({start(), collect()})[1]",
		"({first = start(), second = collect()}).first",
		"next({[start()] = collect() or true})",
		"({start()})[collect() or 1]",
		"(function(co) return function() return co end end)(start())(collect())",
		"setmetatable({start()}, {__add = function(t) return t[1] end}) + (collect() or 1)",
		"({start()})[setmetatable({}, {__index = function() collect() return 1 end}).key]",
		"(function(...) collect() return ... end)(start())",
		"(function() for _, co in {false, start()} do collect() if co then return co end end end)()",
	} {
		require.Equal(t, []string{"suspended"}, runScript(t, newCollectingVM(t), `
			local function start()
				local co = coroutine.create(coroutine.yield)
				coroutine.resume(co)
				return co
			end
			return coroutine.status((`+expression+`))`), expression)
	}
}

type valueHolder struct{ value luau.Value }

func (h valueHolder) VisitValues(visit func(luau.Value)) { visit(h.value) }

func TestCollectClosesOnlyAbandonedCoroutines(t *testing.T) {
	vm := newVM(t, luau.Options{})
	defineFunction(vm, "wait", func(f *luau.Frame) []luau.Value { return f.Yield() })
	start := func(suspend string) *luau.Thread {
		thread := vm.NewThread(loadScript(t, vm, suspend+"()"))
		_, err := thread.Resume()
		require.NoError(t, err)
		return thread
	}
	retained, referred, captured := start("coroutine.yield"), start("coroutine.yield"), start("coroutine.yield")
	vm.Retain(retained.Value())
	vm.Globals().SetField("signal", luau.NewUserdata("Signal", nil, valueHolder{referred.Value()}).Value())
	vm.HostData = valueHolder{luau.NewFunction("", func(*luau.Frame) []luau.Value { return nil }, captured.Value())}
	waiting, unstarted, abandoned := start("wait"), vm.NewThread(luau.Nil), start("coroutine.yield")

	vm.Collect()
	for i, thread := range []*luau.Thread{retained, referred, captured, waiting, unstarted} {
		require.Equal(t, luau.StatusSuspended, thread.Status(), "thread %d", i)
	}
	_, err := abandoned.Resume()
	require.ErrorContains(t, err, "collected")

	vm.Release(retained.Value())
	vm.Collect()
	require.Equal(t, luau.StatusDead, retained.Status())
}
