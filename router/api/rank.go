package api

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (c *Call) getRank(r *pb.RankRequest) (err *pb.Error) {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	op, limits := &c.op, c.universe.Limits
	op.Key, op.Range = r.Key, &peerv1.Range{Descending: r.Descending, Before: r.Before}
	if op.Range.Lower, err = normalizeBound("at", r.At, limits); err != nil {
		return err
	}
	neighbours, maximum := int64(r.Before)+int64(r.After), limits.GetPageItems()-1
	switch {
	case r.Before < 0 || r.After < 0 || neighbours > maximum:
		return pb.Invalidf("before and after must be 0 to %d together, not %d and %d", maximum, r.Before, r.After).WithLimit(maximum)
	case r.At == nil:
		if err := checkKey(r.Key, limits); err != nil {
			return err
		}
		op.Count = int32(neighbours) + 1
	case op.Range.Lower == nil || r.Key != "" || neighbours > 0:
		return pb.Invalidf("at needs a sort key or a key of its own, and cannot be combined with key, before or after")
	}
	c.sendOp(peerv1.Verb_RANK, buildRankReply)
	return nil
}

func buildRankReply(c *Call, result *peerv1.Result) *pb.Reply {
	ranked := &pb.RankResponse{Units: result.Units, Rank: int64(result.Rank), Size: result.Size, Items: result.Items}
	if len(result.Items) > 0 {
		ranked.FirstRank = max(ranked.Rank-int64(c.op.Range.Before), 1)
	}
	return &pb.Reply{Response: &pb.Reply_Rank{Rank: ranked}}
}
