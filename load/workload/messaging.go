package workload

import (
	"cmp"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The methods of messaging. No pb.Call holds them, so their descriptors are not in package method.
var (
	Publish = &Method{
		Name: "messaging.publish", API: &method.Descriptor{Name: "Publish", Writes: true},
		fields: new(pb.PublishRequest).ProtoReflect().Descriptor().Fields(),
	}
	Subscribe = &Method{
		Name: "messaging.subscribe", API: &method.Descriptor{Name: "Subscribe", Writes: true},
		fields: new(pb.SubscribeRequest).ProtoReflect().Descriptor().Fields(),
	}
)

// onServerStart is the trigger of every Subscribe call: a server gets its first player.
const onServerStart Trigger = "server start"

// IsMessaging reports whether the method is Publish or Subscribe.
func (m *Method) IsMessaging() bool { return m == Publish || m == Subscribe }

// setSubscribeTiming makes c a call that each server makes once.
func setSubscribeTiming(f fields, c *Call) {
	f.allowOnlyIf(false, "on "+Subscribe.Name+", which each server calls once", "per", "per_minute", "every", "on", "arrivals")
	c.Per, c.On = PerServer, onServerStart
}

// sendMessagingCall makes a Publish or Subscribe call for the server t[serverIndex].
func (c *runningCall) sendMessagingCall(server *game.Server, t target) {
	r, topic := c.run, c.structure.format(t)
	server.MessagingLimitsOff = r.direct
	if c.Method == Publish {
		server.Publish(c.site, topic, c.getValue(), func(*pb.Error) {})
		return
	}
	subscription := server.Subscribe(c.site, topic, func(*pb.Message) {}, func(*pb.Error) {})
	last := &r.subscriptions[len(r.subscriptions)-1]
	*last = append(*last, subscription)
}

// updateSubscriptions has new servers subscribe, and disconnects the servers that have lost their last player.
func (r *run) updateSubscriptions() {
	serverCount := r.countServers(r.playerCount)
	for len(r.subscriptions) < serverCount {
		firstSlot := len(r.subscriptions) * cmp.Or(r.ServerSize, game.DefaultServerSize)
		r.subscriptions = append(r.subscriptions, nil)
		r.fireTrigger(onServerStart, firstSlot)
	}
	for _, subscriptions := range r.subscriptions[serverCount:] {
		for _, subscription := range subscriptions {
			subscription.Disconnect()
		}
	}
	r.subscriptions = r.subscriptions[:serverCount]
}
