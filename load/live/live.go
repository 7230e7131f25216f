// Package live runs a game in real time against a cluster: on schedule whatever the replies do, or in a
// closed loop.
package live

import (
	"context"
	"sync"
	"time"

	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// MaxInFlight bounds the calls that await a reply. Beyond it, calls are sent late.
	MaxInFlight = 8192
	// LateAfter is how long after its time a call may be sent without counting as late.
	LateAfter = 100 * time.Millisecond

	// catchUpTimeout is how long past the run's end calls that are behind schedule are still sent.
	catchUpTimeout          = time.Second
	interruptedDrainTimeout = 2 * time.Second
)

// Config describes a run.
type Config struct {
	Design   game.Design
	Driver   driver.Driver
	Universe int64
	Seed     uint64
	// LimitsOff disables the game servers' budgets, as the Go client does in such a universe.
	LimitsOff bool
	// MessagingLimits are those of one game server. If nil, they are Roblox's.
	MessagingLimits *pb.ServerMessagingLimits
	// OnSecond, if set, is told about each second of the run when it ends.
	OnSecond func(game.Second)
	// NewClient, if set, gives each server a client of its own, which makes its calls through Backend.Go.
	NewClient func(*game.Server, *Backend) game.Client
}

// Backend is the game.Backend of an open loop. One goroutine runs the game, and a pool makes its calls.
type Backend struct {
	driver    driver.Driver
	loop      game.Loop
	startTime time.Time
	// aborted ends when the calls in flight have had their time.
	aborted context.Context

	jobs        chan job
	workerCount int
	workers     sync.WaitGroup

	sentCount, lateCount int64

	mu          sync.Mutex
	completions []completion
	completed   chan struct{} // Signals that completions is not empty.
}

// job runs on a worker, and returns what must then run on the loop.
type job func() (complete func())

type completion struct {
	at  time.Duration
	run func()
}

// Run runs the design until its duration is over or ctx ends, and then waits for the calls in flight. If they
// take too long, it closes the driver.
func Run(ctx context.Context, cfg Config) (*game.Result, error) {
	b := &Backend{driver: cfg.Driver, startTime: time.Now(), jobs: make(chan job), completed: make(chan struct{}, 1)}
	recorder, duration := game.NewRecorder(), cfg.Design.Duration
	gameConfig := game.Config{
		Loop: &b.loop, Backend: b, Universe: cfg.Universe, Population: cfg.Design.Population, Seed: cfg.Seed,
		StartTime: b.startTime, LimitsOff: cfg.LimitsOff, MessagingLimits: cfg.MessagingLimits, Record: recorder.Record,
	}
	if cfg.NewClient != nil {
		gameConfig.NewClient = func(server *game.Server) game.Client { return cfg.NewClient(server, b) }
	}
	g := game.New(gameConfig)
	defer g.Close()
	sending, cancel := context.WithDeadline(ctx, b.startTime.Add(duration+catchUpTimeout))
	defer cancel()
	aborted, abort := newAbortContext(ctx, duration, cfg.Driver)
	defer abort()
	b.aborted = aborted
	if err := cfg.Design.Source.Start(g); err != nil {
		return nil, err
	}
	var closeSecond func()
	closeSecond = func() {
		if second := recorder.CloseSecond(); cfg.OnSecond != nil {
			cfg.OnSecond(second)
		}
		g.After(time.Second, closeSecond)
	}
	g.After(time.Second, closeSecond)

	b.runLoop(sending, duration, g.IsStopped)
	unsent := int64(0)
	if behind := min(b.getElapsed()-LateAfter, duration) - g.Now(); behind > 0 && !g.IsStopped() {
		unsent = int64(float64(b.sentCount) * float64(behind) / float64(max(g.Now(), time.Microsecond))) // At the rate so far.
	}
	b.drain(g, abort)

	result := recorder.Finish(g)
	result.Elapsed, result.Interrupted, result.Late, result.Unsent = b.getElapsed(), ctx.Err() != nil, b.lateCount, unsent
	return result, nil
}

