package workload

import (
	"cmp"
	"math"
	"time"

	"github.com/playshard/playshard/load/game"
)

// arrivalProcess fires the events of all callers from one timer, at a rate that may change.
type arrivalProcess struct {
	run *run
	// getRate returns events a minute, and drawGap the distance to the next event, with a mean of 1.
	getRate, drawGap func() float64
	fire, onTimer    func()

	// Times are in nanoseconds, as floats, so that rounding does not accumulate.
	meanInterval, due float64
	scheduled         time.Duration // A timer for any other time is stale.
}

func newArrivalProcess(r *run, getRate, drawGap func() float64, fire func()) *arrivalProcess {
	p := &arrivalProcess{run: r, getRate: getRate, drawGap: drawGap, fire: fire, scheduled: game.Never}
	p.onTimer = p.handleTimer
	return p
}

// updateRate stretches the time to the next event in proportion.
func (p *arrivalProcess) updateRate() {
	const maxInterval = 1e30
	now, interval := float64(p.run.game.Now()), min(float64(time.Minute)/p.getRate(), maxInterval)
	if p.meanInterval == 0 {
		p.meanInterval = interval
		p.due = p.drawGap() * interval
	}
	p.due, p.meanInterval = now+(p.due-now)*interval/p.meanInterval, interval
	p.schedule()
}

func (p *arrivalProcess) schedule() {
	p.scheduled = game.Never
	if p.due < float64(p.run.nextResize) {
		p.scheduled = max(time.Duration(math.Round(p.due)), p.run.game.Now())
		p.run.game.At(p.scheduled, p.onTimer)
	}
}

func (p *arrivalProcess) handleTimer() {
	if g := p.run.game; g.Now() == p.scheduled && !g.IsStopped() {
		p.fire()
		p.due += p.drawGap() * p.meanInterval
		p.schedule()
	}
}

const goldenRatio = 0.6180339887498949

// newCallProcess returns the process of call number index.
func newCallProcess(c *runningCall, index int) *arrivalProcess {
	r := c.run
	slotsPerCaller := 1
	if c.Per != PerPlayer {
		slotsPerCaller = cmp.Or(r.ServerSize, game.DefaultServerSize)
	}
	countCallers := func() int { return r.countCallers(c.Call, r.playerCount) }
	p := newArrivalProcess(r, func() float64 { return r.getRate(c.Call, r.playerCount) }, r.game.Random.ExpFloat64, func() {
		c.invoke(r.game.Random.IntN(countCallers()) * slotsPerCaller)
	})
	switch c.Arrivals {
	case EvenArrivals:
		// The first call is within a second, so that a short run sees one that has a long period.
		_, phase := math.Modf(float64(index) * goldenRatio)
		p.drawGap = newFixedGaps(func() float64 { return phase * min(1, float64(time.Second)/p.meanInterval) })
		var order callerOrder
		p.fire = func() { c.invokeAfterJitter(order.next(countCallers()) * slotsPerCaller) }
	case AlignedArrivals:
		p.getRate, p.drawGap = func() float64 { return c.PerMinute }, newFixedGaps(func() float64 { return 0 })
		p.fire = func() {
			for caller := range countCallers() {
				c.invoke(caller * slotsPerCaller)
			}
		}
	}
	return p
}

// invokeAfterJitter delays an update at random. Callers' timers are independent, and updates that took turns
// exactly would never conflict until their spacing fell below the latency.
func (c *runningCall) invokeAfterJitter(slot int) {
	const maxJitterLatencies = 50
	if c.Method.Read == nil || c.Per == PerGame {
		c.invoke(slot)
		return
	}
	g, maxJitter := c.run.game, min(float64(time.Minute)/c.PerMinute, float64(maxJitterLatencies*c.run.Latency))
	g.After(time.Duration(g.Random.Float64()*maxJitter), func() { c.invoke(slot) })
}

// newFixedGaps returns a drawGap that gives getFirst's result once, and then always 1.
func newFixedGaps(getFirst func() float64) func() float64 {
	started := false
	return func() float64 {
		if started {
			return 1
		}
		started = true
		return getFirst()
	}
}

// callerOrder visits every caller once in each period. Its stride spreads one server's players over the period.
type callerOrder struct{ callerCount, stride, current int }

func (o *callerOrder) next(callerCount int) int {
	if callerCount != o.callerCount {
		o.callerCount, o.stride = callerCount, max(1, int(float64(callerCount)*goldenRatio))
		for getGCD(o.stride, callerCount) != 1 {
			o.stride++
		}
	}
	o.current = (o.current + o.stride) % callerCount
	return o.current
}

func getGCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
