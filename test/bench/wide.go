package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"slices"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// variant is the base workload with one thing changed. A zero field is as in the base.
type variant struct {
	name, title                    string
	valueBytes, callers, universes int
	// sparse variants have a tenth of the keys, to bound their data.
	sparse, skewed, limitsOn bool
	// includesCLI variants also run through the CLI and the dashboard, with one caller.
	includesCLI bool
}

var variants = []variant{
	{name: "base", title: "Base", includesCLI: true},
	{name: "small", title: "10-byte values", valueBytes: 10, includesCLI: true},
	// More callers would pass the bounds on large REST bodies and on what waits at a leader.
	{name: "large", title: "32 KB values", valueBytes: 32 << 10, callers: 64, sparse: true, includesCLI: true},
	{name: "skewed", title: "Skewed keys", skewed: true},
	{name: "universes", title: "32 universes", universes: 32, sparse: true, includesCLI: true},
	{name: "limits", title: "Limits on", limitsOn: true, includesCLI: true},
	{name: "one-caller", title: "1 caller", callers: 1},
	{name: "many-callers", title: "1,024 callers", callers: 1024},
}

var wideAPIs = []apiKind{goClient, unary, rest, cli, dashboard}

func listWideNames() (names []string) {
	for _, v := range variants {
		names = append(names, v.name)
	}
	return append(names, "growth")
}

// grid holds the cells of one interface, by operation and then by the name of the variant.
type grid map[operation]map[string]string

func runWide(ctx context.Context, c *config) error {
	if err := runVariants(ctx, c); err != nil || !c.isSelected("growth") {
		return err
	}
	return runGrowth(ctx, c)
}

// runOnDevCluster calls use with a new cluster.
func runOnDevCluster(ctx context.Context, c *config, use func(*devCluster) error) error {
	s, err := newSystem(ctx, playshard)
	if err != nil {
		return err
	}
	defer s.close()
	d, err := startDev(s, c.programs)
	if err != nil {
		return err
	}
	return use(d)
}

func runVariants(ctx context.Context, c *config) error {
	grids := map[apiKind]grid{}
	for _, api := range wideAPIs {
		grids[api] = grid{}
	}
	defer printGrids(grids)
	for _, v := range variants {
		if !c.isSelected(v.name) {
			continue
		}
		log.Println(v.title)
		if err := runOnDevCluster(ctx, c, func(d *devCluster) error { return v.measureVariant(d, c, grids) }); err != nil {
			return fmt.Errorf("%s: %w", v.name, err)
		}
	}
	return nil
}

func (v variant) measureVariant(d *devCluster, c *config, grids map[apiKind]grid) error {
	keys := c.keys / 10
	if v.sparse {
		keys /= 10
	}
	w := newWorkload(cmp.Or(v.callers, c.callers), keys, cmp.Or(v.valueBytes, 100))
	w.skewed = v.skewed
	universes, err := v.prepareUniverses(d, w)
	if err != nil {
		return err
	}
	for _, api := range wideAPIs {
		if api == cli || api == dashboard {
			if !v.includesCLI {
				continue
			}
			w = w.withCallers(1)
		}
		for seed, op := range slices.Sorted(maps.Keys(d.apis[api])) {
			if op == queueAdd || op == sortedTop { // The cycle and the range stand for them.
				continue
			}
			if op == messageDelivery || op == messageFanOut { // They have rows of their own, and their subscribers would stay.
				continue
			}
			if v.limitsOn && api == goClient && op.isOnDataStore() { // A game server's own budgets cannot be raised so far.
				continue
			}
			if op == messagePublish && (v.limitsOn || v.valueBytes > 1<<10) { // Messaging has its own limits on rate and size.
				continue
			}
			if op == watchDelivery && v.valueBytes > 1<<10 { // The watcher falls behind, and is told that it missed some.
				continue
			}
			calls := make([]call, len(universes))
			for i, apis := range universes {
				calls[i] = apis[api][op]
			}
			cell, err := measureCell(d, c, w, seed, func(r request) error { return calls[r.caller%len(calls)](r) })
			if err != nil {
				return fmt.Errorf("%s through the %s: %w", op, api, err)
			}
			grids[api].setCell(op, v.name, cell)
		}
	}
	return nil
}

func measureCell(d *devCluster, c *config, w workload, seed int, do call) (string, error) {
	if _, err := d.runCallersFor(c.scaleDuration(0.01), w, 2*seed, do); err != nil {
		return "", err
	}
	t, err := d.runCallersFor(c.scaleDuration(0.06), w, 2*seed+1, do)
	if err != nil {
		return "", err
	}
	result := t.summarize()
	return fmt.Sprintf("%s (%s)", formatNumber(result[rate]), formatNumber(result[p99])), nil
}

// prepareUniverses sets up the universes, each with a full structure of every kind, and returns their APIs.
func (v variant) prepareUniverses(d *devCluster, w workload) ([]map[apiKind]operations, error) {
	universes := []map[apiKind]operations{d.apis}
	for id := int64(2); id <= int64(v.universes); id++ {
		if _, err := d.control.CreateUniverse(d.authContext, &pb.CreateUniverseRequest{Universe: id, LimitsOff: true}); err != nil {
			return nil, err
		}
		apis, err := d.openAPIs(id)
		if err != nil {
			return nil, err
		}
		universes = append(universes, apis)
	}
	for _, apis := range universes {
		do := apis[goClient]
		if err := d.callEachKey(w, chainCalls(do[hashSet], do[sortedSet], do[queueAdd], do[shardedSet], do[dataSet], do[orderedSet])); err != nil {
			return nil, err
		}
	}
	if v.limitsOn {
		if err := raiseLimits(d); err != nil {
			return nil, err
		}
	}
	return universes, d.waitUntilIdle()
}

// raiseLimits turns universe 1's limits on, at values that no run reaches.
func raiseLimits(d *devCluster) error {
	high := new(int64(1e12))
	return discardResult(d.control.UpdateUniverse(d.authContext, &pb.UpdateUniverseRequest{Universe: 1, LimitsOff: new(false), Overrides: &pb.Limits{
		RequestQuotaUnits: high, MemoryQuotaBytes: high, StructureUnits: high, PartitionUnits: high, KeyWriteUnits: high, KeyReadUnits: high,
		DataBaseRequests: high, DataPartitionRequests: high, DataKeyReadBytes: high, DataKeyWriteBytes: high, StorageQuotaBytes: high,
	}}))
}

func (g grid) setCell(op operation, variant, cell string) {
	if g[op] == nil {
		g[op] = map[string]string{}
	}
	g[op][variant] = cell
}

func printGrids(grids map[apiKind]grid) {
	for _, api := range wideAPIs {
		g, t := grids[api], table{{"Operation"}}
		ops := slices.Sorted(maps.Keys(g))
		for _, op := range ops {
			t = append(t, []string{string(op)})
		}
		for _, v := range variants {
			if !slices.ContainsFunc(ops, func(op operation) bool { return g[op][v.name] != "" }) {
				continue
			}
			t[0] = append(t[0], v.title)
			for i, op := range ops {
				t[i+1] = append(t[i+1], g[op][v.name])
			}
		}
		t.printMarkdown(string(api) + ": calls/s (p99, ms)")
	}
}