// newAbortContext returns a context that ends, and closes d, once the calls of a run have had time to finish.
// Its cancel function leaves d open.
func newAbortContext(ctx context.Context, duration time.Duration, d driver.Driver) (context.Context, context.CancelFunc) {
	aborted, cancel := context.WithTimeout(context.WithoutCancel(ctx), duration+game.DrainTimeout)
	keepRunning := context.AfterFunc(ctx, func() { time.AfterFunc(interruptedDrainTimeout, cancel) })
	keepOpen := context.AfterFunc(aborted, func() { _ = d.Close() }) // What matters is that the calls fail, and they are counted.
	return aborted, func() {
		keepRunning()
		keepOpen()
		cancel()
	}
}

// drain stops the game and waits for its calls, those that wait in a server's queue included.
func (b *Backend) drain(g *game.Game, abort context.CancelFunc) {
	g.Stop()
	b.runLoop(b.aborted, game.Never, func() bool { return g.InFlight() == 0 })
	if b.aborted.Err() == nil {
		abort()
	}
	close(b.jobs)
	b.workers.Wait()
	for now := b.takeCompletions(); g.InFlight() > 0 && b.loop.RunNext(now+1); {
		continue
	}
}

// Driver returns the run's driver, which was connected before the run began.
func (b *Backend) Driver() driver.Driver { return b.driver }

func (b *Backend) getElapsed() time.Duration { return time.Since(b.startTime) }

// runLoop runs events as they fall due, until the time end, the end of ctx, or isDone reports true.
func (b *Backend) runLoop(ctx context.Context, end time.Duration, isDone func() bool) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		now := b.takeCompletions()
		for !isDone() && ctx.Err() == nil && b.loop.RunNext(min(now+1, end)) {
			continue
		}
		if isDone() || ctx.Err() != nil || now >= end {
			return
		}
		timer.Reset(min(b.loop.NextTime(), end) - b.getElapsed())
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-b.completed:
		}
	}
}

// takeCompletions moves the finished jobs to the loop. No later one is dated before the time that it returns.
func (b *Backend) takeCompletions() (now time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.completions {
		b.loop.AtInOrder(c.at, c.run)
	}
	b.completions = b.completions[:0]
	return b.getElapsed()
}

// Send implements game.Backend.
func (b *Backend) Send(_ *game.CallSite, call *pb.Call, done func(*pb.Reply)) {
	b.Go(func() func() {
		reply := sendCall(b.driver, call)
		return func() { done(reply) }
	})
}

func sendCall(d driver.Driver, call *pb.Call) *pb.Reply {
	reply, err := d.Do(context.Background(), call) // The cheapest context to wait under.
	if err != nil {
		return pb.Failed(pb.ErrorFrom(err))
	}
	return reply
}

// Go runs work on another goroutine, and then the function that it returns on the loop. It waits while
// MaxInFlight are running, and drops work once the run has been aborted.
func (b *Backend) Go(work func() (complete func())) {
	if b.aborted.Err() != nil {
		return
	}
	select {
	case b.jobs <- work:
	default:
		if b.workerCount < MaxInFlight {
			b.workerCount++
			b.workers.Go(func() { b.runWorker(work) })
			break
		}
		b.jobs <- work
	}
	if b.sentCount++; b.getElapsed()-b.loop.Now() > LateAfter {
		b.lateCount++
	}
}

func (b *Backend) runWorker(first job) {
	for work, ok := first, true; ok; work, ok = <-b.jobs {
		b.addCompletion(work())
	}
}

// addCompletion has the loop run complete. Any goroutine may call it.
func (b *Backend) addCompletion(complete func()) {
	b.mu.Lock()
	b.completions = append(b.completions, completion{b.getElapsed(), complete})
	b.mu.Unlock()
	select {
	case b.completed <- struct{}{}:
	default:
	}
}
