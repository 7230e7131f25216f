//go:build faults && linux

package hosts

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
)

// Every node has the same four ports: gRPC, HTTP, peers and gossip.
const (
	grpcPort   = 7400
	httpPort   = grpcPort + 1
	peerPort   = grpcPort + 2
	gossipPort = grpcPort + 3
)

// MaxNodes is how many hosts a cluster has.
const MaxNodes = 5

var subnets atomic.Int32

// host is a network namespace with one address.
type host struct {
	namespace, ip string // The namespace's name is also that of its veth device on the bridge.
	bridge        string
	relay         *relay // Nil until a fault needs it.
}

// newNetwork makes a bridge, on which the test has the last address, and hosts on it.
func newNetwork() ([]*host, error) {
	if !isIsolated() {
		return nil, errors.New("a network may be made only under Isolate")
	}
	subnet := subnets.Add(1)
	bridge := fmt.Sprintf("bridge%d", subnet)
	err := runIP(fmt.Sprintf("link add name %[1]s address 02:77:00:00:00:%02[2]x type bridge\naddr add 10.77.%[2]d.254/24 dev %[1]s\nlink set %[1]s up", bridge, subnet))
	var hosts []*host
	for i := 1; i <= MaxNodes && err == nil; i++ {
		h := &host{bridge: bridge, namespace: fmt.Sprintf("host%d-%d", subnet, i), ip: fmt.Sprintf("10.77.%d.%d", subnet, i)}
		hosts, err = append(hosts, h), h.createNamespace()
	}
	return hosts, err
}

func (h *host) createNamespace() error {
	err := runIP(fmt.Sprintf("netns add %[1]s\nlink add name %[1]s type veth peer name eth0 netns %[1]s\nlink set %[1]s master %[2]s up", h.namespace, h.bridge))
	if err != nil {
		return err
	}
	return runIP(fmt.Sprintf("addr add %s/24 dev eth0\nlink set eth0 up\nlink set lo up", h.ip), "-netns", h.namespace)
}

var droppedPattern = regexp.MustCompile(`counter packets [1-9]`)

// Link is the direction in which one node connects to another.
type Link struct{ From, To *Node }

// Filter is a set of nftables rules, in a table of its own on each host.
type Filter struct {
	cluster *Cluster
	table   string
	sources map[*host][]string
}

// DropTraffic silently drops what each link's From sends to the peer and gossip ports of its To. A
// connection that is open over a link stalls in both directions. Other connections, and clients', still work.
func (c *Cluster) DropTraffic(links ...Link) Filter {
	c.filterCount++
	f := Filter{c, fmt.Sprintf("ip filter%d", c.filterCount), map[*host][]string{}}
	for _, link := range links {
		f.sources[link.To.host] = append(f.sources[link.To.host], link.From.host.ip)
	}
	for h, sources := range f.sources {
		c.requireNoError(h.runNft(fmt.Sprintf(`table %s {
	chain input {
		type filter hook input priority 0
		ip saddr { %s } meta l4proto { tcp, udp } th dport { %d, %d } counter drop
	}
}`, f.table, strings.Join(sources, ", "), peerPort, gossipPort)))
	}
	return f
}

// CheckDropped requires that the filter has dropped a packet.
func (f Filter) CheckDropped() error {
	for h := range f.sources {
		rules, err := exec.Command("ip", "netns", "exec", h.namespace, "nft", "list table "+f.table).Output()
		if err != nil || droppedPattern.Match(rules) {
			return err
		}
	}
	return errors.New("no packet was dropped")
}

// Remove deletes the rules.
func (f Filter) Remove() {
	for h := range f.sources {
		f.cluster.requireNoError(h.runNft("delete table " + f.table))
	}
}

func (h *host) runNft(script string) error {
	return runCommand(script+"\n", "ip", "netns", "exec", h.namespace, "nft", "-f", "-")
}
