package test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// dataStoreClient makes plain calls on one universe's data stores.
type dataStoreClient struct {
	*testing.T
	stub     pb.DataStoreClient
	universe int64
}

func (d dataStoreClient) setEntry(store, key, value string) error {
	_, err := d.stub.Set(d.Context(), &pb.SetEntryRequest{Universe: d.universe, Store: store, Key: key, Value: value})
	return err
}

func (d dataStoreClient) getValue(store, key string) string {
	d.Helper()
	found, err := d.stub.Get(d.Context(), &pb.GetEntryRequest{Universe: d.universe, Store: store, Key: key})
	require.NoError(d, err)
	return found.Entry.GetValue()
}

func (d dataStoreClient) removeEntry(store, key string) {
	d.Helper()
	_, err := d.stub.Remove(d.Context(), &pb.RemoveEntryRequest{Universe: d.universe, Store: store, Key: key})
	require.NoError(d, err)
}

// listVersions describes each kept version of a key in full.
func (d dataStoreClient) listVersions(store, key string) (versions []string) {
	d.Helper()
	page, err := d.stub.ListVersions(d.Context(), &pb.ListVersionsRequest{Universe: d.universe, Store: store, Key: key})
	require.NoError(d, err)
	for _, listed := range page.Entries {
		found, err := d.stub.Get(d.Context(), &pb.GetEntryRequest{Universe: d.universe, Store: store, Key: key, Version: listed.Version})
		require.NoError(d, err)
		versions = append(versions, fmt.Sprint(listed, found.Entry))
	}
	return versions
}

func (d dataStoreClient) listStores() string {
	d.Helper()
	page, err := d.stub.ListStores(d.Context(), &pb.ListStoresRequest{Universe: d.universe, ShowDeleted: true})
	require.NoError(d, err)
	return fmt.Sprint(page.Stores)
}

// newRandomValue returns a JSON string of the given number of bytes, which compresses by a quarter at most.
func newRandomValue(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random)
	return `"` + base64.StdEncoding.EncodeToString(random)[:bytes-2] + `"`
}

type storageUsage struct {
	LifetimeUsers, StorageQuotaBytes, StorageBytesUsed int64
	DataBudgets                                        map[string]int64
}

// storageFixture is a cluster with two durable groups, and a shell for its commands.
type storageFixture struct {
	cliShell
	c           *clustertest.Cluster
	clusterFlag string
}

func (r storageFixture) createUniverse(universe int64, flags string) dataStoreClient {
	r.mustRun(fmt.Sprint("universe create ", universe, " --users 100 ", flags), r.clusterFlag)
	return dataStoreClient{r.T, pb.NewDataStoreClient(r.c.Conn(1)), universe}
}

func (r storageFixture) getUsage(universe int64) storageUsage {
	return runForJSON[storageUsage](r.cliShell, fmt.Sprint("universe get ", universe), r.clusterFlag)
}

func TestStorageOnTwoDurableGroups(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{DurableGroups: 2, FrozenClock: true})
	clusterFlag := "--dir=" + writeClusterDir(t, c)
	run := func(name string, test func(storageFixture)) {
		t.Run(name, func(t *testing.T) { test(storageFixture{cliShell{T: t}, c, clusterFlag}) })
	}
	run("a backup restores whole into another shape", storageFixture.testBackupAndRestore)
	run("the defaults are Roblox's", storageFixture.testDefaultLimits)
	run("the limit holds over both groups, and follows lifetime users", storageFixture.testStorageQuota)
	run("a deletion erases data stores, and a flush does not", storageFixture.testDeletionErasesStores)
	run("a key reaches only its stores", storageFixture.testKeyRestrictedToStores)
}

