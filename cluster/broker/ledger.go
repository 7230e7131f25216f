package broker

import (
	"fmt"
	"maps"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// ledger is what each node holds of one budget. It does no I/O and reads no clock.
type ledger map[string]nodeShare

type nodeShare struct {
	// run and serial are those of the node's latest report, and granted of its latest request to be served.
	run, serial, granted uint64
	// held is the most that the node's window can hold; used is what it held at the report.
	used, held          int64
	reportedAt, freesAt time.Time
}

// applyDecay returns how many of units still count at now. A responsive node reports before its share expires.
// When the units of an unresponsive node expire is unknown, so they decay linearly over one window, as those of
// steady traffic do.
func (h nodeShare) applyDecay(units int64, now time.Time) int64 {
	overdue := now.Sub(h.reportedAt) - peerv1.ShareTTL
	switch {
	case overdue <= 0:
		return units
	case overdue >= peerv1.LimitWindow:
		return 0
	default:
		return units - int64(float64(units)*float64(overdue)/float64(peerv1.LimitWindow))
	}
}

// recordReport stores report, unless one with a later serial has arrived first.
func (l ledger) recordReport(node string, report *peerv1.ShareReport, now time.Time) {
	h := l[node]
	if h.run != report.RunId {
		l.archiveRun(node, now)
		h = nodeShare{run: report.RunId}
	} else if report.Serial <= h.serial {
		return
	}
	h.serial, h.used, h.held = report.Serial, report.Used, report.Reserved
	h.reportedAt, h.freesAt = now, now.Add(time.Duration(report.FreesInMs)*time.Millisecond)
	l[node] = h
}

// archiveRun continues to count what a node had used before it restarted with an empty window.
func (l ledger) archiveRun(node string, now time.Time) {
	h := l[node]
	maps.DeleteFunc(l, func(_ string, other nodeShare) bool { return now.Sub(other.reportedAt) >= ledgerTTL })
	if h.used > 0 {
		h.held = h.used
		l[fmt.Sprintf("%s, run %x", node, h.run)] = h
	}
}

// listStaleNodes returns those of nodes that have no recent report.
func (l ledger) listStaleNodes(nodes []string, now time.Time) (stale []string) {
	for _, node := range nodes {
		if h, known := l[node]; !known || now.Sub(h.reportedAt) >= peerv1.ShareTTL {
			stale = append(stale, node)
		}
	}
	return stale
}

// computeMaxShare returns max(0, req.Limit - the units that the other nodes hold).
func (l ledger) computeMaxShare(req *peerv1.ShareRequest, now time.Time) int64 {
	available := req.Limit
	for node, h := range l {
		if node != req.Node {
			available = max(available-h.applyDecay(h.held, now), 0)
		}
	}
	return available
}

func (l ledger) isExhausted(req *peerv1.ShareRequest, now time.Time) bool {
	return req.NeededUnits > 0 && req.NeededUnits > l.computeMaxShare(req, now)-l[req.Node].used
}

// grantShare gives req.Node its need and a part of the free units, or else all that are available.
func (l ledger) grantShare(req *peerv1.ShareRequest, nodes int, now time.Time) *peerv1.Share {
	h, available := l[req.Node], l.computeMaxShare(req, now)
	share := &peerv1.Share{Units: available, Exhausted: l.isExhausted(req, now)}
	if free := available - h.used - req.NeededUnits; free > 0 {
		spare := min(free/int64(2*nodes), peerv1.MaxSpare(req.Limit))
		share.Units = max(h.used+req.NeededUnits+spare, min(h.held, available))
	}
	// The node continues to use its old share until the new one arrives.
	h.held, h.granted, h.reportedAt = max(h.held, share.Units), max(h.granted, req.Report.Serial), now
	l[req.Node] = h

	freesIn := peerv1.LimitWindow
	for node, other := range l {
		if used := other.applyDecay(other.used, now); node != req.Node && used > 0 {
			share.UsedElsewhere += used
			freesIn = min(freesIn, max(other.freesAt.Sub(now), 0))
		}
	}
	share.FreesInMs = (freesIn + time.Millisecond - 1).Milliseconds()
	return share
}
