package test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cmd/playshard/cli"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/live"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dashboard"
	"github.com/playshard/playshard/test/testutil"
)

// The subtests share a cluster, each with a universe of its own. The last one stops a node.
func TestMessagingDeliversThroughEveryInterface(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 3})
	for _, run := range []struct {
		name string
		test func(*testing.T, *clustertest.Cluster, restAPI)
	}{
		{"order and limits across nodes", testMessagesKeepOrderAndShareLimitsAcrossNodes},
		{"REST", testRESTPublishesAndStreamsEvents},
		{"end of access", testSubscriptionEndsWithKeyOrUniverse},
		{"server limits", testClientEnforcesServerMessagingLimits},
		{"command line", testMessageCommandsPublishAndSubscribe},
		{"live load backend", testLiveBackendDeliversMessages},
		{"failover", testSubscriptionsResumeAfterHubCrash},
	} {
		t.Run(run.name, func(t *testing.T) { run.test(t, c, createRESTUniverse(t, c, nil)) })
	}
}

func newMessagingContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*testutil.Timeout)
	t.Cleanup(cancel)
	return ctx
}

func subscribeOverGRPC(t *testing.T, messaging pb.MessagingClient, universe int64) pb.Messaging_SubscribeClient {
	stream, err := messaging.Subscribe(newMessagingContext(t), &pb.SubscribeRequest{Universe: universe, Topic: "t"})
	require.NoError(t, err)
	first, err := stream.Recv()
	require.NoError(t, err)
	require.Zero(t, first.SizeVT())
	return stream
}

func dialMessagingClient(t *testing.T, c *clustertest.Cluster, universe int64) *client.Client {
	dialed, err := client.Dial(t.Context(), client.Config{Addrs: c.Addrs(), APIKey: c.APIKey, Universe: universe})
	require.NoError(t, err)
	t.Cleanup(func() { _ = dialed.Close() })
	return dialed
}

func testMessagesKeepOrderAndShareLimitsAcrossNodes(t *testing.T, c *clustertest.Cluster, api restAPI) {
	control := pb.NewControlClient(c.Conn(0))
	_, err := control.UpdateUniverse(t.Context(), &pb.UpdateUniverseRequest{Universe: api.universe, Users: new(int64(0))})
	require.NoError(t, err)
	var nodes []pb.MessagingClient
	var streams []pb.Messaging_SubscribeClient
	for i := range c.Nodes {
		nodes = append(nodes, pb.NewMessagingClient(c.Conn(i)))
		streams = append(streams, subscribeOverGRPC(t, nodes[i], api.universe), subscribeOverGRPC(t, nodes[i], api.universe))
	}
	publishIndex := func(i int) (*pb.PublishResponse, error) {
		return nodes[i%len(nodes)].Publish(t.Context(), &pb.PublishRequest{Universe: api.universe, Topic: "t", Message: fmt.Sprint(i)})
	}
	var sent []string
	for i := range 120 / len(streams) {
		response, err := publishIndex(i)
		require.NoError(t, err)
		require.EqualValues(t, len(streams), response.SubscriberCount)
		sent = append(sent, fmt.Sprint(i))
	}
	for i := range nodes {
		_, err := publishIndex(i)
		require.Equal(t, pb.Cause_TOPIC_MESSAGES, pb.ErrorFrom(err).Cause, err)
	}
	rejected := api.callRoute(fmt.Sprintf("POST /cloud/v2/universes/%d:publishMessage", api.universe), `{"topic": "t", "message": "m"}`)
	assert.Equal(t, http.StatusTooManyRequests, rejected.status)
	assert.NotEmpty(t, rejected.header.Get("Retry-After"))
	for _, stream := range streams {
		var received []string
		for len(received) < len(sent) {
			response, err := stream.Recv()
			require.NoError(t, err)
			for _, message := range response.Messages {
				received = append(received, message.Data)
			}
		}
		assert.Equal(t, sent, received)
	}

	testutil.WaitUntil(t, "the messaging charts", func() error {
		var charts dashboard.Usage
		_, body := fetchPage(t, c.Nodes[0], c.APIKey, fmt.Sprintf("GET /api/message-usage?universe=%d&scope=LIVE&minutes=60", api.universe))
		require.NoError(t, json.Unmarshal([]byte(body), &charts))
		if len(charts.Missing) > 0 || len(charts.Points) == 0 {
			return fmt.Errorf("the response is %s", body)
		}
		callCounts := map[string]int64{}
		for _, point := range charts.Points {
			for _, calls := range point.Calls {
				callCounts[calls.Method+" "+calls.Status] += calls.Count
			}
		}
		assert.Equal(t, map[string]int64{"Subscribe Success": 6, "Publish Success": 20, "Publish DataStructureRequestsOverLimit": 4}, callCounts)
		topic := charts.Summary.Limits[0]
		topic.RejectedAtMs = 0
		assert.Equal(t, dashboard.Limit{Cause: "TOPIC_MESSAGES", Name: "t", Limit: 120, Peak: 120, Rejected: 4, Throttled: 4}, topic)
		return nil
	})

	for _, server := range []string{"a", "b"} {
		_, err := control.ReportPlayers(t.Context(), &pb.ReportPlayersRequest{Universe: api.universe, Server: server, Players: 1})
		require.NoError(t, err)
	}
	require.Eventually(t, func() bool { _, err := publishIndex(0); return err == nil }, testutil.Timeout, 20*time.Millisecond, "a second server raises the limit")
}

