package cluster_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/test/testutil"
)

// Only Linux has more than one loopback address without setting up.
func TestJoinResolvesOneHostNameToAllNodes(t *testing.T) {
	t.Parallel()
	var dns fakeDNS
	configs, port := newClusterConfigs(t, 3), testutil.FreePorts(t)
	startOn := func(ips ...string) []*cluster.Node {
		dns.Store("playshard.test", ips)
		for i := range configs {
			configs[i].Addresses = listen.AddressesFrom(ips[i], port)
			configs[i].Join, configs[i].LookupHost = []string{fmt.Sprint("playshard.test:", port+2)}, dns.lookupHost
		}
		return startAll(t, configs[2], configs[0], configs[1])
	}
	nodes := startOn("127.0.0.2", "127.0.0.3", "127.0.0.4")
	stopAll(t, nodes...)
	for _, node := range startOn("127.0.0.3", "127.0.0.5", "127.0.0.2") { // Two take addresses that others had.
		require.Equal(t, nodes[0].Self().ClusterId, node.Self().ClusterId)
	}
}
