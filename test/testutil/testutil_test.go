package testutil

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPollReturnsLastErrorAfterTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		require.ErrorIs(t, Poll(t.Context(), func() error { return io.EOF }), io.EOF)
		require.InDelta(t, Timeout, time.Since(start), float64(PollInterval))
	})
}

func TestBlockWithListenerIsNotFree(t *testing.T) {
	port := FreePorts(t)
	require.NotEqual(t, port, FreePorts(t))
	listener, err := net.ListenPacket("udp", FormatLoopbackAddr(port+42))
	require.NoError(t, err)
	defer listener.Close()
	require.False(t, isBlockFree(port))
}

func TestMetricsSumSamples(t *testing.T) {
	metrics, err := ParseMetrics("calls{kind=\"a\",node=\"1\"} 1\ncalls{kind=\"a\",node=\"2\"} 2\ncalls{kind=\"b\"} 4\ncalls_total 8\n")
	require.NoError(t, err)
	require.Equal(t, map[string]float64{"a": 3, "b": 4}, metrics.SumByLabel("calls", "kind"))
	sum, found := metrics.Sum("calls")
	require.True(t, found)
	require.Equal(t, 7.0, sum)
	_, found = metrics.Sum("absent")
	require.False(t, found)
}
