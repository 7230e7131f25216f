package traffic

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/playshard/playshard/test/faults/model"
)

// restRequest is a request of the Open Cloud API. Its path is relative to the universe.
type restRequest struct {
	method, path string
	body         any
}

// restBody has the fields of every request body.
type restBody struct {
	ID             string      `json:"id,omitzero"`
	Value          json.Number `json:"value,omitzero"`
	Data           json.Number `json:"data,omitzero"`
	InitialValue   json.Number `json:"initialValue,omitzero"`
	Amount         int64       `json:"amount,omitzero"`
	TTL            string      `json:"ttl,omitzero"`
	NumericSortKey *float64    `json:"numericSortKey,omitzero"`
	Priority       float64     `json:"priority,omitzero"`
	Etag           string      `json:"etag,omitzero"`
	Owner          string      `json:"owner,omitzero"`
	Token          string      `json:"token,omitzero"`
	ReadID         string      `json:"readId,omitzero"`
	Keys           []string    `json:"keys,omitzero"`
	Items          []restBody  `json:"items,omitzero"`
}

var restCollections = map[model.Kind]string{
	model.HashMap: "/memory-store/hash-maps/%s/items", model.Lock: "/memory-store/hash-maps/%s/items",
	model.SortedMap: "/memory-store/sorted-maps/%s/items", model.Queue: "/memory-store/queues/%s/items",
	model.DataStore: "/data-stores/%s/entries", model.OrderedStore: "/ordered-data-stores/%s/scopes/global/entries",
}

// hasRESTRoute reports whether the REST API can express a verb.
func hasRESTRoute(verb model.Verb) bool { return verb != model.Size }

func newRESTRequest(object model.Object, inputs []model.Input) restRequest {
	collection, in := fmt.Sprintf(restCollections[object.Kind], object.Name), inputs[0]
	if len(inputs) > 1 {
		return newRESTBatch(object.Kind, collection, inputs)
	}
	item, byID := collection+"/"+in.Key, "?id="+in.Key
	switch in.Verb {
	case model.Set:
		if in.IfVersion != nil && *in.IfVersion == 0 || in.IfID != nil && *in.IfID == "" {
			body := newRESTItemBody(object.Kind, in)
			body.Etag = ""
			return restRequest{http.MethodPost, collection + byID, body}
		}
		return restRequest{http.MethodPatch, item + "?allowMissing=true", newRESTItemBody(object.Kind, in)}
	case model.Remove:
		return restRequest{http.MethodDelete, item + "?etag=" + formatCondition(in), nil}
	case model.Increment:
		if object.Kind.IsDurable() {
			return restRequest{http.MethodPost, item + ":increment", restBody{Amount: in.Delta}}
		}
		body := restBody{Amount: in.Delta, InitialValue: json.Number(in.Value)}
		if in.TTLMs != 0 {
			body.TTL = formatSeconds(in.TTLMs)
		}
		return restRequest{http.MethodPost, collection + ":increment" + byID, body}
	case model.Range:
		query := url.Values{"maxPageSize": {strconv.Itoa(cmp.Or(in.Count, maxItems))}}
		if in.Descending {
			query.Set("orderBy", "value desc")
		}
		if in.Page != nil {
			query.Set("pageToken", in.Page.Token)
		}
		return restRequest{http.MethodGet, collection + "?" + query.Encode(), nil}
	case model.Add:
		return restRequest{http.MethodPost, collection, restBody{Data: json.Number(in.Value), Priority: in.Rank, TTL: formatSeconds(getTTLMs(in))}}
	case model.Read:
		const format = "%s:read?count=%d&allOrNothing=%t&invisibilityWindow=%s&waitTimeout=%s"
		return restRequest{http.MethodGet, fmt.Sprintf(format, collection, in.Count, in.AllOrNothing, formatSeconds(getTTLMs(in)), formatSeconds(in.WaitMs)), nil}
	case model.Discard:
		return restRequest{http.MethodPost, collection + ":discard", restBody{ReadID: in.ReadID}}
	case model.Acquire:
		return restRequest{http.MethodPost, collection + ":lock" + byID, restBody{Owner: in.Value, TTL: formatSeconds(in.TTLMs)}}
	case model.Renew:
		return restRequest{http.MethodPost, collection + ":renewLock" + byID, restBody{Token: formatCondition(in), TTL: formatSeconds(in.TTLMs)}}
	case model.Release:
		return restRequest{http.MethodPost, collection + ":unlock" + byID, restBody{Token: formatCondition(in)}}
	default:
		return restRequest{http.MethodGet, item, nil}
	}
}

func newRESTBatch(kind model.Kind, collection string, inputs []model.Input) restRequest {
	var get, set restBody
	for _, in := range inputs {
		item := newRESTItemBody(kind, in)
		item.ID = in.Key
		get.Keys, set.Items = append(get.Keys, in.Key), append(set.Items, item)
	}
	if inputs[0].Verb == model.Get {
		return restRequest{http.MethodPost, collection + ":multiGet", get}
	}
	return restRequest{http.MethodPost, collection + ":multiSet", set}
}

func newRESTItemBody(kind model.Kind, in model.Input) restBody {
	body := restBody{Value: json.Number(in.Value), Etag: formatCondition(in)}
	switch kind {
	case model.OrderedStore:
		body.Value = json.Number(strconv.Itoa(int(in.Rank)))
	case model.SortedMap:
		body.NumericSortKey = &in.Rank
	}
	if !kind.IsDurable() {
		body.TTL = formatSeconds(getTTLMs(in))
	}
	return body
}

// formatCondition returns the input's IfVersion or IfID as an etag, or "" if it has neither.
func formatCondition(in model.Input) string {
	switch {
	case in.IfID != nil:
		return *in.IfID
	case in.IfVersion != nil:
		return strconv.FormatUint(*in.IfVersion, 10)
	default:
		return ""
	}
}

func formatSeconds(ms int64) string { return fmt.Sprintf("%d.%03ds", ms/1000, ms%1000) }
