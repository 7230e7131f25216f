// Package storegroup is one replica of a group that holds partitions: a memstore under raft, or for a
// durable group a store on disk. On the leader it batches many Ops into each log entry, serves reads under
// a lease or a shared barrier, logs the passing of time, and wakes waiting queue reads.
package storegroup

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/ownership"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// Group is this node's replica of a memory group or a durable group.
type Group struct {
	*replica.Replica
	epoch       uint64
	clock       *clustertime.Clock
	store       stateMachine
	batches     *batchQueue
	waiters     *waiters
	expiryTimer *expiryTimer
	// source distinguishes this replica's stamps from those that were read from another monotonic clock.
	source uint64
	// A memory group has a machine, and a durable group has readers.
	machine *memoryMachine
	readers *readQueue
	// OnTransfer runs each TRANSFER. It must be set before the first, and must not block.
	OnTransfer func(op *peerv1.Op, done func(*peerv1.Result))
	// commitWaitStart is when the wait for the oldest entry in flight began, since processStart, or 0.
	commitWaitStart atomic.Int64

	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// stateMachine is the part of either kind of state machine that a Group may call at any time.
type stateMachine interface {
	// getEpoch returns the epoch as of the last entry.
	getEpoch() uint64
	getNextDueMs() int64
	getUsage() map[peerv1.Space]int64
	refreshHeapEstimate() *heapEstimate
	getStoredBytes() int64
	getOwnership() *ownership.Table
	getSerialEpoch() uint64
	measurePartitions() map[uint32]int64
	beginExport(g *Group, partition uint32, step *peerv1.MoveStep) (Export, error)
}

// pendingProposal is a batch that has been proposed and has no result yet.
type pendingProposal struct {
	batch    batch
	stamp    grouptime.Stamp
	pressure replica.ResourcePressure
	proposal replica.Proposal
}

// Start runs a replica on host, with a memstore as its state machine.
func Start(host *replica.Host, cfg replica.Config, clock *clustertime.Clock) (*Group, error) {
	m := newMemoryMachine(host.Memory().MaxWatchHistoryBytes())
	g := &Group{store: m, machine: m, waiters: newWaiters(m)}
	cfg.Machine = m
	ctx, err := g.startReplica(host, cfg, clock)
	if err != nil {
		return nil, err
	}
	// One entry is in flight. The next fills while it commits, so entries grow with the load.
	g.workers.Go(func() { g.runProposeLoop(ctx, g.completeProposal) })
	g.workers.Go(func() { g.serveFeeds(ctx) })
	return g, nil
}

// startReplica returns the context of the group's workers.
func (g *Group) startReplica(host *replica.Host, cfg replica.Config, clock *clustertime.Clock) (ctx context.Context, err error) {
	g.epoch, g.clock, g.source, g.batches, g.expiryTimer = cfg.Epoch, clock, rand.Uint64()|1, newBatchQueue(), newExpiryTimer()
	cfg.StoredBytes = g.store.getStoredBytes
	if g.Replica, err = host.Start(cfg); err != nil {
		return nil, err
	}
	ctx, g.cancel = context.WithCancel(context.Background())
	g.workers.Go(func() { g.runExpiryLoop(ctx) })
	return ctx, nil
}

// Close stops the replica and completes every pending Op.
func (g *Group) Close() error {
	g.cancel()
	err := g.Replica.Close()
	g.workers.Wait()
	g.batches.close()
	g.waiters.close()
	return err
}

// Submit runs op if this replica leads, and calls done exactly once, now or later. done must not block. It
// never gets SWEEPING: such an Op is queued again, and each attempt sweeps some more.
func (g *Group) Submit(op *peerv1.Op, done func(*peerv1.Result)) {
	switch {
	case op.Verb == peerv1.Verb_WAIT_FOR_ITEMS && g.machine != nil:
		g.waiters.addWaiter(op, done)
	case op.Verb == peerv1.Verb_TRANSFER:
		g.OnTransfer(op, done)
	case isWatchVerb(op.Verb) && g.machine != nil:
		g.submitWatch(task{op, done})
	case op.Writes() || !g.readUnderLease(task{op, done}):
		g.batches.enqueueOrReject(task{op, done})
	}
}

// Usage returns the bytes that each space holds in this replica.
func (g *Group) Usage() map[peerv1.Space]int64 { return g.store.getUsage() }

// runProposeLoop proposes each batch as one entry, and passes it to complete.
func (g *Group) runProposeLoop(ctx context.Context, complete func(pendingProposal)) {
	for isBusy := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-g.batches.ready:
		}
		if isBusy {
			wire.YieldWhileGrowing(g.batches.countOldestBatch)
		}
		p := pendingProposal{batch: g.batches.dequeueBatch(), pressure: g.ResourcePressure()}
		isBusy = len(p.batch.writes)+len(p.batch.reads) > 1
		if !g.clock.IsSet() {
			p.batch.failTasks(peerv1.Code_NOT_LEADER)
			continue
		}
		p.stamp = g.readStamp()
		p.batch.writes = g.rejectOverwrites(p.batch.writes)
		retryBudgetBytes := g.RetryBudget()
		for _, t := range p.batch.writes {
			t.op.NoGrowth, t.op.RetryBudgetBytes = p.pressure.Resource != peerv1.ResourcePressure_NO_PRESSURE, retryBudgetBytes
		}
		if g.readers != nil {
			g.limitHistory(p.batch.writes)
		}
		p.batch.writes = g.prependBeginEpoch(p.batch.writes)
		entry := encodeEntry(p.stamp, p.batch.writes)
		if g.machine != nil {
			g.machine.proposed.Store(&entry[0])
		}
		p.proposal = g.Propose(entry)
		complete(p)
	}
}

