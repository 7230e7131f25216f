package usage

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

func TestHistorySurvivesForwardAndBackwardClockSteps(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	var offset atomic.Int64
	r, err := Open(Config{
		Dir: t.TempDir(), Meter: NewMeter(), Logger: slog.New(slog.DiscardHandler),
		Now:       func() time.Time { return start.Add(time.Duration(offset.Load())) },
		Directory: func() *peerv1.Directory { return &peerv1.Directory{Universes: []*pb.Universe{{Id: 1}}} },
		Memory:    func() map[int]map[peerv1.Space]int64 { return nil },
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, r.Close()) }()
	lastSeen := start
	for _, step := range []time.Duration{0, 2 * Retention, 0} {
		offset.Store(int64(step))
		lastSeen = r.handleBackwardStep(lastSeen)
		r.mu.Lock()
		r.collectCounts(false)
		r.cfg.Meter.Called(api.Outcome{Space: liveSpace, Method: method.QueueAdd, Units: 1})
		r.collectCounts(false)
		err := r.saveHistory()
		r.mu.Unlock()
		require.NoError(t, err)
	}
	series, err := r.Query(t.Context(), &peerv1.UsageQuery{Universe: 1, FromMs: start.UnixMilli(), ToMs: start.Add(time.Minute).UnixMilli(), StepMs: 60_000})
	require.NoError(t, err)
	require.Len(t, series.Points, 1)
	require.EqualValues(t, 2, series.Points[0].Calls[0].Count)
}
