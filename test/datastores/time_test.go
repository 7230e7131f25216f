package datastores

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// advanceToNextDay moves the clock to the start of the next UTC day.
func advanceToNextDay(c *clustertest.Cluster) { c.Advance(c.Now().Truncate(day).Add(day).Sub(c.Now())) }

// listVersionValues returns the values of a key's kept versions, oldest first, with "" for a tombstone.
func (u universe) listVersionValues(key string) (values []string) {
	u.t.Helper()
	for token, more := "", true; more; more = token != "" {
		page := u.mustCall(`list_versions "key": %q, "count": 2, "pageToken": %q`, key, token).GetEntries()
		for _, version := range page.Entries {
			values = append(values, u.callForEntry(`get "key": %q, "version": %q`, key, version.Version).GetValue())
		}
		token = page.NextPageToken
	}
	return values
}

func testSnapshots(t *testing.T, c *clustertest.Cluster) {
	advanceToNextDay(c)
	u := newUnlimitedUniverse(t, c)
	keys := u.findKeyPerGroup("s")
	setAll := func(value string) {
		c.Advance(time.Second)
		for _, key := range keys {
			u.setValue(key, value)
		}
	}
	setAll("1")
	taken := u.mustCall("snapshot").GetSnapshot()
	require.EqualExportedValues(t, &pb.SnapshotResponse{Taken: true, LatestAtMs: c.Now().UnixMilli()}, taken)
	setAll("2")
	require.EqualExportedValues(t, &pb.SnapshotResponse{LatestAtMs: taken.LatestAtMs}, u.mustCall("snapshot").GetSnapshot())
	setAll("3")
	for _, key := range keys {
		require.Equal(t, []string{"1", "3"}, u.listVersionValues(key))
		require.Equal(t, "1", u.callForEntry(`get "key": %q, "atMs": %d`, key, taken.LatestAtMs).Value)
	}
	advanceToNextDay(c)
	require.True(t, u.mustCall("snapshot").GetSnapshot().Taken)
}

func testSnapshotsUnderWrites(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	for _, key := range slices.Repeat(u.findKeyPerGroup("s"), 8) {
		advanceToNextDay(c)
		u.setValue(key, "0")
		var at int64
		written := u.writeDuring(key, func() { at = u.mustCall("snapshot").GetSnapshot().LatestAtMs })
		kept := u.callForEntry(`get "key": %q, "atMs": %d`, key, at)
		require.NotNil(t, kept)
		for _, ms := range written {
			require.False(t, kept.UpdatedAtMs < ms && ms < at, "the version of %d was in force at %d, not that of %d", ms, at, kept.UpdatedAtMs)
		}
	}
}

// writeDuring sets a key from several callers while action runs, advances the clock before each write, and returns the versions' times.
func (u universe) writeDuring(key string, action func()) []int64 {
	var writers sync.WaitGroup
	var done atomic.Bool
	times := make([][]int64, 8)
	for i := range times {
		writers.Go(func() {
			for !done.Load() {
				u.c.Advance(time.Millisecond)
				reply, err := u.sendUnary(u.newSetCall(key, "1"))
				assert.Nil(u.t, err)
				times[i] = append(times[i], reply.GetEntry().GetEntry().GetUpdatedAtMs())
			}
		})
	}
	func() {
		defer writers.Wait()
		defer done.Store(true)
		action()
	}()
	return slices.Concat(times...)
}

func testVersionRetention(t *testing.T, c *clustertest.Cluster) {
	advanceToNextDay(c)
	u := newUnlimitedUniverse(t, c)
	u.setValue("k", "1")
	u.setValue("k", "2")
	u.setValue("gone", "1")
	c.Advance(time.Hour)
	u.setValue("k", "3")
	u.mustCall(`remove "key": "gone"`)
	c.Advance(time.Hour)
	u.setValue("k", "4")
	require.Equal(t, []string{"2", "3", "4"}, u.listVersionValues("k"))
	require.Equal(t, []string{"1", ""}, u.listVersionValues("gone"))
	anHourAgo := c.Now().Add(-time.Hour).UnixMilli()
	require.Len(t, u.listNames(fmt.Sprintf(`list_versions "key": "k", "minMs": %d, "maxMs": %[1]d`, anHourAgo)), 1)
	require.Equal(t, "2", u.callForEntry(`get "key": "k", "atMs": %d`, anHourAgo-1).Value)

	c.Advance(30*day - time.Hour - time.Millisecond)
	require.Equal(t, []string{"2", "3", "4"}, u.listVersionValues("k"))
	c.Advance(time.Millisecond)
	require.Equal(t, []string{"3", "4"}, u.listVersionValues("k"))
	require.Empty(t, u.listVersionValues("gone"))
	require.Equal(t, []string{"global/k"}, u.listNames(`list_keys "count": 9`))
	c.Advance(365 * day)
	require.Equal(t, []string{"4"}, u.listVersionValues("k"))
}

func testStoreDeletion(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	u.requireCallFails(pb.Status_DatastoreNotFound, "delete_store")
	u.requireCallFails(pb.Status_DatastoreNotFound, "undelete_store")
	keys := u.findKeyPerGroup("s")
	// In one of these rounds, the group that decides on the store has none of its entries.
	for half := range 2 {
		u.setValue(keys[half], "1")
		require.Zero(t, u.mustCall("undelete_store").GetStore().ExpiresAtMs)

		expiry := c.Now().Add(30 * day).UnixMilli()
		require.Equal(t, expiry, u.mustCall("delete_store").GetStore().ExpiresAtMs)
		c.Advance(30*day - time.Millisecond)
		require.Equal(t, expiry, u.mustCall("delete_store").GetStore().ExpiresAtMs, "a repeat changes nothing")
		for _, key := range keys {
			for _, line := range []string{`get "key": %q`, `set "key": %q, "value": "2"`, `increment "key": %q`, `remove "key": %q`, `list_versions "key": %q`, `list_keys "prefix": %q`} {
				u.requireCallFails(pb.Status_DatastoreDeleted, line, key)
			}
		}
		require.Empty(t, u.sendConcurrently(9, func(int) *pb.DataCall { return u.parseCall("undelete_store") }), "some find the others half done")
		require.Zero(t, u.mustCall(`list_stores "count": 1`).GetStores().Stores[0].ExpiresAtMs)
		c.Advance(60 * day)
		require.Equal(t, "1", u.getValue(keys[half]))
		u.setValue(keys[1-half], "1")

		u.mustCall("delete_store")
		c.Advance(30 * day)
		u.requireCallFails(pb.Status_DatastoreNotFound, "undelete_store")
		require.Empty(t, u.listNames(`list_stores "showDeleted": true`))
		for _, key := range keys {
			require.Eventually(t, func() bool {
				reply, err := u.sendUnary(u.parseCall(`get "key": %q`, key))
				return err == nil && reply.GetEntry().Entry == nil
			}, testutil.Timeout, 20*time.Millisecond, "the purge reaches every group")
		}
	}
	u.setValue(keys[0], "3")
	require.Equal(t, []string{"global/" + keys[0]}, u.listNames(`list_keys "count": 9`))
	require.Equal(t, []string{"s"}, u.listNames(`list_stores "count": 9`))
}
