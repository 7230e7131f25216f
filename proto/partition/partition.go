// Package partition places items on partitions. Clients and nodes both compute it, and stored
// data depends on it, so it never changes.
package partition

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Of returns which of count partitions holds a key. A hash map is spread by key; a sorted map or
// a queue lies whole on one partition, whatever the key.
func Of(count int, universe int64, scope pb.Scope, kind pb.Kind, name, key string) uint32 {
	var buffer [128]byte
	b := binary.BigEndian.AppendUint64(buffer[:0], uint64(universe))
	b = append(b, byte(scope), byte(kind))
	b = binary.BigEndian.AppendUint32(b, uint32(len(name)))
	b = append(b, name...)
	if kind == pb.Kind_HASH_MAP {
		b = append(b, key...)
	}
	return uint32(xxhash.Sum64(b) % uint64(count))
}

// OfData returns the partition of a data-store entry. Data stores have count partitions of their own,
// numbered after the memory stores'. A standard store is spread by scope and key; an ordered one lies
// whole on one partition, whatever they are.
func OfData(count int, universe int64, kind pb.Kind, store, scope, key string) uint32 {
	var buffer [192]byte
	b := binary.BigEndian.AppendUint64(buffer[:0], uint64(universe))
	b = append(b, byte(kind))
	b = binary.BigEndian.AppendUint32(b, uint32(len(store)))
	b = append(b, store...)
	if kind == pb.Kind_DATA_STORE {
		b = append(append(append(b, scope...), '/'), key...)
	}
	return uint32(count) + uint32(xxhash.Sum64(b)%uint64(count))
}
