package datastores

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// newRandomValue returns a JSON string of the given number of bytes, which compresses by no more than its alphabet allows.
func newRandomValue(bytes int) string {
	var b strings.Builder
	for b.Len() < bytes {
		b.WriteString(rand.Text())
	}
	return `"` + b.String()[:bytes-2] + `"`
}

func testBudgets(t *testing.T, c *clustertest.Cluster) {
	const budget = 300
	u := newLimitedUniverse(t, c, nil)
	// The budgets are spent one after another in the same minute, so none can draw on another.
	rows := []struct {
		status pb.Status
		lines  []string
	}{
		{pb.Status_StandardReadExperienceThrottled, []string{`get "key": "k%d"`, `get "key": "k%d", "version": "v"`, `get "key": "k%d", "atMs": 1`}},
		{pb.Status_StandardWriteExperienceThrottled, []string{`set "key": "k%d", "value": "1"`, `increment "key": "k%d"`}},
		{pb.Status_StandardListExperienceThrottled, []string{`list_keys "prefix": "k%d"`, `list_versions "key": "k%d"`, `list_stores "prefix": "%d"`}},
		{pb.Status_StandardRemoveExperienceThrottled, []string{`remove "key": "k%d"`, `remove_version "key": "k%d", "version": "v"`, `undelete_store "universe": %d`}},
		{pb.Status_OrderedReadExperienceThrottled, []string{`ordered_get "store": "s%d", "key": "k"`, `ordered_batch_get "keys": ["k%d"]`}},
		{pb.Status_OrderedWriteExperienceThrottled, []string{`ordered_set "store": "s%d", "key": "k"`, `ordered_increment "key": "k%d"`}},
		{pb.Status_OrderedListExperienceThrottled, []string{`ordered_list "store": "s%d", "count": 1`}},
		{pb.Status_OrderedRemoveExperienceThrottled, []string{`ordered_remove "store": "s%d", "key": "k"`}},
	}
	for _, row := range rows {
		rejections := u.sendConcurrently(budget+20, func(i int) *pb.DataCall { return u.parseCall(row.lines[i%len(row.lines)], i) })
		require.Len(t, rejections, 20, row.status.String())
		for _, err := range rejections {
			require.Equal(t, fmt.Sprint(row.status, budget, 60_000), fmt.Sprint(err.Status, err.Limit, err.RetryAfterMs), err)
		}
	}
	snapshots := u.sendConcurrently(61, func(int) *pb.DataCall { return u.parseCall("snapshot") })
	require.Len(t, snapshots, 1)
	require.True(t, snapshots[0].Throttled())
	_, err := pb.NewMemoryStoreClient(c.Conn(0)).HashMapGet(t.Context(), &pb.GetRequest{Universe: u.id, Name: "m", Key: "k"})
	require.NoError(t, err, "memory stores have a quota of their own")

	c.Advance(time.Minute - time.Millisecond)
	for _, row := range rows {
		require.LessOrEqual(t, u.callForError(row.status, row.lines[0], 0).RetryAfterMs, int64(100))
	}
	c.Advance(time.Millisecond)
	hundred := `ordered_batch_get "keys": ["k"` + strings.Repeat(`, "k"`, 99) + `]`
	u.mustCall(`ordered_get "key": "k"`)
	u.mustCall("%s", hundred)
	u.mustCall("%s", hundred)
	u.requireCallFails(pb.Status_OrderedReadExperienceThrottled, "%s", hundred)
	require.Len(t, u.sendConcurrently(100, func(int) *pb.DataCall { return u.parseCall(`ordered_get "key": "k"`) }), 1, "rejections cost nothing")
}

func testBudgetsFollowUsers(t *testing.T, c *clustertest.Cluster) {
	u := newUniverse(t, c, &pb.CreateUniverseRequest{Users: 1, Overrides: &pb.Limits{DataBaseRequests: new(int64(0))}})
	_, err := pb.NewControlClient(c.Conn(0)).ReportPlayers(t.Context(), &pb.ReportPlayersRequest{Universe: u.id, Server: "a", Players: 1})
	require.NoError(t, err)
	u.updateUniverse(&pb.UpdateUniverseRequest{Users: new(int64(2))}) // It returns once every node has the new figures.
	for line, perUser := range map[string]int{
		`get "key": "k%d"`: 40, `increment "key": "k%d"`: 20, `list_keys "prefix": "%d"`: 2, `remove "key": "k%d"`: 40,
		`ordered_get "key": "k%d"`: 40, `ordered_set "key": "k%d"`: 20, `ordered_list "count": 1, "minValue": %d`: 2, `ordered_remove "key": "k%d"`: 40,
	} {
		require.Len(t, u.sendConcurrently(3*perUser+1, func(i int) *pb.DataCall { return u.parseCall(line, i) }), 1, line)
	}
}

