package method

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// HistoryIDLimit is above every HistoryID, so that it can size arrays of counters.
const HistoryIDLimit = 48

// The registry is filled while the package's variables are initialized, and is read-only afterwards.
var (
	callable         []*Descriptor
	byRequestWrapper = map[reflect.Type]*Descriptor{}
	byHistoryID      [DataStore + 1][HistoryIDLimit]*Descriptor
)

// All returns every method that a pb.Call can hold.
func All() []*Descriptor { return slices.Clone(callable) }

// Charted returns the descriptors of a family that have a HistoryID, in order of it.
func Charted(family Family) []*Descriptor {
	return slices.DeleteFunc(slices.Clone(byHistoryID[family][:]), func(d *Descriptor) bool { return d == nil })
}

// HistoryName returns the name of the method that usage history stores as id, or "Unknown".
func HistoryName(family Family, id uint32) string {
	if id >= HistoryIDLimit || byHistoryID[family][id] == nil {
		return "Unknown"
	}
	return byHistoryID[family][id].Name
}

// binding ties a descriptor to the generated code. A wrapper is the struct that holds one field of a oneof.
type binding struct {
	fullName                        string
	requestType, responseType       protoreflect.MessageType
	requestWrapper, responseWrapper reflect.Type
	writeIDIndex                    int // Field 0 of a generated struct is never the write id.
}

// registerCharted adds a descriptor that appears in charts, but that no pb.Call holds.
func registerCharted(d Descriptor) *Descriptor {
	if d.HistoryID != 0 {
		if other := byHistoryID[d.Family][d.HistoryID]; other != nil {
			panic(fmt.Sprintf("methods %s and %s both have HistoryID %d", other.Name, d.Name, d.HistoryID))
		}
		byHistoryID[d.Family][d.HistoryID] = &d
	}
	return &d
}

// register binds a descriptor to the unary method of its name, to the call's field of that name
// (hash_map_get for HashMapGet), and to the reply's field of the response's type.
func register(row Descriptor) *Descriptor {
	service := pb.File_playshard_v1_memory_store_proto.Services().ByName("MemoryStore")
	call, reply := proto.Message(&pb.Call{}), proto.Message(&pb.Reply{})
	if row.Family == DataStore {
		service = pb.File_playshard_v1_data_store_proto.Services().ByName("DataStore")
		call, reply = &pb.DataCall{}, &pb.DataReply{}
	}
	rpc := service.Methods().ByName(protoreflect.Name(row.Name))
	if rpc == nil {
		panic(fmt.Sprintf("service %s has no method %s", service.Name(), row.Name))
	}
	row.fullName = "/" + string(service.FullName()) + "/" + row.Name
	row.requestType, row.requestWrapper = findOneofField(call, "Request", func(field protoreflect.FieldDescriptor) bool {
		return strings.EqualFold(field.JSONName(), row.Name)
	})
	row.responseType, row.responseWrapper = findOneofField(reply, "Response", func(field protoreflect.FieldDescriptor) bool {
		return field.Message() == rpc.Output()
	})
	if field, ok := reflect.TypeOf(row.NewRequest()).Elem().FieldByName("WriteId"); ok {
		row.writeIDIndex = field.Index[0]
	}
	row.Index = len(callable)
	d := registerCharted(row)
	callable, byRequestWrapper[d.requestWrapper] = append(callable, d), d
	return d
}

// findOneofField returns the types of the first matching field of parent, which it sets to learn them.
func findOneofField(parent proto.Message, oneof string, matches func(protoreflect.FieldDescriptor) bool) (protoreflect.MessageType, reflect.Type) {
	message := parent.ProtoReflect()
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); matches(field) {
			messageType := message.Mutable(field).Message().Type()
			return messageType, reflect.ValueOf(parent).Elem().FieldByName(oneof).Elem().Type()
		}
	}
	panic(fmt.Sprintf("%s lacks the %s field of a method", message.Descriptor().Name(), oneof))
}

// setOneof stores message in a oneof. It is generic because the oneof's interface type is unexported.
func setOneof[Oneof any](oneof *Oneof, wrapperType reflect.Type, message proto.Message) {
	wrapper := reflect.New(wrapperType.Elem())
	wrapper.Elem().Field(0).Set(reflect.ValueOf(message))
	*oneof = wrapper.Interface().(Oneof)
}
