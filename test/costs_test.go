package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestThrottledBatchGetCostsNothing(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true, Overrides: &pb.Limits{PartitionUnits: new(int64(1))}})
	s := newUnaryStore(t, c, 0)
	byPartition := map[uint32]string{}
	var keys []string
	var extra string
	for i := 0; len(keys) < 64; i++ {
		key := fmt.Sprint(i)
		if p := partition.Of(64, 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "m", key); byPartition[p] == "" {
			byPartition[p], keys = key, append(keys, key)
		} else {
			extra = key
		}
	}
	_, err := s.HashMapBatchGet(t.Context(), &pb.BatchGetRequest{Universe: 1, Name: "m", Keys: append(keys[:64:64], extra)})
	requireRejection(t, err, pb.Status_PartitionRequestsOverLimit, "")
	require.Zero(t, pb.ErrorFrom(err).Units)

	page, err := s.HashMapBatchGet(t.Context(), &pb.BatchGetRequest{Universe: 1, Name: "m", Keys: keys})
	require.NoError(t, err, "every partition still has its one unit")
	require.EqualValues(t, 64, page.Units)
}

func TestAbandonIsFreeOnlyAfterRead(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000})
	s := newUnaryStore(t, c, 0)
	id := &pb.WriteId{Client: 7, Sequence: 1, FirstAttemptMs: c.Now().UnixMilli()}
	_, err := s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WriteId: id})
	require.NoError(t, err)
	for _, units := range []uint32{0, 1} {
		done, err := s.QueueAbandon(t.Context(), &pb.AbandonRequest{Universe: 1, Name: "q", WriteId: id})
		require.NoError(t, err)
		require.Equal(t, units, done.Units)
	}
}

func TestFullLastPageHasNoToken(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000})
	s := newUnaryStore(t, c, 0)
	for i := range 10 {
		name := fmt.Sprint("m", i)
		_, err := s.HashMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: name, Key: "k", Value: "1"})
		require.NoError(t, err)
		page, err := s.HashMapList(t.Context(), &pb.ListRequest{Universe: 1, Name: name, Count: 1})
		require.NoError(t, err)
		require.Empty(t, page.NextPageToken)
		require.Equal(t, 8*(partition.Of(64, 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, name, "k")+1)+1, page.Units)
	}
}

func TestUnreadRepliesBlockOnlyTheirOwnStream(t *testing.T) {
	const reads, items = 120, 32 // 1 MB a read.
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true})
	s := newUnaryStore(t, c, (c.LeaderOf(partition.Of(64, 1, pb.Scope_LIVE, pb.Kind_SORTED_MAP, "m", ""))+1)%3)
	for i := range items {
		_, err := s.SortedMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: "m", Key: fmt.Sprint(i), Value: strings.Repeat("1", 32<<10)})
		require.NoError(t, err)
	}
	read := &pb.RangeRequest{Universe: 1, Name: "m", Count: items}
	frame := &pb.CallFrame{}
	for id := range uint64(reads) {
		frame.Calls = append(frame.Calls, &pb.Call{Id: id, Request: &pb.Call_SortedMapRange{SortedMapRange: read}})
	}
	stream, err := s.Stream(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(frame))

	countFetchedPages := func() int64 {
		return sumClusterMetric(t, c, "playshard_request_units_total", "method")["SortedMapRange"] / items
	}
	testutil.WaitUntilTrue(t, "the stream has used its reservation", func() bool { return countFetchedPages() >= 60 })
	// These queue behind whatever the stream has had forwarded.
	for range 3 {
		_, err = s.SortedMapRange(t.Context(), read)
		require.NoError(t, err)
	}
	require.Less(t, countFetchedPages(), int64(100))

	for replyCount := 0; replyCount < reads; {
		replies, err := stream.Recv()
		require.NoError(t, err)
		replyCount += len(replies.Replies)
	}
}
