package transport

import (
	"time"

	"github.com/hashicorp/raft"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// maxAppendBytes bounds the entries in one request, unless a single one is larger. Raft batches by count,
	// and a follower responds to no heartbeat while it stores a batch.
	maxAppendBytes = 1 << 20
	// An append of more than largeAppendBytes uses the snapshot connection.
	largeAppendBytes = 512 << 10
	// A follower outside the quorum is delayed by up to maxBatchDelays batch delays. If a follower in the
	// quorum fails, a commit waits for at most two.
	batchDelaysPerTimeout = 100
	maxBatchDelays        = 8
	// heartbeatsPerTimeout is how many heartbeats a follower can expect within its timeout.
	heartbeatsPerTimeout = 3
)

// AppendEntries implements raft.Transport.
func (e *Endpoint) AppendEntries(peer raft.ServerID, _ raft.ServerAddress, args *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	send := e.sendEntries
	if len(args.Entries) == 0 && args.PrevLogEntry == 0 {
		send = e.sendAlignedHeartbeat
	}
	reply, err := send(peer, args)
	if err != nil {
		return err
	}
	*resp = raft.AppendEntriesResponse{Term: reply.Term, LastLog: reply.LastIndex, Success: reply.Success, NoRetryBackoff: reply.NoRetryBackoff}
	return nil
}

// sendAlignedHeartbeat waits for the next multiple of the heartbeat interval on the wall clock, so that an idle node
// wakes once for all groups and all peers. A follower that is catching up gets its heartbeat without delay.
func (e *Endpoint) sendAlignedHeartbeat(peer raft.ServerID, args *raft.AppendEntriesRequest) (*peerv1.RaftReply, error) {
	before := e.Progress(peer, args.Term)
	interval := e.network.timeout / heartbeatsPerTimeout
	if before.Applied && !e.sleep(interval-time.Duration(time.Now().UnixNano())%interval) {
		return nil, errClosed
	}
	reply, err := e.sendHeartbeat(peer, args)
	if reply.GetSuccess() && reply.ContactId != before.contactID {
		return e.sendHeartbeat(peer, args) // The follower ignores the catch-up index until its id is echoed.
	}
	return reply, err
}

// sendHeartbeat adds the commit index, which raft sends only with entries or after its CommitTimeout.
func (e *Endpoint) sendHeartbeat(peer raft.ServerID, args *raft.AppendEntriesRequest) (*peerv1.RaftReply, error) {
	progress := e.Progress(peer, args.Term)
	committed := e.waitForReplica().GetCommitIndex(args.Term)
	request := e.newAppendRequest(peer, args.Term, &peerv1.RaftAppend{
		CommitIndex:  min(committed, progress.Match),
		CatchUpIndex: committed,
		ContactId:    progress.contactID,
	})
	reply, err := e.callOnce(request, 2*e.network.timeout)
	e.updateProgress(peer, args.Term, func(p *Progress) {
		p.Applied = reply.GetCaughtUp()
		if reply.GetSuccess() {
			p.LastContact, p.contactID, p.pressure = time.Now(), reply.ContactId, reply.ResourcePressure
			p.spareDiskBytes, p.memoryCritical = reply.SpareDiskBytes, reply.MemoryCritical
		}
	})
	return reply, err
}

// sendEntries sends the entries in as many requests as their size takes.
func (e *Endpoint) sendEntries(peer raft.ServerID, args *raft.AppendEntriesRequest) (*peerv1.RaftReply, error) {
	started := time.Now()
	index, term, rest := args.PrevLogEntry, args.PrevLogTerm, args.Entries
	committed := e.selectCommitIndex(peer, args, started)
	for {
		entries := encodeEntries(rest)
		last := index + uint64(len(entries))
		reply, err := e.callWithRetry(e.newAppendRequest(peer, args.Term, &peerv1.RaftAppend{
			PreviousIndex: index,
			PreviousTerm:  term,
			Entries:       entries,
			CommitIndex:   min(committed, last), // Raft would commit a stale tail beyond last.
		}))
		if !reply.GetSuccess() {
			return reply, err
		}
		e.updateProgress(peer, args.Term, func(p *Progress) {
			p.Match, p.RequiredIndex, p.LastContact, p.contactID, p.pressure = last, last, time.Now(), reply.ContactId, reply.ResourcePressure
			p.spareDiskBytes, p.memoryCritical = reply.SpareDiskBytes, reply.MemoryCritical
			if last >= args.LeaderCommitIndex {
				p.UpToDateAt = started
			}
		})
		if rest = rest[len(entries):]; len(rest) == 0 {
			e.delayNonQuorumFollower(args, last)
			return reply, nil
		}
		index, term = last, entries[len(entries)-1].Term
	}
}

