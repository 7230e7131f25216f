package memstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (f fixture) setSorted(items map[string]*pb.SortKey) {
	for key, sort := range items {
		f.mustRunOp(mergeOps(newPutOp(pb.Kind_SORTED_MAP, key, "1", hour), &peerv1.Op{SortKey: sort}))
	}
}

func newRangeOp(count int32, r *peerv1.Range) *peerv1.Op {
	return mergeOps(newListOp(pb.Kind_SORTED_MAP), &peerv1.Op{Count: count, Range: r})
}

func TestRangeExcludesItsBounds(t *testing.T) {
	f := newFixture(t)
	f.setSorted(map[string]*pb.SortKey{
		"fox": newNumberKey(-2), "ant": newNumberKey(7), "eel": newNumberKey(7), "cat": newNumberKey(10),
		"dog": newTextKey("10"), "gnu": newTextKey("9"), "bee": nil, "hen": nil,
	})
	for expected, op := range map[string]*peerv1.Op{
		"fox ant eel cat dog gnu bee hen": newRangeOp(9, nil),
		"hen bee gnu":                     newRangeOp(3, &peerv1.Range{Descending: true}),
		"cat dog gnu":                     newRangeOp(3, &peerv1.Range{Lower: &pb.Bound{SortKey: newNumberKey(7)}}),
		"eel cat":                         newRangeOp(2, &peerv1.Range{Lower: &pb.Bound{SortKey: newNumberKey(7), Key: new("ant")}}),
		"eel ant fox":                     newRangeOp(9, &peerv1.Range{Descending: true, Upper: &pb.Bound{SortKey: newNumberKey(10)}}),
		"hen":                             newRangeOp(9, &peerv1.Range{Lower: &pb.Bound{Key: new("bee")}}),
		"":                                newRangeOp(9, &peerv1.Range{Lower: &pb.Bound{SortKey: newNumberKey(10)}, Upper: &pb.Bound{SortKey: newNumberKey(7)}}),
	} {
		require.Equal(t, expected, strings.Join(listKeys(f.mustRunOp(op)), " "), "%v", op)
	}
}

func TestRangePagesOrderTiesByKey(t *testing.T) {
	f := newFixture(t)
	f.setSorted(map[string]*pb.SortKey{"a": newNumberKey(5), "b": newNumberKey(5), "c": newNumberKey(5), "z": newNumberKey(0), "s": newTextKey("1"), "n": nil})
	for descending, expected := range map[bool]string{false: "z a b c s n", true: "n s c b a z"} {
		var keys []string
		for r, more := (&peerv1.Range{Descending: descending}), true; more; {
			page := f.mustRunOp(newRangeOp(2, r))
			keys, more = append(keys, listKeys(page)...), page.Found
			last := &pb.Bound{SortKey: page.Items[1].SortKey, Key: &page.Items[1].Key}
			if descending {
				r.Upper = last
			} else {
				r.Lower = last
			}
		}
		require.Equal(t, expected, strings.Join(keys, " "))
	}
}

func TestScanReturnsStableKeysOnceDuringResizes(t *testing.T) {
	const stableCount, partitions, transientCount = 300, 3, 2000
	f, seen := newFixture(t), map[string]int{}
	keyed := func(verb peerv1.Verb, i int) *peerv1.Op {
		op := newPutOp(pb.Kind_HASH_MAP, strconv.Itoa(i), "1", hour)
		op.Verb, op.Partition = verb, uint32(i%partitions)
		return op
	}
	for i := range stableCount {
		f.mustRunOp(keyed(peerv1.Verb_SET, i))
	}
	scan := mergeOps(newListOp(pb.Kind_HASH_MAP), &peerv1.Op{Count: 25, LastPartition: partitions - 1})
	for round := 0; ; round++ {
		page := f.mustRunOp(scan)
		for _, key := range listKeys(page) {
			seen[key]++
		}
		if !page.Found {
			break
		}
		scan.Partition, scan.Key = page.Partition, page.Items[len(page.Items)-1].Key
		f.mustRunOp(mergeOps(newOp(pb.Kind_HASH_MAP, peerv1.Verb_REMOVE, scan.Key), &peerv1.Op{Partition: scan.Partition}))
		for i := range transientCount {
			f.mustRunOp(keyed([]peerv1.Verb{peerv1.Verb_SET, peerv1.Verb_REMOVE}[round%2], stableCount+i))
		}
	}
	for i := range stableCount {
		require.Contains(t, seen, strconv.Itoa(i))
	}
	for key, times := range seen {
		require.Equal(t, 1, times, key)
	}
}

