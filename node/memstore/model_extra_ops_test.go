package memstore

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"slices"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// extraWriteVerbs are the counter, lock and queue-item writes of each kind.
var extraWriteVerbs = map[pb.Kind][]peerv1.Verb{
	pb.Kind_HASH_MAP:   {peerv1.Verb_INCREMENT, peerv1.Verb_LOCK, peerv1.Verb_RENEW, peerv1.Verb_UNLOCK},
	pb.Kind_SORTED_MAP: {peerv1.Verb_INCREMENT},
	pb.Kind_QUEUE:      {peerv1.Verb_CANCEL, peerv1.Verb_EXTEND, peerv1.Verb_EXTEND},
}

// drawExtraWrite turns a drawn write into one of those.
func (m *modelChecker) drawExtraWrite(t *rapid.T, op *peerv1.Op) *peerv1.Op {
	op.Verb = drawFrom(t, "extension", extraWriteVerbs[op.Kind]...)
	itemIDs, readIDs, tokens := []string{"unknown"}, []string{"unknown"}, []uint64{1}
	for _, i := range m.model.items { // Those of other structures too, which must name nothing here.
		itemIDs, tokens = append([]string{i.Key}, itemIDs...), append([]uint64{i.Version}, tokens...)
		if i.readID != "" {
			readIDs = append([]string{i.readID}, readIDs...)
		}
	}
	switch op.Verb {
	case peerv1.Verb_INCREMENT:
		op.Merge = &peerv1.Merge{
			Delta:        drawFrom(t, "delta", "1", "-3", "0.5", "9007199254740991", "9223372036854775807"),
			KeepDeadline: drawFrom(t, "deadline", false, true),
		}
		if op.Kind == pb.Kind_HASH_MAP {
			op.Value = ""
		}
	case peerv1.Verb_RENEW, peerv1.Verb_UNLOCK:
		for _, i := range m.model.findByKey(op, 0) {
			tokens = append([]uint64{i.Version, i.Version}, tokens...)
		}
		op.Condition = &peerv1.Condition{Version: new(drawFrom(t, "token", tokens...))}
	case peerv1.Verb_CANCEL:
		op.Key = drawFrom(t, "id", append(itemIDs, readIDs[0])...)
	case peerv1.Verb_EXTEND:
		op.Key, op.TtlMs = drawFrom(t, "read id", readIDs...), drawFrom(t, "invisibility", op.TtlMs, op.TtlMs, 0)
	}
	return op
}

func (m *model) applyExtraWrite(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	switch op.Verb {
	case peerv1.Verb_INCREMENT:
		return m.applyIncrement(op, actual)
	case peerv1.Verb_CANCEL:
		return m.applyCancel(op)
	case peerv1.Verb_EXTEND:
		return m.applyExtend(op)
	default:
		return m.applyLock(op, actual)
	}
}

func (m *model) applyIncrement(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	old := &pb.Item{Value: cmp.Or(op.Value, "0")}
	for _, i := range m.findByKey(op, m.now) {
		old = i.Item
	}
	var stored, delta float64
	_ = json.Unmarshal([]byte(op.Merge.Delta), &delta)
	set := mergeOps(op, &peerv1.Op{Value: old.Value})
	if op.Kind == pb.Kind_SORTED_MAP {
		if _, isText := old.SortKey.GetKey().(*pb.SortKey_Text); isText {
			return newResult(peerv1.Code_NOT_A_NUMBER)
		}
		stored = old.SortKey.GetNumber()
		set.SortKey = newNumberKey(stored + delta)
	} else if json.Unmarshal([]byte(old.Value), &stored) != nil {
		return newResult(peerv1.Code_NOT_A_NUMBER)
	}
	fits := max(math.Abs(stored), math.Abs(delta), math.Abs(stored+delta)) < 1<<53
	if op.Kind == pb.Kind_HASH_MAP {
		a, aWhole := new(big.Int).SetString(old.Value, 10)
		b, bWhole := new(big.Int).SetString(op.Merge.Delta, 10)
		sum, _ := json.Marshal(stored + delta)
		if set.Value = string(sum); aWhole && bWhole {
			set.Value, fits = a.Add(a, b).String(), a.IsInt64()
		}
	}
	if !fits {
		return newResult(peerv1.Code_OVERFLOW)
	}
	return m.applySet(set, actual)
}

func (m *model) applyLock(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	old := m.findByKey(op, m.now)
	switch {
	case op.Verb == peerv1.Verb_LOCK && len(old) == 0:
		return m.applySet(op, actual)
	case op.Verb == peerv1.Verb_LOCK:
		return &peerv1.Result{Found: true, Key: old[0].Value, ExpiresAtMs: old[0].ExpiresAtMs}
	case len(old) == 0 || old[0].Version != *op.Condition.Version:
		return newResult(peerv1.Code_VERSION_MISMATCH)
	case op.Verb == peerv1.Verb_RENEW:
		old[0].ExpiresAtMs = m.now + op.TtlMs
		return &peerv1.Result{Key: old[0].Value, Version: old[0].Version, ExpiresAtMs: old[0].ExpiresAtMs}
	default:
		m.deleteItems(old)
		return newResult(peerv1.Code_OK)
	}
}

func (m *model) applyCancel(op *peerv1.Op) *peerv1.Result {
	old := m.findByKey(op, m.now)
	m.deleteItems(old)
	result := &peerv1.Result{Found: len(old) > 0}
	if result.Found && old[0].HiddenUntilMs > m.now {
		result.ExpiresAtMs = old[0].HiddenUntilMs
	}
	return result
}

func (m *model) applyExtend(op *peerv1.Op) *peerv1.Result {
	held := m.listLeasedItems(op, op.Key)
	if len(held) == 0 {
		return newResult(peerv1.Code_NOT_FOUND)
	}
	result := &peerv1.Result{ExpiresAtMs: m.now + op.TtlMs}
	for _, i := range held {
		i.HiddenUntilMs = result.ExpiresAtMs
		result.Items = append(result.Items, &pb.Item{Key: i.Key})
	}
	return result
}

func drawRank(t *rapid.T, op *peerv1.Op) {
	op.Range = &peerv1.Range{Descending: drawFrom(t, "descending", false, true), Before: min(drawFrom[int32](t, "before", 0, 1, 100), op.Count-1)}
	if at := drawBound(t); at.SizeVT() > 0 && drawFrom(t, "by position", false, true) {
		op.Key, op.Range.Lower = "", at
	}
}

// readRank counts through a range read of the whole map, which is what a rank must agree with.
func (m *model) readRank(op *peerv1.Op, now int64) *peerv1.Result {
	whole := proto.CloneOf(op)
	whole.Count, whole.Range = math.MaxInt32, &peerv1.Range{Descending: op.Range.Descending}
	all := m.readRange(whole, now).Items
	result := &peerv1.Result{Size: int64(len(all))}
	if op.Key == "" {
		if whole.Range.Upper = op.Range.Lower; op.Range.Descending {
			whole.Range.Lower, whole.Range.Upper = op.Range.Lower, nil
		}
		result.Rank = uint32(len(m.readRange(whole, now).Items)) + 1
	} else if at := slices.IndexFunc(all, func(i *pb.Item) bool { return i.Key == op.Key }); at >= 0 {
		first := at - int(op.Range.Before)
		result.Rank, result.Items = uint32(at)+1, all[max(first, 0):min(first+int(op.Count), len(all))]
	}
	return result
}
