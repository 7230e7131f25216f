package roblox

import (
	"slices"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// subscription is a call of SubscribeAsync. Its signal has one connection, which the script holds.
type subscription struct {
	signal
	source *game.Subscription
}

// awaitMessaging calls start, suspends the running thread until done is called, and returns done's argument.
func awaitMessaging(f *luau.Frame, start func(done func(*pb.Error))) *pb.Error {
	p := newPendingCall(f)
	return p.waitForReply(f, nil, func() {
		start(func(err *pb.Error) {
			reply := &pb.Reply{}
			if err != nil {
				reply = pb.Failed(err)
			}
			p.deliver(reply, false)
		})
	}).GetError()
}

func publishMessage(f *luau.Frame, service *instance) []luau.Value {
	s, topic, message := service.server, f.CheckString(2), encodeItemValue(f, f.Argument(3))
	site := s.getCallSite(f, "PublishAsync", handle{name: topic})
	if err := awaitMessaging(f, func(done func(*pb.Error)) { s.stores.Publish(site, topic, message, done) }); err != nil {
		raiseStatus(f, err.Status, err.Message)
	}
	return nil
}

// decodeMessage is a function from a message's JSON and time to the argument of a subscriber.
var decodeMessage = luau.NewFunction("decodeMessage", func(f *luau.Frame) []luau.Value {
	return f.Return(binding.NewRecord(f, binding.Field{Name: "Data", Value: decodeValue(f, f.CheckString(1))}, binding.Field{Name: "Sent", Value: f.Argument(2)}))
})

func subscribeToTopic(f *luau.Frame, service *instance) []luau.Value {
	s, topic, sub := service.server, f.CheckString(2), &subscription{}
	site, c := s.getCallSite(f, "SubscribeAsync", handle{name: topic}), sub.connect(f, 3)
	onMessage := func(message *pb.Message) {
		s.runEvent(func() {
			if arguments, err := s.vm.Call(decodeMessage, luau.String(message.Data), toNumber(message.SentMs/1000)); err != nil {
				s.game.ReportScriptError(site.Script, site.Line, err.Error())
			} else {
				sub.fire(s, arguments...)
			}
		})
	}
	err := awaitMessaging(f, func(done func(*pb.Error)) {
		sub.source = s.stores.Subscribe(site, topic, onMessage, done)
		s.subscriptions = append(s.subscriptions, sub)
		s.addPending(1)
		sub.onCountChange = func() {
			sub.source.Disconnect()
			s.subscriptions = slices.DeleteFunc(s.subscriptions, func(other *subscription) bool { return other == sub })
			s.addPending(-1)
		}
	})
	if err != nil {
		c.disconnect()
		raiseStatus(f, err.Status, err.Message)
	}
	return connectionClass.Return(f, c)
}

func init() {
	defineClass("MessagingService", class{isComplete: true, methods: methods{"PublishAsync": publishMessage, "SubscribeAsync": subscribeToTopic}})
}
