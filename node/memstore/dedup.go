package memstore

import (
	"slices"
	"strings"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// outcome is a write's Result, kept small because every write stores one.
type outcome struct {
	version   uint64
	expiresAt int64
	detail    *outcomeDetail // Nil for a plain write to a map.
	code      peerv1.Code
	found     bool
	isTake    bool
	tag       uint16 // See dedup.Table.Tag.
}

// outcomeDetail never changes once the sessions hold it.
type outcomeDetail struct {
	key   string
	items []*pb.Item
	bytes int64
}

func newOutcome(r *peerv1.Result) outcome {
	o := outcome{code: r.Code, found: r.Found, version: r.Version, expiresAt: r.ExpiresAtMs}
	if r.Key != "" || len(r.Items) > 0 || r.Bytes != 0 {
		o.detail = &outcomeDetail{key: r.Key, items: slices.Clone(r.Items), bytes: r.Bytes}
	}
	if len(r.Items) == 1 && len(r.Items[0].Value) >= dedup.MinSharedBytes {
		// The key and the sort key point into the record, which would keep a copy of the shared value alive.
		item := r.Items[0].CloneVT()
		item.Key = strings.Clone(item.Key)
		if text, ok := item.SortKey.GetKey().(*pb.SortKey_Text); ok {
			text.Text = strings.Clone(text.Text)
		}
		o.detail.items[0] = item
	}
	return o
}

// The heap bytes of a detail, of a pb.Item and of a pb.SortKey, without their strings. Every replica
// must use the same numbers.
const (
	detailBytes  = 48
	itemBytes    = 128
	sortKeyBytes = 80
)

// measureOutcome is the dedup.Measure of an outcome.
func measureOutcome(o *outcome) (bytes int64, value *string) {
	d := o.detail
	if d == nil {
		return 0, nil
	}
	bytes = detailBytes + int64(len(d.key))
	for _, item := range d.items {
		bytes += itemBytes + int64(len(item.Key)+len(item.Value))
		if item.SortKey != nil {
			bytes += sortKeyBytes + int64(len(item.SortKey.GetText()))
		}
	}
	value = findSharedValue(&d.key, d.items)
	return bytes - int64(len(*value)), value
}

// findSharedValue returns the string of a result that many results may repeat: the value of its only
// item, as for an increment, and otherwise its key, which for a lock is the holder's value.
func findSharedValue(key *string, items []*pb.Item) *string {
	if len(items) == 1 {
		return &items[0].Value
	}
	return key
}

func (o *outcome) toResult() *peerv1.Result {
	r := &peerv1.Result{Code: o.code, Found: o.found, Version: o.version, ExpiresAtMs: o.expiresAt}
	if d := o.detail; d != nil {
		r.Key, r.Items, r.Bytes = d.key, slices.Clone(d.items), d.bytes
	}
	return r
}

// writeOnce applies the first copy of a write, and gives later ones the same result.
func (s *Store) writeOnce(op *peerv1.Op) *peerv1.Result {
	slot, rejection := s.sessions.Admit(op)
	if rejection != nil {
		return rejection
	}
	if len(s.exports) > 0 {
		s.markResultChanged(op)
	}
	tag := uint16(s.sessions.Tag(op))
	switch earlier := slot.GetEarlierResult(); {
	case isClaimVerb(op.Verb):
		return applyClaim(op, &slot, tag)
	case op.Verb == peerv1.Verb_ABANDON:
		if earlier == nil || s.undoTake(op, earlier) {
			slot.StoreResult(outcome{code: peerv1.Code_ABANDONED, tag: tag})
		}
		return newResult(peerv1.Code_OK)
	case earlier != nil:
		result := earlier.toResult()
		result.Found = result.Found || earlier.isTake && op.WaitMs != 0 && len(result.Items) == 0
		return result
	}
	result := s.applyWrite(op)
	if isFinal(op, result) {
		o := newOutcome(result)
		o.isTake, o.tag = op.Verb == peerv1.Verb_TAKE, tag
		slot.StoreResult(o)
	}
	return result
}

// isFinal reports whether a later copy of op must get this same result.
func isFinal(op *peerv1.Op, r *peerv1.Result) bool {
	stillWaiting := op.Verb == peerv1.Verb_TAKE && op.WaitMs != 0 && len(r.Items) == 0
	return dedup.IsFinal(r.Code) && !stillWaiting
}

// undoTake reverts a TAKE, and reports whether the write was one. The outcome of any other write is unchanged.
func (s *Store) undoTake(op *peerv1.Op, o *outcome) bool {
	if o.isTake && o.detail != nil {
		s.releaseMessages(op, o.detail.key)
	}
	return o.isTake
}
