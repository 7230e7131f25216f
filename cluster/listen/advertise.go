package listen

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// SelectAdvertisedAddress returns the address at which other nodes reach bound: configured if it is set, and
// otherwise bound, with a wildcard host replaced by the only address of the machine.
func SelectAdvertisedAddress(configured string, bound net.Addr) (string, error) {
	if configured != "" || !isWildcard(bound.String()) {
		return cmp.Or(configured, bound.String()), nil
	}
	interfaceAddresses, err := net.InterfaceAddrs()
	if err != nil {
		return "", fmt.Errorf("cannot list this machine's addresses: %w; give --advertise", err)
	}
	ip, err := selectOnlyAddress(interfaceAddresses)
	return netip.AddrPortFrom(ip, parsePort(bound.String())).String(), err
}

// selectOnlyAddress returns the only global unicast address among interfaceAddresses, preferring IPv4 to IPv6. It
// fails if there is none, or more than one.
func selectOnlyAddress(interfaceAddresses []net.Addr) (netip.Addr, error) {
	var ips []netip.Addr
	for _, address := range interfaceAddresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			ips = append(ips, prefix.Addr())
		}
	}
	if slices.ContainsFunc(ips, netip.Addr.Is4) {
		ips = slices.DeleteFunc(ips, netip.Addr.Is6)
	}
	if len(ips) != 1 {
		return netip.Addr{}, fmt.Errorf("the node binds every address of this machine, which has %d to advertise %v; give --advertise", len(ips), ips)
	}
	return ips[0], nil
}

func parsePort(address string) uint16 {
	_, port, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	return uint16(number)
}
