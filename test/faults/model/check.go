package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"
)

var (
	// ErrViolation means that no order of an object's calls explains their responses.
	ErrViolation = errors.New("not linearizable")
	// ErrWatchMismatch means that the calls are linearizable, but in no order that explains the watch's changes.
	ErrWatchMismatch = errors.New("the watch's changes do not match the calls")
	// ErrUndecided means that the checker timed out, which proves nothing.
	ErrUndecided = errors.New("the checker timed out")
)

// maxFindingsPerKind ends the check of a kind whose objects fail throughout.
const maxFindingsPerKind = 5

// Finding is an object whose history failed the check.
type Finding struct {
	Object Object
	Err    error
}

func (f Finding) Error() string { return fmt.Sprintf("%s: %v", f.Object, f.Err) }
func (f Finding) Unwrap() error { return f.Err }

// Check returns the first few objects of each kind that fail. Each may take the checker up to timeout.
func (h *History) Check(timeout time.Duration) (findings []Finding) {
	var (
		workers      errgroup.Group
		mu           sync.Mutex
		failureCount = map[Kind]int{}
	)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, object := range h.sortObjects() {
		mu.Lock()
		skip := failureCount[object.Kind] >= maxFindingsPerKind
		mu.Unlock()
		if skip {
			continue
		}
		workers.Go(func() error {
			if err := h.checkObject(object, timeout); err != nil {
				mu.Lock()
				defer mu.Unlock()
				findings = append(findings, Finding{object, err})
				failureCount[object.Kind]++
			}
			return nil
		})
	}
	_ = workers.Wait() // No worker returns an error.
	return findings
}

func (h *History) checkObject(object Object, timeout time.Duration) error {
	steps, watch := h.newSteps(object), h.Watches[object]
	checkModel := func(m porcupine.Model, errIllegal error) error {
		result := porcupine.CheckOperationsTimeout(m, newOperations(steps), timeout)
		return map[porcupine.CheckResult]error{porcupine.Illegal: errIllegal, porcupine.Unknown: ErrUndecided}[result]
	}
	switch err := checkModel(newModel(object.Kind, nil), ErrViolation); {
	case err != nil || len(watch) == 0:
		return err
	case object.Kind == Queue && watch.matchesQueue(steps):
		return nil
	case object.Kind != Queue && watch.hasIncreasingVersions():
		return checkModel(newModel(object.Kind, watch), ErrWatchMismatch)
	default:
		return ErrWatchMismatch
	}
}

// Visualize writes a page into dir that shows how far an object's calls can be linearized.
func (h *History) Visualize(dir string, object Object, timeout time.Duration) error {
	m := newModel(object.Kind, h.Watches[object])
	_, info := porcupine.CheckOperationsVerbose(m, newOperations(h.newSteps(object)), timeout)
	return porcupine.VisualizePath(m, info, filepath.Join(dir, object.String()+".html"))
}

// Save writes the history as lines of JSON: its clock, and then one line for each object.
func (h *History) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(file)
	err = encoder.Encode(map[string]any{"Start": h.Start, "ClockBounds": h.ClockBounds})
	for _, object := range h.sortObjects() {
		err = cmp.Or(err, encoder.Encode(map[string]any{"Object": object.String(), "Ops": h.Objects[object], "Watch": h.Watches[object]}))
	}
	return errors.Join(err, file.Close())
}

func (h *History) sortObjects() []Object {
	return slices.SortedFunc(maps.Keys(h.Objects), func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Key, b.Key))
	})
}

func (h *History) newSteps(object Object) (steps []step) {
	ops, clock := h.Objects[object], h.newClock()
	start, end := time.Duration(infinity), time.Duration(0)
	for _, op := range ops {
		start, end = min(start, op.Call), max(end, op.Return)
	}
	var defaultTTLMs int64
	if forward, _ := clock.sumSteps(start, end); !object.Kind.IsDurable() && end-start+forward+stepTolerance >= DefaultTTL {
		defaultTTLMs = DefaultTTL.Milliseconds()
	}
	deliveries := findDeliveries(ops)
	for _, op := range ops {
		if op.Output.Unknown {
			op.Return = end // To take effect after every other call is never to take effect.
		}
		steps = append(steps, step{op, object.Kind, clock, clock.getInterval(op.Call, op.Return), defaultTTLMs, deliveries[op.Input.Value]})
	}
	return steps
}

func newOperations(steps []step) (operations []porcupine.Operation) {
	for _, s := range steps {
		operations = append(operations, porcupine.Operation{ClientId: s.Caller, Input: s, Call: int64(s.Call), Return: int64(s.Return)})
	}
	return operations
}

// state is a structure's contents.
type state[S any] interface {
	// getSuccessors returns each state that a call can produce: none, if its response is impossible.
	getSuccessors(step) []S
	equal(S) bool
}

func keepIf[S any](state S, ok bool) []S {
	if ok {
		return []S{state}
	}
	return nil
}

func newModel(kind Kind, watch Watch) porcupine.Model {
	switch {
	case kind == Queue:
		return newModelFrom(queue{})
	case kind == DataStore:
		return newModelFrom(record{})
	case len(watch) > 0:
		return newModelFrom(newWatchedTable(watch))
	default:
		return newModelFrom(table{})
	}
}

func newModelFrom[S state[S]](initial S) porcupine.Model {
	m := porcupine.NondeterministicModel{
		Init: func() []any { return []any{initial} },
		Step: func(current, input, _ any) (successors []any) {
			for _, next := range current.(S).getSuccessors(input.(step)) {
				successors = append(successors, next)
			}
			return successors
		},
		Equal:             func(a, b any) bool { return a.(S).equal(b.(S)) },
		DescribeOperation: func(input, _ any) string { return input.(step).String() },
	}
	return m.ToModel()
}

func encodeJSON(v any) []byte {
	text, _ := json.Marshal(v) // Inputs and outputs always encode.
	return text
}
