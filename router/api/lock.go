package api

import (
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const defaultLockTTLMs = 30_000

// acquireLock stores the owner as the item's value, a JSON string.
func (c *Call) acquireLock(r *pb.LockRequest) (err *pb.Error) {
	if err := c.authorizeKey(r, r.Key); err != nil {
		return err
	}
	if err := c.setLockTTL(r.TtlMs); err != nil {
		return err
	}
	if err := checkText("owner", r.Owner, c.universe.Limits.GetKeyChars()); err != nil {
		return err
	}
	owner, _ := jsontext.AppendQuote(nil, r.Owner) // It is valid UTF-8.
	if c.op.Value, err = normalizeValue(string(owner), c.universe.Limits); err != nil {
		return err
	}
	return c.sendWrite(peerv1.Verb_LOCK, r.WriteId, buildLockReply)
}

func (c *Call) renewLock(r *pb.LockRequest) *pb.Error {
	if err := c.authorizeHeldLock(r); err != nil {
		return err
	}
	if err := c.setLockTTL(r.TtlMs); err != nil {
		return err
	}
	return c.sendWrite(peerv1.Verb_RENEW, r.WriteId, buildLockReply)
}

func (c *Call) releaseLock(r *pb.LockRequest) *pb.Error {
	if err := c.authorizeHeldLock(r); err != nil {
		return err
	}
	return c.sendWrite(peerv1.Verb_UNLOCK, r.WriteId, buildDoneReply)
}

func (c *Call) authorizeHeldLock(r *pb.LockRequest) *pb.Error {
	if err := c.authorizeKey(r, r.Key); err != nil {
		return err
	}
	if r.Token == 0 {
		return pb.Invalidf("token is required: give the one that acquired the lock")
	}
	c.op.Condition = &peerv1.Condition{Version: new(r.Token)}
	return nil
}

func (c *Call) setLockTTL(ttlMs *int64) (err *pb.Error) {
	if ttlMs != nil && *ttlMs == 0 {
		return pb.Errorf(pb.Status_InvalidExpirationTime, pb.Cause_NO_CAUSE, "a lock's ttl must be above 0")
	}
	if c.op.TtlMs, err = normalizeTTL(ttlMs, c.universe.Limits); ttlMs == nil {
		c.op.TtlMs = min(c.op.TtlMs, defaultLockTTLMs)
	}
	return err
}

// buildLockReply leaves the owner empty if the item's value is no string, and so not a lock's.
func buildLockReply(c *Call, result *peerv1.Result) *pb.Reply {
	lock := &pb.LockResponse{Units: result.Units, Token: result.Version, ExpiresAtMs: result.ExpiresAtMs}
	_ = json.Unmarshal([]byte(cmp.Or(result.Key, c.op.Value)), &lock.Owner)
	return &pb.Reply{Response: &pb.Reply_Lock{Lock: lock}}
}
