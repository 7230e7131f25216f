package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/playshard/playshard/test/faults/model"
)

// Stats counts the calls of a run. Each key of a batch counts as a call.
type Stats struct {
	// Coverage counts the responses under each name that getRequiredCoverage returns.
	Coverage map[string]int
	// Writes were acknowledged, Conflicts lost a compare-and-set or a lock, and Unknown writes may have been applied.
	Reads, Writes, Conflicts, Unknown int
	// Failed calls changed nothing. NodeFull of them were rejected during a disk fault.
	Failed, NodeFull int
	// CompleteWatches delivered every change, and MissedWatches reported a gap.
	CompleteWatches, MissedWatches, WatchChanges int
	// ClientErrors counts the failures that the Go client returned, and FirstClientError is one.
	ClientErrors     int
	FirstClientError error
	// FirstRejection is the first non-retryable failure that no fault explains.
	FirstRejection error
}

func (s Stats) String() string {
	rarest := s.findRarest()
	return fmt.Sprintf("%d reads, %d acknowledged writes, %d conflicts, %d unknown outcomes, %d failed calls (%d on a full disk), %d Go client errors; "+
		"%d changes in %d complete watches and %d with a gap; the rarest response is %q, with %d",
		s.Reads, s.Writes, s.Conflicts, s.Unknown, s.Failed, s.NodeFull, s.ClientErrors,
		s.WatchChanges, s.CompleteWatches, s.MissedWatches, rarest, s.Coverage[rarest])
}

func (s *Stats) countResponse(r request, in model.Input, out model.Output) {
	verb := in.Verb
	switch {
	case out.Conflict:
		verb = conflict
		s.Conflicts++
	case in.Verb.IsWrite():
		s.Writes++
	default:
		s.Reads++
	}
	s.Coverage[formatCallName(r.object.Kind, verb)]++
	if out.REST && !out.Conflict {
		s.Coverage[formatCallName("REST", r.object.Kind)]++
	}
	if len(r.inputs) > 1 {
		s.Coverage[formatCallName("batch", r.object.Kind, verb)]++
	}
}

func (s *Stats) countClientError(err error) {
	s.ClientErrors++
	s.FirstClientError = cmp.Or(s.FirstClientError, err)
}

const conflict model.Verb = "conflict"

func formatCallName(parts ...any) string { return strings.TrimSpace(fmt.Sprintln(parts...)) }

// getRequiredCoverage names every kind of response that a run must have.
func getRequiredCoverage() (names []string) {
	for kind, verbs := range verbMixes {
		names = append(names, formatCallName("REST", kind))
		for _, verb := range verbs {
			names = append(names, formatCallName(kind, verb))
		}
		if kind != model.Queue {
			names = append(names, formatCallName(kind, conflict))
		}
	}
	for _, kind := range watchedKinds {
		names = append(names, formatCallName("watch", kind))
	}
	for _, kind := range []model.Kind{model.HashMap, model.SortedMap} {
		names = append(names, formatCallName("batch", kind, model.Get), formatCallName("batch", kind, model.Set))
	}
	return names
}

// CheckCoverage returns an error unless the run had minCount of every kind of response. An idle run
// proves nothing.
func (s Stats) CheckCoverage(minCount int) error {
	rarest := s.findRarest()
	if count := s.Coverage[rarest]; count < minCount {
		return fmt.Errorf("too little traffic: %q has %d responses, expected >= %d", rarest, count, minCount)
	}
	return nil
}

func (s Stats) findRarest() string {
	return slices.MinFunc(getRequiredCoverage(), func(a, b string) int { return cmp.Compare(s.Coverage[a], s.Coverage[b]) })
}
