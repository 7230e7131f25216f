//go:build unix

package platform

import (
	"errors"
	"net"
	"syscall"
)

// PeekByte waits for the first byte of a plain TCP connection, and leaves it unread. It reports false for any other
// connection, and for one that has failed.
func PeekByte(conn net.Conn) (first byte, ok bool) {
	socket, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return 0, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	buffer, count := make([]byte, 1), 0
	err = raw.Read(func(fd uintptr) (done bool) {
		var err error
		count, _, err = syscall.Recvfrom(int(fd), buffer, syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	return buffer[0], err == nil && count == 1
}
