package membership

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/playshard/playshard/cluster/peertls"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const handshakeTimeout = 2 * time.Second

// HandleHandshake responds to another node's handshake. Of two nodes that call it, the later always receives the
// address of the earlier, which keeps them from creating a cluster each.
func (r *MemberRegistry) HandleHandshake(info *peerv1.HandshakeInfo) *peerv1.HandshakeInfo {
	r.handshakeMu.Lock()
	defer r.handshakeMu.Unlock()
	r.compareStarts(info)
	r.detectOriginalCluster(info)
	response := r.buildHandshake()
	response.SameNameMember = r.Lookup(info.GetMember().GetName())
	r.recordMember(info.GetMember())
	return response
}

func (r *MemberRegistry) buildHandshake() *peerv1.HandshakeInfo {
	r.mu.Lock()
	info := &peerv1.HandshakeInfo{Member: r.self, Gossip: r.gossip}
	r.mu.Unlock()
	info.Starts = r.starts.getHistory() // After Member, so that it has the start in there.
	for _, member := range r.ListPeers() {
		info.PeerAddresses = append(info.PeerAddresses, member.Peer)
	}
	return info
}

// DiscoverPeers sends a handshake to the join addresses, the known nodes, and transitively every node that those
// list.
func (r *MemberRegistry) DiscoverPeers(ctx context.Context) DiscoveryResult {
	discovery := DiscoveryResult{Self: r.Self(), Join: r.resolveJoinAddresses(ctx), Responses: map[string]*peerv1.HandshakeInfo{}}
	known := slices.Clone(discovery.Join)
	for _, member := range r.ListPeers() {
		known = append(known, member.Peer)
	}
	visited := map[string]bool{discovery.Self.Peer: true}
	for len(known) > 0 {
		var batch []string
		for _, address := range known {
			if !visited[address] && len(visited) <= maxAddresses {
				visited[address] = true
				batch = append(batch, address)
			}
		}
		known = nil
		for _, reply := range r.sendHandshakes(ctx, batch) {
			known = append(known, discovery.addResult(reply)...)
		}
	}
	return discovery
}

// handshakeResult is the response or error from one address.
type handshakeResult struct {
	address  string
	response *peerv1.HandshakeInfo
	err      error
}

func (r *MemberRegistry) sendHandshakes(ctx context.Context, addresses []string) []handshakeResult {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	return mapInParallel(addresses, func(address string) handshakeResult { return r.sendHandshake(ctx, address) })
}

func (r *MemberRegistry) sendHandshake(ctx context.Context, address string) handshakeResult {
	var response *peerv1.HandshakeInfo
	err := r.CallAddress(ctx, address, func(node peerv1.NodeClient) (err error) {
		response, err = node.Handshake(ctx, r.buildHandshake())
		return err
	})
	switch ours, theirs := r.Self().ClusterId, response.GetMember().GetClusterId(); {
	case errors.Is(err, peertls.ErrOtherSecret), errors.Is(err, peertls.ErrOtherFormat):
		r.warnOnce(address, "ignoring an address: "+err.Error())
	case err != nil:
		r.cfg.Logger.Debug("no response to a handshake", "address", address, "error", err)
	case ours != "" && theirs != "" && ours != theirs:
		r.warnOnce(address, "ignoring a node of another cluster")
	default:
		r.compareStarts(response)
		r.recordMember(response.Member)
	}
	return handshakeResult{address, response, err}
}

// warnOnce logs message once for address, although every round of handshakes detects the problem again.
func (r *MemberRegistry) warnOnce(address, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnLocked(address, message)
}

func (r *MemberRegistry) warnLocked(address, message string) {
	if r.warned[address] == message {
		return
	}
	if len(r.warned) >= maxAddresses {
		clear(r.warned)
	}
	r.warned[address] = message
	r.cfg.Logger.Warn(message, "address", address)
}

func mapInParallel[T any](addresses []string, do func(string) T) []T {
	results := make([]T, len(addresses))
	var wg sync.WaitGroup
	for i, address := range addresses {
		wg.Go(func() { results[i] = do(address) })
	}
	wg.Wait()
	return results
}
