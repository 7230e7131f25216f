package client

import (
	"bytes"
	"slices"
	"sync"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// The fields of pb.Reply that are decoded into a reply that has been used before, and the lists in two of them.
const (
	getField     = 4
	setField     = 5
	pageField    = 7
	multiField   = 32
	itemsField   = 2
	resultsField = 2
)

var getReplyPool = sync.Pool{New: func() any {
	r := new(struct {
		pb.Reply
		wrapper  pb.Reply_Get
		response pb.GetResponse
		item     pb.Item
	})
	r.Response, r.wrapper.Get, r.response.Item = &r.wrapper, &r.response, &r.item
	return &r.Reply
}}

var setReplyPool = sync.Pool{New: func() any {
	r := new(struct {
		pb.Reply
		wrapper  pb.Reply_Set
		response pb.SetResponse
	})
	r.Response, r.wrapper.Set = &r.wrapper, &r.response
	return &r.Reply
}}

var pageReplyPool = sync.Pool{New: func() any { return &pb.Reply{Response: &pb.Reply_Page{Page: new(pb.Page)}} }}

var multiReplyPool = sync.Pool{New: func() any { return &pb.Reply{Response: &pb.Reply_Multi{Multi: new(pb.MultiResponse)}} }}

func decodeReply(encoded []byte) (*pb.Reply, error) {
	switch wire.FindResponseField(encoded) {
	case getField:
		reply := getReplyPool.Get().(*pb.Reply)
		err := wire.Unmarshal(encoded, reply)
		if getResponse := reply.GetGet(); getResponse != nil && getResponse.Item.GetKey() == "" { // No key is empty, so no item was sent.
			getResponse.Item = nil
		}
		return reply, err
	case setField:
		reply := setReplyPool.Get().(*pb.Reply)
		return reply, reply.UnmarshalVT(encoded)
	case pageField:
		reply := pageReplyPool.Get().(*pb.Reply)
		page := reply.GetPage()
		return reply, wire.SplitMessage(encoded, pageField, reply, func(encoded []byte) error {
			return wire.SplitMessage(encoded, itemsField, page, func(encoded []byte) error { return unmarshalPageItem(encoded, page) })
		})
	case multiField:
		reply := multiReplyPool.Get().(*pb.Reply)
		return reply, unmarshalMulti(encoded, reply)
	default:
		reply := new(pb.Reply)
		return reply, wire.Unmarshal(encoded, reply)
	}
}

// unmarshalPageItem adds an item to a page. Each has its own text, so a key that is kept does not keep the page.
func unmarshalPageItem(encoded []byte, page *pb.Page) error {
	item := extendReusing(&page.Items)
	err := wire.Unmarshal(encoded, item)
	if item.SortKey.GetKey() == nil {
		item.SortKey = nil
	}
	return err
}

// unmarshalMulti decodes a batch's reply into the results that reply has had before.
func unmarshalMulti(encoded []byte, reply *pb.Reply) error {
	multi, unmarshal := reply.GetMulti(), wire.Unmarshal
	if len(encoded) <= wire.MaxSharedBytes {
		encoded, unmarshal = bytes.Clone(encoded), func(owned []byte, into wire.Decodable) error { return into.UnmarshalVTUnsafe(owned) }
	}
	return wire.SplitMessage(encoded, multiField, reply, func(encoded []byte) error {
		return wire.SplitMessage(encoded, resultsField, multi, func(encoded []byte) error {
			result := extendReusing(&multi.Results)
			err := unmarshal(encoded, result)
			if result.Item.GetKey() == "" {
				result.Item = nil
			}
			return err
		})
	})
}

// extendReusing adds an element to list and returns it. It reuses the one in the list's spare capacity, if any.
func extendReusing[T any](list *[]*T) *T {
	last := len(*list)
	if *list = slices.Grow(*list, 1)[:last+1]; (*list)[last] == nil {
		(*list)[last] = new(T)
	}
	return (*list)[last]
}

// recycleReply clears reply and returns it to its pool.
//
// Ownership: decodeReply takes a reply from a pool, and the caller of Do then owns it. A caller that keeps no
// message of the reply may recycle it once; strings stay valid. Any other reply is left to the garbage collector.
func recycleReply(reply *pb.Reply) {
	*reply = pb.Reply{Response: reply.Response}
	if getResponse := reply.GetGet(); getResponse.GetItem() != nil {
		*getResponse.Item, *getResponse = pb.Item{}, pb.GetResponse{Item: getResponse.Item}
		getReplyPool.Put(reply)
	} else if setResponse := reply.GetSet(); setResponse != nil {
		*setResponse = pb.SetResponse{}
		setReplyPool.Put(reply)
	} else if page := reply.GetPage(); page != nil {
		for _, item := range page.Items {
			if *item = (pb.Item{SortKey: item.SortKey}); item.SortKey != nil {
				*item.SortKey = pb.SortKey{}
			}
		}
		*page = pb.Page{Items: page.Items[:0]}
		pageReplyPool.Put(reply)
	} else if multi := reply.GetMulti(); multi != nil {
		for _, result := range multi.Results {
			if *result = (pb.MultiResponse_Result{Item: result.Item}); result.Item != nil {
				*result.Item = pb.Item{}
			}
		}
		*multi = pb.MultiResponse{Results: multi.Results[:0]}
		multiReplyPool.Put(reply)
	}
}
