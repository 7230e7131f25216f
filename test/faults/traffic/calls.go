package traffic

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

// Universe is where all traffic goes.
const Universe = 1

// maxItems is what one range or queue read can return, and so the most that an object may hold.
const maxItems = 100

// newCall turns a model's input into a call. id is nil unless the caller brings its own.
func newCall(object model.Object, in model.Input, id *pb.WriteId) *pb.Call {
	if object.Kind.IsDurable() {
		return &pb.Call{Request: &pb.Call_Data{Data: newDataCall(object, in, id)}}
	}
	ttlMs := getTTLMs(in)
	name, sorted := object.Name, object.Kind == model.SortedMap
	call := &pb.Call{}
	switch in.Verb {
	case model.Get:
		get := &pb.GetRequest{Universe: Universe, Name: name, Key: in.Key}
		if call.Request = (&pb.Call_HashMapGet{HashMapGet: get}); sorted {
			call.Request = &pb.Call_SortedMapGet{SortedMapGet: get}
		}
	case model.Set:
		set := &pb.SetRequest{Universe: Universe, Name: name, Key: in.Key, Value: in.Value, TtlMs: &ttlMs, IfVersion: in.IfVersion, WriteId: id}
		if call.Request = (&pb.Call_HashMapSet{HashMapSet: set}); sorted {
			set.SortKey = &pb.SortKey{Key: &pb.SortKey_Number{Number: in.Rank}}
			call.Request = &pb.Call_SortedMapSet{SortedMapSet: set}
		}
	case model.Increment:
		add := &pb.IncrementRequest{Universe: Universe, Name: name, Key: in.Key, Delta: strconv.FormatInt(in.Delta, 10), InitialValue: in.Value, WriteId: id}
		if in.TTLMs != 0 {
			add.TtlMs = &ttlMs
		}
		if call.Request = (&pb.Call_HashMapIncrement{HashMapIncrement: add}); sorted {
			call.Request = &pb.Call_SortedMapIncrement{SortedMapIncrement: add}
		}
	case model.Acquire, model.Renew, model.Release:
		return newLockCall(&pb.LockRequest{Universe: Universe, Name: name, Key: in.Key, Owner: in.Value, TtlMs: &ttlMs, WriteId: id}, in)
	case model.Remove:
		remove := &pb.RemoveRequest{Universe: Universe, Name: name, Key: in.Key, IfVersion: in.IfVersion, WriteId: id}
		if call.Request = (&pb.Call_HashMapRemove{HashMapRemove: remove}); sorted {
			call.Request = &pb.Call_SortedMapRemove{SortedMapRemove: remove}
		}
	case model.Range:
		call.Request = &pb.Call_SortedMapRange{SortedMapRange: &pb.RangeRequest{Universe: Universe, Name: name, Count: maxItems}}
	case model.Size:
		size := &pb.SizeRequest{Universe: Universe, Name: name, ExcludeInvisible: in.OnlyVisible}
		if call.Request = (&pb.Call_QueueSize{QueueSize: size}); sorted {
			call.Request = &pb.Call_SortedMapSize{SortedMapSize: size}
		}
	case model.Add:
		call.Request = &pb.Call_QueueAdd{QueueAdd: &pb.AddRequest{
			Universe: Universe, Name: name, Value: in.Value, TtlMs: &ttlMs, Priority: in.Rank, WriteId: id,
		}}
	case model.Read:
		call.Request = &pb.Call_QueueRead{QueueRead: &pb.ReadRequest{
			Universe: Universe, Name: name, Count: int32(in.Count), AllOrNothing: in.AllOrNothing,
			WaitMs: in.WaitMs, InvisibilityMs: &ttlMs, WriteId: id,
		}}
	case model.Discard:
		call.Request = &pb.Call_QueueRemove{QueueRemove: &pb.DiscardRequest{Universe: Universe, Name: name, ReadId: in.ReadID, WriteId: id}}
	}
	return call
}

func newLockCall(lock *pb.LockRequest, in model.Input) *pb.Call {
	if in.Verb == model.Acquire {
		return &pb.Call{Request: &pb.Call_LockAcquire{LockAcquire: lock}}
	}
	if lock.Token = *in.IfVersion; in.Verb == model.Renew {
		return &pb.Call{Request: &pb.Call_LockRenew{LockRenew: lock}}
	}
	return &pb.Call{Request: &pb.Call_LockRelease{LockRelease: lock}}
}

