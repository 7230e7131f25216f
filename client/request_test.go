package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestBatchRoutesToLeaderOfFirstKey(t *testing.T) {
	routes := &routes{partitionGroups: []uint32{0, 1, 2, 3, 4, 5, 6, 7}}
	groupOf := func(call *pb.Call) int {
		var r request
		require.True(t, r.setCall(call))
		r.setRoute(routes)
		return r.group
	}
	for _, key := range []string{"a", "b", "c", "d"} {
		expected := groupOf(&pb.Call{Request: &pb.Call_HashMapGet{HashMapGet: &pb.GetRequest{Key: key}}})
		get := &pb.BatchGetRequest{Keys: []string{key, "z"}}
		set := &pb.MultiSetRequest{Entries: []*pb.MultiSetRequest_Entry{{Key: key}, {Key: "z"}}}
		require.Equal(t, expected, groupOf(&pb.Call{Request: &pb.Call_HashMapBatchGet{HashMapBatchGet: get}}))
		require.Equal(t, expected, groupOf(&pb.Call{Request: &pb.Call_HashMapMultiGet{HashMapMultiGet: get}}))
		require.Equal(t, expected, groupOf(&pb.Call{Request: &pb.Call_HashMapMultiSet{HashMapMultiSet: set}}))
	}
}
