package api

import (
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (c *Call) authorizeKey(r method.StructureRequest, key string) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	c.op.Key = key
	return checkKey(key, c.universe.Limits)
}

// writePermissions has what the read of an Update attempt needs besides its method's permission.
var writePermissions = map[pb.Kind]pb.Permission{pb.Kind_HASH_MAP: pb.PermitHashMapWrite, pb.Kind_SORTED_MAP: pb.PermitSortedMapWrite}

func (c *Call) getItem(r *pb.GetRequest) *pb.Error {
	if r.ForUpdate {
		c.op.Billing, c.outcome.Method, c.outcome.Partial = peerv1.Op_UPDATE_READ, c.method.ChartedUpdate, true
	}
	if err := c.authorizeKey(r, r.Key); err != nil {
		return err
	}
	if r.ForUpdate {
		if err := checkPermission(c.table.Keys[c.session.digest], writePermissions[c.method.Kind]); err != nil {
			return err
		}
	}
	c.sendOp(peerv1.Verb_GET, buildGetReply)
	return nil
}

// commonReplies is a call's preallocated storage for the most common replies.
type commonReplies struct {
	reply       pb.Reply
	get         pb.Reply_Get
	getResponse pb.GetResponse
	getBuffer   peerv1.GetResultBuffer
	set         pb.Reply_Set
	setResponse pb.SetResponse
	add         pb.Reply_Add
	addResponse pb.AddResponse
}

func buildGetReply(c *Call, result *peerv1.Result) *pb.Reply {
	r := &c.replies
	r.getResponse.Units, r.getResponse.Item = result.Units, getFirstItem(result)
	r.reply.Response, r.get.Get = &r.get, &r.getResponse
	return &r.reply
}

func (c *Call) setItem(r *pb.SetRequest) *pb.Error {
	if r.Update != pb.SetRequest_NOT_AN_UPDATE {
		c.outcome.Method = c.method.ChartedUpdate
	}
	if err := c.authorizeKey(r, r.Key); err != nil {
		return err
	}
	if c.outcome.Method == method.SortedMapUpdate && r.IfVersion != nil && *r.IfVersion == 0 {
		c.outcome.Status = pb.Status_NoItemFound // How Roblox charts an attempt that read no item.
	}
	switch r.Update {
	case pb.SetRequest_NOT_AN_UPDATE:
	case pb.SetRequest_COMMIT:
		if r.IfVersion == nil {
			return pb.Invalidf("the commit of an update needs if_version")
		}
		c.op.Billing = peerv1.Op_PREPAID
	case pb.SetRequest_CANCEL:
		c.finishCall(buildSetReply(c, &peerv1.Result{}))
		return nil
	default:
		return pb.Invalidf("update must be NOT_AN_UPDATE, COMMIT or CANCEL, not %d", r.Update)
	}
	if err := setItemFields(&c.op, r, c.universe.Limits); err != nil {
		return err
	}
	if r.IfVersion != nil || r.MustExist {
		c.op.Condition = &peerv1.Condition{Version: r.IfVersion, MustExist: r.MustExist}
	}
	return c.sendWrite(peerv1.Verb_SET, r.WriteId, buildSetReply)
}

// setItemFields checks what a set would store, and puts it in op.
func setItemFields(op *peerv1.Op, r *pb.SetRequest, limits *pb.Limits) (err *pb.Error) {
	if op.TtlMs, err = normalizeTTL(r.TtlMs, limits); err != nil {
		return err
	}
	if op.SortKey, err = normalizeSortKey("sort_key", r.SortKey, limits); err != nil {
		return err
	}
	if op.Kind == pb.Kind_SORTED_MAP {
		setStructureLimits(op, limits)
	} else if op.SortKey != nil {
		return pb.Invalidf("sort_key is for sorted maps; a hash map has no order")
	}
	if r.Merge {
		op.Merge = &peerv1.Merge{KeepDeadline: r.TtlMs == nil, KeepSortKey: op.SortKey == nil && !r.ClearSortKey}
		if r.Value == "" {
			return nil
		}
	}
	op.Value, err = normalizeValue(r.Value, limits)
	return err
}

func setStructureLimits(op *peerv1.Op, limits *pb.Limits) {
	op.MaxItems, op.MaxBytes = limits.GetStructureItems(), limits.GetStructureBytes()
}

func buildSetReply(c *Call, result *peerv1.Result) *pb.Reply {
	r := &c.replies
	r.setResponse = pb.SetResponse{
		Units: result.Units, Overwrote: result.Found, Version: result.Version,
		ExpiresAtMs: result.ExpiresAtMs, Item: getFirstItem(result),
	}
	r.reply.Response, r.set.Set = &r.set, &r.setResponse
	return &r.reply
}

func (c *Call) removeItem(r *pb.RemoveRequest) *pb.Error {
	if err := c.authorizeKey(r, r.Key); err != nil {
		return err
	}
	if r.IfVersion != nil {
		c.op.Condition = &peerv1.Condition{Version: r.IfVersion}
	}
	return c.sendWrite(peerv1.Verb_REMOVE, r.WriteId, buildDoneReply)
}

func getFirstItem(result *peerv1.Result) *pb.Item {
	if len(result.Items) == 0 {
		return nil
	}
	return result.Items[0]
}
