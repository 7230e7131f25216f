package method_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestEveryUnaryMethodHasRow(t *testing.T) {
	var expected, actual []string
	for _, service := range []grpc.ServiceDesc{pb.MemoryStore_ServiceDesc, pb.DataStore_ServiceDesc} {
		for _, rpc := range service.Methods {
			expected = append(expected, "/"+service.ServiceName+"/"+rpc.MethodName)
		}
	}
	expected = slices.DeleteFunc(expected, func(name string) bool { return name == pb.MemoryStore_GetPlacement_FullMethodName })
	for _, d := range method.All() {
		actual = append(actual, d.FullName())
	}
	assert.ElementsMatch(t, expected, actual)
}

func TestRowsAgreeWithTheirMessages(t *testing.T) {
	for _, d := range method.All() {
		request := d.NewRequest()
		unwrapped, inner := method.Unwrap(d.Wrap(request))
		require.Same(t, d, unwrapped)
		require.Same(t, request, inner, d.Name)

		reply, response := d.NewReply()
		require.Same(t, response, reply.ResponseMessage(), d.Name)
		assert.Contains(t, pb.Permissions(), d.Permission, d.Name)

		if d.Family == method.MemoryStore {
			assert.Implements(t, (*method.StructureRequest)(nil), request, d.Name)
			assert.Implements(t, (*interface{ GetUnits() uint32 })(nil), response, d.Name)
			assert.Equal(t, d.Writes, d.HasWriteID(), d.Name)
		} else {
			assert.NotEqual(t, pb.DataBudget_NO_BUDGET, d.Budget, d.Name)
			assert.Equal(t, d.Writes && d.Fanout != method.AllPartitions, d.HasWriteID(), d.Name)
		}
		if d.HasWriteID() {
			id := &pb.WriteId{Client: 7}
			*d.WriteIDField(request) = id
			assert.Same(t, id, request.(interface{ GetWriteId() *pb.WriteId }).GetWriteId(), d.Name)
		}
	}
}

func TestUnwrapReturnsNilForEmptyCalls(t *testing.T) {
	for _, call := range []*pb.Call{nil, {}, {Request: &pb.Call_HashMapGet{}}, {Request: &pb.Call_Data{}}, {Request: &pb.Call_Data{Data: &pb.DataCall{}}}} {
		d, request := method.Unwrap(call)
		assert.Nil(t, d)
		assert.Nil(t, request)
	}
}

// Usage history on disk depends on these numbers: append to the lists, and change nothing in them.
func TestHistoryIDsAreStable(t *testing.T) {
	for family, names := range map[method.Family]string{
		method.MemoryStore: `HashMapGet HashMapSet HashMapUpdate HashMapRemove HashMapList HashMapBatchGet SortedMapGet SortedMapSet
			SortedMapUpdate SortedMapRemove SortedMapRange SortedMapSize QueueAdd QueueRead QueueRemove QueueSize Watch
			HashMapIncrement HashMapMultiGet HashMapMultiSet SortedMapIncrement SortedMapMultiGet SortedMapMultiSet SortedMapRank
			LockAcquire LockRenew LockRelease QueueCancel QueueExtend WatchDelivery`,
		method.DataStore: `Get Set Increment Remove RemoveVersion ListKeys ListVersions ListStores DeleteStore UndeleteStore Snapshot
			OrderedGet OrderedSet OrderedIncrement OrderedRemove OrderedBatchGet OrderedList`,
	} {
		for i, expected := range strings.Fields(names) {
			assert.Equal(t, expected, method.HistoryName(family, uint32(i+1)))
		}
		assert.Equal(t, "Unknown", method.HistoryName(family, 1000))
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	call := method.HashMapSet.Wrap(&pb.SetRequest{Key: "k"})
	reply, _ := method.HashMapSet.NewReply()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		d, request := method.Unwrap(call)
		d.WriteIDField(request)
		method.GetRoutingKey(request)
		reply.Units()
	}))
}
