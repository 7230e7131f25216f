package platform

import "net"

// PeekByte always reports false, because Go's sockets on Windows use overlapped reads.
func PeekByte(net.Conn) (first byte, ok bool) { return 0, false }
