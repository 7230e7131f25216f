package traffic

import (
	"sync"
	"sync/atomic"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

// The time to check an object grows steeply with its unknown outcomes, so a series moves on to a new
// object after this many requests, or this many with an unknown outcome.
const (
	maxRequestsPerObject = maxItems - 1 // A watch adds one write.
	maxUnknownPerObject  = 2
)

var protoKinds = map[model.Kind]pb.Kind{
	model.HashMap: pb.Kind_HASH_MAP, model.SortedMap: pb.Kind_SORTED_MAP, model.Queue: pb.Kind_QUEUE, model.Lock: pb.Kind_HASH_MAP,
	model.DataStore: pb.Kind_DATA_STORE, model.OrderedStore: pb.Kind_ORDERED_DATA_STORE,
}

// objectSeries is a sequence of objects of one kind on one group, which its callers contend for. So
// a group that is down blocks no other group's callers, except on a hash map with several keys.
type objectSeries struct {
	kind       model.Kind
	groupIndex int // As for newObject.
	keys       []string
	// watched supplies objects whose watch has started. It is nil if the series has no watcher.
	watched    chan *watchedObject
	writeCount atomic.Int64 // Of the writes that the Go client has had acknowledged.

	mu                         sync.Mutex
	object                     model.Object
	watch                      *watchedObject // Nil if object is not watched.
	requestCount, unknownCount int
}

// getObject returns the object for the next request.
func (s *objectSeries) getObject(t *Traffic) model.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requestCount == 0 || s.requestCount == maxRequestsPerObject || s.unknownCount >= maxUnknownPerObject {
		if s.watch != nil {
			close(s.watch.retired)
		}
		select {
		case s.watch = <-s.watched:
			s.object = s.watch.object
		default:
			s.object, s.watch = t.newObject(s.kind, s.groupIndex), nil
		}
		s.requestCount, s.unknownCount = 0, 0
	}
	s.requestCount++
	return s.object
}

func (s *objectSeries) countUnknown(object model.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if object == s.object {
		s.unknownCount++
	}
}
