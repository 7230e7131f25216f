package luau

import (
	"fmt"
	"iter"
	"unsafe"
)

// Status is the state of a Thread, as coroutine.status names it.
type Status string

// The states of a Thread.
const (
	StatusSuspended Status = "suspended"
	StatusRunning   Status = "running"
	StatusNormal    Status = "normal" // It has resumed another thread.
	StatusDead      Status = "dead"
)

// Thread is a coroutine, or the stack of a VM.Call.
type Thread struct {
	header
	// HostData belongs to the host. If it holds Luau values, it must implement Referrer.
	HostData any

	vm          *VM
	status      Status
	body        Value
	environment *Table
	base        Frame
	// top is the innermost frame. It is kept current only when a Go function runs, an error is raised or the VM is traced.
	top *Frame

	resumer       *Thread
	resumeDepth   int
	callbackDepth int        // The number of active calls that may not yield.
	worker        *worker    // Not nil from the first resume until the thread ends, except while it is detached.
	finishYield   GoFunction // Not nil while the thread is detached. See detach.go.
	transferred   []Value    // The values of the latest resume, yield or return.
	injected      *Error     // What the pending yield must raise.
	failure       *Error     // The error that ended the thread.

	listPosition int // The index in VM.threads plus 1, or 0.
	isMain       bool
	isRetained   bool
	isCollected  bool
}

func (vm *VM) makeThread(body Value, environment *Table) *Thread {
	t := &Thread{vm: vm, status: StatusSuspended, body: body, environment: environment}
	t.base.vm, t.base.thread, t.top = vm, t, &t.base
	return t
}

func (vm *VM) makeCoroutine(body Value, environment *Table) *Thread {
	t := vm.makeThread(body, environment)
	vm.memory.estimate += frameBytes
	if vm.options.OnThreadCreate != nil {
		vm.options.OnThreadCreate(vm.current, t)
	}
	return t
}

// NewThread returns a suspended coroutine that calls body when it is first resumed.
func (vm *VM) NewThread(body Value) *Thread {
	t := vm.makeCoroutine(body, vm.globals)
	t.isRetained = true
	t.addToList()
	return t
}

func (t *Thread) addToList() {
	if t.listPosition == 0 {
		t.vm.threads = append(t.vm.threads, t)
		t.listPosition = len(t.vm.threads)
	}
}

func (t *Thread) removeFromList() {
	if threads := t.vm.threads; t.listPosition > 0 {
		last := len(threads) - 1
		threads[t.listPosition-1], threads[last].listPosition = threads[last], t.listPosition
		threads[last], t.vm.threads, t.listPosition = nil, threads[:last], 0
	}
}

// Value returns t as a Value.
func (t *Thread) Value() Value { return Value{unsafe.Pointer(t), uint64(TypeThread)} }

// Status returns the state of t.
func (t *Thread) Status() Status { return t.status }

// IsYieldable reports whether t is a coroutine that is not inside a metamethod or Frame.CallWithoutYield.
func (t *Thread) IsYieldable() bool { return !t.isMain && t.callbackDepth == 0 }

// isInCallback reports whether t, which may be nil, or a thread that resumed it is in a call that may not yield.
// Such a call's caller may hold values in Go variables alone.
func (t *Thread) isInCallback() bool {
	for ; t != nil; t = t.resumer {
		if t.callbackDepth > 0 {
			return true
		}
	}
	return false
}

// Stack iterates over the active calls of t, innermost first. After an error, they are the calls that were active then.
func (t *Thread) Stack() iter.Seq[StackFrame] {
	return func(yield func(StackFrame) bool) {
		for f := t.top; f.caller != nil && yield(f.describe()); {
			f = f.caller
		}
	}
}

// Resume runs t until it yields, returns or fails, and returns the values that it yielded or returned.
// The error is ErrClosed or an *Error. A GoFunction may call Resume.
func (t *Thread) Resume(arguments ...Value) ([]Value, error) {
	if t.vm.isClosed {
		return nil, ErrClosed
	}
	return exportResults(t.resume(arguments))
}

