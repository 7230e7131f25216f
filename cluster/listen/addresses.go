// Package listen owns a node's ports: their addresses, their listeners, the routes of the HTTP port, and the
// registry of the services on the peer port.
package listen

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"

	"github.com/playshard/playshard/cluster/settingerr"
	"github.com/playshard/playshard/node/platform"
)

// MaxPort is the highest first port for which a node's other three ports are valid.
const MaxPort = math.MaxUint16 - 3

// Addresses are where a node listens, each as host:port. Port 0 picks a free one.
type Addresses struct {
	GRPC, HTTP, Peer, Gossip string
}

// AddressesFrom returns the addresses on the four consecutive ports that start at port.
func AddressesFrom(host string, port int) Addresses {
	withOffset := func(offset int) string { return net.JoinHostPort(host, strconv.Itoa(port+offset)) }
	return Addresses{GRPC: withOffset(0), HTTP: withOffset(1), Peer: withOffset(2), Gossip: withOffset(3)}
}

// List returns the four addresses.
func (a Addresses) List() []string { return []string{a.GRPC, a.HTTP, a.Peer, a.Gossip} }

// CheckAddress fails unless address is host:port. The wildcard host and port 0 are valid only if isBind.
func CheckAddress(address string, isBind bool) error {
	host, port, err := net.SplitHostPort(address)
	var number uint64
	if err == nil {
		number, err = strconv.ParseUint(port, 10, 16)
	}
	_, parseErr := netip.ParseAddr(host)
	switch {
	case err != nil, parseErr != nil && !validHost.MatchString(host):
		return fmt.Errorf("address %q must be host:port, with a port up to %d", address, math.MaxUint16)
	case !isBind && (isWildcard(address) || number == 0):
		return fmt.Errorf("address %q cannot be dialled; give one machine's name or IP address, and a port", address)
	}
	return nil
}

var validHost = regexp.MustCompile(`^[\w.-]{0,253}$`)

// ParseHost returns the host of an address, and its IP address if it is one.
func ParseHost(address string) (string, netip.Addr) {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host, ip
}

// IsLoopback reports whether the host of address is localhost or a loopback IP address.
func IsLoopback(address string) bool {
	host, ip := ParseHost(address)
	return host == "localhost" || ip.IsLoopback()
}

// isWildcard reports whether the host of address means every address of the machine.
func isWildcard(address string) bool {
	host, ip := ParseHost(address)
	return host == "" || ip.IsUnspecified()
}

// CheckFree fails if a node could not listen on the addresses now.
func (a Addresses) CheckFree() error {
	for _, address := range a.List() {
		if err := checkFreeTCP(address); err != nil {
			return err
		}
	}
	return checkFreeUDP(a.Gossip)
}

func checkFreeTCP(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return wrapListenError(address, err)
	}
	return listener.Close()
}

func checkFreeUDP(address string) error {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return wrapListenError(address, err)
	}
	return conn.Close()
}

func wrapListenError(address string, err error) error {
	if platform.IsAddrInUse(err) {
		return settingerr.Invalidf("port", "%s is in use; stop what listens there or choose another --port", address)
	}
	return settingerr.Wrap(fmt.Errorf("%w; choose another --port or --bind", err), "port", "bind")
}