func (r storageFixture) testDefaultLimits() {
	r.createUniverse(2, "--lifetime-users 24")
	assert.Equal(r, storageUsage{LifetimeUsers: 24, StorageQuotaBytes: 524 << 20, DataBudgets: map[string]int64{
		"StandardRead": 4300, "StandardWrite": 2300, "StandardList": 500, "StandardRemove": 4300,
		"OrderedRead": 4300, "OrderedWrite": 2300, "OrderedList": 500, "OrderedRemove": 4300,
	}}, r.getUsage(2))
	assert.Regexp(r, `(?s)Storage +0 of 549453824 bytes.*OrderedList +500\n`, r.mustRun("universe show 2", r.clusterFlag))
	assert.Regexp(r, `durable-1 +n\d +n1,n2,n3 +96-127`, r.mustRun("status", r.clusterFlag))
	r.assertFails("data_value_bytes is 4194305", "universe set 2 --data-value-bytes 4194305", r.clusterFlag)
	r.assertFails("lifetime_users is -1", "universe set 2 --lifetime-users -1", r.clusterFlag)
}

func (r storageFixture) testStorageQuota() {
	const quota, valueBytes = 20_000, 1000
	d := r.createUniverse(3, fmt.Sprint("--storage-bytes-per-user 5000 --storage-base-bytes ", quota))
	written := 0
	fillQuota := func() {
		err := d.setEntry("saves", fmt.Sprint(written), newRandomValue(valueBytes))
		for ; err == nil; err = d.setEntry("saves", fmt.Sprint(written), newRandomValue(valueBytes)) {
			written++
		}
		require.Equal(r, pb.Status_StorageOverLimit, pb.ErrorFrom(err).Status, err)
		usage := r.getUsage(3)
		assert.LessOrEqual(r, usage.StorageBytesUsed, usage.StorageQuotaBytes)
		assert.Greater(r, usage.StorageBytesUsed, usage.StorageQuotaBytes-2*valueBytes, "no group keeps an unused allowance")
	}
	fillQuota()
	r.mustRun("hashmap set m k 1 --universe 3", r.clusterFlag) // Memory has a quota of its own.

	for range 2 {
		_, err := pb.NewControlClient(r.c.Conn(2)).ReportPlayers(r.Context(), &pb.ReportPlayersRequest{Universe: 3, Server: "s", Run: 7, FirstTimePlayers: 2})
		require.NoError(r, err)
	}
	assert.EqualValues(r, quota+10_000, r.getUsage(3).StorageQuotaBytes)
	fillQuota()

	r.mustRun("universe set 3 --lifetime-users 0", r.clusterFlag)
	assert.Equal(r, pb.Status_StorageOverLimit, pb.ErrorFrom(d.setEntry("saves", "tiny", "1")).Status)
	require.NoError(r, d.setEntry("saves", "0", "1"), "a write that shrinks")
	for key := range written / 2 {
		d.removeEntry("saves", fmt.Sprint(key))
	}
	require.NoError(r, d.setEntry("saves", "tiny", "1"))
	r.mustRun("check", r.clusterFlag)
}

func (r storageFixture) testDeletionErasesStores() {
	d := r.createUniverse(4, "")
	for key := range 8 {
		require.NoError(r, d.setEntry("saves", fmt.Sprint(key), "1"))
	}
	used := r.getUsage(4).StorageBytesUsed
	require.Positive(r, used)
	r.mustRun("universe flush 4", r.clusterFlag)
	assert.Equal(r, used, r.getUsage(4).StorageBytesUsed)
	assert.Equal(r, "1", d.getValue("saves", "7"))

	r.mustRun("universe delete 4", r.clusterFlag)
	r.createUniverse(4, "")
	assert.Zero(r, r.getUsage(4).StorageBytesUsed)
	assert.Equal(r, "[]", d.listStores())
	for key := range 8 {
		assert.Empty(r, d.getValue("saves", fmt.Sprint(key)))
	}
	require.NoError(r, d.setEntry("saves", "0", "2"))
	r.mustRun("check", r.clusterFlag)
}

func (r storageFixture) testKeyRestrictedToStores() {
	d := r.createUniverse(5, "")
	secret := r.mustRun("key create support --universe 5 --data-store a,b --data-store saves", r.clusterFlag)
	assert.Regexp(r, `support .* a,b,saves\b`, r.mustRun("key list", r.clusterFlag))
	d.stub = pb.NewDataStoreClient(r.c.ConnWithKey(0, secret))
	require.NoError(r, d.setEntry("a,b", "k", "1"))
	assert.Equal(r, pb.Status_AccessDenied, pb.ErrorFrom(d.setEntry("a", "k", "1")).Status)
	r.assertFails("is not a name", "key create none --data-store=", r.clusterFlag)
}

