package fairness

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cmd/playshard/cli"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const (
	megabyte = 1 << 20
	// reserveBytes is the free space below which an empty node with five replicas rejects growth.
	reserveBytes = 288 * megabyte
)

// smallDisk is the real file system, but reports the free space of a disk that holds only one node's replicas.
type smallDisk struct {
	vfs.FS
	dir              string
	capacityBytes    atomic.Int64
	measurementCount atomic.Int64
}

func (d *smallDisk) getUsedBytes() (total int64) {
	_ = filepath.WalkDir(d.dir, func(_ string, entry fs.DirEntry, err error) error { // Files come and go during the walk.
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.measurementCount.Add(1)
	return vfs.DiskUsage{AvailBytes: uint64(max(d.capacityBytes.Load()-d.getUsedBytes(), 0))}, nil
}

// diskFixture is a cluster in which one node has a smallDisk.
type diskFixture struct {
	*clustertest.Cluster
	t    *testing.T
	disk *smallDisk
}

// startWithSmallDisk gives the disk to the last node, which has spareBytes above its reserve.
func startWithSmallDisk(t *testing.T, nodeCount int, spareBytes int64) *diskFixture {
	disk := &smallDisk{FS: vfs.Default}
	disk.capacityBytes.Store(reserveBytes + spareBytes)
	c := startCluster(t, clustertest.Config{Nodes: nodeCount, Node: func(index int, cfg *cluster.Config) {
		if index == nodeCount-1 {
			disk.dir, cfg.LogFS = filepath.Join(cfg.Dir, "replicas"), disk
		}
	}})
	return &diskFixture{c, t, disk}
}

// newRandomValue returns a JSON string that compresses to no less than three quarters.
func newRandomValue(sizeBytes int) string {
	random := make([]byte, sizeBytes/4*3)
	_, _ = rand.Read(random)
	return `"` + base64.StdEncoding.EncodeToString(random) + `"`
}

func (f *diskFixture) setEntry(universe int64, key, value string) error {
	_, err := pb.NewDataStoreClient(f.Conn(0)).Set(f.t.Context(), &pb.SetEntryRequest{Universe: universe, Store: "s", Key: key, Value: value})
	return err
}

func (f *diskFixture) setItem(universe int64, key, value string) error {
	_, err := pb.NewMemoryStoreClient(f.Conn(0)).SortedMapSet(f.t.Context(), &pb.SetRequest{Universe: universe, Name: "m", Key: key, Value: value})
	return err
}

func (f *diskFixture) runCommand(args ...string) string {
	var stdout, stderr bytes.Buffer
	exitStatus := cli.Main(append(args, "--addr", f.Nodes[0].GRPC, "--api-key", f.APIKey), strings.NewReader(""), &stdout, &stderr)
	require.Zero(f.t, exitStatus, stderr.String())
	return stdout.String()
}

func (f *diskFixture) getMetrics() string {
	return testutil.ScrapeMetrics(f.t, f.Nodes[0].HTTP, "").Text
}

func (f *diskFixture) waitForStatus(text string) {
	require.Eventually(f.t, func() bool { return strings.Contains(f.runCommand("status"), text) }, testutil.Timeout, 5*testutil.PollInterval, "status never says %q", text)
}

func TestDeletingAUniverseFreesAFullDisk(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]struct {
		set        func(f *diskFixture, universe int64, key, value string) error
		valueBytes int
	}{
		"data store":   {(*diskFixture).setEntry, 256 << 10},
		"memory store": {(*diskFixture).setItem, 30 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const writtenBytes = 48 * megabyte
			f := startWithSmallDisk(t, 1, 1<<30)
			value := newRandomValue(store.valueBytes)
			for index := range writtenBytes / store.valueBytes {
				require.NoError(t, store.set(f, busyUniverse, fmt.Sprint(index), value))
				if index%16 == 0 { // Both universes then share each file.
					require.NoError(t, store.set(f, otherUniverse, fmt.Sprint(index), value))
				}
			}
			// The node can restore its reserve only by freeing most of the busy universe's data.
			f.disk.capacityBytes.Store(reserveBytes + writtenBytes*2/3)
			f.waitForStatus("refuses writes: the disk of node n1 is nearly full")
			require.Contains(t, f.runCommand("status"), "The cluster is not healthy")
			require.Contains(t, f.getMetrics(), `playshard_group_refuses_writes{group="durable-0"} 1`)
			require.Equal(t, pb.Cause_NODE_FULL, pb.ErrorFrom(store.set(f, otherUniverse, "new", value)).Cause)

			f.runCommand("universe", "delete", fmt.Sprint(busyUniverse))
			f.waitForStatus("The cluster is healthy")
			require.NoError(t, store.set(f, otherUniverse, "new", value))
			require.Contains(t, f.getMetrics(), `playshard_group_refuses_writes{group="durable-0"} 0`)
			require.Eventually(t, func() bool { return f.disk.getUsedBytes() < writtenBytes/2 }, testutil.Timeout, testutil.PollInterval)
		})
	}
}