// ResumeWithError is Resume, except that the pending yield raises value as an error.
func (t *Thread) ResumeWithError(value Value) ([]Value, error) {
	if t.status == StatusSuspended {
		t.injected = &Error{Value: value}
	}
	return t.Resume()
}

func (t *Thread) resume(arguments []Value) ([]Value, *Error) {
	vm, resumer := t.vm, t.vm.current
	switch {
	case t.isCollected:
		return nil, &Error{Value: String("cannot resume a coroutine that was collected; the host must retain the threads that it holds")}
	case t.status != StatusSuspended:
		return nil, &Error{Value: String(fmt.Sprintf("cannot resume %s coroutine", t.status))}
	case resumer == nil:
		vm.stepsLeft, vm.deferredSteps, t.resumeDepth = 0, vm.options.Limits.Steps, 0
	case resumer.resumeDepth == maxResumeDepth:
		return nil, resumer.top.limitError(StackLimitError, fmt.Sprintf("stack overflow: more than %d nested coroutines", maxResumeDepth))
	default:
		vm.stepsLeft -= resumeSteps
		resumer.status, t.resumeDepth = StatusNormal, resumer.resumeDepth+1
	}
	vm.current, t.resumer, t.status, t.isRetained, t.transferred = t, resumer, StatusRunning, false, arguments
	if t.isMain {
		t.run()
	} else {
		t.switchToWorker()
	}
	if vm.current, t.resumer = resumer, nil; resumer != nil {
		resumer.status = StatusRunning
	} else if t.failure != nil && t.failure.Kind == MemoryLimitError {
		vm.collect() // The next script must not fail on this one's garbage.
	}
	results := t.transferred
	t.transferred = nil
	return results, t.failure
}

// run calls the body of t, or continues it if t is detached, and records how it ended.
func (t *Thread) run() {
	switch {
	case t.injected != nil:
		t.failure = t.injected
	case t.finishYield != nil:
		t.transferred, t.failure = t.continueDetached()
	default:
		t.transferred, t.failure = t.base.callRecovering(t.body, t.transferred)
	}
	if t.finishYield != nil && t.injected == nil {
		t.status, t.failure = StatusSuspended, nil
		return
	}
	t.status, t.body, t.finishYield = StatusDead, Value{}, nil
	if t.failure == nil || t.failure.Kind == threadUnwinding {
		t.top, t.failure = &t.base, nil
	} else if t.failure.Stack == nil {
		for frame := range t.Stack() {
			if t.failure.Stack = append(t.failure.Stack, frame); len(t.failure.Stack) == maxErrorFrames {
				break
			}
		}
	}
}

// Yield suspends the running coroutine, whose resumer receives values. It returns the arguments of the next resume, which are
// valid until the next call on f. It raises an error if the thread is not yieldable. If the thread is closed instead,
// Yield panics, so that the deferred calls of the GoFunction run.
func (f *Frame) Yield(values ...Value) []Value {
	f.thread.isRetained = f.thread.IsYieldable()
	return f.yield(values)
}

func (f *Frame) yield(values []Value) []Value {
	t := f.thread
	if !t.IsYieldable() {
		panic(f.operationError("attempt to yield across metamethod/C-call boundary"))
	}
	t.top, t.status, t.transferred = f, StatusSuspended, values
	t.worker.suspend(struct{}{})
	if err := t.injected; err != nil {
		t.injected = nil
		panic(err)
	}
	return f.Return(t.transferred...)
}

// Close ends t, if it is suspended, without running any more of its Luau code. It fails if t is running or has resumed another thread.
func (t *Thread) Close() error {
	switch t.status {
	case StatusSuspended:
		t.closeSuspended()
	case StatusRunning, StatusNormal:
		return fmt.Errorf("cannot close %s coroutine", t.status)
	}
	return nil
}

func (t *Thread) closeSuspended() {
	if t.worker != nil {
		t.injected, t.status = &Error{Kind: threadUnwinding}, StatusRunning
		t.callbackDepth++ // A deferred Go call must not yield again.
		t.switchToWorker()
	}
	t.status, t.body, t.finishYield, t.top = StatusDead, Value{}, nil, &t.base
	t.removeFromList()
}
