// Package datastores tests data stores on real clusters, through gRPC.
package datastores

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	partitions = 64
	day        = 24 * time.Hour
)

var epoch = time.Date(2030, time.March, 1, 8, 0, 0, 0, time.UTC)

// TestDataStores shares one cluster, whose two durable groups make every listing a merge. The
// subtests move its clock, so they run sequentially.
func TestDataStores(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{DurableGroups: 2, FrozenAt: epoch})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *clustertest.Cluster)
	}{
		{"entries", testEntries},
		{"conditions", testConditions},
		{"increments", testIncrements},
		{"values come back as sent", testValuesRoundTrip},
		{"ordered stores", testOrdered},
		{"bad input", testBadInput},
		{"key listings", testKeyListings},
		{"removed keys in listings", testRemovedKeysInListings},
		{"store listings", testStoreListings},
		{"budgets", testBudgets},
		{"budgets follow users", testBudgetsFollowUsers},
		{"key throughput", testKeyThroughput},
		{"busy partition", testBusyPartition},
		{"limits off", testLimitsOff},
		{"storage", testStorage},
		{"permissions", testPermissions},
		{"write permissions", testWritePermissions},
		{"keys for some stores", testKeysRestrictedToStores},
		{"charts and alerts", testCharts},
		{"browsing", testBrowsing},
		{"search and scopes", testSearchAndScopes},
		{"snapshots", testSnapshots},
		{"snapshots under writes", testSnapshotsUnderWrites},
		{"version retention", testVersionRetention},
		{"store deletion", testStoreDeletion},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, c) })
	}
}

// universe makes calls in a universe of its own, through the nodes round-robin.
type universe struct {
	t     *testing.T
	c     *clustertest.Cluster
	id    int64
	key   string
	nodes []int
}

var callCount atomic.Int64

// newUniverse numbers the universes of each cluster separately. The id selects the partition of every key, so it must not
// depend on the progress of a parallel test.
func newUniverse(t *testing.T, c *clustertest.Cluster, r *pb.CreateUniverseRequest) universe {
	control := pb.NewControlClient(c.Conn(0))
	existing, err := control.ListUniverses(t.Context(), &pb.ListUniversesRequest{})
	require.NoError(t, err)
	r.Universe = 100 + int64(len(existing.Universes))
	c.MustCreateUniverse(0, r)
	return universe{t: t, c: c, id: r.Universe, key: c.APIKey, nodes: []int{0, 1, 2}}
}

func newUnlimitedUniverse(t *testing.T, c *clustertest.Cluster) universe {
	return newUniverse(t, c, &pb.CreateUniverseRequest{LimitsOff: true})
}

func newLimitedUniverse(t *testing.T, c *clustertest.Cluster, overrides *pb.Limits) universe {
	return newUniverse(t, c, &pb.CreateUniverseRequest{Overrides: overrides})
}

func (u universe) updateUniverse(r *pb.UpdateUniverseRequest) {
	r.Universe = u.id
	_, err := pb.NewControlClient(u.c.Conn(0)).UpdateUniverse(u.t.Context(), r)
	require.NoError(u.t, err)
}

func (u universe) getNextNode() int { return u.nodes[int(callCount.Add(1))%len(u.nodes)] }

var requestFields = new(pb.DataCall).ProtoReflect().Descriptor().Oneofs().ByName("request")

// parseCall reads a line such as `get "key": "k"`: a field of DataCall, and that request's fields in JSON.
// The store is "s" unless the line names one.
func (u universe) parseCall(format string, args ...any) *pb.DataCall {
	u.t.Helper()
	name, fields, _ := strings.Cut(fmt.Sprintf(format, args...), " ")
	call := &pb.DataCall{}
	request := call.ProtoReflect().Mutable(requestFields.Fields().ByName(protoreflect.Name(name))).Message()
	require.NoError(u.t, protojson.Unmarshal([]byte("{"+fields+"}"), request.Interface()))
	request.Set(request.Descriptor().Fields().ByName("universe"), protoreflect.ValueOfInt64(u.id))
	if store := request.Descriptor().Fields().ByName("store"); store != nil && !strings.Contains(fields, `"store"`) {
		request.Set(store, protoreflect.ValueOfString("s"))
	}
	return call
}

// newSetCall is a set of a value that is that parseCall cannot express.
func (u universe) newSetCall(key, value string) *pb.DataCall {
	return &pb.DataCall{Request: &pb.DataCall_Set{Set: &pb.SetEntryRequest{Universe: u.id, Store: "s", Key: key, Value: value}}}
}

// sendUnary sends a call through its method of the DataStore service.
func (u universe) sendUnary(call *pb.DataCall) (*pb.DataReply, *pb.Error) {
	ctx, cancel := context.WithTimeout(u.t.Context(), testutil.Timeout)
	defer cancel()
	field := call.ProtoReflect().WhichOneof(requestFields)
	name := strings.ToUpper(field.JSONName()[:1]) + field.JSONName()[1:]
	output := pb.File_playshard_v1_data_store_proto.Services().ByName("DataStore").Methods().ByName(protoreflect.Name(name)).Output()
	reply := &pb.DataReply{}
	var response protoreflect.Message
	for fields, i := reply.ProtoReflect().Descriptor().Fields(), 0; response == nil; i++ {
		if fields.Get(i).Message() == output {
			response = reply.ProtoReflect().Mutable(fields.Get(i)).Message()
		}
	}
	request := call.ProtoReflect().Get(field).Message().Interface()
	if err := u.c.ConnWithKey(u.getNextNode(), u.key).Invoke(ctx, "/playshard.v1.DataStore/"+name, request, response.Interface()); err != nil {
		return nil, pb.ErrorFrom(err)
	}
	return reply, nil
}

