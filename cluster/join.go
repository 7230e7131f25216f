package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"

	"github.com/playshard/playshard/cluster/bootstrap"
	"github.com/playshard/playshard/cluster/clocksync"
	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/membership"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/node/clustertime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func (n *Node) openDirAndPorts() (err error) {
	if n.dir, err = datadir.Open(n.cfg.Dir, n.cfg.Name); err != nil {
		return err
	}
	n.deferClose(n.dir.Close)
	n.clock = clocksync.LocalClock{Clock: clustertime.New(n.cfg.Now, n.cfg.Monotonic), SavedUs: n.dir.SavedClusterTime()}
	if files := n.dir.RepairedFiles(); len(files) > 0 {
		n.cfg.Logger.Warn("files in the data directory differed from their copies, and were rewritten from the intact one", "files", files)
	}
	n.ports, err = listen.Open(listen.Config{
		Addresses: n.cfg.Addresses, Limits: n.cfg.computeConnectionLimits(), HTTPTLS: n.cfg.TLS, Listen: n.cfg.Listen, Logger: n.cfg.Logger,
	})
	if err != nil {
		return err
	}
	n.deferStop(n.ports.Close)
	return nil
}

// prepareBootstrap creates the member registry and the bootstrapper, and returns the peer port's TLS configuration.
func (n *Node) prepareBootstrap() (*tls.Config, error) {
	keys, err := n.deriveKeys()
	if err != nil {
		return nil, err
	}
	if n.members, err = n.newMemberRegistry(keys); err != nil {
		return nil, err
	}
	peerTLS := keys.NewTLSConfig()
	var handshakes *bootstrap.HandshakeMonitor
	if n.cfg.Secret == "" {
		handshakes = &bootstrap.HandshakeMonitor{}
		peerTLS = handshakes.InstrumentTLS(peerTLS)
	}
	n.bootstrapper = bootstrap.New(bootstrap.Config{
		Dir:      n.dir,
		Members:  n.members,
		Shape:    planner.Shape{Partitions: n.cfg.Partitions, MemoryGroups: n.cfg.MemoryGroups, DurableGroups: n.cfg.DurableGroups},
		AdminKey: n.cfg.AdminKey,
		// A cluster's first node has no join addresses, and off loopback DNS may list only some nodes.
		MayBeUnlistedMember: n.cfg.isStandalone() || !listen.IsLoopback(n.cfg.Addresses.Peer),
		WasCalled:           n.peerServices.WasCalled,
		Handshakes:          handshakes,
		Logger:              n.cfg.Logger,
	})
	return peerTLS, nil
}

// deriveKeys uses Config.Secret, or else the secret in the data directory.
func (n *Node) deriveKeys() (*peertls.Keys, error) {
	if n.cfg.Secret != "" {
		return peertls.DeriveKeys(n.cfg.Secret, n.cfg.Name)
	}
	if len(n.dir.ReadMembers()) > 1 && !n.cfg.hasSecretFile() {
		return nil, errNoSecret
	}
	secret, err := peertls.EnsureSecret(n.cfg.getSecretPath())
	if err != nil {
		return nil, err
	}
	n.cfg.Logger.Info("using the node's own cluster secret", "secret_file", n.cfg.getSecretPath())
	return peertls.DeriveKeys(secret, n.cfg.Name)
}

func (n *Node) newMemberRegistry(keys *peertls.Keys) (*membership.MemberRegistry, error) {
	identity := n.dir.Identity()
	self := &peerv1.Member{Name: identity.Name, Incarnation: identity.Incarnation, ClusterId: identity.ClusterID, Founders: uint32(n.cfg.Founders)}
	var errs [4]error
	var starts *peerv1.StartHistory
	self.Grpc, errs[0] = listen.SelectAdvertisedAddress(n.cfg.Advertised.GRPC, n.ports.GRPC.Addr())
	self.Http, errs[1] = listen.SelectAdvertisedAddress(n.cfg.Advertised.HTTP, n.ports.HTTP.Addr())
	self.Peer, errs[2] = listen.SelectAdvertisedAddress(n.cfg.Advertised.Peer, n.ports.Peer.Addr())
	starts, errs[3] = n.dir.ReadStarts()
	_, boundIP := listen.ParseHost(n.cfg.Addresses.Peer)
	_, advertisedIP := listen.ParseHost(self.Peer)
	return membership.New(membership.Config{
		Self:          self,
		Join:          n.cfg.Join,
		Known:         n.dir.ReadMembers(),
		Starts:        starts,
		SaveStarts:    n.dir.SaveStarts,
		Keys:          keys,
		LookupHost:    n.cfg.LookupHost,
		IPv6:          cmp.Or(advertisedIP, boundIP).Is6(),
		ProbeInterval: n.cfg.ProbeInterval,
		Logger:        n.cfg.Logger,
	}), cmp.Or(errs[:]...)
}

// joinCluster makes the node a member of a cluster, and starts to track the other members' addresses.
func (n *Node) joinCluster(ctx context.Context) error {
	if err := n.bootstrapper.BootstrapOrJoin(ctx); err != nil {
		return err
	}
	gossip, err := n.bootstrapper.StartGossip(ctx, n.cfg.Addresses.Gossip, n.cfg.Advertised.Gossip, n.cfg.computeConnectionLimits().Gossip)
	if err != nil {
		return fmt.Errorf("cannot gossip: %w", err)
	}
	n.deferClose(gossip.Close)
	n.startTask(n.bootstrapper.PersistMembers)
	return nil
}

func (n *Node) forgetRemovedMembers(previous, latest *peerv1.Directory) {
	for _, member := range previous.Layout.Members {
		if latest.Layout.FindMember(member.Name) == nil {
			n.members.RemoveMember(member.Name)
		}
	}
}

func (n *Node) failIfClusterIsDuplicate(ctx context.Context) {
	if peer := n.bootstrapper.WaitForOriginalCluster(ctx, n.directories.Layout); peer != nil {
		n.markStopping()
		n.failure <- n.dir.MarkDuplicate(peer.Peer)
	}
}
