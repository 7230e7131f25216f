package storegroup

import (
	"fmt"
	"time"

	"github.com/playshard/playshard/node/fair"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// stallTimeout is how long a leader may wait for an entry before its group counts as rejecting writes.
// Callers have timed out by then.
const stallTimeout = 10 * time.Second

// processStart turns monotonic times into integers that an atomic can hold.
var processStart = time.Now()

// DescribeWriteRejection describes why this replica leads and yet rejects writes, or returns "".
func (g *Group) DescribeWriteRejection() string {
	if _, leading := g.Leading(); !leading {
		return ""
	}
	if since := time.Duration(g.commitWaitStart.Load()); since != 0 && time.Since(processStart)-since > stallTimeout {
		return fmt.Sprintf("its leader has waited more than %s for a write to commit; check the disks of its nodes", stallTimeout)
	}
	if pressure := g.ResourcePressure(); pressure.Resource != peerv1.ResourcePressure_NO_PRESSURE {
		return fmt.Sprintf("%s, so no write may add data", pressure)
	}
	return ""
}

// limitHistory logs with each data-store write how much of the disk its universe's replaced versions may take.
func (g *Group) limitHistory(writes []task) {
	maxBytes := max(fair.ComputeShare(g.GetSpareDiskBytes()), 1)
	for _, t := range writes {
		if t.op.Data != nil {
			t.op.Data.MaxHistoryBytes = maxBytes
		}
	}
}
