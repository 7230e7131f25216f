package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

const (
	syncInterval = 500 * time.Millisecond
	// A node that takes longer than syncTimeout to respond counts as down.
	syncTimeout = 2 * time.Second
	// minSyncDelay separates two syncs of a node, so that a burst of changes is sent as one directory.
	minSyncDelay = 10 * time.Millisecond
)

// directoryPublisher keeps every node's directory current, and collects the nodes' reports. Each node has its own
// goroutine, so a slow node delays no other.
//
// It syncs periodically only while this replica leads, but on demand at any time: a change is still delivered if
// its leader steps down just after committing it.
type directoryPublisher struct {
	state    *state.Machine
	isLeader func() bool
	members  func() []*peerv1.Member
	pool     *wire.Pool
	logger   *slog.Logger
	tasks    *concurrency.Tasks

	mu       sync.Mutex
	nodes    map[string]*nodeSync
	round    uint64                // Counts the demands for new reports.
	progress concurrency.Broadcast // Notified after every sync.
}

// nodeSync is the result of the last sync of a node. Before the first, the node is neither up nor down.
type nodeSync struct {
	trigger concurrency.Signal
	report  *peerv1.NodeReport // Nil unless the node is up.
	down    bool
	round   uint64 // The publisher's round when that sync began.
}

func newDirectoryPublisher(machine *state.Machine, leading func() bool, members func() []*peerv1.Member, pool *wire.Pool, logger *slog.Logger) *directoryPublisher {
	return &directoryPublisher{
		state: machine, isLeader: leading, members: members, pool: pool, logger: logger, tasks: concurrency.NewTasks(),
		nodes: map[string]*nodeSync{},
	}
}

func (p *directoryPublisher) close() { p.tasks.Close() }

// startPublishing starts to send the current directory to the nodes that lack it.
func (p *directoryPublisher) startPublishing() { p.triggerSyncs(hasVersion(p.state.Version())) }

// publishAndWait returns once every node has the current directory or is down.
func (p *directoryPublisher) publishAndWait(ctx context.Context) {
	p.waitForNodes(ctx, hasVersion(p.state.Version()))
}

func hasVersion(version uint64) func(*nodeSync) bool {
	return func(node *nodeSync) bool { return node.report.GetDirectoryVersion() >= version }
}

// collectReports requests fresh reports, and returns those of the nodes that are up.
func (p *directoryPublisher) collectReports(ctx context.Context) map[string]*peerv1.NodeReport {
	p.waitForNodes(ctx, p.newRound())
	reports, _ := p.getLatestReports()
	return reports
}

// requestReports requests fresh reports, and does not wait for them.
func (p *directoryPublisher) requestReports() { p.triggerSyncs(p.newRound()) }

func (p *directoryPublisher) newRound() (done func(*nodeSync) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.round++
	round := p.round
	return func(node *nodeSync) bool { return node.round >= round }
}

// getLatestReports returns the last reports of the nodes that are up, and whether every other member is
// known to be down.
func (p *directoryPublisher) getLatestReports() (reports map[string]*peerv1.NodeReport, complete bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reports = map[string]*peerv1.NodeReport{}
	for name, node := range p.nodes {
		if node.report != nil {
			reports[name] = node.report
		}
	}
	return reports, !slices.ContainsFunc(p.state.Layout().GetMembers(), func(n *peerv1.Layout_Node) bool {
		return reports[n.Name] == nil && (p.nodes[n.Name] == nil || !p.nodes[n.Name].down)
	})
}

// listTargets returns the members, and the other known nodes of this cluster. Those are either about to be
// admitted, or were removed and must still receive revocations of keys.
func (p *directoryPublisher) listTargets() (names []string) {
	layout := p.state.Layout()
	for _, n := range layout.GetMembers() {
		names = append(names, n.Name)
	}
	for _, member := range p.members() {
		if layout != nil && member.ClusterId == layout.ClusterId && layout.FindMember(member.Name) == nil {
			names = append(names, member.Name)
		}
	}
	return names
}

// waitForNodes waits, for a bounded time, until every node is done or down.
func (p *directoryPublisher) waitForNodes(ctx context.Context, done func(*nodeSync) bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*syncTimeout) // The sync in progress, and one more.
	defer cancel()
	for {
		progress := p.triggerSyncs(done)
		if progress == nil {
			return
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return
		case <-p.tasks.Context().Done():
			return
		}
	}
}

// triggerSyncs asks for a sync of each node that is neither done nor down. It returns a channel that closes
// after the next sync, or nil if there is no such node.
func (p *directoryPublisher) triggerSyncs(done func(*nodeSync) bool) (progress <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tasks.Context().Err() != nil {
		return nil
	}
	for _, name := range p.listTargets() {
		node := p.nodes[name]
		if node == nil {
			// No call waits for a dead node or a non-member until that node has responded once.
			node = &nodeSync{trigger: concurrency.NewSignal(), down: !slices.Contains(p.state.Layout().Nodes, name)}
			node.trigger.Notify()
			p.nodes[name] = node
			p.tasks.TryGo(func() { p.runSyncLoop(name, node) })
		}
		if !node.down && !done(node) {
			progress = p.progress.Next()
			node.trigger.Notify()
		}
	}
	return progress
}

// runSyncLoop syncs one node until it is no longer a target or this replica no longer leads. It then deletes the
// node's state, so a later term never uses a stale report.
func (p *directoryPublisher) runSyncLoop(name string, node *nodeSync) {
	ticker := time.NewTicker(syncInterval)
	defer ticker.Stop()
	for {
		select {
		case <-node.trigger:
		case <-ticker.C:
			if !p.isLeader() || !slices.Contains(p.listTargets(), name) {
				p.updateAndNotify(func() { delete(p.nodes, name) })
				return
			}
		case <-p.tasks.Context().Done():
			return
		}
		p.syncNode(name, node)
		concurrency.Sleep(p.tasks.Context(), minSyncDelay)
	}
}

func (p *directoryPublisher) syncNode(name string, node *nodeSync) {
	p.mu.Lock()
	round, last, wasDown := p.round, node.report, node.down
	p.mu.Unlock()

	directory := p.state.Directory()
	req := &peerv1.SyncRequest{ClusterId: directory.Layout.ClusterId}
	if last.GetDirectoryVersion() < directory.Version {
		req.Directory = directory
	}
	report, err := p.sendSync(name, req)
	if p.tasks.Context().Err() != nil {
		return
	}
	if err != nil && last != nil {
		p.logger.Warn("node is down", "peer", name, "error", err)
	} else if err == nil && wasDown {
		p.logger.Info("node is up", "peer", name)
	}
	p.updateAndNotify(func() { node.report, node.down, node.round = report, err != nil, round })
}

func (p *directoryPublisher) sendSync(name string, req *peerv1.SyncRequest) (*peerv1.NodeReport, error) {
	conn, err := p.pool.Conn(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(p.tasks.Context(), syncTimeout)
	defer cancel()
	report, err := peerv1.NewNodeClient(conn).Sync(ctx, req)
	if err == nil && report.Name != name {
		return nil, fmt.Errorf("the address of node %q is now used by node %q", name, report.Name)
	}
	return report, err
}

// updateAndNotify runs change under mu, and wakes waitForNodes.
func (p *directoryPublisher) updateAndNotify(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.progress.Notify()
}