func testKeyThroughput(t *testing.T, c *clustertest.Cluster) {
	u := newLimitedUniverse(t, c, &pb.Limits{DataKeyWriteBytes: new(int64(105 << 10)), DataKeyReadBytes: new(int64(302 << 10))})
	u.setValue("k", newRepeatedValue(100))
	u.setValue("k", newRepeatedValue(2100))
	u.mustCall(`remove "key": "k"`)
	u.requireSendFails(pb.Status_KeyThrottled, u.newSetCall("k", newRepeatedValue(100<<10+1)))
	u.setValue("k", newRepeatedValue(100<<10))
	err := u.callForError(pb.Status_KeyThrottled, `increment "key": "k"`)
	require.Equal(t, []any{pb.Cause_KEY_WRITE_UNITS, "s", "k", int64(105 << 10), int64(60_000)}, []any{err.Cause, err.Structure, err.Key, err.Limit, err.RetryAfterMs})
	u.mustCall(`set "scope": "eu", "key": "k", "value": "1"`)
	require.Len(t, u.sendConcurrently(106, func(int) *pb.DataCall { return u.parseCall(`ordered_increment "key": "k"`) }), 1)

	// A value of this size is fetched twice, and must be charged once.
	for range 3 {
		require.Len(t, u.getValue("k"), 100<<10)
	}
	require.Equal(t, pb.Cause_KEY_READ_UNITS, u.callForError(pb.Status_KeyThrottled, `get "key": "k"`).Cause)
	u.mustCall(`list_versions "key": "k"`)
	u.mustCall(`get "key": "k", "version": "absent"`)
	u.requireCallFails(pb.Status_KeyThrottled, `list_versions "key": "k"`)
	u.mustCallEach(300-4, `get "key": "other%d"`) // Four gets were served.
	u.requireCallFails(pb.Status_StandardReadExperienceThrottled, `get "key": "other"`)

	c.Advance(time.Minute)
	require.Len(t, u.getValue("k"), 100<<10)
	u.setValue("k", "1")
}

func testBusyPartition(t *testing.T, c *clustertest.Cluster) {
	u := newLimitedUniverse(t, c, &pb.Limits{DataPartitionRequests: new(int64(25))})
	rejections := u.sendConcurrently(30, func(i int) *pb.DataCall { return u.parseCall(`ordered_set "key": "k%d"`, i) })
	require.Len(t, rejections, 5)
	err := u.callForError(pb.Status_DatastoreThrottled, `ordered_list "count": 1`)
	require.Equal(t, "s", err.Structure)
	require.GreaterOrEqual(t, err.GetPartition(), uint32(partitions))
	for i := range 30 {
		if key := fmt.Sprint("k", i); u.getPartition("s", key) != err.GetPartition() {
			u.setValue(key, "1")
		}
	}
	c.Advance(time.Minute)
	require.Len(t, u.listNames(`ordered_list "count": 100`), 25)
}

func testLimitsOff(t *testing.T, c *clustertest.Cluster) {
	none := new(int64(0))
	u := newUniverse(t, c, &pb.CreateUniverseRequest{LimitsOff: true, Overrides: &pb.Limits{
		DataBaseRequests: none, DataPartitionRequests: none, DataKeyReadBytes: none, DataKeyWriteBytes: none, StorageQuotaBytes: none,
		DataValueBytes: new(int64(5000)),
	}})
	value := newRandomValue(5000)
	u.setValue("k", value)
	require.Equal(t, value, u.getValue("k"))
	u.requireSendFails(pb.Status_ValueTooLarge, u.newSetCall("k", newRepeatedValue(5001)))

	placement, err := pb.NewMemoryStoreClient(c.Conn(0)).GetPlacement(t.Context(), &pb.GetPlacementRequest{Universe: u.id})
	require.NoError(t, err)
	require.True(t, placement.LimitsOff)
	require.EqualValues(t, 5000, placement.DataSizes.ValueBytes)
}

func testStorage(t *testing.T, c *clustertest.Cluster) {
	u := newUniverse(t, c, &pb.CreateUniverseRequest{LifetimeUsers: 1, Overrides: &pb.Limits{
		DataBaseRequests: new(int64(7)), StorageBaseBytes: new(int64(10_000)), StorageBytesPerUser: new(int64(10_000)),
	}})
	keys := u.findKeyPerGroup("s")
	u.setValue("compressible", newRepeatedValue(1<<20))
	u.setValue(keys[0], newRandomValue(18_000))
	for range 10 {
		err := u.sendForError(pb.Status_StorageOverLimit, u.newSetCall(keys[1], newRandomValue(18_000)))
		require.EqualValues(t, 20_000, err.Limit)
	}
	require.Empty(t, u.getValue(keys[1]))

	u.mustCall(`remove "key": %q`, keys[0])
	u.setValue(keys[1], newRandomValue(18_000))
	u.updateUniverse(&pb.UpdateUniverseRequest{LifetimeUsers: new(int64(0))})
	u.requireCallFails(pb.Status_StorageOverLimit, `ordered_set "key": "k"`)
	u.setValue(keys[1], newRandomValue(17_000))
	require.Len(t, u.getValue(keys[1]), 17_000, "over the limit, a key may be read and may shrink")

	u.mustCall("delete_store")
	u.requireCallFails(pb.Status_StorageOverLimit, `set "store": "t", "key": "k", "value": "1"`)
}
