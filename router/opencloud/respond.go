package opencloud

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// emptyResponse is a response with a status and no body. It has no content type either, or clients would
// try to parse it.
type emptyResponse int

func writeResponse(w http.ResponseWriter, response any) {
	switch a := response.(type) {
	case emptyResponse:
		w.WriteHeader(int(a))
	case dataEntry:
		a.writeResponse(w)
	case rawEntryResponse:
		a.writeResponse(w)
	case *eventStream:
		a.writeEvents(w)
	case *messageStream:
		a.writeEvents(w)
	default:
		writeJSON(w, http.StatusOK, response)
	}
}

// marshalOptions make omitempty test the Go value, so that a stored "", [] or {} is not omitted.
var marshalOptions = json.JoinOptions(pb.MarshalOptions, jsonv1.OmitEmptyWithLegacySemantics(true))

var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func writeJSON(w http.ResponseWriter, status int, response any) {
	buf := bufferPool.Get().(*bytes.Buffer)
	buf.Reset()
	if encodeResponse(w, buf, response) {
		writeJSONHeaders(w, status, buf.Len())
		_, _ = w.Write(buf.Bytes()) // A failure means that the client has disconnected.
	}
	if buf.Cap() <= smallBodyBytes {
		bufferPool.Put(buf)
	}
}

// encodeResponse adds a line of JSON to buf. If it cannot, it sends an error response.
func encodeResponse(w http.ResponseWriter, buf *bytes.Buffer, response any) bool {
	err := appendJSONLine(buf, response)
	if err != nil {
		writeError(w, pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "cannot encode the response: %v", err))
	}
	return err == nil
}

// appendJSONLine adds value to buf as compact JSON and a line feed.
func appendJSONLine(buf *bytes.Buffer, value any) error {
	err := json.MarshalWrite(buf, value, marshalOptions)
	buf.WriteByte('\n')
	return err
}

// writeParts sends JSON text without joining it, which would copy a large value.
func writeParts(w http.ResponseWriter, status int, parts ...string) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	writeJSONHeaders(w, status, length)
	for _, part := range parts {
		_, _ = io.WriteString(w, part) // A failure means that the client has disconnected.
	}
}

// writeJSONHeaders sends the headers of JSON text, and tells browsers not to sniff its content type.
func writeJSONHeaders(w http.ResponseWriter, status, length int) {
	header := w.Header()
	header["Content-Type"] = []string{"application/json"}
	header["X-Content-Type-Options"] = []string{"nosniff"}
	header["Content-Length"] = []string{strconv.Itoa(length)}
	w.WriteHeader(status)
}

// quota is a universe's request quota, as last known to this node.
type quota struct {
	limit, remaining int64
	resetIn          time.Duration
	// isUnknown is set for messaging, whose deliveries only the hub counts. It is reported only once it rejects a call.
	isUnknown bool
}

// setHeaders reports the quota. If a request limit rejected the call, it reports that limit's wait
// instead, because some clients read no other header.
func (q quota) setHeaders(header http.Header, err *pb.Error) {
	if err != nil && err.Throttled() {
		q.remaining, q.resetIn = 0, max(time.Duration(err.RetryAfterMs)*time.Millisecond, time.Second)
	} else if q.isUnknown {
		return
	}
	limit := strconv.FormatInt(q.limit, 10)
	reset := int64((q.resetIn + time.Second - 1) / time.Second)
	header["X-Ratelimit-Limit"] = []string{limit + ", " + limit + ";w=60"}
	header["X-Ratelimit-Remaining"] = []string{strconv.FormatInt(q.remaining, 10)}
	header["X-Ratelimit-Reset"] = []string{strconv.FormatInt(reset, 10)}
	if err != nil && toHTTPError(err).status == http.StatusTooManyRequests {
		header["Retry-After"] = []string{strconv.FormatInt(max(reset, 1), 10)}
	}
}
