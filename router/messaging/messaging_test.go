package messaging

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routing"
)

var startTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// fixture is a standalone service on a stopped clock. Its universes 1 and 2 have the same settings.
type fixture struct {
	*Service
	t       *testing.T
	elapsed time.Duration
}

func newFixture(t *testing.T, settings *pb.Universe) *fixture {
	f := &fixture{t: t}
	first, second := settings.CloneVT(), settings.CloneVT()
	first.Id, second.Id = 1, 2
	f.Service = New(Config{
		Routes: routing.New(&peerv1.Directory{Layout: &peerv1.Layout{}, Universes: []*pb.Universe{first, second}}),
		Memory: memlimit.NewAccount(64 << 20),
		Clock:  clustertime.NewStandalone(func() time.Time { return startTime.Add(f.elapsed) }, func() time.Duration { return f.elapsed }),
	})
	return f
}

func (f *fixture) mustSubscribe(universe int64, scope pb.Scope, topic string) *Subscription {
	subscription, err := f.Subscribe(&pb.SubscribeRequest{Universe: universe, Scope: scope, Topic: topic}, func() {})
	require.Nil(f.t, err)
	require.True(f.t, subscription.IsRegistered())
	return subscription
}

func (f *fixture) addSubscribers(topic string, count int) (subscriptions []*Subscription) {
	for range count {
		subscriptions = append(subscriptions, f.mustSubscribe(1, pb.Scope_LIVE, topic))
	}
	return subscriptions
}

func (f *fixture) publishText(topic, message string) (int64, *pb.Error) {
	return f.Publish(f.t.Context(), &pb.PublishRequest{Universe: 1, Topic: topic, Message: message})
}

// publishUntilRejected returns the number of messages that were accepted, and the rejection.
func (f *fixture) publishUntilRejected(topic string) (int, *pb.Error) {
	for accepted := range 10_000 {
		if _, err := f.publishText(topic, "1"); err != nil {
			return accepted, err
		}
	}
	require.FailNow(f.t, "no publish was rejected")
	return 0, nil
}

// drainMessages returns the data of each waiting message, with "missed" for a gap.
func drainMessages(t *testing.T, subscription *Subscription) (events []string) {
	for response := new(pb.SubscribeResponse); subscription.TakeMessages(response); {
		require.LessOrEqual(t, response.SizeVT(), memlimit.CallBytes)
		if response.Missed {
			events = append(events, "missed")
		}
		for _, message := range response.Messages {
			events = append(events, message.Data)
		}
	}
	return events
}

func TestMessageReachesCurrentSubscribersOfItsTopicAndSpace(t *testing.T) {
	f := newFixture(t, &pb.Universe{})
	subscribers := f.addSubscribers("news", 3)
	others := []*Subscription{f.mustSubscribe(1, pb.Scope_LIVE, "News"), f.mustSubscribe(1, pb.Scope_TEST, "news"), f.mustSubscribe(2, pb.Scope_LIVE, "news")}
	subscribers[0].Close()
	f.elapsed = 5 * time.Second
	count, err := f.publishText("news", `{ "a": 1 }`)
	require.Nil(t, err)
	assert.EqualValues(t, 2, count)
	for _, subscription := range subscribers[1:] {
		var response pb.SubscribeResponse
		require.True(t, subscription.TakeMessages(&response))
		require.Len(t, response.Messages, 1)
		assert.Equal(t, `{"a":1}`, response.Messages[0].Data)
		assert.Equal(t, startTime.UnixMilli()+5000, response.Messages[0].SentMs)
	}
	for _, subscription := range append(others, subscribers[0], f.mustSubscribe(1, pb.Scope_LIVE, "news")) {
		assert.Empty(t, drainMessages(t, subscription))
	}
}

func TestPublishChecksTopicAndMessage(t *testing.T) {
	f := newFixture(t, &pb.Universe{})
	for _, test := range []struct{ topic, message, expected string }{
		{strings.Repeat("é", 80), "null", ""},
		{"t", `"` + strings.Repeat(`\n`, 1024) + `"`, ""},
		{"t", "[" + strings.Repeat("1", 1022) + "]", ""},
		{"", "1", "InvalidRequest: topic has 0 characters, expected 1 to 80"},
		{strings.Repeat("a", 81), "1", "InvalidRequest: topic has 81 characters, expected 1 to 80"},
		{"\xff", "1", "InvalidRequest: topic is not valid UTF-8"},
		{"t", "", "InvalidRequest: message is not JSON"},
		{"t", `"` + strings.Repeat("a", 1025) + `"`, "ItemValueSizeTooLarge: message has 1025 bytes, and the limit is 1024"},
		{"t", "[" + strings.Repeat("1", 1023) + "]", "ItemValueSizeTooLarge: message has 1025 bytes, and the limit is 1024"},
	} {
		if _, err := f.publishText(test.topic, test.message); test.expected == "" {
			assert.Nil(t, err)
		} else {
			require.NotNil(t, err, test.expected)
			assert.ErrorContains(t, err, test.expected)
		}
	}
}

