package fairness

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/connlimit"
	"github.com/playshard/playshard/cluster/listen"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// logBuffer is a log that a test may read while a node writes it.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) containsText(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), text)
}

func TestEveryPortClosesConnectionsBeforeFileDescriptorsRunOut(t *testing.T) {
	t.Parallel()
	const openFileLimit = 256
	limits := connlimit.ComputeLimits(openFileLimit)
	require.Less(t, limits.GRPC+limits.HTTP+limits.Peer+limits.Gossip, openFileLimit*2/3)
	var addresses listen.Addresses
	var log logBuffer
	gossipAddress := testutil.FormatLoopbackAddr(testutil.FreePorts(t))
	c := startCluster(t, clustertest.Config{Nodes: 1, Node: func(_ int, cfg *cluster.Config) {
		cfg.OpenFileLimit, cfg.Addresses.Gossip, cfg.Logger = openFileLimit, gossipAddress, slog.New(slog.NewTextHandler(&log, nil))
		addresses = cfg.Addresses
	}})

	for _, port := range []struct {
		name, address string
		limit         int
	}{
		{"gRPC", addresses.GRPC, limits.GRPC}, {"HTTP", addresses.HTTP, limits.HTTP},
		{"peer", addresses.Peer, limits.Peer}, {"gossip", addresses.Gossip, limits.Gossip},
	} {
		var last net.Conn
		for range port.limit + 1 {
			conn, err := net.Dial("tcp", port.address)
			require.NoError(t, err)
			t.Cleanup(func() { conn.Close() })
			last = conn
		}
		warning := fmt.Sprintf("port=%s limit=%d", port.name, port.limit)
		require.Eventually(t, func() bool { return log.containsText(warning) }, testutil.Timeout, testutil.PollInterval, "no warning %q", warning)
		require.NoError(t, last.SetDeadline(time.Now().Add(testutil.Timeout)))
		_, err := last.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF, "port %s", port.name)
	}

	_, err := pb.NewMemoryStoreClient(c.Conn(0)).QueueAdd(t.Context(), &pb.AddRequest{Universe: busyUniverse, Name: "q", Value: "1"})
	require.NoError(t, err, "a connection that was open before is still served")
}
