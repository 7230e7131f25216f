package memstore

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (m *model) dispatchRead(op *peerv1.Op, now int64) *peerv1.Result {
	switch op.Verb {
	case peerv1.Verb_GET:
		return buildPage(m.findByKey(op, now), 1, now)
	case peerv1.Verb_SCAN:
		return m.scanHashMap(op, now)
	case peerv1.Verb_RANGE:
		return m.readRange(op, now)
	case peerv1.Verb_RANK:
		return m.readRank(op, now)
	case peerv1.Verb_PEEK:
		return m.peekQueue(op, now)
	case peerv1.Verb_STRUCTURES:
		return m.listStructures(op, now)
	case peerv1.Verb_USAGE:
		return &peerv1.Result{Bytes: sumItemSizes(m.listSpaceItems(op, now))}
	case peerv1.Verb_WAIT_FOR_ITEMS:
		size := int64(len(m.listVisibleItems(op, now)))
		return &peerv1.Result{Size: size, Found: size > 0 && (!op.AllOrNothing || size >= int64(op.Count))}
	default:
		if op.ExcludeInvisible {
			return &peerv1.Result{Size: int64(len(m.listVisibleItems(op, now)))}
		}
		return &peerv1.Result{Size: int64(len(m.listStructureItems(op, now)))}
	}
}

func buildPage(items []*modelItem, count int32, now int64) *peerv1.Result {
	result := &peerv1.Result{Found: len(items) > int(count)}
	for _, i := range items[:min(len(items), int(count))] {
		item := proto.CloneOf(i.Item)
		if item.HiddenUntilMs <= now {
			item.HiddenUntilMs = 0
		}
		result.Items = append(result.Items, item)
	}
	return result
}

func (m *model) scanHashMap(op *peerv1.Op, now int64) *peerv1.Result {
	compare := func(i *modelItem, partition uint32, key string) int {
		return cmp.Or(cmp.Compare(i.id.partition, partition), cmp.Compare(hashKey(i.Key), hashKey(key)), cmp.Compare(i.Key, key))
	}
	items := filterItems(m.listSpaceItems(op, now), func(i *modelItem) bool {
		inRun := i.id.kind == op.Kind && i.id.name == op.Name && op.Partition <= i.id.partition && i.id.partition <= op.LastPartition
		return inRun && (op.Key == "" || compare(i, op.Partition, op.Key) > 0)
	})
	slices.SortFunc(items, func(a, b *modelItem) int { return compare(a, b.id.partition, b.Key) })
	result := buildPage(items, op.Count, now)
	result.Partition = op.LastPartition
	if len(items) >= int(op.Count) {
		result.Partition = items[op.Count-1].id.partition
	}
	return result
}

// compareToBound is 0 for every item that has the sort key of a bound without a key.
func compareToBound(i *modelItem, b *pb.Bound) int {
	class := func(k *pb.SortKey) int {
		switch k.GetKey().(type) {
		case *pb.SortKey_Number:
			return 1
		case *pb.SortKey_Text:
			return 2
		default:
			return 3
		}
	}
	order := cmp.Or(
		cmp.Compare(class(i.SortKey), class(b.SortKey)),
		cmp.Compare(i.SortKey.GetNumber(), b.SortKey.GetNumber()),
		cmp.Compare(i.SortKey.GetText(), b.SortKey.GetText()))
	if order != 0 || b.Key == nil {
		return order
	}
	return cmp.Compare(i.Key, *b.Key)
}

func (m *model) readRange(op *peerv1.Op, now int64) *peerv1.Result {
	lower, upper := op.Range.Lower, op.Range.Upper
	items := filterItems(m.listStructureItems(op, now), func(i *modelItem) bool {
		return (lower.SizeVT() == 0 || compareToBound(i, lower) > 0) && (upper.SizeVT() == 0 || compareToBound(i, upper) < 0)
	})
	slices.SortFunc(items, func(a, b *modelItem) int { return compareToBound(a, &pb.Bound{SortKey: b.SortKey, Key: &b.Key}) })
	if op.Range.Descending {
		slices.Reverse(items)
	}
	return buildPage(items, op.Count, now)
}

// peekQueue needs the last item seen to be in m.items, expired or not.
func (m *model) peekQueue(op *peerv1.Op, now int64) *peerv1.Result {
	items := m.listStructureItems(op, 0)
	items = items[slices.IndexFunc(items, func(i *modelItem) bool { return i.Key == op.Key })+1:]
	return buildPage(filterItems(items, func(i *modelItem) bool { return i.ExpiresAtMs > now }), op.Count, now)
}

func (m *model) listStructures(op *peerv1.Op, now int64) *peerv1.Result {
	var all []*pb.Structure
	for kind := op.Kind; kind <= pb.Kind_QUEUE; kind++ {
		for _, name := range modelNames {
			items := filterItems(m.listSpaceItems(op, now), func(i *modelItem) bool { return i.id.kind == kind && i.id.name == name })
			if len(items) == 0 || kind == op.Kind && name <= op.Name {
				continue
			}
			var partitions []uint32
			for _, i := range items {
				partitions = append(partitions, i.id.partition)
			}
			slices.Sort(partitions)
			all = append(all, &pb.Structure{
				Kind: kind, Name: name, Items: int64(len(items)), Bytes: sumItemSizes(items), Partitions: slices.Compact(partitions),
			})
		}
	}
	return &peerv1.Result{Structures: all[:min(len(all), int(op.Count))], Found: len(all) > int(op.Count)}
}
