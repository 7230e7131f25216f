package memstore

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const retryBudgetBytes = 1 << 20

var largeValue = `"` + strings.Repeat("x", 30_000) + `"`

// withNewClient returns op as the only write of a client, as an idempotency key makes it.
func withNewClient(op *peerv1.Op, client int) *peerv1.Op {
	return mergeOps(op, &peerv1.Op{Client: uint64(client), Sequence: 1, FirstAttemptMs: startMs, RetryBudgetBytes: retryBudgetBytes})
}

func newIncrementOp() *peerv1.Op {
	return mergeOps(newOp(pb.Kind_SORTED_MAP, peerv1.Verb_INCREMENT, "k"), &peerv1.Op{TtlMs: hour, Merge: &peerv1.Merge{Delta: "1"}})
}

func measureLiveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestResultsThatRepeatAValueStoreItOnce(t *testing.T) {
	const writeCount = 1000
	for name, op := range map[string]*peerv1.Op{
		"increment":   newIncrementOp(),
		"merge":       mergeOps(newPutOp(pb.Kind_SORTED_MAP, "k", "", hour), &peerv1.Op{SortKey: newTextKey("a"), Merge: &peerv1.Merge{}}),
		"failed lock": mergeOps(newOp(pb.Kind_HASH_MAP, peerv1.Verb_LOCK, "k"), &peerv1.Op{Value: `"me"`, TtlMs: hour}),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.mustRunOp(newPutOp(op.Kind, "k", largeValue, hour))
			heapBefore := measureLiveHeap()
			first := f.mustRunOp(withNewClient(op, 1))
			for client := 2; client < writeCount; client++ {
				f.mustRunOp(withNewClient(op, client))
			}
			last := f.mustRunOp(withNewClient(op, writeCount))
			require.InDelta(t, f.sessions.Bytes(), measureLiveHeap()-heapBefore, 0.5*float64(f.sessions.Bytes()))
			require.Less(t, len(f.encodeSnapshot()), 200*writeCount)

			f.mustRunOp(newPutOp(op.Kind, "k", "0", hour))
			restored := f.cloneViaSnapshot()
			require.Equal(t, f.Hash(), restored.Hash())
			require.Equal(t, f.sessions.Bytes(), restored.sessions.Bytes())
			requireEqualResults(t, first, restored.mustRunOp(withNewClient(op, 1)))
			requireEqualResults(t, last, restored.mustRunOp(withNewClient(op, writeCount)))
		})
	}
}

func TestRetryBudgetRejectsSameWritesAfterSnapshot(t *testing.T) {
	for name, prepare := range map[string]func(f fixture, value string) *peerv1.Op{
		"increment": func(f fixture, value string) *peerv1.Op {
			f.mustRunOp(newPutOp(pb.Kind_SORTED_MAP, "k", value, hour))
			return newIncrementOp()
		},
		"queue read": func(f fixture, value string) *peerv1.Op {
			f.mustRunOp(newAddOp(value))
			f.mustRunOp(newAddOp(value))
			return newTakeOp(2, hour)
		},
		"failed lock": func(f fixture, value string) *peerv1.Op {
			f.mustRunOp(newPutOp(pb.Kind_HASH_MAP, "k", value, hour))
			return mergeOps(newOp(pb.Kind_HASH_MAP, peerv1.Verb_LOCK, "k"), &peerv1.Op{Value: `"me"`, TtlMs: hour})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var accepted, rejected *peerv1.Op
			var acceptedResult *peerv1.Result
			for client := 1; rejected == nil; client++ {
				require.Less(t, client, 40, "no write was rejected")
				op := withNewClient(prepare(f, fmt.Sprint(client, largeValue)), client)
				replica := f.cloneViaSnapshot()
				result := f.runOp(op)
				requireEqualResults(t, result, replica.runOp(op))
				require.Equal(t, f.Hash(), replica.Hash())
				if result.Code == peerv1.Code_OK {
					accepted, acceptedResult = op, result
				} else {
					require.True(t, result.Error.Retryable(), result)
					rejected = op
				}
			}
			require.Less(t, f.sessions.Bytes(), int64(retryBudgetBytes))
			requireEqualResults(t, acceptedResult, f.mustRunOp(accepted))

			f.Advance(startMs + dedup.IdleMs)
			require.Zero(t, f.sessions.Bytes())
			f.mustRunOp(mergeOps(rejected, &peerv1.Op{FirstAttemptMs: f.now}))
		})
	}
}
