package client

import (
	"context"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Cancellation is what Queue.Cancel found.
type Cancellation struct {
	// Removed is false if the item had expired or been removed, or never was.
	Removed bool
	// WasHidden says that a read was hiding the item, so its reader may still act on it.
	WasHidden bool
}

// Cancel removes one item by the id that Add returned, hidden or not. It costs 1 unit. Roblox has
// no such call.
func (q *Queue[T]) Cancel(ctx context.Context, id string) (Cancellation, error) {
	reply, err := q.client.Do(ctx, &pb.Call{Request: &pb.Call_QueueCancel{QueueCancel: &pb.CancelRequest{
		Universe: q.universe, Scope: q.scope, Name: q.name, Id: id,
	}}})
	return Cancellation{Removed: reply.GetCancel().GetRemoved(), WasHidden: reply.GetCancel().GetWasHidden()}, err
}

// Extension is what Queue.Extend did.
type Extension struct {
	// IDs names the read's items that have neither expired nor been cancelled.
	IDs   []string
	Until time.Time
}

// Extend hides what a read took for d from now, under the same read id. A d of 0 makes it visible
// at once. If the read no longer hides anything, the error is ErrNoItemFound.
//
// It costs 1 unit. Roblox has no such call.
func (q *Queue[T]) Extend(ctx context.Context, readID string, d time.Duration) (Extension, error) {
	reply, err := q.client.Do(ctx, &pb.Call{Request: &pb.Call_QueueExtend{QueueExtend: &pb.ExtendRequest{
		Universe: q.universe, Scope: q.scope, Name: q.name, ReadId: readID, InvisibilityMs: new(roundToMs(d)),
	}}})
	if err != nil {
		return Extension{}, err
	}
	return Extension{IDs: reply.GetExtend().GetIds(), Until: time.UnixMilli(reply.GetExtend().GetHiddenUntilMs())}, nil
}
