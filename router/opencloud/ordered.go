package opencloud

import pb "github.com/playshard/playshard/proto/playshard/v1"

type orderedEntry struct {
	entryName
	Value int64 `json:"value"`
}

// Clients of v2 fail on an empty array or token, and those of v1 on a missing one.
type (
	orderedPage struct {
		Entries       []orderedEntry `json:"orderedDataStoreEntries,omitempty"`
		NextPageToken string         `json:"nextPageToken,omitempty"`
	}
	orderedPageV1 struct {
		Entries       []orderedEntry `json:"entries"`
		NextPageToken string         `json:"nextPageToken"`
	}
)

func listOrdered(r *dataRequest) any {
	list := &pb.ListOrderedRequest{
		Universe: r.universe, Store: r.name, Scope: r.storeScope, Descending: r.parseValueOrder(),
		Count: r.parsePageSize("maxPageSize", defaultDataPage, maxDataPage), PageToken: r.getPageToken(),
	}
	list.MinValue, list.MaxValue = r.parseValueRange()
	return r.buildOrderedPage(r.executeCall(&pb.DataCall{Request: &pb.DataCall_OrderedList{OrderedList: list}}).GetOrderedPage())
}

func batchGetOrdered(r *dataRequest) any {
	get := &pb.BatchGetOrderedRequest{Universe: r.universe, Store: r.name, Scope: r.storeScope, Keys: r.decodeStrings("keys", r.getField("keys"))}
	return r.buildOrderedPage(r.executeCall(&pb.DataCall{Request: &pb.DataCall_OrderedBatchGet{OrderedBatchGet: get}}).GetOrderedPage())
}

func (r *dataRequest) buildOrderedPage(page *pb.OrderedPage) any {
	out := orderedPage{NextPageToken: page.GetNextPageToken(), Entries: mapSlice(page.GetEntries(), func(entry *pb.OrderedEntry) orderedEntry {
		return r.buildOrderedEntry(entry.Key, entry.Value)
	})}
	if r.api.v1 {
		return orderedPageV1(out)
	}
	return out
}

func getOrdered(r *dataRequest) any {
	return r.executeOrdered(&pb.DataCall{Request: &pb.DataCall_OrderedGet{OrderedGet: &pb.GetOrderedRequest{
		Universe: r.universe, Store: r.name, Scope: r.storeScope, Key: r.id,
	}}})
}

func createOrdered(r *dataRequest) any {
	r.parseNewKey()
	return r.setOrdered(&pb.SetOrderedRequest{IfVersion: new(uint64(0))})
}

func updateOrdered(r *dataRequest) any {
	return r.setOrdered(&pb.SetOrderedRequest{MustExist: !r.parseBoolParam("allowMissing")})
}

func (r *dataRequest) setOrdered(set *pb.SetOrderedRequest) orderedEntry {
	set.Universe, set.Store, set.Scope, set.Key, set.Value = r.universe, r.name, r.storeScope, r.id, r.parseOrderedValue()
	return r.executeOrdered(&pb.DataCall{Request: &pb.DataCall_OrderedSet{OrderedSet: set}})
}

func incrementOrdered(r *dataRequest) any {
	return r.executeOrdered(&pb.DataCall{Request: &pb.DataCall_OrderedIncrement{OrderedIncrement: &pb.IncrementOrderedRequest{
		Universe: r.universe, Store: r.name, Scope: r.storeScope, Key: r.id, Delta: r.parseAmount(), Clamp: r.clamps,
	}}})
}

func deleteOrdered(r *dataRequest) any {
	r.executeOrdered(&pb.DataCall{Request: &pb.DataCall_OrderedRemove{OrderedRemove: &pb.RemoveOrderedRequest{
		Universe: r.universe, Store: r.name, Scope: r.storeScope, Key: r.id,
	}}})
	return struct{}{}
}

// executeOrdered runs a call on the request's key, and fails if that finds no entry.
func (r *dataRequest) executeOrdered(call *pb.DataCall) orderedEntry {
	entry := r.executeCall(call).GetOrdered().GetEntry()
	if entry == nil {
		r.recordError(newEntryNotFoundError())
	}
	return r.buildOrderedEntry(r.id, entry.GetValue())
}

func (r *dataRequest) buildOrderedEntry(key string, value int64) orderedEntry {
	return orderedEntry{entryName{r.formatEntryPath(r.storeScope, key), key}, r.clampValue(value)}
}
