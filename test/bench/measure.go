package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// runTiming holds the duration and latencies of one run.
type runTiming struct {
	elapsed time.Duration
	// latencies has an entry for every call, by caller.
	latencies [][]time.Duration
}

// runCallers has each caller make one call after another, at least one, until ctx ends. The time runs
// until the last response. The first failure ends the run.
func runCallers(ctx context.Context, w workload, seed int, do call) (runTiming, error) {
	callers, ctx := errgroup.WithContext(ctx)
	var isDone atomic.Bool
	defer context.AfterFunc(ctx, func() { isDone.Store(true) })()
	latencies, start := make([][]time.Duration, w.callers), time.Now()
	for caller := range w.callers {
		callers.Go(func() error {
			var seen []time.Duration
			next, sent := w.newRequestSource(seed, caller), time.Since(start)
			for len(seen) == 0 || !isDone.Load() {
				if err := do(next()); err != nil {
					return err
				}
				received := time.Since(start)
				seen, sent = append(seen, received-sent), received
			}
			latencies[caller] = seen
			return nil
		})
	}
	err := callers.Wait()
	return runTiming{time.Since(start), latencies}, err
}

func (s *system) runCallersFor(d time.Duration, w workload, seed int, do call) (runTiming, error) {
	ctx, cancel := context.WithTimeout(s.ctx, d)
	defer cancel()
	t, err := runCallers(ctx, w, seed, do)
	return t, cmp.Or(context.Cause(s.ctx), err)
}

// preloadKeys makes one call for every key, and waits until the system is idle.
func (s *system) preloadKeys(w workload, do call) error {
	if err := s.callEachKey(w, do); err != nil {
		return err
	}
	return s.waitUntilIdle()
}

// callEachKey makes one call for every key, with the same values and scores on every system.
func (s *system) callEachKey(w workload, do call) error {
	const loaders = 256
	callers, ctx := errgroup.WithContext(s.ctx)
	for first := range loaders {
		callers.Go(func() error {
			random := rand.New(rand.NewPCG(1<<63, uint64(first)))
			for key := first; key < len(w.keys) && ctx.Err() == nil; key += loaders {
				if err := do(w.newRequest(first%w.callers, key, random)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := callers.Wait()
	return cmp.Or(context.Cause(s.ctx), err)
}

// metric names something that is measured, with its unit.
type metric string

const (
	rate        metric = "calls/s"
	p50         metric = "median, ms"
	p99         metric = "p99, ms"
	maxLatency  metric = "longest, ms"
	serverCPU   metric = "servers' CPU, µs a call"
	clientCPU   metric = "client's CPU, µs a call"
	itemBytes   metric = "live bytes an item"
	idleCPU     metric = "% of a core"
	idleMemory  metric = "resident MB"
	peakStored  metric = "peak resident MB while storing it"
	peakRead    metric = "peak resident MB while reading it back"
	diskUsed    metric = "MB on its disk"
	storeRate   metric = "MB/s stored"
	readRate    metric = "MB/s read back"
	restartTime metric = "seconds from its start until it is ready"
)

type metricValues map[metric]float64

func (t runTiming) summarize() metricValues {
	all := slices.Concat(t.latencies...)
	slices.Sort(all)
	getPercentileMs := func(percent int) float64 { return toMilliseconds(all[(len(all)*percent+99)/100-1]) }
	return metricValues{rate: float64(len(all)) / t.elapsed.Seconds(), p50: getPercentileMs(50), p99: getPercentileMs(99), maxLatency: getPercentileMs(100)}
}

func toMilliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// measureRun warms up, times one run and waits until the system is idle. CPU is taken over all three, and
// divided by all their calls, so that the work which a call leaves behind is charged to it.
func (s *system) measureRun(d time.Duration, w workload, round int, do call, background func(context.Context) error) (metricValues, error) {
	servers, serversErr := readResourceUsage(s.pids...)
	client, clientErr := readResourceUsage(os.Getpid())
	if err := cmp.Or(context.Cause(s.ctx), serversErr, clientErr); err != nil {
		return nil, err
	}
	var warm, timed runTiming
	err := s.runWithBackground(background, func() (err error) {
		if warm, err = s.runCallersFor(d/5, w, 2*round, do); err == nil {
			timed, err = s.runCallersFor(d, w, 2*round+1, do)
		}
		return err
	})
	clientAfter, clientErr := readResourceUsage(os.Getpid())
	if err := cmp.Or(err, clientErr); err != nil {
		return nil, err
	}
	err = s.waitUntilIdle()
	serversAfter, serversErr := readResourceUsage(s.pids...)
	result, calls := timed.summarize(), float64(warm.countCalls()+timed.countCalls())
	result[serverCPU] = (serversAfter.cpuSeconds - servers.cpuSeconds) * 1e6 / calls
	result[clientCPU] = (clientAfter.cpuSeconds - client.cpuSeconds) * 1e6 / calls
	return result, cmp.Or(err, serversErr)
}

// runWithBackground calls work while background, unless it is nil, runs in another goroutine.
func (s *system) runWithBackground(background func(context.Context) error, work func() error) error {
	if background == nil {
		return work()
	}
	ctx, cancel := context.WithCancel(s.ctx)
	var task errgroup.Group
	task.Go(func() error { return background(ctx) })
	err := work()
	cancel()
	return cmp.Or(err, task.Wait())
}

func (t runTiming) countCalls() (n int) {
	for _, seen := range t.latencies {
		n += len(seen)
	}
	return n
}
