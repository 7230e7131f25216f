package test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// unaryStore calls one node through unary gRPC, and fails the test on any error.
type unaryStore struct {
	pb.MemoryStoreClient
	t *testing.T
}

func newUnaryStore(t *testing.T, c *clustertest.Cluster, node int) unaryStore {
	return unaryStore{pb.NewMemoryStoreClient(c.Conn(node)), t}
}

func newNumberSortKey(n float64) *pb.SortKey { return &pb.SortKey{Key: &pb.SortKey_Number{Number: n}} }
func newTextSortKey(s string) *pb.SortKey    { return &pb.SortKey{Key: &pb.SortKey_Text{Text: s}} }

// addToQueue adds to the queue "q".
func (s unaryStore) addToQueue(values ...string) {
	for _, value := range values {
		_, err := s.QueueAdd(s.t.Context(), &pb.AddRequest{Universe: 1, Name: "q", Value: value})
		require.NoError(s.t, err)
	}
}

func (s unaryStore) getVisibleSize(queue string) int64 {
	size, err := s.QueueSize(s.t.Context(), &pb.SizeRequest{Universe: 1, Name: queue, ExcludeInvisible: true})
	require.NoError(s.t, err)
	return size.Size
}

func getPageKeys(page *pb.Page) (keys []string) {
	for _, item := range page.Items {
		keys = append(keys, item.Key)
	}
	return keys
}

func requireRejection(t *testing.T, err error, status pb.Status, message string) {
	t.Helper()
	require.Error(t, err)
	rejection := pb.ErrorFrom(err)
	require.Equal(t, status, rejection.Status, rejection.Message)
	require.Contains(t, rejection.Message, message)
}

func TestSortedMapBoundsAndCosts(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	s := newUnaryStore(t, c, 0)
	for key, sortKey := range map[string]*pb.SortKey{
		"fox": newNumberSortKey(-2), "ant": newNumberSortKey(7), "eel": newNumberSortKey(7), "cat": newNumberSortKey(10),
		"dog": newTextSortKey("10"), "gnu": newTextSortKey("9"), "bee": nil, "hen": nil,
	} {
		set, err := s.SortedMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: "zoo", Key: key, Value: "1", SortKey: sortKey})
		require.NoError(t, err)
		require.EqualValues(t, 1, set.Units)
	}
	for expected, r := range map[string]*pb.RangeRequest{
		"hen bee gnu": {Count: 3, Descending: true},
		"cat dog gnu": {Count: 3, Lower: &pb.Bound{SortKey: newNumberSortKey(7)}},
		"eel cat":     {Count: 2, Lower: &pb.Bound{SortKey: newNumberSortKey(7), Key: new("ant")}},
		"eel ant fox": {Count: 9, Descending: true, Upper: &pb.Bound{SortKey: newNumberSortKey(10)}},
		"hen":         {Count: 9, Lower: &pb.Bound{Key: new("bee")}},
		"fox":         {Count: 1, Lower: &pb.Bound{}, Upper: &pb.Bound{}},
		"":            {Count: 9, Lower: &pb.Bound{SortKey: newNumberSortKey(9)}, Upper: &pb.Bound{SortKey: newNumberSortKey(8)}},
	} {
		r.Universe, r.Name = 1, "zoo"
		for node := range c.Nodes {
			page, err := newUnaryStore(t, c, node).SortedMapRange(t.Context(), r)
			require.NoError(t, err)
			require.Equal(t, expected, strings.Join(getPageKeys(page), " "))
			require.EqualValues(t, max(1, len(page.Items)), page.Units)
		}
	}
}

func TestHashMapListingSeesEachKeyOnceWhileTheyAreRemoved(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	s := newUnaryStore(t, c, 1)
	list := &pb.ListRequest{Universe: 1, Name: "m", Count: 200}
	page, err := s.HashMapList(t.Context(), list)
	require.NoError(t, err)
	require.EqualValues(t, 512, page.Units, "an empty map costs its partitions")
	require.Empty(t, page.NextPageToken)

	var expected, got []string
	for i := range 150 {
		expected = append(expected, fmt.Sprint("k", i))
		_, err := s.HashMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: "m", Key: expected[i], Value: "1"})
		require.NoError(t, err)
	}
	page, err = s.HashMapList(t.Context(), list)
	require.NoError(t, err)
	require.EqualValues(t, 512+150, page.Units)

	for list.Count = 7; ; list.PageToken = page.NextPageToken {
		page, err = s.HashMapList(t.Context(), list)
		require.NoError(t, err)
		for _, key := range getPageKeys(page) {
			got = append(got, key)
			_, err := s.HashMapRemove(t.Context(), &pb.RemoveRequest{Universe: 1, Name: "m", Key: key})
			require.NoError(t, err)
		}
		if page.NextPageToken == "" {
			break
		}
		require.Len(t, page.Items, 7)
	}
	require.ElementsMatch(t, expected, got)

	list.Name = "other"
	_, err = s.HashMapList(t.Context(), list)
	requireRejection(t, err, pb.Status_InvalidRequest, "page token")
}

