package memstore

import (
	"encoding/binary"
	"math"
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// sortKey is a class byte and a payload, which together compare as bytes. It is empty for an item
// that has none, which comes after all others.
type sortKey string

const (
	numberClass = iota
	textClass
	noClass
)

const signBit = 1 << 63

func encodeSortKey(key *pb.SortKey) sortKey {
	switch key := key.GetKey().(type) {
	case *pb.SortKey_Number:
		bits := math.Float64bits(normalizeZero(key.Number))
		if bits&signBit == 0 {
			bits |= signBit
		} else {
			bits = ^bits
		}
		encoded := [9]byte{numberClass}
		binary.BigEndian.PutUint64(encoded[1:], bits)
		return sortKey(encoded[:])
	case *pb.SortKey_Text:
		return sortKey(string(rune(textClass)) + key.Text)
	default:
		return ""
	}
}

// normalizeZero turns -0 into 0.
func normalizeZero(f float64) float64 {
	if f == 0 {
		return 0
	}
	return f
}

func (k sortKey) class() byte {
	if k == "" {
		return noClass
	}
	return k[0]
}

func (k sortKey) payload() string { return string(k[min(1, len(k)):]) }

func (k sortKey) isValid() bool {
	return k == "" || k[0] == textClass || k[0] == numberClass && len(k.payload()) == 8
}

func (k sortKey) compare(other sortKey) int {
	if k == "" || other == "" {
		return int(k.class()) - int(other.class())
	}
	return strings.Compare(string(k), string(other))
}

func (k sortKey) number() float64 {
	bits := leadingBytes(k.payload())
	if bits&signBit == 0 {
		return math.Float64frombits(^bits)
	}
	return math.Float64frombits(bits &^ signBit)
}

func (k sortKey) toProto(spare *numberKeys) *pb.SortKey {
	switch k.class() {
	case numberClass:
		return spare.allocKey(k.number())
	case textClass:
		return &pb.SortKey{Key: &pb.SortKey_Text{Text: k.payload()}}
	default:
		return nil
	}
}

// numberKeys is preallocated storage for numeric sort keys, so that a leaderboard's page takes one
// allocation for all of them.
type numberKeys []struct {
	key    pb.SortKey
	number pb.SortKey_Number
}

func (spare *numberKeys) allocKey(n float64) *pb.SortKey {
	if len(*spare) == 0 {
		*spare = make(numberKeys, 1)
	}
	buffer := &(*spare)[0]
	*spare = (*spare)[1:]
	buffer.number.Number, buffer.key.Key = n, &buffer.number
	return &buffer.key
}

// leadingBytes returns the first 8 bytes of s, padded with zeros, as a number that orders like s.
func leadingBytes(s string) uint64 {
	var b [8]byte
	copy(b[:], s)
	return binary.BigEndian.Uint64(b[:])
}
