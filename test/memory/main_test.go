// Package memory checks that callers cannot make a node's memory grow past its parts of the limit. The node
// runs in the test's process and the tests measure that process's heap, so none of them is parallel.
package memory

import (
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const (
	limitBytes = 384 << 20
	// These two are the limits of the account's Requests and Responses.
	requestPoolBytes  = 24 << 20
	responsePoolBytes = 24 << 20

	ampleDiskBytes = 1 << 40
)

var largeValue = `"` + strings.Repeat("x", 30_000) + `"`

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a cluster of one node.
type node struct {
	*clustertest.Cluster
	store pb.MemoryStoreClient
	http  *http.Client
	disk  *measuredDisk
}

// measuredDisk reports freeBytes as its free space.
type measuredDisk struct {
	vfs.FS
	freeBytes atomic.Uint64
}

func (d *measuredDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: d.freeBytes.Load()}, nil
}

func TestMemoryLimit(t *testing.T) {
	disk := &measuredDisk{FS: vfs.Default}
	disk.freeBytes.Store(ampleDiskBytes)
	// The clock is frozen so that no result of an idempotency key expires.
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, LimitsOff: true, FrozenClock: true, MemoryLimit: limitBytes, LogFS: disk})
	n := node{c, pb.NewMemoryStoreClient(c.Conn(0)), &http.Client{Transport: &http.Transport{}}, disk}
	defer n.http.CloseIdleConnections()
	for _, test := range []struct {
		name string
		run  func(*testing.T, node)
	}{
		{"long lists are rejected before they are decoded", testLongLists},
		{"large requests wait for memory", testLargeRequests},
		{"unread gRPC replies are bounded", testUnreadReplies},
		{"unread REST responses are bounded", testUnreadRESTResponses},
		{"a stalled backup keeps no overwritten items", testStalledBackup},
		{"a backup on a full disk is sent from memory", testBackupOnAFullDisk},
		{"results for idempotency keys are small and bounded", testIdempotencyKeys},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.run(t, n)
			for _, part := range []string{"calls", "requests", "fetches", "responses"} {
				testutil.WaitUntilTrue(t, "the part "+part+" is released", func() bool { runtime.GC(); return n.readPart(t, part) == 0 })
			}
		})
	}
}

// callREST returns the status and the body of a response.
func (n node) callREST(t *testing.T, method, path, body string, header ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+n.Nodes[0].HTTP+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set(pb.KeyHeader, n.APIKey)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	response, err := n.http.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func (n node) readMetric(t *testing.T, series string) int64 {
	t.Helper()
	text := testutil.ScrapeMetrics(t, n.Nodes[0].HTTP, n.APIKey).Text
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(text)
	require.NotNil(t, match, series)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return int64(value)
}

func (n node) readPart(t *testing.T, part string) int64 {
	t.Helper()
	return n.readMetric(t, `playshard_node_memory_part_bytes{part="`+part+`"}`)
}

// fillSortedMap gives keys 0 to itemCount-1 one value.
func (n node) fillSortedMap(t *testing.T, name string, itemCount int, value string) {
	const batchLength = 50
	for first := 0; first < itemCount; first += batchLength {
		request := &pb.MultiSetRequest{Universe: 1, Name: name}
		for key := first; key < min(first+batchLength, itemCount); key++ {
			request.Entries = append(request.Entries, &pb.MultiSetRequest_Entry{Key: strconv.Itoa(key), Value: value})
		}
		response, err := n.store.SortedMapMultiSet(t.Context(), request)
		require.NoError(t, err)
		for _, result := range response.Results {
			require.Nil(t, result.Error)
		}
	}
}

// measureLiveHeap collects twice, which empties every sync.Pool.
func measureLiveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func measureAllocatedBytes(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}
