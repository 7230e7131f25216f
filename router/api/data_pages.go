package api

import (
	"cmp"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// maxSkippedKeys is how many removed keys one Op of a listing may skip.
	maxSkippedKeys = 512
	// refillCount keeps a short page from skipping hidden stores one Op at a time.
	refillCount = 256
)

// parseDataPageRequest validates r against the query in the Op, and sets the Op's count and start position. It
// calls next once the page's reply bytes are reserved.
func (d *dataCall) parseDataPageRequest(r pageRequest, next func(pageQuery)) *pb.Error {
	q := newPageQuery(&d.op)
	after, err := q.parseToken(r.GetPageToken())
	if err != nil {
		err.Status = pb.Status_InvalidExclusiveStartKey
		return err
	}
	d.op.Count, d.data.After = r.GetCount(), []byte(after.GetKey())
	d.reserveReplyBytes(int64(r.GetCount())*itemBytes, func() { next(q) })
	return nil
}

// buildNextToken returns the token of the page that follows last, which is empty on the last page.
func (q pageQuery) buildNextToken(last string) string {
	if last == "" {
		return ""
	}
	return q.buildToken(&peerv1.Op{Key: last})
}

func buildEntryPage(entries []*pb.Entry, token string) *pb.DataReply {
	return &pb.DataReply{Response: &pb.DataReply_Entries{Entries: &pb.EntryPage{Entries: entries, NextPageToken: token}}}
}

func buildOrderedPage(entries []*pb.OrderedEntry, token string) *pb.DataReply {
	return &pb.DataReply{Response: &pb.DataReply_OrderedPage{OrderedPage: &pb.OrderedPage{Entries: entries, NextPageToken: token}}}
}

func (d *dataCall) listOrdered() *pb.Error {
	r := d.request.GetOrderedList()
	d.data.Descending, d.data.Min, d.data.Max = r.Descending, r.MinValue, r.MaxValue
	return d.parseDataPageRequest(r, func(q pageQuery) {
		d.submitOp(func(data *peerv1.DataResult) *pb.DataReply {
			return buildOrderedPage(data.GetOrderedEntries(), q.buildNextToken(string(data.GetLast())))
		})
	})
}

func (d *dataCall) listVersions() *pb.Error {
	r := d.request.GetListVersions()
	d.data.Descending = r.Descending
	if r.MinMs != 0 {
		d.data.Min = &r.MinMs
	}
	if r.MaxMs != 0 {
		d.data.Max = &r.MaxMs
	}
	return d.parseDataPageRequest(r, func(q pageQuery) {
		d.runSteps(func() (*pb.DataReply, *pb.Error) {
			data, err := d.runStep(d.op.CloneVT())
			if err == nil && r.MustExist && len(data.Entries) == 0 {
				err = d.requireStore()
			}
			return buildEntryPage(data.GetEntries(), q.buildNextToken(string(data.GetLast()))), err
		})
	})
}

func (d *dataCall) listKeys() *pb.Error {
	r := d.request.GetListKeys()
	d.data.Prefix, d.data.ExcludeDeleted, d.data.MaxSkipped = r.Prefix, r.ExcludeDeleted, maxSkippedKeys
	if r.AllScopes {
		d.data.Scope = ""
	}
	keys := listing[*pb.Entry]{
		getItems:    (*peerv1.DataResult).GetEntries,
		getPosition: func(e *pb.Entry) string { return e.Scope + "/" + e.Key },
		filterItems: func(entries []*pb.Entry) []*pb.Entry { return entries },
		fill:        r.Fill,
	}
	return d.parseDataPageRequest(r, func(q pageQuery) {
		d.runSteps(func() (*pb.DataReply, *pb.Error) {
			entries, last, err := keys.fetchPage(d)
			if err == nil && r.MustExist && len(entries) == 0 {
				err = d.requireStore()
			}
			return buildEntryPage(entries, q.buildNextToken(last)), err
		})
	})
}

func (d *dataCall) listStores() *pb.Error {
	r := d.request.GetListStores()
	d.data.Prefix, d.data.ExcludeDeleted = r.Prefix, !r.ShowDeleted
	return d.parseDataPageRequest(r, func(q pageQuery) {
		d.runSteps(func() (*pb.DataReply, *pb.Error) {
			states, last, err := d.fetchStorePage()
			page := &pb.StorePage{NextPageToken: q.buildNextToken(last)}
			for _, state := range states {
				page.Stores = append(page.Stores, state.Store)
			}
			return &pb.DataReply{Response: &pb.DataReply_Stores{Stores: page}}, err
		})
	})
}

// fetchStorePage lists the stores that the key covers. A group may not have applied a deletion yet, so deleted
// stores are filtered only after every group has responded.
func (d *dataCall) fetchStorePage() ([]*peerv1.StoreState, string, *pb.Error) {
	excludeDeleted := d.data.ExcludeDeleted
	d.data.ExcludeDeleted = false
	return listing[*peerv1.StoreState]{
		getItems:    (*peerv1.DataResult).GetStores,
		getPosition: func(s *peerv1.StoreState) string { return s.Store.GetName() },
		filterItems: func(parts []*peerv1.StoreState) []*peerv1.StoreState {
			return slices.DeleteFunc(mergeStoreStates(parts), func(s *peerv1.StoreState) bool {
				return excludeDeleted && s.Store.ExpiresAtMs != 0 || d.op.Kind == pb.Kind_DATA_STORE && !d.key.CoversStore(s.Store.Name)
			})
		},
		fill: true,
	}.fetchPage(d)
}

// listing is a list whose items are spread over the durable groups.
type listing[T any] struct {
	getItems    func(*peerv1.DataResult) []T
	getPosition func(T) string
	// filterItems merges or drops items of a sorted slice.
	filterItems func([]T) []T
	// fill continues the scan until it is full or the list ends.
	fill bool
}

// fetchPage returns the page that the call's Op selects. last is the position where it stopped, or empty at the
// end of the list. It costs one request regardless of the number of Ops.
func (l listing[T]) fetchPage(d *dataCall) (items []T, last string, err *pb.Error) {
	count := int(d.op.Count)
	for op := d.op.CloneVT(); ; {
		results, err := d.runOnAllGroups(op)
		if err != nil {
			return nil, "", err
		}
		var more []T
		more, last = l.mergeResults(results)
		switch items = append(items, l.filterItems(more)...); {
		case len(items) > count, len(items) == count && last != "":
			// A token can be read, and last may name what the caller must not see.
			return items[:count], l.getPosition(items[count-1]), nil
		case last == "" || !l.fill:
			return items, last, nil
		}
		op.Billing, op.Count, op.Data.After = peerv1.Op_FREE, max(op.Count, refillCount), []byte(last)
	}
}

// mergeResults returns the groups' items in order, as far as every group has listed its own.
func (l listing[T]) mergeResults(results []*peerv1.DataResult) (items []T, last string) {
	for _, result := range results {
		items = append(items, l.getItems(result)...)
		if stopped := string(result.GetLast()); stopped != "" && (last == "" || stopped < last) {
			last = stopped
		}
	}
	if len(results) == 1 {
		return items, last
	}
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(l.getPosition(a), l.getPosition(b)) })
	return slices.DeleteFunc(items, func(item T) bool { return last != "" && l.getPosition(item) > last }), last
}
