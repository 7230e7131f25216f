package memstore

import (
	"encoding/binary"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// record is a map's item: 24 bytes that point to one block, which never changes and which the collector
// need not scan. Results share the block's bytes.
//
// The block is the version in 8 bytes, the key and the sort key each after its length, and then
// the value. A string header in place of block and length would make a record a third larger.
type record struct {
	block    *byte
	length   uint32
	hash     uint32
	deadline int64
}

const versionBytes = 8

func newRecord(key string, sort sortKey, value string, version uint64, deadline int64) record {
	b := make([]byte, 0, versionBytes+prefixedLen(key)+prefixedLen(string(sort))+len(value))
	b = binary.LittleEndian.AppendUint64(b, version)
	b = appendPrefixed(b, key)
	b = appendPrefixed(b, string(sort))
	b = append(b, value...)
	return record{block: &b[0], length: uint32(len(b)), hash: hashKey(key), deadline: deadline}
}

// hashKey fixes the order of a hash map's listing, so page tokens and snapshots depend on it.
func hashKey(key string) uint32 { return uint32(xxhash.Sum64String(key) >> 32) }

func (r record) version() uint64 {
	return binary.LittleEndian.Uint64(unsafe.Slice(r.block, versionBytes))
}

func (r record) key() string {
	key, _ := cutPrefixed(unsafe.String(r.block, r.length)[versionBytes:])
	return key
}

func (r record) decodeFields() (key string, sort sortKey, value string) {
	key, rest := cutPrefixed(unsafe.String(r.block, r.length)[versionBytes:])
	encoded, value := cutPrefixed(rest)
	return key, sortKey(encoded), value
}

func (r record) expiry() int64 { return r.deadline }

// size is what the item counts for in caps and quotas.
func (r record) size() int64 { return itemSize(r.decodeFields()) }

func itemSize(key string, sort sortKey, value string) int64 {
	return int64(len(key) + len(sort.payload()) + len(value))
}

func (r record) toItem() *pb.Item {
	item := new(pb.Item)
	r.fillItem(item)
	return item
}

func (r record) fillItem(item *pb.Item) { r.fillItemUsing(item, new(numberKeys)) }

func (r record) fillItemUsing(item *pb.Item, spare *numberKeys) {
	key, sort, value := r.decodeFields()
	item.Key, item.SortKey, item.Value = key, sort.toProto(spare), value
	item.Version, item.ExpiresAtMs = r.version(), r.deadline
}

func appendPrefixed(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func prefixedLen(s string) int {
	prefix := 1
	for n := len(s); n >= 0x80; n >>= 7 {
		prefix++
	}
	return prefix + len(s)
}

func cutPrefixed(s string) (field, rest string) {
	if n := int(s[0]); n < 0x80 {
		return s[1 : 1+n], s[1+n:]
	}
	n, prefix := binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen32)]))
	return s[prefix:][:n], s[prefix:][n:]
}
