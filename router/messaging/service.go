// Package messaging delivers published messages to the current subscribers of a topic, outside raft.
//
// Each space has one hub, which is the node that leads the memory group that the space hashes to. Every publish
// passes through the hub, which orders the messages and counts the delivery limits exactly. A node that has
// subscribers keeps one link to the hub for the space. The link carries subscriber counts to the hub, and each
// message back once. The hub stores nothing: after a failover the nodes link to the new hub, and tell their
// subscribers that messages may have been missed.
//
// Locks are taken in the order Service.mu, hub.mu, hubSpace.mu, localSpace.mu, buffer.mu.
package messaging

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/routing"
)

const (
	// hubSearchTimeout is how long a publish or a link looks for the hub. It covers several elections.
	hubSearchTimeout = 10 * time.Second
	minBackoff       = 2 * time.Millisecond
	maxBackoff       = 50 * time.Millisecond
)

// Observer measures each space's messaging. It is called from many goroutines, and must not block.
type Observer interface {
	// CountPublish and CountSubscribe are called on a call's entry node, if its space exists. err is nil for a success.
	CountPublish(space peerv1.Space, topic string, deliveryCount int64, err *pb.Error)
	CountSubscribe(space peerv1.Space, err *pb.Error)
	// CountDropped is called for the messages that a slow reader has lost.
	CountDropped(space peerv1.Space, messageCount int)
}

// Config is what a Service depends on.
type Config struct {
	Node   string
	Routes *routing.Routes
	// Peers reaches the other nodes by name. With nil the service is standalone: it is the hub of every space,
	// starts no goroutine, and registers a subscription before Subscribe returns.
	Peers  *wire.Pool
	Memory *memlimit.Account
	Clock  *clustertime.Clock
	// Tasks runs the links. A standalone service does not use it.
	Tasks *concurrency.Tasks
	// Observer may be nil.
	Observer Observer
}

// Service is one node's part in messaging. It checks no API key. It is safe for concurrent use.
type Service struct {
	*Metrics

	cfg               Config
	hub               *hub
	subscriptionSlots *fair.Pool

	mu     sync.Mutex
	spaces map[peerv1.Space]*localSpace // Those that have subscriptions at this node.
}

// New returns a service that has no subscriptions.
func New(cfg Config) *Service {
	return &Service{
		Metrics: newMetrics(), cfg: cfg, hub: newHub(cfg.Clock), spaces: map[peerv1.Space]*localSpace{},
		// Each subscription is an open call, and a quarter of those is left for other uses.
		subscriptionSlots: fair.NewPool(cfg.Memory.Calls.Limit() / memlimit.CallBytes * 3 / 4),
	}
}

// Register adds the service that other nodes call.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterMessageHubServer(server, hubServer{service: s})
}

// Publish validates request, takes it to the hub, and returns the number of subscriptions that it was sent to.
// It never sends a message again that the hub may have received.
func (s *Service) Publish(ctx context.Context, request *pb.PublishRequest) (subscriberCount int64, err *pb.Error) {
	space := peerv1.Space{Universe: request.Universe, Scope: request.Scope}
	universe, err := s.checkTopic(space, request.Topic)
	if universe != nil && s.cfg.Observer != nil {
		defer func() { s.cfg.Observer.CountPublish(space, request.Topic, subscriberCount, err) }()
	}
	if err != nil {
		return 0, err
	}
	request = request.CloneVT()
	if request.Message, err = universe.Limits.CompactMessage(request.Message); err != nil {
		return 0, err
	}
	if s.cfg.Peers == nil {
		return s.hub.publishMessage(universe, request)
	}
	for backoff, start := (concurrency.Backoff{Min: minBackoff, Max: maxBackoff}), time.Now(); ; {
		group := s.locateHub(space).group
		if s.confirmLeadership(ctx, group) {
			return s.hub.publishMessage(universe, request)
		}
		node := s.cfg.Routes.FindLeader(group)
		response, err := s.forwardPublish(ctx, node, request)
		if err != nil || response.Redirect == nil {
			if err != nil && err.OutcomeUnknown && ctx.Err() == nil {
				s.cfg.Routes.RecordMiss(group, node, "")
			}
			return response.GetSubscriberCount(), err
		}
		s.cfg.Routes.RecordMiss(group, node, response.Redirect.Hint)
		if !concurrency.Sleep(ctx, backoff.NextDelay()) || s.cfg.Tasks.Context().Err() != nil || time.Since(start) > hubSearchTimeout {
			return 0, newNoHubError(space, time.Since(start))
		}
	}
}

