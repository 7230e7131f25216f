package usage

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/limit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var liveSpace = peerv1.Space{Universe: 1}

func TestTopKeysRankHotKeyFirst(t *testing.T) {
	meter := NewMeter()
	for i := range 100_000 {
		key := fmt.Sprint("cold", i)
		if i%20 == 0 {
			key = "hot"
		}
		meter.Spent(limit.Charge{Space: liveSpace, Partition: 5, Name: "m", Key: key, Units: 1, KeyWrites: 1})
	}
	points, _ := meter.collectPoints()
	point := points[liveSpace]
	require.Equal(t, "hot", point.Keys[0].Key)
	require.InDelta(t, 4975, point.Keys[0].Writes, 25)
	require.Len(t, point.Keys, TopCount)
	require.EqualValues(t, 100_000, point.Structures[0].Units)
	require.Nil(t, point.Structures[0].Partition)
	require.EqualValues(t, 5, point.Partitions[0].GetPartition())
}

func TestAlertThresholds(t *testing.T) {
	calls := func(status pb.Status, count int64) *peerv1.Point {
		return &peerv1.Point{Calls: []*peerv1.Point_Calls{{Count: 100 - count}, {Status: status, Count: count}}}
	}
	memory := func(peak, last int64, off bool) *peerv1.Point {
		return &peerv1.Point{Quota: &pb.Quota{MemoryBytes: 100}, LimitsOff: off, Memory: []*peerv1.Point_Memory{{PeakBytes: peak, LastBytes: last}}}
	}
	for _, row := range []struct {
		point    *peerv1.Point
		expected []string
	}{
		{&peerv1.Point{}, nil},
		{calls(pb.Status_NoItemFound, 90), nil},
		{calls(pb.Status_InvalidRequest, 20), nil},
		{calls(pb.Status_InvalidRequest, 21), []string{"Failures"}},
		{calls(pb.Status_PartitionRequestsOverLimit, 10), nil},
		{calls(pb.Status_TotalRequestsOverLimit, 11), []string{"Throttling"}},
		{calls(pb.Status_TotalMemoryOverLimit, 1), []string{"Memory full"}},
		{memory(70, 70, false), nil},
		{memory(71, 0, false), []string{"Memory high"}},
		{memory(130, 100, false), []string{"Memory high"}},
		{memory(101, 101, false), []string{"Memory full", "Memory high"}},
		{memory(500, 500, true), nil},
	} {
		var actual []string
		for _, alert := range memoryStoreLabels.evaluateAlerts([]*peerv1.Point{row.point}) {
			actual = append(actual, alert.Name)
		}
		require.Equal(t, row.expected, actual, "%v", row.point)
	}
}

func TestHistorySurvivesRestartsForThirtyDays(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	var elapsed atomic.Int64
	cfg := Config{
		Dir: t.TempDir(), Meter: NewMeter(), Logger: slog.New(slog.DiscardHandler),
		Now:       func() time.Time { return start.Add(time.Duration(elapsed.Load())) },
		Monotonic: func() time.Duration { return time.Duration(elapsed.Load()) },
		Directory: func() *peerv1.Directory { return &peerv1.Directory{Universes: []*pb.Universe{{Id: 1, Label: "game"}}} },
		Memory:    func() map[int]map[peerv1.Space]int64 { return nil },
	}
	// Each run counts some calls, and returns the count of each minute so far.
	recordCalls := func(at time.Duration, calls int) (counts []int64) {
		elapsed.Store(int64(at - time.Hour)) // A run prunes once its time has held for an hour.
		r, err := Open(cfg)
		require.NoError(t, err)
		defer func() { require.NoError(t, r.Close()) }()
		elapsed.Store(int64(at))
		r.mu.Lock()
		r.collectCounts(false)
		r.mu.Unlock()
		for range calls {
			cfg.Meter.Called(api.Outcome{Space: liveSpace, Method: method.QueueAdd, Units: 1})
		}
		r.mu.Lock()
		err = r.saveHistory() // Prunes.
		r.mu.Unlock()
		require.NoError(t, err)
		series, err := r.Query(t.Context(), &peerv1.UsageQuery{
			Universe: 1, FromMs: start.UnixMilli(), ToMs: start.Add(2 * Retention).UnixMilli(), StepMs: 60_000,
		})
		require.NoError(t, err)
		for _, point := range series.Points {
			counts = append(counts, point.Calls[0].Count)
		}
		return counts
	}
	require.Equal(t, []int64{2}, recordCalls(0, 2))
	require.Equal(t, []int64{5}, recordCalls(30*time.Second, 3))
	require.Equal(t, []int64{5, 7}, recordCalls(time.Hour, 7))
	require.Equal(t, []int64{7}, recordCalls(Retention+time.Minute, 0))
	require.Empty(t, recordCalls(Retention+2*time.Hour, 0))
}

