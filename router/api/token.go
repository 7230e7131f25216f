package api

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// pageQuery is the encoded form of what must stay the same from page to page.
//
// A page token is a position and a digest of it with the query. So it needs no state, any node can
// read it, and one from another query is rejected.
type pageQuery []byte

const digestBytes = 8

func newPageQuery(op *peerv1.Op) pageQuery {
	encoded, _ := op.MarshalVT() // Generated encoders cannot fail.
	return encoded
}

func (q pageQuery) computeDigest(position []byte) uint64 {
	return xxhash.Sum64(slices.Concat(q, position))
}

func (q pageQuery) encodeToken(position []byte) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(position, q.computeDigest(position)))
}

func (q pageQuery) decodeToken(token string) (position []byte, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	end := len(raw) - digestBytes
	if err != nil || end < 0 {
		return nil, false
	}
	return raw[:end], binary.BigEndian.Uint64(raw[end:]) == q.computeDigest(raw[:end])
}

func (q pageQuery) buildToken(after *peerv1.Op) string {
	position, _ := after.MarshalVT()
	return q.encodeToken(position)
}

// parseToken returns what a token was made from, or nil for no token.
func (q pageQuery) parseToken(token string) (*peerv1.Op, *pb.Error) {
	if token == "" {
		return nil, nil
	}
	after := &peerv1.Op{}
	position, ok := q.decodeToken(token)
	if !ok || after.UnmarshalVT(position) != nil || math.IsNaN(after.Priority) || math.IsNaN(after.SortKey.GetNumber()) {
		return nil, pb.Invalidf("the page token is malformed, or comes from a listing with other parameters")
	}
	return after, nil
}

func (q pageQuery) buildPageReply(units uint32, items []*pb.Item, more bool) *pb.Reply {
	page := &pb.Page{Units: units, Items: items}
	if more && len(items) > 0 {
		last := items[len(items)-1]
		page.NextPageToken = q.buildToken(&peerv1.Op{Key: last.Key, SortKey: last.SortKey, Priority: last.Priority})
	}
	return &pb.Reply{Response: &pb.Reply_Page{Page: page}}
}
