//go:build faults && linux

package faults

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/hosts"
	"github.com/playshard/playshard/test/faults/traffic"
)

func TestGroupsServeUnderTheirLastQuotasWithoutTheCoordinator(t *testing.T) {
	t.Parallel()
	const (
		throttledUniverse, unitQuota = 2, 1000
		smallUniverse, byteQuota     = 3, 256 << 10
	)
	c := startCluster(t, newFaultConfig(t, faultBuild, 5))
	createUniverse(t, c, throttledUniverse, &pb.Limits{RequestQuotaUnits: new(int64(unitQuota))})
	createUniverse(t, c, smallUniverse, &pb.Limits{MemoryQuotaBytes: new(int64(byteQuota))})
	targets, groups := pickCoordinatorMajority(t, c)
	placement := c.GetPlacement()
	newMap := func(conn *client.Client, universe int64, group int) *client.SortedMap[string] {
		return client.NewSortedMap[string](conn, traffic.FindName(placement, group, universe, pb.Kind_SORTED_MAP, "m", ""))
	}
	conn := c.Dial(traffic.Universe, 0)
	for _, group := range groups {
		_, err := newMap(conn, traffic.Universe, group).Set(t.Context(), "old", "before")
		require.NoError(t, err)
	}
	throttled := newMap(c.Dial(throttledUniverse, 0), throttledUniverse, groups[0])
	small := newMap(c.Dial(smallUniverse, -1), smallUniverse, groups[0])
	_, err := small.Set(t.Context(), "first", "x")
	require.NoError(t, err)

	c.Logf("kill -9 %v, which leaves memory groups %v a quorum", targets, groups)
	hosts.KillNodes(targets...)
	requireNoCoordinator(t, c.GetNodesExcept(targets...)[0])

	for _, group := range groups {
		requireServes(t, newMap(conn, traffic.Universe, group))
	}
	accepted, err := callUntilRejected(2*unitQuota, func(int) error {
		_, _, err := throttled.Get(t.Context(), "k")
		return err
	})
	require.ErrorIs(t, err, client.ErrTotalRequestsOverLimit)
	require.GreaterOrEqual(t, accepted, unitQuota/5, "a node has an equal share")
	require.LessOrEqual(t, accepted, unitQuota)

	// Growth stops at the group's allowance. Only the coordinator could say that the quota is full.
	kilobyte := strings.Repeat("x", 1<<10)
	accepted, err = callUntilRejected(2*byteQuota>>10, func(i int) error {
		_, err := small.Set(t.Context(), strconv.Itoa(i), kilobyte)
		return err
	})
	require.ErrorIs(t, err, client.ErrInternalError)
	require.Positive(t, accepted)
	require.Less(t, accepted, byteQuota>>10)

	for _, n := range targets {
		n.Start()
	}
	c.WaitUntilHealthy()
	c.RunCommand("check")
}

// pickCoordinatorMajority returns the two of the coordinator's nodes whose loss leaves the most memory
// groups a quorum, and those groups.
func pickCoordinatorMajority(t *testing.T, c *hosts.Cluster) (targets []*hosts.Node, groups []int) {
	status := c.WaitUntilBalanced()
	coordinator := status.Groups[slices.IndexFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool { return g.Id == "coordinator" })]
	for i, a := range coordinator.Replicas {
		b := coordinator.Replicas[(i+1)%len(coordinator.Replicas)]
		var available []int
		for index, group := range getMemoryGroups(status) {
			if !slices.Contains(group.Replicas, a) || !slices.Contains(group.Replicas, b) {
				available = append(available, index)
			}
		}
		if len(available) > len(groups) {
			targets, groups = []*hosts.Node{c.GetNode(a), c.GetNode(b)}, available
		}
	}
	require.NotEmpty(t, groups)
	return targets, groups
}

// requireNoCoordinator returns once the node has stopped looking for the coordinator, by when its leases have expired.
func requireNoCoordinator(t *testing.T, n *hosts.Node) {
	ctx, cancel := context.WithTimeout(t.Context(), hosts.Timeout)
	defer cancel()
	_, err := pb.NewControlClient(n.Conn).CreateUniverse(ctx, &pb.CreateUniverseRequest{Universe: 99})
	require.Error(t, err)
	require.Equal(t, pb.Cause_UNAVAILABLE, pb.ErrorFrom(err).Cause, err)
}

func requireServes(t *testing.T, m *client.SortedMap[string]) {
	old, _, err := m.Get(t.Context(), "old")
	require.NoError(t, err)
	require.Equal(t, "before", old.Value)
	for i := range 100 {
		_, err := m.Set(t.Context(), strconv.Itoa(i), "during")
		require.NoError(t, err)
	}
	size, err := m.Size(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 101, size)
}

// callUntilRejected returns how many calls succeeded, and the failure that ended them.
func callUntilRejected(maxCalls int, call func(i int) error) (int, error) {
	for i := range maxCalls {
		if err := call(i); err != nil {
			return i, err
		}
	}
	return maxCalls, nil
}
