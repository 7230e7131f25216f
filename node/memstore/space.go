package memstore

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/playshard/playshard/node/fencing"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// space is this group's share of one scope of one universe. It outlives its data, because its generations
// must continue guarding against late Ops.
type space struct {
	id              peerv1.Space
	allowance       fencing.Allowance
	used            int64
	heapBytes       int64 // An estimate, which no snapshot stores.
	flushGeneration uint64

	partitions   map[uint32]*partition // Only those that hold something.
	schedule     *btree.BTreeG[expiryEntry[structureKey]]
	scheduledDue int64 // In the store's schedule.
	feeds        feeds
}

const kindCount = int(pb.Kind_QUEUE) + 1

// partition is a space's share of one partition.
type partition struct {
	structures       [kindCount]btree.Map[string, *structure] // By kind and name.
	bytes, heapBytes int64
}

func (p *partition) iterateStructures(yield func(*structure) bool) {
	for kind, more := 0, true; kind < kindCount && more; kind++ {
		p.structures[kind].Scan(func(_ string, st *structure) bool {
			more = yield(st)
			return more
		})
	}
}

func compareSpaces(a, b peerv1.Space) int {
	return cmp.Or(cmp.Compare(a.Universe, b.Universe), cmp.Compare(a.Scope, b.Scope))
}

func (s *Store) ensureSpace(id peerv1.Space) *space {
	sp := s.spaces[id]
	if sp == nil {
		sp = &space{id: id, scheduledDue: noDeadline}
		sp.clearStructures()
		s.spaces[id] = sp
	}
	return sp
}

func (sp *space) clearStructures() {
	sp.used, sp.heapBytes, sp.partitions, sp.schedule = 0, 0, map[uint32]*partition{}, newSchedule(compareStructures)
}

// findStructure returns nil if there is no such structure, or sp is nil.
func (sp *space) findStructure(id structureKey) *structure {
	if sp == nil || uint(id.kind) >= uint(kindCount) {
		return nil
	}
	p := sp.partitions[id.partition]
	if p == nil {
		return nil
	}
	st, _ := p.structures[id.kind].Get(id.name)
	return st
}

func (sp *space) putStructure(st *structure) {
	p := sp.partitions[st.id.partition]
	if p == nil {
		p = new(partition)
		sp.partitions[st.id.partition] = p
	}
	st.partition = p
	p.structures[st.id.kind].Set(st.id.name, st)
}

func (sp *space) dropStructure(id structureKey) {
	p := sp.partitions[id.partition]
	p.structures[id.kind].Delete(id.name)
	for kind := range p.structures {
		if p.structures[kind].Len() > 0 {
			return
		}
	}
	delete(sp.partitions, id.partition)
}

func (s *Store) applyFlush(op *peerv1.Op) *peerv1.Result {
	if sp := s.ensureSpace(op.Space()); op.Generation > sp.flushGeneration {
		s.interruptMoves()
		sp.flushGeneration = op.Generation
		sp.clearStructures()
		s.lookupCache = lookupCache{}
		s.publishFlush(sp)
		rescheduleEntry(s.schedule, sp, &sp.scheduledDue, noDeadline)
	}
	return newResult(peerv1.Code_OK)
}

func (s *Store) listStructures(op *peerv1.Op, at readTime) *peerv1.Result {
	sp, result := s.spaces[op.Space()], new(peerv1.Result)
	if sp == nil {
		return result
	}
	var last *pb.Structure
	for _, st := range sp.structuresAfter(s.ownership, op.Kind, op.Name, int(op.Count)+1) {
		if st.nextExpiry() <= at.now {
			return newResult(peerv1.Code_SWEEPING)
		}
		if last == nil || last.Kind != st.id.kind || last.Name != st.id.name {
			if result.Found = len(result.Structures) >= int(op.Count); result.Found {
				break
			}
			last = &pb.Structure{Kind: st.id.kind, Name: st.id.name}
			result.Structures = append(result.Structures, last)
		}
		last.Items += int64(st.count())
		last.Bytes += st.bytes()
		last.Partitions = append(last.Partitions, st.id.partition)
	}
	return result
}

// structuresAfter returns, in order, each served partition's first few structures after (kind, name).
func (sp *space) structuresAfter(owned *ownership.Table, kind pb.Kind, name string, perPartitionCount int) []*structure {
	var all []*structure
	for number, p := range sp.partitions {
		if !owned.Serves(number) {
			continue
		}
		limit, after := len(all)+perPartitionCount, name
		for k := max(int(kind), 0); k < kindCount && len(all) < limit; k++ {
			p.structures[k].Ascend(after, func(name string, st *structure) bool {
				if name != after {
					all = append(all, st)
				}
				return len(all) < limit
			})
			after = ""
		}
	}
	slices.SortFunc(all, func(a, b *structure) int { return compareStructures(a.id, b.id) })
	return all
}
