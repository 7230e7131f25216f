package usage

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// The methods of a messaging point. They are part of the stored format.
const (
	publishID = iota
	subscribeID
)

// GetMessagingMethodName returns the name of a method of a messaging point.
func GetMessagingMethodName(historyID uint32) string {
	if historyID == publishID {
		return "Publish"
	}
	return "Subscribe"
}

// messagingCounters is one space's messaging. Its units are deliveries, and its structures are topics.
type messagingCounters struct {
	counters     usageCounters
	droppedCount int64
}

func (c *messagingCounters) buildPoint() *peerv1.Point {
	point := c.counters.buildPoint()
	point.DroppedMessages = c.droppedCount
	for _, topic := range point.Structures {
		topic.Partition = nil
	}
	return point
}

// getMessaging returns the messaging counters of space, and creates them if necessary. The caller holds mu.
func (m *Meter) getMessaging(space peerv1.Space) *messagingCounters {
	counters := m.getSpace(space)
	if counters.messaging == nil {
		counters.messaging = &messagingCounters{}
	}
	return counters.messaging
}

// CountPublish implements messaging.Observer.
func (m *Meter) CountPublish(space peerv1.Space, topic string, deliveryCount int64, err *pb.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	counters := &m.getMessaging(space).counters
	counts := counters.getCallCounts(publishID, err.GetStatus())
	counts.calls, counts.units = counts.calls+1, counts.units+deliveryCount
	charge := &limit.Charge{Name: topic, SkipsPartition: true}
	if cause := err.GetCause(); cause == pb.Cause_TOPIC_MESSAGES || cause == pb.Cause_UNIVERSE_MESSAGES {
		counters.addTraffic(charge, trafficStats{throttled: 1})
		counters.addRejection(charge, err)
	} else if deliveryCount > 0 {
		counters.addTraffic(charge, trafficStats{units: deliveryCount})
	}
}

// CountSubscribe implements messaging.Observer.
func (m *Meter) CountSubscribe(space peerv1.Space, err *pb.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.getMessaging(space).counters.getCallCounts(subscribeID, err.GetStatus()).calls++
}

// CountDropped implements messaging.Observer.
func (m *Meter) CountDropped(space peerv1.Space, messageCount int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.getMessaging(space).droppedCount += int64(messageCount)
}

// setMessagingLimits records the current limit of a scope of u in a messaging point.
func setMessagingLimits(point *peerv1.Point, u *pb.Universe, scope pb.Scope) {
	_, universeLimit := u.Limits().ComputeDeliveryLimits(u, scope)
	point.Quota, point.LimitsOff = &pb.Quota{RequestUnits: universeLimit}, u.LimitsOff
}
