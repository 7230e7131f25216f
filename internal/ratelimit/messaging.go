package ratelimit

import (
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MessagingRates are the messaging limits of one game server. Subscriptions is a number at a time, not a rate.
type MessagingRates struct{ Publishes, SubscribeCalls, Subscriptions Rate }

// NewMessagingRates converts a universe's limits. With nil it returns Roblox's.
func NewMessagingRates(limits *pb.ServerMessagingLimits) MessagingRates {
	if limits == nil {
		limits = pb.DefaultLimits().GetServerMessagingLimits()
	}
	return MessagingRates{
		Publishes:      Rate{Base: int(limits.BasePublishes), PerPlayer: int(limits.PublishesPerPlayer)},
		SubscribeCalls: Rate{Base: int(limits.SubscribeCalls)},
		Subscriptions:  Rate{Base: int(limits.BaseSubscriptions), PerPlayer: int(limits.SubscriptionsPerPlayer)},
	}
}

// Messaging enforces one game server's messaging limits. It is not safe for concurrent use. The zero value
// is a server that has made no call.
type Messaging struct {
	publishes, subscribes callWindow
	subscriptionCount     int
}

// AdmitPublish counts a publish, or returns the RequestThrottled error that rejects it.
func (m *Messaging) AdmitPublish(now time.Time, rates *MessagingRates, players int) *pb.Error {
	return m.publishes.admitCall(now, rates.Publishes.PerMinute(players), pb.Cause_SERVER_PUBLISHES, "published messages")
}

// AdmitSubscribe counts a subscribe call and its subscription, or returns the RequestThrottled error that
// rejects it. The caller must call ReleaseSubscription when an admitted subscription fails or ends.
func (m *Messaging) AdmitSubscribe(now time.Time, rates *MessagingRates, players int) *pb.Error {
	if limit := rates.Subscriptions.PerMinute(players); m.subscriptionCount >= limit {
		return pb.Errorf(pb.Status_RequestThrottled, pb.Cause_SERVER_SUBSCRIPTIONS,
			"the game server has reached its limit of %d subscriptions", limit).WithLimit(int64(limit))
	}
	err := m.subscribes.admitCall(now, rates.SubscribeCalls.PerMinute(players), pb.Cause_SERVER_SUBSCRIBE_CALLS, "subscribe calls")
	if err == nil {
		m.subscriptionCount++
	}
	return err
}

// ReleaseSubscription stops counting a subscription that AdmitSubscribe has admitted.
func (m *Messaging) ReleaseSubscription() { m.subscriptionCount-- }

// callWindow has the times of the last minute's calls, oldest first.
type callWindow []time.Time

func (w *callWindow) admitCall(now time.Time, limit int, cause pb.Cause, unit string) *pb.Error {
	for len(*w) > 0 && now.Sub((*w)[0]) >= time.Minute {
		*w = (*w)[1:]
	}
	if len(*w) < limit {
		*w = append(*w, now)
		return nil
	}
	err := pb.Errorf(pb.Status_RequestThrottled, cause, "the game server has reached its limit of %d %s a minute", limit, unit)
	if err.RetryAfterMs = time.Minute.Milliseconds(); limit > 0 {
		err.RetryAfterMs = (*w)[len(*w)-limit].Add(time.Minute).Sub(now).Milliseconds() + 1
	}
	return err.WithLimit(int64(limit))
}
