package model

import (
	"cmp"
	"slices"
	"time"
)

// delivery is what a history shows of when a queue first delivered a message. It lets the checker drop
// a wrong order of racing adds at once. The reads would refute that order too, but only after every
// order of the calls in between had been tried.
type delivery struct {
	called time.Duration // When the earliest read that has the message began.
	// These are set if only one read has it, or one ended before the others began, and no read had failed by then.
	readID   string
	index    int
	returned time.Duration
}

// findDeliveries returns those of the messages that some read has, by value.
func findDeliveries(ops []Op) map[string]delivery {
	failed := time.Duration(infinity)
	reads := map[string][]delivery{}
	for _, op := range ops {
		if op.Input.Verb != Read {
			continue
		}
		if op.Output.Unknown {
			failed = min(failed, op.Call)
		}
		for index, item := range op.Output.Items {
			reads[item.Value] = append(reads[item.Value], delivery{op.Call, op.Output.ReadID, index, op.Return})
		}
	}
	deliveries := map[string]delivery{}
	for value, all := range reads {
		slices.SortFunc(all, func(a, b delivery) int { return cmp.Compare(a.called, b.called) })
		first := all[0]
		if first.returned >= failed || len(all) > 1 && first.returned >= all[1].called {
			first = delivery{called: first.called}
		}
		deliveries[value] = first
	}
	return deliveries
}

// isBefore reports whether d was certainly before other.
func (d delivery) isBefore(other delivery) bool {
	return d.readID != "" && (d.returned < other.called || d.readID == other.readID && d.index < other.index)
}
