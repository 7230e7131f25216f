package workload

import (
	"reflect"

	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// A handle is an id that one call returns and another takes: a read id, an item id, a lock token or a version.

// maxHandles bounds the handles that a run keeps.
const maxHandles = 100_000

type handleKey struct {
	field          protoreflect.Name
	structure, key string
}

// unknownHandles are well-formed, and match nothing. A call takes one if no earlier call has left a handle.
var unknownHandles = map[protoreflect.Name]any{
	"read_id": "00000000000000000000000000000000", "id": "00000000000000000000000000000000",
	"token": uint64(1), "version": "08DE000000000000.0000000001.08DE000000000000.01",
}

func newHandleKey(field protoreflect.Name, r *request) handleKey {
	key := handleKey{field: field}
	if r.structure != nil {
		key.structure = *r.structure
	}
	if len(r.keys) > 0 {
		key.key = *r.keys[0]
	}
	return key
}

// saveHandle keeps a field of reply as the latest handle of the request's target.
func (r *run) saveHandle(field protoreflect.Name, sent *request, reply *pb.Reply) {
	response := reply.ResponseMessage()
	if entry := reply.GetData().GetEntry().GetEntry(); entry != nil {
		response = entry
	}
	if response == nil || len(r.handles) >= maxHandles {
		return
	}
	if address := getFieldAddress(response, field); address != nil {
		if handle := reflect.ValueOf(address).Elem(); !handle.IsZero() {
			r.handles[newHandleKey(field, sent)] = handle.Interface()
		}
	}
}

// fillHandle gives the request the latest handle of its target.
func (r *run) fillHandle(c *compiledCall, request *request) {
	if abandon, ok := request.message.(*pb.AbandonRequest); ok { // It names a read by its write id, which clients choose.
		abandon.WriteId = &pb.WriteId{Client: r.game.Random.Uint64() | 1, Sequence: 1, FirstAttemptMs: r.game.WallTime().UnixMilli()}
		return
	}
	key := newHandleKey(c.handleField, request)
	handle, ok := r.handles[key]
	if !ok {
		handle = unknownHandles[c.handleField]
	}
	if !c.Method.hasField("ttl_ms", "invisibility_ms") || c.Method.removesItem() { // A renewal leaves its handle valid.
		delete(r.handles, key)
	}
	field := reflect.ValueOf(getFieldAddress(request.message, c.handleField)).Elem()
	if value := reflect.ValueOf(handle); value.Type() == field.Type() {
		field.Set(value)
	}
}