func (u universe) mustSend(call *pb.DataCall) *pb.DataReply {
	u.t.Helper()
	reply, err := u.sendUnary(call)
	require.Nil(u.t, err, "%.200v: %v", call, err)
	return reply
}

func (u universe) mustCall(format string, args ...any) *pb.DataReply {
	u.t.Helper()
	return u.mustSend(u.parseCall(format, args...))
}

func (u universe) sendForError(status pb.Status, call *pb.DataCall) *pb.Error {
	u.t.Helper()
	_, err := u.sendUnary(call)
	require.Equal(u.t, status.String(), err.GetStatus().String(), "%.200v: %v", call, err)
	require.False(u.t, err.OutcomeUnknown)
	return err
}

func (u universe) callForError(status pb.Status, format string, args ...any) *pb.Error {
	u.t.Helper()
	return u.sendForError(status, u.parseCall(format, args...))
}

func (u universe) requireSendFails(status pb.Status, call *pb.DataCall) {
	u.t.Helper()
	_ = u.sendForError(status, call)
}

func (u universe) requireCallFails(status pb.Status, format string, args ...any) {
	u.t.Helper()
	u.requireSendFails(status, u.parseCall(format, args...))
}

func (u universe) callForEntry(format string, args ...any) *pb.Entry {
	u.t.Helper()
	return u.mustCall(format, args...).GetEntry().GetEntry()
}

func (u universe) setValue(key, value string) (version string) {
	u.t.Helper()
	return u.mustSend(u.newSetCall(key, value)).GetEntry().Entry.Version
}

// getValue returns "" for an absent key.
func (u universe) getValue(key string) string {
	u.t.Helper()
	return u.callForEntry(`get "key": %q`, key).GetValue()
}

// sendConcurrently sends n calls at once, on a stream to each node, and returns the rejections.
func (u universe) sendConcurrently(n int, call func(i int) *pb.DataCall) (rejections []*pb.Error) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), testutil.Timeout)
	defer cancel()
	pendingCounts := map[pb.MemoryStore_StreamClient]int{}
	for first, node := range u.nodes {
		frame := &pb.CallFrame{}
		for i := first; i < n; i += len(u.nodes) {
			frame.Calls = append(frame.Calls, &pb.Call{Id: uint64(i), Request: &pb.Call_Data{Data: call(i)}})
		}
		stream, err := pb.NewMemoryStoreClient(u.c.ConnWithKey(node, u.key)).Stream(ctx)
		require.NoError(u.t, err)
		require.NoError(u.t, stream.Send(frame))
		pendingCounts[stream] = len(frame.Calls)
	}
	for stream, left := range pendingCounts {
		for left > 0 {
			frame, err := stream.Recv()
			require.NoError(u.t, err)
			left -= len(frame.Replies)
			for _, reply := range frame.Replies {
				if reply.GetError() != nil {
					rejections = append(rejections, reply.GetError())
				}
			}
		}
	}
	return rejections
}

// mustCallEach makes the call that format describes for every number below n, and requires them to succeed.
func (u universe) mustCallEach(n int, format string) {
	u.t.Helper()
	require.Empty(u.t, u.sendConcurrently(n, func(i int) *pb.DataCall { return u.parseCall(format, i) }))
}

// listPages follows a listing to its end, and returns the names on each page.
func (u universe) listPages(line string) (pages [][]string) {
	u.t.Helper()
	for token, more := "", true; more; more = token != "" {
		reply := u.mustCall(`%s, "pageToken": %q`, line, token)
		page := []string{}
		for _, e := range reply.GetEntries().GetEntries() {
			page = append(page, e.Scope+"/"+e.Key)
		}
		for _, s := range reply.GetStores().GetStores() {
			page = append(page, s.Name)
		}
		for _, e := range reply.GetOrderedPage().GetEntries() {
			page = append(page, e.Key)
		}
		pages = append(pages, page)
		token = reply.GetEntries().GetNextPageToken() + reply.GetStores().GetNextPageToken() + reply.GetOrderedPage().GetNextPageToken()
	}
	return pages
}

func (u universe) listNames(line string) []string { return slices.Concat(u.listPages(line)...) }

func (u universe) getPartition(store, key string) uint32 {
	return partition.OfData(partitions, u.id, pb.Kind_DATA_STORE, store, pb.GlobalScope, key)
}

// findKeyPerGroup returns a key of a store for each durable group.
func (u universe) findKeyPerGroup(store string) (keys []string) {
	placement, err := pb.NewMemoryStoreClient(u.c.Conn(0)).GetPlacement(u.t.Context(), &pb.GetPlacementRequest{})
	require.NoError(u.t, err)
	seen := map[uint32]bool{}
	for i := range 100 {
		key := fmt.Sprint("k", i)
		if group := placement.DurablePartitionGroups[u.getPartition(store, key)-partitions]; !seen[group] {
			seen[group], keys = true, append(keys, key)
		}
	}
	require.Len(u.t, keys, 2)
	return keys
}

// newRepeatedValue returns a JSON string of the given number of bytes.
func newRepeatedValue(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }
