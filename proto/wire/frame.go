package wire

import (
	"bytes"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// messagesField is the field in which every kind of frame repeats its messages.
const messagesField = 1

// Frame decodes a frame for a reader that supplies its own storage for the messages. Pass a pointer to it to a
// stream's RecvMsg.
type Frame struct {
	// OnMessage gets the messages in order. It must not keep encoded.
	OnMessage func(encoded []byte) error
	// OtherFields, if set, gets the frame's other fields.
	OtherFields Decodable
}

func (f *Frame) unmarshal(frame []byte) error {
	count := 0
	return SplitMessage(frame, messagesField, f.OtherFields, func(encoded []byte) error {
		// Two bytes on the wire become a whole message in memory.
		if count++; count > MaxFrameCalls {
			return fmt.Errorf("a frame holds more than %d calls", MaxFrameCalls)
		}
		return f.OnMessage(encoded)
	})
}

// SplitMessage calls onMessage for each message in field of message, and decodes the other fields into rest,
// unless that is nil.
func SplitMessage(message []byte, field protowire.Number, rest Decodable, onMessage func(encoded []byte) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		encodedField := message[:size]
		message = message[size:]
		var err error
		if number == field && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encodedField)
			encoded, _ := protowire.ConsumeBytes(encodedField[tagSize:])
			err = onMessage(encoded)
		} else if rest != nil {
			err = rest.UnmarshalVT(encodedField)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// FindResponseField returns the number of the last length-delimited field of a Reply, which is its
// response. It is only a hint: decoding decides.
func FindResponseField(encoded []byte) (body protowire.Number) {
	for len(encoded) > 0 {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			break
		}
		if kind == protowire.BytesType {
			body = number
		}
		encoded = encoded[size:]
	}
	return body
}

// MaxSharedBytes bounds a shared allocation, so that a retained key does not keep a large value alive.
const MaxSharedBytes = 4 << 10

// Decodable is a message with vtprotobuf's decoders.
type Decodable interface {
	UnmarshalVT([]byte) error
	UnmarshalVTUnsafe([]byte) error
}

// Unmarshal decodes a message, and does not keep encoded. The strings of a small one share one allocation.
func Unmarshal(encoded []byte, into Decodable) error {
	if len(encoded) > MaxSharedBytes {
		return into.UnmarshalVT(encoded)
	}
	return into.UnmarshalVTUnsafe(bytes.Clone(encoded))
}

// ClearSlice returns s with length 0 for reuse, and drops its references.
func ClearSlice[T any](s []T) []T {
	clear(s)
	return s[:0]
}