func TestUpdateAttemptIsChargedOnce(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	reader, writer := newUnaryStore(t, c, 0), newUnaryStore(t, c, 1)
	get := &pb.GetRequest{Universe: 1, Name: "m", Key: "k", ForUpdate: true}
	commit := &pb.SetRequest{Universe: 1, Name: "m", Key: "k", Value: "1", IfVersion: new(uint64(0)), Update: pb.SetRequest_COMMIT}

	read, err := reader.SortedMapGet(t.Context(), get)
	require.NoError(t, err)
	require.EqualValues(t, 1, read.Units)
	read, err = reader.HashMapGet(t.Context(), get)
	require.NoError(t, err)
	require.EqualValues(t, 2, read.Units)
	written, err := writer.HashMapSet(t.Context(), commit)
	require.NoError(t, err)
	require.Zero(t, written.Units)

	_, err = writer.HashMapSet(t.Context(), commit)
	requireRejection(t, err, pb.Status_DataUpdateConflict, "already exists")
	require.EqualValues(t, 1, pb.ErrorFrom(err).Units, "a commit that no read has paid for is a plain write")
}

func TestBadArgumentsNameTheFieldAndChangeNothing(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000})
	s := newUnaryStore(t, c, 0)
	long := strings.Repeat("é", 129)
	for _, row := range []struct {
		spoil   func(*pb.SetRequest)
		status  pb.Status
		message string
	}{
		{func(r *pb.SetRequest) { r.Universe = 0 }, pb.Status_InvalidRequest, "universe must be a positive"},
		{func(r *pb.SetRequest) { r.Universe = 2 }, pb.Status_UnpublishedPlace, "universe 2 does not exist"},
		{func(r *pb.SetRequest) { r.Scope = 2 }, pb.Status_InvalidRequest, "scope"},
		{func(r *pb.SetRequest) { r.Name = " " }, pb.Status_InvalidRequest, "name must have 1 to 128"},
		{func(r *pb.SetRequest) { r.Name = long }, pb.Status_InvalidRequest, "name has 129 characters; the limit is 128"},
		{func(r *pb.SetRequest) { r.Key = long }, pb.Status_InvalidRequest, "key has 129 characters"},
		{func(r *pb.SetRequest) { r.Key = "a\nb" }, pb.Status_InvalidRequest, "U+000A"},
		{func(r *pb.SetRequest) { r.SortKey = newTextSortKey(long) }, pb.Status_InvalidRequest, "sort_key has 129"},
		{func(r *pb.SetRequest) { r.SortKey = newNumberSortKey(math.NaN()) }, pb.Status_InvalidRequest, "finite"},
		{func(r *pb.SetRequest) { r.Value = "null" }, pb.Status_InvalidRequest, "null"},
		{func(r *pb.SetRequest) { r.Value, r.Merge = "", true }, pb.Status_InvalidRequest, "value is required"},
		{func(r *pb.SetRequest) { r.Value = strings.Repeat("1", 32769) }, pb.Status_ItemValueSizeTooLarge, "32768"},
		{func(r *pb.SetRequest) { r.TtlMs = new(int64(-1)) }, pb.Status_InvalidExpirationTime, "0 to 3888000"},
		{func(r *pb.SetRequest) { r.TtlMs = new(int64(3_888_000_001)) }, pb.Status_InvalidExpirationTime, "0 to 3888000"},
		{func(r *pb.SetRequest) { r.WriteId = &pb.WriteId{} }, pb.Status_InvalidRequest, "write_id.client"},
	} {
		r := &pb.SetRequest{Universe: 1, Name: "m", Key: "k", Value: "1"}
		row.spoil(r)
		_, err := s.SortedMapSet(t.Context(), r)
		requireRejection(t, err, row.status, row.message)
		require.Zero(t, pb.ErrorFrom(err).Units)
	}
	structures, err := pb.NewBrowserClient(c.Conn(0)).ListStructures(t.Context(), &pb.ListStructuresRequest{Universe: 1, Count: 9})
	require.NoError(t, err)
	require.Empty(t, structures.Structures)

	_, err = s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 101})
	requireRejection(t, err, pb.Status_InvalidRequest, "count must be 1 to 100")
	_, err = s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: -2})
	requireRejection(t, err, pb.Status_InvalidRequest, "wait timeout")
	_, err = s.QueueRemove(t.Context(), &pb.DiscardRequest{Universe: 1, Name: "q"})
	requireRejection(t, err, pb.Status_InvalidRequest, "read id")
	_, err = s.HashMapList(t.Context(), &pb.ListRequest{Universe: 1, Name: "m", Count: 201})
	requireRejection(t, err, pb.Status_InvalidRequest, "count must be 1 to 200")
}

