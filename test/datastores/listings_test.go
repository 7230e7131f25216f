package datastores

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func formatNames(n int, format string) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

func testKeyListings(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	u.mustCallEach(300, `set "key": "k%03d", "value": "1"`)
	u.mustCallEach(3, `set "scope": "eu", "key": "k%d", "value": "1"`)
	u.mustCallEach(3, `set "scope": "eu-west", "key": "k%d", "value": "1"`)
	global := formatNames(300, "global/k%03d")

	for count, size := range map[int]int{0: 50, 7: 7, 1000: 256} {
		require.Equal(t, slices.Collect(slices.Chunk(global, size)), u.listPages(fmt.Sprintf(`list_keys "count": %d`, count)))
	}
	require.Equal(t, global[120:130], u.listNames(`list_keys "prefix": "k12", "count": 3`))
	european := append(formatNames(3, "eu-west/k%d"), formatNames(3, "eu/k%d")...)
	require.Equal(t, european, u.listNames(`list_keys "allScopes": true, "prefix": "eu", "count": 2`))
	require.Equal(t, european[3:], u.listNames(`list_keys "scope": "eu", "count": 1`))

	token := u.mustCall(`list_keys "count": 1`).GetEntries().NextPageToken
	require.Equal(t, "k001", u.mustCall(`list_keys "count": 9, "pageToken": %q`, token).GetEntries().Entries[0].Key, "the size may change")
	for _, other := range []string{`list_keys "prefix": "k"`, `list_keys "store": "t"`, `list_keys "allScopes": true`, `list_keys "excludeDeleted": true`, `list_stores "count": 1`} {
		u.requireCallFails(pb.Status_InvalidExclusiveStartKey, `%s, "pageToken": %q`, other, token)
	}

	require.Empty(t, u.listNames(`list_keys "store": "unknown"`))
	require.Empty(t, u.listNames(`list_keys "prefix": "none", "mustExist": true`))
	require.Empty(t, u.listNames(`list_versions "key": "none", "mustExist": true`))
	u.requireCallFails(pb.Status_DatastoreNotFound, `list_keys "store": "unknown", "mustExist": true`)
	u.requireCallFails(pb.Status_DatastoreNotFound, `list_versions "store": "unknown", "key": "k", "mustExist": true`)
}

func testRemovedKeysInListings(t *testing.T, c *clustertest.Cluster) {
	const removed = 1200 // Over 512 for each group.
	u := newUnlimitedUniverse(t, c)
	u.mustCallEach(removed, `set "key": "k%04d", "value": "1"`)
	u.mustCallEach(removed, `remove "key": "k%04d", "omitValue": true`)
	u.mustCallEach(3, `set "key": "z%d", "value": "1"`)
	live := formatNames(3, "global/z%d")

	require.Len(t, u.listNames(`list_keys "count": 256`), removed+len(live))
	require.Equal(t, [][]string{{}, live}, u.listPages(`list_keys "excludeDeleted": true`))
	require.Equal(t, [][]string{live[:2], live[2:]}, u.listPages(`list_keys "excludeDeleted": true, "fill": true, "count": 2`))
}

func testStoreListings(t *testing.T, c *clustertest.Cluster) {
	u, created := newUnlimitedUniverse(t, c), c.Now().UnixMilli()
	names := formatNames(9, "s%d")
	for half := range 2 {
		for _, name := range names {
			u.mustCall(`set "store": %q, "key": %q, "value": "1"`, name, u.findKeyPerGroup(name)[half])
		}
		c.Advance(time.Second)
	}
	require.Equal(t, slices.Collect(slices.Chunk(names, 4)), u.listPages(`list_stores "count": 4`))
	require.EqualExportedValues(t, []*pb.Store{{Name: "s3", CreatedAtMs: created, UpdatedAtMs: created + 1000}}, u.mustCall(`list_stores "prefix": "s3"`).GetStores().Stores)

	u.mustCallEach(7, `delete_store "store": "s%d"`)
	require.Equal(t, [][]string{{"s7"}, {"s8"}}, u.listPages(`list_stores "count": 1`))
	require.Equal(t, names, u.listNames(`list_stores "count": 2, "showDeleted": true`))
}
