package replica

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// markerPrefix starts the entries that ProposeMarker appends. They are not passed to a Machine, and none of
// its own may start this way.
var markerPrefix = []byte("\xffplayshard mark\xff")

func isMarker(entry *raft.Log) bool {
	return entry.Type == raft.LogCommand && bytes.HasPrefix(entry.Data, markerPrefix)
}

// Capture is the state at a marker: a Machine's Snapshot, or a DiskMachine's *diskstate.View.
type Capture struct {
	Index uint64
	State io.WriterTo

	closeSnapshot func() // Set for a state in memory.
}

// Close releases the state.
func (c Capture) Close() {
	if c.closeSnapshot != nil {
		c.closeSnapshot()
	}
	if held, ok := c.State.(io.Closer); ok {
		_ = held.Close() // A View's never fails.
	}
}

// ProposeMarker appends an entry at which each replica that has called CaptureAtMarker with token captures its state.
func (r *Replica) ProposeMarker(token uint64) Proposal { return r.Propose(encodeMarker(token)) }

// CaptureAtMarker captures the state when the replica next applies a marker with this token, which should
// be random. A replica that is sent a snapshot from beyond the marker never does. The caller must stop, and
// Close a Capture that it has received.
func (r *Replica) CaptureAtMarker(token uint64) (captured <-chan Capture, stop func()) {
	entry, capture := string(encodeMarker(token)), make(chan Capture, 1)
	r.captures.add(entry, capture)
	return capture, func() { r.captures.remove(entry, capture) }
}

func encodeMarker(token uint64) []byte {
	return binary.BigEndian.AppendUint64(slices.Clone(markerPrefix), token)
}

// captureRequests holds the pending calls of CaptureAtMarker. A marker without one captures nothing, so replaying
// old markers is free.
type captureRequests struct {
	mu      sync.Mutex
	byEntry map[string]chan Capture
}

func (w *captureRequests) add(entry string, capture chan Capture) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byEntry == nil {
		w.byEntry = map[string]chan Capture{}
	}
	w.byEntry[entry] = capture
}

func (w *captureRequests) remove(entry string, capture chan Capture) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byEntry[entry] == capture {
		delete(w.byEntry, entry)
	}
	select {
	case unreceived := <-capture:
		unreceived.Close()
	default:
	}
}

func (w *captureRequests) captureIfRequested(entry *raft.Log, s state) {
	if !isMarker(entry) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if capture, ok := w.byEntry[string(entry.Data)]; ok {
		delete(w.byEntry, string(entry.Data))
		if captured, err := s.captureState(); err == nil { // Otherwise the replica is about to stop.
			held := Capture{Index: entry.Index, State: captured}
			if inMemory, ok := s.(*memoryState); ok {
				held.closeSnapshot = inMemory.memory.OpenSnapshot()
			}
			capture <- held
		}
	}
}
