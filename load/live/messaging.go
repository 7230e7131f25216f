package live

import (
	"context"
	"encoding/json"
	"time"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newDriverError() *pb.Error { return pb.Invalidf("messaging needs the %s driver", driver.Client) }

func publishMessage(d driver.Driver, request *pb.PublishRequest) *pb.Error {
	messenger, ok := d.(driver.Messenger)
	if !ok {
		return newDriverError()
	}
	if _, err := messenger.DoPublish(context.Background(), request); err != nil {
		return pb.ErrorFrom(err)
	}
	return nil
}

// Publish implements game.MessageBackend.
func (b *Backend) Publish(_ *game.Server, _ *game.CallSite, request *pb.PublishRequest, done func(*pb.Error)) {
	b.Go(func() func() {
		err := publishMessage(b.driver, request)
		return func() { done(err) }
	})
}

// Subscribe implements game.MessageBackend. The subscription ends with the run at the latest.
func (b *Backend) Subscribe(
	_ *game.Server, _ *game.CallSite, request *pb.SubscribeRequest, onMessage func(*pb.Message), done func(*pb.Error),
) (cancel func()) {
	messenger, ok := b.driver.(driver.Messenger)
	if !ok {
		b.loop.After(0, func() { done(newDriverError()) })
		return func() {}
	}
	ctx, cancel := context.WithCancel(b.aborted)
	b.Go(func() func() {
		subscription, err := messenger.DoSubscribe(ctx, request)
		switch {
		case err == nil:
			return func() {
				b.workers.Go(func() { b.forwardMessages(subscription, onMessage) })
				done(nil)
			}
		case ctx.Err() != nil && b.aborted.Err() == nil: // The source has disconnected it, which is no failure.
			return func() { done(nil) }
		default:
			return func() { done(pb.ErrorFrom(err)) }
		}
	})
	return cancel
}

// forwardMessages has the loop run onMessage for each message, until the subscription ends. Like Roblox's engine,
// it tells a source nothing of missed messages.
func (b *Backend) forwardMessages(subscription *client.Subscription[json.RawMessage], onMessage func(*pb.Message)) {
	for message, err := range subscription.Messages() {
		if err == nil && !message.Missed {
			b.addCompletion(func() { onMessage(&pb.Message{Data: string(message.Data), SentMs: message.Sent.UnixMilli()}) })
		}
	}
}

// Publish implements game.MessageBackend.
func (c *caller) Publish(_ *game.Server, _ *game.CallSite, request *pb.PublishRequest, done func(*pb.Error)) {
	err := publishMessage(c.driver, request)
	c.now = time.Since(c.startTime)
	c.loop.AtInOrder(c.now, func() { done(err) })
}

// Subscribe implements game.MessageBackend. It fails, because a caller's loop runs only while a call is in flight.
func (c *caller) Subscribe(_ *game.Server, _ *game.CallSite, _ *pb.SubscribeRequest, _ func(*pb.Message), done func(*pb.Error)) (cancel func()) {
	c.loop.AtInOrder(c.now, func() { done(pb.Invalidf("a run with a concurrency cannot subscribe")) })
	return func() {}
}
