package testutil

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Blocks lie below the ephemeral port range of every operating system.
const (
	firstPort     = 10_000
	portsPerBlock = 100
	blockCount    = 100
)

// FreePorts is ReservePorts until the test ends. Its result is a --port for up to ten nodes.
func FreePorts(t testing.TB) int {
	t.Helper()
	port, reservation, err := ReservePorts()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reservation.Close() })
	return port
}

// ReservePorts returns the first of 99 consecutive loopback ports that are free for TCP and UDP.
// reservation listens on the port after them, which keeps other callers, in any process, from
// taking the block while its servers restart.
func ReservePorts() (port int, reservation io.Closer, err error) {
	for _, block := range rand.Perm(blockCount) {
		port = firstPort + block*portsPerBlock
		listener, err := net.Listen("tcp", FormatLoopbackAddr(port+portsPerBlock-1))
		if err != nil {
			continue
		}
		if isBlockFree(port) {
			return port, listener, nil
		}
		_ = listener.Close()
	}
	return 0, nil, fmt.Errorf("none of the %d blocks of ports from %d is free", blockCount, firstPort)
}

// FormatLoopbackAddr returns the address of port on 127.0.0.1.
func FormatLoopbackAddr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func isBlockFree(port int) bool {
	for offset := range portsPerBlock - 1 {
		addr := FormatLoopbackAddr(port + offset)
		if tcp, err := net.Listen("tcp", addr); err != nil || tcp.Close() != nil {
			return false
		}
		if udp, err := net.ListenPacket("udp", addr); err != nil || udp.Close() != nil {
			return false
		}
	}
	return true
}
