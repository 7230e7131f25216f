package luau

import "iter"

// These bound what a VM keeps for reuse. Reuse saves growing a new Go stack and frame chain for each coroutine.
const (
	maxIdleWorkers  = 2
	maxReusedFrames = 16
)

// worker is a goroutine that runs one coroutine after another. iter.Pull switches to it without involving the scheduler.
type worker struct {
	thread  *Thread
	frames  *Frame // The frame chain that the previous thread left.
	resume  func() (struct{}, bool)
	suspend func(struct{}) bool
	stop    func()
}

func (vm *VM) acquireWorker() *worker {
	if last := len(vm.idleWorkers) - 1; last >= 0 {
		w := vm.idleWorkers[last]
		vm.idleWorkers = vm.idleWorkers[:last]
		return w
	}
	vm.memory.estimate += goroutineBytes
	vm.stepsLeft -= goroutineSteps
	w := &worker{}
	w.resume, w.stop = iter.Pull(func(suspend func(struct{}) bool) {
		w.suspend = suspend
		for isActive := true; isActive; isActive = suspend(struct{}{}) {
			w.runThread()
		}
	})
	return w
}

// runThread runs w.thread with the spare frames of the previous thread. A thread that fails keeps its frames, for Thread.Stack.
func (w *worker) runThread() {
	t, caller := w.thread, w.thread.top
	caller.next, w.frames = w.frames, nil
	for depth := 0; caller.next != nil; depth++ {
		if depth == maxReusedFrames {
			caller.next = nil
			break
		}
		caller.next.thread, caller.next.caller, caller = t, caller, caller.next
	}
	if t.run(); t.failure == nil {
		w.frames, t.top.next = t.top.next, nil
	}
}

func (vm *VM) releaseWorker(w *worker) {
	if w.thread = nil; len(vm.idleWorkers) < maxIdleWorkers {
		vm.idleWorkers = append(vm.idleWorkers, w)
	} else {
		w.stop()
	}
}

// switchToWorker runs t on its goroutine until it yields or ends. A thread that is detached takes any worker.
func (t *Thread) switchToWorker() {
	if t.worker == nil {
		t.worker = t.vm.acquireWorker()
		t.worker.thread = t
		t.addToList()
	}
	t.worker.resume()
	if t.status == StatusDead || t.finishYield != nil {
		t.vm.releaseWorker(t.worker)
		t.worker = nil
	}
	if t.status == StatusDead {
		t.removeFromList()
	}
}
