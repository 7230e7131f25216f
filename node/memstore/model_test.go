package memstore

import (
	"cmp"
	"slices"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// model is the store's rules over one flat list, with instant expiry and no index. Versions and ids are
// chosen by the store: the model takes them from its result, and requires them to be new.
type model struct {
	t      require.TestingT
	now    int64
	stamp  int64        // The last entry's own time.
	items  []*modelItem // In order of addition.
	spaces map[peerv1.Space]modelSpace
	floors map[dedup.ID]uint64
	writes map[modelWriteID]*modelWrite
	issued map[any]bool
}

type modelItem struct {
	*pb.Item
	space  peerv1.Space
	id     structureKey
	readID string
}

type modelSpace struct {
	allowance        int64
	granted, flushed uint64
}

type modelWriteID struct {
	dedup.ID
	sequence uint64
}

type modelWrite struct {
	verb   peerv1.Verb
	result *peerv1.Result
}

func newModel(t require.TestingT) *model {
	return &model{
		t:      t,
		spaces: map[peerv1.Space]modelSpace{},
		floors: map[dedup.ID]uint64{},
		writes: map[modelWriteID]*modelWrite{},
		issued: map[any]bool{uint64(0): true, "": true},
	}
}

func requireUnusedID[T any](m *model, id T) T {
	require.False(m.t, m.issued[id], "%v is empty or was used before", id)
	m.issued[id] = true
	return id
}

func (i *modelItem) size() int64 {
	if i.id.kind == pb.Kind_QUEUE {
		return int64(len(i.Value))
	}
	size := len(i.Key) + len(i.Value) + len(i.SortKey.GetText())
	if _, ok := i.SortKey.GetKey().(*pb.SortKey_Number); ok {
		size += 8
	}
	return int64(size)
}

func sumItemSizes(items []*modelItem) (size int64) {
	for _, i := range items {
		size += i.size()
	}
	return size
}

func filterItems(items []*modelItem, predicate func(*modelItem) bool) []*modelItem {
	return slices.DeleteFunc(slices.Clone(items), func(i *modelItem) bool { return !predicate(i) })
}

func (m *model) listSpaceItems(op *peerv1.Op, now int64) []*modelItem {
	return filterItems(m.items, func(i *modelItem) bool { return i.space == op.Space() && i.ExpiresAtMs > now })
}

// listStructureItems returns a queue's items in order of delivery.
func (m *model) listStructureItems(op *peerv1.Op, now int64) []*modelItem {
	items := filterItems(m.listSpaceItems(op, now), func(i *modelItem) bool { return i.id == structureKey{op.Partition, op.Kind, op.Name} })
	slices.SortStableFunc(items, func(a, b *modelItem) int { return cmp.Compare(b.Priority, a.Priority) })
	return items
}

func (m *model) listVisibleItems(op *peerv1.Op, now int64) []*modelItem {
	return filterItems(m.listStructureItems(op, now), func(i *modelItem) bool { return i.HiddenUntilMs <= now })
}

func (m *model) listLeasedItems(op *peerv1.Op, readID string) []*modelItem {
	return filterItems(m.listStructureItems(op, m.now), func(i *modelItem) bool { return i.readID == readID && i.HiddenUntilMs > m.now })
}

func (m *model) findByKey(op *peerv1.Op, now int64) []*modelItem {
	return filterItems(m.listStructureItems(op, now), func(i *modelItem) bool { return i.Key == op.Key })
}

func (m *model) deleteItems(gone []*modelItem) {
	m.items = filterItems(m.items, func(i *modelItem) bool { return !slices.Contains(gone, i) })
}

func (m *model) applyWrite(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	if op.Client == 0 {
		return m.dispatchWrite(op, actual)
	}
	far := func(now int64) bool {
		return max(now-op.FirstAttemptMs, op.FirstAttemptMs-now) > peerv1.WriteRetention.Milliseconds()
	}
	// By a clock that has gone back the store may take a write, if its result is as if it had dropped no outcome.
	if far(m.now) && (far(m.stamp) || actual.Code == peerv1.Code_STALE) {
		return newResult(peerv1.Code_STALE)
	}
	id := modelWriteID{dedup.ID{Universe: op.Universe, Client: op.Client}, op.Sequence}
	m.floors[id.ID] = max(m.floors[id.ID], op.Floor)
	earlier := m.writes[id]
	switch {
	case op.Sequence <= m.floors[id.ID]:
		return newResult(peerv1.Code_STALE)
	case op.Verb == peerv1.Verb_ABANDON:
		if earlier != nil && earlier.verb == peerv1.Verb_TAKE {
			for _, i := range m.listLeasedItems(op, earlier.result.Key) {
				i.HiddenUntilMs = 0
			}
		}
		if earlier == nil || earlier.verb == peerv1.Verb_TAKE {
			m.writes[id] = &modelWrite{result: newResult(peerv1.Code_ABANDONED)}
		}
		return newResult(peerv1.Code_OK)
	case earlier != nil:
		return earlier.result
	}
	result := m.dispatchWrite(op, actual)
	if result.Code < 16 && (op.Verb != peerv1.Verb_TAKE || op.WaitMs == 0 || len(result.Items) > 0) {
		m.writes[id] = &modelWrite{op.Verb, result}
	}
	return result
}

func (m *model) dispatchWrite(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	space, result := m.spaces[op.Space()], new(peerv1.Result)
	switch op.Verb {
	case peerv1.Verb_SET:
		return m.applySet(op, actual)
	case peerv1.Verb_ADD:
		return m.applyAdd(op, actual)
	case peerv1.Verb_TAKE:
		return m.applyTake(op, actual)
	case peerv1.Verb_INCREMENT, peerv1.Verb_LOCK, peerv1.Verb_RENEW, peerv1.Verb_UNLOCK, peerv1.Verb_CANCEL, peerv1.Verb_EXTEND:
		return m.applyExtraWrite(op, actual)
	case peerv1.Verb_REMOVE:
		old := m.findByKey(op, m.now)
		if c := op.Condition; len(old) > 0 && c != nil && c.Version != nil && *c.Version != old[0].Version {
			return newResult(peerv1.Code_VERSION_MISMATCH)
		}
		m.deleteItems(old)
	case peerv1.Verb_DISCARD:
		m.deleteItems(m.listLeasedItems(op, op.Key))
	case peerv1.Verb_GRANT:
		if op.Generation > space.granted {
			space.granted, space.allowance = op.Generation, op.AllowanceBytes
		}
	case peerv1.Verb_RECALL:
		if op.Generation >= space.granted {
			space.granted, space.allowance = op.Generation, 0
		}
		result.Bytes = sumItemSizes(m.listSpaceItems(op, m.now))
	case peerv1.Verb_FLUSH:
		if op.Generation > space.flushed {
			space.flushed = op.Generation
			m.deleteItems(m.listSpaceItems(op, m.now))
		}
	}
	m.spaces[op.Space()] = space
	return result
}

func (m *model) newItem(op *peerv1.Op) *modelItem {
	return &modelItem{
		Item:  &pb.Item{Key: op.Key, Value: op.Value, SortKey: op.SortKey, Priority: normalizeZero(op.Priority), ExpiresAtMs: m.now + op.TtlMs},
		space: op.Space(),
		id:    structureKey{op.Partition, op.Kind, op.Name},
	}
}

func (m *model) applySet(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	old, item := m.findByKey(op, m.now), m.newItem(op)
	var version uint64
	if len(old) > 0 {
		version, item.Value = old[0].Version, cmp.Or(op.Value, old[0].Value)
		if op.Merge.GetKeepDeadline() {
			item.ExpiresAtMs = old[0].ExpiresAtMs
		}
		if op.Merge.GetKeepSortKey() {
			item.SortKey = old[0].SortKey
		}
	}
	conflict := op.Condition != nil && op.Condition.Version != nil && *op.Condition.Version != version
	switch {
	case op.Condition.GetMustExist() && len(old) == 0:
		return newResult(peerv1.Code_NOT_FOUND)
	case conflict && *op.Condition.Version == 0:
		return newResult(peerv1.Code_EXISTS)
	case conflict:
		return newResult(peerv1.Code_VERSION_MISMATCH)
	case item.Value == "":
		return newResult(peerv1.Code_NO_VALUE)
	}
	if rejection := m.storeItem(op, item, old); rejection != nil {
		return rejection
	}
	item.Version = requireUnusedID(m, actual.Version)
	result := &peerv1.Result{Found: len(old) > 0, Version: item.Version, ExpiresAtMs: item.ExpiresAtMs}
	if op.Merge != nil {
		result.Items = []*pb.Item{proto.CloneOf(item.Item)}
	}
	return result
}

func (m *model) storeItem(op *peerv1.Op, item *modelItem, old []*modelItem) (rejection *peerv1.Result) {
	peers, used := m.listStructureItems(op, m.now), sumItemSizes(m.listSpaceItems(op, m.now))
	growth, capped := item.size()-sumItemSizes(old), op.Kind != pb.Kind_HASH_MAP
	switch {
	case item.ExpiresAtMs == m.now || growth <= 0:
	case capped && op.MaxItems > 0 && len(old) == 0 && int64(len(peers)) >= op.MaxItems:
		return newResult(peerv1.Code_TOO_MANY_ITEMS)
	case capped && op.MaxBytes > 0 && sumItemSizes(peers)+growth > op.MaxBytes:
		return newResult(peerv1.Code_STRUCTURE_FULL)
	case used+growth > m.spaces[op.Space()].allowance:
		return &peerv1.Result{Code: peerv1.Code_NO_ALLOWANCE, Bytes: used, GrowthBytes: growth}
	}
	m.deleteItems(old)
	m.items = append(m.items, item)
	return nil
}

func (m *model) applyAdd(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	item := m.newItem(op)
	if rejection := m.storeItem(op, item, nil); rejection != nil {
		return rejection
	}
	item.Key = requireUnusedID(m, actual.Key)
	return &peerv1.Result{Key: item.Key, ExpiresAtMs: item.ExpiresAtMs}
}

func (m *model) applyTake(op *peerv1.Op, actual *peerv1.Result) *peerv1.Result {
	visible := m.listVisibleItems(op, m.now)
	if len(visible) == 0 || op.AllOrNothing && len(visible) < int(op.Count) {
		return newResult(peerv1.Code_OK)
	}
	result := &peerv1.Result{Key: requireUnusedID(m, actual.Key), Items: buildPage(visible, op.Count, m.now).Items}
	for _, i := range visible[:len(result.Items)] {
		i.readID, i.HiddenUntilMs = result.Key, m.now+op.TtlMs
	}
	return result
}
