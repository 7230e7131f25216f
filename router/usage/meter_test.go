package usage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/limit"
)

func TestMeterCountsEveryStatusInBothFamilies(t *testing.T) {
	meter := NewMeter()
	for status := range pb.Status_name {
		for _, descriptor := range []*method.Descriptor{method.HashMapGet, method.DataGet} {
			meter.Called(api.Outcome{Space: liveSpace, Method: descriptor, Status: pb.Status(status)})
		}
	}
	points, _ := meter.collectPoints()
	const unchartedCount = 2
	require.Len(t, points[liveSpace].Calls, len(pb.Status_name)-unchartedCount)
	require.Len(t, points[liveSpace].Data.Calls, len(pb.Status_name))
}

func TestMeterDoesNotAllocateForRepeatedGet(t *testing.T) {
	meter := NewMeter()
	require.Zero(t, testing.AllocsPerRun(100, func() {
		meter.Spent(limit.Charge{Space: liveSpace, Name: "m", Key: "k", Units: 1, KeyReads: 1})
		meter.Called(api.Outcome{Space: liveSpace, Method: method.HashMapGet, Units: 1, Latency: time.Microsecond})
	}))
}
