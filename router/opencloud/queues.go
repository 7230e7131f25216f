package opencloud

import (
	"encoding/json"
	"net/http"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Open Cloud lowers a larger count to this.
const maxQueueRead = 200

type queueItem struct {
	Path       string          `json:"path"`
	ID         string          `json:"id"`
	Data       json.RawMessage `json:"data"`
	Priority   float64         `json:"priority"`
	ExpireTime string          `json:"expireTime"`
}

// readResponse combines the three formats that Roblox's response has had, since each has clients.
type readResponse struct {
	ID         string            `json:"id"`
	ReadID     string            `json:"readId"`
	QueueItems []queueItem       `json:"queueItems"`
	Items      []queueItem       `json:"items"`
	Data       []json.RawMessage `json:"data"`
}

func addToQueue(r *request) any {
	if !isPresent(r.getField("data")) { // The router would call it "value".
		r.rejectInvalidf("data is required, and may not be null")
	}
	add := &pb.AddRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name,
		Value: string(r.getField("data")), TtlMs: r.parseTTL(), Priority: r.decodeNumber("priority", r.getField("priority")),
	}
	response := r.executeCall(&pb.Call{Request: &pb.Call_QueueAdd{QueueAdd: add}}).GetAdd()
	return buildQueueItem(r, &pb.Item{Key: response.GetId(), Value: add.Value, Priority: add.Priority, ExpiresAtMs: response.GetExpiresAtMs()})
}

func readQueue(r *request) any {
	invisibilityMs, beta := r.parseInvisibility()
	read := &pb.ReadRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name,
		Count: r.parseCount("count", maxQueueRead), AllOrNothing: r.parseBoolParam("allOrNothing"), InvisibilityMs: invisibilityMs,
	}
	if r.idempotencyKey != "" {
		read.WriteId = r.deriveReadWriteID(r.idempotencyKey)
	}
	if wait := r.parseDurationParam("waitTimeout"); wait != nil {
		if read.WaitMs = *wait; read.WaitMs != 0 {
			r.holdConnection()
		}
		defer suspendWriteTimeout(r.writer)()
	}
	response := r.executeCall(&pb.Call{Request: &pb.Call_QueueRead{QueueRead: read}}).GetRead()
	if len(response.GetItems()) > 0 {
		return buildReadResponse(r, response)
	}
	if !beta {
		r.recordError(pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "the queue has too few visible items"))
	}
	return emptyResponse(http.StatusNoContent)
}

// suspendWriteTimeout keeps a wait from using up the time allowed for sending its response. The
// errors mean that the connection is closed, or has no deadline to move.
func suspendWriteTimeout(w http.ResponseWriter) (resume func()) {
	conn := http.NewResponseController(w)
	_ = conn.SetWriteDeadline(time.Time{})
	return func() { _ = conn.SetWriteDeadline(time.Now().Add(writeTimeout)) }
}

func discardRead(r *request) any {
	r.executeCall(&pb.Call{Request: &pb.Call_QueueRemove{QueueRemove: &pb.DiscardRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name, ReadId: r.parseReadID(),
	}}})
	return emptyResponse(http.StatusOK)
}

// abandonRead undoes the read whose Idempotency-Key is readKey, for a caller that never got its response.
func abandonRead(r *request) any {
	readKey := r.decodeString("readKey", r.getField("readKey"))
	if readKey == "" || len(readKey) > maxIdempotencyKeyBytes {
		r.rejectInvalidf("readKey has %d bytes, and must be the read's %s, of 1 to %d", len(readKey), idempotencyKeyHeader, maxIdempotencyKeyBytes)
	}
	r.executeCall(&pb.Call{Request: &pb.Call_QueueAbandon{QueueAbandon: &pb.AbandonRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name, WriteId: r.deriveReadWriteID(readKey),
	}}})
	return emptyResponse(http.StatusOK)
}

func getQueueSize(r *request) any {
	size := &pb.SizeRequest{Universe: r.universe, Scope: r.scope, Name: r.name, ExcludeInvisible: r.parseBoolParam("excludeInvisible")}
	return sizeResponse{r.executeCall(&pb.Call{Request: &pb.Call_QueueSize{QueueSize: size}}).GetSize().GetSize()}
}

func buildReadResponse(r *request, read *pb.ReadResponse) readResponse {
	items := make([]queueItem, len(read.Items))
	data := make([]json.RawMessage, len(read.Items))
	for i, item := range read.Items {
		items[i] = buildQueueItem(r, item)
		data[i] = items[i].Data
	}
	return readResponse{ID: read.ReadId, ReadID: read.ReadId, QueueItems: items, Items: items, Data: data}
}

func buildQueueItem(r *request, item *pb.Item) queueItem {
	return queueItem{
		Path: r.formatItemPath("queues", item.Key), ID: item.Key,
		Data: json.RawMessage(item.Value), Priority: item.Priority, ExpireTime: formatTime(item.ExpiresAtMs),
	}
}

func cancelItem(r *request) any {
	cancel := &pb.CancelRequest{Universe: r.universe, Scope: r.scope, Name: r.name, Id: r.parseNewID()}
	response := r.executeCall(&pb.Call{Request: &pb.Call_QueueCancel{QueueCancel: cancel}}).GetCancel()
	return map[string]bool{"removed": response.GetRemoved(), "wasHidden": response.GetWasHidden()}
}

type extendResponse struct {
	VisibleTime string   `json:"visibleTime"`
	IDs         []string `json:"ids"`
}

func extendRead(r *request) any {
	const window = "invisibilityWindow"
	extend := &pb.ExtendRequest{Universe: r.universe, Scope: r.scope, Name: r.name, ReadId: r.parseReadID()}
	if text := r.getFieldOrParam(window); text != "" {
		extend.InvisibilityMs = r.decodeDuration(window, text)
	}
	response := r.executeCall(&pb.Call{Request: &pb.Call_QueueExtend{QueueExtend: extend}}).GetExtend()
	return extendResponse{VisibleTime: formatDeadline(response.GetHiddenUntilMs()), IDs: response.GetIds()}
}
