package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

const (
	ttl       = time.Hour
	maxScore  = 1_000_000_000
	topItems  = 100
	pageItems = 10
	shards    = 8
	// structure names every hash map, sorted map, queue and data store, but for those below.
	structure = "bench"
	counters  = "counters"
	locks     = "locks"
)

// callContext is the context of every call. One that could end would have all callers contend for its
// channel; closing the clients ends their calls instead.
var callContext = context.Background()

// apiKind is an interface to a product.
type apiKind string

const (
	goClient        apiKind = "Go client"
	withWait        apiKind = "with WAIT 1"
	withLargeWrites apiKind = "beside 4 MB writes"
	withoutWatcher  apiKind = "with no watcher"
	unary           apiKind = "unary gRPC"
	rest            apiKind = "REST"
	cli             apiKind = "CLI"
	dashboard       apiKind = "dashboard API"
)

type operation string

const (
	hashSet       operation = "hash set"
	hashGet       operation = "hash get"
	hashGetMany   operation = "hash get of 10"
	hashList      operation = "hash list of 10"
	hashUpdate    operation = "hash update"
	hashReplace   operation = "hash remove, then set"
	sortedSet     operation = "sorted set"
	sortedGet     operation = "sorted get"
	sortedTop     operation = "sorted top 100"
	sortedRange   operation = "sorted range of 10"
	sortedSize    operation = "sorted size"
	sortedUpdate  operation = "sorted update"
	sortedReplace operation = "sorted remove, then set"
	queueAdd      operation = "queue add"
	queueCycle    operation = "queue add, read, remove"
	queueSize     operation = "queue size"
)

// The extensions.
const (
	hashIncrement   operation = "hash increment"
	hashGetBatch    operation = "hash batch get of 10"
	hashSetBatch    operation = "hash batch set of 10"
	sortedIncrement operation = "sorted increment"
	sortedGetBatch  operation = "sorted batch get of 10"
	sortedSetBatch  operation = "sorted batch set of 10"
	sortedRank      operation = "sorted rank"
	sortedAround    operation = "sorted rank, with 10 around"
	shardedSet      operation = "sharded set"
	shardedTop      operation = "sharded top 10"
	lockCycle       operation = "lock acquire, release"
	queueCancel     operation = "queue add, cancel"
	queueExtend     operation = "queue add, read, extend, remove"
	watchDelivery   operation = "watched set, until delivered"
	watchedSet      operation = "watched set"
)

// The data stores.
const (
	dataSet          operation = "data set"
	dataGet          operation = "data get"
	dataUpdate       operation = "data update"
	dataIncrement    operation = "data increment"
	dataReplace      operation = "data remove, then set"
	dataList         operation = "data list of 10"
	dataVersions     operation = "data list of versions"
	orderedSet       operation = "data ordered set"
	orderedGet       operation = "data ordered get"
	orderedGetMany   operation = "data ordered get of 10"
	orderedIncrement operation = "data ordered increment"
	orderedReplace   operation = "data ordered remove, then set"
	orderedPage      operation = "data ordered page of 10"
)

func (op operation) isOnDataStore() bool { return strings.HasPrefix(string(op), "data ") }

// call performs an operation. It fails on a rejection, and on a response that lacks the stored data.
type call func(request) error

type operations map[operation]call

func mergeOperations(sets ...operations) operations {
	all := operations{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

type request struct {
	caller int
	key    string
	// ownKey is one that no other caller has, for operations that would conflict.
	ownKey string
	// page is key and its neighbours.
	page []string
	// value is a JSON string. Every product stores these bytes, the quotes included.
	value string
	score float64
}

// getText is the Go string that value encodes.
func (r request) getText() string { return r.value[1 : len(r.value)-1] }

// getRangeStart is a score that has at least half of the items above it.
func (r request) getRangeStart() float64 { return math.Floor(r.score / 2) }

// workload defines the callers, and the keys and values that they use.
type workload struct {
	callers      int
	keys, values []string
	skewed       bool
}

// newWorkload makes 16-byte keys, and enough random values that compression gains little.
func newWorkload(callers, keys, valueBytes int) workload {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	w := workload{
		callers: callers, keys: make([]string, max(keys, callers, 10*pageItems)), values: make([]string, min(1024, 32<<20/valueBytes)),
	}
	for i := range w.keys {
		w.keys[i] = fmt.Sprintf("player:%09d", i)
	}
	random, text := rand.New(rand.NewPCG(0, 0)), make([]byte, valueBytes-len(`""`))
	for i := range w.values {
		for j := range text {
			text[j] = letters[random.IntN(len(letters))]
		}
		w.values[i] = `"` + string(text) + `"`
	}
	return w
}

func (w workload) withCallers(callers int) workload {
	w.callers = callers
	return w
}

// newRequestSource returns a caller's source of requests, which depends on nothing but the seed.
func (w workload) newRequestSource(seed, caller int) func() request {
	random := rand.New(rand.NewPCG(uint64(seed), uint64(caller)))
	if w.skewed {
		zipf := rand.NewZipf(random, 1.1, 1, uint64(len(w.keys)-1))
		return func() request { return w.newRequest(caller, int(zipf.Uint64()), random) }
	}
	return func() request { return w.newRequest(caller, random.IntN(len(w.keys)), random) }
}

func (w *workload) newRequest(caller, key int, random *rand.Rand) request {
	first := min(key, len(w.keys)-pageItems)
	return request{
		caller: caller, key: w.keys[key], ownKey: w.keys[caller], page: w.keys[first : first+pageItems],
		value: w.values[random.IntN(len(w.values))], score: float64(random.IntN(maxScore)),
	}
}

// checkCount returns err if it is not nil, and otherwise an error if got != expected.
func checkCount(err error, unit string, got, expected int) error {
	if err == nil && got != expected {
		return fmt.Errorf("the response has %d %s, expected %d", got, unit, expected)
	}
	return err
}

// chainCalls returns a call that makes calls in order and stops at the first error.
func chainCalls(calls ...call) call {
	return func(r request) error {
		for _, do := range calls {
			if err := do(r); err != nil {
				return err
			}
		}
		return nil
	}
}

// chainOnOwnKey is chainCalls with the key replaced by request.ownKey.
func chainOnOwnKey(calls ...call) call {
	do := chainCalls(calls...)
	return func(r request) error {
		r.key = r.ownKey
		return do(r)
	}
}

// checkNeighborCount checks the page around a key, which is cut short at the ends of the map.
func checkNeighborCount(err error, items int) error {
	return checkCount(err, "items", min(items, pageItems/2+1), pageItems/2+1)
}

func discardResult[T any](_ T, err error) error { return err }
