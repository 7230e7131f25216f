package limit

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// history is the model of a window: a list of every addition, with no expiry.
type history []entry

// sumSince sums the units added after a time.
func (h history) sumSince(after time.Duration) (total int64) {
	for _, e := range h {
		if e.at > after {
			total += e.units
		}
	}
	return total
}

// model has a history for each limit that a call has touched.
type model map[string]history

type debit struct {
	cause        pb.Cause
	window       string
	units, limit int64
}

// listDebits lists what c costs, in the order of checking.
func listDebits(c Charge) []debit {
	all := []debit{
		{pb.Cause_UNIVERSE_UNITS, fmt.Sprint(c.Space), c.Units, c.Rules.UniverseUnits},
		{pb.Cause_STRUCTURE_UNITS, fmt.Sprint(c.Space, c.Kind, "/", c.Name), c.Units, c.Rules.StructureUnits},
		{pb.Cause_PARTITION_UNITS, fmt.Sprint(c.Space, "#", c.Partition), c.Units, c.Rules.PartitionUnits},
		{pb.Cause_KEY_WRITE_UNITS, fmt.Sprint(c.Space, "w/", c.Name, "/", c.Key), c.KeyWrites, c.Rules.KeyWriteUnits},
		{pb.Cause_KEY_READ_UNITS, fmt.Sprint(c.Space, "r/", c.Name, "/", c.Key), c.KeyReads, c.Rules.KeyReadUnits},
	}
	if c.Kind != pb.Kind_HASH_MAP {
		return all[:3]
	}
	return all
}

func (m model) allowsDebit(now time.Duration, d debit) bool {
	return d.units == 0 || m[d.window].sumSince(now-windowLength)+d.units <= d.limit
}

func (m model) addCharge(now time.Duration, c Charge) {
	for _, d := range listDebits(c) {
		m[d.window] = append(m[d.window], entry{now, d.units})
	}
}

// checkDecision requires that actual is the model's decision for c, and reports whether c is admitted.
func (m model) checkDecision(t *rapid.T, now time.Duration, c Charge, actual *pb.Error) bool {
	for _, d := range listDebits(c) {
		if m.allowsDebit(now, d) {
			continue
		}
		require.Equal(t, d.cause, actual.GetCause())
		if retry := time.Duration(actual.RetryAfterMs) * time.Millisecond; d.units <= d.limit {
			require.True(t, m.allowsDebit(now+retry, d), "still rejected after %v", retry)
			require.False(t, m.allowsDebit(now+retry-time.Millisecond, d), "admitted before %v", retry)
		}
		return false
	}
	require.Nil(t, actual)
	return true
}

func drawRules(t *rapid.T) *Rules {
	drawLimit := func(name string, maximum int64) int64 {
		return rapid.SampledFrom([]int64{maximum, maximum / 2, math.MaxInt64, maximum / 4, 0}).Draw(t, name)
	}
	return &Rules{
		UniverseUnits: drawLimit("universe", 60), StructureUnits: drawLimit("structure", 24), PartitionUnits: drawLimit("partition", 32),
		KeyWriteUnits: drawLimit("writes", 4), KeyReadUnits: drawLimit("reads", 6),
	}
}

func drawCharge(t *rapid.T, rules *Rules) Charge {
	c := Charge{
		Rules: rules,
		Space: peerv1.Space{Universe: 1, Scope: rapid.SampledFrom([]pb.Scope{0, 0, 0, 1}).Draw(t, "scope")},
		Kind:  rapid.SampledFrom([]pb.Kind{0, 0, 1, 2}).Draw(t, "kind"),
		// "a"+"bc" and "ab"+"c" share a partition, and must not share a counter.
		Name:      rapid.SampledFrom([]string{"a", "ab"}).Draw(t, "name"),
		Key:       rapid.SampledFrom([]string{"bc", "c"}).Draw(t, "key"),
		Units:     rapid.Int64Range(0, 6).Draw(t, "units"),
		KeyReads:  rapid.Int64Range(0, 2).Draw(t, "reads"),
		KeyWrites: rapid.Int64Range(0, 2).Draw(t, "writes"),
	}
	if c.Kind == pb.Kind_HASH_MAP {
		c.Partition = uint32(len(c.Name+c.Key) % 2)
	}
	return c
}