func testRESTPublishesAndStreamsEvents(t *testing.T, c *clustertest.Cluster, api restAPI) {
	sendRequest := func(method, path, body, idempotencyKey string) *http.Response {
		request, err := http.NewRequestWithContext(newMessagingContext(t), method, "http://"+api.addr+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set(pb.KeyHeader, c.APIKey)
		request.Header.Set("Idempotency-Key", idempotencyKey)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode)
		return response
	}
	v2, v1 := fmt.Sprintf("/cloud/v2/universes/%d", api.universe), fmt.Sprintf("/messaging-service/v1/universes/%d/topics/a%%2Fb", api.universe)
	events := sendRequest(http.MethodGet, v2+"/topics/a%2Fb:subscribe", "", "")
	defer events.Body.Close()
	for range 2 {
		require.NoError(t, sendRequest(http.MethodPost, v2+":publishMessage", `{"topic": "a/b", "message": "x\n\nevent: y"}`, "once").Body.Close())
	}
	assert.Empty(t, api.mustCall("POST "+v1, `{"message": "{\"n\": 1}"}`).text)
	for body, expected := range map[string]string{
		`{"topic": "t"}`: "message field is required", `{"topic": "t", "message": 1}`: "message must be a string", `{"message": "m"}`: "topic has 0 characters",
	} {
		assert.Contains(t, api.requireError(restInvalid, "POST "+v2+":publishMessage", body).text, expected)
	}

	var text string
	for lines := bufio.NewScanner(events.Body); strings.Count(text, "data: ") < 2 && lines.Scan(); {
		text += lines.Text() + "\n"
	}
	assert.Regexp(t, `^: keep-alive\n\nevent: message\ndata: \{"data":"x\\n\\nevent: y","sent":\d{10}\}\n\n`+
		`event: message\ndata: \{"data":"\{\\"n\\": 1\}","sent":\d{10}\}\n$`, text)
}

func testSubscriptionEndsWithKeyOrUniverse(t *testing.T, c *clustertest.Cluster, api restAPI) {
	key := createAPIKey(t, c, &pb.ApiKey{Universes: []int64{api.universe}}, pb.PermitSubscribe)
	revoked := subscribeOverGRPC(t, pb.NewMessagingClient(c.ConnWithKey(1, key.Secret)), api.universe)
	deleted := subscribeOverGRPC(t, pb.NewMessagingClient(c.Conn(2)), api.universe)
	revokeAPIKey(t, c, key)
	_, err := revoked.Recv()
	assert.Equal(t, pb.Cause_BAD_KEY, pb.ErrorFrom(err).Cause, err)
	_, err = pb.NewControlClient(c.Conn(0)).DeleteUniverse(t.Context(), &pb.DeleteUniverseRequest{Universe: api.universe})
	require.NoError(t, err)
	_, err = deleted.Recv()
	assert.Equal(t, pb.Status_UnpublishedPlace, pb.ErrorFrom(err).Status, err)
}

