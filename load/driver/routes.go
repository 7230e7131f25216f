package driver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxRESTRange is the number of items to which the REST API lowers a range.
const MaxRESTRange = 100

// route is a call in Open Cloud's terms. Its path follows that of the structure's items or entries.
type route struct {
	method, path string
	body         any
}

type itemBody struct {
	Value          json.RawMessage `json:"value,omitempty"`
	Data           json.RawMessage `json:"data,omitempty"`
	Amount         json.RawMessage `json:"amount,omitempty"`
	TTL            string          `json:"ttl,omitempty"`
	NumericSortKey *float64        `json:"numericSortKey,omitempty"`
	ETag           string          `json:"etag,omitempty"`
}

// routeBuilders has the methods that the REST driver can send.
var routeBuilders = map[*method.Descriptor]func(proto.Message) route{
	method.HashMapGet: buildGet, method.SortedMapGet: buildGet, method.DataGet: buildGet, method.OrderedGet: buildGet,
	method.HashMapRemove: buildRemove, method.SortedMapRemove: buildRemove, method.DataRemove: buildRemove, method.OrderedRemove: buildRemove,
	method.HashMapSet: buildSet, method.SortedMapSet: buildSet,
	method.HashMapList: buildList, method.SortedMapRange: buildList, method.DataListKeys: buildList, method.OrderedList: buildList,
	method.DataIncrement: buildIncrement, method.OrderedIncrement: buildIncrement,
	method.HashMapIncrement: buildItemIncrement, method.SortedMapIncrement: buildItemIncrement,
	method.HashMapBatchGet: newKeysBuilder(":batchGet"), method.HashMapMultiGet: newKeysBuilder(":multiGet"), method.SortedMapMultiGet: newKeysBuilder(":multiGet"),
	method.SortedMapSize: buildSize, method.QueueSize: buildSize,
	method.DataSet: func(request proto.Message) route {
		set := request.(*pb.SetEntryRequest)
		return buildUpsert(request, itemBody{Value: json.RawMessage(set.Value), ETag: set.IfVersion})
	},
	method.OrderedSet: func(request proto.Message) route {
		return buildUpsert(request, itemBody{Value: strconv.AppendInt(nil, request.(*pb.SetOrderedRequest).Value, 10)})
	},
	method.QueueAdd: func(request proto.Message) route {
		add := request.(*pb.AddRequest)
		return route{http.MethodPost, "", itemBody{Data: json.RawMessage(add.Value), TTL: formatTTL(add.TtlMs)}}
	},
	method.QueueRead: func(request proto.Message) route {
		return route{http.MethodGet, fmt.Sprintf(":read?count=%d", request.(*pb.ReadRequest).Count), nil}
	},
	method.QueueRemove: func(request proto.Message) route {
		return route{http.MethodPost, ":discard", map[string]string{"readId": request.(*pb.DiscardRequest).ReadId}}
	},
}

// HasRESTRoute reports whether the REST driver can send a method.
func HasRESTRoute(m *method.Descriptor) bool { return routeBuilders[m] != nil }

var collectionNames = map[pb.Kind]string{
	pb.Kind_HASH_MAP: "hash-maps", pb.Kind_SORTED_MAP: "sorted-maps", pb.Kind_QUEUE: "queues",
	pb.Kind_DATA_STORE: "data-stores", pb.Kind_ORDERED_DATA_STORE: "ordered-data-stores",
}

// buildRoute returns a route whose path is complete.
func buildRoute(call *pb.Call) (route, error) {
	m, request := method.Unwrap(call)
	if !HasRESTRoute(m) {
		return route{}, pb.Invalidf("the REST driver cannot send %v", m)
	}
	r := routeBuilders[m](request)
	if m.Family == method.DataStore {
		t := method.GetDataTarget(call.GetData())
		r.path = fmt.Sprintf("/cloud/v2/universes/%d/%s/%s/scopes/%s/entries%s", t.Universe, collectionNames[m.Kind], url.PathEscape(t.Store), url.PathEscape(t.Scope), r.path)
	} else {
		s := request.(method.StructureRequest)
		r.path = fmt.Sprintf("/cloud/v2/universes/%d/memory-store/%s/%s/items%s", s.GetUniverse(), collectionNames[m.Kind], url.PathEscape(s.GetName()), r.path)
	}
	return r, nil
}

func getKeyPath(request proto.Message) string {
	return "/" + url.PathEscape(method.GetRoutingKey(request))
}

func buildGet(request proto.Message) route { return route{http.MethodGet, getKeyPath(request), nil} }

func buildRemove(request proto.Message) route {
	return route{http.MethodDelete, getKeyPath(request), nil}
}

func buildUpsert(request proto.Message, body itemBody) route {
	return route{http.MethodPatch, getKeyPath(request) + "?allowMissing=true", body}
}

func buildIncrement(request proto.Message) route {
	return route{http.MethodPost, getKeyPath(request) + ":increment", map[string]int64{"amount": request.(interface{ GetDelta() int64 }).GetDelta()}}
}

func buildItemIncrement(request proto.Message) route {
	increment := request.(*pb.IncrementRequest)
	return route{http.MethodPost, ":increment?id=" + url.QueryEscape(increment.Key), itemBody{Amount: json.RawMessage(increment.Delta), TTL: formatTTL(increment.TtlMs)}}
}

func buildSize(proto.Message) route { return route{http.MethodGet, ":size", nil} }

func newKeysBuilder(suffix string) func(proto.Message) route {
	return func(request proto.Message) route {
		return route{http.MethodPost, suffix, map[string][]string{"keys": request.(interface{ GetKeys() []string }).GetKeys()}}
	}
}

func buildSet(request proto.Message) route {
	set := request.(*pb.SetRequest)
	body := itemBody{Value: json.RawMessage(set.Value), TTL: formatTTL(set.TtlMs)}
	if set.SortKey != nil {
		body.NumericSortKey = new(set.SortKey.GetNumber())
	}
	switch {
	case set.GetIfVersion() != 0:
		body.ETag = strconv.FormatUint(*set.IfVersion, 10)
	case set.IfVersion != nil: // The key must be absent.
		return route{http.MethodPost, "?id=" + url.QueryEscape(set.Key), body}
	}
	return buildUpsert(request, body)
}

func buildList(request proto.Message) route {
	query := fmt.Sprintf("?maxPageSize=%d", request.(interface{ GetCount() int32 }).GetCount())
	switch r := request.(type) {
	case *pb.RangeRequest:
		if r.Descending {
			query += "&orderBy=id%20desc"
		}
	case *pb.ListOrderedRequest:
		if r.Descending {
			query += "&orderBy=value%20desc"
		}
	}
	return route{http.MethodGet, query, nil}
}

func formatTTL(ms *int64) string {
	if ms == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*ms)/1000, 'f', 3, 64) + "s"
}
