package replica_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
)

func TestLeaseIsValidOnlyWithinWallClockInterval(t *testing.T) {
	t.Parallel()
	const timeout = time.Minute
	var wallMs atomic.Int64
	g := startGroup(t, options{nodes: 1, timeout: timeout, host: func(_ *replicatest.Node, cfg *replica.HostConfig) {
		cfg.WallClock = func() time.Time { return time.UnixMilli(wallMs.Load()) }
	}})
	lease := g.acquireLease(g.replicas[0])
	for wall, expected := range map[time.Duration]bool{-time.Millisecond: false, 0: true, timeout/2 - time.Millisecond: true, timeout / 2: false} {
		wallMs.Store(wall.Milliseconds())
		require.Equal(t, expected, lease.Valid(), "wall clock at %s", wall)
	}
}
