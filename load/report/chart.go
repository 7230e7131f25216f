package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A chart's plot, in the units of its SVG. One unit is about a pixel on a phone.
const (
	plotLeft, plotRight = 44.0, 326.0
	plotTop, plotBottom = 20.0, 160.0

	maxSteps = 300
)

// chart has its coordinates worked out for the template.
type chart struct {
	Title          string
	Series         []series
	XTicks, YTicks []tick
	Marks          []tick
	// OwnSize is the x of the design's own number of players, in a chart against players.
	OwnSize float64
}

type series struct {
	Name, Class string
	// Path is SVG path data. It has a gap wherever a value is missing.
	Path string
	Dots [][2]float64
	// values has one for each second, or NaN.
	values []float64
}

type tick struct {
	At    float64
	Label string
}

// ListTimelineCharts returns the charts over the run's seconds.
func (p page) ListTimelineCharts() []chart {
	timeline := p.getWholeSeconds()
	if len(timeline) == 0 {
		timeline = p.Timeline
	}
	newSeries := func(name, class string, getValue func(int, Second) float64) series {
		s := series{Name: name, Class: class}
		for i, second := range timeline {
			s.values = append(s.values, getValue(i, second))
		}
		return s
	}
	ifMeasured := func(s Second, latency float64) float64 {
		if s.Accepted == 0 || latency == 0 {
			return math.NaN()
		}
		return latency
	}
	charts := []chart{
		p.newTimelineChart("Calls a second",
			newSeries("accepted", "good", func(_ int, s Second) float64 { return float64(s.Accepted) }),
			newSeries("refused", "bad", func(_ int, s Second) float64 { return float64(s.Rejected) })),
		p.newTimelineChart("Units in the last 60 s",
			newSeries("units", "plain", func(i int, _ Second) float64 { return float64(sumWindowUnits(timeline[:i+1])) })),
		p.newTimelineChart("Latency, ms",
			newSeries("p99", "warm", func(_ int, s Second) float64 { return ifMeasured(s, s.P99Ms) }),
			newSeries("p50", "plain", func(_ int, s Second) float64 { return ifMeasured(s, s.P50Ms) })),
	}
	if p.Rate != nil && p.Rate.RampSeconds > 0 {
		charts = append(charts, p.newTimelineChart("Players", newSeries("players", "plain", func(_ int, s Second) float64 { return float64(s.Players) })))
	}
	return charts
}

func (p page) newTimelineChart(title string, all ...series) chart {
	c := chart{Title: title, Series: all}
	seconds, highest := float64(len(all[0].values)), 0.0
	for _, s := range all {
		highest = max(highest, findHighest(s.values))
	}
	yStep := roundStep(highest / 4)
	yTickCount := max(1, math.Ceil(highest/yStep))
	toX := func(second float64) float64 { return scale(min(1, second/seconds), plotLeft, plotRight) }
	toY := func(value float64) float64 { return scale(value/(yTickCount*yStep), plotBottom, plotTop) }

	for i := 0.0; i <= yTickCount; i++ {
		c.YTicks = append(c.YTicks, tick{toY(i * yStep), formatAxisNumber(i * yStep)})
	}
	for second, step := 0.0, max(1, roundStep(seconds/5)); second <= seconds; second += step {
		c.XTicks = append(c.XTicks, tick{toX(second), formatAxisNumber(second) + " s"})
	}
	for i := range c.Series {
		c.Series[i].plotSteps(toX, toY)
	}
	if at := p.ThrottledAtSeconds; at != nil {
		c.addMark(toX(*at), "throttling")
	}
	for _, f := range p.Failovers {
		c.addMark(toX(f.AtSeconds), "failover")
	}
	return c
}

// addMark leaves out a label that would overlap an earlier one.
func (c *chart) addMark(x float64, label string) {
	const labelWidth = 55
	if slices.ContainsFunc(c.Marks, func(mark tick) bool { return mark.Label != "" && math.Abs(mark.At-x) < labelWidth }) {
		label = ""
	}
	c.Marks = append(c.Marks, tick{x, label})
}

