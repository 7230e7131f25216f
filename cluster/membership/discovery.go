package membership

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/playshard/playshard/cluster/peertls"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// DiscoveryResult is the result of one round of handshakes.
type DiscoveryResult struct {
	Self *peerv1.Member
	// Join has the resolved join addresses.
	Join []string
	// Responses has the other nodes' handshakes, by the address that was asked.
	Responses map[string]*peerv1.HandshakeInfo
	// Unreachable has the addresses that did not respond, and Untrusted those that did so without this node's
	// secret.
	Unreachable, Untrusted []string
	// FormatErr is set if a node of another data format responded.
	FormatErr error
}

// addResult records r, and returns the further addresses that it lists.
func (c *DiscoveryResult) addResult(r handshakeResult) []string {
	switch member := r.response.GetMember(); {
	case errors.Is(r.err, peertls.ErrOtherSecret):
		c.Untrusted = append(c.Untrusted, r.address)
	case errors.Is(r.err, peertls.ErrOtherFormat):
		c.FormatErr = fmt.Errorf("cannot join %s: %w", r.address, r.err)
	case member == nil:
		c.Unreachable = append(c.Unreachable, r.address)
	case member.Incarnation == c.Self.Incarnation && member.Peer == c.Self.Peer: // A copy of a directory differs in the latter.
	default:
		c.Responses[r.address] = r.response
		if c.Self.ClusterId == "" || c.Self.ClusterId == member.ClusterId {
			return r.response.PeerAddresses
		}
	}
	return nil
}

// Plan is what a node without a cluster should do next. Exactly one field is set.
type Plan struct {
	// JoinAddress is the peer address of a node that has a cluster already.
	JoinAddress string
	// InitialMembers has the nodes, in order of name, with which this one is to create a cluster.
	InitialMembers []*peerv1.Member
	// WaitReason says what is missing.
	WaitReason string
}

// PlanBootstrap decides how a node without a cluster gets one. It creates one only if every known node has
// responded that it has none, the number of initial members is exactly Self.Founders, and its own name is the
// lowest of theirs.
func (c DiscoveryResult) PlanBootstrap() (Plan, error) {
	switch joinAddress, err := c.findClusterAddress(); {
	case err != nil:
		return Plan{}, err
	case joinAddress != "":
		return Plan{JoinAddress: joinAddress}, c.checkName(c.Responses[joinAddress].Member.ClusterId)
	case c.FormatErr != nil:
		return Plan{}, c.FormatErr
	case c.Self.Founders == 0 && len(c.Responses) == 0 && len(c.Untrusted) > 0:
		return Plan{}, fmt.Errorf("cannot join %s: %w; correct --secret-file, $PLAYSHARD_SECRET or --join", c.Untrusted[0], peertls.ErrOtherSecret)
	case len(c.Untrusted) > 0:
		return Plan{WaitReason: fmt.Sprintf("cannot complete a handshake with %s: %v", c.Untrusted[0], peertls.ErrOtherSecret)}, nil
	case c.Self.Founders == 0 && len(c.Unreachable) == 0:
		return Plan{WaitReason: "no node has a cluster yet; to create one, give its first nodes --founders"}, nil
	}
	initialMembers := c.listInitialMembers()
	if err := c.checkInitialMembers(initialMembers); err != nil {
		return Plan{}, err
	}
	if wait := c.findWaitReason(initialMembers); wait != "" {
		return Plan{WaitReason: wait}, nil
	}
	return Plan{InitialMembers: initialMembers}, nil
}

// findClusterAddress returns the address of a node that has a cluster, if any has. A join address takes precedence
// over one that a peer has listed, which may be stale.
func (c DiscoveryResult) findClusterAddress() (clusterAddress string, err error) {
	for _, address := range slices.Concat(c.Join, slices.Sorted(maps.Keys(c.Responses))) {
		switch id := c.Responses[address].GetMember().GetClusterId(); {
		case id == "":
		case clusterAddress == "":
			clusterAddress = address
		case id != c.Responses[clusterAddress].Member.ClusterId && slices.Contains(c.Join, address):
			return "", fmt.Errorf("%s and %s belong to different clusters; correct --join", clusterAddress, address)
		}
	}
	return clusterAddress, nil
}

// listInitialMembers returns this node and the others that were started to create a cluster, in order of name.
func (c DiscoveryResult) listInitialMembers() []*peerv1.Member {
	members := []*peerv1.Member{c.Self}
	for _, response := range c.Responses {
		member := response.Member
		seen := slices.ContainsFunc(members, func(m *peerv1.Member) bool { return m.Incarnation == member.Incarnation })
		if member.Founders > 0 && c.Self.Founders > 0 && !seen { // A node may respond at several addresses.
			members = append(members, member)
		}
	}
	slices.SortStableFunc(members, compareByName)
	return members
}

func (c DiscoveryResult) checkInitialMembers(members []*peerv1.Member) error {
	if c.Self.Founders == 0 {
		return nil
	}
	for _, member := range members {
		if member != c.Self && member.Name == c.Self.Name {
			return newDuplicateNameError(member)
		}
		if member.Founders != c.Self.Founders {
			return fmt.Errorf("node %q expects %d founders and this one %d; give every founder the same --founders",
				member.Name, member.Founders, c.Self.Founders)
		}
	}
	if count := len(dedupByName(members)); count > int(c.Self.Founders) {
		return fmt.Errorf("found %d nodes for a cluster of %d; give every node --founders %d", count, c.Self.Founders, count)
	}
	return nil
}

// findWaitReason returns why this node cannot create a cluster now, or "".
func (c DiscoveryResult) findWaitReason(initialMembers []*peerv1.Member) string {
	switch missing := int(c.Self.Founders) - len(initialMembers); {
	case len(c.Unreachable) > 0:
		return "no response from " + strings.Join(c.Unreachable, ", ")
	case len(dedupByName(initialMembers)) < len(initialMembers):
		return "two founders have the same name"
	case missing > 0:
		return fmt.Sprintf("%d of %d founders are missing", missing, c.Self.Founders)
	case initialMembers[0] != c.Self:
		return fmt.Sprintf("node %q is to create the cluster", initialMembers[0].Name)
	}
	return ""
}

func dedupByName(sorted []*peerv1.Member) []*peerv1.Member {
	return slices.CompactFunc(slices.Clone(sorted), func(a, b *peerv1.Member) bool { return a.Name == b.Name })
}

// CheckRejoin fails if a node that belongs to a cluster must not serve again: the join addresses
// lead to another cluster only, or a live node has its name.
func (c DiscoveryResult) CheckRejoin() error {
	var otherCluster *peerv1.Member
	for address, response := range c.Responses {
		switch id := response.Member.ClusterId; {
		case id == c.Self.ClusterId:
			return c.checkName(id)
		case id != "" && slices.Contains(c.Join, address):
			otherCluster = response.Member
		}
	}
	if otherCluster != nil {
		return fmt.Errorf("the data directory belongs to another cluster than node %q at %s; correct --dir or --join "+
			"or, if that node lost its directory and created a cluster of its own, stop it and keep this directory", otherCluster.Name, otherCluster.Peer)
	}
	return nil
}

func (c DiscoveryResult) checkName(clusterID string) error {
	for _, response := range c.Responses {
		if member := response.Member; member.Name == c.Self.Name && member.ClusterId == clusterID {
			return newDuplicateNameError(member)
		}
	}
	return nil
}

func newDuplicateNameError(by *peerv1.Member) error {
	return fmt.Errorf("two nodes are named %q: the other runs at %s; stop it, or give this one its own --name and an empty --dir", by.Name, by.Peer)
}
