package feed

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const maxHubBytes = 32 << 20

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a hub on a store, with no log between them.
type fixture struct {
	*Hub
	rounds chan time.Time
	stop   func()

	mu    sync.Mutex
	store *memstore.Store
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Hub: NewHub(maxHubBytes), rounds: make(chan time.Time), store: memstore.New()}
	f.applyOp(&peerv1.Op{Verb: peerv1.Verb_GRANT, Generation: 1, AllowanceBytes: 1 << 30})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx, f, f.rounds) })
	f.stop = func() { cancel(); running.Wait() }
	t.Cleanup(f.stop)
	return f
}

func (f *fixture) Submit(op *peerv1.Op, done func(*peerv1.Result)) { done(f.applyOp(op)) }
func (*fixture) Leading() (uint64, bool)                           { return 1, true }
func (*fixture) Changed() <-chan struct{}                          { return nil }

func (f *fixture) applyOp(op *peerv1.Op) *peerv1.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer func() { f.Publish(f.store.TakeFeedEvents()) }()
	return f.store.Apply(op)
}

func (f *fixture) openFeed(name string) *peerv1.Feed {
	op := &peerv1.Op{Verb: peerv1.Verb_WATCH, Name: name}
	AssignID(op)
	return f.applyOp(op).Feed
}

func (f *fixture) setItem(name string, times, bytes int) {
	op := &peerv1.Op{Verb: peerv1.Verb_SET, Name: name, Key: "k", Value: strings.Repeat("1", bytes), TtlMs: 1000}
	for range times {
		f.applyOp(op)
	}
}

func (f *fixture) serveOp(verb peerv1.Verb, name string, after *peerv1.Feed) <-chan *peerv1.Result {
	results := make(chan *peerv1.Result, 1)
	f.Serve(&peerv1.Op{Verb: verb, Name: name, Feed: after}, func(result *peerv1.Result) { results <- result })
	return results
}

func (f *fixture) readChanges(name string, after *peerv1.Feed) *peerv1.Result {
	return <-f.serveOp(peerv1.Verb_CHANGES, name, after)
}

func TestWaiterCompletesOnChangeRoundOrStop(t *testing.T) {
	f := newFixture(t)
	position := f.openFeed("m")
	waiting := f.serveOp(peerv1.Verb_WAIT_FOR_CHANGES, "m", position)
	require.Empty(t, waiting)
	f.rounds <- time.Time{}
	require.False(t, (<-waiting).Found)

	waiting = f.serveOp(peerv1.Verb_WAIT_FOR_CHANGES, "m", position)
	f.setItem("m", 1, 1)
	require.Equal(t, "k", (<-waiting).Key)

	position = f.readChanges("m", position).Feed
	waiting = f.serveOp(peerv1.Verb_WAIT_FOR_CHANGES, "m", position)
	f.stop()
	require.False(t, (<-waiting).Found)
	require.Equal(t, peerv1.Code_NOT_LEADER, f.readChanges("m", position).Code)
	require.True(t, f.waiting.TryAcquire(0, maxWaiters), "every waiter has left the pool")
}

func TestPositionIsValidOnlyForItsFeed(t *testing.T) {
	f := newFixture(t)
	secret := f.openFeed("secret")
	f.setItem("secret", 1, 1)
	require.Equal(t, peerv1.Code_NOT_FOUND, f.readChanges("mine", secret).Code)
	require.Equal(t, peerv1.Code_NOT_FOUND, f.readChanges("secret", &peerv1.Feed{Id: secret.Id, Sequence: 2}).Code)
	f.Serve(&peerv1.Op{Verb: peerv1.Verb_CHANGES, Universe: 2, Name: "secret", Feed: secret}, func(result *peerv1.Result) {
		require.Equal(t, peerv1.Code_NOT_FOUND, result.Code)
	})
}

func TestFlushErasesHistory(t *testing.T) {
	f := newFixture(t)
	start := f.openFeed("m")
	f.setItem("m", 1, 1)
	upToDate := f.readChanges("m", start).Feed
	f.applyOp(&peerv1.Op{Verb: peerv1.Verb_FLUSH, Generation: 1})
	require.Equal(t, peerv1.Code_STALE, f.readChanges("m", start).Code)
	require.Equal(t, "FLUSHED", f.readChanges("m", upToDate).Feed.Changes[0].Type.String())
}

