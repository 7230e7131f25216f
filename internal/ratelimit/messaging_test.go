package ratelimit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestMessagingLimitsPublishesPerMinute(t *testing.T) {
	var m Messaging
	start, rates := time.Unix(0, 0), NewMessagingRates(nil)
	for range 600 + 2*240 {
		require.Nil(t, m.AdmitPublish(start, &rates, 2))
	}
	err := m.AdmitPublish(start.Add(59*time.Second), &rates, 2)
	require.Equal(t, pb.Cause_SERVER_PUBLISHES, err.GetCause())
	require.InDelta(t, 1000, err.RetryAfterMs, 1)
	require.Nil(t, m.AdmitPublish(start.Add(time.Minute), &rates, 2))
}

func TestMessagingLimitsSubscriptionsAndSubscribeCalls(t *testing.T) {
	var m Messaging
	start, rates := time.Unix(0, 0), NewMessagingRates(nil)
	for range 20 + 8 {
		require.Nil(t, m.AdmitSubscribe(start, &rates, 1))
	}
	require.Equal(t, pb.Cause_SERVER_SUBSCRIPTIONS, m.AdmitSubscribe(start, &rates, 1).GetCause())
	for range 240 - 28 {
		m.ReleaseSubscription()
		require.Nil(t, m.AdmitSubscribe(start, &rates, 1))
	}
	m.ReleaseSubscription()
	require.Equal(t, pb.Cause_SERVER_SUBSCRIBE_CALLS, m.AdmitSubscribe(start, &rates, 1).GetCause())
	require.Nil(t, m.AdmitSubscribe(start.Add(time.Minute), &rates, 1))
}

func TestMessagingLimitOfZeroRejectsEveryPublish(t *testing.T) {
	var m Messaging
	require.Equal(t, pb.Cause_SERVER_PUBLISHES, m.AdmitPublish(time.Unix(0, 0), &MessagingRates{}, 5).GetCause())
}