// findHighest returns -1 if every value is missing.
func findHighest(values []float64) float64 {
	highest := -1.0
	for _, value := range values {
		if value > highest {
			highest = value
		}
	}
	return highest
}

// plotSteps draws the values as steps. In a long run a step is the highest of several seconds.
func (s *series) plotSteps(toX, toY func(float64) float64) {
	var path strings.Builder
	second, command := 0.0, "M"
	for step := range slices.Chunk(s.values, 1+(len(s.values)-1)/maxSteps) {
		end := second + float64(len(step))
		if value := findHighest(step); value < 0 {
			command = "M"
		} else {
			fmt.Fprintf(&path, "%s%g,%gH%g", command, toX(second), toY(value), toX(end))
			command = "L"
		}
		second = end
	}
	s.Path = path.String()
}

// NewDemandChart plots a limit and its demand against players, on logarithmic axes. It draws only what was
// simulated, and leaves a gap where there was no demand.
func (p page) NewDemandChart(l Limit) chart {
	c := chart{Title: l.Name + " against players"}
	maxPlayers, lowest, highest := float64(max(p.Players, 10)), math.Inf(1), 10.0
	for _, point := range l.Curve {
		maxPlayers, highest = max(maxPlayers, float64(point.Players)), max(highest, float64(point.Demand), float64(point.Allowed))
		lowest = min(lowest, float64(max(1, min(point.Demand, point.Allowed))))
	}
	xDecades, topDecade := math.Ceil(math.Log10(maxPlayers)), math.Ceil(math.Log10(highest))
	bottomDecade := min(math.Floor(math.Log10(lowest)), topDecade-1)
	toX := func(players float64) float64 { return scale(math.Log10(players)/xDecades, plotLeft, plotRight) }
	toY := func(value float64) float64 {
		return scale((math.Log10(value)-bottomDecade)/(topDecade-bottomDecade), plotBottom, plotTop)
	}
	for decade := range int(xDecades) + 1 {
		c.XTicks = append(c.XTicks, tick{toX(math.Pow10(decade)), formatAxisNumber(math.Pow10(decade))})
	}
	for decade := int(topDecade); decade >= int(bottomDecade); decade -= 1 + int(topDecade-bottomDecade)/7 {
		c.YTicks = append(c.YTicks, tick{toY(math.Pow10(decade)), formatAxisNumber(math.Pow10(decade))})
	}
	plot := func(name, class string, getValue func(Point) int64) series {
		s, command := series{Name: name, Class: class}, "M"
		for _, point := range l.Curve {
			if getValue(point) <= 0 {
				command = "M"
				continue
			}
			x, y := toX(float64(point.Players)), toY(float64(getValue(point)))
			s.Path, s.Dots, command = s.Path+fmt.Sprintf("%s%g,%g", command, x, y), append(s.Dots, [2]float64{x, y}), "L"
		}
		return s
	}
	c.Series = []series{
		plot("limit", "bad", func(point Point) int64 { return point.Allowed }),
		plot("demand", "plain", func(point Point) int64 { return point.Demand }),
	}
	c.Series[0].Dots = nil
	if breakPoint := float64(l.BreaksAtPlayers); breakPoint > 0 && math.Log10(breakPoint) <= xDecades {
		c.addMark(toX(breakPoint), "breaks")
	}
	c.OwnSize = toX(float64(p.Players))
	return c
}

// scale maps a fraction to a coordinate, to a tenth of a unit.
func scale(fraction, from, to float64) float64 { return math.Round(10*(from+(to-from)*fraction)) / 10 }

// roundStep returns the first of ...0.5, 1, 2, 5, 10... that is at least minimum.
func roundStep(minimum float64) float64 {
	if minimum <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(minimum)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= minimum {
			return factor * power
		}
	}
	return 10 * power
}

func formatAxisNumber(value float64) string {
	suffixes := []string{"", "k", "M", "G", "T", "P", "E"}
	for value >= 1000 && len(suffixes) > 1 {
		value, suffixes = value/1000, suffixes[1:]
	}
	return strconv.FormatFloat(value, 'g', 4, 64) + suffixes[0]
}
