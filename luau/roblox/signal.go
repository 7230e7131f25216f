package roblox

import (
	"slices"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

var (
	signalClass     = binding.NewClass[*signal]("RBXScriptSignal", "RBXScriptSignal")
	connectionClass = binding.NewClass[*connection]("RBXScriptConnection", "RBXScriptConnection")
)

// signal is an event of an instance. Its handlers run at once, each in its own thread, in order of connection.
type signal struct {
	value luau.Value
	// connections may hold disconnected ones. Elements are never overwritten, so that a fire in progress is unaffected.
	connections    []*connection
	connectedCount int
	// onCountChange, if set, is called after connectedCount has changed.
	onCountChange func()
}

// connection is a handler, or a thread in Wait.
type connection struct {
	signal   *signal // Nil once disconnected.
	function luau.Value
	origin   origin
	isOnce   bool
	waiter   waiter
}

// VisitValues implements luau.Referrer.
func (e *signal) VisitValues(visit func(luau.Value)) {
	visit(e.value)
	for _, c := range e.connections {
		visit(c.function)
	}
}

func (e *signal) add(f *luau.Frame, c *connection) *connection {
	f.ChargeMemory(128)
	c.signal, e.connections = e, append(e.connections, c)
	e.addToCount(1)
	return c
}

func (e *signal) addToCount(change int) {
	if e.connectedCount += change; e.onCountChange != nil {
		e.onCountChange()
	}
}

// connect adds the function at position as a handler.
func (e *signal) connect(f *luau.Frame, position int) *connection {
	return e.add(f, &connection{function: f.CheckType(position, luau.TypeFunction), origin: getServer(f).getOrigin(f.Thread())})
}

func (c *connection) disconnect() {
	e := c.signal
	if e == nil {
		return
	}
	c.signal, c.function = nil, luau.Nil
	if e.addToCount(-1); 2*e.connectedCount < len(e.connections) {
		e.connections = slices.DeleteFunc(slices.Clone(e.connections), func(other *connection) bool { return other.signal == nil })
	}
}

func (e *signal) fire(s *server, arguments ...luau.Value) {
	if e.connectedCount > 1 { // One handler may drop an argument that the next one needs.
		retained := luau.NewList(append(slices.Clip(arguments), e.value)...).Value()
		s.vm.Retain(retained)
		defer s.vm.Release(retained)
	}
	for _, c := range e.connections {
		if c.signal == nil {
			continue
		}
		function := c.function
		if c.isOnce {
			c.disconnect()
		}
		if c.waiter.thread != nil {
			s.wake(c.waiter, arguments...)
		} else {
			s.spawn(function, c.origin, arguments...)
		}
	}
}

func (e *signal) wait(f *luau.Frame) []luau.Value {
	c := e.add(f, &connection{waiter: newWaiter(f), isOnce: true})
	defer c.disconnect()
	return c.waiter.suspend(f)
}

func init() {
	connect := func(f *luau.Frame, e *signal) []luau.Value { return connectionClass.Return(f, e.connect(f, 2)) }
	wait := func(f *luau.Frame, e *signal) []luau.Value { return e.wait(f) }
	signalClass.Define(binding.Members[*signal]{Methods: map[string]binding.Method[*signal]{
		"Connect": connect, "connect": connect, "ConnectParallel": connect, "Wait": wait, "wait": wait,
		"Once": func(f *luau.Frame, e *signal) []luau.Value {
			c := e.connect(f, 2)
			c.isOnce = true
			return connectionClass.Return(f, c)
		},
	}})
	disconnect := func(_ *luau.Frame, c *connection) []luau.Value {
		c.disconnect()
		return nil
	}
	connectionClass.Define(binding.Members[*connection]{
		Methods: map[string]binding.Method[*connection]{"Disconnect": disconnect, "disconnect": disconnect},
		Properties: map[string]binding.Property[*connection]{
			"Connected": func(_ *luau.Frame, c *connection) luau.Value { return luau.Boolean(c.signal != nil) },
		},
	})
}
