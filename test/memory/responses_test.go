package memory

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/playshard/playshard/node/memlimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// A page is 6 MB, and readerCount of them are 180 MB.
const pageLength, readerCount = 200, 30

// backupItemCount items are 30 MB, which is more than gRPC buffers.
const backupItemCount = 1000

var grpcStream = grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

// dialWithSmallWindow returns a connection whose calls buffer at most 64 KB that they have not read.
func (n node) dialWithSmallWindow(t *testing.T) *grpc.ClientConn {
	conn, err := grpc.NewClient(n.Nodes[0].GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(t, err)
	return conn
}

func testUnreadReplies(t *testing.T, n node) {
	n.fillSortedMap(t, "pages", pageLength, largeValue)
	heapBefore := measureLiveHeap()
	conn := n.dialWithSmallWindow(t)
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), pb.KeyHeader, n.APIKey)
	page := &pb.RangeRequest{Universe: 1, Name: "pages", Count: pageLength}
	for range readerCount {
		call, err := conn.NewStream(ctx, &grpc.StreamDesc{}, pb.MemoryStore_SortedMapRange_FullMethodName)
		require.NoError(t, err)
		require.NoError(t, call.SendMsg(page))
		stream, err := pb.NewMemoryStoreClient(conn).Stream(ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(&pb.CallFrame{Calls: []*pb.Call{{Request: &pb.Call_SortedMapRange{SortedMapRange: page}}}}))
	}
	n.waitForBlockedResponses(t, readerCount)
	require.Less(t, measureLiveHeap()-heapBefore, int64(3*responsePoolBytes))

	_, err := n.store.SortedMapSize(t.Context(), &pb.SizeRequest{Universe: 1, Name: "pages"})
	require.NoError(t, err, "a small reply does not wait behind them")
}

func testUnreadRESTResponses(t *testing.T, n node) {
	n.fillSortedMap(t, "pages", pageLength, largeValue)
	heapBefore := measureLiveHeap()
	for range readerCount {
		conn, err := net.Dial("tcp", n.Nodes[0].HTTP)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.(*net.TCPConn).SetReadBuffer(4096))
		_, err = fmt.Fprintf(conn, "GET %s/sorted-maps/pages/items:rank?id=0&after=%d HTTP/1.1\r\nHost: node\r\n%s: %s\r\n\r\n", storePath, pageLength-1, pb.KeyHeader, n.APIKey)
		require.NoError(t, err)
	}
	n.waitForBlockedResponses(t, readerCount)
	require.Less(t, measureLiveHeap()-heapBefore, int64(3*responsePoolBytes))
}

func (n node) waitForBlockedResponses(t *testing.T, callCount int64) {
	testutil.WaitUntilTrue(t, "the calls are open, and the pool of responses is full", func() bool {
		return n.readPart(t, "calls") >= callCount*memlimit.CallBytes && n.readPart(t, "responses") > responsePoolBytes/2
	})
}

func testStalledBackup(t *testing.T, n node) {
	n.fillSortedMap(t, "backup", backupItemCount, largeValue)
	backup := n.startBackup(t)
	areSnapshotsClosed := func() bool { return n.readMetric(t, "playshard_node_open_snapshots") == 0 }
	testutil.WaitUntilTrue(t, "the export has closed its snapshots", areSnapshotsClosed)
	heapBefore := measureLiveHeap()
	n.fillSortedMap(t, "backup", backupItemCount, strings.ReplaceAll(largeValue, "x", "y"))
	testutil.WaitUntilTrue(t, "the overwritten items are freed", func() bool { return measureLiveHeap()-heapBefore < 15<<20 })
	require.Equal(t, backupItemCount, countExportedItems(t, backup))
}

func testBackupOnAFullDisk(t *testing.T, n node) {
	n.fillSortedMap(t, "backup", backupItemCount, largeValue)
	isRejecting := func() bool { return n.readMetric(t, `playshard_group_refuses_writes{group="memory-0"}`) == 1 }
	n.disk.freeBytes.Store(1 << 20)
	testutil.WaitUntilTrue(t, "the node has measured its disk", isRejecting)
	backup := n.startBackup(t)
	testutil.WaitUntilTrue(t, "the export holds its snapshot", func() bool { return n.readMetric(t, "playshard_node_open_snapshots") > 0 })
	require.Equal(t, backupItemCount, countExportedItems(t, backup))

	n.disk.freeBytes.Store(ampleDiskBytes)
	testutil.WaitUntilTrue(t, "the node accepts writes again", func() bool { return !isRejecting() })
}

// startBackup returns a backup of which only the header has been read.
func (n node) startBackup(t *testing.T) pb.Admin_BackupClient {
	conn := n.dialWithSmallWindow(t)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	backup, err := pb.NewAdminClient(conn).Backup(metadata.AppendToOutgoingContext(t.Context(), pb.KeyHeader, n.APIKey), &pb.BackupRequest{})
	require.NoError(t, err)
	_, err = backup.Recv()
	require.NoError(t, err)
	return backup
}

// countExportedItems reads the rest of a backup, and counts the items of the map "backup" that have largeValue.
func countExportedItems(t *testing.T, backup pb.Admin_BackupClient) (exportedCount int) {
	for {
		part, err := backup.Recv()
		if errors.Is(err, io.EOF) {
			return exportedCount
		}
		require.NoError(t, err)
		for _, run := range part.GetItems().GetRuns() {
			for _, item := range run.Items {
				if run.Name == "backup" && item.Value == largeValue {
					exportedCount++
				}
			}
		}
	}
}
