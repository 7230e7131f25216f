package connlimit

import (
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFullPortRejectsConnectionsUntilOneCloses(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	accepted := make(chan net.Conn, 4)
	go func() {
		defer close(accepted)
		listener := &Listener{Listener: socket, Limit: 1, Logger: slog.New(slog.DiscardHandler)}
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted <- conn
		}
	}()
	defer func() {
		socket.Close()
		for conn := range accepted {
			conn.Close()
		}
	}()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", socket.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		return conn
	}

	dial()
	first := <-accepted
	require.IsType(t, &net.TCPConn{}, first)
	_, err = dial().Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)

	require.NoError(t, first.Close())
	third := dial()
	select {
	case conn := <-accepted:
		defer conn.Close()
		require.Equal(t, third.LocalAddr().String(), conn.RemoteAddr().String())
	case <-time.After(30 * time.Second):
		t.Fatal("the closed connection still counts")
	}
}