// prependBeginEpoch starts every entry with the group's epoch until one such has been applied. Nothing is
// served before that, because even a lease comes from an entry.
func (g *Group) prependBeginEpoch(writes []task) []task {
	if g.store.getEpoch() >= g.epoch {
		return writes
	}
	return slices.Insert(writes, 0, task{&peerv1.Op{Verb: peerv1.Verb_BEGIN_EPOCH, Generation: g.epoch}, func(*peerv1.Result) {}})
}

// completeProposal completes a batch's tasks once its entry is applied. The entry is the barrier of the batch's reads:
// they arrived before it was proposed, so this replica still led after they began.
func (g *Group) completeProposal(p pendingProposal) {
	g.commitWaitStart.Store(int64(time.Since(processStart)))
	outcome, err := p.proposal.Wait()
	g.commitWaitStart.Store(0)
	if err != nil {
		code := peerv1.Code_INTERRUPTED
		if errors.Is(err, replica.ErrNotLeader) {
			code = peerv1.Code_NOT_LEADER
		}
		p.batch.failTasks(code)
		return
	}
	applied := outcome.(*applyResult)
	for i, t := range p.batch.writes {
		if t.op.Verb == peerv1.Verb_ABANDON {
			g.waiters.releaseAbandoned(t.op)
		}
		if t.op.Move.GetAction() == peerv1.MoveStep_FREEZE {
			g.waiters.failWaiters(peerv1.Code_WRONG_GROUP, func(op *peerv1.Op) bool { return !g.Ownership().Accepts(op) })
		}
		if applied.results[i].Code == peerv1.Code_NO_CAPACITY {
			applied.results[i] = newNodeFullResult(p.pressure)
		}
		g.completeTask(t, applied.results[i])
	}
	for _, t := range p.batch.reads {
		g.startRead(pendingRead{task: t, nowMs: p.stamp.NowMs})
	}
	g.waiters.wakeWaiters(applied.readyQueues...)
	g.expiryTimer.updateDeadline(applied.nextDueMs, p.stamp)
}

func (g *Group) completeTask(t task, result *peerv1.Result) {
	if result.Code == peerv1.Code_SWEEPING {
		g.batches.enqueueOrReject(t)
	} else {
		t.done(result)
	}
}

func newNodeFullResult(pressure replica.ResourcePressure) *peerv1.Result {
	return peerv1.NewRejectedResult(pb.Errorf(pb.Status_InternalError, pb.Cause_NODE_FULL,
		"%s, so writes that add data are refused until space is freed; reads and removes still work", pressure))
}

func newTooLargeResult(bytes int) *peerv1.Result {
	return peerv1.NewRejectedResult(pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE,
		"the write takes %d bytes in the log, and may take at most %d", bytes, maxWriteBytes))
}
