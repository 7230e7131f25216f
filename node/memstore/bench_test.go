package memstore

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const million = 1_000_000

// workload sends 16-byte keys and 100-byte values as a busy client does: with write ids, 256 in
// flight, 100 to a log entry, and a hash map spread over a third of 64 partitions.
type workload struct {
	fixture
	items  int
	key    [16]byte // Reused, like a log's buffer.
	op     *peerv1.Op
	score  pb.SortKey_Number
	random *rand.Rand
}

func newWorkload(t testing.TB, kind pb.Kind, items int) *workload {
	w := &workload{fixture: newFixture(t), items: items, random: rand.New(rand.NewPCG(1, 2))}
	w.op = mergeOps(newPutOp(kind, "", strings.Repeat("7", 100), hour), &peerv1.Op{Client: 1})
	if kind == pb.Kind_SORTED_MAP {
		w.op.SortKey = &pb.SortKey{Key: &w.score}
	}
	return w
}

func (w *workload) setKey(op *peerv1.Op, i int) *peerv1.Op {
	key := strconv.AppendInt(append(w.key[:0], "player"...), int64(1e9+i), 10)
	op.Key = unsafe.String(&key[0], len(key))
	if op.Kind == pb.Kind_HASH_MAP {
		op.Partition = uint32(i % 22)
	}
	return op
}

func (w *workload) writeItem(i int) {
	op := w.setKey(w.op, i)
	op.Sequence++
	op.Floor, op.FirstAttemptMs = op.Sequence-min(op.Sequence, 256), w.now
	if op.Sequence%100 == 0 {
		w.Advance(w.now + 1)
	}
	w.score.Number = float64(w.random.IntN(10 * million))
	w.mustRunOp(op)
}

func (w *workload) writeAllItems() *workload {
	for i := range w.items {
		w.writeItem(i)
	}
	return w
}

func measureLiveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func benchmarkMaps(b *testing.B, run func(*testing.B, *workload)) {
	for _, kind := range []pb.Kind{pb.Kind_HASH_MAP, pb.Kind_SORTED_MAP} {
		for _, items := range []int{100_000, million} {
			b.Run(fmt.Sprintf("%v/%d", kind, items), func(b *testing.B) {
				b.ReportAllocs()
				run(b, newWorkload(b, kind, items).writeAllItems())
			})
		}
	}
}

func BenchmarkSet(b *testing.B) {
	benchmarkMaps(b, func(b *testing.B, w *workload) {
		for b.Loop() {
			w.writeItem(w.random.IntN(w.items))
		}
	})
}

func BenchmarkGet(b *testing.B) {
	benchmarkMaps(b, func(b *testing.B, w *workload) {
		op := newOp(w.op.Kind, peerv1.Verb_GET, "")
		for b.Loop() {
			w.mustRunOp(w.setKey(op, w.random.IntN(w.items)))
		}
	})
}

func BenchmarkTop100OfAMillion(b *testing.B) {
	w := newWorkload(b, pb.Kind_SORTED_MAP, million).writeAllItems()
	op := mergeOps(newListOp(pb.Kind_SORTED_MAP), &peerv1.Op{Count: 100, Range: &peerv1.Range{Descending: true}})
	b.ReportAllocs()
	for b.Loop() {
		w.mustRunOp(op)
	}
}

func BenchmarkQueueAddTakeDiscard(b *testing.B) {
	for _, depth := range []int{0, million} {
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			w := newWorkload(b, pb.Kind_QUEUE, depth).writeAllItems()
			adding, taking, discarding := newAddOp(w.op.Value), newTakeOp(1, hour), newDiscardOp("")
			b.ReportAllocs()
			for b.Loop() {
				w.mustRunOp(adding)
				discarding.Key = w.mustRunOp(taking).Key
				w.mustRunOp(discarding)
				w.TakeReadyQueues()
			}
		})
	}
}

// BenchmarkMillionItems reports their size, and the longest that each kind of maintenance blocks the store.
func BenchmarkMillionItems(b *testing.B) {
	for kind := range pb.Kind(kindCount) {
		b.Run(kind.String(), func(b *testing.B) {
			for b.Loop() {
				measureMillion(b, newWorkload(b, kind, million))
			}
		})
	}
}

func measureMillion(b *testing.B, w *workload) {
	report := func(unit string, times int, step func(i int)) {
		var longest time.Duration
		for i := range times {
			start := time.Now()
			step(i)
			longest = max(longest, time.Since(start))
		}
		b.ReportMetric(longest.Seconds()*1000, unit)
	}
	before := measureLiveBytes()
	report("ms/worst-write", million, w.writeItem)
	b.ReportMetric((measureLiveBytes()-before)/million, "B/item")
	var snapshot io.WriterTo
	report("ms/snapshot+100-writes", 1, func(int) {
		snapshot = w.Snapshot()
		for i := range 100 {
			w.writeItem(i)
		}
	})
	_, err := snapshot.WriteTo(io.Discard)
	require.NoError(b, err)
	report("ms/worst-sweep", million/sweepSteps+1, func(int) { w.Advance(startMs + 2*hour) })
	require.Empty(b, w.Usage())
}
