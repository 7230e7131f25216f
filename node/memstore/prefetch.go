package memstore

import (
	"unsafe"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// PrefetchOps is the most Ops that Prefetch takes.
const PrefetchOps = 32

// Prefetch brings the items that ops will touch into the processor's cache, and changes nothing.
//
// Finding an item is a chain of three cache misses, which is most of the cost of a write. Taking
// one step for all the Ops before the next lets their misses overlap.
func (s *Store) Prefetch(ops []peerv1.Op) {
	s.prefetchItems(len(ops), func(i int) *peerv1.Op { return &ops[i] })
}

func (s *Store) prefetchItems(count int, opAt func(int) *peerv1.Op) {
	var buffer [PrefetchOps]struct {
		table   *table
		hash    uint32
		records []record
		at      int
		reads   bool
	}
	probes := buffer[:0]
	for i := range count {
		if op := opAt(i); isMap(op.Kind) && op.Key != "" {
			if st := s.findTarget(op, op.Kind).structure; st != nil {
				probes = probes[:len(probes)+1]
				p := &probes[len(probes)-1]
				p.table, p.hash, p.reads = &st.asMap().table, hashKey(op.Key), !op.Writes()
			}
		}
	}
	for i := range probes {
		p := &probes[i]
		b := getBucketIndex(p.hash, len(p.table.buckets))
		p.records = p.table.buckets[b].records
		s.prefetchSink += uint32(p.table.earliest[len(p.table.buckets)+b])
	}
	for i := range probes {
		if p := &probes[i]; len(p.records) > 0 {
			p.at = p.table.estimateIndex(p.hash, len(p.records))
			s.prefetchSink += p.records[p.at].hash + p.records[max(p.at-2, 0)].hash + p.records[min(p.at+2, len(p.records)-1)].hash
		}
	}
	for i := range probes {
		p := &probes[i]
		p.at = findFirstAtOrAbove(p.records, p.hash, p.at)
	}
	for i := range probes {
		switch p := &probes[i]; {
		case p.at == len(p.records):
		case p.reads:
			s.prefetchSink += p.records[p.at].prefetchBlock()
		default:
			s.prefetchSink += uint32(*p.records[p.at].block) // A write looks only at the key.
		}
	}
}

// prefetchBlock brings a small record into the cache. Keep the result, or the compiler drops the loads.
func (r record) prefetchBlock() uint32 {
	block := unsafe.Slice(r.block, r.length)
	return uint32(block[0]) + uint32(block[len(block)/2]) + uint32(block[len(block)-1])
}
