// Package devstate holds what tests control in a dev cluster: the clock offset and the injected faults.
//
// All nodes of such a cluster run on one machine, and share this state as memory: a mapped file if they are
// processes, and the heap if they run inside a test. A change therefore reaches every node at one instant, also a
// node that is paused or down. Had it travelled in messages, the nodes' clocks would disagree for a moment, and
// clock synchronization would undo an advance or apply it twice.
package devstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"github.com/gofrs/flock"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/platform"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	keptResults            = 1024
	maxIdempotencyKeyBytes = 256
	lockRetryDelay         = time.Millisecond
)

// sharedMemory holds no pointer. Its zero value has no offset and no fault.
type sharedMemory struct {
	// offsetNs is the only field that outlasts a run of the cluster, so it stays first in every version.
	offsetNs   atomic.Int64
	faultCount atomic.Int64
	// slots[i] is 0 if it is free, and otherwise the slotValue of the fault in definitions[i].
	slots [MaxFaults]atomic.Uint64

	// Only applyOnce's callers write the fields below.
	definitions [MaxFaults]encodedFault
	lastFaultID uint32
	resultCount uint64
	results     [keptResults]keptResult // A ring.
}

// keptResult is the result of a request that had an idempotency key.
type keptResult struct {
	keyHash, requestHash uint64
	value                int64
}

const (
	sharedBytes = int64(unsafe.Sizeof(sharedMemory{}))
	offsetBytes = int64(unsafe.Sizeof(atomic.Int64{}))
)

// State is one process's view of the shared state. It is safe for concurrent use.
type State struct {
	shared *sharedMemory
	file   *os.File // Nil if shared is on the heap.

	mu      sync.Mutex // Orders this process's access to the fields that are not atomic.
	decoded [MaxFaults]*pb.Fault
}

// New returns a state for nodes that run in this process.
func New() *State { return &State{shared: new(sharedMemory)} }

// PrepareFile readies the file at path for a run of a cluster. It keeps the clock offset of the last run, and removes
// its faults. No process may have the file open.
func PrepareFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// A sparse file would save the write, but a full disk would then crash a node that writes to the mapping.
	_, err = file.WriteAt(make([]byte, sharedBytes-offsetBytes), offsetBytes)
	return errors.Join(err, file.Truncate(sharedBytes), file.Close())
}

// OpenFile returns the state in a file from PrepareFile. The file stays open until the process ends.
func OpenFile(path string) (*State, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Size() != sharedBytes {
		return nil, errors.Join(fmt.Errorf("%s was not prepared by this version of `playshard dev`", path), err, file.Close())
	}
	address, err := platform.MapFile(file, int(sharedBytes))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot map %s: %w", path, err), file.Close())
	}
	return &State{shared: (*sharedMemory)(address), file: file}, nil
}

// keyedRequest is a request that changes the state.
type keyedRequest interface {
	proto.Message
	GetIdempotencyKey() string
	MarshalVT() ([]byte, error)
}

// applyOnce calls change while no other change runs in any process. For a repeat of a request that has an
// idempotency key, it returns the earlier result instead.
func (s *State) applyOnce(ctx context.Context, request keyedRequest, change func() (int64, error)) (int64, error) {
	key := request.GetIdempotencyKey()
	if len(key) > maxIdempotencyKeyBytes {
		return 0, pb.Invalidf("the idempotency key has %d bytes; the limit is %d", len(key), maxIdempotencyKeyBytes)
	}
	if s.file != nil {
		lock := flock.New(s.file.Name())
		if _, err := lock.TryLockContext(ctx, lockRetryDelay); err != nil {
			return 0, pb.Unavailablef("cannot lock the dev cluster's state: %v", err)
		}
		defer lock.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if key == "" {
		return change()
	}
	encoded, _ := request.MarshalVT() // Generated encoders cannot fail.
	keyHash, requestHash := xxhash.Sum64String(key)|1, xxhash.Sum64(append(encoded, proto.MessageName(request)...))
	for _, kept := range &s.shared.results {
		switch {
		case kept.keyHash != keyHash:
		case kept.requestHash == requestHash:
			return kept.value, nil
		default:
			return 0, pb.Errorf(pb.Status_InvalidRequest, pb.Cause_IDEMPOTENCY_KEY_REUSED,
				"the idempotency key %.64q was used for a different request; give each operation a new key", key)
		}
	}
	value, err := change()
	if err == nil {
		s.shared.results[s.shared.resultCount%keptResults] = keptResult{keyHash, requestHash, value}
		s.shared.resultCount++
	}
	return value, err
}
