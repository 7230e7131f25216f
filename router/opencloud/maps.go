package opencloud

import (
	"encoding/json"
	"net/http"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Open Cloud lowers a larger page size to these, where the engine would reject it.
const (
	maxSortedMapPage = 100
	maxHashMapPage   = 200
)

// mapKind has the endpoints that hash maps and sorted maps share.
type mapKind struct {
	collection string
	sorted     bool
}

var (
	hashMap   = mapKind{collection: "hash-maps"}
	sortedMap = mapKind{collection: "sorted-maps", sorted: true}
)

// withItemFields adds the body fields that a write stores.
func (k mapKind) withItemFields(in Inputs) Inputs {
	if k.sorted {
		return in.withFields("value", "ttl", "numericSortKey", "stringSortKey")
	}
	return in.withFields("value", "ttl")
}

type mapItem struct {
	Path           string          `json:"path"`
	ID             string          `json:"id"`
	Value          json.RawMessage `json:"value,omitempty"`
	Etag           string          `json:"etag,omitempty"`
	ExpireTime     string          `json:"expireTime,omitempty"`
	NumericSortKey *float64        `json:"numericSortKey,omitempty"`
	StringSortKey  *string         `json:"stringSortKey,omitempty"`
}

type mapPage struct {
	Items         []mapItem `json:"items"`
	NextPageToken string    `json:"nextPageToken,omitempty"`
}

func (k mapKind) getItem(r *request) any {
	get := &pb.GetRequest{Universe: r.universe, Scope: r.scope, Name: r.name, Key: r.id}
	call := &pb.Call{Request: &pb.Call_HashMapGet{HashMapGet: get}}
	if k.sorted {
		call.Request = &pb.Call_SortedMapGet{SortedMapGet: get}
	}
	item := r.executeCall(call).GetGet().GetItem()
	if item == nil {
		r.recordError(pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "the map has no such item"))
		return nil
	}
	return k.buildItem(r, r.id, item)
}

func (k mapKind) createItem(r *request) any {
	set := &pb.SetRequest{Key: r.parseNewID(), IfVersion: new(uint64(0))}
	return k.buildItem(r, set.Key, k.setItem(r, set))
}

func (k mapKind) updateItem(r *request) any {
	set := &pb.SetRequest{Key: r.id, Merge: true, MustExist: !r.parseBoolParam("allowMissing"), IfVersion: r.parseIfVersion()}
	return k.buildItem(r, r.id, k.setItem(r, set))
}

// setItem fills in the item from the body, writes it, and returns it as stored.
func (k mapKind) setItem(r *request, set *pb.SetRequest) *pb.Item {
	set.Universe, set.Scope, set.Name = r.universe, r.scope, r.name
	set.Value, set.TtlMs = string(r.getField("value")), r.parseTTL()
	call, keepsSortKey := &pb.Call{Request: &pb.Call_HashMapSet{HashMapSet: set}}, false
	if k.sorted {
		call.Request = &pb.Call_SortedMapSet{SortedMapSet: set}
		set.SortKey, set.ClearSortKey = r.parseSortKey()
		keepsSortKey = set.SortKey == nil && !set.ClearSortKey
	}
	// A merge keeps a copy of the item for retries, so a write that replaces every field avoids one.
	set.Merge = set.Merge && (set.Value == "" || set.TtlMs == nil || keepsSortKey)
	set.ClearSortKey = set.ClearSortKey && set.Merge
	response := r.executeCall(call).GetSet()
	if set.Merge {
		return response.GetItem()
	}
	return &pb.Item{Value: set.Value, SortKey: set.SortKey, Version: response.GetVersion(), ExpiresAtMs: response.GetExpiresAtMs()}
}

func (k mapKind) deleteItem(r *request) any {
	remove := &pb.RemoveRequest{Universe: r.universe, Scope: r.scope, Name: r.name, Key: r.id, IfVersion: r.parseIfVersion()}
	call := &pb.Call{Request: &pb.Call_HashMapRemove{HashMapRemove: remove}}
	if k.sorted {
		call.Request = &pb.Call_SortedMapRemove{SortedMapRemove: remove}
	}
	r.executeCall(call)
	return emptyResponse(http.StatusOK)
}

func listSortedMap(r *request) any {
	list := &pb.RangeRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name,
		Count: r.parseCount("maxPageSize", maxSortedMapPage), Descending: r.parseOrderBy(), PageToken: r.getPageToken(),
	}
	list.Lower, list.Upper = r.parseBounds()
	reply := r.executeCall(&pb.Call{Request: &pb.Call_SortedMapRange{SortedMapRange: list}})
	return buildPage(r, reply.GetPage(), sortedMap.buildItem)
}

func listHashMap(r *request) any {
	reply := r.executeCall(&pb.Call{Request: &pb.Call_HashMapList{HashMapList: &pb.ListRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name,
		Count: r.parseCount("maxPageSize", maxHashMapPage), PageToken: r.getPageToken(),
	}}})
	return buildPage(r, reply.GetPage(), hashMap.buildKeyOnlyItem)
}

func batchGet(r *request) any {
	reply := r.executeCall(&pb.Call{Request: &pb.Call_HashMapBatchGet{HashMapBatchGet: &pb.BatchGetRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name, Keys: r.decodeStrings("keys", r.getField("keys")),
	}}})
	return buildPage(r, reply.GetPage(), hashMap.buildItem)
}

func buildPage(r *request, page *pb.Page, buildItem func(*request, string, *pb.Item) mapItem) mapPage {
	items := make([]mapItem, len(page.GetItems()))
	for i, item := range page.GetItems() {
		items[i] = buildItem(r, item.Key, item)
	}
	return mapPage{Items: items, NextPageToken: page.GetNextPageToken()}
}

func (k mapKind) buildKeyOnlyItem(r *request, id string, _ *pb.Item) mapItem {
	return mapItem{Path: r.formatItemPath(k.collection, id), ID: id}
}

func (k mapKind) buildItem(r *request, id string, item *pb.Item) mapItem {
	out := k.buildKeyOnlyItem(r, id, item)
	out.Value = json.RawMessage(item.GetValue())
	out.Etag = formatEtag(item.GetVersion())
	out.ExpireTime = formatTime(item.GetExpiresAtMs())
	switch key := item.GetSortKey().GetKey().(type) {
	case *pb.SortKey_Number:
		out.NumericSortKey = &key.Number
	case *pb.SortKey_Text:
		out.StringSortKey = &key.Text
	}
	return out
}

func (k mapKind) incrementItem(r *request) any {
	if !isPresent(r.getField("amount")) {
		r.rejectInvalidf("amount is required, and must be a number")
	}
	add := &pb.IncrementRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name, Key: r.parseNewID(),
		Delta: string(r.getField("amount")), InitialValue: string(r.getField("initialValue")), TtlMs: r.parseTTL(), KeepDeadline: r.parseBoolParam("keepDeadline"),
	}
	call := &pb.Call{Request: &pb.Call_HashMapIncrement{HashMapIncrement: add}}
	if k.sorted {
		call.Request = &pb.Call_SortedMapIncrement{SortedMapIncrement: add}
	}
	return k.buildItem(r, add.Key, r.executeCall(call).GetSet().GetItem())
}
