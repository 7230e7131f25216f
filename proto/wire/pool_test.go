package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
)

func TestPoolKeepsOneConnectionToEachTarget(t *testing.T) {
	pool := NewPool(grpc.WithTransportCredentials(insecure.NewCredentials()))
	conn := func(target string) *grpc.ClientConn {
		conn, err := pool.Conn(target)
		require.NoError(t, err)
		return conn
	}
	first := conn("n1")
	assert.Same(t, first, conn("n1"))
	assert.NotSame(t, first, conn("n2"))

	pool.Close()
	assert.Equal(t, connectivity.Shutdown, first.GetState())
	_, err := pool.Conn("n1")
	assert.ErrorIs(t, err, errClosed)
}
