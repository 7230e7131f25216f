package client

import (
	"context"
	"sync/atomic"
)

// Meter adds up request units. It is safe for concurrent use.
type Meter struct {
	units atomic.Int64
	outer *Meter
}

type meterKey struct{}

// WithMeter returns a context, and a Meter of the calls that are made with it. Meters nest.
func WithMeter(ctx context.Context) (context.Context, *Meter) {
	m := &Meter{outer: getMeter(ctx)}
	return context.WithValue(ctx, meterKey{}, m), m
}

// Units returns what the completed calls have cost, failed ones included.
func (m *Meter) Units() int64 {
	return m.units.Load()
}

func getMeter(ctx context.Context) *Meter {
	m, _ := ctx.Value(meterKey{}).(*Meter)
	return m
}

func (m *Meter) addUnits(units uint32) {
	for ; m != nil; m = m.outer {
		m.units.Add(int64(units))
	}
}
