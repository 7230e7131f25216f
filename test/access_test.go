package test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/opencloud"
	"github.com/playshard/playshard/test/testutil"
)

// accessRow lists the permissions that a request requires. Add one for each new route, RPC or kind of call.
type accessRow struct {
	// name is a REST method and path, an RPC's full name, or a field of Call.
	name string
	// request is the body, in JSON. The tests add the universe and the scope.
	request string
	// dataMarker is in the response if the request reaches the items of accessSeed, and is not otherwise.
	dataMarker  string
	permissions []pb.Permission
}

func listPermissions(p ...pb.Permission) []pb.Permission { return p }

// adminPermission stands for being an admin key, which no permission gives.
const adminPermission pb.Permission = "admin"

const (
	accessGet  = `{"name": "n", "key": "k"}`
	accessSet  = `{"name": "n", "key": "k", "value": "2"}`
	accessPage = `{"name": "n", "count": 1}`
)

// accessCalls are tried both on the stream and through the unary method of the same name.
var accessCalls = []accessRow{
	{"hash_map_get", accessGet, "secret", listPermissions(pb.PermitHashMapRead)},
	{"hash_map_get", `{"name": "n", "key": "k", "forUpdate": true}`, "secret", listPermissions(pb.PermitHashMapRead, pb.PermitHashMapWrite)},
	{"hash_map_list", accessPage, "secret", listPermissions(pb.PermitHashMapRead)},
	{"hash_map_batch_get", `{"name": "n", "keys": ["k"]}`, "secret", listPermissions(pb.PermitHashMapRead)},
	{"hash_map_set", accessSet, "", listPermissions(pb.PermitHashMapWrite)},
	{"hash_map_remove", accessGet, "", listPermissions(pb.PermitHashMapWrite)},
	{"hash_map_increment", `{"name": "n", "key": "count", "delta": "1"}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"hash_map_multi_get", `{"name": "n", "keys": ["k"]}`, "secret", listPermissions(pb.PermitHashMapRead)},
	{"hash_map_multi_set", `{"name": "n", "entries": [{"key": "k", "value": "2"}]}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"lock_acquire", accessGet, "", listPermissions(pb.PermitHashMapWrite)},
	{"lock_renew", `{"name": "n", "key": "k", "token": 1}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"lock_release", `{"name": "n", "key": "k", "token": 1}`, "", listPermissions(pb.PermitHashMapWrite)},

	{"sorted_map_get", accessGet, "secret", listPermissions(pb.PermitSortedMapRead)},
	{"sorted_map_get", `{"name": "n", "key": "k", "forUpdate": true}`, "secret", listPermissions(pb.PermitSortedMapRead, pb.PermitSortedMapWrite)},
	{"sorted_map_range", accessPage, "secret", listPermissions(pb.PermitSortedMapRead)},
	{"sorted_map_size", `{"name": "n"}`, `"size"`, listPermissions(pb.PermitSortedMapRead)},
	{"sorted_map_set", accessSet, "", listPermissions(pb.PermitSortedMapWrite)},
	{"sorted_map_remove", accessGet, "", listPermissions(pb.PermitSortedMapWrite)},
	{"sorted_map_increment", `{"name": "n", "key": "count", "delta": "1"}`, "", listPermissions(pb.PermitSortedMapWrite)},
	{"sorted_map_multi_get", `{"name": "n", "keys": ["k"]}`, "secret", listPermissions(pb.PermitSortedMapRead)},
	{"sorted_map_multi_set", `{"name": "n", "entries": [{"key": "k", "value": "2"}]}`, "", listPermissions(pb.PermitSortedMapWrite)},
	{"sorted_map_rank", accessGet, "secret", listPermissions(pb.PermitSortedMapRead)},

	{"queue_add", `{"name": "n", "value": "2"}`, "", listPermissions(pb.PermitQueueAdd)},
	{"queue_read", accessPage, "secret", listPermissions(pb.PermitQueueDequeue)},
	{"queue_size", `{"name": "n"}`, `"size"`, listPermissions(pb.PermitQueueDequeue)},
	{"queue_remove", `{"name": "n", "readId": "$read"}`, "", listPermissions(pb.PermitQueueDiscard)},
	{"queue_cancel", `{"name": "n", "id": "unknown"}`, "", listPermissions(pb.PermitQueueDiscard)},
	{"queue_extend", `{"name": "n", "readId": "$read"}`, "", listPermissions(pb.PermitQueueDequeue)},
	{"queue_abandon", `{"name": "n", "writeId": {"client": 7, "sequence": 1, "firstAttemptMs": $now}}`, "", listPermissions(pb.PermitQueueDequeue)},
}

var accessRPCs = []accessRow{
	{"playshard.v1.MemoryStore.GetPlacement", `{}`, "", nil},
	{"playshard.v1.Browser.ListStructures", `{"count": 9}`, `"structures"`, listPermissions(pb.PermitBrowse)},
	{"playshard.v1.Browser.ListItems", accessPage, "secret", listPermissions(pb.PermitBrowse)},
	{"playshard.v1.Watcher.Watch", accessGet, "", listPermissions(pb.PermitHashMapRead)},
	{"playshard.v1.Watcher.Watch", `{"name": "n", "kind": "SORTED_MAP"}`, "", listPermissions(pb.PermitSortedMapRead)},
	{"playshard.v1.Watcher.Watch", `{"name": "n", "kind": "QUEUE"}`, "", listPermissions(pb.PermitQueueDequeue)},
	{"playshard.v1.Messaging.Publish", `{"topic": "n", "message": "2"}`, "", listPermissions(pb.PermitPublish)},
	{"playshard.v1.Messaging.Subscribe", `{"topic": "n"}`, "", listPermissions(pb.PermitSubscribe)},
	{"playshard.v1.Control.GetUniverse", `{}`, "", listPermissions(pb.PermitUniverseRead)},
	{"playshard.v1.Control.GetCosts", `{}`, "", listPermissions(pb.PermitUniverseRead)},
	{"playshard.v1.Control.ReportPlayers", `{"server": "s", "players": 1}`, "", listPermissions(pb.PermitReportPlayers)},
	{"playshard.v1.Control.Flush", `{}`, "", listPermissions(pb.PermitFlush)},
	{"playshard.v1.Control.GetOperation", `{"id": "$operation"}`, `"id"`, listPermissions(pb.PermitFlush)},
	{"playshard.v1.Control.CreateUniverse", `{"universe": 9}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.UpdateUniverse", `{"universe": 9, "users": 1}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.PurgeVersions", `{"universe": 9}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.DeleteUniverse", `{"universe": 9}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.ListUniverses", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.CreateKey", `{"key": {"name": "new", "admin": true}}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.ListKeys", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.RevokeKey", `{"id": "unknown"}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.GetClusterStatus", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.DrainNode", `{"node": "unknown"}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.UndrainNode", `{"node": "unknown"}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.RemoveNode", `{"node": "unknown"}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.Recover", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.MovePartition", `{"group": "unknown"}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Control.SetBalancer", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Admin.Check", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Admin.Backup", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Admin.AbandonRestore", `{}`, "", listPermissions(adminPermission)},
	{"playshard.v1.Admin.Restore", `{}`, "", listPermissions(adminPermission)},
}

// unauthenticatedServices take no key, and hold nothing of any universe.
var unauthenticatedServices = []string{"grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection"}

// accessRoutes have paths that follow /cloud/v2/universes/{universe}, except for that of messaging v1. accessDataRoutes
// has those of data stores.
var accessRoutes = []accessRow{
	{"GET /memory-store/hash-maps/{name}/items", "", `"k"`, listPermissions(pb.PermitHashMapRead)},
	{"GET /memory-store/hash-maps/{name}/items/{id}", "", "secret", listPermissions(pb.PermitHashMapRead)},
	{"POST /memory-store/hash-maps/{name}/items:batchGet", `{"keys": ["k"]}`, "secret", listPermissions(pb.PermitHashMapRead)},
	{"POST /memory-store/hash-maps/{name}/items", `{"id": "k", "value": 2}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"PATCH /memory-store/hash-maps/{name}/items/{id}", `{"value": 2}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"DELETE /memory-store/hash-maps/{name}/items/{id}", "", "", listPermissions(pb.PermitHashMapWrite)},
	{"POST /memory-store/hash-maps/{name}/items:increment", `{"id": "count", "amount": 1}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"POST /memory-store/hash-maps/{name}/items:multiGet", `{"keys": ["k"]}`, "secret", listPermissions(pb.PermitHashMapRead)},
	{"POST /memory-store/hash-maps/{name}/items:multiSet", `{"items": [{"id": "k", "value": 2}]}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"POST /memory-store/hash-maps/{name}/items:lock", `{"id": "k"}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"POST /memory-store/hash-maps/{name}/items:renewLock", `{"id": "k", "token": "1"}`, "", listPermissions(pb.PermitHashMapWrite)},
	{"POST /memory-store/hash-maps/{name}/items:unlock", `{"id": "k", "token": "1"}`, "", listPermissions(pb.PermitHashMapWrite)},

	{"GET /memory-store/sorted-maps/{name}/items", "", "secret", listPermissions(pb.PermitSortedMapRead)},
	{"GET /memory-store/sorted-maps/{name}/items/{id}", "", "secret", listPermissions(pb.PermitSortedMapRead)},
	{"POST /memory-store/sorted-maps/{name}/items", `{"id": "k", "value": 2}`, "", listPermissions(pb.PermitSortedMapWrite)},
	{"PATCH /memory-store/sorted-maps/{name}/items/{id}", `{"value": 2}`, "", listPermissions(pb.PermitSortedMapWrite)},
	{"DELETE /memory-store/sorted-maps/{name}/items/{id}", "", "", listPermissions(pb.PermitSortedMapWrite)},
	{"POST /memory-store/sorted-maps/{name}/items:increment", `{"id": "count", "amount": 1}`, "", listPermissions(pb.PermitSortedMapWrite)},
	{"POST /memory-store/sorted-maps/{name}/items:multiGet", `{"keys": ["k"]}`, "secret", listPermissions(pb.PermitSortedMapRead)},
	{"POST /memory-store/sorted-maps/{name}/items:multiSet", `{"items": [{"id": "k", "value": 2}]}`, "", listPermissions(pb.PermitSortedMapWrite)},
	{"GET /memory-store/sorted-maps/{name}/items:rank", "", "secret", listPermissions(pb.PermitSortedMapRead)},
	{"GET /memory-store/sorted-maps/{name}/items:size", "", `"size":1`, listPermissions(pb.PermitSortedMapRead)},

	{"POST /memory-store/queues/{name}/items", `{"data": 2}`, "", listPermissions(pb.PermitQueueAdd)},
	{"POST /memory-store/queues/{name}/items:add", `{"data": 2}`, "", listPermissions(pb.PermitQueueAdd)},
	{"GET /memory-store/queues/{name}/items:read", "", "secret", listPermissions(pb.PermitQueueDequeue)},
	{"GET /memory-store/queues/{name}/items:size", "", `"size":4`, listPermissions(pb.PermitQueueDequeue)},
	{"POST /memory-store/queues/{name}/items:abandon", `{"readKey": "unknown"}`, "", listPermissions(pb.PermitQueueDequeue)},
	{"POST /memory-store/queues/{name}/items:cancel", `{"id": "unknown"}`, "", listPermissions(pb.PermitQueueDiscard)},
	{"POST /memory-store/queues/{name}/items:extend", `{"readId": "$read"}`, "", listPermissions(pb.PermitQueueDequeue)},
	{"POST /memory-store/queues/{name}/items:discard", `{"readId": "$read"}`, "", listPermissions(pb.PermitQueueDiscard)},

	{"GET /memory-store/hash-maps/{name}/items:watch", "", "", listPermissions(pb.PermitHashMapRead)},
	{"GET /memory-store/sorted-maps/{name}/items:watch", "", "", listPermissions(pb.PermitSortedMapRead)},
	{"GET /memory-store/queues/{name}/items:watch", "", "", listPermissions(pb.PermitQueueDequeue)},

	{"POST :publishMessage", `{"topic": "n", "message": "m"}`, "", listPermissions(pb.PermitPublish)},
	{"POST /messaging-service/v1/universes/{universe}/topics/{name}", `{"message": "m"}`, "", listPermissions(pb.PermitPublish)},
	{"GET /topics/{name}:subscribe", "", "", listPermissions(pb.PermitSubscribe)},

	{"POST /memory-store:flush", "", "", listPermissions(pb.PermitFlush)},
	{"GET /memory-store/operations/{id}", "", `"done"`, listPermissions(pb.PermitFlush)},
	{"PUT /game-servers/{id}", `{"players": 1}`, "", listPermissions(pb.PermitReportPlayers)},
}

func TestAccessTablesAreComplete(t *testing.T) {
	listNames := func(rows []accessRow) (out []string) {
		for _, row := range rows {
			out = append(out, row.name)
		}
		return slices.Compact(out)
	}

	var routes []string
	for _, route := range opencloud.Routes() {
		routes = append(routes, route.Method+" "+strings.TrimPrefix(route.Pattern, "/cloud/v2/universes/{universe}"))
	}
	require.ElementsMatch(t, routes, append(listNames(accessRoutes), listNames(listDataAccessRoutes())...))

	var calls []string
	for fields, i := getCallFields(), 0; i < fields.Len(); i++ {
		calls = append(calls, string(fields.Get(i).Name()))
	}
	// The package datastores has the table of data-store calls, on the stream and through DataStore.
	calls = slices.DeleteFunc(calls, func(call string) bool { return call == "data" })
	require.ElementsMatch(t, calls, listNames(accessCalls))

	covered := append(listNames(accessRPCs), "playshard.v1.MemoryStore.Stream")
	for _, call := range calls {
		covered = append(covered, getUnaryMethodName(call))
	}
	for _, method := range pb.DataStore_ServiceDesc.Methods {
		covered = append(covered, pb.DataStore_ServiceDesc.ServiceName+"."+method.MethodName)
	}
	for _, method := range pb.Dev_ServiceDesc.Methods { // TestDevControlNeedsAdminKeyAndDevNode covers each.
		covered = append(covered, pb.Dev_ServiceDesc.ServiceName+"."+method.MethodName)
	}
	require.ElementsMatch(t, listServedRPCs(t), covered)
}

// listServedRPCs lists, by gRPC reflection, the methods on the public port of a running node.
func listServedRPCs(t *testing.T) (listNames []string) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := grpc_reflection_v1.NewServerReflectionClient(c.Conn(0)).ServerReflectionInfo(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{},
	}))
	listed, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range listed.GetListServicesResponse().GetService() {
		if slices.Contains(unauthenticatedServices, service.Name) {
			continue
		}
		methods := findDescriptor(t, service.Name).(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			listNames = append(listNames, string(methods.Get(i).FullName()))
		}
	}
	return listNames
}

func TestAccessIsDenied(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	const quota = 30
	fixture := newAccessFixture(t, c, &pb.Limits{RequestQuotaUnits: new(int64(quota))})
	universe, before := fixture.universe, fixture.listSeededItems()
	createFullKey := func(key *pb.ApiKey) *pb.CreateKeyResponse { return createAPIKey(t, c, key, pb.Permissions()...) }

	revoked := createFullKey(&pb.ApiKey{Admin: true})
	revokeAPIKey(t, c, revoked)
	badKeys := map[string]string{
		"no":        "",
		"unknown":   c.APIKey + "x",
		"revoked":   revoked.Secret,
		"expired":   createFullKey(&pb.ApiKey{Admin: true, ExpiresAtMs: c.Now().Add(time.Minute).UnixMilli()}).Secret,
		"misplaced": createFullKey(&pb.ApiKey{Admin: true, Cidrs: []string{"127.0.0.2/32", "192.0.2.0/24"}}).Secret,
	}
	lacking := map[pb.Permission]string{adminPermission: createFullKey(&pb.ApiKey{AllUniverses: true}).Secret}
	for i, p := range pb.Permissions() {
		lacking[p] = createAPIKey(t, c, &pb.ApiKey{AllUniverses: true}, slices.Delete(pb.Permissions(), i, i+1)...).Secret
	}
	otherUniverse := createFullKey(&pb.ApiKey{Universes: []int64{1}}).Secret
	c.Advance(2 * time.Minute) // Past the expiry, and past the units that seeding spent.

	for _, endpoint := range listAccessEndpoints() {
		requireDenied := func(cause pb.Cause, why, key string, universe int64) {
			for _, scope := range []pb.Scope{pb.Scope_LIVE, pb.Scope_TEST} {
				_, err := fixture.callEndpoint(endpoint, key, universe, scope)
				require.Equal(t, "AccessDenied "+cause.String(), fmt.Sprint(err.GetStatus(), " ", err.GetCause()), "%s, with %s: %v", endpoint, why, err)
				require.Zero(t, err.Units)
			}
		}
		for why, key := range badKeys {
			requireDenied(pb.Cause_BAD_KEY, why+" key", key, universe)
		}
		for _, p := range endpoint.permissions {
			requireDenied(pb.Cause_NOT_PERMITTED, "all but "+string(p), lacking[p], universe)
			requireDenied(pb.Cause_NOT_PERMITTED, "another universe's key", otherUniverse, universe)
			requireDenied(pb.Cause_NOT_PERMITTED, "a universe that does not exist", otherUniverse, 404)
		}
	}
	require.Equal(t, before, fixture.listSeededItems())
	require.Equal(t, quota, spendRemainingUnits(fixture.restAPI), "a denied call costs nothing")

	fixture.key = otherUniverse
	response := fixture.requireError("403 PERMISSION_DENIED", restAdd+"?scope=neither", "not JSON")
	require.Equal(t, "0, 0;w=60", response.header.Get("x-ratelimit-limit"), "a universe's quota tells how many users it has")
}

// The denials above prove something only if the same requests pass with just what they need.
func TestAccessIsGranted(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	fixture := newAccessFixture(t, c, nil)
	for _, endpoint := range listAccessEndpoints() {
		key := &pb.ApiKey{
			Admin: slices.Contains(endpoint.permissions, adminPermission), Cidrs: []string{"192.0.2.0/24", "127.0.0.1/32"},
			ExpiresAtMs: c.Now().UnixMilli() + 1,
		}
		needs := endpoint.permissions
		if !key.Admin {
			key.Universes = []int64{fixture.universe}
		}
		if needs == nil { // Any key will do.
			needs = listPermissions(pb.PermitReportPlayers)
		}
		response, err := fixture.callEndpoint(endpoint, createAPIKey(t, c, key, needs...).Secret, fixture.universe, pb.Scope_LIVE)
		requireAuthorized(t, endpoint, err)
		require.Contains(t, response, endpoint.dataMarker, endpoint.String())
	}
}

func TestAccessIsLimitedToUniverseAndScope(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	fixture := newAccessFixture(t, c, nil)
	// At their default cost, the endpoints' hash-map listings would use up the TEST scope's quota.
	_, err := pb.NewControlClient(c.Conn(0)).UpdateUniverse(t.Context(),
		&pb.UpdateUniverseRequest{Universe: fixture.universe, Overrides: &pb.Limits{ListPartitions: new(int64(64))}})
	require.NoError(t, err)
	before := fixture.listSeededItems()
	for universe, scope := range map[int64]pb.Scope{fixture.universe: pb.Scope_TEST, 1: pb.Scope_LIVE} {
		for _, endpoint := range listAccessEndpoints() {
			if slices.Contains(endpoint.permissions, adminPermission) {
				continue
			}
			response, err := fixture.callEndpoint(endpoint, c.APIKey, universe, scope)
			requireAuthorized(t, endpoint, err)
			require.NotContains(t, response, "secret", endpoint.String())
			if endpoint.dataMarker != "" {
				require.NotContains(t, response, endpoint.dataMarker, endpoint.String())
			}
		}
		elsewhere := fixture.restAPI
		elsewhere.universe = universe
		elsewhere.flushScope(scope)
	}
	require.Equal(t, before, fixture.listSeededItems())
}

// A key that is revoked, or that expires, stops working wherever it is in use.
func TestAccessEndsOnEveryNode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	for name, end := range map[string]func(*testing.T, *pb.CreateKeyResponse){
		"revoked": func(t *testing.T, key *pb.CreateKeyResponse) { revokeAPIKey(t, c, key) },
		"expired": func(*testing.T, *pb.CreateKeyResponse) { c.Advance(10 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
			defer cancel()
			api := createRESTUniverse(t, c, nil)
			key := createAPIKey(t, c, &pb.ApiKey{AllUniverses: true, ExpiresAtMs: c.Now().Add(10 * time.Second).UnixMilli()}, pb.PermitQueueDequeue)
			api.addr, api.key = c.Nodes[findQueueLeader(t, c, api.universe)].HTTP, key.Secret
			waiting := startWaitingRESTRead(ctx, api, "?waitTimeout=600s", "")
			var checks []func()
			for node := range c.Nodes {
				checks = append(checks, startWaitingReads(ctx, t, c.ConnWithKey(node, key.Secret), api.universe))
			}

			end(t, key)
			for node, check := range checks {
				api.addr = c.Nodes[node].HTTP
				require.Equal(t, http.StatusUnauthorized, api.callRoute(restRead, "").status)
				check()
			}
			require.Equal(t, http.StatusUnauthorized, (<-waiting).status)
		})
	}
}

// startWaitingReads opens a stream with a waiting read on it, and starts a unary waiting read. It returns
// a check that both have ended because the key is no longer valid.
func startWaitingReads(ctx context.Context, t *testing.T, conn *grpc.ClientConn, universe int64) (check func()) {
	store := pb.NewMemoryStoreClient(conn)
	read := &pb.ReadRequest{Universe: universe, Name: "q", Count: 1, WaitMs: -1}
	size := &pb.Call{Id: 2, Request: &pb.Call_QueueSize{QueueSize: &pb.SizeRequest{Universe: universe, Name: "q"}}}
	unary := make(chan error, 1)
	go func() {
		_, err := store.QueueRead(ctx, read)
		unary <- err
	}()
	stream, err := store.Stream(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&pb.CallFrame{Calls: []*pb.Call{{Id: 1, Request: &pb.Call_QueueRead{QueueRead: read}}, size}}))
	frame, err := stream.Recv()
	require.NoError(t, err)
	require.NotNil(t, frame.Replies[0].GetSize())

	return func() {
		for err == nil {
			frame, err = stream.Recv()
			for _, reply := range frame.GetReplies() {
				require.Equal(t, pb.Cause_BAD_KEY, reply.GetError().GetCause())
			}
		}
		require.Equal(t, pb.Cause_BAD_KEY, pb.ErrorFrom(err).Cause, "the stream: %v", err)
		require.ErrorContains(t, <-unary, "AccessDenied")
	}
}
