package live

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/workload"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// slowDriver replies after a delay, or fails when it is closed.
type slowDriver struct {
	delay  time.Duration
	closed chan struct{}
	once   sync.Once
}

func (d *slowDriver) Do(context.Context, *pb.Call) (*pb.Reply, error) {
	select {
	case <-time.After(d.delay):
		return &pb.Reply{Response: &pb.Reply_Done{Done: &pb.Done{Units: 1}}}, nil
	case <-d.closed:
		return nil, pb.Unavailablef("closed")
	}
}

func (d *slowDriver) Close() error {
	d.once.Do(func() { close(d.closed) })
	return nil
}

func newConfig(t *testing.T, players string, delay time.Duration) Config {
	w, err := workload.Parse("game.yaml", []byte("{players: "+players+", duration: 3s, calls: [{method: queue.size, structure: q, every: 1s}]}"))
	require.NoError(t, err)
	return Config{Design: w.BuildDesign(0), Driver: &slowDriver{delay: delay, closed: make(chan struct{})}}
}

func TestOpenLoopKeepsItsScheduleWhateverTheLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := Run(t.Context(), newConfig(t, "100", 2*time.Second))
		require.NoError(t, err)
		assert.Equal(t, []int64{300, 300, 0, 0}, []int64{result.Accepted, result.Units, result.Late, result.Unsent})
		assert.InEpsilon(t, 2*time.Second, result.GetLatency(50), 0.01)
	})
}

func TestOpenLoopReportsCallsThatItCouldNotSendInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := Run(t.Context(), newConfig(t, "10000", 3*time.Second))
		require.NoError(t, err)
		assert.Positive(t, result.Late)
		assert.InEpsilon(t, 30_000, result.Accepted+result.Unsent, 0.01)
		assert.Greater(t, result.GetLatency(99), 5*time.Second, "latency counts from when a call was due")
	})
}

func TestInterruptedRunFailsCallsThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithTimeout(t.Context(), 995*time.Millisecond)
		defer interrupt()
		result, err := Run(ctx, newConfig(t, "100", time.Hour))
		require.NoError(t, err)
		assert.True(t, result.Interrupted)
		assert.EqualValues(t, 100, result.Failed)
		assert.Equal(t, 995*time.Millisecond+interruptedDrainTimeout, result.Elapsed)
	})
}

func TestClosedLoopWaitsForEachReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := newConfig(t, "100", 100*time.Millisecond)
		closed := ClosedLoop{Concurrency: 4, NewCaller: cfg.Design.Source.(*workload.Source).NewClosedLoop}
		assert.EqualValues(t, 4*30, RunClosedLoop(t.Context(), cfg, closed).Accepted)
		closed.MaxCalls = 7
		assert.EqualValues(t, 7, RunClosedLoop(t.Context(), cfg, closed).Accepted)
	})
}
