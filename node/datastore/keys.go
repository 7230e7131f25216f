package datastore

import (
	"bytes"
	"encoding/binary"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// section is the first byte of a key, and part of the stored format. The universe follows it in
// all but the counters and the ownership.
//
// No key holds a partition, so that a listing needs one iterator. PartitionOf gives it for any record.
type section byte

const (
	spaceSection      section = 'a'
	bodySection       section = 'b' // store, path, position: a value too long to lie in its version.
	countersSection   section = 'c'
	dueSection        section = 'd' // time, and the key that may expire then.
	latestSection     section = 'h' // store, path: a key's latest version.
	storeSection      section = 'n' // store.
	orderedSection    section = 'o' // store, scope, key: value and version.
	pastSection       section = 'p' // store, path, position: a version that was replaced.
	retiredSection    section = 'q' // client: what remains of its dropped results.
	sessionSection    section = 'r' // client, chunk: what makes retries safe.
	ownershipSection  section = 'u' // The group's peerv1.Ownership.
	unpropagatedIndex section = 'w' // store.
	sortedIndex       section = 'x' // store, scope, value, key: version.
)

const universeKeyBytes = 1 + 8

func (s section) keyRange() keyRange { return newPrefixRange([]byte{byte(s)}) }

func (s section) universePrefix(universe int64) []byte {
	const usualKeyBytes = 96
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, usualKeyBytes), byte(s)), uint64(universe))
}

func (s section) storePrefix(id storeID) []byte {
	return appendName(s.universePrefix(id.universe), id.name)
}

type storeID struct {
	universe int64
	name     string
}

// address names an entry. "scope/key" is its path.
type address struct {
	storeID
	scope, key string
}

func getAddress(op *peerv1.Op) address {
	return address{storeID{op.Universe, op.Name}, op.Data.Scope, op.Key}
}

func (a address) latestKey() []byte {
	return append(append(append(latestSection.storePrefix(a.storeID), a.scope...), '/'), a.key...)
}

// historyPrefix is the prefix of the key's past versions, or of its bodies.
func (a address) historyPrefix(s section) []byte {
	return appendName(appendName(s.storePrefix(a.storeID), a.scope), a.key)
}

func (a address) versionKey(s section, id versionID) []byte {
	return id.appendPosition(a.historyPrefix(s))
}

func (a address) scopeKey(s section) []byte { return appendName(s.storePrefix(a.storeID), a.scope) }

func (a address) orderedKey() []byte { return append(a.scopeKey(orderedSection), a.key...) }

func (a address) sortedKey(value int64) []byte {
	return append(appendSortable(a.scopeKey(sortedIndex), value), a.key...)
}

// parseKey reads the address in a key of any section that starts with a store.
func parseKey(key []byte) (a address) {
	a.universe = decodeUniverse(key)
	name, rest := cutName(key[universeKeyBytes:])
	a.name = name
	switch section(key[0]) {
	case latestSection:
		a.scope, a.key, _ = strings.Cut(string(rest), "/")
	case pastSection, bodySection:
		a.scope, rest = cutName(rest)
		a.key, _ = cutName(rest)
	case orderedSection:
		a.scope, rest = cutName(rest)
		a.key = string(rest)
	}
	return a
}

func decodeUniverse(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[1:])) }

// A name within a key has its zero bytes escaped and is then ended, which keeps the order of names
// and lets none be the start of another.
const (
	escapedZero = "\x00\xff"
	nameEnd     = "\x00\x01"
)

func appendEscaped(key []byte, name string) []byte {
	return append(key, strings.ReplaceAll(name, "\x00", escapedZero)...)
}

func appendName(key []byte, name string) []byte { return append(appendEscaped(key, name), nameEnd...) }

func cutName(key []byte) (name string, rest []byte) {
	escaped, rest, _ := bytes.Cut(key, []byte(nameEnd))
	return strings.ReplaceAll(string(escaped), escapedZero, "\x00"), rest
}

const sortableBytes = 8

func appendSortable(key []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(n)^1<<63)
}

func decodeSortable(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ 1<<63) }

// keyRange is the keys from start up to, and without, end.
type keyRange struct{ start, end []byte }

// newPrefixRange returns the keys that have a prefix.
func newPrefixRange(prefix []byte) keyRange {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff { // It stops at the section.
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return keyRange{prefix, end}
}

func (s keyRange) startingAt(key []byte) keyRange {
	if bytes.Compare(key, s.start) > 0 {
		s.start = key
	}
	return s
}

func (s keyRange) endingBefore(key []byte) keyRange {
	if bytes.Compare(key, s.end) < 0 {
		s.end = key
	}
	return s
}

// remainingAfter returns the part that a scan has left once it has passed key.
func (s keyRange) remainingAfter(key []byte, descending bool) keyRange {
	if descending {
		return s.endingBefore(key)
	}
	return s.startingAt(append(bytes.Clone(key), 0))
}

func (s keyRange) contains(key []byte) bool {
	return bytes.Compare(s.start, key) <= 0 && bytes.Compare(key, s.end) < 0
}
