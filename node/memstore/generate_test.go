package memstore

import (
	"math"
	"strings"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The domains are small so that Ops collide. A value that is listed twice is drawn twice as often.
var (
	modelNames = []string{"a", "b"}
	modelKeys  = []string{"a", "b", "c", "Z", "é", "player:0001", "player:0002", strings.Repeat("😀", 128)}
	sortKeys   = []*pb.SortKey{
		nil, nil, newNumberKey(0), newNumberKey(math.Copysign(0, -1)), newNumberKey(-2), newNumberKey(7), newNumberKey(math.Nextafter(7, 8)),
		newNumberKey(-math.MaxFloat64), newTextKey(""), newTextKey("\x00"), newTextKey("10"), newTextKey("9"), newTextKey("long prefix 1"), newTextKey("long prefix 2"),
	}
)

const modelPartitions = 3

func drawFrom[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

// drawOp draws an Op on one of the structures of the machine's kinds.
func (m *modelChecker) drawOp(t *rapid.T, verbs map[pb.Kind][]peerv1.Verb) *peerv1.Op {
	kind := drawFrom(t, "kind", m.kinds...)
	op := &peerv1.Op{Verb: drawFrom(t, "verb", verbs[kind]...), Kind: kind, Name: "a", Count: drawFrom[int32](t, "count", 1, 2, 3, 200)}
	switch drawFrom(t, "elsewhere", "", "", "", "", "", "", "name", "scope", "universe") {
	case "name":
		op.Name = "b"
	case "scope":
		op.Scope = pb.Scope_TEST
	case "universe":
		op.Universe = 1
	}
	if kind == pb.Kind_QUEUE {
		op.AllOrNothing, op.ExcludeInvisible = drawFrom(t, "all", false, true), drawFrom(t, "visible", false, true)
		return op
	}
	op.Key = drawFrom(t, "key", modelKeys...)
	if kind == pb.Kind_HASH_MAP {
		op.Partition = uint32(len(op.Key) % modelPartitions)
	}
	return op
}

func (m *modelChecker) drawWrite(t *rapid.T) *peerv1.Op {
	mapVerbs := []peerv1.Verb{peerv1.Verb_SET, peerv1.Verb_SET, peerv1.Verb_SET, peerv1.Verb_REMOVE}
	op := m.drawOp(t, map[pb.Kind][]peerv1.Verb{
		pb.Kind_HASH_MAP:   mapVerbs,
		pb.Kind_SORTED_MAP: mapVerbs,
		pb.Kind_QUEUE:      {peerv1.Verb_ADD, peerv1.Verb_ADD, peerv1.Verb_TAKE, peerv1.Verb_DISCARD},
	})
	op.Value, op.TtlMs = drawFrom(t, "value", "1", `"ten byte"`, `{"a":[],"o":{},"n":null}`), drawFrom[int64](t, "ttl", 10, 20, 5, 3, hour, 0)
	op.MaxItems, op.MaxBytes = drawFrom[int64](t, "max items", 0, 0, 3), drawFrom[int64](t, "max bytes", 0, 0, 40)
	if drawFrom(t, "extension", false, false, true) {
		return m.drawExtraWrite(t, op)
	}
	switch op.Verb {
	case peerv1.Verb_SET, peerv1.Verb_REMOVE:
		m.drawMapWrite(t, op)
	case peerv1.Verb_ADD:
		op.Priority = drawFrom(t, "priority", 0, math.Copysign(0, -1), 1, -0.5)
	case peerv1.Verb_TAKE:
		op.WaitMs = drawFrom[int64](t, "wait", 0, 5)
	default:
		readIDs := []string{"unknown", strings.Repeat("0", 32)}
		for _, i := range m.model.items {
			readIDs = append([]string{i.readID}, readIDs...)
		}
		op.Key = drawFrom(t, "read id", readIDs...)
	}
	return op
}

func (m *modelChecker) drawMapWrite(t *rapid.T, op *peerv1.Op) {
	if op.Kind == pb.Kind_SORTED_MAP {
		op.SortKey = drawFrom(t, "sort key", sortKeys...)
	}
	conditions := []*peerv1.Condition{nil, nil, nil, {Version: new(uint64(0))}, {Version: new(uint64(1))}, {MustExist: true}}
	for _, i := range m.model.findByKey(op, 0) {
		conditions = append(conditions, &peerv1.Condition{Version: new(i.Version)})
	}
	op.Condition = drawFrom(t, "condition", conditions...)
	if drawFrom(t, "merge", false, false, true) {
		op.Merge = &peerv1.Merge{KeepDeadline: drawFrom(t, "deadline", false, true), KeepSortKey: drawFrom(t, "sort", false, true)}
		op.Value = drawFrom(t, "merged value", op.Value, "")
	}
}

func (m *modelChecker) drawRead(t *rapid.T) *peerv1.Op {
	op := m.drawOp(t, map[pb.Kind][]peerv1.Verb{
		pb.Kind_HASH_MAP:   {peerv1.Verb_SCAN, peerv1.Verb_GET, peerv1.Verb_STRUCTURES, peerv1.Verb_USAGE},
		pb.Kind_SORTED_MAP: {peerv1.Verb_RANGE, peerv1.Verb_RANGE, peerv1.Verb_RANK, peerv1.Verb_RANK, peerv1.Verb_GET, peerv1.Verb_SIZE, peerv1.Verb_STRUCTURES},
		pb.Kind_QUEUE:      {peerv1.Verb_PEEK, peerv1.Verb_WAIT_FOR_ITEMS, peerv1.Verb_SIZE, peerv1.Verb_USAGE, peerv1.Verb_STRUCTURES},
	})
	switch op.Verb {
	case peerv1.Verb_SCAN:
		op.Key, op.LastPartition = drawFrom(t, "after", "", op.Key), max(op.Partition, drawFrom[uint32](t, "last", 2, 1, 3))
	case peerv1.Verb_RANGE:
		op.Range = &peerv1.Range{Descending: drawFrom(t, "descending", false, true), Lower: drawBound(t), Upper: drawBound(t)}
	case peerv1.Verb_RANK:
		drawRank(t, op)
	case peerv1.Verb_PEEK:
		last := drawFrom(t, "after", append(m.model.listStructureItems(op, 0), &modelItem{Item: new(pb.Item)})...)
		op.Key, op.Priority = last.Key, last.Priority
	case peerv1.Verb_STRUCTURES:
		op.Name = drawFrom(t, "after", "", op.Name)
	}
	return op
}

func drawBound(t *rapid.T) *pb.Bound {
	sort, key := drawFrom(t, "sort key", sortKeys...), drawFrom(t, "key", modelKeys...)
	return drawFrom(t, "bound", nil, &pb.Bound{}, &pb.Bound{SortKey: sort}, &pb.Bound{SortKey: sort, Key: &key})
}

func (m *modelChecker) drawAllowanceOp(t *rapid.T) *peerv1.Op {
	m.generation++
	return &peerv1.Op{
		Verb:           drawFrom(t, "verb", peerv1.Verb_GRANT, peerv1.Verb_GRANT, peerv1.Verb_RECALL, peerv1.Verb_FLUSH),
		Scope:          drawFrom(t, "scope", pb.Scope_LIVE, pb.Scope_LIVE, pb.Scope_TEST),
		Generation:     m.generation - drawFrom[uint64](t, "lag", 0, 0, 1, 2),
		AllowanceBytes: drawFrom[int64](t, "allowance", 60, 30, 12, 1000),
	}
}

// assignWriteID gives op the next write id of one of two clients.
func (m *modelChecker) assignWriteID(t *rapid.T, op *peerv1.Op) *peerv1.Op {
	op.Client = drawFrom[uint64](t, "client", 1, 2)
	m.sequences[op.Client]++
	op.Sequence = m.sequences[op.Client]
	op.Floor = op.Sequence - min(op.Sequence, drawFrom[uint64](t, "in flight", 100, 3, 1))
	op.FirstAttemptMs = m.model.now + drawFrom(t, "skew", 0, 0, 0, -retentionMs, retentionMs)
	m.sent = append(m.sent, proto.CloneOf(op))
	return op
}