// At multiples of resolution, the limiter and the model agree on every decision and every retry delay.
func TestLimiterMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c fakeClock
		var now time.Duration
		l, m, rules := newIsolatedLimiter(t, &c), model{}, drawRules(t)
		t.Repeat(map[string]func(*rapid.T){
			"admit": func(t *rapid.T) {
				charge := drawCharge(t, rules)
				for range rapid.IntRange(1, 4).Draw(t, "copies") {
					if m.checkDecision(t, now, charge, tryAdmit(t, l, charge)) {
						m.addCharge(now, charge)
					}
				}
			},
			"admit and refund": func(t *rapid.T) {
				if charge := drawCharge(t, rules); m.checkDecision(t, now, charge, tryAdmit(t, l, charge)) {
					l.Refund(charge)
				}
			},
			"overshoot": func(t *rapid.T) {
				charge := drawCharge(t, rules)
				l.Add(charge)
				m.addCharge(now, charge)
			},
			"advance": func(t *rapid.T) {
				d := rapid.SampledFrom([]time.Duration{resolution, windowLength / 3, windowLength / 3, windowLength - resolution, windowLength}).Draw(t, "step")
				now += d
				c.advance(d)
			},
			"change rules": func(t *rapid.T) { rules = drawRules(t) },
			"sweep":        func(*rapid.T) { l.sweepSpaces() },
		})
	})
}

// At other times, units never expire early, and expire less than resolution late.
func TestCoalescingDelaysExpiryByLessThanResolution(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := uint32(math.MaxUint32 - 3) // Positions wrap around.
		w := window{entries: ring[entry]{head: start, tail: start}}
		keyed := keyedWindows{log: ring[logEntry]{head: start, tail: start}}
		var all history
		var byCounter [3]history
		var now time.Duration
		requireWithinResolution := func(h history, total int64) {
			require.GreaterOrEqual(t, total, h.sumSince(now-windowLength))
			require.LessOrEqual(t, total, h.sumSince(now-windowLength-resolution))
		}
		for range rapid.IntRange(1, 200).Draw(t, "steps") {
			now += rapid.SampledFrom([]time.Duration{0, 1, 3e6, 7e6, windowLength - 2*resolution}).Draw(t, "step")
			w.expireEntries(now)
			keyed.expireEntries(now)
			keyed.shrinkStorage()
			counter, units := rapid.Uint64Range(0, 2).Draw(t, "counter"), rapid.Int64Range(1, 9).Draw(t, "units")
			w.addUnits(now, units)
			keyed.addUnits(now, counter+1, units)
			all, byCounter[counter] = append(all, entry{now, units}), append(byCounter[counter], entry{now, units})

			requireWithinResolution(all, w.total)
			for counter, h := range byCounter {
				requireWithinResolution(h, keyed.getTotal(uint64(counter+1)))
				require.Positive(t, keyed.computeReleaseDelay(now, uint64(counter+1), 1))
			}
		}
	})
}

func TestRefundSpansSeveralEntries(t *testing.T) {
	var c fakeClock
	l, rules := newIsolatedLimiter(t, &c), newHighLimits()
	rules.KeyWriteUnits, rules.PartitionUnits = 3, 7
	for range 3 {
		require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
		require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "other")))
		c.advance(resolution)
	}
	for range 3 {
		l.Refund(newWriteCharge(rules, "k"))
	}
	admitted, _ := admitUntilRejected(t, l, newWriteCharge(rules, "k"))
	require.Equal(t, 3, admitted)
	require.Equal(t, pb.Cause_KEY_WRITE_UNITS, tryAdmit(t, l, newWriteCharge(rules, "other")).GetCause())
}

func TestDeferredIndexingChangesNoTotalOrDelay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var eager, deferred keyedWindows
		var now time.Duration
		for range rapid.IntRange(1, 300).Draw(t, "steps") {
			now += rapid.SampledFrom([]time.Duration{0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 4e6, 7e6, windowLength / 3}).Draw(t, "step")
			counter, units := rapid.Uint64Range(1, 3*maxCoalesceScan).Draw(t, "counter"), rapid.Int64Range(1, 9).Draw(t, "units")
			eager.expireEntries(now)
			eager.addUnits(now, counter, units)
			expectedTotal := eager.getTotal(counter)
			deferred.addUnits(now, counter, units)
			require.GreaterOrEqual(t, deferred.getUpperBound(counter), expectedTotal)
			if rapid.IntRange(0, 30).Draw(t, "action") == 20 {
				deferred.expireEntries(now)
				require.Equal(t, eager.log.len(), deferred.log.len())
				require.Equal(t, eager.kindTotals, deferred.kindTotals)
				require.Equal(t, expectedTotal, deferred.getTotal(counter))
				require.Equal(t, eager.computeReleaseDelay(now, counter, expectedTotal), deferred.computeReleaseDelay(now, counter, expectedTotal))
				eager.refundUnits(counter, units+1)
				deferred.refundUnits(counter, units+1)
			}
		}
	})
}
