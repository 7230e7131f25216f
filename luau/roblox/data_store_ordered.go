package roblox

import (
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const defaultSortedPageSize = 50

var orderedStoreClass = binding.NewClass[*dataStore]("Instance", "OrderedDataStore")

func decodeOrderedValue(reply *pb.DataReply) luau.Value {
	if entry := reply.GetOrdered().GetEntry(); entry != nil {
		return toNumber(entry.Value)
	}
	return luau.Nil
}

func (d *dataStore) newOrderedGet(f *luau.Frame) *pb.Call {
	return method.OrderedGet.Wrap(&pb.GetOrderedRequest{Universe: getUniverse(f), Store: d.name, Scope: d.scope, Key: f.CheckString(2)})
}

func (d *dataStore) newOrderedSet(f *luau.Frame, value luau.Value) *pb.Call {
	return method.OrderedSet.Wrap(&pb.SetOrderedRequest{
		Universe: getUniverse(f), Store: d.name, Scope: d.scope, Key: f.CheckString(2), Value: toInteger(f, value, pb.Status_ValueNotAllowed, "the value"),
	})
}

func updateOrderedEntry(f *luau.Frame, d *dataStore) []luau.Value {
	f.CheckType(3, luau.TypeFunction)
	var written luau.Value
	d.sendData(f, "UpdateAsync", game.Call{Request: d.newOrderedGet(f)}, func(read *pb.Reply) *pb.Call {
		results, err := callTransform(f, decodeOrderedValue(read.GetData()), luau.Nil)
		if written = results[0]; err != nil {
			panic(f.NewError(err.Value))
		} else if written.IsNil() {
			return nil
		}
		return d.newOrderedSet(f, written)
	})
	return f.Return(written)
}

func checkValueBound(f *luau.Frame, position int, name string) *int64 {
	if f.Argument(position).IsNil() {
		return nil
	}
	return new(toInteger(f, f.Argument(position), pb.Status_ValueNotAllowed, name))
}

func listSortedEntries(f *luau.Frame, d *dataStore) []luau.Value {
	isDescending, count := !f.Argument(2).IsTruthy(), int32(f.OptionalInt(3, defaultSortedPageSize))
	minValue, maxValue := checkValueBound(f, 4, "minValue"), checkValueBound(f, 5, "maxValue")
	return returnPages(f, "GetSortedAsync", "", func(f *luau.Frame, methodName, token string) (luau.Value, string) {
		page := d.requestData(f, methodName, method.OrderedList.Wrap(&pb.ListOrderedRequest{
			Universe: getUniverse(f), Store: d.name, Scope: d.scope, Descending: isDescending, Count: count, MinValue: minValue, MaxValue: maxValue, PageToken: token,
		})).GetOrderedPage()
		return binding.NewList(f, page.GetEntries(), func(entry *pb.OrderedEntry) luau.Value {
			return binding.NewRecord(f, binding.Field{Name: "key", Value: luau.String(entry.Key)}, binding.Field{Name: "value", Value: toNumber(entry.Value)})
		}), page.GetNextPageToken()
	})
}

func getOrderedBatch(f *luau.Frame, d *dataStore) []luau.Value {
	request := &pb.BatchGetOrderedRequest{Universe: getUniverse(f), Store: d.name, Scope: d.scope}
	for _, key := range f.CheckTable(2).All() {
		request.Keys = append(request.Keys, key.String())
	}
	var fields []binding.Field
	for _, entry := range d.requestData(f, "BatchGetAsync", method.OrderedBatchGet.Wrap(request)).GetOrderedPage().GetEntries() {
		fields = append(fields, binding.Field{Name: entry.Key, Value: binding.NewRecord(f, binding.Field{Name: "value", Value: toNumber(entry.Value)})})
	}
	return f.Return(binding.NewRecord(f, fields...))
}

func init() {
	orderedStoreClass.Define(binding.Members[*dataStore]{Properties: dataStoreProperties, Methods: map[string]binding.Method[*dataStore]{
		"UpdateAsync": updateOrderedEntry, "GetSortedAsync": listSortedEntries, "BatchGetAsync": getOrderedBatch,
		"GetAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			return f.Return(decodeOrderedValue(d.sendData(f, "GetAsync", game.Call{Request: d.newOrderedGet(f), SkipCache: skipsCache(f)}, nil)))
		},
		"SetAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			d.requestData(f, "SetAsync", d.newOrderedSet(f, f.Argument(3)))
			return nil
		},
		"IncrementAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			request := &pb.IncrementOrderedRequest{Universe: getUniverse(f), Store: d.name, Scope: d.scope, Key: f.CheckString(2), Delta: checkDelta(f)}
			return f.Return(decodeOrderedValue(d.requestData(f, "IncrementAsync", method.OrderedIncrement.Wrap(request))))
		},
		"RemoveAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			request := &pb.RemoveOrderedRequest{Universe: getUniverse(f), Store: d.name, Scope: d.scope, Key: f.CheckString(2)}
			return f.Return(decodeOrderedValue(d.requestData(f, "RemoveAsync", method.OrderedRemove.Wrap(request))))
		},
	}})
}