func testClientEnforcesServerMessagingLimits(t *testing.T, c *clustertest.Cluster, api restAPI) {
	dialed := dialMessagingClient(t, c, api.universe)
	_, err := dialed.ReportPlayers(t.Context(), "server", 1)
	require.NoError(t, err)
	topic := client.NewTopic[int](dialed, "t")
	var last *client.Subscription[int]
	for range 20 + 8 {
		last, err = topic.Subscribe(newMessagingContext(t))
		require.NoError(t, err)
	}
	_, err = topic.Subscribe(t.Context())
	require.ErrorIs(t, err, client.ErrRequestThrottled)
	last.Close()
	_, err = last.Next()
	require.ErrorIs(t, err, client.ErrClosed)
	_, err = topic.Subscribe(t.Context())
	require.NoError(t, err)

	newControlClient(t, c, 0).updateUniverse(&pb.UpdateUniverseRequest{Universe: api.universe, Overrides: &pb.Limits{
		ServerBasePublishes: new(int64(1)), ServerBaseSubscriptions: new(int64(0)),
	}})
	topic = client.NewTopic[int](dialMessagingClient(t, c, api.universe), "other")
	require.NoError(t, topic.Publish(t.Context(), 1))
	require.ErrorIs(t, topic.Publish(t.Context(), 2), client.ErrRequestThrottled)
	_, err = topic.Subscribe(t.Context())
	require.ErrorIs(t, err, client.ErrRequestThrottled)
}

func testMessageCommandsPublishAndSubscribe(t *testing.T, c *clustertest.Cluster, api restAPI) {
	reader, writer := io.Pipe()
	output := bufio.NewReader(reader)
	runCommand := func(out io.Writer, args ...string) int {
		target := []string{"--addr", c.Addrs()[0], "--api-key", c.APIKey, "--universe", fmt.Sprint(api.universe)}
		return cli.Main(append(args, target...), strings.NewReader(""), out, t.Output())
	}
	status := make(chan int, 1)
	go func() {
		status <- runCommand(writer, "message", "subscribe", "t", "--count", "2")
		_ = writer.Close()
	}()
	firstLine, err := output.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "started\n", firstLine)
	require.Zero(t, runCommand(io.Discard, "message", "publish", "t", `{"a": 1}`))
	require.Zero(t, runCommand(io.Discard, "message", "publish", "t", "--string", "text"))
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	assert.Equal(t, "{\"a\":1}\n\"text\"\n", string(rest))
	assert.Zero(t, <-status)
}

// echoSource has one server publish to another, and stops the game when the message arrives.
type echoSource struct{ received *string }

func (s echoSource) Start(g *game.Game) error {
	site := g.GetCallSite(game.Label{Name: "echo"})
	g.NewServer().Subscribe(site, "t", func(message *pb.Message) {
		*s.received = message.Data
		g.Stop()
	}, func(*pb.Error) { g.NewServer().Publish(site, "t", "[1]", func(*pb.Error) {}) })
	return nil
}

func testLiveBackendDeliversMessages(t *testing.T, c *clustertest.Cluster, api restAPI) {
	var received string
	result, err := live.Run(t.Context(), live.Config{
		Design: game.Design{Source: echoSource{&received}, Duration: testutil.Timeout}, Driver: dialMessagingClient(t, c, api.universe), Universe: api.universe,
	})
	require.NoError(t, err)
	assert.Equal(t, "[1]", received)
	assert.EqualValues(t, 2, result.Accepted, "%v", result.Rejections)
}

// One subscriber is on the hub's node and moves to another. The other stays on a node that links to the new hub.
func testSubscriptionsResumeAfterHubCrash(t *testing.T, c *clustertest.Cluster, api restAPI) {
	hub := c.LeaderOf(partition.OfHub(64, api.universe, pb.Scope_LIVE))
	topic := client.NewTopic[string](dialMessagingClient(t, c, api.universe), "t")
	moving, err := topic.Subscribe(newMessagingContext(t))
	require.NoError(t, err)
	staying := subscribeOverGRPC(t, pb.NewMessagingClient(c.Conn((hub+1)%len(c.Nodes))), api.universe)
	requireDelivery := func(text string) {
		require.NoError(t, topic.Publish(t.Context(), text))
		message, err := moving.Next()
		require.NoError(t, err)
		require.Equal(t, text, message.Data)
		response, err := staying.Recv()
		require.NoError(t, err)
		require.Len(t, response.Messages, 1)
		require.Equal(t, `"`+text+`"`, response.Messages[0].Data)
	}
	requireDelivery("before")

	c.Crash(hub)
	notice, err := moving.Next()
	require.NoError(t, err)
	require.True(t, notice.Missed)
	for response := new(pb.SubscribeResponse); !response.Missed; {
		response, err = staying.Recv()
		require.NoError(t, err)
		require.Empty(t, response.Messages)
	}
	requireDelivery("after")
}
