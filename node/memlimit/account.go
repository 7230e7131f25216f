// Package memlimit is the one account of a node's memory. It knows the limit, divides it into parts, and
// measures the heap against it. docs/failures.md has the same division as a table.
package memlimit

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/node/fair"
)

// These are percentages of the limit.
const (
	// Above ceilingPercent of live memory, writes that add items are rejected until it is below resumePercent.
	ceilingPercent = 60
	resumePercent  = 57
	// Above criticalPercent, overwrites are rejected too while a snapshot keeps the old values alive.
	criticalPercent = 68
	// The garbage collector keeps the process within softLimitPercent if it can.
	softLimitPercent = 80
)

// Account divides a node's memory limit. It is safe for concurrent use.
type Account struct {
	// Calls counts CallBytes for each open gRPC call or stream and each REST request.
	Calls *fair.Pool
	// Requests counts requests from before they are read until their response is sent.
	Requests *fair.Pool
	// Fetches counts the replies that are being fetched from another node or from disk.
	Fetches *fair.Pool
	// Responses counts the encoded replies that their callers have yet to read.
	Responses *fair.Pool
	// Messages counts the published messages that wait for their subscribers.
	Messages *fair.Pool

	limit         int64
	cacheBytes    atomic.Int64
	openSnapshots atomic.Int64

	mu             sync.Mutex
	nextCollection time.Time
}

// NewAccount returns the account of a process that may use limit bytes.
func NewAccount(limit int64) *Account {
	return &Account{
		limit: limit,
		// The minimums admit the largest request and the largest data-store value.
		Calls:     fair.NewPool(max(limit/8, 16<<20)),
		Requests:  fair.NewPool(max(limit/16, 24<<20)),
		Fetches:   fair.NewPool(max(limit/16, 16<<20)),
		Responses: fair.NewPool(max(limit/16, 16<<20)),
		Messages:  fair.NewPool(max(limit/32, 4<<20)),
	}
}

// Limit returns the limit that was passed to NewAccount.
func (a *Account) Limit() int64 { return a.limit }

// ComputeSoftLimit returns the argument of debug.SetMemoryLimit for a process that may use limit bytes.
// Without it, the heap could double between the collections that measure it.
func ComputeSoftLimit(limit int64) int64 {
	soft := limit / 100 * softLimitPercent
	if cachesAreOffHeap {
		soft -= min(computeCacheBytes(limit), soft/8)
	}
	return soft
}

// ComputeCeiling returns the live bytes above which a node with this limit rejects writes that add items.
func ComputeCeiling(limit int64) int64 { return limit / 100 * ceilingPercent }

// ComputeResumeLevel returns the live bytes below which such a node accepts them again.
func ComputeResumeLevel(limit int64) int64 { return limit / 100 * resumePercent }

// ComputeCriticalLevel returns the live bytes that nothing optional may take a node with this limit above.
func ComputeCriticalLevel(limit int64) int64 { return limit / 100 * criticalPercent }

// RetryBudget returns the bytes of results that one group may keep for retries. It is smaller
// while one of the group's nodes is above its ceiling.
func (a *Account) RetryBudget(aboveCeiling bool) int64 {
	budget := a.limit / 16
	if aboveCeiling {
		budget /= 4
	}
	return max(budget, 1<<20)
}

// MaxHashMapCounters returns how many hash maps of one space the request limiter may count at a time.
func (a *Account) MaxHashMapCounters() int {
	const counterBytes = 512
	return int(max(a.limit/32/counterBytes, 1<<15))
}

// MaxWatchHistoryBytes returns the bytes of changes that one replica may keep for watches. A node has three replicas of
// memory groups, and more while another node drains.
func (a *Account) MaxWatchHistoryBytes() int { return int(min(max(a.limit/32, 4<<20), 32<<20)) }

func computeCacheBytes(limit int64) int64 { return min(max(limit/16, 16<<20), 128<<20) }

// ReserveCache returns the size of the durable replicas' block cache and memtables, and counts it until
// release is called.
func (a *Account) ReserveCache() (bytes int64, release func()) {
	bytes = computeCacheBytes(a.limit)
	a.cacheBytes.Add(bytes)
	return bytes, sync.OnceFunc(func() { a.cacheBytes.Add(-bytes) })
}

// CacheBytes returns the capacity of the reserved caches.
func (a *Account) CacheBytes() int64 { return a.cacheBytes.Load() }

// OpenSnapshot counts a copy-on-write snapshot of a state in memory until closeSnapshot is called.
func (a *Account) OpenSnapshot() (closeSnapshot func()) {
	a.openSnapshots.Add(1)
	return sync.OnceFunc(func() { a.openSnapshots.Add(-1) })
}

// OpenSnapshotCount returns the number of snapshots that keep overwritten items alive.
func (a *Account) OpenSnapshotCount() int64 { return a.openSnapshots.Load() }

// MeasureLiveBytes returns the live heap as of the last collection, plus the caches if they are outside it.
func (a *Account) MeasureLiveBytes() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := int64(sample[0].Value.Uint64())
	if cachesAreOffHeap {
		live += a.CacheBytes()
	}
	return live
}

// CollectGarbage finds freed memory, which an idle node would not for minutes. It does nothing for a
// second after a collection, or for ten times that collection's duration if that is longer.
func (a *Account) CollectGarbage() {
	if !a.mu.TryLock() {
		return
	}
	defer a.mu.Unlock()
	if started := time.Now(); started.After(a.nextCollection) {
		runtime.GC()
		a.nextCollection = time.Now().Add(max(time.Second, 10*time.Since(started)))
	}
}

// Usage is a node's memory by part.
type Usage struct {
	LiveBytes   int64
	BytesByPart map[string]int64
}

// Measure returns the usage, given what the node's replicas estimate for their items and retry results.
// The part "other" is the live memory beyond the rest, of which some is reserved and not yet allocated.
func (a *Account) Measure(itemBytes, resultBytes int64) Usage {
	usage := Usage{LiveBytes: a.MeasureLiveBytes(), BytesByPart: map[string]int64{
		"items": itemBytes, "retry_results": resultBytes, "caches": a.CacheBytes(),
		"calls": a.Calls.Total(), "requests": a.Requests.Total(), "fetches": a.Fetches.Total(), "responses": a.Responses.Total(),
		"messages": a.Messages.Total(),
	}}
	otherBytes := usage.LiveBytes
	for _, bytes := range usage.BytesByPart {
		otherBytes -= bytes
	}
	usage.BytesByPart["other"] = max(otherBytes, 0)
	return usage
}

// IsCritical reports whether overwrites must stop until the open snapshots have closed.
func (a *Account) IsCritical() bool {
	return a.OpenSnapshotCount() > 0 && a.MeasureLiveBytes() > ComputeCriticalLevel(a.limit)
}
