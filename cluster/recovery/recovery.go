// Package recovery is what a node does while the coordinator has no leader. It fetches later directories from
// the other nodes, reports the cluster's status instead of the coordinator, and starts the coordinator's next
// epoch if its quorum is lost. The coordinator's leader recovers every other group: see package planner.
package recovery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// A coordinator that has a leader syncs each node several times within syncTimeout.
	syncTimeout = 2 * time.Second
	pollTimeout = 2 * time.Second

	newEpochTimeout      = time.Minute
	newEpochPollInterval = 100 * time.Millisecond
)

// Peers calls other nodes by name, as peerclient.Client does.
type Peers interface {
	GetReport(ctx context.Context, node string) *peerv1.NodeReport
	GetDirectory(ctx context.Context, node string) (*peerv1.Directory, error)
	SendDirectory(ctx context.Context, node string, directory *peerv1.Directory) error
}

// QuorumRecovery recovers the coordinator from the loss of its quorum. It is also the node's connection to the
// coordinator, and serves the calls that must work without a leader.
type QuorumRecovery struct {
	Node string
	// Coordinator reaches the coordinator's leader.
	Coordinator grpc.ClientConnInterface
	Directories *dircache.Cache
	Peers       Peers
	// Members returns every known node, this one included.
	Members func() []*peerv1.Member
	Now     func() time.Time
	Logger  *slog.Logger
}

// Run starts the coordinator's next epoch whenever the planner selects this node to do so, until ctx ends.
func (r *QuorumRecovery) Run(ctx context.Context) {
	for concurrency.Sleep(ctx, syncTimeout/2) {
		if !r.isSyncOverdue() {
			continue
		}
		if state, base := r.pollCluster(ctx); state.SelectRecoveryNode() == r.Node {
			if err := r.startNextEpoch(ctx, state, base); err != nil {
				r.Logger.Error("cannot re-form the coordinator", "error", err)
			}
		}
	}
}

func (r *QuorumRecovery) isSyncOverdue() bool { return r.Directories.TimeSinceSync() > syncTimeout }

// pollCluster collects every node's report, and applies the latest directory that any of them has.
func (r *QuorumRecovery) pollCluster(ctx context.Context) (planner.ClusterState, *peerv1.Directory) {
	reports := r.collectReports(ctx)
	for name, report := range reports {
		if report.DirectoryVersion > r.Directories.Latest().Version {
			if err := r.fetchDirectory(ctx, name); err != nil {
				r.Logger.Warn("cannot fetch a later directory", "peer", name, "error", err)
			}
		}
	}
	directory := r.Directories.Latest()
	return planner.NewClusterState(directory.Layout, reports, r.Now().UnixMilli()), directory
}

func (r *QuorumRecovery) collectReports(ctx context.Context) map[string]*peerv1.NodeReport {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	reports := map[string]*peerv1.NodeReport{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, member := range r.Members() {
		wg.Go(func() {
			if report := r.Peers.GetReport(ctx, member.Name); report != nil {
				mu.Lock()
				defer mu.Unlock()
				reports[member.Name] = report
			}
		})
	}
	wg.Wait()
	return reports
}

func (r *QuorumRecovery) fetchDirectory(ctx context.Context, node string) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	directory, err := r.Peers.GetDirectory(ctx, node)
	if err != nil {
		return err
	}
	return r.Directories.Update(directory)
}

// startNextEpoch sends the first directory of the coordinator's next epoch to that epoch's only voter.
func (r *QuorumRecovery) startNextEpoch(ctx context.Context, state planner.ClusterState, base *peerv1.Directory) error {
	directory, reason := state.RecoverCoordinator(base)
	r.Logger.Warn("the coordinator has lost its majority", "change", reason)
	return r.Peers.SendDirectory(ctx, directory.Layout.Coordinator.PreferredLeader, directory)
}
