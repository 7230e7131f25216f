package ratelimit

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestThrottleCacheRejectsOnlyCallsUnderSameLimit(t *testing.T) {
	hot := method.HashMapSet.Wrap(&pb.SetRequest{Universe: 1, Name: "m", Key: "hot"})
	others := []struct {
		call      *pb.Call
		partition uint32
	}{
		{method.HashMapSet.Wrap(&pb.SetRequest{Universe: 1, Scope: pb.Scope_TEST, Name: "m", Key: "hot"}), 3},
		{method.HashMapSet.Wrap(&pb.SetRequest{Universe: 1, Name: "other", Key: "hot"}), 3},
		{method.HashMapSet.Wrap(&pb.SetRequest{Universe: 1, Name: "m", Key: "cold"}), 4},
		{method.HashMapGet.Wrap(&pb.GetRequest{Universe: 1, Name: "m", Key: "hot"}), 3},
		{method.HashMapSet.Wrap(&pb.SetRequest{Universe: 1, Name: "m", Key: "hot", Update: pb.SetRequest_COMMIT}), 3},
	}
	for cause, expected := range map[pb.Cause][]bool{
		pb.Cause_UNIVERSE_UNITS:  {false, true, true, true, false},
		pb.Cause_STRUCTURE_UNITS: {false, false, true, true, false},
		pb.Cause_PARTITION_UNITS: {false, true, false, true, false},
		pb.Cause_KEY_WRITE_UNITS: {false, false, false, false, false},
	} {
		var full ThrottleCache
		now := time.Now()
		full.RecordRejection(hot, 3, &pb.Error{Cause: cause, RetryAfterMs: 1000}, now)
		for i, other := range others {
			assert.Equal(t, expected[i], full.CheckCall(other.call, other.partition, now) != nil, "%s, call %d", cause, i)
		}
		assert.EqualValues(t, 1, full.CheckCall(hot, 3, now.Add(999*time.Millisecond)).GetRetryAfterMs(), cause)
		assert.Nil(t, full.CheckCall(hot, 3, now.Add(time.Second)), cause)
		assert.True(t, full.IsEmpty(), cause)
	}
}

func TestThrottleCacheWithUnknownPartitionRejectsOnlySameStructure(t *testing.T) {
	newGet := func(name, key string) *pb.Call { return method.SortedMapGet.Wrap(&pb.GetRequest{Name: name, Key: key}) }
	var full ThrottleCache
	now := time.Now()
	full.RecordRejection(newGet("m", "a"), UnknownPartition, &pb.Error{Cause: pb.Cause_PARTITION_UNITS, Partition: new(uint32(3)), RetryAfterMs: 1000}, now)
	assert.NotNil(t, full.CheckCall(newGet("m", "b"), UnknownPartition, now))
	assert.Nil(t, full.CheckCall(newGet("other", "a"), UnknownPartition, now))
}

func TestThrottleCacheSizeIsBounded(t *testing.T) {
	var full ThrottleCache
	now := time.Now()
	recordKey := func(key int) {
		full.RecordRejection(method.HashMapGet.Wrap(&pb.GetRequest{Key: fmt.Sprint(key)}), 0, &pb.Error{Cause: pb.Cause_KEY_READ_UNITS, RetryAfterMs: 1000}, now)
	}
	for key := range maxThrottles + 10 {
		recordKey(key)
	}
	require.Len(t, full.entries, maxThrottles)
	now = now.Add(time.Second)
	recordKey(-1)
	assert.Len(t, full.entries, 1)
}
