package live

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// A caller hands in its samples in batches, so that calls do not meet at the recorder's lock.
const (
	flushSamples  = 64
	flushInterval = 100 * time.Millisecond
)

// ClosedLoop describes callers that each start a call as soon as their last one has finished.
type ClosedLoop struct {
	Concurrency int
	// MaxCalls, if not zero, ends the run after that many calls.
	MaxCalls int64
	// NewCaller returns a function that starts call number n in g.
	NewCaller func(g *game.Game) (start func(n int64))
}

// closedLoopRun is what the callers share.
type closedLoopRun struct {
	driver    driver.Driver
	startTime time.Time
	stopping  atomic.Bool

	mu       sync.Mutex
	recorder *game.Recorder
}

// caller is the backend of a game of its own, and sends one call at a time.
type caller struct {
	*closedLoopRun
	loop    game.Loop
	now     time.Duration // As of the last reply.
	samples []game.Sample
}

// RunClosedLoop is Run for a closed loop. It uses only the duration of cfg.Design.
func RunClosedLoop(ctx context.Context, cfg Config, closed ClosedLoop) *game.Result {
	r := &closedLoopRun{driver: cfg.Driver, startTime: time.Now(), recorder: game.NewRecorder()}
	_, abort := newAbortContext(ctx, cfg.Design.Duration, cfg.Driver)
	defer abort()
	defer context.AfterFunc(ctx, func() { r.stopping.Store(true) })()

	callCount, callerCount := closed.MaxCalls, int64(closed.Concurrency)
	if callCount == 0 {
		callCount = math.MaxInt64
	}
	var callers sync.WaitGroup
	var g *game.Game
	for index := range callerCount {
		c := &caller{closedLoopRun: r}
		g = game.New(game.Config{Loop: &c.loop, Backend: c, Universe: cfg.Universe, Seed: cfg.Seed + uint64(index), StartTime: r.startTime, Record: c.keepSample})
		// Each caller takes a range of call numbers of its own, so that they share no counter.
		share, extra := callCount/callerCount, callCount%callerCount
		from, to := index*share+min(index, extra), (index+1)*share+min(index+1, extra)
		ownGame, start := g, closed.NewCaller(g)
		callers.Go(func() { c.run(ownGame, start, from, to, cfg.Design.Duration) })
	}
	finished := make(chan struct{})
	go func() {
		callers.Wait()
		close(finished)
	}()
	r.reportSeconds(finished, cfg.OnSecond)

	result := r.recorder.Finish(g)
	result.Elapsed, result.Interrupted = time.Since(r.startTime), ctx.Err() != nil
	return result
}

func (r *closedLoopRun) reportSeconds(finished <-chan struct{}, onSecond func(game.Second)) {
	for end := time.Second; ; end += time.Second {
		select {
		case <-finished:
			return
		case <-time.After(time.Until(r.startTime.Add(end + 2*flushInterval))): // Callers hand in a second's last samples after it ends.
		}
		r.mu.Lock()
		second := r.recorder.CloseSecond()
		r.mu.Unlock()
		if onSecond != nil {
			onSecond(second)
		}
	}
}

func (c *caller) run(g *game.Game, start func(int64), from, to int64, duration time.Duration) {
	c.loop.RunNext(time.Since(c.startTime))
	for n := from; n < to && c.now < duration && !c.stopping.Load(); n++ {
		for start(n); g.InFlight() > 0; {
			next := c.loop.NextTime()
			time.Sleep(next - c.now) // Only an update's backoff lies in the future.
			c.loop.RunNext(next + 1)
		}
	}
	c.flushSamples()
}

// Send implements game.Backend.
func (c *caller) Send(_ *game.CallSite, call *pb.Call, done func(*pb.Reply)) {
	reply := sendCall(c.driver, call)
	c.now = time.Since(c.startTime)
	c.loop.AtInOrder(c.now, func() { done(reply) })
}

func (c *caller) keepSample(sample *game.Sample) {
	c.samples = append(c.samples, *sample)
	if len(c.samples) >= flushSamples || sample.End-c.samples[0].Start >= flushInterval {
		c.flushSamples()
	}
}

func (c *caller) flushSamples() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.samples {
		c.recorder.Record(&c.samples[i])
	}
	c.samples = c.samples[:0]
}
