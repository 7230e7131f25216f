package game

import (
	"math"
	"time"
)

// Never is the time of the next event of an empty Loop.
const Never = time.Duration(math.MaxInt64)

// Loop is a clock and its queue of events. It reads no real clock: a backend advances it, either as fast as
// it can or in step with real time. Events run one at a time, in order of time and then of scheduling.
// It is not safe for concurrent use. The zero value is an empty loop at time 0.
type Loop struct {
	now      time.Duration
	sequence uint64
	heap     []event
	// fifo[fifoHead:] has the events of AtInOrder, which spares most events the heap.
	fifo     []event
	fifoHead int
}

type event struct {
	at       time.Duration
	sequence uint64
	run      func()
}

func (e *event) isBefore(other *event) bool {
	return e.at < other.at || e.at == other.at && e.sequence < other.sequence
}

// Now returns the time since the start. During an event it is the time for which the event was scheduled.
func (l *Loop) Now() time.Duration { return l.now }

// After schedules run for delay from now.
func (l *Loop) After(delay time.Duration, run func()) { l.At(l.now+min(delay, Never-l.now), run) }

// At schedules run for a time, or for now if that has passed.
func (l *Loop) At(at time.Duration, run func()) {
	l.sequence++
	added := event{max(at, l.now), l.sequence, run}
	index := len(l.heap)
	l.heap = append(l.heap, added)
	for index > 0 && added.isBefore(&l.heap[(index-1)/2]) {
		l.heap[index] = l.heap[(index-1)/2]
		index = (index - 1) / 2
	}
	l.heap[index] = added
}

// AtInOrder is At, and takes constant time as long as successive calls have non-decreasing times.
func (l *Loop) AtInOrder(at time.Duration, run func()) {
	if at < l.now || len(l.fifo) > 0 && at < l.fifo[len(l.fifo)-1].at {
		l.At(at, run)
		return
	}
	if l.fifoHead > len(l.fifo)/2 {
		l.fifo, l.fifoHead = l.fifo[:copy(l.fifo, l.fifo[l.fifoHead:])], 0
	}
	l.sequence++
	l.fifo = append(l.fifo, event{at, l.sequence, run})
}

// NextTime returns the time of the next event, or Never.
func (l *Loop) NextTime() time.Duration {
	switch {
	case l.isFIFONext():
		return l.fifo[l.fifoHead].at
	case len(l.heap) > 0:
		return l.heap[0].at
	default:
		return Never
	}
}

func (l *Loop) isFIFONext() bool {
	return l.fifoHead < len(l.fifo) && (len(l.heap) == 0 || l.fifo[l.fifoHead].isBefore(&l.heap[0]))
}

// RunNext runs the next event if it is due before end, and reports whether it did. Otherwise it advances
// the clock to end.
func (l *Loop) RunNext(end time.Duration) bool {
	var next event
	switch {
	case l.NextTime() >= end:
		l.now = max(l.now, end)
		return false
	case l.isFIFONext():
		next = l.fifo[l.fifoHead]
		l.fifoHead++
	default:
		next = l.popHeap()
	}
	l.now = next.at
	next.run()
	return true
}

func (l *Loop) popHeap() event {
	size := len(l.heap) - 1
	first, last := l.heap[0], l.heap[size]
	index := 0
	for child := 1; child < size; child = 2*index + 1 {
		if child+1 < size && l.heap[child+1].isBefore(&l.heap[child]) {
			child++
		}
		if !l.heap[child].isBefore(&last) {
			break
		}
		l.heap[index], index = l.heap[child], child
	}
	l.heap[index], l.heap[size] = last, event{}
	l.heap = l.heap[:size]
	return first
}
