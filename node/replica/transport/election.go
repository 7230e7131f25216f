package transport

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

var errVotesWithheld = errors.New("votes are withheld for one timeout after contact with a leader or a restart")

// withholdVotes makes the replica vote for no candidate, itself included, for one timeout. Read leases
// depend on this. Only a transfer is exempt, because its leader has released the lease.
func (e *Endpoint) withholdVotes() {
	e.withholdVotesUntil.Store(int64(time.Since(e.network.startedAt) + e.network.timeout))
}

func (e *Endpoint) isVoteWithheld(vote *peerv1.RaftVote) bool {
	return !vote.GetTransfer() && int64(time.Since(e.network.startedAt)) < e.withholdVotesUntil.Load()
}

// RequestVote implements raft.Transport.
func (e *Endpoint) RequestVote(peer raft.ServerID, _ raft.ServerAddress, args *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	reply, err := e.requestVote(peer, args.Term, &peerv1.RaftVote{LastIndex: args.LastLogIndex, LastTerm: args.LastLogTerm, Transfer: args.LeadershipTransfer})
	resp.Term, resp.Granted = reply.GetTerm(), reply.GetSuccess()
	return err
}

// RequestPreVote implements raft.WithPreVote.
func (e *Endpoint) RequestPreVote(peer raft.ServerID, _ raft.ServerAddress, args *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	reply, err := e.requestVote(peer, args.Term, &peerv1.RaftVote{LastIndex: args.LastLogIndex, LastTerm: args.LastLogTerm, PreVote: true})
	resp.Term, resp.Granted = reply.GetTerm(), reply.GetSuccess()
	return err
}

// requestVote retries for the duration of an election, so that a peer that starts, or stops withholding its
// vote, in that time does not cost another round.
func (e *Endpoint) requestVote(peer raft.ServerID, term uint64, vote *peerv1.RaftVote) (reply *peerv1.RaftReply, err error) {
	request := e.newRequest(peer, term)
	request.Body = &peerv1.RaftRequest_Vote{Vote: vote}
	deadline := time.Now().Add(2 * e.network.timeout)
	for {
		if err = errVotesWithheld; !e.isVoteWithheld(vote) {
			reply, err = e.callOnce(request, time.Until(deadline))
		}
		if err == nil || !e.sleep(e.network.timeout/25) || time.Now().After(deadline) {
			return reply, err
		}
	}
}

// BeginTransfer records that the leader of term is transferring leadership. Raft's TimeoutNow has no term.
func (e *Endpoint) BeginTransfer(term uint64) { e.transferTerm.Store(term) }

// HasBegunTransfer reports whether a transfer was begun in term.
func (e *Endpoint) HasBegunTransfer(term uint64) bool { return e.transferTerm.Load() >= term }

// TimeoutNow implements raft.Transport.
func (e *Endpoint) TimeoutNow(peer raft.ServerID, _ raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	request := e.newRequest(peer, e.transferTerm.Load())
	request.Body = &peerv1.RaftRequest_TimeoutNow{TimeoutNow: &peerv1.RaftTimeoutNow{}}
	_, err := e.callOnce(request, e.network.timeout)
	return err
}
