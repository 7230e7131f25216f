package wire

import (
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// codec is protobuf through vtprotobuf's generated methods. Messages that lack them, such as the
// health service's, go through gRPC's own codec.
type codec struct{}

// bufferPool has every power of two up to 8 MB. A pool zeroes a whole buffer before Get returns it, and gRPC's
// default pool has no size between 32 KB and 1 MB.
var bufferPool, _ = mem.NewBinaryTieredBufferPool(10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23)

func (codec) Name() string { return grpcproto.Name }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	switch m := v.(type) {
	case *Outgoing:
		return m.marshal()
	case Encodable:
		return (&Outgoing{Message: m, Size: m.SizeVT()}).marshal()
	default:
		return encoding.GetCodecV2(grpcproto.Name).Marshal(v)
	}
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error { return Decode(data, v, nil) }

// Decode is the codec's Unmarshal. It first passes the encoded message to check, unless that is nil, and
// returns any error of check as it is.
func Decode(data mem.BufferSlice, v any, check func(encoded []byte) error) error {
	buf := data.MaterializeToBuffer(bufferPool)
	defer buf.Free()
	if check != nil {
		if err := check(buf.ReadOnlyData()); err != nil {
			return err
		}
	}
	switch m := v.(type) {
	case *Frame:
		return m.unmarshal(buf.ReadOnlyData())
	case Decodable:
		return m.UnmarshalVT(buf.ReadOnlyData())
	default:
		return encoding.GetCodecV2(grpcproto.Name).Unmarshal(data, v)
	}
}