// openWithFrozenClock returns a recorder of universe 1 whose clock is frozen at 0, and a query of that minute.
func openWithFrozenClock(t *testing.T) (*Recorder, *peerv1.UsageQuery) {
	r, err := Open(Config{
		Dir: t.TempDir(), Meter: NewMeter(), Logger: slog.New(slog.DiscardHandler),
		Now:       func() time.Time { return time.UnixMilli(0) },
		Directory: func() *peerv1.Directory { return &peerv1.Directory{Universes: []*pb.Universe{{Id: 1}}} },
		Memory:    func() map[int]map[peerv1.Space]int64 { return nil },
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r, &peerv1.UsageQuery{Universe: 1, ToMs: 60_000, StepMs: 60_000}
}

func TestQueryCountsSavedAndBufferedMinuteOnce(t *testing.T) {
	r, query := openWithFrozenClock(t)
	r.cfg.Meter.Called(api.Outcome{Space: liveSpace, Method: method.QueueAdd})
	require.NoError(t, r.runAfterCollect(r.saveHistory))
	r.cfg.Meter.Called(api.Outcome{Space: liveSpace, Method: method.QueueAdd})
	series, err := r.Query(t.Context(), query)
	require.NoError(t, err)
	require.EqualValues(t, 2, series.Points[0].Calls[0].Count)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = r.Query(cancelled, query)
	require.ErrorIs(t, err, context.Canceled, "a scan stops when its context is cancelled")
}

func TestMemoryMovedBetweenGroupsRaisesNoCriticalAlert(t *testing.T) {
	r, query := openWithFrozenClock(t)
	const overHalf = 40_000
	r.mu.Lock()
	r.cfg.Memory = func() map[int]map[peerv1.Space]int64 {
		return map[int]map[peerv1.Space]int64{0: {liveSpace: overHalf}, 1: {}}
	}
	r.collectCounts(true)
	r.cfg.Memory = func() map[int]map[peerv1.Space]int64 {
		return map[int]map[peerv1.Space]int64{0: {}, 1: {liveSpace: overHalf}}
	}
	r.collectCounts(true)
	r.mu.Unlock()
	series, err := r.Query(t.Context(), query)
	require.NoError(t, err)
	_, last := SumBytes(series.Points[0])
	require.EqualValues(t, overHalf, last)
	for _, alert := range memoryStoreLabels.evaluateAlerts(series.Points) {
		require.NotEqual(t, Critical, alert.Level, alert.Message)
	}
}

func TestMinutePeakCountsMovedPartitionOnce(t *testing.T) {
	r, query := openWithFrozenClock(t)
	const partitionBytes = 40_000
	r.mu.Lock()
	for owner := range 2 {
		directory := &peerv1.Directory{Layout: &peerv1.Layout{ReshapeRevision: uint64(owner)}}
		r.cfg.Directory = func() *peerv1.Directory { return directory }
		r.cfg.Memory = func() map[int]map[peerv1.Space]int64 {
			return map[int]map[peerv1.Space]int64{owner: {liveSpace: partitionBytes}, 1 - owner: {}}
		}
		r.collectCounts(true)
	}
	r.mu.Unlock()
	series, err := r.Query(t.Context(), query)
	require.NoError(t, err)
	peak, _ := SumBytes(series.Points[0])
	require.EqualValues(t, partitionBytes, peak)
}

func TestWebhookRedirectFailsPost(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/sign-in" {
			http.Redirect(w, r, "/sign-in", http.StatusFound)
		}
	}))
	defer hook.Close()
	require.EqualError(t, Notifier{URL: hook.URL}.postAlert(t.Context(), webhookBody{}), "the webhook returned status 302, expected 2xx")
}

func TestUniverseDeletedBeforeCollectionKeepsLabel(t *testing.T) {
	cfg := Config{
		Dir: t.TempDir(), Meter: NewMeter(), Logger: slog.New(slog.DiscardHandler), Now: time.Now,
		Directory: func() *peerv1.Directory { return nil },
		Memory:    func() map[int]map[peerv1.Space]int64 { return nil },
	}
	r, err := Open(cfg)
	require.NoError(t, err)
	defer func() { require.NoError(t, r.Close()) }()
	cfg.Meter.Called(api.Outcome{Space: liveSpace, Universe: &pb.Universe{Id: 1, Label: "brief", Live: &pb.Quota{}}, Method: method.QueueAdd})
	list, err := r.ListMeasuredSpaces(t.Context(), &peerv1.Ack{})
	require.NoError(t, err)

	entry := list.Spaces[0]
	leader := &peerv1.MeasuredSpace{Universe: &pb.Universe{Id: 1}, LastMs: entry.LastMs + 1}
	for _, pair := range [][2]*peerv1.MeasuredSpace{{entry.CloneVT(), leader}, {leader.CloneVT(), entry}} {
		mergeMeasured(pair[0], pair[1])
		require.Equal(t, "brief", pair[0].Universe.Label)
	}
}

func TestMissedSampleCausesNoDipInLiveMemory(t *testing.T) {
	newSecond := func(atMs int64, bytesByGroup ...int64) *peerv1.Point {
		point := &peerv1.Point{AtMs: atMs}
		for group, bytes := range bytesByGroup {
			point.Memory = append(point.Memory, &peerv1.Point_Memory{Group: uint32(group), PeakBytes: bytes, LastBytes: bytes})
		}
		return point
	}
	points := []*peerv1.Point{newSecond(0, 1, 10), newSecond(1000, 2), newSecond(maxSampleGapMs+1000, 3)}
	fillSampleGaps(points)
	for i, expected := range []int64{11, 12, 3} {
		peak, _ := SumBytes(points[i])
		require.Equal(t, expected, peak)
	}
}
