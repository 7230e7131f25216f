package membership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/connlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// searchInterval is the most time between searches for lost nodes.
	searchInterval = time.Second
	// While no node is lost, the join addresses get a handshake once in searchesPerJoin searches.
	searchesPerJoin = 30
)

// Gossip keeps a registry current.
type Gossip struct {
	registry *MemberRegistry
	list     *memberlist.Memberlist
	cancel   context.CancelFunc
	wg       sync.WaitGroup

	mu    sync.Mutex
	alive map[string]bool // The runs that gossip considers alive.
}

// formatGossipName returns a node's name in gossip, which differs in each run. memberlist would reject a name at a
// new address while it considers the old one alive.
func formatGossipName(member *peerv1.Member) string {
	return fmt.Sprintf("%s@%d", member.GetName(), member.GetStartedMs())
}

// StartGossip gossips on a TCP and UDP address, which the others reach at the advertised one. An advertised port
// of 0 is the bound one. The registry must have joined a cluster.
func (r *MemberRegistry) StartGossip(bind, advertise netip.AddrPort, maxConnections int) (*Gossip, error) {
	self := r.Self()
	meta, err := proto.Marshal(self)
	if err != nil {
		return nil, err
	}
	if len(meta) > memberlist.MetaMaxSize {
		return nil, fmt.Errorf("the node's name and addresses take %d bytes; the limit is %d", len(meta), memberlist.MetaMaxSize)
	}
	g := &Gossip{registry: r, alive: map[string]bool{}}
	cfg := g.buildConfig(self, bind, advertise, meta)
	transport, err := openTransport(cfg, &connlimit.Limiter{Port: "gossip", Limit: maxConnections, Logger: r.cfg.Logger})
	if err != nil {
		return nil, err
	}
	cfg.Transport = transport
	if g.list, err = memberlist.Create(cfg); err != nil {
		return nil, errors.Join(err, transport.Shutdown())
	}
	r.mu.Lock()
	r.gossip = g.list.LocalNode().Address()
	r.mu.Unlock()

	var ctx context.Context
	ctx, g.cancel = context.WithCancel(context.Background())
	g.wg.Go(func() { g.runRejoinLoop(ctx) })
	return g, nil
}

func (g *Gossip) buildConfig(self *peerv1.Member, bind, advertise netip.AddrPort, meta []byte) *memberlist.Config {
	cfg := memberlist.DefaultLANConfig()
	cfg.Name, cfg.Label = formatGossipName(self), self.ClusterId
	cfg.SecretKey = g.registry.cfg.Keys.GossipKey()
	cfg.BindAddr, cfg.BindPort = bind.Addr().String(), int(bind.Port())
	cfg.AdvertiseAddr, cfg.AdvertisePort = advertise.Addr().WithZone("").String(), int(advertise.Port())
	cfg.ProbeInterval = g.registry.cfg.ProbeInterval
	cfg.ProbeTimeout = cfg.ProbeInterval / 2
	cfg.GossipInterval = min(cfg.ProbeInterval, time.Second) / 2
	cfg.TCPTimeout = 2 * time.Second
	cfg.EnableCompression = false
	cfg.Delegate, cfg.Events = metadataDelegate(meta), eventDelegate{g}
	// Its warnings are about nodes that are down, which the coordinator reports better.
	cfg.Logger = slog.NewLogLogger(g.registry.cfg.Logger.Handler(), slog.LevelDebug)
	return cfg
}

// IsAlive reports whether memberlist considers the named node alive.
func (g *Gossip) IsAlive(name string) bool { return g.isMemberAlive(g.registry.Lookup(name)) }

func (g *Gossip) isMemberAlive(member *peerv1.Member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.alive[formatGossipName(member)]
}

// runRejoinLoop looks for lost nodes. memberlist forgets a dead node after 30 seconds, so without
// this a longer partition would never heal.
func (g *Gossip) runRejoinLoop(ctx context.Context) {
	ticker := time.NewTicker(min(g.registry.cfg.ProbeInterval, searchInterval))
	defer ticker.Stop()
	for search := 0; ; search++ {
		g.rejoinAddresses(ctx, g.listLostAddresses(ctx, search%searchesPerJoin == 0))
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (g *Gossip) rejoinAddresses(ctx context.Context, addresses []string) {
	for _, reply := range g.registry.sendHandshakes(ctx, addresses) {
		member := reply.response.GetMember()
		if ctx.Err() != nil || reply.response.GetGossip() == "" || member.GetClusterId() != g.registry.Self().ClusterId || g.isMemberAlive(member) {
			continue
		}
		if _, err := g.list.Join([]string{reply.response.Gossip}); err != nil {
			g.registry.cfg.Logger.Debug("cannot gossip with a node", "peer", member.Name, "error", err)
		}
	}
}

// listLostAddresses returns the addresses that may lead to nodes which memberlist does not consider alive.
func (g *Gossip) listLostAddresses(ctx context.Context, withJoin bool) []string {
	var lost, known []string
	for _, member := range g.registry.ListPeers() {
		if g.isMemberAlive(member) {
			known = append(known, member.Peer)
		} else {
			lost = append(lost, member.Peer)
		}
	}
	if withJoin || len(lost) > 0 || len(known) == 0 {
		known = append(known, g.registry.Self().Peer)
		lost = append(lost, slices.DeleteFunc(g.registry.resolveJoinAddresses(ctx), func(a string) bool { return slices.Contains(known, a) })...)
	}
	slices.Sort(lost)
	return slices.Compact(lost)
}

// Close stops gossiping.
func (g *Gossip) Close() error {
	g.cancel()
	g.wg.Wait()
	return g.list.Shutdown()
}

// eventDelegate runs under memberlist's lock, so it must not call memberlist.
type eventDelegate struct{ *Gossip }

func (e eventDelegate) NotifyJoin(node *memberlist.Node) {
	member := &peerv1.Member{}
	if proto.Unmarshal(node.Meta, member) != nil {
		return
	}
	e.registry.recordMember(member)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.alive[node.Name] = true
}

func (e eventDelegate) NotifyUpdate(node *memberlist.Node) { e.NotifyJoin(node) }

func (e eventDelegate) NotifyLeave(node *memberlist.Node) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.alive, node.Name)
}

// metadataDelegate is a memberlist.Delegate that spreads this node's Member and nothing else.
type metadataDelegate []byte

func (m metadataDelegate) NodeMeta(int) []byte           { return m }
func (metadataDelegate) NotifyMsg([]byte)                {}
func (metadataDelegate) GetBroadcasts(int, int) [][]byte { return nil }
func (metadataDelegate) LocalState(bool) []byte          { return nil }
func (metadataDelegate) MergeRemoteState([]byte, bool)   {}
