package storegroup

import (
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestOverwritesAreRejectedWhileSnapshotFillsFollowerMemory(t *testing.T) {
	const limitBytes, follower = 256 << 20, 2
	f := startFixtureWith(t, func(n *replicatest.Node, cfg *replica.HostConfig) {
		cfg.HeartbeatTimeout = stableTimeout // The follower must not be elected.
		if n.Index == follower {
			cfg.MemoryLimit = limitBytes
		}
	})
	leader, _ := f.runUntilSuccess(follower, newMapOp(peerv1.Verb_SET, "k", "1"))
	captures, stop := f.groups[follower].CaptureAtMarker(1)
	defer stop()
	_, err := f.groups[leader].ProposeMarker(1).Wait()
	require.NoError(t, err)
	capture := <-captures
	defer capture.Close()

	overwrittenItems := make([]byte, limitBytes) // It represents what the snapshot keeps alive.
	runtime.GC()
	var result *peerv1.Result
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(f.groups[:], func(g *Group) bool { // The leader may change.
			result = <-submitOp(g, newMapOp(peerv1.Verb_SET, "k", "2"))
			return result.Error != nil
		})
	}, replicatest.WaitTimeout, 10*time.Millisecond)
	require.Equal(t, pb.Cause_OVERLOADED, result.Error.GetCause())
	require.Contains(t, result.Error.Message, "node n3")
	f.runUntilSuccess(follower, newMapOp(peerv1.Verb_GET, "k", ""))
	f.runUntilSuccess(follower, newMapOp(peerv1.Verb_REMOVE, "other", ""))

	capture.Close()
	f.runUntilSuccess(follower, newMapOp(peerv1.Verb_SET, "k", "3"))
	runtime.KeepAlive(overwrittenItems)
}

func TestRestoreFreesOldStateFirst(t *testing.T) {
	const itemCount, valueBytes = 500, 30_000
	m := newMemoryMachine(1 << 20)
	m.store.Apply(&peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: 1, Generation: 1, AllowanceBytes: 2 * itemCount * valueBytes})
	for i := range itemCount {
		require.Equal(t, peerv1.Code_OK, m.store.Apply(newMapOp(peerv1.Verb_SET, strconv.Itoa(i), strings.Repeat("1", valueBytes))).Code)
	}
	heapBefore, heapAtFirstRead := measureLiveHeap(), int64(0)
	require.Error(t, m.Restore(readerFunc(func([]byte) (int, error) {
		heapAtFirstRead = measureLiveHeap()
		return 0, io.ErrUnexpectedEOF
	})))
	require.Greater(t, heapBefore-heapAtFirstRead, int64(itemCount*valueBytes/2))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func measureLiveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
