package limit

import (
	"time"

	"github.com/playshard/playshard/node/concurrency"
)

// NewStandalone returns the Limiter of a single node that has no broker, and so owns the whole of every
// budget. It starts no goroutine, and TryAdmit always decides. Its owner calls Sweep now and then.
func NewStandalone(partitionCount int, getElapsedTime func() time.Duration) *Limiter {
	l := &Limiter{
		cfg:            Config{Partitions: partitionCount, Nodes: func() []string { return nil }, Now: time.Now},
		getElapsedTime: getElapsedTime, tasks: concurrency.NewInlineTasks(),
	}
	l.brokerUnreachable.Store(true)
	return l
}

// Sweep frees the counters that are idle.
func (l *Limiter) Sweep() { l.sweepSpaces() }