func TestKeysWithEqualHashesAreDistinct(t *testing.T) {
	var a, b string
	for i, byHash := 0, map[uint32]string{}; a == ""; i++ {
		b = strconv.Itoa(i)
		a, byHash[hashKey(b)] = byHash[hashKey(b)], b
	}
	f := newFixture(t)
	f.mustRunOp(newPutOp(pb.Kind_HASH_MAP, a, "1", hour))
	require.False(t, f.mustRunOp(newPutOp(pb.Kind_HASH_MAP, b, "2", hour)).Found)
	require.Equal(t, []string{"1"}, listValues(f.mustRunOp(newOp(pb.Kind_HASH_MAP, peerv1.Verb_GET, a))))
	require.Equal(t, []string{"2"}, listValues(f.mustRunOp(newOp(pb.Kind_HASH_MAP, peerv1.Verb_GET, b))))
	require.Equal(t, []string{max(a, b)}, listKeys(f.mustRunOp(newOp(pb.Kind_HASH_MAP, peerv1.Verb_SCAN, min(a, b)))))
}

// The model tests stay within one bucket and one tree node. This one does not.
func TestLargeMapsKeepTheirDeadlinesThroughResizesAndSnapshots(t *testing.T) {
	for _, kind := range []pb.Kind{pb.Kind_HASH_MAP, pb.Kind_SORTED_MAP} {
		f, random, deadlines := newFixture(t), rand.New(rand.NewPCG(3, 4)), map[string]int64{}
		for round := range 60 {
			for range 400 * (round / 15 % 2) {
				op := newPutOp(kind, fmt.Sprint(random.IntN(3000)), "1", random.Int64N(100))
				op.SortKey = newNumberKey(float64(random.IntN(50)))
				deadlines[op.Key] = f.mustRunOp(op).ExpiresAtMs
			}
			f.Advance(f.now + 10)
			var live []string
			next := int64(noDeadline)
			for key, deadline := range deadlines {
				if deadline > f.now {
					live, next = append(live, key), min(next, deadline)
				}
			}
			listed := listKeys(f.mustRunOp(mergeOps(newListOp(kind), &peerv1.Op{Count: 3000})))
			slices.Sort(live)
			slices.Sort(listed)
			require.Equal(t, live, listed)
			require.Equal(t, next, getFirstDue(f.schedule))
			require.Equal(t, f.Hash(), f.cloneViaSnapshot().Hash())
		}
	}
}

func TestUnsupportedVerbsAreRejected(t *testing.T) {
	f := newFixture(t)
	f.mustRunOp(newAddOp("1"))
	before := f.Hash()
	for _, verb := range []peerv1.Verb{peerv1.Verb_NO_VERB, peerv1.Verb_SET, peerv1.Verb_REMOVE, peerv1.Verb_GET, 99} {
		f.requireCode(peerv1.Code_REJECTED, mergeOps(newOp(pb.Kind_QUEUE, verb, "k"), &peerv1.Op{Value: "1", TtlMs: hour}))
	}
	require.Equal(t, peerv1.Code_REJECTED, f.Read(newAddOp("2"), startMs).Code)
	require.Equal(t, before, f.Hash())
}
