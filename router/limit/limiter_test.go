package limit

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestRejectionNamesItsLimit(t *testing.T) {
	for _, tc := range []struct {
		kind        pb.Kind
		selectLimit func(*Rules) *int64
		expected    *pb.Error
	}{
		{pb.Kind_HASH_MAP, func(r *Rules) *int64 { return &r.UniverseUnits }, &pb.Error{
			Status: pb.Status_TotalRequestsOverLimit, Cause: pb.Cause_UNIVERSE_UNITS,
			Message: "universe 1 (LIVE) is over its quota of 7 request units a minute",
		}},
		{pb.Kind_HASH_MAP, func(r *Rules) *int64 { return &r.StructureUnits }, &pb.Error{
			Status: pb.Status_DataStructureRequestsOverLimit, Cause: pb.Cause_STRUCTURE_UNITS, Structure: "scores",
			Message: `hash map "scores" is over its limit of 7 request units a minute`,
		}},
		{pb.Kind_QUEUE, func(r *Rules) *int64 { return &r.StructureUnits }, &pb.Error{
			Status: pb.Status_DataStructureRequestsOverLimit, Cause: pb.Cause_STRUCTURE_UNITS, Structure: "scores",
			Message: `queue "scores" is over its limit of 7 request units a minute`,
		}},
		{pb.Kind_SORTED_MAP, func(r *Rules) *int64 { return &r.PartitionUnits }, &pb.Error{
			Status: pb.Status_PartitionRequestsOverLimit, Cause: pb.Cause_PARTITION_UNITS, Structure: "scores",
			Message: "partition 2 is over its limit of 7 request units a minute",
		}},
		{pb.Kind_HASH_MAP, func(r *Rules) *int64 { return &r.KeyWriteUnits }, &pb.Error{
			Status: pb.Status_PartitionRequestsOverLimit, Cause: pb.Cause_KEY_WRITE_UNITS, Structure: "scores", Key: "a\x1b",
			Message: `key "a\x1b" of hash map "scores" is over its limit of 7 write units a minute`,
		}},
		{pb.Kind_HASH_MAP, func(r *Rules) *int64 { return &r.KeyReadUnits }, &pb.Error{
			Status: pb.Status_PartitionRequestsOverLimit, Cause: pb.Cause_KEY_READ_UNITS, Structure: "scores", Key: "a\x1b",
			Message: `key "a\x1b" of hash map "scores" is over its limit of 7 read units a minute`,
		}},
	} {
		t.Run(tc.expected.Message, func(t *testing.T) {
			var c fakeClock
			l, rules := newIsolatedLimiter(t, &c), newHighLimits()
			*tc.selectLimit(rules) = 7
			charge := newWriteCharge(rules, "a\x1b")
			charge.Kind, charge.Partition, charge.KeyReads = tc.kind, 2, 1
			require.Nil(t, tryAdmit(t, l, charge))
			c.advance(20 * time.Second)

			admitted, rejection := admitUntilRejected(t, l, charge)
			assert.Equal(t, 6, admitted)
			tc.expected.Limit, tc.expected.Partition, tc.expected.RetryAfterMs = 7, new(uint32(2)), 40_000
			assert.EqualExportedValues(t, tc.expected, rejection)
		})
	}
}

func TestUnitsExpireAfterExactlyOneMinute(t *testing.T) {
	var c fakeClock
	l, rules := newIsolatedLimiter(t, &c), newHighLimits()
	rules.KeyWriteUnits = 1
	c.advance(3*time.Millisecond + 7) // Not a multiple of resolution.
	require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
	c.advance(time.Minute - 1)
	assert.EqualValues(t, 1, tryAdmit(t, l, newWriteCharge(rules, "k")).GetRetryAfterMs())
	c.advance(1)
	assert.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
}

func TestBackwardClockStepExpiresNoUnits(t *testing.T) {
	var c fakeClock
	l, rules := newIsolatedLimiter(t, &c), newHighLimits()
	rules.PartitionUnits = 2
	require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
	c.advance(-time.Hour)
	require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
	c.advance(time.Hour + 59*time.Second)
	assert.NotNil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
}

func TestDisabledLimitsCountNothing(t *testing.T) {
	l, off := newIsolatedLimiter(t, &fakeClock{}), newWriteCharge(&Rules{Off: true}, "k")
	assert.Nil(t, tryAdmit(t, l, off))
	assert.Nil(t, l.Admit(t.Context(), off))
	l.Add(off)
	assert.Empty(t, slices.Collect(l.allSpaces))
}

func TestConcurrentCallsAreCountedExactly(t *testing.T) {
	l, rules := newIsolatedLimiter(t, &fakeClock{}), newHighLimits()
	rules.KeyWriteUnits = 5000
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 1000 {
				if l.Admit(t.Context(), newWriteCharge(rules, "k")) == nil {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Go(l.sweepSpaces)
	callers.Wait()
	assert.EqualValues(t, 5000, admitted.Load())
}

func TestIdleCountersAreFreed(t *testing.T) {
	var c fakeClock
	l, rules := newIsolatedLimiter(t, &c), newHighLimits()
	for i := range 10_000 {
		charge := newWriteCharge(rules, strconv.Itoa(i))
		charge.Name = strconv.Itoa(i % 1000)
		require.Nil(t, tryAdmit(t, l, charge))
	}
	c.advance(30 * time.Second)
	require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "late")))
	c.advance(30 * time.Second)
	l.sweepSpaces()

	s := l.lockSpace(liveSpace)
	assert.Len(t, s.hashMaps, 1)
	s.partitions[0].keyed.indexEntries()
	assert.Equal(t, 1, s.partitions[0].keyed.chains.count)
	assert.LessOrEqual(t, len(s.partitions[0].keyed.log.items), 4)
	s.mu.Unlock()

	c.advance(30 * time.Second)
	l.sweepSpaces()
	assert.Empty(t, slices.Collect(l.allSpaces))
}

func TestRejectedCallsAllocateNoCounters(t *testing.T) {
	l, rules := newIsolatedLimiter(t, &fakeClock{}), newHighLimits()
	rules.PartitionUnits = 1
	require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
	for i := range 100 {
		charge := newWriteCharge(rules, strconv.Itoa(i))
		charge.Name = charge.Key
		require.NotNil(t, tryAdmit(t, l, charge))
	}
	s := l.lockSpace(liveSpace)
	defer s.mu.Unlock()
	assert.Len(t, s.hashMaps, 1)
	s.partitions[0].keyed.indexEntries()
	assert.Equal(t, 1, s.partitions[0].keyed.chains.count)
}
