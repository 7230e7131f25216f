package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
)

// results holds the metrics of every round, by row and subject.
type results map[string]map[subject][]metricValues

// stageRun is the state of a running stage.
type stageRun struct {
	*config
	stage    stage
	workload workload
	systems  map[product]*system
	loaded   map[datasetID]bool
	results  results
}

// datasetID names what one operation has stored in a product.
type datasetID struct {
	product product
	load    operation
}

// runComparison runs the selected rows. If one fails, it still prints those that it has finished.
func runComparison(ctx context.Context, c *config) error {
	all := results{}
	defer printComparison(c, all)
	for _, stage := range listStages(c) {
		if err := runStage(ctx, c, stage, all); err != nil {
			return err
		}
	}
	return nil
}

func runStage(ctx context.Context, c *config, stage stage, all results) error {
	t := &stageRun{config: c, stage: stage, systems: map[product]*system{}, loaded: map[datasetID]bool{}, results: all}
	starts := map[product]func(*system, programs) error{playshard: startPlayshard, valkey: startValkey, etcd: startEtcd}
	for _, product := range c.listProducts(stage) {
		s, err := newSystem(ctx, product)
		if err != nil {
			return err
		}
		defer s.close()
		s.fsync = stage.fsync
		if err := starts[product](s, c.programs); err != nil {
			return fmt.Errorf("starting %s: %w", product, err)
		}
		t.systems[product] = s
	}
	if len(t.systems) == 0 {
		return nil
	}
	t.workload = newWorkload(c.callers, stage.keys, stage.valueBytes)
	for _, row := range stage.rows {
		if !c.isSelected(row.name) {
			continue
		}
		all[row.name] = map[subject][]metricValues{}
		if err := row.run(t, row); err != nil {
			delete(all, row.name)
			return fmt.Errorf("row %s: %w", row.name, err)
		}
	}
	return nil
}

func (t *stageRun) recordResult(r row, s subject, f metricValues) {
	t.results[r.name][s] = append(t.results[r.name][s], f)
	log.Printf("%s, %v: %s %s", r.name, s, formatNumber(f[r.comparisons[0].metric]), r.comparisons[0].metric)
}

// preloadData stores a row's data in a system that lacks it, through its fastest interface.
func (t *stageRun) preloadData(s *system, r row) error {
	data := datasetID{s.product, cmp.Or(r.preload, t.stage.preload)}
	if data.load == "" || t.loaded[data] {
		return nil
	}
	t.loaded[data] = true
	fastest, ok := s.apis[goClient]
	if !ok {
		fastest = s.apis[unary]
	}
	if err := s.preloadKeys(t.workload, fastest[data.load]); err != nil {
		return fmt.Errorf("loading %s: %w", s.product, err)
	}
	return nil
}

// measureThroughput times the subjects one after another, and rotates their order in each round.
func (t *stageRun) measureThroughput(r row) error {
	subjects, w := t.selectSubjects(r), t.workload
	if r.callers > 0 {
		w = w.withCallers(r.callers)
	}
	for _, current := range subjects {
		if err := t.preloadData(t.systems[current.product], r); err != nil {
			return err
		}
		if r.op == messageDelivery || r.op == messageFanOut { // The first call subscribes, which is not measured.
			if err := t.systems[current.product].apis[current.api][r.op](w.newRequestSource(0, 0)()); err != nil {
				return fmt.Errorf("%v: %w", current, err)
			}
		}
	}
	for round := range t.rounds {
		first := round % len(subjects)
		for _, current := range slices.Concat(subjects[first:], subjects[:first]) {
			s := t.systems[current.product]
			do, err := s.selectCall(r, current.api)
			if err != nil {
				return fmt.Errorf("%v: %w", current, err)
			}
			result, err := s.measureRun(t.scaleDuration(cmp.Or(r.durationFactor, 1)), w, round, do, s.background[current.api])
			if err != nil {
				return fmt.Errorf("%v: %w", current, err)
			}
			t.recordResult(r, current, result)
		}
	}
	return nil
}

// measureMemory measures what the stage's data adds, and so comes first in its stage.
func (t *stageRun) measureMemory(r row) error {
	for _, current := range t.selectSubjects(r) {
		s := t.systems[current.product]
		before, err := s.measureLiveBytes()
		if err != nil {
			return err
		}
		if err := t.preloadData(s, r); err != nil {
			return err
		}
		after, err := s.measureLiveBytes()
		if err != nil {
			return err
		}
		t.recordResult(r, current, metricValues{itemBytes: (after - before) / float64(len(t.workload.keys))})
	}
	return nil
}

func (t *stageRun) measureIdleUsage(r row) error {
	s := t.systems[playshard]
	if err := s.sleep(t.scaleDuration(1)); err != nil {
		return err
	}
	cores, err := s.measureBusyCores(t.scaleDuration(4))
	if err != nil {
		return err
	}
	used, err := readResourceUsage(s.pids...)
	t.recordResult(r, r.subjects[0], metricValues{idleCPU: 100 * cores, idleMemory: used.residentBytes / 1e6})
	return err
}
