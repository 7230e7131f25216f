package driver

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// Each call in flight takes a connection. More calls than this wait for one.
const maxConnsPerNode = 256

type restDriver struct {
	scheme   string
	addrs    []string
	apiKey   string
	client   *http.Client
	nextNode atomic.Uint64
	open     context.Context
	close    context.CancelFunc
}

// NewREST returns the REST driver for the nodes' HTTP addresses. A call to a node that is down
// fails.
func NewREST(target Target, addrs []string) Driver {
	transport := &http.Transport{MaxConnsPerHost: maxConnsPerNode, MaxIdleConnsPerHost: maxConnsPerNode}
	r := &restDriver{scheme: "http://", addrs: addrs, apiKey: target.APIKey, client: &http.Client{Transport: transport}}
	if target.TLS != nil {
		r.scheme = "https://"
		transport.DialTLSContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			return (&tls.Dialer{Config: wire.AdvertisedTLS(target.TLS, addr, target.Addrs)}).DialContext(ctx, network, addr)
		}
	}
	r.open, r.close = context.WithCancel(context.Background())
	return r
}

// restResponse has the fields that the driver needs from any response.
type restResponse struct {
	status int
	units  uint32

	ETag   string `json:"etag"`
	ReadID string `json:"readId"`
	// Results has one element for each key of a batch.
	Results []struct {
		Error *restError `json:"error"`
	} `json:"results"`
	restError
}

// restError is the body of a failed response, or the error of one key of a batch.
type restError struct {
	Code    any    `json:"code"`
	Message string `json:"message"`
	Details []struct {
		Reason, Cause, Structure, Key string
		Limit                         int64
		Partition                     *uint32
	} `json:"details"`
}

func (r *restDriver) Do(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	route, err := buildRoute(call)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.open, cancel)()
	response, err := r.sendRequest(ctx, route)
	if err != nil {
		return nil, pb.Unavailablef("%v", err)
	}
	// An absent key or an empty queue is a 404 here, and a success everywhere else.
	isAbsent := response.Code == "NOT_FOUND" && (route.method == http.MethodGet || route.method == http.MethodDelete)
	if response.status == http.StatusOK || isAbsent {
		return response.buildReply(call), nil
	}
	return nil, response.buildError(response.status, response.units)
}

func (r *restDriver) sendRequest(ctx context.Context, route route) (result restResponse, err error) {
	var body []byte
	if route.body != nil {
		if body, err = encodeBody(route.body); err != nil {
			return result, err
		}
	}
	addr := r.addrs[r.nextNode.Add(1)%uint64(len(r.addrs))]
	request, err := http.NewRequestWithContext(ctx, route.method, r.scheme+addr+route.path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set(pb.KeyHeader, r.apiKey)
	request.Header.Set("Content-Type", "application/json")
	response, err := r.client.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	units, _ := strconv.ParseUint(response.Header.Get(pb.UnitsHeader), 10, 32) // It is absent if the call cost nothing.
	result.status, result.units = response.StatusCode, uint32(units)
	if body, err = io.ReadAll(response.Body); err == nil && len(body) > 0 {
		err = json.Unmarshal(body, &result)
	}
	return result, err
}

// buildReply fills in what a load test uses: the cost, a version, a read id and the failed keys of a batch.
func (r *restResponse) buildReply(call *pb.Call) *pb.Reply {
	m, _ := method.Unwrap(call)
	reply, response := m.NewReply()
	message := response.ProtoReflect()
	if field := message.Descriptor().Fields().ByName("units"); field != nil {
		message.Set(field, protoreflect.ValueOfUint32(r.units))
	}
	switch response := response.(type) {
	case *pb.GetResponse:
		if version, err := strconv.ParseUint(r.ETag, 10, 64); err == nil {
			response.Item = &pb.Item{Version: version}
		}
	case *pb.EntryResponse:
		response.Entry = &pb.Entry{Version: r.ETag}
	case *pb.ReadResponse:
		response.ReadId = r.ReadID
	case *pb.MultiResponse:
		for _, result := range r.Results {
			if result.Error != nil {
				response.Results = append(response.Results, &pb.MultiResponse_Result{Error: result.Error.buildError(r.status, 0)})
			}
		}
	}
	return reply
}

func (r *restError) buildError(status int, units uint32) *pb.Error {
	switch {
	case status == http.StatusUnauthorized:
		return pb.Errorf(pb.Status_AccessDenied, pb.Cause_BAD_KEY, "the API key was refused")
	case len(r.Details) == 0 || pb.Status_value[r.Details[0].Reason] == 0:
		return pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "HTTP status %d: %s", status, r.Message)
	}
	d := r.Details[0]
	return &pb.Error{
		Status: pb.Status(pb.Status_value[d.Reason]), Cause: pb.Cause(pb.Cause_value[d.Cause]), Message: r.Message,
		Limit: d.Limit, Partition: d.Partition, Structure: d.Structure, Key: d.Key, Units: units,
	}
}

func (r *restDriver) Close() error {
	r.close()
	r.client.CloseIdleConnections()
	return nil
}

// encodeBody writes a request's value byte for byte. An added escape would count toward the value's size limit.
// omitempty tests the Go value, so that a value of "", [] or {} is sent.
func encodeBody(body any) ([]byte, error) {
	return jsonv2.Marshal(body, pb.MarshalOptions, json.OmitEmptyWithLegacySemantics(true))
}
