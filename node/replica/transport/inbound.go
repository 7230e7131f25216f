package transport

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Raft queues entries for its state machine by count, and responds to no heartbeat once that queue is full.
var errBacklogged = errors.New("the replica has yet to apply earlier entries")

func (e *Endpoint) handleRequest(ctx context.Context, request *peerv1.RaftRequest) (*peerv1.RaftReply, error) {
	if len(request.GetAppend().GetEntries()) > 0 && e.replica.IsBacklogged() {
		return nil, errBacklogged
	}
	if err := e.lockRequestsWithTimeout(ctx); err != nil {
		return nil, err
	}
	defer e.unlockRequests()
	switch body := request.Body.(type) {
	case *peerv1.RaftRequest_Append:
		return e.handleAppend(request, body.Append)
	case *peerv1.RaftRequest_Vote:
		return e.handleVote(request, body.Vote)
	case *peerv1.RaftRequest_TimeoutNow:
		return e.handleTimeoutNow(request)
	}
	return nil, errors.New("the request is not an append, a vote or a transfer")
}

// lockRequestsWithTimeout fails once the caller must have timed out, because a framed connection does not signal cancellation.
func (e *Endpoint) lockRequestsWithTimeout(ctx context.Context) error {
	select {
	case e.requestLock <- struct{}{}:
		return nil
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, stallTimeouts*e.network.timeout)
	defer cancel()
	return e.lockRequests(ctx)
}

func (e *Endpoint) lockRequests(ctx context.Context) error {
	select {
	case e.requestLock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *Endpoint) unlockRequests() { <-e.requestLock }

// deliverToRaft sends command to raft's main loop and returns its response.
func deliverToRaft[Response any](e *Endpoint, command any, data io.Reader) (*Response, error) {
	responses := make(chan raft.RPCResponse, 1)
	select {
	case e.rpcs <- raft.RPC{Command: command, Reader: data, RespChan: responses}:
	case <-e.ctx.Done():
		return nil, errClosed
	}
	response := <-responses // Raft responds to every RPC that it receives.
	switch {
	case e.ctx.Err() != nil:
		return nil, errClosed
	case response.Error != nil:
		return nil, response.Error
	}
	return response.Response.(*Response), nil
}

func (e *Endpoint) handleAppend(request *peerv1.RaftRequest, body *peerv1.RaftAppend) (*peerv1.RaftReply, error) {
	command, err := decodeAppend(request, body)
	if err != nil {
		return nil, err
	}
	if err := e.replica.CheckAppend(command); err != nil {
		return nil, err
	}
	skipSnapshotted(command, e.replica.SnapshotIndex())
	resp, err := deliverToRaft[raft.AppendEntriesResponse](e, command, nil)
	if err != nil {
		return nil, err
	}
	reply := &peerv1.RaftReply{Term: resp.Term, Success: resp.Success, LastIndex: resp.LastLog, NoRetryBackoff: resp.NoRetryBackoff}
	if resp.Success {
		e.withholdVotes()
		reply.ResourcePressure, reply.SpareDiskBytes = e.network.ResourcePressure(), e.network.spareDiskBytes.Load()
		reply.ContactId = e.replica.RecordLeaderContact(request.Term, body.CatchUpIndex, body.ContactId)
		reply.MemoryCritical = e.network.IsMemoryCritical()
		reply.CaughtUp = body.PreviousIndex == 0 && e.replica.CaughtUp()
	}
	return reply, nil
}

func decodeAppend(request *peerv1.RaftRequest, body *peerv1.RaftAppend) (*raft.AppendEntriesRequest, error) {
	command := &raft.AppendEntriesRequest{
		RPCHeader:         newRPCHeader(request.From),
		Term:              request.Term,
		PrevLogEntry:      body.PreviousIndex,
		PrevLogTerm:       body.PreviousTerm,
		LeaderCommitIndex: body.CommitIndex,
		Entries:           make([]*raft.Log, len(body.Entries)),
	}
	for i, entry := range body.Entries {
		if entry.Type > uint32(raft.LogConfiguration) {
			return nil, fmt.Errorf("an entry has the unknown type %d", entry.Type) // Raft would store it, and then panic.
		}
		command.Entries[i] = &raft.Log{Index: body.PreviousIndex + 1 + uint64(i), Term: entry.Term, Type: raft.LogType(entry.Type), Data: entry.Data}
	}
	return command, nil
}

// skipSnapshotted removes from an append what the follower's snapshot covers. That part is committed, so it
// matches the leader's log. Raft would look for it in the log alone and reject, and the leader would send
// snapshots repeatedly.
func skipSnapshotted(command *raft.AppendEntriesRequest, snapshotIndex uint64) {
	if command.PrevLogEntry > snapshotIndex {
		return
	}
	covered := min(snapshotIndex-command.PrevLogEntry, uint64(len(command.Entries)))
	command.PrevLogEntry, command.PrevLogTerm, command.Entries = 0, 0, command.Entries[covered:]
}

func (e *Endpoint) handleVote(request *peerv1.RaftRequest, vote *peerv1.RaftVote) (*peerv1.RaftReply, error) {
	if e.isVoteWithheld(vote) {
		return nil, errVotesWithheld
	}
	header := newRPCHeader(request.From)
	if vote.PreVote {
		resp, err := deliverToRaft[raft.RequestPreVoteResponse](e, &raft.RequestPreVoteRequest{
			RPCHeader: header, Term: request.Term, LastLogIndex: vote.LastIndex, LastLogTerm: vote.LastTerm,
		}, nil)
		if err != nil {
			return nil, err
		}
		return &peerv1.RaftReply{Term: resp.Term, Success: resp.Granted}, nil
	}
	resp, err := deliverToRaft[raft.RequestVoteResponse](e, &raft.RequestVoteRequest{
		RPCHeader: header, Term: request.Term, LastLogIndex: vote.LastIndex, LastLogTerm: vote.LastTerm, LeadershipTransfer: vote.Transfer,
	}, nil)
	if err != nil {
		return nil, err
	}
	return &peerv1.RaftReply{Term: resp.Term, Success: resp.Granted}, nil
}

// handleTimeoutNow drops a request from another term, which could replace a leader that holds a lease.
func (e *Endpoint) handleTimeoutNow(request *peerv1.RaftRequest) (*peerv1.RaftReply, error) {
	if term := e.replica.Term(); request.Term != term {
		return nil, fmt.Errorf("the transfer is from term %d, and this is term %d", request.Term, term)
	}
	_, err := deliverToRaft[raft.TimeoutNowResponse](e, &raft.TimeoutNowRequest{RPCHeader: newRPCHeader(request.From)}, nil)
	return &peerv1.RaftReply{Term: request.Term, Success: true}, err
}
