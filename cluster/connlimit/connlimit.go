// Package connlimit bounds the connections of a node's ports, so that they cannot take the file
// descriptors that logs, snapshots and outgoing connections need.
package connlimit

import (
	"log/slog"
	"net"
	"slices"
	"syscall"
	"time"
)

// warningInterval is the least time between two warnings about one port.
const warningInterval = time.Minute

// Limits is the most connections that each port keeps open.
type Limits struct{ GRPC, HTTP, Peer, Gossip int }

// ComputeLimits gives the ports about two thirds of a process's limit on open files. Each port has
// its own part, so that a flood on one leaves the others reachable.
func ComputeLimits(openFileLimit int) Limits {
	return Limits{
		GRPC:   min(openFileLimit/4, 10_000),
		HTTP:   min(openFileLimit/4, 20_000),
		Peer:   min(openFileLimit/8, 10_000),
		Gossip: min(openFileLimit/32, 1_000),
	}
}

// Limiter counts the open connections of one port. It does not wrap them, because gRPC treats a
// *net.TCPConn specially, and so looks for the closed ones when it is full. It is not safe for concurrent use.
type Limiter struct {
	// Port names the port in the log.
	Port   string
	Limit  int
	Logger *slog.Logger

	accepted []syscall.RawConn
	warnedAt time.Time
}

// Admit counts a new connection, or closes it and reports false if Limit connections are open.
// Leaving it in the accept queue would make its client hang instead.
func (l *Limiter) Admit(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return true // It holds no file descriptor.
	}
	if len(l.accepted) >= l.Limit {
		l.accepted = slices.DeleteFunc(l.accepted, func(raw syscall.RawConn) bool { return raw.Control(func(uintptr) {}) != nil })
	}
	if raw, err := socket.SyscallConn(); err == nil && len(l.accepted) < l.Limit {
		l.accepted = append(l.accepted, raw)
		return true
	}
	_ = conn.Close() // Nothing has been written to it.
	if time.Since(l.warnedAt) >= warningInterval {
		l.warnedAt = time.Now()
		l.Logger.Warn("a port is at its connection limit and closes new connections; the limit follows the process's limit on open files",
			"port", l.Port, "limit", l.Limit)
	}
	return false
}

// Listener accepts only the connections that its Limiter admits.
type Listener struct {
	net.Listener
	Limiter
}

// Accept is not safe for concurrent use.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		if conn, err := l.Listener.Accept(); err != nil || l.Admit(conn) {
			return conn, err
		}
	}
}
