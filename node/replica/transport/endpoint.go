package transport

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

var errClosed = errors.New("the replica is stopping")

// Replica is the endpoint's interface to the raft instance that it serves.
type Replica interface {
	// Term returns the current term.
	Term() uint64
	// IsReplicatingTo reports whether the replica still leads in term, with peer as a member.
	IsReplicatingTo(term uint64, peer raft.ServerID) bool
	// GetCommitIndex returns the commit index if the replica leads in term and has committed in it, or 0.
	GetCommitIndex(term uint64) uint64
	// RecordLeaderContact records contact with the leader of term, and returns an id for this period of contact.
	// committed is the leader's GetCommitIndex, read after it received contactID.
	RecordLeaderContact(term, committed, contactID uint64) uint64
	// CaughtUp reports whether the replica has applied the index passed to RecordLeaderContact.
	CaughtUp() bool
	// IsBacklogged reports whether so many entries wait to be applied that the replica should get no more.
	IsBacklogged() bool
	// CheckAppend returns an error if the append would make the replica forget what it knows to be committed.
	CheckAppend(request *raft.AppendEntriesRequest) error
	// MaxAppendEntries returns how many entries raft passes to one AppendEntries, at most.
	MaxAppendEntries() int
	// SnapshotIndex returns the last index in the replica's snapshot, or 0.
	SnapshotIndex() uint64
	// MayThrottleSnapshot reports whether the snapshot at index that is being sent to peer may be slowed down.
	MayThrottleSnapshot(peer raft.ServerID, index uint64) bool
	// HasEntry reports whether the log or the snapshot has this committed entry.
	HasEntry(index, term uint64) bool
	// ReceiveSnapshot stores a snapshot of UnknownSize, and calls onReceived, during which InstallSnapshot can use it.
	ReceiveSnapshot(index uint64, data io.Reader, onReceived func()) error
	// InstallSnapshot calls install, which has raft replace the replica's state and log by a snapshot at index.
	InstallSnapshot(index uint64, install func() (installed bool))
}

// Endpoint is the raft.Transport of one raft instance. A replica's id is also its address.
type Endpoint struct {
	network   *Network
	group, id string
	epoch     uint64
	ctx       context.Context
	cancel    context.CancelFunc

	serving chan struct{} // Closed once replica is set.
	replica Replica

	rpcs chan raft.RPC
	// requestLock is held from checking a request until raft has responded, so that the check stays true.
	requestLock chan struct{}

	withholdVotesUntil atomic.Int64 // No votes until this long after the network opened.
	transferTerm       atomic.Uint64

	mu        sync.Mutex
	followers map[raft.ServerID]*Progress
}

// ServerID returns the id of a replica. An incarnation has no slash.
func ServerID(node, incarnation string) raft.ServerID { return raft.ServerID(node + "/" + incarnation) }

// SplitID is the inverse of ServerID.
func SplitID(id raft.ServerID) (node, incarnation string) {
	node, incarnation, _ = strings.CutLast(string(id), "/")
	return node, incarnation
}

// NewEndpoint returns a transport for the replica id of a group. It is idle until Serve is called.
func (n *Network) NewEndpoint(group string, id raft.ServerID, epoch uint64) *Endpoint {
	ctx, cancel := context.WithCancel(context.Background())
	return &Endpoint{
		network:     n,
		group:       group,
		id:          string(id),
		epoch:       epoch,
		ctx:         ctx,
		cancel:      cancel,
		serving:     make(chan struct{}),
		rpcs:        make(chan raft.RPC),
		requestLock: make(chan struct{}, 1),
		followers:   map[raft.ServerID]*Progress{},
	}
}

// Serve connects the endpoint. A replica that has run before may have responded to a leader just before it
// stopped, so it withholds its votes as if it had done so now.
func (e *Endpoint) Serve(replica Replica, ranBefore bool) {
	if ranBefore {
		e.withholdVotes()
	}
	e.replica = replica
	close(e.serving)
	e.network.mu.Lock()
	defer e.network.mu.Unlock()
	e.network.endpoints[e.group] = e
}

// Close disconnects the replica: it sends no further request or reply.
func (e *Endpoint) Close() error {
	e.cancel()
	e.network.mu.Lock()
	defer e.network.mu.Unlock()
	if e.network.endpoints[e.group] == e {
		delete(e.network.endpoints, e.group)
	}
	return nil
}

// Consumer implements raft.Transport.
func (e *Endpoint) Consumer() <-chan raft.RPC { return e.rpcs }

// LocalAddr implements raft.Transport.
func (e *Endpoint) LocalAddr() raft.ServerAddress { return raft.ServerAddress(e.id) }

// EncodePeer implements raft.Transport.
func (e *Endpoint) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

// DecodePeer implements raft.Transport.
func (e *Endpoint) DecodePeer(address []byte) raft.ServerAddress { return raft.ServerAddress(address) }

// SetHeartbeatHandler disables raft's fast path, which changes the term outside the main loop and so can
// make replicas diverge.
func (e *Endpoint) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline disables pipelining, which can stall a follower without an error.
func (e *Endpoint) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func newRPCHeader(id string) raft.RPCHeader {
	bytes := []byte(id)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: bytes, Addr: bytes}
}

func (e *Endpoint) newRequest(to raft.ServerID, term uint64) *peerv1.RaftRequest {
	return &peerv1.RaftRequest{Group: e.group, From: e.id, To: string(to), Term: term, Epoch: e.epoch}
}

// callOnce makes one attempt at an RPC.
func (e *Endpoint) callOnce(request *peerv1.RaftRequest, timeout time.Duration) (*peerv1.RaftReply, error) {
	if e.ctx.Err() != nil {
		return nil, errClosed
	}
	node, _ := SplitID(raft.ServerID(request.To))
	conns := e.network.framedPool
	if isLargeAppend(request) {
		conns = e.network.bulkPool
	}
	return decodeRejection(conns.sendRequest(e.ctx, node, request, timeout))
}

// sleep waits for d, and reports whether the endpoint is still open.
func (e *Endpoint) sleep(d time.Duration) bool { return concurrency.Sleep(e.ctx, d) }

// waitForReplica waits for Serve, which can come after raft has started.
func (e *Endpoint) waitForReplica() Replica {
	<-e.serving
	return e.replica
}
