package clustertest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// WaitHealthy waits until the running nodes are ready and have the same directory, and each group
// has a leader: its preferred one, unless that is stopped.
func (c *Cluster) WaitHealthy() {
	c.t.Helper()
	testutil.WaitUntil(c.t, "a healthy cluster", func() error {
		state := c.collectReports()
		if err := state.checkHealthy(); err != nil || len(state.reports) < len(c.Nodes) {
			return err
		}
		return c.checkStatus()
	})
}

// LeaderOf waits until a partition's group has a leader, and returns that node's index.
func (c *Cluster) LeaderOf(partition uint32) int {
	c.t.Helper()
	return c.waitForLeader(func(layout *peerv1.Layout) *peerv1.Layout_Group {
		return layout.StoreGroup(int(layout.PartitionTable()[partition]))
	})
}

// CoordinatorLeader waits until the coordinator has a leader, and returns that node's index.
func (c *Cluster) CoordinatorLeader() int {
	c.t.Helper()
	return c.waitForLeader((*peerv1.Layout).GetCoordinator)
}

func (c *Cluster) waitForLeader(pick func(*peerv1.Layout) *peerv1.Layout_Group) int {
	c.t.Helper()
	var leader string
	testutil.WaitUntil(c.t, "the leader of a group", func() (err error) {
		state := c.collectReports()
		if state.directory == nil {
			return errNoNodes
		}
		leader, err = state.findLeader(pick(state.directory.Layout))
		return err
	})
	return slices.IndexFunc(c.Nodes, func(node Node) bool { return node.Name == leader })
}

// checkStatus fails until the coordinator too sees a healthy, balanced cluster. A group that rejects writes
// passes, because a test may run nodes that are short of memory or disk.
func (c *Cluster) checkStatus() error {
	ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout)
	defer cancel()
	status, err := pb.NewControlClient(c.Conn(0)).GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
	serving := !slices.ContainsFunc(status.GetNodes(), func(n *pb.ClusterStatus_Node) bool { return n.State != "up" }) &&
		!slices.ContainsFunc(status.GetGroups(), func(g *pb.ClusterStatus_Group) bool { return g.Problem != "" })
	rejectsWrites := slices.ContainsFunc(status.GetGroups(), func(g *pb.ClusterStatus_Group) bool { return g.WriteRejection != "" })
	if err == nil && (!status.Healthy && (!serving || !rejectsWrites) || !status.Balanced) {
		return fmt.Errorf("the cluster's status is %v", status)
	}
	return err
}

var errNoNodes = errors.New("no node is running")

// clusterState has the reports of the running nodes.
type clusterState struct {
	reports   map[string]*peerv1.NodeReport
	directory *peerv1.Directory // The latest.
}

func (c *Cluster) collectReports() clusterState {
	v := clusterState{reports: map[string]*peerv1.NodeReport{}}
	for _, s := range c.runners {
		if node := s.running.Load(); node != nil {
			v.reports[s.cfg.Name] = node.Report()
			if directory := node.Directory(); directory.Version > v.directory.GetVersion() {
				v.directory = directory
			}
		}
	}
	return v
}

// findLeader returns the node that leads a group in the latest term.
func (v clusterState) findLeader(group *peerv1.Layout_Group) (string, error) {
	leader, latest := "", uint64(0)
	for name, report := range v.reports {
		if term := report.LeaderTerms[group.Id]; term > latest {
			leader, latest = name, term
		}
	}
	if leader == "" {
		return "", fmt.Errorf("group %s has no leader", group.Id)
	}
	return leader, nil
}

func (v clusterState) checkHealthy() error {
	if v.directory == nil {
		return errNoNodes
	}
	layout := v.directory.Layout
	for _, group := range layout.Groups() {
		leader, err := v.findLeader(group)
		if err != nil {
			return err
		}
		if leader != group.PreferredLeader && v.reports[group.PreferredLeader] != nil {
			return fmt.Errorf("group %s is led by %s, not %s", group.Id, leader, group.PreferredLeader)
		}
	}
	for name, report := range v.reports {
		if !report.Ready || report.DirectoryVersion != v.directory.Version {
			return fmt.Errorf("node %s is behind: %v", name, report)
		}
	}
	return nil
}
