package traffic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

// restSender sends each request once, to one node's HTTP port.
type restSender struct {
	client          *http.Client
	baseURL, apiKey string
}

// restResponse has the fields of every response body, and of the items and errors in one.
type restResponse struct {
	ID, Etag, Token, Owner   string
	Value, Data              json.RawMessage
	NumericSortKey, Priority float64
	ExpireTime               time.Time

	Items, OrderedDataStoreEntries []restResponse
	ReadID, NextPageToken          string

	Results []struct {
		Found bool
		Item  *restResponse
		Error *restResponse
	}

	Message string
	Details []struct {
		Reason, Cause  string
		OutcomeUnknown bool
	}
}

func (s restSender) sendRequest(ctx context.Context, r request) []result {
	kind, in := r.object.Kind, r.inputs[0]
	response, failure := s.roundTrip(ctx, newRESTRequest(r.object, r.inputs))
	isNotFound := failure.GetStatus() == pb.Status_NoItemFound || failure.GetStatus() == pb.Status_KeyNotFound
	switch {
	case isNotFound && (in.Verb == model.Get || in.Verb == model.Read || in.Verb == model.Remove):
		return []result{{output: model.Output{REST: true}}}
	case failure != nil:
		return slices.Repeat([]result{{model.Output{REST: true}, failure}}, len(r.inputs))
	case len(r.inputs) == 1:
		return []result{{output: response.toOutput(kind, in.Verb)}}
	case len(response.Results) != len(r.inputs):
		failure = pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "the response has %d results, expected %d", len(response.Results), len(r.inputs))
		return slices.Repeat([]result{{err: failure}}, len(r.inputs))
	}
	results := make([]result, len(r.inputs))
	for i, keyResult := range response.Results {
		switch results[i].output.REST = true; {
		case keyResult.Error != nil:
			results[i].err = keyResult.Error.toError()
		case in.Verb == model.Set && keyResult.Item != nil:
			item := keyResult.Item.toItem(kind)
			results[i].output.Version, results[i].output.ExpiresAtMs = item.Version, item.ExpiresAtMs
		case keyResult.Item != nil:
			results[i].output.Items = []model.Item{keyResult.Item.toItem(kind)}
		}
	}
	return results
}

func (s restSender) roundTrip(ctx context.Context, r restRequest) (response restResponse, _ *pb.Error) {
	var body []byte
	if r.body != nil {
		body, _ = json.Marshal(r.body) // A restBody always encodes.
	}
	request, err := http.NewRequestWithContext(ctx, r.method, fmt.Sprintf("%s/cloud/v2/universes/%d%s", s.baseURL, Universe, r.path), bytes.NewReader(body))
	if err != nil {
		return response, pb.Invalidf("%v", err)
	}
	request.Header.Set(pb.KeyHeader, s.apiKey)
	httpResponse, err := s.client.Do(request)
	if err != nil {
		return response, newConnectionError(err)
	}
	defer httpResponse.Body.Close()
	if body, err = io.ReadAll(httpResponse.Body); err != nil {
		return response, newConnectionError(err)
	}
	if len(body) > 0 {
		err = json.Unmarshal(body, &response)
	}
	switch {
	case err == nil && httpResponse.StatusCode == http.StatusOK:
		return response, nil
	case err == nil && len(response.Details) > 0:
		return response, response.toError()
	default:
		return response, pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "%s %s returned %s: %s", r.method, r.path, httpResponse.Status, body)
	}
}

func (r restResponse) toError() *pb.Error {
	failure := &pb.Error{Status: pb.Status_InternalError, Message: r.Message}
	for _, detail := range r.Details {
		failure.Status, failure.Cause = pb.Status(pb.Status_value[detail.Reason]), pb.Cause(pb.Cause_value[detail.Cause])
		failure.OutcomeUnknown = detail.OutcomeUnknown
	}
	if r.Message == "Entry already exists." { // Open Cloud's data stores report this conflict as a bad argument.
		failure.Status = pb.Status_DataUpdateConflict
	}
	return failure
}

func (r restResponse) toOutput(kind model.Kind, verb model.Verb) model.Output {
	out := model.Output{REST: true}
	switch verb {
	case model.Remove, model.Release, model.Discard:
		out.Existed = kind.IsDurable()
	case model.Add:
		out.ExpiresAtMs = r.ExpireTime.UnixMilli()
	case model.Range, model.Read:
		out.ReadID, out.PageToken = r.ReadID, r.NextPageToken
		for _, item := range slices.Concat(r.Items, r.OrderedDataStoreEntries) {
			out.Items = append(out.Items, item.toItem(kind))
		}
	default:
		out.Items = []model.Item{r.toItem(kind)}
		if out.Version = out.Items[0].Version; kind == model.DataStore {
			out.ID = r.Etag
		}
	}
	return out
}

func (r restResponse) toItem(kind model.Kind) model.Item {
	switch kind {
	case model.DataStore:
		return model.Item{Value: string(r.Value)}
	case model.OrderedStore:
		rank, _ := strconv.ParseFloat(string(r.Value), 64) // The model rejects a wrong rank.
		return model.Item{Key: r.ID, Rank: rank}
	case model.Queue:
		return model.Item{Value: string(r.Data), Rank: r.Priority, ExpiresAtMs: r.ExpireTime.UnixMilli()}
	}
	version, _ := strconv.ParseUint(cmp.Or(r.Token, r.Etag), 10, 64) // The model rejects version 0.
	return model.Item{
		Key: r.ID, Value: cmp.Or(r.Owner, strings.Trim(string(r.Value), `"`)), Rank: r.NumericSortKey,
		Version: version, ExpiresAtMs: r.ExpireTime.UnixMilli(),
	}
}
