package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

// DialOptions returns the options with which gRPC reaches nodes by name.
func (r *MemberRegistry) DialOptions() []grpc.DialOption { return newDialerOptions(r.Dial) }

// newDialerOptions has gRPC use connections that are secured already. Its own TLS would check the authority
// of a call, which is the cluster's id, where the node's name is to be checked.
func newDialerOptions(dial func(context.Context, string) (net.Conn, error)) []grpc.DialOption {
	return []grpc.DialOption{grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials())}
}

// Dial makes a TLS connection to the peer port of a named node, waiting for its address if need be.
// It fails while either node is known to have been rolled back.
func (r *MemberRegistry) Dial(ctx context.Context, name string) (net.Conn, error) {
	for {
		changed := r.Changed()
		if member := r.Lookup(name); member != nil {
			conn, err := r.dialMember(ctx, member)
			if err != nil {
				return nil, err
			}
			if err := r.checkStarts(ctx, name, conn); err != nil {
				return nil, errors.Join(err, conn.Close())
			}
			return conn, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, fmt.Errorf("the address of node %s is unknown: %w", name, ctx.Err())
		}
	}
}

// cachedAddress is the IP address and port at which one run of a node was last reached.
type cachedAddress struct {
	startedMs int64
	address   string
}

// dialMember tries the cached address of member before it resolves member.Peer, so that a running cluster can open
// more connections while DNS is down or slow.
func (r *MemberRegistry) dialMember(ctx context.Context, member *peerv1.Member) (net.Conn, error) {
	if last, ok := r.cachedAddresses.Load(member.Name); ok && last.(cachedAddress).startedMs == member.StartedMs {
		if conn, err := r.dialAddress(ctx, last.(cachedAddress).address, member.Name); err == nil {
			return conn, nil
		}
		r.cachedAddresses.Delete(member.Name)
	}
	conn, err := r.dialAddress(ctx, member.Peer, member.Name)
	if err == nil {
		r.cachedAddresses.Store(member.Name, cachedAddress{member.StartedMs, conn.RemoteAddr().String()})
	}
	return conn, err
}

// CallAddress calls use with a new connection to the node at address. The reconnect backoff of a pooled connection
// would delay the discovery of a node that has just started.
func (r *MemberRegistry) CallAddress(ctx context.Context, address string, use func(peerv1.NodeClient) error) error {
	secured, err := r.dialAddress(ctx, address, "")
	if err != nil {
		return err
	}
	defer secured.Close()
	once := make(chan net.Conn, 1)
	once <- secured
	close(once)
	conn, err := grpc.NewClient("passthrough:///peer", append(wire.DialOptions(), newDialerOptions(func(context.Context, string) (net.Conn, error) {
		if conn, ok := <-once; ok {
			return conn, nil
		}
		return nil, net.ErrClosed
	})...)...)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(peerv1.NewNodeClient(conn))
}

// dialAddress resolves address, and divides the time until the deadline of ctx among the results.
func (r *MemberRegistry) dialAddress(ctx context.Context, address, name string) (conn net.Conn, err error) {
	found, err := r.Resolve(ctx, address)
	for i, target := range found {
		share := handshakeTimeout
		if deadline, ok := ctx.Deadline(); ok {
			share = time.Until(deadline) / time.Duration(len(found)-i)
		}
		attempt, cancel := context.WithTimeout(ctx, share)
		conn, err = r.cfg.Keys.Dial(attempt, target.String(), name)
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}

// Resolve returns the one or more IP addresses of a host:port. Of a name with both IPv4 and IPv6 addresses it
// keeps this node's family, since the rest would be the same nodes again.
func (r *MemberRegistry) Resolve(ctx context.Context, address string) ([]netip.AddrPort, error) {
	if literal, err := netip.ParseAddrPort(address); err == nil {
		return []netip.AddrPort{literal}, nil
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := r.cfg.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	var found []netip.AddrPort
	for _, ip := range ips {
		if target, err := netip.ParseAddrPort(net.JoinHostPort(ip, port)); err == nil {
			found = append(found, target)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	isOtherFamily := func(target netip.AddrPort) bool { return target.Addr().Is6() != r.cfg.IPv6 }
	if own := slices.DeleteFunc(slices.Clone(found), isOtherFamily); len(own) > 0 {
		return own, nil
	}
	return found, nil
}

// resolveJoinAddresses resolves every join address. One that cannot be resolved is returned unchanged, so that it
// counts as unreachable.
func (r *MemberRegistry) resolveJoinAddresses(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	return slices.Concat(mapInParallel(r.cfg.Join, func(address string) (addresses []string) {
		found, err := r.Resolve(ctx, address)
		if err != nil {
			return []string{address}
		}
		for _, target := range found {
			addresses = append(addresses, target.String())
		}
		return addresses
	})...)
}
