package bootstrap

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/membership"
)

const lookupTimeout = 2 * time.Second

// StartGossip starts to gossip on bindAddress, after BootstrapOrJoin. advertisedAddress may be empty.
func (b *Bootstrapper) StartGossip(ctx context.Context, bindAddress, advertisedAddress string, maxConnections int) (*membership.Gossip, error) {
	resolved, err := net.ResolveTCPAddr("tcp", bindAddress)
	if err != nil {
		return nil, err
	}
	bind := netip.AddrPortFrom(cmp.Or(resolved.AddrPort().Addr().Unmap(), netip.IPv4Unspecified()), uint16(resolved.Port))
	return b.cfg.Members.StartGossip(bind, b.resolveGossipAddress(ctx, bind, advertisedAddress), maxConnections)
}

// resolveGossipAddress returns the IP address and port that gossip advertises. It waits at most lookupTimeout
// for DNS, because nodes that cannot gossip still exchange addresses in handshakes.
func (b *Bootstrapper) resolveGossipAddress(ctx context.Context, bind netip.AddrPort, advertised string) netip.AddrPort {
	if advertised == "" {
		if !bind.Addr().IsUnspecified() {
			return bind
		}
		host, _ := listen.ParseHost(b.cfg.Members.Self().Peer)
		advertised = net.JoinHostPort(host, strconv.Itoa(int(bind.Port())))
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	resolved, err := b.cfg.Members.Resolve(ctx, advertised)
	if err == nil {
		return resolved[max(0, slices.Index(resolved, bind))]
	}
	b.cfg.Logger.Warn("cannot look up the advertised host, so gossip uses the bound address", "error", err)
	local, _ := listen.SelectAdvertisedAddress("", net.TCPAddrFromAddrPort(bind))
	if fallback, err := netip.ParseAddrPort(local); err == nil {
		return fallback
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), bind.Port())
}

// PersistMembers saves the members' addresses whenever they change, until ctx ends.
func (b *Bootstrapper) PersistMembers(ctx context.Context) {
	for {
		changed := b.cfg.Members.Changed()
		if err := b.cfg.Dir.SaveMembers(b.cfg.Members.Members()); err != nil {
			b.cfg.Logger.Warn("cannot save the other nodes' addresses", "error", err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
