package watch

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const proxiedKey = "the-relayed-key"

// proxy forwards connections to a node. While isDropping is set, it discards all bytes and keeps the connections open.
type proxy struct {
	net.Listener
	isDropping atomic.Bool
	watched    atomic.Bool // It has forwarded the request of a watch.
	running    sync.WaitGroup
}

func (r *proxy) forwardTo(node string) {
	for outer, err := r.Accept(); err == nil; outer, err = r.Accept() {
		inner := must(net.Dial("tcp", node))
		for _, requireEndsWith := range [][2]net.Conn{{inner, outer}, {outer, inner}} {
			r.running.Go(func() {
				defer requireEndsWith[0].Close()
				_, _ = io.Copy(droppingWriter{requireEndsWith[0], r}, requireEndsWith[1]) // It ends with either connection.
			})
		}
	}
}

type droppingWriter struct {
	to    io.Writer
	proxy *proxy
}

func (m droppingWriter) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(proxiedKey)) {
		m.proxy.watched.Store(true)
	}
	if m.proxy.isDropping.Load() {
		return len(p), nil
	}
	return m.to.Write(p)
}

func TestWatchFailsOverFromUnresponsiveAddress(t *testing.T) {
	t.Parallel()
	r := &proxy{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() { r.Close(); r.running.Wait() })
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, HeartbeatTimeout: 50 * time.Millisecond, Node: func(_ int, cfg *cluster.Config) {
		cfg.Advertised.GRPC = r.Addr().String()
	}})
	r.running.Go(func() { r.forwardTo(c.Nodes[0].GRPC) })
	f := newFixture(t, c, &pb.CreateUniverseRequest{LimitsOff: true})
	ctx, cancel := context.WithTimeout(f.ctx, 25*time.Second) // gRPC's own keep-alive times out after 30 s.
	defer cancel()

	// The leader's advertised address is what the client uses once it has connected to it.
	m := client.NewHashMap[int](f.client, "m")
	var w *client.Watch[int]
	require.Eventually(t, func() bool {
		w = must(m.WatchKey(ctx, proxiedKey))
		return r.watched.Load()
	}, testutil.Timeout, 10*time.Millisecond)
	r.isDropping.Store(true)
	must(pb.NewMemoryStoreClient(c.Conn(0)).HashMapSet(ctx, &pb.SetRequest{Universe: f.universe, Name: "m", Key: proxiedKey, Value: "1"}))
	requireChanges(f, w, "SET "+proxiedKey+" 1")
}
