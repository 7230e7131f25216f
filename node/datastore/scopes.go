package datastore

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// listScopes seeks from each scope's first entry to the next scope's. s is latestSection or orderedSection. The
// position of a scope is "scope/".
func (r *readContext) listScopes(op *peerv1.Op, s section) *peerv1.Result {
	a := getAddress(op)
	page, keys := new(peerv1.DataResult), newPrefixRange(s.storePrefix(a.storeID))
	skipScope := func(scope string) {
		a.scope, a.key = scope, ""
		prefix := a.latestKey()
		if s == orderedSection {
			prefix = a.orderedKey()
		}
		keys = keys.startingAt(newPrefixRange(prefix).end)
	}
	if after := op.Data.After; len(after) > 0 {
		skipScope(string(after[:len(after)-1]))
	}
	for key := r.findFirstKey(keys); key != nil; key = r.findFirstKey(keys) {
		if len(page.Entries) == getPageSize(op) {
			page.Last = []byte(a.scope + "/")
			break
		}
		skipScope(parseKey(key).scope)
		page.Entries = append(page.Entries, &pb.Entry{Scope: a.scope})
	}
	return newDataResult(peerv1.Code_OK, page)
}
