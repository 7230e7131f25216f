package membership

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/peertls"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func newInitialMember(name string) *peerv1.Member {
	return &peerv1.Member{Name: name, Incarnation: name + "1", Founders: 3, Peer: name + ":1"}
}

func newClusterMember(name, cluster string) *peerv1.Member {
	member := newInitialMember(name)
	member.ClusterId = cluster
	return member
}

func newDiscoveryResult(self *peerv1.Member, others ...*peerv1.Member) DiscoveryResult {
	c := DiscoveryResult{Self: self, Responses: map[string]*peerv1.HandshakeInfo{}}
	for _, member := range others {
		c.Responses[member.Peer] = &peerv1.HandshakeInfo{Member: member}
	}
	return c
}

func TestPlanBootstrapJoinsBootstrapsOrWaits(t *testing.T) {
	a, b, c := newInitialMember("a"), newInitialMember("b"), newInitialMember("c")
	withUnreachable := newDiscoveryResult(a, b, c)
	withUnreachable.Unreachable = []string{"d:1"}
	alias := newDiscoveryResult(a, b)
	alias.Responses["localhost:1"] = &peerv1.HandshakeInfo{Member: b}
	joiner := &peerv1.Member{Name: "0", Incarnation: "01", Peer: "0:1"}
	sameName := &peerv1.Member{Name: "b", Incarnation: "b2", Founders: 3, Peer: "b:2"}
	addUntrusted := func(c DiscoveryResult) DiscoveryResult { c.Untrusted = []string{"d:1"}; return c }
	setJoin := func(c DiscoveryResult, join ...string) DiscoveryResult { c.Join = join; return c }
	twoClusters := newDiscoveryResult(a, newClusterMember("b", "x"), newClusterMember("c", "y"))

	for _, tc := range []struct {
		name      string
		discovery DiscoveryResult
		plan      Plan
		err       string
	}{
		{name: "the lowest name bootstraps", discovery: newDiscoveryResult(a, c, b), plan: Plan{InitialMembers: []*peerv1.Member{a, b, c}}},
		{name: "the others wait", discovery: newDiscoveryResult(b, a, c), plan: Plan{WaitReason: `node "a" is to create the cluster`}},
		{name: "too few", discovery: newDiscoveryResult(a, b), plan: Plan{WaitReason: "1 of 3 founders are missing"}},
		{name: "one node at two addresses", discovery: alias, plan: Plan{WaitReason: "1 of 3 founders are missing"}},
		{name: "an unreachable node may have a cluster", discovery: withUnreachable, plan: Plan{WaitReason: "no response from d:1"}},
		{name: "a cluster exists", discovery: newDiscoveryResult(a, b, newClusterMember("c", "x")), plan: Plan{JoinAddress: "c:1"}},
		{name: "too many", discovery: newDiscoveryResult(a, b, c, newInitialMember("d")), err: "found 4 nodes for a cluster of 3"},
		{name: "one name twice", discovery: newDiscoveryResult(a, b, &peerv1.Member{Name: "a", Incarnation: "a2", Founders: 3}), err: `two nodes are named "a"`},
		{name: "a name twice among the others", discovery: newDiscoveryResult(a, b, sameName), plan: Plan{WaitReason: "two founders have the same name"}},
		{name: "a joiner is no initial member", discovery: newDiscoveryResult(a, b, c, joiner), plan: Plan{InitialMembers: []*peerv1.Member{a, b, c}}},
		{name: "a joiner never bootstraps", discovery: newDiscoveryResult(joiner), plan: Plan{WaitReason: "no node has a cluster yet; to create one, give its first nodes --founders"}},
		{name: "a joiner with the wrong secret", discovery: addUntrusted(newDiscoveryResult(joiner)), err: "another cluster secret"},
		{name: "an initial member waits on a wrong secret", discovery: addUntrusted(newDiscoveryResult(a, b, c)), plan: Plan{WaitReason: "cannot complete a handshake with d:1: " + peertls.ErrOtherSecret.Error()}},
		{name: "a live node has the name", discovery: newDiscoveryResult(sameName, newClusterMember("b", "x")), err: `two nodes are named "b"`},
		{name: "a join address takes precedence", discovery: setJoin(twoClusters, "c:1"), plan: Plan{JoinAddress: "c:1"}},
		{name: "join addresses of two clusters", discovery: setJoin(twoClusters, "b:1", "c:1"), err: "different clusters"},
		{name: "counts differ", discovery: newDiscoveryResult(a, &peerv1.Member{Name: "b", Founders: 2}), err: "the same --founders"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			plan, err := tc.discovery.PlanBootstrap()
			if tc.err != "" {
				require.ErrorContains(t, err, tc.err)
				return
			}
			require.NoError(t, err)
			require.Equal(t, tc.plan, plan)
		})
	}
}

func TestCheckRejoinRejectsOtherClusterAndDuplicateName(t *testing.T) {
	self, otherCluster := newClusterMember("a", "x"), newClusterMember("b", "y")
	check := func(others ...*peerv1.Member) error {
		c := newDiscoveryResult(self, others...)
		c.Join = []string{"b:1", "c:1"}
		return c.CheckRejoin()
	}
	require.ErrorContains(t, check(otherCluster), `another cluster than node "b"`)
	require.NoError(t, check(otherCluster, newClusterMember("c", "x")), "b is the misconfigured node")
	require.NoError(t, check(newClusterMember("d", "y")), "it has only taken over an old address")
	require.NoError(t, check(newInitialMember("b")))
	require.NoError(t, check(newClusterMember("a", "y")))
	require.ErrorContains(t, check(newClusterMember("a", "x")), `two nodes are named "a"`)
}
