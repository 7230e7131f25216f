package usage

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A limit counts any 60 seconds, and not calendar minutes, so a minute's point also has each amount by second.

// fillSeries attributes all the amounts of point to one second of its minute.
func fillSeries(point *peerv1.Point, second int) {
	buildSeries := func(amount int64) []int64 {
		if amount == 0 {
			return nil
		}
		return append(make([]int64, second, second+1), amount)
	}
	point.UnitsBySecond = buildSeries(sumUnits(point))
	for _, b := range point.Budgets {
		b.UsedBySecond = buildSeries(b.Used)
	}
	for _, row := range point.Partitions {
		row.UnitsBySecond = buildSeries(row.Units)
	}
	for _, row := range point.Structures {
		row.UnitsBySecond = buildSeries(row.Units)
	}
	for _, row := range point.Keys {
		row.ReadsBySecond, row.WritesBySecond = buildSeries(row.Reads), buildSeries(row.Writes)
	}
	if point.Data != nil {
		fillSeries(point.Data, second)
	}
	if point.Messaging != nil {
		fillSeries(point.Messaging, second)
	}
}

func sumUnits(point *peerv1.Point) (units int64) {
	for _, calls := range point.Calls {
		units += calls.Units
	}
	return units
}

// addSeries adds other to sum element by element, and extends sum if it is shorter.
func addSeries(sum, other []int64) []int64 {
	if missing := len(other) - len(sum); missing > 0 {
		sum = append(sum, make([]int64, missing)...)
	}
	for second, amount := range other {
		sum[second] += amount
	}
	return sum
}

const windowMs = 60_000

// slidingWindow sums the amounts of the last 60 seconds. Invariant: total == the sum of the amounts of samples[head:].
type slidingWindow struct {
	samples []windowSample
	head    int
	total   int64
}

type windowSample struct{ atMs, amount int64 }

// addSample moves the window so that its last second is atMs, and adds amount. A time before the last sample's,
// which only a step of the clock causes, starts an empty window.
func (w *slidingWindow) addSample(atMs, amount int64) {
	if n := len(w.samples); n > 0 && atMs < w.samples[n-1].atMs {
		*w = slidingWindow{}
	}
	for ; w.head < len(w.samples) && w.samples[w.head].atMs <= atMs-windowMs; w.head++ {
		w.total -= w.samples[w.head].amount
	}
	if w.head > len(w.samples)/2 {
		w.samples, w.head = slices.Delete(w.samples, 0, w.head), 0
	}
	w.samples = append(w.samples, windowSample{atMs, amount})
	w.total += amount
}
