package limit

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func withPartition(partition uint32, c Charge) Charge {
	c.Partition = partition
	return c
}

func TestTransferReplacesWindows(t *testing.T) {
	var senderClock, receiverClock fakeClock
	receiverClock.advance(time.Hour) // The nodes need not agree on the time.
	from, to, rules := newIsolatedLimiter(t, &senderClock), newIsolatedLimiter(t, &receiverClock), newHighLimits()
	name := startPeerServer(t, to)
	rules.KeyWriteUnits = 10
	for partition := range uint32(3) {
		admitted, _ := admitUntilRejected(t, to, withPartition(partition, newWriteCharge(rules, "k")))
		require.Equal(t, 10, admitted)
	}
	for range 4 {
		require.Nil(t, tryAdmit(t, from, newWriteCharge(rules, "k")))
	}
	senderClock.advance(45 * time.Second)

	for range 2 {
		require.NoError(t, from.TransferWindows(t.Context(), name, []uint32{0, 1}))
	}
	for partition, expected := range []int{6, 10, 0} {
		admitted, _ := admitUntilRejected(t, to, withPartition(uint32(partition), newWriteCharge(rules, "k")))
		assert.Equal(t, expected, admitted, "partition %d", partition)
	}
	assert.EqualValues(t, 15_000, tryAdmit(t, to, newWriteCharge(rules, "k")).GetRetryAfterMs())
	admitted, _ := admitUntilRejected(t, from, newWriteCharge(rules, "k"))
	assert.Equal(t, 6, admitted, "the sender keeps its windows")
}

func TestTransferSpansSeveralChunks(t *testing.T) {
	var c fakeClock
	from, to, rules := newIsolatedLimiter(t, &c), newIsolatedLimiter(t, &c), newHighLimits()
	const keys = 2*maxChunkEntries + 1
	rules.KeyWriteUnits, rules.PartitionUnits = 1, keys+1
	for i := range keys {
		from.Add(newWriteCharge(rules, strconv.Itoa(i)))
	}
	require.NoError(t, from.TransferWindows(t.Context(), startPeerServer(t, to), []uint32{0}))

	for i := range keys {
		require.Equal(t, pb.Cause_KEY_WRITE_UNITS, tryAdmit(t, to, newWriteCharge(rules, strconv.Itoa(i))).GetCause())
	}
	assert.Nil(t, tryAdmit(t, to, newWriteCharge(rules, "last")))
	assert.Equal(t, pb.Cause_PARTITION_UNITS, tryAdmit(t, to, newWriteCharge(rules, "too many")).GetCause())
}

func TestInvalidChunkChangesNoWindow(t *testing.T) {
	l, rules := newIsolatedLimiter(t, &fakeClock{}), newHighLimits()
	rules.KeyWriteUnits = 1
	require.Nil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
	name := startPeerServer(t, l)
	require.ErrorContains(t, l.TransferWindows(t.Context(), name, []uint32{0, testPartitions}), "partition 4")

	conn, err := l.cfg.Peers.Conn(name)
	require.NoError(t, err)
	for _, bad := range []*peerv1.WindowsChunk{
		{Partitions: []uint32{testPartitions}},
		{Partition: testPartitions},
		{Units: []int64{1}},
		{Counters: []uint64{0}, AgesNs: []int64{0}, Units: []int64{-1}},
		{Counters: []uint64{0}, AgesNs: []int64{-1}, Units: []int64{1}},
	} {
		stream, err := peerv1.NewLimiterClient(conn).TransferWindows(t.Context())
		require.NoError(t, err)
		require.NoError(t, stream.Send(&peerv1.WindowsChunk{Partitions: []uint32{0}}))
		require.NoError(t, stream.Send(bad))
		_, err = stream.CloseAndRecv()
		assert.Equal(t, codes.InvalidArgument, status.Code(err), "%v", bad)
	}
	assert.NotNil(t, tryAdmit(t, l, newWriteCharge(rules, "k")))
}
