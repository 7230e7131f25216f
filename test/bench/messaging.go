package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	vk "github.com/valkey-io/valkey-go"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// fanOutSubscribers is the number of subscribers in the fan-out row. Each has a connection of its own.
const fanOutSubscribers = 1000

// The operations of messaging. A call ends when every subscriber has its message.
const (
	messageDelivery operation = "publish to one subscriber"
	messageFanOut   operation = "publish to 1,000 subscribers"
)

// messagePublish ends with its response.
const messagePublish operation = "publish with no subscriber"

// addPublishOperations adds messagePublish to each of apis that can publish.
func (d *devCluster) addPublishOperations(apis map[apiKind]operations, c *client.Client, universe int64) {
	const topicName = "unsubscribed"
	topic, path := client.NewTopic[string](c, topicName), fmt.Sprintf("/cloud/v2/universes/%d:publishMessage", universe)
	apis[goClient][messagePublish] = func(r request) error { return topic.Publish(callContext, r.getText()) }
	apis[unary][messagePublish] = func(r request) error {
		messaging := pb.NewMessagingClient(d.conns[r.caller%len(d.conns)])
		return discardResult(messaging.Publish(d.authContext, &pb.PublishRequest{Universe: universe, Topic: topicName, Message: r.value}))
	}
	apis[rest][messagePublish] = func(r request) error {
		return d.restClient.sendRequest(r.caller, http.MethodPost, path, `{"topic":"`+topicName+`","message":`+r.value+`}`)
	}
	apis[cli][messagePublish] = cliDriver{d, universe}.bindStructure(topicName)("message", "publish", func(r request) []string { return []string{r.value} })
}

// pubSub is one product's messaging.
type pubSub struct {
	publish func(topic, message string) error
	// subscribe calls onStarted once subscriber number index is registered, and then onMessage until the system ends.
	subscribe func(topic string, index int, onStarted func(), onMessage func(string)) error
}

// pendingMessage is a message that some subscribers have yet to receive.
type pendingMessage struct {
	remaining atomic.Int64
	delivered chan struct{}
}

func (p pubSub) newOperations(s *system) operations {
	return operations{messageDelivery: p.newDeliveryCall(s, "one", 1), messageFanOut: p.newDeliveryCall(s, "many", fanOutSubscribers)}
}

// newDeliveryCall returns a call that publishes to topic and waits for each delivery. The first call subscribes.
func (p pubSub) newDeliveryCall(s *system, topic string, subscriberCount int) call {
	var pending sync.Map // From a caller's number to its *pendingMessage.
	onMessage := func(message string) {
		caller, _, _ := strings.Cut(message, " ")
		if entry, ok := pending.Load(caller); ok && entry.(*pendingMessage).remaining.Add(-1) == 0 {
			close(entry.(*pendingMessage).delivered)
		}
	}
	waiter := &watcher{system: s}
	subscribeAll := sync.OnceValue(func() error {
		for index := range subscriberCount {
			started := make(chan struct{})
			s.running.Go(func() {
				s.cancel(fmt.Errorf("a subscription ended: %w", p.subscribe(topic, index, func() { close(started) }, onMessage)))
			})
			if err := waiter.waitForSignal(started); err != nil {
				return err
			}
		}
		return nil
	})
	return func(r request) error {
		if err := subscribeAll(); err != nil {
			return err
		}
		caller, message := strconv.Itoa(r.caller), &pendingMessage{delivered: make(chan struct{})}
		message.remaining.Store(int64(subscriberCount))
		pending.Store(caller, message)
		if err := p.publish(topic, caller+" "+r.value); err != nil {
			return err
		}
		return waiter.waitForSignal(message.delivered)
	}
}

// newPubSub publishes through c, and spreads the subscribers over the nodes. They connect with the Go client's options.
func (d *devCluster) newPubSub(c *client.Client, universe int64) pubSub {
	return pubSub{
		publish: func(topic, message string) error {
			return client.NewTopic[string](c, topic).Publish(callContext, message)
		},
		subscribe: func(topic string, index int, onStarted func(), onMessage func(string)) error {
			conn, err := d.dial(d.addrs[index%len(d.addrs)], wire.DialOptions()...)
			if err != nil {
				return err
			}
			stream, err := pb.NewMessagingClient(conn).Subscribe(d.authContext, &pb.SubscribeRequest{Universe: universe, Topic: topic})
			if err != nil {
				return err
			}
			for isFirst := true; ; isFirst = false {
				response, err := stream.Recv()
				if err != nil || response.Missed {
					return cmp.Or(err, errors.New("the subscriber missed messages"))
				}
				if isFirst {
					onStarted()
				}
				for _, message := range response.Messages {
					onMessage(strings.Trim(message.Data, `"`))
				}
			}
		},
	}
}

func (c valkeyClient) newPubSub(s *system) pubSub {
	return pubSub{
		publish: func(topic, message string) error {
			return c.Do(callContext, c.B().Publish().Channel(topic).Message(message).Build()).Error()
		},
		subscribe: func(topic string, _ int, onStarted func(), onMessage func(string)) error {
			own, release := c.Dedicate()
			defer release()
			reportStart := sync.OnceFunc(onStarted) // The hook also runs for the unsubscribe of release.
			ended := own.SetPubSubHooks(vk.PubSubHooks{
				OnSubscription: func(vk.PubSubSubscription) { reportStart() },
				OnMessage:      func(m vk.PubSubMessage) { onMessage(m.Message) },
			})
			if err := own.Do(s.ctx, own.B().Subscribe().Channel(topic).Build()).Error(); err != nil {
				return err
			}
			select {
			case err := <-ended:
				return err
			case <-s.ctx.Done():
				return s.ctx.Err()
			}
		},
	}
}