// convertReply turns a reply into a model's output.
func convertReply(kind model.Kind, in model.Input, reply *pb.Reply) model.Output {
	if kind.IsDurable() {
		return convertDataReply(in, reply.GetData())
	}
	if lock := reply.GetLock(); lock != nil {
		holder := model.Item{Key: in.Key, Value: lock.Owner, Version: lock.Token, ExpiresAtMs: lock.ExpiresAtMs}
		return model.Output{Conflict: lock.Token == 0, Version: lock.Token, Items: []model.Item{holder}}
	}
	out := model.Output{
		Existed:     reply.GetSet().GetOverwrote(),
		Version:     reply.GetSet().GetVersion(),
		ExpiresAtMs: max(reply.GetSet().GetExpiresAtMs(), reply.GetAdd().GetExpiresAtMs()),
		ReadID:      reply.GetRead().GetReadId(),
		Size:        int(reply.GetSize().GetSize()),
	}
	items := append(reply.GetPage().GetItems(), reply.GetRead().GetItems()...)
	if item := cmp.Or(reply.GetGet().GetItem(), reply.GetSet().GetItem()); item != nil {
		items = append(items, item)
	}
	for _, item := range items {
		// A lock's item has its owner in quotes.
		converted := model.Item{Value: strings.Trim(item.Value, `"`), Rank: item.Priority, ExpiresAtMs: item.ExpiresAtMs}
		if kind != model.Queue {
			converted.Key, converted.Rank, converted.Version = item.Key, item.SortKey.GetNumber(), item.Version
		}
		out.Items = append(out.Items, converted)
	}
	return out
}

func getTTLMs(in model.Input) int64 { return cmp.Or(in.TTLMs, model.DefaultTTL.Milliseconds()) }

// newBatchCall returns a multi-get or a multi-set of inputs, which all have one verb.
func newBatchCall(object model.Object, inputs []model.Input) *pb.Call {
	get := &pb.BatchGetRequest{Universe: Universe, Name: object.Name}
	set := &pb.MultiSetRequest{Universe: Universe, Name: object.Name}
	sorted := object.Kind == model.SortedMap
	for _, in := range inputs {
		entry := &pb.MultiSetRequest_Entry{Key: in.Key, Value: in.Value, TtlMs: new(getTTLMs(in)), IfVersion: in.IfVersion}
		if sorted {
			entry.SortKey = &pb.SortKey{Key: &pb.SortKey_Number{Number: in.Rank}}
		}
		get.Keys, set.Entries = append(get.Keys, in.Key), append(set.Entries, entry)
	}
	switch isGet := inputs[0].Verb == model.Get; {
	case isGet && sorted:
		return &pb.Call{Request: &pb.Call_SortedMapMultiGet{SortedMapMultiGet: get}}
	case isGet:
		return &pb.Call{Request: &pb.Call_HashMapMultiGet{HashMapMultiGet: get}}
	case sorted:
		return &pb.Call{Request: &pb.Call_SortedMapMultiSet{SortedMapMultiSet: set}}
	default:
		return &pb.Call{Request: &pb.Call_HashMapMultiSet{HashMapMultiSet: set}}
	}
}

// convertBatchReply gives err, which is that of the whole call, to every input.
func convertBatchReply(inputs []model.Input, reply *pb.Reply, err error) []result {
	keyResults := reply.GetMulti().GetResults()
	if err == nil && len(keyResults) != len(inputs) {
		err = pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "the reply has %d results, expected %d", len(keyResults), len(inputs))
	}
	if err != nil {
		return slices.Repeat([]result{{err: err}}, len(inputs))
	}
	results := make([]result, len(inputs))
	for i, keyResult := range keyResults {
		switch item := keyResult.Item; {
		case keyResult.Error != nil:
			results[i].err = keyResult.Error
		case inputs[i].Verb == model.Set:
			results[i].output = model.Output{Existed: keyResult.Found, Version: item.GetVersion(), ExpiresAtMs: item.GetExpiresAtMs()}
		case keyResult.Found:
			results[i].output.Items = []model.Item{{
				Key: item.GetKey(), Value: item.GetValue(), Rank: item.GetSortKey().GetNumber(), Version: item.GetVersion(), ExpiresAtMs: item.GetExpiresAtMs(),
			}}
		}
	}
	return results
}
