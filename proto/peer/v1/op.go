// Package peerv1 is the protocol between Playshard's nodes, and the form of what they log.
package peerv1

import (
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// WriteRetention is how long after its first attempt a write may still be applied, and how long
// its result is kept for retries.
const WriteRetention = 2 * time.Minute

// Space is one scope of one universe: the unit of quotas and of flushing.
type Space struct {
	Universe int64
	Scope    pb.Scope
}

// Space returns the space that op works in.
func (op *Op) Space() Space { return Space{op.Universe, op.Scope} }

// SetID numbers an Op for a stream.
func (op *Op) SetID(id uint64) { op.Id = id }

// GetResultBuffer holds the Result of a GET and its item, so that a get allocates neither.
type GetResultBuffer struct {
	// Item stays empty if the key is absent.
	Item   pb.Item
	items  [1]*pb.Item
	result Result
}

// Result returns a Result that has the item, if there is one.
func (g *GetResultBuffer) Result() *Result {
	if g.Item.Key != "" {
		g.items[0], g.result.Items = &g.Item, g.items[:]
	}
	return &g.result
}

// NewRejectedResult returns the Result that carries err.
func NewRejectedResult(err *pb.Error) *Result {
	return &Result{Code: Code_REJECTED, Error: err}
}
