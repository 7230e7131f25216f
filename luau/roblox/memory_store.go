package roblox

import (
	"math"
	"strings"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/luau/roblox/internal/datatype"
	"github.com/playshard/playshard/luau/roblox/internal/jsonvalue"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const queuePollInterval = 2 * time.Second

// memoryMap is a hash map or a sorted map.
type memoryMap struct {
	handle
	isSorted         bool
	get, set, remove *method.Descriptor
}

type memoryQueue struct {
	handle
	invisibilityMs *int64
}

var (
	hashMapClass   = binding.NewClass[*memoryMap]("Instance", "MemoryStoreHashMap")
	sortedMapClass = binding.NewClass[*memoryMap]("Instance", "MemoryStoreSortedMap")
	queueClass     = binding.NewClass[*memoryQueue]("Instance", "MemoryStoreQueue")
)

func raiseStatus(f *luau.Frame, status pb.Status, message string) {
	panic(f.NewError(luau.String(status.String() + ": " + message)))
}

// send makes a memory-store or messaging call, and raises its error. transform may be nil.
func (h handle) send(f *luau.Frame, methodName string, request *pb.Call, transform func(*pb.Reply) *pb.Call) *pb.Reply {
	reply := execute(f, game.Call{Site: getServer(f).getCallSite(f, methodName, h), Request: request}, transform)
	if err := reply.GetError(); err != nil {
		raiseStatus(f, err.Status, err.Message)
	}
	return reply
}

func encodeItemValue(f *luau.Frame, value luau.Value) string {
	text, err := jsonvalue.Encode(f, value, jsonvalue.Strict)
	if err != nil {
		raiseStatus(f, pb.Status_InvalidRequest, "the value cannot be encoded as JSON: "+err.Error())
	}
	return text
}

// getMilliseconds returns the optional argument at position, which is in seconds.
func getMilliseconds(f *luau.Frame, position int) *int64 {
	if f.Argument(position).IsNil() {
		return nil
	}
	if seconds := f.CheckNumber(position); math.Abs(seconds) < 1e12 {
		return new(int64(seconds * 1000))
	}
	return new(int64(math.MaxInt64))
}

func toSortKey(f *luau.Frame, value luau.Value) *pb.SortKey {
	if number, ok := value.AsNumber(); ok {
		return &pb.SortKey{Key: &pb.SortKey_Number{Number: number}}
	} else if text, ok := value.AsString(); ok {
		return &pb.SortKey{Key: &pb.SortKey_Text{Text: text}}
	} else if !value.IsNil() {
		raiseStatus(f, pb.Status_InvalidRequest, "the sort key is a "+value.TypeName()+", expected a number or a string")
	}
	return nil
}

func decodeItem(f *luau.Frame, item *pb.Item) (value, sortKey luau.Value) {
	if item == nil {
		return luau.Nil, luau.Nil
	}
	switch key := item.GetSortKey().GetKey().(type) {
	case *pb.SortKey_Number:
		sortKey = luau.Number(key.Number)
	case *pb.SortKey_Text:
		sortKey = luau.String(strings.Clone(key.Text))
	}
	return decodeValue(f, item.Value), sortKey
}

func decodeItems(f *luau.Frame, items []*pb.Item) luau.Value {
	return binding.NewList(f, items, func(item *pb.Item) luau.Value {
		value, sortKey := decodeItem(f, item)
		return binding.NewRecord(f, binding.Field{Name: "key", Value: luau.String(strings.Clone(item.Key))},
			binding.Field{Name: "value", Value: value}, binding.Field{Name: "sortKey", Value: sortKey})
	})
}

func (m *memoryMap) returnItem(f *luau.Frame, value, sortKey luau.Value) []luau.Value {
	if m.isSorted {
		return f.Return(value, sortKey)
	}
	return f.Return(value)
}

func (m *memoryMap) newGet(f *luau.Frame) *pb.Call {
	return m.get.Wrap(&pb.GetRequest{Universe: getUniverse(f), Name: m.name, Key: f.CheckString(2)})
}

func (m *memoryMap) newSet(f *luau.Frame, value, sortKey luau.Value) *pb.SetRequest {
	set := &pb.SetRequest{Universe: getUniverse(f), Name: m.name, Key: f.CheckString(2), Value: encodeItemValue(f, value), TtlMs: getMilliseconds(f, 4)}
	if m.isSorted {
		set.SortKey = toSortKey(f, sortKey)
	}
	return set
}

func getMapItem(f *luau.Frame, m *memoryMap) []luau.Value {
	value, sortKey := decodeItem(f, m.send(f, "GetAsync", m.newGet(f), nil).GetGet().GetItem())
	return m.returnItem(f, value, sortKey)
}

func setMapItem(f *luau.Frame, m *memoryMap) []luau.Value {
	return returnBoolean(f, m.send(f, "SetAsync", m.set.Wrap(m.newSet(f, f.Argument(3), f.Argument(5))), nil).GetSet().GetOverwrote())
}

func removeMapItem(f *luau.Frame, m *memoryMap) []luau.Value {
	m.send(f, "RemoveAsync", m.remove.Wrap(&pb.RemoveRequest{Universe: getUniverse(f), Name: m.name, Key: f.CheckString(2)}), nil)
	return nil
}

func updateMapItem(f *luau.Frame, m *memoryMap) []luau.Value {
	f.CheckType(3, luau.TypeFunction)
	var written *pb.Item
	m.send(f, "UpdateAsync", m.newGet(f), func(read *pb.Reply) *pb.Call {
		value, sortKey := decodeItem(f, read.GetGet().GetItem())
		results, err := callTransform(f, value, sortKey)
		if written = nil; err != nil {
			raiseStatus(f, pb.Status_TransformCallbackFailed, err.Error())
		} else if results[0].IsNil() {
			return nil
		}
		set := m.newSet(f, results[0], results[1])
		written = &pb.Item{Value: set.Value, SortKey: set.SortKey}
		return m.set.Wrap(set)
	})
	value, sortKey := decodeItem(f, written)
	return m.returnItem(f, value, sortKey)
}

func listMapItems(f *luau.Frame, m *memoryMap) []luau.Value {
	count := int32(f.CheckInt(2))
	return returnPages(f, "ListItemsAsync", "", func(f *luau.Frame, methodName, token string) (luau.Value, string) {
		request := &pb.ListRequest{Universe: getUniverse(f), Name: m.name, Count: count, PageToken: token, EnginePage: true}
		page := m.send(f, methodName, method.HashMapList.Wrap(request), nil).GetPage()
		return decodeItems(f, page.GetItems()), strings.Clone(page.GetNextPageToken())
	})
}

func checkBound(f *luau.Frame, position int) *pb.Bound {
	if f.Argument(position).IsNil() {
		return nil
	}
	fields := f.CheckTable(position)
	bound := &pb.Bound{SortKey: toSortKey(f, fields.GetField("sortKey"))}
	if key := fields.GetField("key"); !key.IsNil() {
		bound.Key = new(key.String())
	}
	return bound
}

func getMapRange(f *luau.Frame, m *memoryMap) []luau.Value {
	request := &pb.RangeRequest{
		Universe: getUniverse(f), Name: m.name, Descending: datatype.CheckEnum(f, 2, "SortDirection") == 1, Count: int32(f.CheckInt(3)),
		Lower: checkBound(f, 4), Upper: checkBound(f, 5),
	}
	return f.Return(decodeItems(f, m.send(f, "GetRangeAsync", method.SortedMapRange.Wrap(request), nil).GetPage().GetItems()))
}

func (h handle) getSize(f *luau.Frame, descriptor *method.Descriptor, excludeInvisible bool) []luau.Value {
	request := &pb.SizeRequest{Universe: getUniverse(f), Name: h.name, ExcludeInvisible: excludeInvisible}
	return f.Return(luau.Number(float64(h.send(f, "GetSizeAsync", descriptor.Wrap(request), nil).GetSize().GetSize())))
}

func addQueueItem(f *luau.Frame, q *memoryQueue) []luau.Value {
	q.send(f, "AddAsync", method.QueueAdd.Wrap(&pb.AddRequest{
		Universe: getUniverse(f), Name: q.name, Value: encodeItemValue(f, f.Argument(2)), TtlMs: getMilliseconds(f, 3), Priority: f.OptionalNumber(4, 0),
	}), nil)
	return nil
}

func readQueue(f *luau.Frame, q *memoryQueue) []luau.Value {
	s, waitTimeout := getServer(f), f.OptionalNumber(4, -1)
	if waitTimeout < 0 && waitTimeout != -1 {
		raiseStatus(f, pb.Status_InvalidRequest, "waitTimeout is "+f.Argument(4).String()+", expected -1 or at least 0")
	}
	for attemptTime, deadline := s.game.Now(), s.game.Now()+toDuration(waitTimeout); ; {
		read := q.send(f, "ReadAsync", method.QueueRead.Wrap(&pb.ReadRequest{
			Universe: getUniverse(f), Name: q.name, Count: int32(f.CheckInt(2)), AllOrNothing: f.Argument(3).IsTruthy(), InvisibilityMs: q.invisibilityMs,
		}), nil).GetRead()
		if len(read.GetItems()) > 0 {
			values := binding.NewList(f, read.Items, func(item *pb.Item) luau.Value { return decodeValue(f, item.Value) })
			return f.Return(values, luau.String(strings.Clone(read.ReadId)))
		}
		if attemptTime = max(attemptTime+queuePollInterval, s.game.Now()); waitTimeout != -1 && attemptTime > deadline {
			if deadline > s.game.Now() {
				s.sleep(f, deadline-s.game.Now())
			}
			return f.Return(binding.NewRecord(f), luau.Nil)
		}
		s.sleep(f, attemptTime-s.game.Now())
	}
}

func init() {
	hashMapClass.Define(binding.Members[*memoryMap]{Methods: map[string]binding.Method[*memoryMap]{
		"GetAsync": getMapItem, "SetAsync": setMapItem, "UpdateAsync": updateMapItem, "RemoveAsync": removeMapItem, "ListItemsAsync": listMapItems,
	}})
	sortedMapClass.Define(binding.Members[*memoryMap]{Methods: map[string]binding.Method[*memoryMap]{
		"GetAsync": getMapItem, "SetAsync": setMapItem, "UpdateAsync": updateMapItem, "RemoveAsync": removeMapItem, "GetRangeAsync": getMapRange,
		"GetSizeAsync": func(f *luau.Frame, m *memoryMap) []luau.Value { return m.getSize(f, method.SortedMapSize, false) },
	}})
	queueClass.Define(binding.Members[*memoryQueue]{Methods: map[string]binding.Method[*memoryQueue]{
		"AddAsync": addQueueItem, "ReadAsync": readQueue,
		"GetSizeAsync": func(f *luau.Frame, q *memoryQueue) []luau.Value {
			return q.getSize(f, method.QueueSize, f.Argument(2).IsTruthy())
		},
		"RemoveAsync": func(f *luau.Frame, q *memoryQueue) []luau.Value {
			q.send(f, "RemoveAsync", method.QueueRemove.Wrap(&pb.DiscardRequest{Universe: getUniverse(f), Name: q.name, ReadId: f.CheckString(2)}), nil)
			return nil
		},
	}})
	defineClass("MemoryStoreService", class{isComplete: true, methods: methods{
		"GetHashMap": func(f *luau.Frame, _ *instance) []luau.Value {
			return hashMapClass.Return(f, &memoryMap{newHandle(f, f.CheckString(2)), false, method.HashMapGet, method.HashMapSet, method.HashMapRemove})
		},
		"GetSortedMap": func(f *luau.Frame, _ *instance) []luau.Value {
			return sortedMapClass.Return(f, &memoryMap{newHandle(f, f.CheckString(2)), true, method.SortedMapGet, method.SortedMapSet, method.SortedMapRemove})
		},
		"GetQueue": func(f *luau.Frame, _ *instance) []luau.Value {
			return queueClass.Return(f, &memoryQueue{newHandle(f, f.CheckString(2)), getMilliseconds(f, 3)})
		},
	}})
}
