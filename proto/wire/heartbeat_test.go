package wire

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestHeartbeatsKeepConnectionOpenUntilTheyStopArriving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		localSocket, remoteSocket := net.Pipe()
		local, remote, startTime := NewFramedConn(localSocket), NewFramedConn(keepOpenConn{remoteSocket}), time.Now()
		const remoteLifetime = 10*HeartbeatInterval + time.Second
		ctx, cancel := context.WithTimeout(t.Context(), remoteLifetime)
		defer cancel()
		go local.RunHeartbeats(t.Context(), 3)
		go func() {
			remote.RunHeartbeats(ctx, 100)
			_ = remote.Send(&pb.ReplyFrame{Nodes: 3}) // A failure fails ReadFrameLength too.
		}()

		length, err := local.ReadFrameLength(100)
		require.NoError(t, err)
		require.Equal(t, remoteLifetime, time.Since(startTime))
		_, err = local.ReadBody(length)
		require.NoError(t, err)
		_, err = local.ReadFrameLength(100)
		require.Error(t, err)
		require.Equal(t, 14*HeartbeatInterval, time.Since(startTime))
	})
}

// keepOpenConn is the socket of a machine that loses power, and so never closes it.
type keepOpenConn struct{ net.Conn }

func (keepOpenConn) Close() error { return nil }
