package api

// This file lets a tool check a whole file of writes by a node's own rules, before it sends the first.

import (
	"cmp"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// CheckStructureName returns the error with which a node would reject the name of a map or a queue.
func CheckStructureName(name string, limits *pb.Limits) *pb.Error { return checkName(name, limits) }

// CheckSet returns the size of the item that r would store, or the error with which a node would reject its fields.
func CheckSet(r *pb.SetRequest, limits *pb.Limits) (itemBytes int64, err *pb.Error) {
	_, ttlErr := normalizeTTL(r.TtlMs, limits)
	_, sortKeyErr := normalizeSortKey("sortKey", r.SortKey, limits)
	value, valueErr := normalizeValue(r.Value, limits)
	itemBytes = int64(len(r.Key) + len(value) + len(r.SortKey.GetText()))
	if _, isNumber := r.SortKey.GetKey().(*pb.SortKey_Number); isNumber {
		itemBytes += 8
	}
	return itemBytes, cmp.Or(checkKey(r.Key, limits), ttlErr, sortKeyErr, valueErr)
}

// CheckAdd is CheckSet for a queue item.
func CheckAdd(r *pb.AddRequest, limits *pb.Limits) (itemBytes int64, err *pb.Error) {
	_, ttlErr := normalizeTTL(r.TtlMs, limits)
	_, priorityErr := normalizeNumber("priority", r.Priority)
	value, valueErr := normalizeValue(r.Value, limits)
	return int64(len(value)), cmp.Or(ttlErr, priorityErr, valueErr)
}