// checkTopic returns an error unless space exists and topic is valid in it, and the universe if space exists.
func (s *Service) checkTopic(space peerv1.Space, topic string) (*routing.Universe, *pb.Error) {
	universe := s.cfg.Routes.Table().Universes[space.Universe]
	if universe == nil {
		return nil, pb.NoUniverse(space.Universe)
	}
	if space.Scope != pb.Scope_LIVE && space.Scope != pb.Scope_TEST {
		return nil, pb.Invalidf("scope must be LIVE or TEST, not %d", space.Scope)
	}
	return universe, universe.Limits.CheckTopic(topic)
}

// hubLocation says where the hub of a space is. A link ends when it changes.
type hubLocation struct {
	// group is the index of the memory group whose leader is the hub.
	group int
	// isMoving is set from the commit of a move of the hub's partition until its end. In that time the old hub may
	// not know of the commit and accept messages, so subscribers are told of a gap at the end too.
	isMoving bool
}

func (s *Service) locateHub(space peerv1.Space) hubLocation {
	table := s.cfg.Routes.Table()
	index := partition.OfHub(table.PartitionCount, space.Universe, space.Scope)
	return hubLocation{int(table.GroupOf[index]), slices.ContainsFunc(table.Directory.GetLayout().GetMoves(), func(move *peerv1.Layout_Move) bool {
		return move.Partition == index && move.IsCommitted()
	})}
}

// countDropped counts the messages that a buffer of space has dropped.
func (s *Service) countDropped(space peerv1.Space, messageCount int) {
	if messageCount == 0 {
		return
	}
	s.dropped.Add(float64(messageCount))
	if s.cfg.Observer != nil {
		s.cfg.Observer.CountDropped(space, messageCount)
	}
}

// confirmLeadership reports whether this node led group at some time during the call. A node that has been paused
// believes that it leads after its subscribers have left, so this takes a read under the lease or behind a barrier.
func (s *Service) confirmLeadership(ctx context.Context, group int) bool {
	replica := s.cfg.Routes.GetGroup(group)
	if replica == nil || !s.cfg.Routes.IsLeader(group) {
		return false
	}
	codes := make(chan peerv1.Code, 1)
	replica.Submit(&peerv1.Op{Verb: peerv1.Verb_OWNERSHIP, Group: new(uint32(group))}, func(result *peerv1.Result) { codes <- result.Code })
	select {
	case code := <-codes:
		return code == peerv1.Code_OK
	case <-ctx.Done():
		return false
	}
}

// getLeaderTerm returns the term in which this node leads group, and reports false if it does not lead it.
func (s *Service) getLeaderTerm(group int) (term uint64, ok bool) {
	if replica := s.cfg.Routes.GetGroup(group); replica != nil {
		return replica.Leading()
	}
	return 0, false
}

// isStillHub reports whether this node has been the hub of space without a break since it was at location in term.
func (s *Service) isStillHub(space peerv1.Space, location hubLocation, term uint64) bool {
	current, ok := s.getLeaderTerm(location.group)
	return ok && current == term && s.locateHub(space) == location
}

// getKnownLeader returns the leader of group according to this node's replica, or "".
func (s *Service) getKnownLeader(group int) string {
	if replica := s.cfg.Routes.GetGroup(group); replica != nil {
		return replica.Leader()
	}
	return ""
}

func newNoHubError(space peerv1.Space, elapsed time.Duration) *pb.Error {
	return pb.Unavailablef("this node found no message hub of universe %d in %s", space.Universe, elapsed.Round(time.Millisecond))
}
