// Package traffic calls a cluster while faults are injected, and records a history for package model.
package traffic

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

const (
	// The callers of a series wake together once a tick, so that a light load still has races in it.
	tickInterval    = 160 * time.Millisecond
	requestsPerTick = 2
	// ledgerInterval is short so that a fault is likely to find a write in flight.
	ledgerInterval = 30 * time.Millisecond
	// requestTimeout is that of unary and REST calls. It is shorter than a failover, which leaves unknown outcomes.
	requestTimeout = 700 * time.Millisecond
)

var watchedKinds = []model.Kind{model.HashMap, model.SortedMap, model.Queue}

// Endpoint is a node's gRPC connection and the URL of its HTTP port.
type Endpoint struct {
	Conn    grpc.ClientConnInterface
	BaseURL string
}

// Config says where the traffic goes.
type Config struct {
	Seed uint64
	// Clients are Go clients. Each has a caller in every series.
	Clients []*client.Client
	// GetEndpoints returns those of the current members, running or not.
	GetEndpoints func() []Endpoint
	APIKey       string
	// Placement is the first one. SetPlacement replaces it.
	Placement *pb.Placement
}

// Traffic is a set of running callers. Each group has a series for each kind that it holds, where the
// Go clients race unary and REST calls to any node, and ledgers: queues and counters that are only added
// to, where no later write can mask one that was lost or applied twice. One memory partition and
// one durable partition have the same, whichever groups they move to.
type Traffic struct {
	*recorder
	cfg        Config
	placement  atomic.Pointer[pb.Placement]
	httpClient *http.Client
	series     []*objectSeries
	stopping   chan struct{}
	callers    sync.WaitGroup
	// Stop waits for the calls in flight, and starts no more.
	Stop func()
}

// Start starts the callers. Cancelling ctx cancels their calls.
func Start(ctx context.Context, cfg Config) *Traffic {
	t := &Traffic{
		recorder: newRecorder(), cfg: cfg, stopping: make(chan struct{}),
		httpClient: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}},
	}
	t.SetPlacement(cfg.Placement)
	t.Stop = sync.OnceFunc(func() {
		close(t.stopping)
		t.callers.Wait()
		t.httpClient.CloseIdleConnections()
	})
	seeds := rand.New(rand.NewPCG(cfg.Seed, 0))
	for _, kind := range slices.Sorted(maps.Keys(verbMixes)) {
		keys := allKeys[:1]
		if isOrdered(kind) {
			keys = allKeys
		}
		for _, groupIndex := range append(t.findGroups(kind), followsPartition) {
			if _, ok := ledgerVerbs[kind]; ok {
				c := caller{Traffic: t, series: t.addSeries(kind, groupIndex, keys)}
				t.callers.Go(func() { c.runLedger(ctx) })
			}
			t.startContenders(ctx, t.addSeries(kind, groupIndex, keys), seeds)
		}
	}
	// The batches and watches of this series span groups.
	t.startContenders(ctx, t.addSeries(model.HashMap, 0, allKeys), seeds)
	return t
}

func (t *Traffic) addSeries(kind model.Kind, groupIndex int, keys []string) *objectSeries {
	s := &objectSeries{kind: kind, groupIndex: groupIndex, keys: keys}
	t.series = append(t.series, s)
	return s
}

func (t *Traffic) startContenders(ctx context.Context, series *objectSeries, seeds *rand.Rand) {
	if slices.Contains(watchedKinds, series.kind) {
		series.watched = make(chan *watchedObject)
		t.callers.Go(func() { t.runWatcher(ctx, series) })
	}
	phase := time.Duration(seeds.Int64N(int64(tickInterval)))
	for index := range len(t.cfg.Clients) + 2 {
		c := caller{Traffic: t, series: series, index: index, random: rand.New(rand.NewPCG(seeds.Uint64(), 0))}
		t.callers.Go(func() { c.runContender(ctx, phase) })
	}
}

// sleepUnlessStopping returns false, early, if the traffic is stopping.
func (t *Traffic) sleepUnlessStopping(duration time.Duration) bool {
	select {
	case <-t.stopping:
		return false
	case <-time.After(duration):
		return true
	}
}

// TrackProgress returns a function that reports whether every series has had minWriteCount writes acknowledged since.
func (t *Traffic) TrackProgress(minWriteCount int64) (hasProgressed func() bool) {
	before := map[*objectSeries]int64{}
	for _, s := range t.series {
		before[s] = s.writeCount.Load()
	}
	return func() bool {
		return !slices.ContainsFunc(t.series, func(s *objectSeries) bool { return s.writeCount.Load()-before[s] < minWriteCount })
	}
}

// GetResults stops the callers, and returns what they observed.
func (t *Traffic) GetResults() (*model.History, Stats) {
	t.Stop()
	return &t.history, t.stats
}

func (t *Traffic) executeWithClient(ctx context.Context, object model.Object, in model.Input) error {
	return t.executeRequest(ctx, request{sender: grpcSender{t.cfg.Clients[0]}, object: object, inputs: []model.Input{in}})[0].err
}

// caller sends one request at a time. After those of the Go clients, the next index makes unary calls
// and the last REST calls.
type caller struct {
	*Traffic
	series *objectSeries
	index  int
	random *rand.Rand
}

func (c caller) usesREST() bool { return c.index > len(c.cfg.Clients) }

func (c caller) runContender(ctx context.Context, phase time.Duration) {
	g := &generator{}
	for c.sleepUnlessStopping(tickInterval - (c.getElapsed()+phase)%tickInterval) {
		for range requestsPerTick {
			if object := c.series.getObject(c.Traffic); object != g.object {
				g = &generator{object: object, keys: c.series.keys, isREST: c.usesREST(), random: c.random, newValue: c.newValue, versions: map[string]uint64{}}
			}
			inputs := g.drawInputs()
			for i, r := range c.sendRequest(ctx, g.object, inputs...) {
				g.observeOutput(inputs[i], r.output)
			}
		}
	}
}

func (c caller) runLedger(ctx context.Context) {
	for kind := c.series.kind; c.sleepUnlessStopping(ledgerInterval); {
		c.sendRequest(ctx, c.series.getObject(c.Traffic), newUniqueWrite(kind, ledgerVerbs[kind], c.serial.Add(1)))
	}
}

func (c caller) sendRequest(ctx context.Context, object model.Object, inputs ...model.Input) []result {
	req := request{caller: c.index, object: object, inputs: inputs}
	if c.index < len(c.cfg.Clients) {
		req.sender = grpcSender{c.cfg.Clients[c.index]}
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		endpoint := pickRandom(c.random, c.cfg.GetEndpoints())
		if req.sender = (grpcSender{unaryDriver{endpoint.Conn}}); c.usesREST() {
			req.sender = restSender{c.httpClient, endpoint.BaseURL, c.cfg.APIKey}
		}
	}
	results := c.executeRequest(ctx, req)
	for i, r := range results {
		if r.output.Unknown {
			c.series.countUnknown(object)
		}
		if r.err == nil && req.usesGoClient() && inputs[i].Verb.IsWrite() {
			c.series.writeCount.Add(1)
		}
	}
	return results
}
