package memstore

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestLateDiscardDoesNothing(t *testing.T) {
	f := newFixture(t)
	f.mustRunOp(newAddOp(`"m"`))
	first := f.mustRunOp(newTakeOp(1, second))
	f.Advance(startMs + 1500)
	require.Len(t, f.mustRunOp(newTakeOp(1, second)).Items, 1)
	f.mustRunOp(newDiscardOp(first.Key))
	f.Advance(startMs + 3*second)
	require.Equal(t, []string{`"m"`}, listValues(f.mustRunOp(newTakeOp(1, second))))
}

func TestReadIDIsValidOnlyForItsQueue(t *testing.T) {
	// Two groups give these reads the same serial and the same time.
	here, there, other := newFixture(t), newFixture(t), &peerv1.Op{Name: "other"}
	here.mustRunOp(newAddOp("1"))
	there.mustRunOp(mergeOps(newAddOp("1"), other))
	foreign, own := here.mustRunOp(newTakeOp(1, hour)).Key, there.mustRunOp(mergeOps(newTakeOp(1, hour), other)).Key
	require.Regexp(t, "^[0-9a-f]{32}$", own)

	size := mergeOps(newOp(pb.Kind_QUEUE, peerv1.Verb_SIZE, ""), other)
	there.mustRunOp(mergeOps(newDiscardOp(foreign), other))
	require.EqualValues(t, 1, there.mustRunOp(size).Size)
	there.mustRunOp(mergeOps(newDiscardOp(own), other))
	require.Zero(t, there.mustRunOp(size).Size)
}

func TestPeekResumesAfterRemovedItem(t *testing.T) {
	f := newFixture(t)
	var expected []string
	for i := range 500 {
		f.mustRunOp(mergeOps(newAddOp(strconv.Itoa(i)), &peerv1.Op{Priority: float64(i % 2)}))
		expected = append(expected, strconv.Itoa(i%250*2+1-i/250))
	}
	gone := f.mustRunOp(newTakeOp(10, hour))
	f.mustRunOp(newTakeOp(100, hour))
	f.mustRunOp(newDiscardOp(gone.Key))

	actual := listValues(gone)
	for page := gone; page == gone || page.Found; {
		last := page.Items[len(page.Items)-1]
		page = f.mustRunOp(mergeOps(newListOp(pb.Kind_QUEUE), &peerv1.Op{Count: 70, Key: last.Key, Priority: last.Priority}))
		actual = append(actual, listValues(page)...)
	}
	require.Equal(t, expected, actual)
}

func TestQueuesWakeWhenItemsBecomeVisible(t *testing.T) {
	f, woken := newFixture(t), []Queue{{Name: "s"}}
	f.mustRunOp(newAddOp("1"))
	f.mustRunOp(newAddOp("2"))
	require.Equal(t, woken, f.TakeReadyQueues())

	f.mustRunOp(newTakeOp(1, second))
	read := f.mustRunOp(withID(newTakeOp(1, hour), 1))
	require.Empty(t, f.TakeReadyQueues())
	require.Equal(t, startMs+second, f.NextDue())
	f.Advance(startMs + second)
	require.Equal(t, woken, f.TakeReadyQueues())

	f.mustRunOp(withID(newOp(pb.Kind_QUEUE, peerv1.Verb_ABANDON, ""), 1))
	require.Equal(t, woken, f.TakeReadyQueues())
	f.mustRunOp(newDiscardOp(read.Key))
	require.Equal(t, []string{"1", "2"}, listValues(f.mustRunOp(newTakeOp(2, hour))))
	f.Advance(startMs + hour)
	require.Empty(t, f.TakeReadyQueues())
}
