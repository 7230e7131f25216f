package roblox

import "iter"

// callStack runs functions synchronously on one goroutine of its own. A simulated call runs the whole request path, which
// would otherwise grow the stack of each of a game's many coroutines to tens of kilobytes.
type callStack struct {
	action func()
	resume func() (struct{}, bool)
	close  func()
}

func newCallStack() *callStack {
	c := &callStack{}
	c.resume, c.close = iter.Pull(func(suspend func(struct{}) bool) {
		for isOpen := true; isOpen; isOpen = suspend(struct{}{}) {
			c.action()
		}
	})
	return c
}

func (c *callStack) call(action func()) {
	c.action = action
	if _, isOpen := c.resume(); !isOpen {
		panic("roblox: the call stack is closed, or an earlier call panicked")
	}
}
