package listen

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSelectOnlyAddressRequiresOneGlobalAddress(t *testing.T) {
	for expected, prefixes := range map[string][]string{
		"10.0.0.5":              {"127.0.0.1/8", "::1/128", "fe80::1/64", "2001:db8::5/64", "10.0.0.5/24"},
		"2001:db8::5":           {"127.0.0.1/8", "2001:db8::5/64"},
		"has 0 to advertise":    {"127.0.0.1/8"},
		"[10.0.0.5 172.17.0.1]": {"10.0.0.5/24", "172.17.0.1/16"},
	} {
		var addresses []net.Addr
		for _, prefix := range prefixes {
			ip, network, err := net.ParseCIDR(prefix)
			require.NoError(t, err)
			addresses = append(addresses, &net.IPNet{IP: ip, Mask: network.Mask})
		}
		if ip, err := selectOnlyAddress(addresses); net.ParseIP(expected) != nil {
			require.Equal(t, expected, ip.String())
		} else {
			require.ErrorContains(t, err, expected)
			require.ErrorContains(t, err, "give --advertise")
		}
	}
}
