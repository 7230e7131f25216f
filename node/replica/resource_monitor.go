package replica

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// The monitor runs every monitorInterval while entries are applied, and otherwise every idleMonitorInterval.
	monitorInterval     = 100 * time.Millisecond
	idleMonitorInterval = time.Second
	// diskMarginBytes is for all else that a node writes, and for deleted entries that share a file with others.
	diskMarginBytes = 128 << 20
	// compactionBytes is the disk space for what Pebble rewrites of a state at one time.
	compactionBytes = 1 << 30
)

// ResourcePressure names a node and the resource that is low on it. The zero value means none.
type ResourcePressure struct {
	Node     string
	Resource peerv1.ResourcePressure
}

func (s ResourcePressure) String() string {
	switch s.Resource {
	case peerv1.ResourcePressure_MEMORY:
		return fmt.Sprintf("node %s is at its memory ceiling", s.Node)
	case peerv1.ResourcePressure_DISK:
		return fmt.Sprintf("the disk of node %s is nearly full", s.Node)
	}
	return "no node is low on memory or disk space"
}

// ResourcePressure returns the resource that is low on this node.
func (h *Host) ResourcePressure() peerv1.ResourcePressure { return h.network.ResourcePressure() }

// ResourcePressure returns the pressure on this node or, on a leader, on a follower. While there is any, the leader
// should propose nothing that makes the state grow. Only disk pressure applies to a state on disk.
func (r *Replica) ResourcePressure() ResourcePressure {
	isRelevant := func(pressure peerv1.ResourcePressure) bool {
		return pressure == peerv1.ResourcePressure_DISK || pressure == peerv1.ResourcePressure_MEMORY && !r.isOnDisk()
	}
	if pressure := r.host.network.ResourcePressure(); isRelevant(pressure) {
		return ResourcePressure{r.cfg.Self.Node, pressure}
	}
	follower, pressure := r.current.Load().endpoint.FindFollowerUnderPressure(isRelevant)
	return ResourcePressure{parseServerID(follower).Node, pressure}
}

// resourceMonitor monitors a host's memory and disk. It measures the heap itself, and not the items, whose real cost
// can be many times their size.
type resourceMonitor struct {
	host *Host
}

func startResourceMonitor(h *Host) (stop func()) {
	g := &resourceMonitor{host: h}
	g.updatePressure()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for concurrency.Sleep(ctx, monitorInterval) && sleepOrSignal(ctx, idleMonitorInterval-monitorInterval, h.entryApplied) {
			g.updatePressure()
		}
	})
	return func() { cancel(); running.Wait() }
}

func (g *resourceMonitor) updatePressure() {
	network, logger := g.host.network, g.host.cfg.Logger
	previous := network.ResourcePressure()
	if previous == peerv1.ResourcePressure_MEMORY {
		g.host.memory.CollectGarbage()
	}
	network.SetMemoryCritical(g.host.memory.IsCritical())
	pressure, logAttrs := g.measurePressure(previous)
	network.SetResourcePressure(pressure)
	switch pressure {
	case previous:
	case peerv1.ResourcePressure_MEMORY:
		logger.Warn("the node is at its memory ceiling, and its memory groups refuse writes that add data", logAttrs...)
	case peerv1.ResourcePressure_DISK:
		logger.Warn("the disk is nearly full, and the node's groups refuse writes that add data", logAttrs...)
	default:
		logger.Info("the node accepts writes that add data again")
	}
}

// measurePressure ends a pressure only with a margin of 5%, so that it does not oscillate. Disk pressure takes
// precedence, because it applies to every group.
func (g *resourceMonitor) measurePressure(previous peerv1.ResourcePressure) (_ peerv1.ResourcePressure, logAttrs []any) {
	cfg := g.host.cfg
	usage, err := cfg.LogFS.GetDiskUsage(cfg.Dir)
	free, needed := int64(usage.AvailBytes), g.computeDiskReserve()
	if err == nil {
		g.host.publishSpareDisk(free - needed)
	}
	if err == nil && (free < needed || previous == peerv1.ResourcePressure_DISK && free < needed+needed/20) {
		return peerv1.ResourcePressure_DISK, []any{"dir", cfg.Dir, "freeBytes", free, "neededBytes", needed}
	}
	return g.measureMemory(previous)
}

// computeDiskReserve is what each log will grow by before its next snapshot, and that snapshot. A state on disk
// needs disk space for compactions instead.
func (g *resourceMonitor) computeDiskReserve() int64 {
	needed := int64(diskMarginBytes)
	for _, r := range g.host.listReplicas() {
		in := r.current.Load()
		rewritten := in.snapshot.Load().Size
		if r.isOnDisk() {
			rewritten = min(rewritten, compactionBytes)
		}
		needed += rewritten + max(0, in.snapshotThreshold()-in.log.BytesAfter(in.SnapshotIndex())-in.log.SpareBytes())
	}
	return needed
}
