package api

import (
	"context"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/devstate"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/messaging"
)

// Publish sends a message to the current subscribers of its topic.
func (s *Session) Publish(ctx context.Context, r *pb.PublishRequest) (response *pb.PublishResponse, err *pb.Error) {
	service := s.service.cfg.Messaging
	defer func() { service.CountCall("Publish", err) }()
	if err := s.Permit(r.Universe, pb.PermitPublish); err != nil {
		return nil, err
	}
	var subscriberCount int64
	err = s.service.runWithFaults(ctx, devstate.PublishMethod, r.Topic, func() (err *pb.Error) {
		subscriberCount, err = service.Publish(ctx, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.memory.wrote.Store(true)
	return &pb.PublishResponse{SubscriberCount: subscriberCount}, nil
}

// Subscription is a registered subscription to a topic.
type Subscription struct {
	session  *Session
	universe int64
	source   *messaging.Subscription
	ready    concurrency.Signal
}

// Subscribe returns once the subscription is registered. The caller must then call Run.
func (s *Session) Subscribe(ctx context.Context, r *pb.SubscribeRequest) (_ *Subscription, err *pb.Error) {
	service := s.service.cfg.Messaging
	defer func() { service.CountCall("Subscribe", err) }()
	if err := s.Permit(r.Universe, pb.PermitSubscribe); err != nil {
		return nil, err
	}
	subscription := &Subscription{session: s, universe: r.Universe, ready: concurrency.NewSignal()}
	err = s.service.runWithFaults(ctx, devstate.SubscribeMethod, r.Topic, func() (err *pb.Error) {
		subscription.source, err = service.Subscribe(r, subscription.ready.Notify)
		return err
	})
	if err != nil {
		return nil, err
	}
	for !subscription.source.IsRegistered() {
		if _, err := subscription.waitForEvent(ctx, nil); err != nil {
			subscription.source.Close()
			return nil, err
		}
	}
	return subscription, nil
}

// Run sends an empty response and then the messages, and returns why it stopped. send must not keep its argument.
func (s *Subscription) Run(ctx context.Context, send func(*pb.SubscribeResponse) error) *pb.Error {
	defer s.source.Close()
	response, keepAlive := &pb.SubscribeResponse{}, time.Tick(keepAliveInterval)
	for isDue := true; ; {
		if isDue {
			if err := send(response); err != nil {
				return pb.Unavailablef("the subscriber has disconnected, or has not read for %s: %v", wire.StallTimeout, err)
			}
		}
		var err *pb.Error
		if isDue = s.source.TakeMessages(response); !isDue {
			isDue, err = s.waitForEvent(ctx, keepAlive)
		} else {
			err = s.session.Permit(s.universe, pb.PermitSubscribe)
		}
		if err != nil {
			return err
		}
	}
}

// waitForEvent checks the caller's access, and then waits until the subscription or the routing table may have
// changed, or until keepAlive fires, which it reports.
func (s *Subscription) waitForEvent(ctx context.Context, keepAlive <-chan time.Time) (isKeepAlive bool, err *pb.Error) {
	cfg := &s.session.service.cfg
	table := cfg.Routes.Table()
	if _, err := s.session.authorizeUniverse(table, s.universe, pb.PermitSubscribe); err != nil {
		return false, err
	}
	if err := s.source.Err(); err != nil {
		return false, err
	}
	var expiryPoll <-chan time.Time
	if table.Keys[s.session.digest].ExpiresAtMs != 0 {
		expiryPoll = time.After(expiryPollInterval)
	}
	select {
	case <-s.ready:
	case <-table.Replaced:
	case <-expiryPoll:
	case <-keepAlive:
		return true, nil
	case <-ctx.Done():
		return false, pb.ErrorFrom(context.Cause(ctx))
	case <-cfg.Tasks.Context().Done():
		return false, dispatch.NewStoppingError()
	}
	return false, nil
}
