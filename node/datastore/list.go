package datastore

import (
	"bytes"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func getPageSize(op *peerv1.Op) int { return max(int(op.Count), 1) }

func newBadCursorResult() *peerv1.Result {
	return peerv1.NewRejectedResult(pb.Errorf(pb.Status_InvalidExclusiveStartKey, pb.Cause_NO_CAUSE, "the page token is not one that this listing gave"))
}

func (r *readContext) listKeys(op *peerv1.Op) *peerv1.Result {
	a, list := getAddress(op), op.Data
	base, prefix := latestSection.storePrefix(a.storeID), list.Prefix
	if a.scope != "" {
		prefix = a.scope + "/" + prefix
	}
	keys := newPrefixRange(append(bytes.Clone(base), prefix...))
	if len(list.After) > 0 {
		keys = keys.remainingAfter(append(bytes.Clone(base), list.After...), false)
	}
	page, skippedCount := new(peerv1.DataResult), int32(0)
	var last []byte
	for key, value := range r.scanRange(keys, false) {
		latest := r.decodeVersion(value)
		listed := findPhase(r.ownership, key).IsServed() && (!latest.tombstone || !list.ExcludeDeleted) && r.isVisible(&latest)
		if listed && len(page.Entries) == getPageSize(op) || list.MaxSkipped > 0 && skippedCount == list.MaxSkipped {
			page.Last = last
			break
		}
		if last = append(last[:0], key[len(base):]...); listed {
			a.scope, a.key, _ = strings.Cut(string(last), "/")
			page.Entries = append(page.Entries, latest.fillSummary(a, new(pb.Entry)))
		} else {
			skippedCount++
		}
	}
	return newDataResult(peerv1.Code_OK, page)
}

func (r *readContext) listVersions(op *peerv1.Op) *peerv1.Result {
	a, list := getAddress(op), op.Data
	keys := getHistoryRange(a, list.Min, list.Max)
	if len(list.After) > 0 {
		if len(list.After) != positionBytes {
			return newBadCursorResult()
		}
		keys = keys.remainingAfter(append(a.historyPrefix(pastSection), list.After...), list.Descending)
	}
	page := new(peerv1.DataResult)
	var last versionID
	for v := range r.iterateVersions(a, keys, list.Descending) {
		if len(page.Entries) == getPageSize(op) {
			page.Last = last.appendPosition(nil)
			break
		}
		page.Entries, last = append(page.Entries, v.fillSummary(a, new(pb.Entry))), v.id
	}
	return newDataResult(peerv1.Code_OK, page)
}

func (r *readContext) listStores(op *peerv1.Op) *peerv1.Result {
	page := new(peerv1.DataResult)
	for key, value := range r.scanRange(getStoreKeyRange(storeSection, op), false) {
		st := r.decodeStore(parseKey(key).storeID, value)
		hidden := op.Data.ExcludeDeleted && st.isDeleted() || !r.storeExists(st)
		if !hidden && !addStore(page, st, op) {
			break
		}
	}
	return newDataResult(peerv1.Code_OK, page)
}

// getStoreKeyRange returns the keys of the stores that a page of them may hold.
func getStoreKeyRange(s section, op *peerv1.Op) keyRange {
	keys := newPrefixRange(appendEscaped(s.universePrefix(op.Universe), op.Data.Prefix))
	if len(op.Data.After) > 0 {
		keys = keys.startingAt(newPrefixRange(s.storePrefix(storeID{op.Universe, string(op.Data.After)})).end)
	}
	return keys
}

// addStore adds st to page. If the page is full, it sets page.Last and returns false.
func addStore(page *peerv1.DataResult, st *storeRecord, op *peerv1.Op) bool {
	if n := len(page.Stores); n == getPageSize(op) {
		page.Last = []byte(page.Stores[n-1].Store.Name)
		return false
	}
	page.Stores = append(page.Stores, st.toState())
	return true
}
