package roblox

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/playshard/playshard/luau"
)

const (
	frameTime = time.Second / 60
	// maxDeferDepth is Roblox's limit on a chain of task.defer. maxDeferredCount bounds a chain that branches.
	maxDeferDepth    = 80
	maxDeferredCount = 100_000
	// stepsPerWork is the number of interpreter steps that take as long as one simulated call.
	stepsPerWork = 200
	// minDetachedWait is the shortest wait for which a thread gives up its goroutine, which saves memory and costs time.
	minDetachedWait = 100 * time.Millisecond
	maxDelay        = 100 * 365 * 24 * time.Hour
)

// scheduler is the state of a server's threads.
type scheduler struct {
	// deferred are the actions that run at the end of the current event. deferDepth is that of the running one.
	deferred   []deferredAction
	deferDepth int

	isFrameScheduled bool
	ownPendingCount  int
	lastError        *luau.Error
}

type deferredAction struct {
	run   func()
	depth int
}

// threadState is the HostData of a thread.
type threadState struct {
	origin
	// waitCount distinguishes the thread's waits, so that a stale timer or event does not resume it.
	waitCount int
}

func getThreadState(t *luau.Thread) *threadState { return t.HostData.(*threadState) }

// toDuration converts seconds. A negative number or NaN gives 0.
func toDuration(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, maxDelay.Seconds()) * float64(time.Second))
	}
	return 0
}

// runEvent runs action, which may resume threads, and then what they have deferred. It does nothing in a closed server.
func (s *server) runEvent(action func()) {
	if s.state == serverClosed {
		return
	}
	action()
	for index := 0; index < len(s.deferred); index++ {
		s.deferDepth = s.deferred[index].depth
		s.deferred[index].run()
	}
	clear(s.deferred)
	s.deferred, s.deferDepth = s.deferred[:0], 0
}

func (s *server) deferAction(action func()) {
	s.deferred = append(s.deferred, deferredAction{action, s.deferDepth + 1})
}

// addPending counts timers, calls and subscriptions, which keep the game from being idle.
func (s *server) addPending(count int) {
	if s.state != serverClosed {
		s.ownPendingCount += count
		s.pendingCount += count
	}
}

// scheduleTimer runs action as an event after delay.
func (s *server) scheduleTimer(delay time.Duration, action func()) {
	s.addPending(1)
	s.game.After(delay, func() {
		s.runEvent(func() {
			s.addPending(-1)
			action()
		})
	})
}

// spawn runs function in a new thread until it yields.
func (s *server) spawn(function luau.Value, from origin, arguments ...luau.Value) *luau.Thread {
	thread := s.vm.NewThread(function)
	getThreadState(thread).origin = from
	s.resume(thread, arguments...)
	return thread
}

// resume runs thread, if it is suspended, and reports the error that ends it.
func (s *server) resume(thread *luau.Thread, arguments ...luau.Value) {
	if thread.Status() != luau.StatusSuspended {
		return
	}
	state := getThreadState(thread)
	if s.state == serverClosed || s.disabledScripts[state.script] {
		_ = thread.Close() // It fails only for a running thread.
		return
	}
	_, err := thread.Resume(arguments...)
	isOutermost := s.vm.CurrentThread() == nil
	if isOutermost {
		s.game.AddWork(1 + int64(s.vm.StepsUsed()/stepsPerWork))
	}
	failure, isFailure := errors.AsType[*luau.Error](err)
	if !isFailure {
		return
	}
	if failure != s.lastError {
		s.lastError = failure
		s.reportError(failure, state)
	}
	if failure.Kind == luau.StepLimitError && !isOutermost { // The resumer has no steps left either.
		panic(failure)
	}
}

func (s *server) reportError(failure *luau.Error, state *threadState) {
	where, library := s.findLocations(slices.Values(failure.Stack))
	if where.script == "" {
		where = library
	}
	if where.script == "" {
		where = state.location
	}
	s.game.ReportScriptError(where.script, where.line, failure.Error())
	if !s.reportedErrors[where] {
		s.reportedErrors[where] = true
		lines := []string{failure.Error()}
		for _, frame := range failure.Stack[:min(len(failure.Stack), 10)] {
			if frame.Script != "" {
				lines = append(lines, "    at "+frame.String())
			}
		}
		s.writeOutput(ErrorLevel, strings.Join(lines, "\n"))
	}
	if failure.Kind == luau.StepLimitError || failure.Kind == luau.MemoryLimitError {
		s.disabledScripts[state.script] = true
		s.game.AddNote(fmt.Sprintf("%s exceeded a limit of the interpreter, and was stopped on every server.", state.script))
	}
}

// waiter is one wait of a thread.
type waiter struct {
	thread    *luau.Thread
	waitCount int
}

