package storegroup

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica/replicatest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestStalledLeaderReportsWriteRejection(t *testing.T) {
	f, leader := startStableFixture(t)
	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "k", "1"))
	g := f.groups[leader]
	require.Empty(t, g.DescribeWriteRejection())

	g.machine.mu.Lock() // No entry can be applied.
	result := submitOp(g, newMapOp(peerv1.Verb_SET, "k", "2"))
	require.Eventually(t, func() bool { return g.commitWaitStart.Load() != 0 }, replicatest.WaitTimeout, time.Millisecond)
	g.commitWaitStart.Add(-int64(stallTimeout))
	rejection := g.DescribeWriteRejection()
	g.machine.mu.Unlock()
	require.Contains(t, rejection, "has waited more than 10s")
	<-result
	require.Empty(t, g.DescribeWriteRejection())
}
