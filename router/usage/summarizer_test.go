package usage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

func newTestRecord() *spaceRecord {
	return &spaceRecord{measured: &peerv1.MeasuredSpace{Universe: &pb.Universe{Id: 1}}}
}

// collectInto adds the counts of meter to one second of rec.
func collectInto(rec *spaceRecord, meter *Meter, second int) {
	if points, _ := meter.collectPoints(); points[liveSpace] != nil {
		rec.addPoint(time.Unix(int64(second), 0), points[liveSpace])
	}
}

func summarizePoints(query *peerv1.UsageQuery, points []*peerv1.Point, cause pb.Cause) []*peerv1.LimitUse {
	summary := newSummarizer(query)
	for _, point := range points {
		summary.addPoint(point)
	}
	return slices.DeleteFunc(summary.listUses(), func(use *peerv1.LimitUse) bool { return use.Cause != cause })
}

func TestPeakIsTheHighestSumOfAnySixtySeconds(t *testing.T) {
	const secondCount, fromSecond = 300, 120
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		meter, nodes := NewMeter(), []*spaceRecord{newTestRecord(), newTestRecord()}
		var units [secondCount]int64
		var expected int64
		for second := range secondCount {
			for _, node := range nodes {
				if random.IntN(4) == 0 {
					amount := 1 + random.Int64N(1000)
					units[second] += amount
					meter.Spent(limit.Charge{Space: liveSpace, Name: "m", Units: amount})
					collectInto(node, meter, second)
				}
			}
			if second >= fromSecond {
				var sum int64
				for _, amount := range units[second-59 : second+1] {
					sum += amount
				}
				expected = max(expected, sum)
			}
		}
		query := &peerv1.UsageQuery{FromMs: fromSecond * 1000, ToMs: secondCount * 1000}
		for _, points := range [][]*peerv1.Point{slices.Concat(nodes[0].minutes, nodes[1].minutes), slices.Concat(nodes[0].seconds, nodes[1].seconds)} {
			slices.SortStableFunc(points, func(a, b *peerv1.Point) int { return int(a.AtMs - b.AtMs) })
			require.Equal(t, expected, summarizePoints(query, points, pb.Cause_PARTITION_UNITS)[0].Peak, "seed %d", seed)
		}
	}
}

func TestKeyThatStartsLateInBusyMinuteIsKept(t *testing.T) {
	meter, rec := NewMeter(), newTestRecord()
	for second := range 60 {
		for key := range TopCount {
			meter.Spent(limit.Charge{Space: liveSpace, Name: "m", Key: fmt.Sprint("steady", key), Units: 10, KeyReads: 10})
		}
		collectInto(rec, meter, second)
		if second >= 50 {
			meter.Spent(limit.Charge{Space: liveSpace, Name: "m", Key: "late", Units: 100, KeyReads: 100})
			collectInto(rec, meter, second)
		}
	}
	trimPoint(rec.minutes[0], TopCount)
	first := summarizePoints(&peerv1.UsageQuery{ToMs: 60_000}, rec.minutes, pb.Cause_KEY_READ_UNITS)[0]
	require.Equal(t, "late", first.Key)
	require.EqualValues(t, 1000, first.Peak)
}

func TestRejectionsOfManyKeysAreBoundedAndAllCounted(t *testing.T) {
	const keyCount = 3 * maxBufferedRows
	meter, rec := NewMeter(), newTestRecord()
	for key := range keyCount {
		meter.Throttled(limit.Charge{Space: liveSpace, Name: "m", Key: fmt.Sprint(key)}, &pb.Error{Cause: pb.Cause_KEY_WRITE_UNITS, Limit: 1})
	}
	collectInto(rec, meter, 0)
	require.Len(t, rec.minutes[0].Rejections, TopCount+1)
	var rejected int64
	for _, use := range summarizePoints(&peerv1.UsageQuery{ToMs: 60_000}, rec.minutes, pb.Cause_KEY_WRITE_UNITS) {
		rejected += use.Rejected
	}
	require.EqualValues(t, keyCount, rejected)
}

func TestQuotaPeakIsTheHighestFractionOfTheQuotaInForce(t *testing.T) {
	newMinute := func(atMs, units, quota int64) *peerv1.Point {
		return &peerv1.Point{AtMs: atMs, Calls: []*peerv1.Point_Calls{{Units: units}}, Quota: &pb.Quota{RequestUnits: quota}}
	}
	points := []*peerv1.Point{newMinute(0, 90, 100), newMinute(60_000, 500, 1000)}
	use := summarizePoints(&peerv1.UsageQuery{ToMs: 120_000}, points, pb.Cause_UNIVERSE_UNITS)[0]
	require.Equal(t, [2]int64{90, 100}, [2]int64{use.Peak, use.Limit})
}