// newWaiter starts a wait of the running thread, which must then call suspend.
func newWaiter(f *luau.Frame) waiter {
	if !f.Thread().IsYieldable() {
		panic(f.Errorf("attempt to yield in a metamethod or a transform function"))
	}
	return waiter{f.Thread(), getThreadState(f.Thread()).waitCount}
}

func (w waiter) isWaiting() bool {
	return w.thread.Status() == luau.StatusSuspended && getThreadState(w.thread).waitCount == w.waitCount
}

func (w waiter) suspend(f *luau.Frame) []luau.Value {
	results := f.Yield()
	getThreadState(w.thread).waitCount++
	return results
}

// wake resumes the thread of w, unless something else has resumed or closed it.
func (s *server) wake(w waiter, values ...luau.Value) {
	if w.isWaiting() {
		s.resume(w.thread, values...)
	}
}

// sleep suspends the running thread for delay, and at least a frame.
func (s *server) sleep(f *luau.Frame, delay time.Duration) {
	s.scheduleWake(f, delay).suspend(f)
}

func (s *server) scheduleWake(f *luau.Frame, delay time.Duration) waiter {
	w := newWaiter(f)
	s.scheduleTimer(max(delay, frameTime), func() { s.wake(w) })
	return w
}

// returnAfterWait ends a GoFunction with a sleep. The results are the seconds that have passed and, if isLegacy, the uptime.
func returnAfterWait(f *luau.Frame, delay time.Duration, isLegacy bool) []luau.Value {
	s := getServer(f)
	start := s.game.Now()
	s.scheduleWake(f, delay)
	finish := func(f *luau.Frame) []luau.Value {
		getThreadState(f.Thread()).waitCount++
		elapsed := luau.Number((s.game.Now() - start).Seconds())
		if isLegacy {
			return f.Return(elapsed, s.getUptime())
		}
		return f.Return(elapsed)
	}
	if delay >= minDetachedWait {
		return f.YieldDetached(finish)
	}
	f.Yield()
	return finish(f)
}

// checkTask returns the thread at position, or a new one for a function.
func checkTask(f *luau.Frame, position int) *luau.Thread {
	if thread := f.Argument(position).AsThread(); thread != nil {
		return thread
	}
	f.ChargeMemory(256)
	return f.VM().NewThread(f.CheckType(position, luau.TypeFunction))
}

// prepareTask returns the thread at position, and an action that resumes it with the arguments that follow.
func prepareTask(f *luau.Frame, position int) (luau.Value, func()) {
	s, thread := getServer(f), checkTask(f, position)
	arguments := slices.Clone(f.Arguments()[position:])
	retained := luau.NewList(append(arguments, thread.Value())...).Value()
	f.ChargeMemory(256 + 32*len(arguments))
	s.vm.Retain(retained)
	return thread.Value(), func() {
		s.resume(thread, arguments...)
		s.vm.Release(retained)
	}
}

func deferTask(f *luau.Frame) []luau.Value {
	s := getServer(f)
	if s.deferDepth >= maxDeferDepth {
		panic(f.Errorf("Maximum re-entrancy depth (%d) exceeded calling task.defer", maxDeferDepth))
	} else if len(s.deferred) >= maxDeferredCount {
		panic(f.Errorf("more than %d calls of task.defer in one frame", maxDeferredCount))
	}
	thread, action := prepareTask(f, 1)
	s.deferAction(action)
	return f.Return(thread)
}

func delayTask(f *luau.Frame) []luau.Value {
	delay := toDuration(f.OptionalNumber(1, 0))
	thread, action := prepareTask(f, 2)
	getServer(f).scheduleTimer(max(delay, frameTime), action)
	return f.Return(thread)
}

var taskFunctions = map[string]luau.GoFunction{
	"defer": deferTask,
	"delay": delayTask,
	"spawn": func(f *luau.Frame) []luau.Value {
		thread := checkTask(f, 1)
		if thread.Status() != luau.StatusSuspended {
			panic(f.Errorf("cannot spawn non-suspended coroutine"))
		}
		getServer(f).resume(thread, f.Arguments()[1:]...)
		return f.Return(thread.Value())
	},
	"wait": func(f *luau.Frame) []luau.Value {
		return returnAfterWait(f, toDuration(f.OptionalNumber(1, 0)), false)
	},
	"cancel": func(f *luau.Frame) []luau.Value {
		if err := f.CheckType(1, luau.TypeThread).AsThread().Close(); err != nil {
			panic(f.Errorf("%v", err))
		}
		return nil
	},
	"synchronize":   doNothing,
	"desynchronize": doNothing,
}

func doNothing(*luau.Frame) []luau.Value { return nil }