func TestBatchesAndHistoriesAreBounded(t *testing.T) {
	const large = 32 << 10
	f := newFixture(t)
	quiet, busy := f.openFeed("quiet"), f.openFeed("busy")
	f.setItem("quiet", 1000, 1)
	require.Len(t, f.readChanges("quiet", quiet).Feed.Changes, batchChanges)
	f.setItem("busy", 10, large)
	require.Len(t, f.readChanges("busy", busy).Feed.Changes, batchBytes/large)

	f.setItem("busy", 2*maxHubBytes/large, large)
	missed := f.readChanges("busy", busy)
	require.Equal(t, peerv1.Code_STALE, missed.Code)
	require.Equal(t, f.openFeed("busy").Sequence, missed.Feed.Sequence)
	require.Equal(t, peerv1.Code_OK, f.readChanges("quiet", quiet).Code, "one busy feed leaves the others alone")

	for name := range strings.SplitSeq("abcdefghi", "") {
		f.openFeed(name)
		f.setItem(name, maxFeedBytes/large, large)
	}
	require.LessOrEqual(t, f.cache.bytes, maxHubBytes)
	require.Equal(t, peerv1.Code_STALE, f.readChanges("quiet", quiet).Code)
}

func TestResetMakesOnlyLaggingWatchersStale(t *testing.T) {
	f := newFixture(t)
	behind := f.openFeed("m")
	f.setItem("m", 1, 1)
	current := f.openFeed("m")
	f.Reset(f.store.Feeds(), nil)
	f.setItem("m", 1, 1)
	require.Equal(t, peerv1.Code_STALE, f.readChanges("m", behind).Code)
	require.Len(t, f.readChanges("m", current).Feed.Changes, 1)
}

func TestIdleFeedIsClosed(t *testing.T) {
	f := newFixture(t)
	idle, used := f.openFeed("idle"), f.openFeed("used")
	f.setItem("idle", 1, 1)
	for range maxIdleRounds + 2 {
		f.rounds <- time.Time{}
		f.readChanges("used", used)
	}
	require.Equal(t, peerv1.Code_NOT_FOUND, f.readChanges("idle", idle).Code)
	f.stop()
	require.Len(t, f.store.Feeds(), 1)
	require.Zero(t, f.cache.bytes)
}

func TestBusyUniverseEvictsOnlyItsOwnChanges(t *testing.T) {
	const large, quietUniverse = 32 << 10, 2
	f := newFixture(t)
	f.applyOp(&peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: quietUniverse, Generation: 1, AllowanceBytes: 1 << 20})
	watch := &peerv1.Op{Verb: peerv1.Verb_WATCH, Universe: quietUniverse, Name: "m"}
	AssignID(watch)
	start := f.applyOp(watch).Feed
	f.applyOp(&peerv1.Op{Verb: peerv1.Verb_SET, Universe: quietUniverse, Name: "m", Key: "k", Value: "1", TtlMs: 1000})

	for name := range strings.SplitSeq("abcdefghi", "") {
		f.openFeed(name)
		f.setItem(name, maxFeedBytes/large, large)
	}
	require.LessOrEqual(t, f.cache.bytes, maxHubBytes)
	var result *peerv1.Result
	f.Serve(&peerv1.Op{Verb: peerv1.Verb_CHANGES, Universe: quietUniverse, Name: "m", Feed: start}, func(actual *peerv1.Result) { result = actual })
	require.Len(t, result.Feed.GetChanges(), 1)
}

func TestOneUniversesWaitersLeaveCapacityForAnother(t *testing.T) {
	f := newFixture(t)
	wait := func(universe int64, count int) (rejection *peerv1.Result) {
		op := &peerv1.Op{Verb: peerv1.Verb_WATCH, Universe: universe, Name: "m"}
		AssignID(op)
		op.Feed = f.applyOp(op).Feed
		op.Verb = peerv1.Verb_WAIT_FOR_CHANGES
		for range count {
			rejection = f.readOrWait(waiter{op, func(*peerv1.Result) {}})
		}
		return rejection
	}
	require.Nil(t, wait(1, maxWaiters))
	require.True(t, wait(1, 1).Error.Retryable())
	require.Nil(t, wait(2, 1))
}
