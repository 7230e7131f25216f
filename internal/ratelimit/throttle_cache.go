package ratelimit

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxThrottles bounds the exhausted limits that a ThrottleCache tracks. A limit beyond it rejects no call.
const maxThrottles = 4096

// UnknownPartition is the partition of a call whose sender lacks the cluster's layout. A full partition then rejects only
// the calls that are certain to reach it: those on the same sorted map, queue, or key of a hash map.
const UnknownPartition = ^uint32(0)

var requestLimits = [...]pb.Cause{
	pb.Cause_UNIVERSE_UNITS, pb.Cause_STRUCTURE_UNITS, pb.Cause_PARTITION_UNITS,
	pb.Cause_KEY_WRITE_UNITS, pb.Cause_KEY_READ_UNITS,
}

// limitKey identifies one of the cluster's counters. What does not concern it is zero.
type limitKey struct {
	cause     pb.Cause
	universe  int64
	scope     pb.Scope
	kind      pb.Kind
	name, key string
	partition uint32
}

// getLimitKey returns the counter for cause that a memory-store call counts against, if there is one.
func getLimitKey(call *pb.Call, partition uint32, cause pb.Cause) (l limitKey, ok bool) {
	m, arguments := method.Unwrap(call)
	if m == nil || m.Family != method.MemoryStore {
		return limitKey{}, false
	}
	target := arguments.(method.StructureRequest)
	l = limitKey{cause: cause, universe: target.GetUniverse(), scope: target.GetScope()}
	isHashMap := m.Kind == pb.Kind_HASH_MAP
	hasOnePartition := !isHashMap || m.Fanout == method.OnePartition
	if cause == pb.Cause_UNIVERSE_UNITS {
		return l, true
	} else if cause == pb.Cause_PARTITION_UNITS && partition != UnknownPartition {
		l.partition = partition
		return l, hasOnePartition
	}
	if l.kind, l.name = m.Kind, target.GetName(); cause == pb.Cause_STRUCTURE_UNITS {
		return l, true
	} else if isHashMap {
		l.key = method.GetRoutingKey(arguments)
	}
	switch get, _ := arguments.(*pb.GetRequest); cause {
	case pb.Cause_PARTITION_UNITS:
		return l, hasOnePartition
	case pb.Cause_KEY_WRITE_UNITS:
		return l, isHashMap && hasOnePartition && (m.Writes || get.GetForUpdate())
	case pb.Cause_KEY_READ_UNITS:
		return l, isHashMap && hasOnePartition && !m.Writes
	default:
		return limitKey{}, false
	}
}

// isPrepaid reports whether call costs nothing more, so that a full limit does not apply to it.
func isPrepaid(call *pb.Call) bool {
	switch request := call.RequestMessage().(type) {
	case *pb.SetRequest:
		return request.Update != pb.SetRequest_NOT_AN_UPDATE
	case *pb.AbandonRequest:
		return true
	default:
		return false
	}
}

// ThrottleCache records the memory stores' request limits that have rejected a call, until their retry delays have passed.
// It is safe for concurrent use, and the zero value is empty.
type ThrottleCache struct {
	notEmpty atomic.Bool

	mu          sync.Mutex
	entries     map[limitKey]throttleEntry
	allExpireAt time.Time // When the last entry expires.
}

type throttleEntry struct {
	rejection *pb.Error
	until     time.Time
}

// IsEmpty reports, without a lock, that CheckCall would reject nothing.
func (t *ThrottleCache) IsEmpty() bool { return !t.notEmpty.Load() }

// RecordRejection records that a request limit rejected call, which was sent to partition. It keeps rejection.
func (t *ThrottleCache) RecordRejection(call *pb.Call, partition uint32, rejection *pb.Error, now time.Time) {
	l, ok := getLimitKey(call, partition, rejection.Cause)
	if rejection.Cause == pb.Cause_PARTITION_UNITS && rejection.Partition != nil && partition != UnknownPartition {
		l.partition, ok = *rejection.Partition, true // A listing may be rejected by another partition than its first.
	}
	if !ok {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.entries) >= maxThrottles {
		maps.DeleteFunc(t.entries, func(_ limitKey, old throttleEntry) bool { return !old.until.After(now) })
	}
	if len(t.entries) >= maxThrottles {
		return
	}
	if t.entries == nil {
		t.entries = map[limitKey]throttleEntry{}
	}
	until := now.Add(time.Duration(rejection.RetryAfterMs) * time.Millisecond)
	t.entries[l] = throttleEntry{rejection, until}
	if until.After(t.allExpireAt) {
		t.allExpireAt = until
	}
	t.notEmpty.Store(true)
}

// CheckCall returns a RequestThrottled if one of the limits of call, which is for partition, is known to be full.
func (t *ThrottleCache) CheckCall(call *pb.Call, partition uint32, now time.Time) *pb.Error {
	if isPrepaid(call) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !now.Before(t.allExpireAt) {
		t.entries = nil
		t.notEmpty.Store(false)
	}
	for _, cause := range requestLimits {
		if l, ok := getLimitKey(call, partition, cause); ok && t.entries[l].until.After(now) {
			e := proto.CloneOf(t.entries[l].rejection)
			e.Status, e.Message = pb.Status_RequestThrottled, "not sent, after "+e.Error()
			e.RetryAfterMs, e.OutcomeUnknown = (t.entries[l].until.Sub(now) + time.Millisecond - 1).Milliseconds(), false
			return e
		}
	}
	return nil
}
