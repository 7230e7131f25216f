// Package bootstrap decides which cluster a node belongs to. A node with an empty data directory joins a
// cluster or creates one; any other node rejoins its own. The package also detects a data directory that
// has been rolled back, and a cluster that was created by mistake beside an existing one.
package bootstrap

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/cluster/coordinator"
	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/membership"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	discoveryInterval = 250 * time.Millisecond
	fetchTimeout      = 10 * time.Second
	// waitLogDelay keeps initial members that start together from logging that they wait for each other.
	waitLogDelay = 2 * time.Second
	// bootstrapDelay is long enough for an existing cluster to call each of its members several times.
	bootstrapDelay = 2 * time.Second
)

// Config is what a Bootstrapper needs from its node.
type Config struct {
	Dir     *datadir.Dir
	Members *membership.MemberRegistry
	// Shape and AdminKey are used only if this node creates the cluster.
	Shape    planner.Shape
	AdminKey func() (string, error)

	// MayBeUnlistedMember means that the node may have lost its data directory in a cluster that its join
	// addresses do not lead to. It then waits bootstrapDelay for a call before it creates a cluster.
	MayBeUnlistedMember bool
	// WasCalled reports whether some cluster has called this node as one of its members.
	WasCalled func() bool
	// Handshakes monitors the peer port if the node generated its own secret, and is otherwise nil.
	Handshakes *HandshakeMonitor
	Logger     *slog.Logger
}

// Bootstrapper makes a node a member of a cluster.
type Bootstrapper struct {
	cfg              Config
	initialDirectory atomic.Pointer[peerv1.Directory]
}

// New returns a Bootstrapper that does nothing until BootstrapOrJoin.
func New(cfg Config) *Bootstrapper { return &Bootstrapper{cfg: cfg} }

// InitialDirectory returns the directory that the cluster was created with, or nil while the node belongs to
// no cluster. It is safe for concurrent use.
func (b *Bootstrapper) InitialDirectory() *peerv1.Directory { return b.initialDirectory.Load() }

// joinResult has the directories of the cluster to join, and the discovery that led to it.
type joinResult struct {
	initial, latest *peerv1.Directory
	discovery       membership.DiscoveryResult
}

// BootstrapOrJoin returns once the node belongs to a cluster. The initial directory is on disk before any
// other node can read it, so a node that crashes cannot create two clusters.
func (b *Bootstrapper) BootstrapOrJoin(ctx context.Context) (err error) {
	var result joinResult
	if result.initial, err = b.cfg.Dir.ReadInitialDirectory(); err != nil {
		return err
	}
	if result.initial != nil {
		b.initialDirectory.Store(result.initial)
		result.discovery = b.cfg.Members.DiscoverPeers(ctx)
		err = result.discovery.CheckRejoin()
	} else if result, err = b.waitForCluster(ctx); err == nil {
		err = b.saveDirectories(result)
	}
	if err != nil {
		return err
	}
	if err := b.cfg.Members.JoinCluster(result.initial.Layout, result.discovery); err != nil {
		return err
	}
	return b.resolveRollback(nil)
}

// saveDirectories saves the latest directory first, so that the node never serves with the initial keys and
// layout if they have changed since.
func (b *Bootstrapper) saveDirectories(result joinResult) error {
	if err := b.cfg.Dir.SaveDirectory(result.latest); err != nil {
		return err
	}
	if err := b.cfg.Dir.JoinCluster(result.initial); err != nil {
		return err
	}
	b.initialDirectory.Store(result.initial)
	return nil
}

// waitForCluster repeats discovery until a peer has a cluster, or this node may create one.
func (b *Bootstrapper) waitForCluster(ctx context.Context) (joinResult, error) {
	startedAt, loggedReason := time.Now(), ""
	var listenDuration time.Duration // It omits pauses of the process, in which no call can arrive.
	for {
		changed := b.cfg.Members.Changed()
		result, waitReason, err := b.tryBootstrapOrJoin(ctx, listenDuration)
		if waitReason == "" {
			return result, err
		}
		if waitReason != loggedReason && time.Since(startedAt) > waitLogDelay {
			b.cfg.Logger.Info("waiting to form a cluster", "reason", waitReason)
			loggedReason = waitReason
		}
		waitStart := time.Now()
		select {
		case <-changed:
		case <-time.After(discoveryInterval):
		case <-ctx.Done():
			return result, fmt.Errorf("no cluster was formed (%s): %w", waitReason, context.Cause(ctx))
		}
		listenDuration += min(time.Since(waitStart), discoveryInterval)
	}
}

// tryBootstrapOrJoin returns a result, a reason to wait, or an error.
func (b *Bootstrapper) tryBootstrapOrJoin(ctx context.Context, listenDuration time.Duration) (result joinResult, waitReason string, err error) {
	result.discovery = b.cfg.Members.DiscoverPeers(ctx)
	plan, err := result.discovery.PlanBootstrap()
	switch {
	case err != nil || plan.WaitReason != "":
		return result, plan.WaitReason, err
	case plan.JoinAddress != "":
		if err := b.fetchDirectories(ctx, plan.JoinAddress, &result); err != nil {
			return result, fmt.Sprintf("cannot join through %s: %v", plan.JoinAddress, err), nil
		}
		return result, "", nil
	case b.cfg.WasCalled():
		return result, "a cluster has a member of this name at this address, and will contact it; --join is quicker", nil
	case b.cfg.Handshakes != nil && b.cfg.Handshakes.hasFailedWithin(2*bootstrapDelay):
		return result, "a node with another cluster secret is calling the peer port; if this node has lost its directory, give it that secret with --secret-file", nil
	case b.cfg.MayBeUnlistedMember && listenDuration < bootstrapDelay:
		return result, "listening for a cluster that this node may have belonged to", nil
	}
	result.initial, err = b.createInitialDirectory(plan.InitialMembers)
	result.latest = result.initial
	return result, "", err
}

func (b *Bootstrapper) createInitialDirectory(members []*peerv1.Member) (*peerv1.Directory, error) {
	adminKey, err := b.cfg.AdminKey()
	if err != nil {
		return nil, err
	}
	ids := make([]replica.ID, len(members))
	for i, member := range members {
		ids[i] = replica.ID{Node: member.Name, Incarnation: member.Incarnation}
	}
	return coordinator.NewInitialDirectory(ids, b.cfg.Shape, adminKey), nil
}

func (b *Bootstrapper) fetchDirectories(ctx context.Context, address string, result *joinResult) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return b.cfg.Members.CallAddress(ctx, address, func(node peerv1.NodeClient) (err error) {
		if result.initial, err = node.GetInitialDirectory(ctx, &peerv1.Ack{}); err != nil {
			return err
		}
		result.latest, err = node.GetDirectory(ctx, &peerv1.Ack{})
		return err
	})
}
