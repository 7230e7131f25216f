package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// The heap bytes of one decoded element, with its part of a slice that grows by doubling.
const (
	messageBytes = 160
	stringBytes  = 32
	numberBytes  = 16
)

// EstimateElementBytes returns the heap that decoding a message takes for its nested messages and list
// elements, which can be 80 times their encoded size. It allocates nothing, and stops once the estimate
// exceeds limit. A malformed message exceeds any limit, because the generated decoders accept some of them.
func EstimateElementBytes(encoded []byte, message protoreflect.MessageDescriptor, limit int64) (bytes int64) {
	fields := message.Fields()
	for len(encoded) > 0 && bytes <= limit {
		number, wireType, tagSize := protowire.ConsumeTag(encoded)
		if tagSize < 0 {
			return limit + 1
		}
		valueSize := protowire.ConsumeFieldValue(number, wireType, encoded[tagSize:])
		if valueSize < 0 {
			return limit + 1
		}
		var content []byte
		if wireType == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(encoded[tagSize:])
		}
		encoded = encoded[tagSize+valueSize:]

		switch field := fields.ByNumber(number); {
		case field == nil:
		case field.Message() != nil:
			bytes += messageBytes + EstimateElementBytes(content, field.Message(), limit-bytes)
		case !field.IsList():
		case field.Kind() == protoreflect.StringKind, field.Kind() == protoreflect.BytesKind:
			bytes += stringBytes
		default: // A packed list has at most one number in each byte.
			bytes += numberBytes * int64(max(len(content), 1))
		}
	}
	return bytes
}
