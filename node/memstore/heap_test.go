package memstore

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestHeapEstimateIsCloseToTheMeasuredHeap(t *testing.T) {
	for _, kind := range []pb.Kind{pb.Kind_HASH_MAP, pb.Kind_SORTED_MAP, pb.Kind_QUEUE} {
		for _, shape := range []struct{ structureCount, itemCount, valueBytes int }{{1, 20_000, 1}, {1, 2000, 1100}, {3000, 3000, 1}} {
			t.Run(fmt.Sprint(kind, shape), func(t *testing.T) {
				f, value := newFixture(t), strings.Repeat("1", shape.valueBytes)
				heapBefore := measureLiveHeap()
				for i := range shape.itemCount {
					op := newPutOp(kind, strconv.Itoa(i), value, hour)
					op.Name = strconv.Itoa(i % shape.structureCount)
					f.mustRunOp(op)
				}
				f.TakeReadyQueues()
				measured := measureLiveHeap() - heapBefore
				estimated, _ := f.EstimateHeapBytes()
				t.Log("estimated", estimated, "measured", measured)
				require.InEpsilon(t, measured, estimated, 0.25)

				restored, _ := f.cloneViaSnapshot().EstimateHeapBytes()
				require.Equal(t, estimated, restored)
				f.mustRunOp(&peerv1.Op{Verb: peerv1.Verb_FLUSH, Generation: 1})
				estimated, _ = f.EstimateHeapBytes()
				require.Zero(t, estimated)
			})
		}
	}
}
