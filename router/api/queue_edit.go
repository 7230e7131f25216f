package api

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (c *Call) cancelQueueItem(r *pb.CancelRequest) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	if err := c.setQueueID("the item's id", r.Id); err != nil {
		return err
	}
	return c.sendWrite(peerv1.Verb_CANCEL, r.WriteId, func(_ *Call, result *peerv1.Result) *pb.Reply {
		return &pb.Reply{Response: &pb.Reply_Cancel{Cancel: &pb.CancelResponse{
			Units: result.Units, Removed: result.Found, WasHidden: result.ExpiresAtMs != 0,
		}}}
	})
}

func (c *Call) extendRead(r *pb.ExtendRequest) (err *pb.Error) {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	if err := c.setQueueID("the read id", r.ReadId); err != nil {
		return err
	}
	if c.op.TtlMs, err = normalizeInvisibility(r.InvisibilityMs); err != nil {
		return err
	}
	return c.sendWrite(peerv1.Verb_EXTEND, r.WriteId, func(_ *Call, result *peerv1.Result) *pb.Reply {
		extended := &pb.ExtendResponse{Units: result.Units, HiddenUntilMs: result.ExpiresAtMs}
		for _, item := range result.Items {
			extended.Ids = append(extended.Ids, item.Key)
		}
		return &pb.Reply{Response: &pb.Reply_Extend{Extend: extended}}
	})
}
