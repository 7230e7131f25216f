package game

import (
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MessageBackend is a Backend that serves messaging. Each callback runs in a later event of the loop.
type MessageBackend interface {
	// Publish calls done once.
	Publish(server *Server, site *CallSite, request *pb.PublishRequest, done func(*pb.Error))
	// Subscribe calls done once, and after a success onMessage for each message. It may still call either
	// after cancel, which is called at most once.
	Subscribe(server *Server, site *CallSite, request *pb.SubscribeRequest, onMessage func(*pb.Message), done func(*pb.Error)) (cancel func())
}

// Publish sends message, which is JSON, to the subscribers of topic. done receives nil or the failure, in a
// later event of the loop. A call over one of the server's limits fails with RequestThrottled.
func (s *Server) Publish(site *CallSite, topic, message string, done func(*pb.Error)) {
	g := s.game
	finish := g.beginMessagingCall(site, done)
	backend, err := g.getMessageBackend()
	if err == nil && s.hasMessagingLimits() {
		err = s.messaging.AdmitPublish(g.WallTime(), &g.MessagingRates, s.players)
	}
	if err != nil {
		g.After(0, func() { finish(err) })
		return
	}
	backend.Publish(s, site, &pb.PublishRequest{Universe: g.Universe, Topic: topic, Message: message}, finish)
}

// Subscription is one server's subscription to a topic.
type Subscription struct {
	// release is nil once the subscription has failed or been disconnected.
	release func()
}

// Subscribe calls done with nil once the subscription is registered, or with the failure, in a later event of
// the loop. It then calls onMessage, which must not change the message, until Disconnect.
func (s *Server) Subscribe(site *CallSite, topic string, onMessage func(*pb.Message), done func(*pb.Error)) *Subscription {
	g, subscription := s.game, &Subscription{}
	finish, isCounted := g.beginMessagingCall(site, done), s.hasMessagingLimits()
	backend, err := g.getMessageBackend()
	if err == nil && isCounted {
		err = s.messaging.AdmitSubscribe(g.WallTime(), &g.MessagingRates, s.players)
	}
	if err != nil {
		g.After(0, func() { finish(err) })
		return subscription
	}
	deliver := func(message *pb.Message) {
		if subscription.IsConnected() {
			onMessage(message)
		}
	}
	cancel := backend.Subscribe(s, site, &pb.SubscribeRequest{Universe: g.Universe, Topic: topic}, deliver, func(err *pb.Error) {
		if err != nil {
			subscription.Disconnect()
		}
		finish(err)
	})
	subscription.release = func() {
		cancel()
		if isCounted {
			s.messaging.ReleaseSubscription()
		}
	}
	return subscription
}

// IsConnected reports whether the subscription has neither failed nor been disconnected.
func (s *Subscription) IsConnected() bool { return s.release != nil }

// Disconnect ends the subscription, so that no message follows. It may be called more than once.
func (s *Subscription) Disconnect() {
	if release := s.release; release != nil {
		s.release = nil
		release()
	}
}

func (s *Server) hasMessagingLimits() bool { return !s.MessagingLimitsOff && !s.game.LimitsOff() }

func (g *Game) getMessageBackend() (MessageBackend, *pb.Error) {
	if backend, ok := g.cfg.Backend.(MessageBackend); ok {
		return backend, nil
	}
	return nil, pb.Invalidf("the backend %T does not serve messaging", g.cfg.Backend)
}

// beginMessagingCall counts a call as in flight. The function that it returns records the call and calls done.
func (g *Game) beginMessagingCall(site *CallSite, done func(*pb.Error)) (finish func(*pb.Error)) {
	start := g.Now()
	g.inFlight++
	return func(err *pb.Error) {
		g.cfg.Record(&Sample{Site: site, Start: start, End: g.Now(), Error: err})
		g.inFlight--
		done(err)
	}
}