// selectCommitIndex returns the commit index to send. It returns 0 if the follower is up to date and was sent
// one less than a batch delay ago. The follower then applies entries in batches, which is cheaper, and
// responds to most appends sooner.
func (e *Endpoint) selectCommitIndex(peer raft.ServerID, args *raft.AppendEntriesRequest, now time.Time) (index uint64) {
	e.updateProgress(peer, args.Term, func(p *Progress) {
		isUpToDate := len(args.Entries) > 0 && args.PrevLogEntry >= args.LeaderCommitIndex
		if !isUpToDate || now.Sub(p.commitSentAt) >= e.network.timeout/batchDelaysPerTimeout {
			index, p.commitSentAt = args.LeaderCommitIndex, now
		}
	})
	return index
}

// delayNonQuorumFollower lets entries accumulate for a follower that was not needed for the quorum, so that many cost
// one request and one log write. The delay lasts while entries commit without the follower. Once an entry
// needs it, it responds first and is no longer delayed. A follower that is catching up is never delayed.
func (e *Endpoint) delayNonQuorumFollower(args *raft.AppendEntriesRequest, last uint64) {
	committed := e.waitForReplica().GetCommitIndex(args.Term)
	if n := len(args.Entries); n == 0 || n >= e.waitForReplica().MaxAppendEntries() || last < args.LeaderCommitIndex || committed < last {
		return
	}
	for delayCount := 0; delayCount < maxBatchDelays && e.sleep(e.network.timeout/batchDelaysPerTimeout); delayCount++ {
		before := committed
		if committed = e.waitForReplica().GetCommitIndex(args.Term); committed <= before {
			return
		}
	}
}

// callWithRetry retries request, each time with a deadline, until the peer responds or this replica no longer
// replicates to it. Raft does not see the failures, because it would back off for up to 10 s, and delay a
// restarted peer for that long.
func (e *Endpoint) callWithRetry(request *peerv1.RaftRequest) (*peerv1.RaftReply, error) {
	for {
		reply, err := e.callOnce(request, 10*e.network.timeout)
		if err == nil || !e.sleep(e.network.timeout/10) || !e.waitForReplica().IsReplicatingTo(request.Term, raft.ServerID(request.To)) {
			return reply, err
		}
	}
}

func (e *Endpoint) newAppendRequest(peer raft.ServerID, term uint64, body *peerv1.RaftAppend) *peerv1.RaftRequest {
	request := e.newRequest(peer, term)
	request.Body = &peerv1.RaftRequest_Append{Append: body}
	return request
}

func isLargeAppend(request *peerv1.RaftRequest) bool {
	bytes := 0
	for _, entry := range request.GetAppend().GetEntries() {
		bytes += len(entry.Data)
	}
	return bytes > largeAppendBytes
}

// encodeEntries returns as many of the entries as fit in one request.
func encodeEntries(entries []*raft.Log) []*peerv1.RaftEntry {
	encoded, bytes := make([]*peerv1.RaftEntry, 0, len(entries)), 0
	for _, entry := range entries {
		if bytes += len(entry.Data); bytes > maxAppendBytes && len(encoded) > 0 {
			break
		}
		encoded = append(encoded, &peerv1.RaftEntry{Term: entry.Term, Type: uint32(entry.Type), Data: entry.Data})
	}
	return encoded
}
