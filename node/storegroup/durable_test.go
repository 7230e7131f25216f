package storegroup

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// stubDiskStore is a DiskStore of plain keys and values, on a disk that is slow to read the key "slow".
type stubDiskStore struct {
	slowReads atomic.Int64
	finish    chan struct{}
}

func (*stubDiskStore) Load(pebble.Reader) error                        { return nil }
func (*stubDiskStore) BeginEntry(*pebble.Batch, grouptime.Stamp) error { return nil }
func (*stubDiskStore) Finish(*pebble.Batch) error                      { return nil }
func (*stubDiskStore) Epoch() uint64                                   { return 0 }
func (*stubDiskStore) NextDue() int64                                  { return 0 }
func (*stubDiskStore) Usage() map[peerv1.Space]int64                   { return nil }
func (*stubDiskStore) StoredBytes() int64                              { return 0 }

func (*stubDiskStore) Apply(keys *pebble.Batch, op *peerv1.Op) (*peerv1.Result, error) {
	return &peerv1.Result{}, keys.Set([]byte(op.Key), []byte(op.Value), nil)
}

func (s *stubDiskStore) Read(keys pebble.Reader, op *peerv1.Op, _ int64) (*peerv1.Result, error) {
	if op.Key == "slow" {
		s.slowReads.Add(1)
		<-s.finish
	}
	value, closer, err := keys.Get([]byte(op.Key))
	if errors.Is(err, pebble.ErrNotFound) {
		return &peerv1.Result{}, nil
	} else if err != nil {
		return nil, err
	}
	return &peerv1.Result{Items: []*pb.Item{{Value: string(value)}}}, closer.Close()
}

func TestDurableGroupServesLargeValuesAndSlowReads(t *testing.T) {
	f, finish := &fixture{t: t}, make(chan struct{})
	stores := []*stubDiskStore{{finish: finish}, {finish: finish}, {finish: finish}}
	f.Cluster = replicatest.Start(t, replicatest.Config{
		Host: func(_ *replicatest.Node, cfg *replica.HostConfig) { cfg.LogFS = vfs.NewMem() },
		Setup: func(c *replicatest.Cluster, n *replicatest.Node) {
			g, err := StartDurable(n.Host, replica.Config{Group: "durable-0", Self: n.ID, InitialMembers: c.IDs(), Preferred: n.Index == 0},
				clustertime.NewStandalone(time.Now, clustertime.SystemMonotonic), stores[n.Index])
			require.NoError(t, err)
			n.OnStop(func() { require.NoError(t, g.Close()) })
			f.groups[n.Index] = g
		},
	})

	t.Run("takes the largest value, and rejects one that fits no entry", func(t *testing.T) {
		largest := strings.Repeat("7", 4<<20)
		f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "large", largest))
		leader, actual := f.runUntilSuccess(-1, newMapOp(peerv1.Verb_GET, "large", ""))
		assert.Len(t, actual.Items[0].Value, len(largest))
		rejected := <-submitOp(f.groups[leader], newMapOp(peerv1.Verb_SET, "large", largest+largest))
		assert.Contains(t, rejected.Error.GetMessage(), "may take at most")
	})

	t.Run("slow reads block no write, and an isolated leader serves none that is stale", func(t *testing.T) {
		f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "k", "1"))
		var old int
		var slow []<-chan *peerv1.Result
		require.Eventually(t, func() bool { // A leader that steps down fails the reads that have not started.
			if old = f.findLeader(); old < 0 {
				return false
			}
			for range 2 * diskReaderCount {
				slow = append(slow, submitOp(f.groups[old], newMapOp(peerv1.Verb_GET, "slow", "")))
			}
			return stores[old].slowReads.Load() >= diskReaderCount
		}, replicatest.WaitTimeout, 10*time.Millisecond)
		f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "k", "1"))
		assert.EqualValues(t, diskReaderCount, stores[old].slowReads.Load())

		f.Isolate(old)
		f.runUntilSuccess(old, newMapOp(peerv1.Verb_SET, "k", "2"))
		close(finish)
		for _, result := range slow {
			<-result
		}
		assert.Equal(t, peerv1.Code_NOT_LEADER, (<-submitOp(f.groups[old], newMapOp(peerv1.Verb_GET, "k", ""))).Code)
	})
}
