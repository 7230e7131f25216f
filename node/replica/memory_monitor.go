package replica

import (
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// measureMemory is the memory part of measurePressure.
func (g *resourceMonitor) measureMemory(previous peerv1.ResourcePressure) (_ peerv1.ResourcePressure, logAttrs []any) {
	account := g.host.memory
	live, limit := account.MeasureLiveBytes(), account.Limit()
	ceiling := memlimit.ComputeCeiling(limit)
	if live > ceiling || previous == peerv1.ResourcePressure_MEMORY && live > memlimit.ComputeResumeLevel(limit) {
		return peerv1.ResourcePressure_MEMORY, []any{"liveBytes", live, "ceilingBytes", ceiling, "limitBytes", limit}
	}
	return peerv1.ResourcePressure_NO_PRESSURE, nil
}
