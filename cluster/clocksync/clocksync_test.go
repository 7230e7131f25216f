package clocksync

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/clustertime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// newSynchronizer returns the Synchronizer of n1 in a cluster of three, whose wall clock is an hour ahead.
func newSynchronizer(peerErr error, savedTimes *[]time.Time) *Synchronizer {
	layout := &peerv1.Layout{Nodes: []string{"n1", "n2", "n3"}, Coordinator: &peerv1.Layout_Group{
		Replicas: []*peerv1.Layout_Replica{{Node: "n1"}, {Node: "n2"}, {Node: "n3"}},
	}}
	startedAt := time.Now()
	clock := clustertime.New(func() time.Time { return time.Now().Add(time.Hour) }, func() time.Duration { return time.Since(startedAt) })
	return &Synchronizer{
		Node: "n1", Clock: LocalClock{Clock: clock}, Logger: slog.New(slog.DiscardHandler),
		Layout: func() *peerv1.Layout { return layout },
		ReadPeerClock: func(context.Context, string) (*peerv1.ClockReading, error) {
			return &peerv1.ClockReading{WallUs: time.Now().UnixMicro(), ClusterUs: time.Now().UnixMicro(), IsSet: true}, peerErr
		},
		SaveTime: func(now time.Time) error { *savedTimes = append(*savedTimes, now); return nil },
	}
}

func TestRunRoundAdoptsAndSavesMajorityTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var savedTimes []time.Time
		s := newSynchronizer(nil, &savedTimes)
		s.RunRound(t.Context())
		s.RunRound(t.Context())
		require.True(t, s.Clock.IsSet())
		require.Equal(t, time.Hour, s.Clock.WallOffset())
		require.Len(t, savedTimes, 1)
		require.True(t, savedTimes[0].Equal(time.Now()))
	})
}

func TestIsolatedNodeNeverSetsClusterTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var savedTimes []time.Time
		s := newSynchronizer(errors.New("the peer is down"), &savedTimes)
		ctx, cancel := context.WithTimeout(t.Context(), 5*tieBreakDelay)
		defer cancel()
		s.Run(ctx)
		require.False(t, s.Clock.IsSet())
		require.Empty(t, savedTimes)
	})
}
