package playshardv1

import (
	"encoding/json/v2"
	"unicode/utf8"
)

// countServers returns the number of game servers that the messaging limits of a scope follow.
func (l *Limits) countServers(u *Universe, scope Scope) int64 {
	if scope == Scope_TEST {
		return 1
	}
	return max(u.GetReportedServers(), (u.GetUsers()+u.GetReportedUsers())/l.GetUsersPerServer(), 1)
}

// ComputeDeliveryLimits returns the deliveries a minute that one topic, and all topics together, may have in a
// scope of u, whose limits are l.
func (l *Limits) ComputeDeliveryLimits(u *Universe, scope Scope) (topicLimit, universeLimit int64) {
	serverCount := l.countServers(u, scope)
	return l.GetTopicBaseMessages() + l.GetTopicMessagesPerServer()*serverCount,
		l.GetUniverseBaseMessages() + l.GetUniverseMessagesPerServer()*serverCount
}

// GetServerMessagingLimits returns the limits on one game server.
func (l *Limits) GetServerMessagingLimits() *ServerMessagingLimits {
	return &ServerMessagingLimits{
		BasePublishes: l.GetServerBasePublishes(), PublishesPerPlayer: l.GetServerPublishesPerPlayer(), SubscribeCalls: l.GetServerSubscribeCalls(),
		BaseSubscriptions: l.GetServerBaseSubscriptions(), SubscriptionsPerPlayer: l.GetServerSubscriptionsPerPlayer(),
	}
}

// CheckTopic returns an InvalidRequest unless topic is UTF-8 of 1 to topic_chars characters.
func (l *Limits) CheckTopic(topic string) *Error {
	if !utf8.ValidString(topic) {
		return Invalidf("topic is not valid UTF-8")
	}
	if length := int64(utf8.RuneCountInString(topic)); length == 0 || length > l.GetTopicChars() {
		return newLimitError(Status_InvalidRequest, l.GetTopicChars(), "topic has %d characters, expected 1 to %d", length, l.GetTopicChars())
	}
	return nil
}

// CompactMessage returns message as compact JSON if it fits message_bytes. The size of a string is that of
// its text, without quotes and escapes, and the size of any other value is that of its compact JSON.
func (l *Limits) CompactMessage(message string) (string, *Error) {
	compact, err := CompactJSON("message", message)
	if err != nil {
		return "", err
	}
	size, limit := int64(len(compact)), l.GetMessageBytes()
	if text := ""; size > limit && compact[0] == '"' && json.Unmarshal([]byte(compact), &text) == nil {
		size = int64(len(text))
	}
	if size > limit {
		return "", newLimitError(Status_ItemValueSizeTooLarge, limit, "message has %d bytes, and the limit is %d", size, limit)
	}
	return compact, nil
}
