// Package method has one Descriptor for each method of the MemoryStore and DataStore services. The
// client, the router, the usage meter, the unary gRPC services and the load drivers all read it, so a
// fact about a method is stated once.
package method

import (
	"reflect"

	"google.golang.org/protobuf/proto"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Family is the gRPC service that a method belongs to.
type Family uint8

// The families.
const (
	MemoryStore Family = iota
	DataStore
)

// Fanout says how a call maps to keys and partitions.
type Fanout uint8

const (
	// OnePartition calls name one key, or a structure that lies on one partition.
	OnePartition Fanout = iota
	// AllPartitions calls concern a whole structure that is spread over the partitions.
	AllPartitions
	// KeyList calls name many keys, and succeed or fail as a whole.
	KeyList
	// PerKey calls name many keys, each of which has its own result.
	PerKey
)

// Descriptor holds the facts about a method that more than one package needs. It is immutable.
type Descriptor struct {
	// Name is the name in the gRPC service, and the label in metrics and charts.
	Name   string
	Family Family
	// Index is the position in All, for a method that a pb.Call can hold.
	Index int
	// HistoryID is stored in usage history, and is unique within the family. Zero means not charted.
	HistoryID uint8
	Kind      pb.Kind
	// Permission is what a call needs. A handler may require more, depending on the arguments.
	Permission pb.Permission
	Writes     bool
	Fanout     Fanout
	// Budget is what a data-store call spends.
	Budget pb.DataBudget
	// ChartedUpdate is what a call is charted as when it is one step of an Update attempt.
	ChartedUpdate *Descriptor

	binding
}

func (d *Descriptor) String() string { return d.Name }

// FullName returns the path of the unary gRPC method.
func (d *Descriptor) FullName() string { return d.fullName }

// NewRequest returns an empty request of the method.
func (d *Descriptor) NewRequest() proto.Message { return d.requestType.New().Interface() }

// Wrap returns the call that carries request, which must be of the type that NewRequest returns.
func (d *Descriptor) Wrap(request proto.Message) *pb.Call {
	call := &pb.Call{}
	if d.Family == MemoryStore {
		setOneof(&call.Request, d.requestWrapper, request)
		return call
	}
	data := &pb.DataCall{}
	setOneof(&data.Request, d.requestWrapper, request)
	call.Request = &pb.Call_Data{Data: data}
	return call
}

// NewReply returns an empty response of the method, and the reply that carries it.
func (d *Descriptor) NewReply() (reply *pb.Reply, response proto.Message) {
	reply, response = &pb.Reply{}, d.responseType.New().Interface()
	if d.Family == MemoryStore {
		setOneof(&reply.Response, d.responseWrapper, response)
		return reply, response
	}
	data := &pb.DataReply{}
	setOneof(&data.Response, d.responseWrapper, response)
	reply.Response = &pb.Reply_Data{Data: data}
	return reply, response
}

// HasWriteID reports whether the method's requests have a write id. Writes to a whole data store
// have none, because they are safe to repeat.
func (d *Descriptor) HasWriteID() bool { return d.writeIDIndex != 0 }

// WriteIDField returns the address of request's write id, or nil unless HasWriteID.
func (d *Descriptor) WriteIDField(request proto.Message) **pb.WriteId {
	if !d.HasWriteID() {
		return nil
	}
	return reflect.ValueOf(request).Elem().Field(d.writeIDIndex).Addr().Interface().(**pb.WriteId)
}

// Unwrap returns the method of a call and the request inside it. Both are nil if the call holds no
// request that this build knows.
func Unwrap(call *pb.Call) (*Descriptor, proto.Message) {
	switch request := call.GetRequest().(type) { // The most frequent ones, without reflection.
	case *pb.Call_HashMapGet:
		return unwrapKnown(HashMapGet, request.HashMapGet)
	case *pb.Call_HashMapSet:
		return unwrapKnown(HashMapSet, request.HashMapSet)
	case *pb.Call_SortedMapSet:
		return unwrapKnown(SortedMapSet, request.SortedMapSet)
	case *pb.Call_QueueAdd:
		return unwrapKnown(QueueAdd, request.QueueAdd)
	case *pb.Call_Data:
		return UnwrapData(request.Data)
	default:
		return unwrapRequest(request, call.RequestMessage())
	}
}

func unwrapKnown[Request interface {
	comparable
	proto.Message
}](d *Descriptor, request Request) (*Descriptor, proto.Message) {
	if request == *new(Request) {
		return nil, nil
	}
	return d, request
}

// UnwrapData is Unwrap for a data-store call.
func UnwrapData(call *pb.DataCall) (*Descriptor, proto.Message) {
	return unwrapRequest(call.GetRequest(), call.RequestMessage())
}

// OfData returns the method of a data-store call, or nil if it holds no request.
func OfData(call *pb.DataCall) *Descriptor {
	d, _ := UnwrapData(call)
	return d
}

func unwrapRequest(wrapper any, request proto.Message) (*Descriptor, proto.Message) {
	if request == nil {
		return nil, nil
	}
	return byRequestWrapper[reflect.TypeOf(wrapper)], request
}
