package opencloud

import (
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// keyResult is one key's part of a batch's response. A key that was not found has only its id.
type keyResult struct {
	ID           string     `json:"id"`
	Found        bool       `json:"found"`
	Item         *mapItem   `json:"item,omitempty"`
	Error        *errorBody `json:"error,omitempty"`
	RetryAfterMs int64      `json:"retryAfterMs,omitempty"`
}

func (k mapKind) multiGet(r *request) any {
	get := &pb.BatchGetRequest{Universe: r.universe, Scope: r.scope, Name: r.name, Keys: r.decodeStrings("keys", r.getField("keys"))}
	call := &pb.Call{Request: &pb.Call_HashMapMultiGet{HashMapMultiGet: get}}
	if k.sorted {
		call.Request = &pb.Call_SortedMapMultiGet{SortedMapMultiGet: get}
	}
	return k.buildResults(r, get.Keys, r.executeCall(call).GetMulti())
}

func (k mapKind) multiSet(r *request) any {
	set := &pb.MultiSetRequest{Universe: r.universe, Scope: r.scope, Name: r.name, Entries: k.parseEntries(r)}
	call := &pb.Call{Request: &pb.Call_HashMapMultiSet{HashMapMultiSet: set}}
	if k.sorted {
		call.Request = &pb.Call_SortedMapMultiSet{SortedMapMultiSet: set}
	}
	return k.buildResults(r, mapSlice(set.Entries, (*pb.MultiSetRequest_Entry).GetKey), r.executeCall(call).GetMulti())
}

// parseEntries reads each element of items as the body of a single write. A malformed one fails the request.
func (k mapKind) parseEntries(r *request) []*pb.MultiSetRequest_Entry {
	elements, ok := splitArray(r.getField("items"), pb.MaxBatchKeys)
	if !ok {
		r.rejectInvalidf("items must be an array of 1 to %d items", pb.MaxBatchKeys)
		return nil
	}
	entries := make([]*pb.MultiSetRequest_Entry, len(elements))
	inputs := k.withItemFields(withParams().withFields("id", "etag", "exclusiveCreate").withIgnoredFields("path", "expireTime"))
	for i, element := range elements {
		var entryRequest request
		entryRequest.parseBody(element, &inputs)
		entries[i] = &pb.MultiSetRequest_Entry{Key: entryRequest.decodeString("id", entryRequest.getField("id")), Value: string(entryRequest.getField("value")), TtlMs: entryRequest.parseTTL(), IfVersion: entryRequest.parseIfVersion()}
		if entryRequest.decodeBool("exclusiveCreate", entryRequest.getField("exclusiveCreate")) {
			if entries[i].IfVersion != nil {
				entryRequest.rejectInvalidf("give exclusiveCreate or etag, not both")
			}
			entries[i].IfVersion = new(uint64(0))
		}
		if entries[i].SortKey, _ = entryRequest.parseSortKey(); entryRequest.err != nil {
			r.rejectInvalidf("items[%d]: %s", i, entryRequest.err.Message)
		}
	}
	return entries
}

func (k mapKind) buildResults(r *request, ids []string, response *pb.MultiResponse) any {
	results := make([]keyResult, len(response.GetResults()))
	for i, result := range response.GetResults() {
		out := &results[i]
		if out.ID, out.Found = ids[i], result.Found; result.Error != nil {
			out.Error, out.RetryAfterMs = new(buildErrorBody(r.markEarlierAttempt(result.Error))), result.Error.RetryAfterMs
		} else if result.Item != nil {
			out.Item = new(k.buildItem(r, ids[i], result.Item))
		}
	}
	return map[string][]keyResult{"results": results}
}
