package luau

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startPausingThread returns a thread that runs source, in which pause(x) yields through YieldDetached and returns x and "second".
func startPausingThread(t *testing.T, source string) *Thread {
	t.Helper()
	chunk, err := Compile("script", source)
	require.NoError(t, err)
	vm := New(Options{})
	t.Cleanup(vm.Close)
	vm.Globals().SetField("pause", NewFunction("pause", func(f *Frame) []Value {
		return f.YieldDetached(func(f *Frame) []Value { return f.Return(f.Argument(1), String("second")) })
	}))
	return vm.NewThread(vm.Load(chunk, nil))
}

func TestYieldDetachedContinuesEveryKindOfCall(t *testing.T) {
	for _, c := range []struct {
		source, expected             string
		detachedCount, attachedCount int
	}{
		{`local n = 0 while pause(n < 3) and n < 9 do n += 1 end return n`, "[3]", 4, 0},
		{`local n = 0 repeat n += pause(2) until not pause(n < 4) return n`, "[4]", 4, 0},
		{`local a, b, c = pause(1) local d = pause(2) a = pause(a + d) return a, b, c`, "[3 second nil]", 3, 0},
		{`local function inner(...) pause() return pause(...) end local function outer() return inner(5) end return outer()`, "[5 second]", 2, 0},
		{`return (pause(1))`, "[1]", 1, 0},
		{`local t = {} for i = 1, 2 do for k, v in { a = i } do t[i] = pause(k .. v) end end return t[1], t[2]`, "[a1 a2]", 2, 0},
		{`return pcall(function() pause() return 1 end)`, "[true 1]", 0, 1},
		{`pause() return 1 + pause(2), tostring(pause(3))`, "[3 3]", 1, 2},
		{`local function step(_, n) pause() return if n < 1 then n + 1 else nil end type(1) for n in step, nil, 0 do end return 1`, "[1]", 0, 2},
		{`local function inner() pause() error("failed") end inner()`, "script:1: failed", 1, 0},
	} {
		thread, detachedCount, attachedCount := startPausingThread(t, c.source), 0, 0
		results, err := thread.Resume()
		for thread.Status() == StatusSuspended {
			if thread.worker == nil {
				detachedCount++
			} else {
				attachedCount++
			}
			thread.vm.Collect()
			results, err = thread.Resume()
		}
		actual := fmt.Sprint(results)
		if err != nil {
			actual = err.Error()
		}
		assert.Equal(t, c.expected, actual, c.source)
		assert.Equal(t, []int{c.detachedCount, c.attachedCount}, []int{detachedCount, attachedCount}, c.source)
	}
}

func TestDetachedThreadCanBeFailedOrClosed(t *testing.T) {
	failed, closed := startPausingThread(t, "pause()"), startPausingThread(t, "pause()")
	for _, thread := range []*Thread{failed, closed} {
		_, err := thread.Resume()
		require.NoError(t, err)
	}
	_, err := failed.ResumeWithError(String("injected"))
	require.EqualError(t, err, "injected")
	require.NoError(t, closed.Close())
	assert.Equal(t, []Status{StatusDead, StatusDead}, []Status{failed.Status(), closed.Status()})
	assert.Empty(t, append(failed.vm.threads, closed.vm.threads...))
}
