package messaging

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// forwardTimeout bounds one attempt to forward a publish.
	forwardTimeout = 5 * time.Second
	// maxLinkBufferBytes bounds the messages that wait at the hub for one link.
	maxLinkBufferBytes = 4 << 20
)

// getPeerConn returns the connection to node, or nil if node is this one or this one is stopping.
func (s *Service) getPeerConn(node string) *grpc.ClientConn {
	if node == s.cfg.Node {
		return nil
	}
	conn, _ := s.cfg.Peers.Conn(node) // It fails only once the pool is closed.
	return conn
}

// forwardPublish sends request to node. A request that was never sent gives a redirect without a hint.
func (s *Service) forwardPublish(ctx context.Context, node string, request *pb.PublishRequest) (*peerv1.HubPublishResponse, *pb.Error) {
	notSent := &peerv1.HubPublishResponse{Redirect: &peerv1.Redirect{}}
	conn := s.getPeerConn(node)
	if conn == nil {
		return notSent, nil
	}
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	var receiver peer.Peer // gRPC sets it only once the call has a stream.
	response, err := peerv1.NewMessageHubClient(conn).Publish(ctx, request, grpc.Peer(&receiver))
	if err == nil {
		return response, nil
	}
	if receiver.Addr == nil {
		return notSent, nil
	}
	failure := pb.ErrorFrom(err)
	if failure.Status == pb.Status_InternalError && failure.Cause != pb.Cause_OVERLOADED {
		failure = pb.Unavailablef("the message hub on node %s did not respond: %s", node, failure.Message)
		failure.OutcomeUnknown = true
	}
	return nil, failure
}

// hubServer serves this node's hub to the other nodes.
type hubServer struct {
	peerv1.UnimplementedMessageHubServer
	service *Service
}

func (h hubServer) Publish(ctx context.Context, request *pb.PublishRequest) (*peerv1.HubPublishResponse, error) {
	s := h.service
	group := s.locateHub(peerv1.Space{Universe: request.Universe, Scope: request.Scope}).group
	if !s.confirmLeadership(ctx, group) {
		return &peerv1.HubPublishResponse{Redirect: &peerv1.Redirect{Hint: s.getKnownLeader(group)}}, nil
	}
	universe := s.cfg.Routes.Table().Universes[request.Universe]
	if universe == nil {
		return nil, pb.NoUniverse(request.Universe)
	}
	subscriberCount, err := s.hub.publishMessage(universe, request)
	if err != nil {
		return nil, err
	}
	return &peerv1.HubPublishResponse{SubscriberCount: subscriberCount}, nil
}

// servedLink is the state of one Link stream at the hub.
type servedLink struct {
	stream  peerv1.MessageHub_LinkServer
	buffer  buffer
	ready   concurrency.Signal
	version atomic.Uint64 // Of the last request that was applied.
}

// Link applies a node's counts on the handler's goroutine. Two more goroutines block in Recv and in Send, and the
// handler's return ends both.
func (h hubServer) Link(stream peerv1.MessageHub_LinkServer) error {
	s := h.service
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	id := peerv1.Space{Universe: request.Universe, Scope: request.Scope}
	location := s.locateHub(id)
	term, ok := s.getLeaderTerm(location.group)
	if !ok {
		return stream.Send(&peerv1.LinkResponse{Redirect: &peerv1.Redirect{Hint: s.getKnownLeader(location.group)}})
	}
	served := &servedLink{stream: stream, ready: concurrency.NewSignal()}
	served.buffer.init(s.cfg.Memory.Responses, id.Universe, maxLinkBufferBytes, served.ready.Notify)
	defer served.buffer.memory.Close()
	link := s.hub.openLink(id, func(envelope *peerv1.Envelope) {
		s.countDropped(id, served.buffer.pushEnvelopes(measureEnvelope(envelope), envelope))
	})
	defer link.close()
	served.applyRequest(link, request)

	requests := make(chan *peerv1.LinkRequest)
	if !s.cfg.Tasks.TryGo(func() { served.receiveRequests(requests) }) || !s.cfg.Tasks.TryGo(served.sendResponses) {
		return nil
	}
	poll, lastRequestAt := time.Tick(leaderPollInterval), time.Now()
	for s.isStillHub(id, location, term) && time.Since(lastRequestAt) < linkTimeout {
		select {
		case request, ok := <-requests:
			if !ok {
				return nil
			}
			lastRequestAt = time.Now()
			served.applyRequest(link, request)
		case <-poll:
		case <-s.cfg.Tasks.Context().Done():
			return nil
		}
	}
	return nil
}

// applyRequest sets the counts of request, and has a response sent, which is also the hub's heartbeat.
func (l *servedLink) applyRequest(link *hubLink, request *peerv1.LinkRequest) {
	link.setCounts(request.SubscriberCounts)
	l.version.Store(request.Version)
	l.ready.Notify()
}

func (l *servedLink) receiveRequests(requests chan<- *peerv1.LinkRequest) {
	defer close(requests)
	for {
		request, err := l.stream.Recv()
		if err != nil {
			return
		}
		select {
		case requests <- request:
		case <-l.stream.Context().Done():
			return
		}
	}
}

func (l *servedLink) sendResponses() {
	for {
		select {
		case <-l.ready:
		case <-l.stream.Context().Done():
			return
		}
		response := &peerv1.LinkResponse{Version: l.version.Load()}
		response.Envelopes, response.Missed = l.buffer.takeEnvelopes()
		if l.stream.Send(response) != nil {
			return
		}
	}
}