func TestTopicLimitCountsDeliveriesAndFollowsServers(t *testing.T) {
	for _, test := range []struct {
		universe      *pb.Universe
		expectedLimit int
	}{
		{&pb.Universe{}, 120},
		{&pb.Universe{Users: 400, ReportedUsers: 100, ReportedServers: 2}, 840},
		{&pb.Universe{ReportedUsers: 3, ReportedServers: 3}, 280},
	} {
		f := newFixture(t, test.universe)
		subscribers := f.addSubscribers("t", 10)
		accepted, _ := f.publishUntilRejected("t")
		assert.Equal(t, test.expectedLimit/10, accepted)
		assert.Len(t, drainMessages(t, subscribers[0]), accepted)

		f.elapsed = 59 * time.Second
		for _, subscription := range subscribers { // Subscribing again does not reset the count.
			subscription.Close()
		}
		f.addSubscribers("t", 1)
		accepted, err := f.publishUntilRejected("t")
		assert.Zero(t, accepted)
		assert.Equal(t, pb.Cause_TOPIC_MESSAGES, err.Cause)
		assert.EqualValues(t, test.expectedLimit, err.Limit)
		assert.EqualValues(t, 1000, err.RetryAfterMs)

		f.elapsed = time.Minute
		accepted, _ = f.publishUntilRejected("t")
		assert.Equal(t, test.expectedLimit, accepted)
	}
}

func TestUniverseLimitSumsTopics(t *testing.T) {
	f := newFixture(t, &pb.Universe{})
	for i := range 5 {
		f.addSubscribers(fmt.Sprint(i), 1)
		accepted, _ := f.publishUntilRejected(fmt.Sprint(i))
		require.Equal(t, 120, accepted)
	}
	_, err := f.publishText("last", "1")
	require.Nil(t, err, "a message without subscribers costs nothing")
	f.addSubscribers("last", 1)
	_, err = f.publishText("last", "1")
	assert.Equal(t, pb.Cause_UNIVERSE_MESSAGES, err.GetCause())
	assert.EqualValues(t, 600, err.GetLimit())
}

func TestSlowSubscribersMissOldestMessagesAndAffectNoOther(t *testing.T) {
	const messageCount = 2000
	for _, slowCount := range []int{1, 20} { // The first fills its own buffer, and the second the universe's share.
		f := newFixture(t, &pb.Universe{LimitsOff: true})
		slow, fast, pool := f.addSubscribers("t", slowCount), f.addSubscribers("t", 1)[0], f.cfg.Memory.Messages
		var sent []string
		for i := range messageCount {
			sent = append(sent, fmt.Sprintf(`"%01000d"`, i))
			_, err := f.publishText("t", sent[i])
			require.Nil(t, err)
			require.Equal(t, sent[i:], drainMessages(t, fast))
		}
		assert.Positive(t, pool.Total())
		assert.LessOrEqual(t, pool.Total(), min(pool.Limit(), int64(slowCount)*MaxBufferBytes))
		assert.True(t, pool.TryAcquire(2, MaxBufferBytes/2), "another universe has a share")
		pool.Release(2, MaxBufferBytes/2)

		events := drainMessages(t, slow[0])
		require.Greater(t, len(events), 10)
		assert.Equal(t, append([]string{"missed"}, sent[messageCount+1-len(events):]...), events)
		for _, subscription := range append(slow, fast) {
			subscription.Close()
		}
		assert.Zero(t, pool.Total())
	}
}

func TestSubscriptionsAreBoundedForEachUniverse(t *testing.T) {
	f := newFixture(t, &pb.Universe{})
	subscriptions := f.addSubscribers("t", int(f.subscriptionSlots.Limit()))
	_, err := f.Subscribe(&pb.SubscribeRequest{Universe: 1, Topic: "t"}, func() {})
	assert.Equal(t, pb.Cause_OVERLOADED, err.GetCause())
	f.mustSubscribe(2, pb.Scope_LIVE, "t").Close()
	subscriptions[0].Close()
	f.addSubscribers("t", 1)
}

func TestHubFreesIdleSpace(t *testing.T) {
	f := newFixture(t, &pb.Universe{})
	subscription := f.addSubscribers("t", 1)[0]
	_, err := f.Publish(t.Context(), &pb.PublishRequest{Universe: 1, Topic: "t", Message: "1"})
	require.Nil(t, err)
	subscription.Close()
	f.elapsed += 2 * time.Minute
	f.mustSubscribe(2, pb.Scope_LIVE, "t")
	assert.Len(t, f.hub.spaces, 1)
}

func TestHubSendsMessageOncePerLink(t *testing.T) {
	f := newFixture(t, &pb.Universe{LimitsOff: true})
	var envelopeCounts [3]int
	var links []*hubLink
	for i, counts := range []map[string]int64{{"t": 1000}, {"t": 5}, {"other": 1}} {
		links = append(links, f.hub.openLink(peerv1.Space{Universe: 1}, func(*peerv1.Envelope) { envelopeCounts[i]++ }))
		links[i].setCounts(counts)
	}
	count, _ := f.publishText("t", "1")
	assert.EqualValues(t, 1005, count)
	links[0].close()
	count, _ = f.publishText("t", "1")
	assert.EqualValues(t, 5, count)
	assert.Equal(t, [3]int{1, 2, 0}, envelopeCounts)
}
