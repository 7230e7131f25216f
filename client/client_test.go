package client_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/test/testutil"
)

func testDial(t *testing.T, cluster *clustertest.Cluster) {
	addrs, key := cluster.Addrs(), cluster.APIKey
	for name, row := range map[string]struct {
		cfg      client.Config
		expected error
	}{
		"no address":       {client.Config{APIKey: key}, client.ErrInvalidRequest},
		"no port":          {client.Config{Addrs: []string{addrs[0], "127.0.0.1"}, APIKey: key}, client.ErrInvalidRequest},
		"key with newline": {client.Config{Addrs: addrs, APIKey: key + "\n"}, client.ErrInvalidRequest},
		"wrong key":        {client.Config{Addrs: addrs, APIKey: "wrong"}, client.ErrAccessDenied},
		"HTTP port":        {client.Config{Addrs: []string{cluster.Nodes[0].HTTP}, APIKey: key}, client.ErrInternalError},
		"TLS to plain":     {client.Config{Addrs: addrs, APIKey: key, TLS: &tls.Config{}}, client.ErrInternalError},
	} {
		assert.ErrorIs(t, getError(client.Dial(t.Context(), row.cfg)), row.expected, name)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, getError(client.Dial(ctx, client.Config{Addrs: []string{newUnresponsiveAddress(t)}})), context.DeadlineExceeded)

	c := dialCluster(t, cluster, withAddrs(newUnresponsiveAddress(t), addrs[2], addrs[2]))
	assert.NoError(t, getError(client.NewQueue[int](c, t.Name()).Size(t.Context())))
}

func testClose(t *testing.T, cluster *clustertest.Cluster) {
	c := dialCluster(t, cluster)
	q := client.NewQueue[int](c, t.Name())
	require.NoError(t, c.Close())
	require.NoError(t, c.Close())
	for _, err := range []error{
		getError(q.Add(t.Context(), 1)), getError(q.Read(t.Context(), 1)), getError(c.ReportPlayers(t.Context(), "s", 1)),
		c.KeepReportingPlayers(t.Context(), "s", func() int { return 1 }),
	} {
		assert.ErrorIs(t, err, client.ErrClosed)
		assert.NotErrorIs(t, err, client.ErrOutcomeUnknown)
	}
}

func testRevokedKey(t *testing.T, cluster *clustertest.Cluster) {
	ctx, control := t.Context(), pb.NewControlClient(cluster.Conn(0))
	key := must(control.CreateKey(ctx, &pb.CreateKeyRequest{Key: &pb.ApiKey{
		Name: "reader", Universes: []int64{clustertest.Universe}, Permissions: []string{string(pb.PermitQueueDequeue)},
	}}))
	q := client.NewQueue[int](dialCluster(t, cluster, func(cfg *client.Config) { cfg.APIKey = key.Secret }), t.Name())
	assert.ErrorIs(t, getError(q.Add(ctx, 1)), client.ErrAccessDenied)
	read := startAsync(t, func() (client.Batch[int], error) { return q.Read(ctx, 1) })
	must(q.Size(ctx))

	must(control.RevokeKey(ctx, &pb.RevokeKeyRequest{Id: key.Key.Id}))
	assert.ErrorIs(t, getError(read()), client.ErrAccessDenied)
	assert.ErrorIs(t, getError(q.Size(ctx)), client.ErrAccessDenied)
}

func testOversizedCall(t *testing.T, cluster *clustertest.Cluster) {
	ctx := t.Context()
	q := client.NewQueue[string](dialCluster(t, cluster, withRetryFor(-1)), t.Name())
	read := startAsync(t, func() (client.Batch[string], error) { return q.Read(ctx, 1) })
	for size := wire.MaxRequestBytes - 256; size <= wire.MaxRequestBytes; size += 32 {
		assert.ErrorIs(t, getError(q.Add(ctx, strings.Repeat("x", size))), client.ErrItemValueSizeTooLarge)
	}
	assert.ErrorIs(t, q.Remove(ctx, strings.Repeat("x", wire.MaxRequestBytes)), client.ErrInvalidRequest)
	must(q.Add(ctx, "small"))
	assert.Equal(t, []string{"small"}, must(read()).Values())
}

func testClockJump(t *testing.T, cluster *clustertest.Cluster) {
	q := client.NewQueue[int](dialCluster(t, cluster), t.Name())
	for i := range 3 {
		must(q.Add(t.Context(), i))
		cluster.Advance(time.Hour)
	}
	assert.Equal(t, []int{0, 1, 2}, must(q.Read(t.Context(), 9)).Values())
}

func testPlayers(t *testing.T, cluster *clustertest.Cluster) {
	c := dialCluster(t, cluster)
	users := func(expected int) func() bool {
		return func() bool { return must(c.ReportPlayers(t.Context(), "lobby", 2)).Users == expected }
	}
	assert.Positive(t, must(c.ReportPlayers(t.Context(), "lobby", 2)).LapsesAfter)
	assert.ErrorIs(t, c.KeepReportingPlayers(t.Context(), "", func() int { return 1 }), client.ErrInvalidRequest)

	var players atomic.Int32
	players.Store(10)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- c.KeepReportingPlayers(ctx, "arena", func() int { return int(players.Load()) }) }()
	require.Eventually(t, users(12), testTimeout, 10*pollInterval)
	players.Store(30)
	require.Eventually(t, users(32), testTimeout, 10*pollInterval)
	cancel()
	require.NoError(t, testutil.ReceiveWithTimeout(t, done))
	assert.Condition(t, users(2))
}

func BenchmarkHashMap(b *testing.B) {
	m := client.NewHashMap[string](dialCluster(b, clustertest.Start(b, clustertest.Config{LimitsOff: true})), "bench")
	keys := make([]string, 100_000)
	for i := range keys {
		keys[i] = fmt.Sprint("player:", i)
	}
	value := strings.Repeat("x", 98)
	run := func(name string, call func(key string) error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(max(1, 256/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(callers *testing.PB) {
				for callers.Next() {
					check(call(keys[rand.N(len(keys))]))
				}
			})
		})
	}
	run("set", func(key string) error { return getError(m.Set(b.Context(), key, value, client.TTL(time.Hour))) })
	run("get", func(key string) error {
		_, _, err := m.Get(b.Context(), key)
		return err
	})
}
