package grpcapi

import (
	"sync"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
)

// The fields of pb.Call that a streamCall has preallocated messages for.
const (
	idField           = 1
	hashMapGetField   = 2
	hashMapSetField   = 3
	sortedMapGetField = 7
	sortedMapSetField = 8
)

// streamCall is a call on a stream, from its frame until its reply has been sent.
//
// Ownership: receiveFrame takes it from streamCallPool, and api.Call's rules hold until deliverReply queues it
// for the stream's sender. sendFrame returns it to the pool, so a get allocates only the text of its request.
type streamCall struct {
	api.Call
	streamState
}

// streamState is the part of a streamCall that returnToPool zeroes.
type streamState struct {
	stream  *stream
	request pb.Call
	reply   *pb.Reply
	weight  int64 // Against MaxCallsInFlight.
	// reservedBytes counts against the account's Requests until the reply has been sent.
	reservedBytes int64
	// rejection is set for a call that was not decoded, of whose request only the id is known.
	rejection *pb.Error

	get       pb.GetRequest
	set       pb.SetRequest
	hashGet   pb.Call_HashMapGet
	hashSet   pb.Call_HashMapSet
	sortedGet pb.Call_SortedMapGet
	sortedSet pb.Call_SortedMapSet
}

var streamCallPool = sync.Pool{New: func() any {
	c := new(streamCall)
	c.Init(c.deliverReply)
	return c
}}

// streamCallBytes is the heap of a streamCall, and of what waits for its result.
const streamCallBytes = int64(unsafe.Sizeof(streamCall{})) + 256

var callDescriptor = (&pb.Call{}).ProtoReflect().Descriptor

// decodeRequest decodes a call if reserve accepts the memory that it will take, and otherwise sets c.rejection.
func (c *streamCall) decodeRequest(encoded []byte, reserve func(bytes int64) *pb.Error) error {
	c.weight = int64(len(encoded)/callBytes + 1)
	id, body := scanCall(encoded)
	var elementBytes int64
	switch body {
	case hashMapGetField:
		c.request.Request, c.hashGet.HashMapGet = &c.hashGet, &c.get
	case hashMapSetField:
		c.request.Request, c.hashSet.HashMapSet = &c.hashSet, &c.set
	case sortedMapGetField:
		c.request.Request, c.sortedGet.SortedMapGet = &c.sortedGet, &c.get
	case sortedMapSetField:
		c.request.Request, c.sortedSet.SortedMapSet = &c.sortedSet, &c.set
	default: // The others may have lists.
		elementBytes, c.rejection = estimateElementBytes(encoded, callDescriptor())
	}
	bytes := streamCallBytes + copiesPerCall*int64(len(encoded)) + elementBytes
	if c.rejection == nil {
		c.rejection = reserve(bytes)
	}
	if c.rejection != nil {
		c.request.Id = id
		return nil
	}
	c.reservedBytes = bytes
	return wire.Unmarshal(encoded, &c.request)
}

// scanCall returns the id of an encoded pb.Call, and the field number of its request. That is 0 unless the
// call is well formed and has exactly one length-delimited field.
func scanCall(encoded []byte) (id uint64, body protowire.Number) {
	bodyCount := 0
	for len(encoded) > 0 {
		number, wireType, size := protowire.ConsumeField(encoded)
		switch {
		case size < 0:
			return id, 0
		case wireType == protowire.BytesType:
			body, bodyCount = number, bodyCount+1
		case wireType == protowire.VarintType && number == idField:
			id, _ = protowire.ConsumeVarint(encoded[protowire.SizeTag(idField):])
		}
		encoded = encoded[size:]
	}
	if bodyCount != 1 {
		return id, 0
	}
	return id, body
}

func (c *streamCall) deliverReply(reply *pb.Reply) {
	reply.Id, c.reply = c.request.Id, reply
	c.stream.conn.inFlight.Add(-c.weight)
	c.stream.queueReply(c)
}

// SizeVT returns the size of the reply.
func (c *streamCall) SizeVT() int { return c.reply.SizeVT() }

// returnToPool must be called only after the reply has been sent.
func (c *streamCall) returnToPool() {
	if c.Reset() {
		c.streamState = streamState{}
		streamCallPool.Put(c)
	}
}
