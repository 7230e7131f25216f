package client

import (
	"math"
	"strconv"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// SortKey orders a sorted map: numbers come first, then strings, then items that have none. The
// zero SortKey is none, which differs from Number(0) and Text(""). Sort keys compare with ==.
type SortKey struct {
	isNumber, isText bool
	number           float64
	text             string
}

// Number returns a numeric sort key.
func Number(n float64) SortKey { return SortKey{isNumber: true, number: n} }

// Text returns a sort key that orders by its UTF-8 bytes.
func Text(s string) SortKey { return SortKey{isText: true, text: s} }

// Number returns the sort key's number, and whether it is one.
func (k SortKey) Number() (float64, bool) { return k.number, k.isNumber }

// Text returns the sort key's string, and whether it is one.
func (k SortKey) Text() (string, bool) { return k.text, k.isText }

// String returns a number, a quoted string, or the word none.
func (k SortKey) String() string {
	switch {
	case k.isNumber:
		format := byte('f')
		if size := math.Abs(k.number); size >= 1e21 || size != 0 && size < 1e-6 { // As in JSON.
			format = 'e'
		}
		return strconv.FormatFloat(k.number, format, -1, 64)
	case k.isText:
		return strconv.Quote(k.text)
	default:
		return "none"
	}
}

func (k SortKey) toProto() *pb.SortKey {
	switch {
	case k.isNumber:
		return &pb.SortKey{Key: &pb.SortKey_Number{Number: k.number}}
	case k.isText:
		return &pb.SortKey{Key: &pb.SortKey_Text{Text: k.text}}
	default:
		return nil
	}
}

func convertSortKey(k *pb.SortKey) SortKey {
	switch key := k.GetKey().(type) {
	case *pb.SortKey_Number:
		return Number(key.Number)
	case *pb.SortKey_Text:
		return Text(key.Text)
	default:
		return SortKey{}
	}
}
