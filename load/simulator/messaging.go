package simulator

import (
	"context"

	"github.com/cespare/xxhash/v2"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/messaging"
)

// Estimates of processor time, in units of one memory-store call.
const (
	deliveriesPerWork = 2
	subscribeWork     = 5
)

// countReportedServers returns the number of full or partly full servers that players occupy.
func (cfg *Config) countReportedServers(players int) int64 {
	if size := cfg.Design.ServerSize; size > 0 && cfg.FixedUsers == nil {
		return int64((players + size - 1) / size)
	}
	return 0
}

// Publish implements game.MessageBackend. The reply and the deliveries arrive one latency later.
func (b *backend) Publish(server *game.Server, site *game.CallSite, request *pb.PublishRequest, done func(*pb.Error)) {
	subscriberCount, err := b.messaging.Publish(context.Background(), request)
	b.work += 1 + subscriberCount/deliveriesPerWork
	if b.meter != nil && err == nil {
		universe, location := b.routes.Table().Universes[b.universe], game.Location{Structure: request.Topic}
		topicLimit, universeLimit := universe.Limits.ComputeDeliveryLimits(universe.Source, request.Scope)
		b.meter.add(game.Limit{Cause: pb.Cause_TOPIC_MESSAGES}, xxhash.Sum64String(request.Topic), subscriberCount, topicLimit, site, location, 0)
		b.meter.add(game.Limit{Cause: pb.Cause_UNIVERSE_MESSAGES}, 0, subscriberCount, universeLimit, site, location, 0)
	}
	b.recordServerCall(server, site, pb.Cause_SERVER_PUBLISHES, server.Game().MessagingRates.Publishes)
	b.runAfterLatency(func() { done(err) })
}

// Subscribe implements game.MessageBackend.
func (b *backend) Subscribe(
	server *game.Server, site *game.CallSite, request *pb.SubscribeRequest, onMessage func(*pb.Message), done func(*pb.Error),
) (cancel func()) {
	b.work += subscribeWork
	var subscription *messaging.Subscription
	var response pb.SubscribeResponse
	subscription, err := b.messaging.Subscribe(request, func() {
		for subscription != nil && subscription.TakeMessages(&response) {
			for _, message := range response.Messages {
				b.runAfterLatency(func() { onMessage(message) })
			}
		}
	})
	b.recordServerCall(server, site, pb.Cause_SERVER_SUBSCRIBE_CALLS, server.Game().MessagingRates.SubscribeCalls)
	b.runAfterLatency(func() { done(err) })
	if err != nil {
		return func() {}
	}
	b.subscriptions.addSubscription(server, site)
	return func() {
		subscription.Close()
		b.subscriptions.counts[server]--
		b.subscriptions.total--
	}
}

// subscriptionGauge finds the server that comes closest to its limit on open subscriptions, from the start of a run.
type subscriptionGauge struct {
	counts map[*game.Server]int
	total  int64
	peak   demand
}

func (g *subscriptionGauge) addSubscription(server *game.Server, site *game.CallSite) {
	if g.counts == nil {
		g.counts = map[*game.Server]int{}
	}
	g.counts[server]++
	g.total++
	current := demand{amount: float64(g.counts[server]), allowed: float64(server.Game().MessagingRates.Subscriptions.PerMinute(server.Players())), site: site.Label}
	if !server.MessagingLimitsOff && current.getUtilization() > g.peak.getUtilization() {
		g.peak = current
	}
}

// recordServerCall adds one call to the demand on a messaging limit of server.
func (b *backend) recordServerCall(server *game.Server, site *game.CallSite, cause pb.Cause, rate ratelimit.Rate) {
	if b.meter != nil && !server.MessagingLimitsOff {
		b.meter.add(game.Limit{Cause: cause}, uint64(server.Index), 1, int64(rate.PerMinute(server.Players())), site, game.Location{}, 0)
	}
}

func (b *backend) runAfterLatency(run func()) {
	b.loop.AtInOrder(b.loop.Now()+b.cfg.Design.Latency, run)
}
