//go:build faults && linux

package fault

import (
	"time"

	"github.com/playshard/playshard/test/faults/hosts"
)

const (
	// longPartitionTime is twice as long as gossip remembers a dead node.
	longPartitionTime = time.Minute
	// A round trip takes up to twice the delay. With maxShortDelay that is a fifth of the heartbeat
	// timeout, so a quorum over the link is stable. With maxLongDelay it exceeds the timeout.
	minShortDelay, maxShortDelay, maxLongDelay = 4 * time.Millisecond, 50 * time.Millisecond, 500 * time.Millisecond

	minLossPercent, maxLossPercent = 2, 30
)

// isolateLeader lasts until after the majority has taken over every group. Clients can still reach the
// old leader, which could then serve stale reads.
func isolateLeader(in *injection) {
	n := in.pickLeader()
	in.Cluster.Logf("isolate %s", n)
	dropTraffic(in, getLinksBetween(n, in.Cluster.GetNodesExcept(n)))
	verifyDropped := in.verify
	in.verify = func() {
		verifyDropped()
		in.WaitForProgress()
	}
}

// injectLongPartition requires that the majority serves every group meanwhile.
func injectLongPartition(in *injection) {
	isolateLeader(in)
	time.Sleep(longPartitionTime)
}

func dropInbound(in *injection) {
	n := in.pickLeader()
	in.Cluster.Logf("drop connections to %s", n)
	dropTraffic(in, getLinksTo(n, in.Cluster.GetNodesExcept(n)))
}

func dropOutbound(in *injection) {
	n := in.pickLeader()
	in.Cluster.Logf("drop connections from %s", n)
	dropTraffic(in, getLinksFrom(n, in.Cluster.GetNodesExcept(n)))
}

// cutLink separates a leader from one node, while both still reach the rest.
func cutLink(in *injection) {
	n := in.pickLeader()
	other := in.pickNodeExcept(n)
	in.Cluster.Logf("drop connections between %s and %s", n, other)
	dropTraffic(in, getLinksBetween(n, []*hosts.Node{other}))
}

func dropTraffic(in *injection, links []hosts.Link) {
	filter := in.Cluster.DropTraffic(links...)
	in.verify = func() { in.Cluster.WaitUntil("a dropped packet", filter.CheckDropped) }
	in.undo = filter.Remove
}

func injectShortDelay(in *injection) { delayPackets(in, minShortDelay, maxShortDelay) }
func injectLongDelay(in *injection)  { delayPackets(in, maxShortDelay, maxLongDelay) }

func delayPackets(in *injection, minDelay, maxDelay time.Duration) {
	n, delay := in.pickLeader(), in.drawDuration(minDelay, maxDelay).Round(time.Millisecond)
	in.Cluster.Logf("delay the packets of %s by up to %s", n, delay)
	checkDelayed := n.SetPacketDelay(delay)
	in.verify = func() { in.Cluster.WaitUntil("a delayed packet", checkDelayed) }
	in.undo = func() { n.SetPacketDelay(0) }
}

func dropPackets(in *injection) {
	n, percent := in.pickLeader(), minLossPercent+in.Random.IntN(maxLossPercent-minLossPercent+1)
	in.Cluster.Logf("drop %d%% of the packets of %s", percent, n)
	checkDropped := n.SetPacketLoss(percent)
	in.verify = func() { in.Cluster.WaitUntil("a dropped packet", checkDropped) }
	in.undo = func() { n.SetPacketLoss(0) }
}

func getLinksBetween(n *hosts.Node, others []*hosts.Node) []hosts.Link {
	return append(getLinksTo(n, others), getLinksFrom(n, others)...)
}

func getLinksTo(n *hosts.Node, others []*hosts.Node) (links []hosts.Link) {
	for _, other := range others {
		links = append(links, hosts.Link{From: other, To: n})
	}
	return links
}

func getLinksFrom(n *hosts.Node, others []*hosts.Node) (links []hosts.Link) {
	for _, other := range others {
		links = append(links, hosts.Link{From: n, To: other})
	}
	return links
}
