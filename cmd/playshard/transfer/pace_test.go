package transfer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestDefaultPaceIsHalfOfEachBudget(t *testing.T) {
	for _, test := range []struct {
		users    int64
		budget   pb.DataBudget
		expected int64
	}{
		{0, pb.DataBudget_STANDARD_WRITE, 150},
		{1000, pb.DataBudget_STANDARD_READ, 20_150},
		{1000, pb.DataBudget_STANDARD_LIST, 1150},
		{1000, pb.DataBudget_ORDERED_WRITE, 10_150},
		{10_000, pb.DataBudget_STANDARD_WRITE, 100_150},
		{10_000, pb.DataBudget_ORDERED_WRITE, 15_000}, // The partition is the lesser limit.
	} {
		pace := DefaultPace(pb.DefaultLimits(), test.users, test.budget == pb.DataBudget_ORDERED_WRITE)
		assert.Equal(t, test.expected, pace[test.budget], "%s, %d users", test.budget, test.users)
	}
}

func TestBucketAllowsExactlyPerMinuteInFirstMinute(t *testing.T) {
	for _, perMinute := range []int64{1, 7, 150, 10_150} {
		bucket, start := newBucket(perMinute), time.Now()
		var sent int64
		for bucket.ReserveN(start, 1).DelayFrom(start) < time.Minute-time.Millisecond {
			sent++
		}
		assert.Equal(t, perMinute, sent)
	}
}
