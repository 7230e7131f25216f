package mover

import (
	"context"
	"math/rand/v2"
	"sync"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/storegroup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/admission"
)

// Source runs the TRANSFER Ops of one replica. It works only while such an Op waits, so a partition is never frozen
// for a driver that has gone. Its progress is in memory: after a change of leader the move fails, and is aborted.
type Source struct {
	group     *storegroup.Group
	client    Client
	admission *admission.Controller
	tasks     *concurrency.Tasks

	// scanMu is held during a chunk of a scan and the pause after it, so that all of the group's copies share one pace.
	scanMu sync.Mutex

	mu        sync.Mutex
	transfers map[uint32]*transfer // The latest of each partition.
}

// NewSource makes group serve TRANSFER Ops. The caller must Close the result.
func NewSource(group *storegroup.Group, runner Runner, controller *admission.Controller) *Source {
	s := &Source{group: group, client: Client{runner}, admission: controller, tasks: concurrency.NewTasks(), transfers: map[uint32]*transfer{}}
	group.OnTransfer = s.startTransfer
	return s
}

// Close fails the Ops that are running, and waits for them.
func (s *Source) Close() { s.tasks.Close() }

func (s *Source) startTransfer(op *peerv1.Op, done func(*peerv1.Result)) {
	if !s.tasks.TryGo(func() { done(s.runTransfer(s.tasks.Context(), op)) }) {
		done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
	}
}

func (s *Source) runTransfer(ctx context.Context, op *peerv1.Op) *peerv1.Result {
	t := s.ensureTransfer(op)
	if t.begin.Id != op.Move.Id {
		return peerv1.NewRejectedResult(pb.Unavailablef("move %d of partition %d has been followed by move %d", op.Move.Id, op.Partition, t.begin.Id))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil && !t.isComplete {
		t.err = t.runAction(ctx, op.Move.Action)
	}
	if t.err != nil || t.isComplete {
		t.export = nil
	}
	if t.err != nil {
		return peerv1.NewRejectedResult(pb.Unavailablef("%v", t.err))
	}
	return &peerv1.Result{Found: !t.isCopied, Bytes: t.copiedBytes}
}

// ensureTransfer returns the transfer of op's move, or of a later one.
func (s *Source) ensureTransfer(op *peerv1.Op) *transfer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.transfers[op.Partition]; t != nil && t.begin.Id >= op.Move.Id {
		return t
	}
	begin := op.Move.CloneVT()
	begin.Action, begin.Session = peerv1.MoveStep_BEGIN_EXPORT, rand.Uint64()
	s.transfers[op.Partition] = &transfer{source: s, partition: op.Partition, begin: begin}
	return s.transfers[op.Partition]
}
