package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/playshard/playshard/cluster/clustertest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// accessEndpoint is an accessRow and the function that sends it through one interface.
type accessEndpoint struct {
	accessRow
	send func(s *accessFixture, row accessRow, key string, in peerv1.Space) (response string, err *pb.Error)
}

func (d accessEndpoint) String() string { return d.name + " " + d.request }

// listAccessEndpoints returns every route, RPC and call kind, ordered so that reads precede writes.
func listAccessEndpoints() []accessEndpoint {
	var endpoints []accessEndpoint
	for _, row := range accessCalls {
		endpoints = append(endpoints, accessEndpoint{row, (*accessFixture).sendOnStream})
		row.name = getUnaryMethodName(row.name)
		endpoints = append(endpoints, accessEndpoint{row, (*accessFixture).sendUnary})
	}
	for _, row := range accessRPCs {
		endpoints = append(endpoints, accessEndpoint{row, (*accessFixture).sendUnary})
	}
	for _, row := range accessRoutes {
		endpoints = append(endpoints, accessEndpoint{row, (*accessFixture).sendREST})
	}
	getSortOrder := func(d accessEndpoint) int {
		if d.dataMarker == "" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(endpoints, func(a, b accessEndpoint) int { return getSortOrder(a) - getSortOrder(b) })
	return endpoints
}

func getCallFields() protoreflect.FieldDescriptors {
	return new(pb.Call).ProtoReflect().Descriptor().Oneofs().ByName("request").Fields()
}

// getUnaryMethodName turns hash_map_get into playshard.v1.MemoryStore.HashMapGet.
func getUnaryMethodName(call string) string {
	camel := getCallFields().ByName(protoreflect.Name(call)).JSONName()
	return "playshard.v1.MemoryStore." + strings.ToUpper(camel[:1]) + camel[1:]
}

func findDescriptor(t *testing.T, name string) protoreflect.Descriptor {
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	require.NoError(t, err, name)
	return descriptor
}

// createAPIKey creates a key. An admin key needs no permissions, and gets none.
func createAPIKey(t *testing.T, c *clustertest.Cluster, key *pb.ApiKey, permissions ...pb.Permission) *pb.CreateKeyResponse {
	t.Helper()
	key.Name = "test"
	for _, p := range permissions {
		if !key.Admin {
			key.Permissions = append(key.Permissions, string(p))
		}
	}
	created, err := pb.NewControlClient(c.Conn(0)).CreateKey(t.Context(), &pb.CreateKeyRequest{Key: key})
	require.NoError(t, err)
	return created
}

func revokeAPIKey(t *testing.T, c *clustertest.Cluster, key *pb.CreateKeyResponse) {
	_, err := pb.NewControlClient(c.Conn(0)).RevokeKey(t.Context(), &pb.RevokeKeyRequest{Id: key.Key.Id})
	require.NoError(t, err)
}

// requireAuthorized requires that a request passed authorization.
func requireAuthorized(t *testing.T, endpoint accessEndpoint, err *pb.Error) {
	t.Helper()
	if endpoint.name == "playshard.v1.Admin.Restore" { // Its request is not a valid backup.
		require.Equal(t, pb.Status_InvalidRequest, err.GetStatus(), "%s: %v", endpoint, err)
		return
	}
	require.Contains(t, []pb.Status{pb.Status_Success, pb.Status_NoItemFound, pb.Status_DataUpdateConflict}, err.GetStatus(), "%s: %v", endpoint, err)
}

// accessFixture is a universe whose LIVE scope holds items that denied calls must not read or change.
type accessFixture struct {
	restAPI
	c                 *clustertest.Cluster
	readID, operation string
	conns             map[string]*grpc.ClientConn // By key.
}

// newAccessFixture makes a universe with a finished flush, a read in progress, and a secret in the
// structure n of each kind.
func newAccessFixture(t *testing.T, c *clustertest.Cluster, overrides *pb.Limits) *accessFixture {
	s := &accessFixture{restAPI: createRESTUniverse(t, c, overrides), c: c, conns: map[string]*grpc.ClientConn{}}
	operation := s.mustCall("POST :flush", "").decodeJSON().Path
	s.waitForOperation(operation)
	s.operation = path.Base(operation)
	s.mustCall("POST /hash-maps/n/items?id=k", `{"value": "secret"}`)
	s.mustCall("POST /sorted-maps/n/items?id=k", `{"value": "secret"}`)
	for range 4 {
		s.mustCall("POST /queues/n/items", `{"data": "secret"}`)
	}
	s.readID = s.mustCall("GET /queues/n/items:read?invisibilityWindow=3600s", "").decodeJSON().ReadID
	return s
}

// listSeededItems returns the seeded items, with their versions and invisibility deadlines.
func (s *accessFixture) listSeededItems() (items []string) {
	for _, kind := range structureKinds {
		page, err := pb.NewBrowserClient(s.c.Conn(0)).ListItems(s.t.Context(), &pb.ListItemsRequest{Universe: s.universe, Kind: kind, Name: "n", Count: 200})
		require.NoError(s.t, err)
		require.NotEmpty(s.t, page.Items)
		items = append(items, page.String())
	}
	return items
}

func (s *accessFixture) callEndpoint(endpoint accessEndpoint, key string, universe int64, scope pb.Scope) (string, *pb.Error) {
	row := endpoint.accessRow
	row.request = strings.NewReplacer("$read", s.readID, "$operation", s.operation, "$now", fmt.Sprint(s.c.Now().UnixMilli())).Replace(row.request)
	return endpoint.send(s, row, key, peerv1.Space{Universe: universe, Scope: scope})
}

// getConn returns the connection for key. Keys are assigned to the nodes round-robin.
func (s *accessFixture) getConn(key string) *grpc.ClientConn {
	if s.conns[key] == nil {
		s.conns[key] = s.c.ConnWithKey(len(s.conns)%len(s.c.Nodes), key)
	}
	return s.conns[key]
}

// buildRequest parses row.request into m, and sets the scope and, unless the row has one, the universe from in.
func (s *accessFixture) buildRequest(m protoreflect.Message, row accessRow, in peerv1.Space) proto.Message {
	require.NoError(s.t, protojson.Unmarshal([]byte(row.request), m.Interface()), row.name)
	if field := m.Descriptor().Fields().ByName("universe"); field != nil && !m.Has(field) {
		m.Set(field, protoreflect.ValueOfInt64(in.Universe))
	}
	if field := m.Descriptor().Fields().ByName("scope"); field != nil {
		m.Set(field, protoreflect.ValueOfEnum(in.Scope.Number()))
	}
	return m.Interface()
}

// sendUnary sends one message, to a method of any shape.
func (s *accessFixture) sendUnary(row accessRow, key string, in peerv1.Space) (string, *pb.Error) {
	method := findDescriptor(s.t, row.name).(protoreflect.MethodDescriptor)
	request, response := s.buildRequest(dynamicpb.NewMessage(method.Input()), row, in), dynamicpb.NewMessage(method.Output())
	shape := &grpc.StreamDesc{ClientStreams: method.IsStreamingClient(), ServerStreams: method.IsStreamingServer()}
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	stream, err := s.getConn(key).NewStream(ctx, shape, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
	require.NoError(s.t, err)
	_, _ = stream.SendMsg(request), stream.CloseSend() // If the call was rejected, RecvMsg says why.
	endless := method.Name() == "Watch" || method.Name() == "Subscribe"
	for err = stream.RecvMsg(response); err == nil && shape.ServerStreams && !endless; {
		err = stream.RecvMsg(response)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", pb.ErrorFrom(err)
	}
	return protojson.Format(response), nil
}

func (s *accessFixture) sendOnStream(row accessRow, key string, in peerv1.Space) (string, *pb.Error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), testutil.Timeout)
	defer cancel()
	call := &pb.Call{Id: 1}
	s.buildRequest(call.ProtoReflect().Mutable(getCallFields().ByName(protoreflect.Name(row.name))).Message(), row, in)
	stream, err := pb.NewMemoryStoreClient(s.getConn(key)).Stream(ctx)
	require.NoError(s.t, err)
	_ = stream.Send(&pb.CallFrame{Calls: []*pb.Call{call}}) // If the stream was rejected, Recv says why.
	frame, err := stream.Recv()
	if err != nil {
		return "", pb.ErrorFrom(err)
	}
	reply := frame.Replies[0].ProtoReflect()
	response := reply.Get(reply.WhichOneof(reply.Descriptor().Oneofs().ByName("response")))
	return protojson.Format(response.Message().Interface()), frame.Replies[0].GetError()
}

func (s *accessFixture) sendREST(row accessRow, key string, in peerv1.Space) (string, *pb.Error) {
	api := s.restAPI
	api.key = key
	line := strings.NewReplacer(
		" /messaging-service/v1/universes/{universe}", fmt.Sprintf(" /messaging-service/v1/universes/%d", in.Universe),
		" ", fmt.Sprintf(" /cloud/v2/universes/%d", in.Universe), "operations/{id}", "operations/"+s.operation, "{name}", "n", "{id}", "k",
	).Replace(row.name)
	if line += "?scope=" + in.Scope.String(); strings.HasSuffix(row.name, ":rank") {
		line += "&id=k"
	}
	response := api.callRoute(line, row.request)
	switch response.status {
	case http.StatusOK:
		return response.text, nil
	case http.StatusUnauthorized:
		return "", &pb.Error{Status: pb.Status_AccessDenied, Cause: pb.Cause_BAD_KEY}
	}
	detail := response.decodeJSON().Details[0]
	require.Equal(s.t, detail.Reason == "AccessDenied", response.status == http.StatusForbidden)
	return "", &pb.Error{Status: pb.Status(pb.Status_value[detail.Reason]), Cause: pb.Cause(pb.Cause_value[detail.Cause]), Message: response.text}
}
