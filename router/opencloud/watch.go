package opencloud

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
)

// newWatchEndpoint returns the endpoint that sends a structure's changes as server-sent events.
func newWatchEndpoint(kind pb.Kind) func(*request) any {
	return func(r *request) any {
		// A client that reconnects repeats its URL, so the header is the later of the two.
		cursor := cmp.Or(r.header.Get("Last-Event-ID"), r.query.Get("cursor"))
		watch := &pb.WatchRequest{Universe: r.universe, Scope: r.scope, Kind: kind, Name: r.name, Cursor: cursor}
		if r.query.Has("id") { // An empty one is a mistake, and must not widen the watch.
			watch.Key = new(r.query.Get("id"))
		}
		if r.holdConnection(); r.err != nil {
			return nil
		}
		watching, err := r.session.Watch(r.ctx, watch)
		if err != nil {
			r.recordCallError(err)
			return nil
		}
		return &eventStream{request: r, kind: kind, watch: watching}
	}
}

// eventStream is a response that lasts as long as its watch.
type eventStream struct {
	request *request
	kind    pb.Kind
	watch   *api.Watch
}

func setEventStreamHeaders(header http.Header) {
	header.Set("Content-Type", "text/event-stream")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // Or nginx would buffer the events.
}

func (s *eventStream) writeEvents(w http.ResponseWriter) {
	setEventStreamHeaders(w.Header())
	ended := s.watch.Run(s.request.ctx, func(response *pb.WatchResponse) error {
		var events bytes.Buffer
		if len(response.Changes) == 0 {
			events.WriteString(": keep-alive\n\n")
		}
		for _, change := range response.Changes {
			events.WriteString("id: " + change.Cursor + "\n")
			if err := appendEvent(&events, strings.ToLower(change.Type.String()), s.buildEventData(change.Item)); err != nil {
				return err
			}
		}
		return writeAndFlush(w, events.Bytes())
	})
	writeFailureEvent(w, ended)
}

// writeFailureEvent sends the last event of a stream. EventSource keeps the name "error" for its own.
func writeFailureEvent(w http.ResponseWriter, ended *pb.Error) {
	var last bytes.Buffer
	if appendEvent(&last, "failure", buildErrorBody(ended)) == nil {
		_ = writeAndFlush(w, last.Bytes()) // A failure means that the client has disconnected.
	}
}

// buildEventData returns an item as the other routes do. An event without data would not be dispatched.
func (s *eventStream) buildEventData(item *pb.Item) any {
	switch {
	case item == nil:
		return struct{}{}
	case s.kind == pb.Kind_QUEUE:
		return buildQueueItem(s.request, item)
	case s.kind == pb.Kind_SORTED_MAP:
		return sortedMap.buildItem(s.request, item.Key, item)
	default:
		return hashMap.buildItem(s.request, item.Key, item)
	}
}

// appendEvent writes data as compact JSON, which holds no line break, so users' text cannot end an event.
func appendEvent(events *bytes.Buffer, name string, data any) error {
	events.WriteString("event: " + name + "\ndata: ")
	err := appendJSONLine(events, data)
	events.WriteByte('\n')
	return err
}

// writeAndFlush sets a deadline for each write, which replaces the server's deadline for the whole response.
// net/http clears the read deadline itself once the request has been read.
func writeAndFlush(w http.ResponseWriter, text []byte) error {
	conn := http.NewResponseController(w)
	if err := conn.SetWriteDeadline(time.Now().Add(wire.StallTimeout)); err != nil {
		return err
	}
	if _, err := w.Write(text); err != nil {
		return err
	}
	return conn.Flush()
}