func TestOneUniversesVersionsCannotStopAnother(t *testing.T) {
	t.Parallel()
	const spareBytes = 64 * megabyte
	f := startWithSmallDisk(t, 2, spareBytes)
	store, value := pb.NewDataStoreClient(f.Conn(0)), newRandomValue(megabyte)
	var rejection error
	removedCount := 0
	for ; ; removedCount++ {
		require.Less(t, removedCount, 200, "no set was rejected")
		measurementCount := f.disk.measurementCount.Load()
		if rejection = f.setEntry(busyUniverse, fmt.Sprint(removedCount), value); rejection != nil {
			break
		}
		_, err := store.Remove(t.Context(), &pb.RemoveEntryRequest{Universe: busyUniverse, Store: "s", Key: fmt.Sprint(removedCount), OmitValue: true})
		require.NoError(t, err)
		// This disk is so small that the writes between two measurements could otherwise fill it.
		testutil.WaitUntilTrue(t, "the node has measured its disk", func() bool { return f.disk.measurementCount.Load() > measurementCount })
	}
	require.Equal(t, pb.Status_StorageOverLimit, pb.ErrorFrom(rejection).Status)
	require.Equal(t, pb.Cause_UNIVERSE_HISTORY, pb.ErrorFrom(rejection).Cause)
	require.NoError(t, f.setEntry(otherUniverse, "k", value))

	getHistoryBytes := func() int64 {
		var shown struct{ HistoryBytesUsed json.Number }
		require.NoError(t, json.Unmarshal([]byte(f.runCommand("universe", "show", "1", "--json")), &shown))
		historyBytes, err := shown.HistoryBytesUsed.Int64()
		require.NoError(t, err)
		return historyBytes
	}
	require.Greater(t, getHistoryBytes(), int64(removedCount*megabyte*3/4))
	require.Contains(t, f.runCommand("universe", "show", "1"), fmt.Sprint(getHistoryBytes(), " bytes of replaced versions"))
	require.Contains(t, f.runCommand("universe", "purge-versions", "1", "--older-than", "1h"), "Purged 0 versions")
	require.Contains(t, f.runCommand("universe", "purge-versions", "1", "--all"), fmt.Sprintf("Purged %d versions", removedCount))
	require.Zero(t, getHistoryBytes())
	require.Eventually(t, func() bool { return f.setEntry(busyUniverse, "k", value) == nil }, testutil.Timeout, testutil.PollInterval)

	_, err := pb.NewControlClient(f.Conn(0)).PurgeVersions(t.Context(), &pb.PurgeVersionsRequest{Universe: 1, PageToken: []byte("nonsense")})
	require.Equal(t, pb.Status_InvalidRequest, pb.ErrorFrom(err).Status)
}
