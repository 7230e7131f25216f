package game

import "sync"

// WorkCounter is a Backend that sizes its runs by the processor time that they take.
type WorkCounter interface {
	AddWork(units int64)
}

// AddWork reports processor time that the source itself has used, in units of one simulated memory-store call.
func (g *Game) AddWork(units int64) {
	if counter, ok := g.cfg.Backend.(WorkCounter); ok {
		counter.AddWork(units)
	}
}

// DelayEnd counts as one call in flight until release is called, so that the loop goes on after Stop.
func (g *Game) DelayEnd() (release func()) {
	g.inFlight++
	return sync.OnceFunc(func() { g.inFlight-- })
}
