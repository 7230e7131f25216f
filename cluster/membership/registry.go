// Package membership discovers the other nodes and tracks their addresses.
//
// Nodes first exchange handshakes on their peer ports, which gives current information and needs no cluster id.
// Once a node belongs to a cluster it gossips under that id, and sends handshakes only to the nodes that gossip
// has lost. Addresses are only hints: the coordinator owns membership and placement.
package membership

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// MaxMembers bounds the nodes that a registry stores.
	MaxMembers = 256
	// maxAddresses bounds a round of handshakes. A node may be asked by its name and by its IP address.
	maxAddresses = 2 * MaxMembers
)

// Config describes a registry.
type Config struct {
	// Self is this node. Its cluster id is empty if it has none yet.
	Self *peerv1.Member
	// Join has the peer addresses of other nodes. It may have this node's too.
	Join []string
	// Known is what Members returned before a restart.
	Known []*peerv1.Member
	// Starts is what SaveStarts was last given, or nil. SaveStarts fsyncs, and may be nil.
	Starts     *peerv1.StartHistory
	SaveStarts func(*peerv1.StartHistory) error
	Keys       *peertls.Keys
	// LookupHost returns the IP addresses of a name.
	LookupHost func(ctx context.Context, host string) ([]string, error)
	// IPv6 says which addresses to use of a name that has both kinds.
	IPv6 bool
	// ProbeInterval is how often gossip checks on a node and looks for lost ones.
	ProbeInterval time.Duration
	Logger        *slog.Logger
}

// MemberRegistry holds the addresses of the known nodes. The members that it returns must not be modified.
type MemberRegistry struct {
	cfg             Config
	handshakeMu     sync.Mutex // Held while a handshake is handled.
	cachedAddresses sync.Map   // Of cachedAddress, by name.

	starts               *startTracker
	checkedPeers         sync.Map // By name, the signature of the certificate of the process that passed checkStarts.
	originalClusterPeers chan *peerv1.Member
	peerChecks           singleflight.Group

	mu      sync.Mutex
	self    *peerv1.Member
	gossip  string                    // Where this node gossips, once it does.
	members map[string]*peerv1.Member // The others, by name. A node that is down keeps its last addresses.
	warned  map[string]string         // By address.
	changed concurrency.Broadcast
}

// New returns a registry that starts no goroutine.
func New(cfg Config) *MemberRegistry {
	r := &MemberRegistry{cfg: cfg, self: cfg.Self, members: map[string]*peerv1.Member{}, warned: map[string]string{}}
	r.starts, r.originalClusterPeers = newStartTracker(cfg), make(chan *peerv1.Member, 1)
	for _, member := range cfg.Known {
		if member.Name != cfg.Self.Name {
			r.members[member.Name] = member
		}
	}
	return r
}

// Self returns this node.
func (r *MemberRegistry) Self() *peerv1.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.self
}

// Members returns every known node, this one included, in order of name.
func (r *MemberRegistry) Members() []*peerv1.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	members := append(slices.Collect(maps.Values(r.members)), r.self)
	slices.SortFunc(members, compareByName)
	return members
}

// ListPeers is Members without this node.
func (r *MemberRegistry) ListPeers() []*peerv1.Member {
	return slices.DeleteFunc(r.Members(), func(m *peerv1.Member) bool { return m.Name == r.cfg.Self.Name })
}

func compareByName(a, b *peerv1.Member) int { return cmp.Compare(a.Name, b.Name) }

// Lookup returns the node that has a name, or nil.
func (r *MemberRegistry) Lookup(name string) *peerv1.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name == r.self.Name {
		return r.self
	}
	return r.members[name]
}

// Changed returns a channel that is closed when a member is next added, updated or removed.
func (r *MemberRegistry) Changed() <-chan struct{} { return r.changed.Next() }

// JoinCluster sets this node's cluster id, and a start time later than that of any earlier run with its name in
// discovery. It deletes the members that do not belong to the cluster.
func (r *MemberRegistry) JoinCluster(initial *peerv1.Layout, discovery DiscoveryResult) error {
	startedMs := time.Now().UnixMilli()
	for _, response := range discovery.Responses {
		startedMs = max(startedMs, response.SameNameMember.GetStartedMs()+1, response.Starts.GetPeers()[r.cfg.Self.Name]+1)
	}
	startedMs, err := r.starts.recordOwn(startedMs)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.self = proto.CloneOf(r.self)
	r.self.ClusterId, r.self.StartedMs = initial.ClusterId, startedMs
	maps.DeleteFunc(r.members, func(name string, member *peerv1.Member) bool {
		isInitialMember := member.ClusterId == "" && slices.Contains(initial.Nodes, name)
		return member.ClusterId != initial.ClusterId && !isInitialMember
	})
	return nil
}

// RemoveMember deletes a node that has left the cluster, until that node makes contact again.
func (r *MemberRegistry) RemoveMember(name string) {
	if err := r.starts.removePeer(name); err != nil {
		r.cfg.Logger.Warn("cannot save the removal of a peer", "peer", name, "error", err)
	}
	r.checkedPeers.Delete(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members[name] != nil {
		delete(r.members, name)
		r.cachedAddresses.Delete(name)
		r.changed.Notify()
	}
}

// recordMember records the addresses of member. A node that belongs to a cluster accepts only members of that
// cluster, and only the latest run of each name, so neither another cluster nor a stale record can redirect its
// traffic.
func (r *MemberRegistry) recordMember(member *peerv1.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch old := r.members[member.GetName()]; {
	case member.GetName() == "", r.self.ClusterId != "" && member.ClusterId != r.self.ClusterId:
	case member.Name == r.self.Name:
		if r.self.StartedMs != 0 && member.StartedMs > r.self.StartedMs {
			r.warnLocked(member.Peer, "a node that started later has replaced this one under the same name; stop one of them")
		}
	case old == nil && len(r.members) >= MaxMembers, member.StartedMs < old.GetStartedMs(), proto.Equal(old, member):
	default:
		r.members[member.Name] = member
		r.changed.Notify()
	}
}