func TestStructureLimitsRejectOnlyGrowth(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{
		Nodes: 1, Users: 1000, FrozenClock: true,
		Overrides: &pb.Limits{StructureItems: new(int64(2)), StructureBytes: new(int64(10))},
	})
	s := newUnaryStore(t, c, 0)
	set := func(key, value string) error {
		_, err := s.SortedMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: "m", Key: key, Value: value, TtlMs: new(int64(1000))})
		return err
	}
	require.NoError(t, set("a", "1"))
	require.NoError(t, set("b", "1234567"))
	requireRejection(t, set("c", "1"), pb.Status_DataStructureItemsOverLimit, `sorted map "m"`)
	require.EqualValues(t, 1, pb.ErrorFrom(set("c", "1")).Units)
	requireRejection(t, set("a", "12"), pb.Status_DataStructureMemoryOverLimit, "10 bytes")
	require.NoError(t, set("a", "2"))
	c.Advance(time.Second)
	require.NoError(t, set("c", "123456789"))

	s.addToQueue("1", "2")
	_, err := s.QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "q", Value: "3"})
	requireRejection(t, err, pb.Status_DataStructureItemsOverLimit, `queue "q"`)
}

func TestRetriedWriteAppliesOnceThroughAnyNode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	id := &pb.WriteId{Client: 7, Sequence: 1, FirstAttemptMs: c.Now().UnixMilli()}
	ids := map[string]bool{}
	for node := range c.Nodes {
		added, err := newUnaryStore(t, c, node).QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "q", Value: "1", WriteId: id})
		require.NoError(t, err)
		ids[added.Id] = true
	}
	require.Len(t, ids, 1)

	s := newUnaryStore(t, c, 0)
	next := &pb.WriteId{Client: 7, Sequence: 2, Floor: 1, FirstAttemptMs: id.FirstAttemptMs}
	_, err := s.QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "q", Value: "2", WriteId: next})
	require.NoError(t, err)
	_, err = s.QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "q", Value: "1", WriteId: id})
	require.Equal(t, pb.Cause_STALE_WRITE, pb.ErrorFrom(err).Cause)
	require.EqualValues(t, 2, s.getVisibleSize("q"))
}

func TestBrowserIsFreeAndHidesNothing(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	s, browser := newUnaryStore(t, c, 0), pb.NewBrowserClient(c.Conn(2))
	s.addToQueue("1", "2", "3")
	for i := range 40 {
		_, err := s.HashMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: fmt.Sprint("m", i%2), Key: fmt.Sprintf("%02d", i), Value: "1"})
		require.NoError(t, err)
	}
	_, err := s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 1})
	require.NoError(t, err)

	var structures []string
	for r := (&pb.ListStructuresRequest{Universe: 1, Count: 1}); ; {
		page, err := browser.ListStructures(t.Context(), r)
		require.NoError(t, err)
		for _, found := range page.Structures {
			structures = append(structures, fmt.Sprint(found.Kind, " ", found.Name, " ", found.Items, " ", found.Bytes))
		}
		if r.PageToken = page.NextPageToken; r.PageToken == "" {
			break
		}
	}
	require.Equal(t, []string{"HASH_MAP m0 20 60", "HASH_MAP m1 20 60", "QUEUE q 3 3"}, structures)

	var items []string
	for r := (&pb.ListItemsRequest{Universe: 1, Kind: pb.Kind_QUEUE, Name: "q", Count: 2}); ; {
		page, err := browser.ListItems(t.Context(), r)
		require.NoError(t, err)
		require.Zero(t, page.Units)
		for _, item := range page.Items {
			items = append(items, fmt.Sprint(item.Value, " hidden:", item.HiddenUntilMs != 0))
		}
		if r.PageToken = page.NextPageToken; r.PageToken == "" {
			break
		}
	}
	require.Equal(t, []string{"1 hidden:true", "2 hidden:false", "3 hidden:false"}, items)
	require.EqualValues(t, 2, s.getVisibleSize("q"))
}
