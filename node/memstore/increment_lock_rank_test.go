package memstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestAddToValueHandlesOverflowAndNonNumbers(t *testing.T) {
	const notANumber, overflow = "NOT_A_NUMBER", "OVERFLOW"
	for _, row := range []struct{ value, delta, expected string }{
		{"", "-5", "-5"},
		{"9007199254740992", "1", "9007199254740993"},
		{"9223372036854775806", "1", "9223372036854775807"},
		{"9223372036854775807", "1", overflow},
		{"-9223372036854775807", "-1", "-9223372036854775808"},
		{"-9223372036854775808", "-1", overflow},
		{"-9223372036854775808", "0", "-9223372036854775808"},
		{"9223372036854775808", "-1", overflow},
		{"-0", "-0", "0"},
		{"-0.0", "-0", "0"},
		{"1.5", "0.5", "2"},
		{"1e3", "1", "1001"},
		{"0.1", "0.2", "0.30000000000000004"},
		{"9007199254740990", "1.0", "9007199254740991"},
		{"9007199254740991", "1.0", overflow},
		{"9007199254740993", "-2.0", overflow},
		{"1e999", "-1e999", overflow},
		{"0", "1.2345678901234567e-100", overflow}, // Longer than the limit on values.
		{`"5"`, "1", notANumber},
		{"true", "1", notANumber},
		{"[1]", "1", notANumber},
	} {
		actual, code := addToValue(row.value, &peerv1.Merge{Delta: row.delta, MaxValueBytes: 20})
		if code != peerv1.Code_OK {
			actual = code.String()
		}
		assert.Equal(t, row.expected, actual, "%s + %s", row.value, row.delta)
	}
}

func TestFencingTokensOnlyRise(t *testing.T) {
	f, last := newFixture(t), uint64(0)
	generation := uint64(1)
	acquire := func(after string) {
		generation++
		f.mustRunOp(mergeOps(newGrantOp(100), &peerv1.Op{Generation: generation}))
		token := f.mustRunOp(mergeOps(newPutOp(pb.Kind_HASH_MAP, "k", `""`, second), &peerv1.Op{Verb: peerv1.Verb_LOCK})).Version
		require.Greater(t, token, last, after)
		f.requireCode(peerv1.Code_VERSION_MISMATCH, mergeOps(newOp(pb.Kind_HASH_MAP, peerv1.Verb_UNLOCK, "k"), &peerv1.Op{Condition: &peerv1.Condition{Version: new(last)}}))
		last = token
	}
	acquire("nothing")
	f.Advance(f.now + second)
	acquire("expiry")
	beforeFlush := f.cloneViaSnapshot()
	f.mustRunOp(&peerv1.Op{Verb: peerv1.Verb_FLUSH, Generation: 1})
	acquire("a flush")

	f = beforeFlush
	f.Advance(f.now + second)
	f.mustRunOp(&peerv1.Op{Verb: peerv1.Verb_BEGIN_EPOCH, Generation: 1})
	acquire("a re-forming that lost writes")

	f = newFixture(t)
	f.mustRunOp(&peerv1.Op{Verb: peerv1.Verb_BEGIN_RESTORE, Key: "backup", Generation: last})
	acquire("a restore")
}

// checkInvariants returns a subtree's records and height, and requires the rules that searches rely on.
func (t tree) checkInvariants(test *testing.T, root bool) (records []rankedRecord, height int) {
	require.Less(test, len(t.items), maxFanout)
	require.True(test, root || len(t.items) >= minFanout)
	if t.children == nil {
		records = t.items
	}
	for i, child := range t.children {
		below, childHeight := child.checkInvariants(test, false)
		require.True(test, below[0] == t.items[i] && (i == 0 || height == childHeight+1))
		records, height = append(records, below...), childHeight+1
	}
	require.Len(test, records, t.size)
	return records, height
}

// The model's maps fit one leaf. This one grows to three levels and shrinks to nothing.
func TestTreeMatchesSortedSlice(t *testing.T) {
	random, order := rand.New(rand.NewPCG(1, 2)), new(tree)
	all := make([]rankedRecord, 6000)
	for i := range all {
		all[i] = newRankedRecord(newRecord(fmt.Sprint(i), encodeSortKey(newNumberKey(float64(random.IntN(500)))), "1", 1, 1))
	}
	var maxHeight int
	compare := func(present []rankedRecord) {
		expected := slices.SortedFunc(slices.Values(present), func(a, b rankedRecord) int { return comparePositions(a.record, b.record) })
		actual, height := order.checkInvariants(t, true)
		require.True(t, slices.Equal(expected, actual))
		maxHeight = max(maxHeight, height)
		for i := 0; i < len(expected); i += 1 + random.IntN(100) {
			index, found := order.findIndex(expected[i])
			require.True(t, found && index == i)
			up, down := slices.Collect(order.iterateFrom(i, 70, false)), slices.Collect(order.iterateFrom(len(expected)-1-i, 70, true))
			require.Equal(t, []int{min(70, len(expected)-i), min(70, i+1)}, []int{len(up), len(down)})
			require.True(t, up[len(up)-1] == expected[i+len(up)-1].record && down[len(down)-1] == expected[i+1-len(down)].record)
		}
	}
	for i, r := range all {
		if order.insert(r); i%750 == 0 {
			compare(all[:i+1])
		}
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for i, r := range slices.Backward(all) {
		if order.remove(r); i%750 == 0 || i < 40 {
			compare(all[:i])
		}
	}
	require.Equal(t, 2, maxHeight)
}

func BenchmarkRank(b *testing.B) {
	for _, items := range []int{1000, million} {
		b.Run(fmt.Sprint(items), func(b *testing.B) {
			w := newWorkload(b, pb.Kind_SORTED_MAP, items).writeAllItems()
			op := mergeOps(newOp(pb.Kind_SORTED_MAP, peerv1.Verb_RANK, ""), &peerv1.Op{Count: 1, Range: &peerv1.Range{Descending: true}})
			for b.Loop() {
				w.mustRunOp(w.setKey(op, w.random.IntN(items)))
			}
		})
	}
}
