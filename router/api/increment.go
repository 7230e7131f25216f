package api

import (
	"cmp"
	"encoding/json"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxDeltaChars is more than any number needs that an increment can add.
const maxDeltaChars = 64

func (c *Call) incrementItem(r *pb.IncrementRequest) (err *pb.Error) {
	if err := c.authorizeKey(r, r.Key); err != nil {
		return err
	}
	op, limits := &c.op, c.universe.Limits
	op.Merge = &peerv1.Merge{KeepDeadline: r.TtlMs == nil || r.KeepDeadline, MaxValueBytes: limits.GetValueBytes()}
	if op.Merge.Delta, err = normalizeDelta(r.Delta); err != nil {
		return err
	}
	if op.TtlMs, err = normalizeTTL(r.TtlMs, limits); err != nil {
		return err
	}
	switch {
	case op.Kind == pb.Kind_HASH_MAP && r.InitialValue != "":
		return pb.Invalidf("an initial value is for sorted maps; a hash map's new key starts from 0")
	case op.Kind == pb.Kind_SORTED_MAP:
		setStructureLimits(op, limits)
		if op.Value, err = normalizeValue(cmp.Or(r.InitialValue, "{}"), limits); err != nil {
			return err
		}
	}
	return c.sendWrite(peerv1.Verb_INCREMENT, r.WriteId, buildSetReply)
}

func normalizeDelta(delta string) (string, *pb.Error) {
	delta = strings.Trim(delta, " \t\r\n")
	if delta == "" || len(delta) > maxDeltaChars || !strings.ContainsAny(delta[:1], "-0123456789") || !json.Valid([]byte(delta)) {
		return "", pb.Invalidf("the amount to add must be a JSON number of at most %d characters, not %.64q", maxDeltaChars, delta)
	}
	return delta, nil
}