// fillForBackup writes every kind of record, and returns the keys of the store "saves".
func (r storageFixture) fillForBackup(d dataStoreClient) (keys []string) {
	for i := range 8 {
		keys = append(keys, fmt.Sprint("player", i))
		_, err := d.stub.Set(r.Context(), &pb.SetEntryRequest{
			Universe: d.universe, Store: "saves", Key: keys[i], Value: newRandomValue(50_000), UserIds: []int64{int64(i)}, Metadata: `{"v":1}`,
		})
		require.NoError(r, err)
		require.NoError(r, d.setEntry("old", keys[i], "1"))
		_, err = d.stub.OrderedSet(r.Context(), &pb.SetOrderedRequest{Universe: d.universe, Store: "wins", Key: keys[i], Value: int64(-i)})
		require.NoError(r, err)
	}
	r.c.Advance(time.Hour)
	for _, key := range keys[:4] {
		require.NoError(r, d.setEntry("saves", key, `"second"`))
	}
	d.removeEntry("saves", keys[0])
	d.removeEntry("saves", keys[7])
	_, err := d.stub.DeleteStore(r.Context(), &pb.StoreRequest{Universe: d.universe, Store: "old"})
	require.NoError(r, err)
	largest := newRandomValue(pb.MaxDataValueBytes)
	if testing.Short() {
		largest = newRandomValue(500_000)
	}
	require.NoError(r, d.setEntry("saves", "largest", largest))
	return append(keys, "largest")
}

func (r storageFixture) testBackupAndRestore() {
	from := r.createUniverse(6, "--lifetime-users 12")
	keys := r.fillForBackup(from)
	r.mustRun("universe set 6 --storage-quota-bytes 1000", r.clusterFlag)
	path := filepath.Join(r.TempDir(), "backup")
	r.mustRun("backup", path, r.clusterFlag)

	other := clustertest.Start(r, clustertest.Config{
		Nodes: 1, DurableGroups: 3, FrozenAt: r.c.Now(), Node: func(_ int, cfg *cluster.Config) { cfg.Partitions = 10 },
	})
	target := storageFixture{r.cliShell, other, "--dir=" + writeClusterDir(r.T, other)}
	to := dataStoreClient{r.T, pb.NewDataStoreClient(other.Conn(0)), from.universe}
	interruptRestore(r.T, other, path, 3)
	r.mustRun("restore", path, target.clusterFlag)
	r.assertFails("universe 6 has data", "restore", path, target.clusterFlag)

	assert.Equal(r, r.getUsage(6), target.getUsage(6))
	assert.Equal(r, from.listStores(), to.listStores())
	assert.Len(r, to.listVersions("saves", keys[0]), 3)
	for _, key := range keys {
		assert.True(r, strings.Join(from.listVersions("saves", key), "") == strings.Join(to.listVersions("saves", key), ""), key)
	}
	wins, err := to.stub.OrderedList(r.Context(), &pb.ListOrderedRequest{Universe: 6, Store: "wins", Count: 100})
	require.NoError(r, err)
	require.Len(r, wins.Entries, 8)
	assert.Equal(r, "player7", wins.Entries[0].Key)
	assert.Equal(r, pb.Status_StorageOverLimit, pb.ErrorFrom(to.setEntry("saves", "more", "1")).Status)

	for _, key := range keys[:8] { // Each group learns of the deletion from the store's own.
		require.Eventually(r, func() bool {
			_, err := to.stub.Get(r.Context(), &pb.GetEntryRequest{Universe: 6, Store: "old", Key: key})
			return err != nil && pb.ErrorFrom(err).Status == pb.Status_DatastoreDeleted
		}, 30*time.Second, 50*time.Millisecond)
	}
	_, err = to.stub.UndeleteStore(r.Context(), &pb.StoreRequest{Universe: 6, Store: "old"})
	require.NoError(r, err)
	for _, key := range keys[:8] {
		assert.Equal(r, "1", to.getValue("old", key))
	}
	assert.Regexp(r, `6 +data stores +\d+ +\d+ +1000 `, r.mustRun("check", target.clusterFlag))
}
