package workload

import (
	"reflect"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// structureFields are the names that a request may have for the field that Call.Structure fills.
var structureFields = []protoreflect.Name{"name", "store", "topic"}

// request is a call of any method, filled in by field name. It can be aimed at one target after another.
type request struct {
	call    *pb.Call
	message proto.Message

	// These point into message, at the fields that differ between calls.
	structure *string
	keys      []*string
	sortKeys  []*float64
	integer   *int64
}

// newRequest returns a request of method d with the arguments of c.
func newRequest(d *method.Descriptor, c *Call, universe int64, value string) *request {
	message := d.NewRequest()
	r := &request{call: d.Wrap(message), message: message}
	r.fillFields(message, d, c, universe, value)
	return r
}

func (r *request) fillFields(message proto.Message, d *method.Descriptor, c *Call, universe int64, value string) {
	fields := message.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		name := string(fields.Get(i).Name())
		switch field := getFieldAddress(message, fields.Get(i).Name()).(type) {
		case *string:
			r.fillString(name, field, value)
		case *int64:
			switch name {
			case "universe":
				*field = universe
			case "delta":
				*field = 1
			case "value":
				r.integer = field
			}
		case *int32:
			if name == "count" {
				*field = int32(c.Count)
			}
		case *bool:
			*field = name == "descending" || name == "engine_page"
		case **int64:
			if name == "ttl_ms" {
				*field = new(c.TTL.Milliseconds())
			}
		case **pb.SortKey:
			if d.Kind == pb.Kind_SORTED_MAP {
				number := &pb.SortKey_Number{}
				*field, r.sortKeys = &pb.SortKey{Key: number}, append(r.sortKeys, &number.Number)
			}
		case *[]string:
			if name == "keys" {
				*field = make([]string, c.Count)
				for index := range *field {
					r.keys = append(r.keys, &(*field)[index])
				}
			}
		default:
			if name == "entries" {
				entries := message.ProtoReflect().Mutable(fields.Get(i)).List()
				for range c.Count {
					r.fillFields(entries.AppendMutable().Message().Interface(), d, c, universe, value)
				}
			}
		}
	}
}

func (r *request) fillString(name string, field *string, value string) {
	switch name {
	case "name", "store", "topic":
		r.structure = field
	case "key":
		r.keys = append(r.keys, field)
	case "value", "message":
		*field = value
	case "delta":
		*field = "1"
	case "owner":
		*field = "load test"
	}
}

// getFieldAddress returns a pointer to a field of a generated message, or nil if it has no such field.
func getFieldAddress(message proto.Message, name protoreflect.Name) any {
	goName := strings.ReplaceAll(string(name), "_", "")
	field := reflect.ValueOf(message).Elem().FieldByNameFunc(func(other string) bool { return strings.EqualFold(other, goName) })
	if !field.IsValid() || !field.CanInterface() {
		return nil
	}
	return field.Addr().Interface()
}

// setTarget aims the request at t. A batch takes the keys that follow t's. score is in [0, 1).
func (r *request) setTarget(c *compiledCall, t target, score float64, texts *textArena) {
	if r.structure != nil {
		*r.structure = texts.formatPattern(&c.structure, &t)
	}
	for _, key := range r.keys {
		*key = texts.formatPattern(&c.key, &t)
		if len(r.keys) > 1 {
			t = c.getNextTarget(t)
		}
	}
	for _, sortKey := range r.sortKeys {
		*sortKey = score
	}
	if r.integer != nil {
		*r.integer = int64(score * 1e6)
	}
}
