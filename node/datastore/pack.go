package datastore

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The first byte of a packed value. The numbers are part of the stored format.
const (
	plainCodec = iota
	s2Codec
	zstdCodec
)

const (
	// A shorter value stays plain, so an increment never has to decompress.
	minPackBytes = 64
	// Zstandard packs tighter, but building its tables costs more than the rest of a small write.
	minZstdBytes = 4 << 10
)

var (
	// s2Buffers holds scratch buffers. Pack owns one until it returns, and copies its result out of it.
	s2Buffers = sync.Pool{New: func() any { return new([2 * minZstdBytes]byte) }}

	zstdWorkers = min(runtime.GOMAXPROCS(0), 4)
	// These fail only for options that are out of range.
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(zstdWorkers),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		return encoder
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(zstdWorkers), zstd.WithDecoderMaxMemory(2*pb.MaxDataValueBytes))
		return decoder
	})
)

// Pack compresses a value for an Op. The log carries the result, so every replica counts the same
// size for it, whichever release it runs.
func Pack(value string) []byte {
	plain := append(append(make([]byte, 0, 1+len(value)), plainCodec), value...)
	switch {
	case len(value) < minPackBytes:
	case len(value) < minZstdBytes:
		buffer := s2Buffers.Get().(*[2 * minZstdBytes]byte)
		defer s2Buffers.Put(buffer)
		//nolint:staticcheck // S2 is part of the stored format, and its sizes count against users' storage limits.
		if packed := s2.Encode(buffer[:], plain[1:]); len(packed) < len(value) {
			return append(append(plain[:0], s2Codec), packed...)
		}
	default:
		buffer := append(make([]byte, 0, 1+zstdEncoder().MaxEncodedSize(len(value))), zstdCodec)
		if packed := zstdEncoder().EncodeAll(plain[1:], buffer); len(packed) < len(plain) {
			return packed
		}
	}
	return plain
}

// Unpack moves a result's packed value, if it has one, into its entry.
func Unpack(result *peerv1.DataResult) error {
	if len(result.GetPackedValue()) == 0 || result.Entry == nil {
		return nil
	}
	value, err := unpackValue(result.PackedValue, result.Entry.ValueBytes)
	if err != nil {
		return fmt.Errorf("unpack the value of key %q: %w", result.Entry.Key, err)
	}
	result.Entry.Value, result.PackedValue = string(value), nil
	return nil
}

var errLength = errors.New("it does not have the length that was recorded")

func unpackValue(packed []byte, length int64) (value []byte, err error) {
	if length < 0 || length > pb.MaxDataValueBytes {
		return nil, errLength
	}
	switch codec, body := packed[0], packed[1:]; codec {
	case plainCodec:
		value = body
	case s2Codec:
		if n, err := s2.DecodedLen(body); err != nil || int64(n) != length {
			return nil, errLength
		}
		value, err = s2.Decode(nil, body)
	case zstdCodec:
		value, err = zstdDecoder().DecodeAll(body, make([]byte, 0, length))
	default:
		err = fmt.Errorf("it has compression %d, which this build of Playshard does not know", codec)
	}
	if err == nil && int64(len(value)) != length {
		err = errLength
	}
	return value, err
}
