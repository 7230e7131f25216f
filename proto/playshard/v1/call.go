// Package playshardv1 is Playshard's public gRPC API: the code generated from the .proto files
// beside it, and the few rules that clients and nodes must share.
package playshardv1

import (
	"reflect"

	"google.golang.org/protobuf/proto"
)

// SetID numbers a call for a stream.
func (c *Call) SetID(id uint64) { c.Id = id }

// Failed returns the reply that carries err.
func Failed(err *Error) *Reply {
	return &Reply{Response: &Reply_Error{Error: err}}
}

// Units returns what the call cost, whether it succeeded or not.
func (r *Reply) Units() uint32 {
	switch response := r.GetResponse().(type) { // The most frequent ones, without reflection.
	case *Reply_Get:
		return response.Get.GetUnits()
	case *Reply_Set:
		return response.Set.GetUnits()
	case *Reply_Add:
		return response.Add.GetUnits()
	case *Reply_Error:
		return response.Error.GetUnits()
	}
	if response, ok := unwrapOneof(r.GetResponse()).(interface{ GetUnits() uint32 }); ok {
		return response.GetUnits()
	}
	return 0 // Data stores have budgets instead of units.
}

// RequestMessage returns the message inside the call, or nil.
func (c *Call) RequestMessage() proto.Message { return unwrapOneof(c.GetRequest()) }

// ResponseMessage returns the response or the error inside the reply, or nil. It looks through a DataReply.
func (r *Reply) ResponseMessage() proto.Message {
	if data := r.GetData(); data != nil {
		return unwrapOneof(data.Response)
	}
	return unwrapOneof(r.GetResponse())
}

// unwrapOneof returns the message in the generated wrapper of a oneof's field, or nil. It does not allocate.
func unwrapOneof(wrapper any) proto.Message {
	if wrapper == nil {
		return nil
	}
	message := reflect.ValueOf(wrapper).Elem().Field(0)
	if message.IsNil() {
		return nil
	}
	return message.Interface().(proto.Message)
}
