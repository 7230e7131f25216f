package storegroup

import (
	"container/list"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// recheckDelay is how long a woken reader has to take its items before the next waiter is woken.
const recheckDelay = 25 * time.Millisecond

// waiters holds the WAIT_FOR_ITEMS Ops of a leader. Waking one is only a hint, so it needs no barrier: the
// TAKE that follows goes through the log.
type waiters struct {
	machine *memoryMachine

	mu     sync.Mutex
	queues map[memstore.Queue]*waitQueue
	closed bool
}

// waitQueue is the waiters of one queue, oldest first.
type waitQueue struct {
	list.List
	recheck *time.Timer
}

// iterateWaiters allows the waiter that it yields to be removed.
func (l *waitQueue) iterateWaiters() iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		for element := l.Front(); element != nil; {
			w := element.Value.(*waiter)
			if element = element.Next(); !yield(w) {
				return
			}
		}
	}
}

type waiter struct {
	task
	timeout *time.Timer
	element *list.Element // Nil once it has left the queue.
}

// minItemCount returns how many items must be visible for the waiter's read to find any.
func (w *waiter) minItemCount() int64 {
	if w.op.AllOrNothing {
		return int64(w.op.Count)
	}
	return 1
}

func newWaiters(m *memoryMachine) *waiters {
	return &waiters{machine: m, queues: map[memstore.Queue]*waitQueue{}}
}

func getQueueID(op *peerv1.Op) memstore.Queue {
	return memstore.Queue{Space: op.Space(), Name: op.Name}
}

func (ws *waiters) addWaiter(op *peerv1.Op, done func(*peerv1.Result)) {
	queue := getQueueID(op)
	ws.mu.Lock()
	if ws.closed {
		ws.mu.Unlock()
		done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
		return
	}
	if ws.queues[queue] == nil {
		ws.queues[queue] = &waitQueue{}
	}
	w := &waiter{task: task{op, done}}
	w.element = ws.queues[queue].PushBack(w)
	w.timeout = time.AfterFunc(time.Duration(op.WaitMs)*time.Millisecond, func() {
		ws.mu.Lock()
		waiting := w.element != nil
		if waiting {
			ws.removeWaiter(queue, w)
		}
		ws.mu.Unlock()
		if waiting {
			done(&peerv1.Result{})
		}
	})
	ws.mu.Unlock()
	ws.wakeWaiters(queue) // Items may have come since the reader's last attempt.
}

func (ws *waiters) removeWaiter(queue memstore.Queue, w *waiter) {
	l := ws.queues[queue]
	l.Remove(w.element)
	w.element = nil
	w.timeout.Stop()
	if l.Len() == 0 {
		delete(ws.queues, queue)
	}
}

// wakeWaiters completes as many waiters of each queue as its visible items can serve.
func (ws *waiters) wakeWaiters(queues ...memstore.Queue) {
	for _, queue := range queues {
		for _, w := range ws.selectWaiters(queue) {
			w.done(&peerv1.Result{Found: true})
		}
	}
}

func (ws *waiters) selectWaiters(queue memstore.Queue) (chosen []*waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	l := ws.queues[queue]
	if l == nil {
		return nil
	}
	// At the logged time: a later deadline comes with a tick, which wakes the queue again.
	result := ws.machine.read(l.Front().Value.(*waiter).op, 0)
	visible := result.Size
	if result.Code == peerv1.Code_WRONG_GROUP { // Their next TAKE finds the partition's group.
		visible = math.MaxInt64
	}
	for w := range l.iterateWaiters() {
		if visible <= 0 {
			break
		}
		if w.minItemCount() <= visible {
			visible -= int64(w.op.Count)
			chosen = append(chosen, w)
			ws.removeWaiter(queue, w)
		}
	}
	if l.Len() > 0 && (len(chosen) > 0 || result.Code == peerv1.Code_SWEEPING) {
		if l.recheck != nil {
			l.recheck.Stop()
		}
		l.recheck = time.AfterFunc(recheckDelay, func() { ws.wakeWaiters(queue) })
	}
	return chosen
}

// releaseAbandoned wakes the waiters of an abandoned read, whose next TAKE ends it.
func (ws *waiters) releaseAbandoned(abandon *peerv1.Op) {
	ws.mu.Lock()
	released := ws.removeIf(getQueueID(abandon), func(op *peerv1.Op) bool {
		return op.Client == abandon.Client && op.Sequence == abandon.Sequence
	})
	ws.mu.Unlock()
	for _, w := range released {
		w.done(&peerv1.Result{})
	}
}

func (ws *waiters) removeIf(queue memstore.Queue, match func(*peerv1.Op) bool) (removed []*waiter) {
	l := ws.queues[queue]
	if l == nil {
		return nil
	}
	for w := range l.iterateWaiters() {
		if match(w.op) {
			ws.removeWaiter(queue, w)
			removed = append(removed, w)
		}
	}
	return removed
}

// failAllWaiters completes every waiter with NOT_LEADER.
func (ws *waiters) failAllWaiters() {
	ws.failWaiters(peerv1.Code_NOT_LEADER, func(*peerv1.Op) bool { return true })
}

// failWaiters completes the waiters whose Op matches with code.
func (ws *waiters) failWaiters(code peerv1.Code, match func(*peerv1.Op) bool) {
	var removed []*waiter
	ws.mu.Lock()
	for queue := range ws.queues {
		removed = append(removed, ws.removeIf(queue, match)...)
	}
	ws.mu.Unlock()
	for _, w := range removed {
		w.done(&peerv1.Result{Code: code})
	}
}

func (ws *waiters) close() {
	ws.mu.Lock()
	ws.closed = true
	ws.mu.Unlock()
	ws.failAllWaiters()
}
