package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/node/clustertime"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newStatusCommand() *cobra.Command {
	return newControlCommand("status", "Show the cluster's nodes, groups and leaders", func(ctx context.Context, a *controlCall) error {
		status, err := a.control.GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
		if err != nil {
			return err
		}
		nodes := [][]string{{"NODE", "STATE", "MEMBERSHIP", "GRPC", "HTTP"}}
		for _, n := range status.Nodes {
			nodes = append(nodes, []string{n.Name, n.State, n.Membership, cmp.Or(n.Grpc, "-"), cmp.Or(n.Http, "-")})
		}
		groups := [][]string{{"GROUP", "LEADER", "REPLICAS", "PARTITIONS"}}
		for _, g := range status.Groups {
			groups = append(groups, []string{g.Id, cmp.Or(g.Leader, "-"), formatReplicas(g), formatPartitions(g.Partitions)})
		}
		tables := [][][]string{buildHealthLines(status), nodes, groups}
		if len(status.Moves) > 0 {
			tables = append(tables, buildMoveTable(status.Moves))
		}
		if len(status.Losses) > 0 {
			tables = append(tables, buildLossTable(status.Losses))
		}
		return a.printTables(convertMessage(status), tables...)
	})
}

func formatReplicas(g *pb.ClusterStatus_Group) string {
	nodes := slices.Clone(g.Replicas)
	for i, node := range nodes {
		if slices.Contains(g.Joining, node) {
			nodes[i] += "(joining)"
		} else if slices.Contains(g.Leaving, node) {
			nodes[i] += "(leaving)"
		}
	}
	return formatList(nodes, "-")
}

func buildLossTable(losses []*pb.Loss) [][]string {
	rows := [][]string{{"RE-FORMED", "GROUP", "SOURCE", "WHAT MAY BE LOST"}}
	for _, loss := range losses {
		rows = append(rows, []string{formatTime(loss.AtMs), loss.Group, cmp.Or(loss.Source, "-"), loss.Extent})
	}
	return rows
}

func buildHealthLines(status *pb.ClusterStatus) [][]string {
	lines := [][]string{{describeHealth(status)}}
	if restore := status.UnfinishedRestore; restore != nil {
		lines = append(lines, []string{describeUnfinishedRestore(restore)})
	}
	if status.BalancerPaused {
		lines = append(lines, []string{"The balancer is paused, so no partition moves by itself; `playshard balancer resume` starts it."})
	}
	for _, warning := range status.Warnings {
		lines = append(lines, []string{"Warning: " + warning + "."})
	}
	for _, g := range status.Groups {
		if g.Problem != "" {
			lines = append(lines, []string{fmt.Sprintf("Group %s does not serve: %s.", g.Id, g.Problem)})
		}
		if g.WriteRejection != "" {
			lines = append(lines, []string{fmt.Sprintf("Group %s refuses writes: %s.", g.Id, g.WriteRejection)})
		}
	}
	for _, n := range status.Nodes {
		if offset := time.Duration(n.ClockOffsetMs) * time.Millisecond; clustertime.IsSkewed(offset) {
			lines = append(lines, []string{describeClockOffset(n.Name, offset)})
		}
		if n.Shortage != "" {
			lines = append(lines, []string{fmt.Sprintf("Node %s is short of %s, so its groups refuse writes that add data.", n.Name, n.Shortage)})
		}
	}
	return lines
}

func describeClockOffset(node string, offset time.Duration) string {
	direction := "ahead of"
	if offset < 0 {
		direction = "behind"
	}
	return fmt.Sprintf("The clock of node %s is %s %s the cluster time, so the node leads no group.", node, offset.Abs().Round(time.Second), direction)
}

func describeHealth(status *pb.ClusterStatus) string {
	switch {
	case status.UnfinishedRestore != nil:
		return "The cluster is not healthy: a restore is unfinished."
	case !status.Healthy:
		return "The cluster is not healthy: a node is not up, or a group has no leader or refuses writes."
	case !status.Balanced:
		return "The cluster is healthy. Its partitions, replicas and leaders are not yet spread evenly."
	default:
		return "The cluster is healthy."
	}
}
