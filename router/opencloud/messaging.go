package opencloud

import (
	"bytes"
	"encoding/json/jsontext"
	"net/http"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

func listMessagingRoutes() []Route {
	routes := []Route{
		newControlRoute(http.MethodPost, universePath+":publishMessage", pb.PermitPublish, publishMessage,
			withScope().withFields("topic", "message", "data")).withRetryPolicy(recordOrFail),
		newControlRoute(http.MethodPost, "/messaging-service/v1/universes/{universe}/topics/{name}", pb.PermitPublish,
			func(r *request) any { return publishToTopic(r, r.name) }, withScope().withFields("message")).withRetryPolicy(recordOrFail),
		newControlRoute(http.MethodGet, universePath+"/topics/{name}:subscribe", pb.PermitSubscribe, subscribeToTopic, withScope()),
	}
	for i := range routes {
		routes[i].isMessaging = true
	}
	return routes
}

func publishMessage(r *request) any {
	return publishToTopic(r, r.decodeString("topic", r.getField("topic")))
}

// publishToTopic publishes the field "message", which must be a string, or "data", which may be any JSON value.
func publishToTopic(r *request, topic string) any {
	message, data := r.getField("message"), r.getField("data")
	switch r.decodeString("message", message); {
	case isPresent(message) && isPresent(data):
		r.rejectInvalidf("give message or data, not both")
	case data != nil && !isPresent(message): // null is a JSON value too.
		message = data
	case !isPresent(message):
		r.rejectInvalidf("the message field is required")
	}
	if r.err != nil {
		return nil
	}
	if _, err := r.session.Publish(r.ctx, &pb.PublishRequest{Universe: r.universe, Scope: r.scope, Topic: topic, Message: string(message)}); err != nil {
		r.recordCallError(err)
	}
	return emptyResponse(http.StatusOK)
}

func subscribeToTopic(r *request) any {
	if r.holdConnection(); r.err != nil {
		return nil
	}
	subscription, err := r.session.Subscribe(r.ctx, &pb.SubscribeRequest{Universe: r.universe, Scope: r.scope, Topic: r.name})
	if err != nil {
		r.recordCallError(err)
		return nil
	}
	return &messageStream{request: r, subscription: subscription}
}

// messageStream is a response that lasts as long as its subscription.
type messageStream struct {
	request      *request
	subscription *api.Subscription
}

type messageEvent struct {
	Data jsontext.Value `json:"data"`
	Sent int64          `json:"sent"` // In Unix seconds.
}

func (s *messageStream) writeEvents(w http.ResponseWriter) {
	setEventStreamHeaders(w.Header())
	writeFailureEvent(w, s.subscription.Run(s.request.ctx, func(response *pb.SubscribeResponse) error {
		var events bytes.Buffer
		if response.Missed {
			events.WriteString("event: missed\ndata: {}\n\n")
		} else if len(response.Messages) == 0 {
			events.WriteString(": keep-alive\n\n")
		}
		for _, message := range response.Messages {
			if err := appendEvent(&events, "message", messageEvent{jsontext.Value(message.Data), message.SentMs / 1000}); err != nil {
				return err
			}
		}
		return writeAndFlush(w, events.Bytes())
	}))
}
