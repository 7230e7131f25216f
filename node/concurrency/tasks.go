package concurrency

import (
	"context"
	"sync"
)

// Tasks owns goroutines that may be started at any time, also while it closes.
type Tasks struct {
	ctx    context.Context
	cancel context.CancelFunc
	inline bool

	mu      sync.Mutex // Orders TryGo against Cancel, so that no goroutine starts during Wait.
	running sync.WaitGroup
}

// NewTasks returns an owner that the caller must Close.
func NewTasks() *Tasks {
	ctx, cancel := context.WithCancel(context.Background())
	return &Tasks{ctx: ctx, cancel: cancel}
}

// NewInlineTasks returns an owner that starts no goroutine: each task runs to its end in its caller.
// It is for deterministic, single-threaded use, where no task waits for another.
func NewInlineTasks() *Tasks {
	t := NewTasks()
	t.inline = true
	return t
}

// Context returns a context that Cancel ends. A task must return promptly once it has.
func (t *Tasks) Context() context.Context { return t.ctx }

// TryGo starts task, unless Cancel has been called. It reports whether it did.
func (t *Tasks) TryGo(task func()) bool {
	t.mu.Lock()
	open := t.ctx.Err() == nil
	if open && !t.inline {
		t.running.Go(task)
	}
	t.mu.Unlock()
	if open && t.inline {
		task()
	}
	return open
}

// Go is TryGo for a task that must run: after Cancel it runs in the caller.
func (t *Tasks) Go(task func()) {
	if !t.TryGo(task) {
		task()
	}
}

// Cancel ends the context without waiting.
func (t *Tasks) Cancel() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel()
}

// Close cancels the tasks and waits for them.
func (t *Tasks) Close() {
	t.Cancel()
	t.running.Wait()
}
