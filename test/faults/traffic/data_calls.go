package traffic

import (
	"cmp"
	"context"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

func newDataCall(object model.Object, in model.Input, id *pb.WriteId) *pb.DataCall {
	call := newStandardCall(object.Name, in)
	if object.Kind == model.OrderedStore {
		call = newOrderedCall(object.Name, in)
	}
	if id != nil {
		if m, request := method.UnwrapData(call); m.HasWriteID() {
			*m.WriteIDField(request) = id
		}
	}
	return call
}

func newStandardCall(store string, in model.Input) *pb.DataCall {
	var version string
	if in.IfID != nil {
		version = *in.IfID
	}
	call := &pb.DataCall{}
	switch in.Verb {
	case model.Get:
		call.Request = &pb.DataCall_Get{Get: &pb.GetEntryRequest{Universe: Universe, Store: store, Key: in.Key}}
	case model.Set:
		call.Request = &pb.DataCall_Set{Set: &pb.SetEntryRequest{
			Universe: Universe, Store: store, Key: in.Key, Value: in.Value, IfVersion: version, MustNotExist: in.IfID != nil && version == "",
		}}
	case model.Increment:
		call.Request = &pb.DataCall_Increment{Increment: &pb.IncrementEntryRequest{Universe: Universe, Store: store, Key: in.Key, Delta: in.Delta}}
	case model.Remove:
		call.Request = &pb.DataCall_Remove{Remove: &pb.RemoveEntryRequest{Universe: Universe, Store: store, Key: in.Key, IfVersion: version}}
	case model.Size:
		call.Request = &pb.DataCall_ListKeys{ListKeys: &pb.ListEntriesRequest{Universe: Universe, Store: store, ExcludeDeleted: true}}
	}
	return call
}

func newOrderedCall(store string, in model.Input) *pb.DataCall {
	call := &pb.DataCall{}
	switch in.Verb {
	case model.Get:
		call.Request = &pb.DataCall_OrderedGet{OrderedGet: &pb.GetOrderedRequest{Universe: Universe, Store: store, Key: in.Key}}
	case model.Set:
		call.Request = &pb.DataCall_OrderedSet{OrderedSet: &pb.SetOrderedRequest{
			Universe: Universe, Store: store, Key: in.Key, Value: int64(in.Rank), IfVersion: in.IfVersion,
		}}
	case model.Increment:
		call.Request = &pb.DataCall_OrderedIncrement{OrderedIncrement: &pb.IncrementOrderedRequest{Universe: Universe, Store: store, Key: in.Key, Delta: in.Delta}}
	case model.Remove:
		call.Request = &pb.DataCall_OrderedRemove{OrderedRemove: &pb.RemoveOrderedRequest{Universe: Universe, Store: store, Key: in.Key}}
	case model.Range:
		list := &pb.ListOrderedRequest{Universe: Universe, Store: store, Descending: in.Descending, Count: int32(cmp.Or(in.Count, maxItems))}
		if in.Page != nil {
			list.PageToken = in.Page.Token
		}
		call.Request = &pb.DataCall_OrderedList{OrderedList: list}
	}
	return call
}

func convertDataReply(in model.Input, reply *pb.DataReply) model.Output {
	standard, ordered, page := reply.GetEntry().GetEntry(), reply.GetOrdered().GetEntry(), reply.GetOrderedPage()
	out := model.Output{
		ID:      cmp.Or(standard.GetVersion(), reply.GetEntry().GetTombstoneVersion()),
		Version: ordered.GetVersion(), Size: len(reply.GetEntries().GetEntries()), PageToken: page.GetNextPageToken(),
	}
	if in.Verb == model.Set {
		return out
	}
	if standard != nil {
		out.Items = []model.Item{{Value: standard.Value}}
	}
	for _, e := range append(page.GetEntries(), ordered) {
		if e != nil {
			out.Items = append(out.Items, model.Item{Key: e.Key, Rank: float64(e.Value), Version: e.Version})
		}
	}
	return out
}

// SetUnrecorded sets a key on the group with groupIndex, through a Go client. It is not part of any history.
func (t *Traffic) SetUnrecorded(ctx context.Context, groupIndex int, key, value string) error {
	p, kind := t.placement.Load(), model.HashMap
	if isDurableGroup(p, groupIndex) {
		kind = model.DataStore
	}
	object := model.Object{Kind: kind, Name: FindName(p, groupIndex, Universe, protoKinds[kind], "unrecorded", key)}
	_, err := t.cfg.Clients[0].Do(ctx, newCall(object, model.Input{Verb: model.Set, Key: key, Value: value}, nil))
	return err
}
