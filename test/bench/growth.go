package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/test/testutil"
)

// The lines of the growth table.
const (
	rangeCPU      metric = "Range of 10 from anywhere: servers' CPU, µs a call"
	rangeRate     metric = "Range of 10 from anywhere: calls/s"
	rankCPU       metric = "Rank, with 10 around: servers' CPU, µs a call"
	rankRate      metric = "Rank, with 10 around: calls/s"
	queueCPU      metric = "Queue add, read and remove: servers' CPU, µs a cycle"
	queueRate     metric = "Queue add, read and remove: cycles/s"
	expiryCost    metric = "Expiry of every item at once: µs an item"
	expiryTime    metric = "Expiry of every item at once: ms until the map's size is 0"
	idleStall     metric = "Longest call with nothing else going on, ms"
	snapshotStall metric = "Longest call during a snapshot, ms"
	expiryStall   metric = "Longest call to another structure during the expiry, ms"
)

func runGrowth(ctx context.Context, c *config) error {
	sizes, measured := []int{c.items / 10, c.items}, []metricValues{{}, {}}
	for i, items := range sizes {
		log.Println(formatNumber(float64(items)), "items")
		if err := runOnDevCluster(ctx, c, func(d *devCluster) error { return measureGrowth(d, c, items, measured[i]) }); err != nil {
			return fmt.Errorf("growth at %d items: %w", items, err)
		}
	}
	t := table{{"Measure", formatNumber(float64(sizes[0])) + " items", formatNumber(float64(sizes[1])) + " items", "Ratio"}}
	for _, f := range []metric{rangeRate, rangeCPU, rankRate, rankCPU, queueRate, queueCPU, expiryTime, expiryCost, idleStall, snapshotStall, expiryStall} {
		small, large := measured[0][f], measured[1][f]
		t = append(t, []string{string(f), formatNumber(small), formatNumber(large), fmt.Sprintf("%.2fx", large/small)})
	}
	t.printMarkdown("Growth and stalls")
	return nil
}

// growthRun measures one size. Its steps run in order, on one sorted map and then on one queue.
type growthRun struct {
	*devCluster
	*config
	workload workload
	calls    operations
	board    *client.SortedMap[string]
	loadTime time.Duration
	measured metricValues
}

func measureGrowth(d *devCluster, c *config, items int, measured metricValues) error {
	own, err := d.dialClient(1)
	if err != nil {
		return err
	}
	g := &growthRun{
		devCluster: d, config: c, workload: newWorkload(c.callers, items, 64), calls: d.apis[goClient],
		board: client.NewSortedMap[string](own, structure), measured: measured,
	}
	for _, step := range []func() error{g.measureRanges, g.measureRanks, g.measureIdleStall, g.measureSnapshotStall, g.measureExpiry, g.measureQueue} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (g *growthRun) measureRanges() error {
	start := time.Now()
	if err := g.preloadKeys(g.workload, g.calls[sortedSet]); err != nil {
		return err
	}
	g.loadTime = time.Since(start)
	result, err := g.measureRun(g.scaleDuration(0.5), g.workload, 0, g.calls[sortedRange], nil)
	g.measured[rangeRate], g.measured[rangeCPU] = result[rate], result[serverCPU]
	return err
}

func (g *growthRun) measureRanks() error {
	result, err := g.measureRun(g.scaleDuration(0.5), g.workload, 0, g.calls[sortedAround], nil)
	g.measured[rankRate], g.measured[rankCPU] = result[rate], result[serverCPU]
	return err
}

// measureQueue preloads fewer items than the limit, by one for each caller.
func (g *growthRun) measureQueue() error {
	backlog := g.workload
	backlog.keys = backlog.keys[:max(g.callers, len(backlog.keys)-g.callers)]
	if err := g.preloadKeys(backlog, g.calls[queueAdd]); err != nil {
		return err
	}
	result, err := g.measureRun(g.scaleDuration(0.5), g.workload, 0, g.calls[queueCycle], nil)
	g.measured[queueRate], g.measured[queueCPU] = result[rate], result[serverCPU]
	return err
}

// measureStall records the longest that a single caller waits while during runs. It sets the keys of
// a hash map, and so reaches every group within a few calls.
func (g *growthRun) measureStall(f metric, during func() error) error {
	return g.runWithBackground(func(ctx context.Context) error {
		t, err := runCallers(ctx, newWorkload(1, 1000, 100), 0, g.calls[hashSet])
		if err == nil {
			g.measured[f] = t.summarize()[maxLatency]
		}
		return err
	}, during)
}

func (g *growthRun) measureIdleStall() error {
	return g.measureStall(idleStall, func() error { return g.sleep(g.scaleDuration(0.5)) })
}

// measureSnapshotStall overwrites one item with large values until every replica of its group has truncated its log,
// which it does only once it has written a snapshot.
func (g *growthRun) measureSnapshotStall() error {
	filler, last, cut := newWorkload(1, 0, 32<<10), [nodeCount]float64{}, map[int]bool{}
	return g.measureStall(snapshotStall, func() error {
		for deadline := time.Now().Add(testutil.Timeout); len(cut) < nodeCount; {
			if time.Now().After(deadline) {
				return errors.New("not every replica took a snapshot")
			}
			if _, err := g.runCallersFor(50*time.Millisecond, filler, 0, chainOnOwnKey(g.calls[sortedSet])); err != nil {
				return err
			}
			for node := range nodeCount {
				logBytes, err := g.scrapeMetrics(node, "playshard_raft_log_bytes")
				if err != nil {
					return err
				}
				if logBytes[0] < last[node] {
					cut[node] = true
				}
				last[node] = logBytes[0]
			}
		}
		return nil
	})
}

// measureExpiry gives every item one deadline, and times how long the map then takes to report a size of 0.
func (g *growthRun) measureExpiry() error {
	const lead = 100 * time.Millisecond
	// Under the probe's writes a spare follower never has a lag of zero, but it sweeps within followTime.
	const followTime = 250 * time.Millisecond
	deadline := time.Now().Add(g.loadTime*3/2 + 2*time.Second)
	if err := g.preloadKeys(g.workload, func(r request) error {
		return discardResult(g.board.Set(callContext, r.key, r.getText(), client.TTL(max(0, time.Until(deadline))), client.Number(r.score)))
	}); err != nil {
		return err
	}
	if time.Until(deadline) < lead {
		return errors.New("the deadline passed before all items were written; the machine's load is too uneven")
	}
	if err := g.sleep(time.Until(deadline) - lead); err != nil {
		return err
	}
	var took time.Duration
	err := g.measureStall(expiryStall, func() error {
		if err := g.sleep(time.Until(deadline)); err != nil {
			return err
		}
		for size := 1; size > 0; took = time.Since(deadline) {
			var err error
			if size, err = g.board.Size(callContext); err != nil {
				return err
			}
		}
		return g.sleep(followTime)
	})
	g.measured[expiryTime], g.measured[expiryCost] = toMilliseconds(took), 1000*toMilliseconds(took)/float64(len(g.workload.keys))
	return err
}
