package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/node/concurrency"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const statusInterval = 250 * time.Millisecond

func newNodeCommand() *cobra.Command {
	return newCommandGroup("node", "List, drain and remove nodes",
		newNodeListCommand(), newNodeDrainCommand(), newNodeUndrainCommand(), newNodeRemoveCommand())
}

func newNodeListCommand() *cobra.Command {
	return newControlCommand("list", "List the nodes, with the groups that each has and leads", func(ctx context.Context, a *controlCall) error {
		status, err := a.control.GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
		if err != nil {
			return err
		}
		nodes, rows := []object{}, [][]string{{"NODE", "STATE", "MEMBERSHIP", "GRPC", "REPLICAS", "LEADS"}}
		for _, n := range status.Nodes {
			node := convertMessage(n)
			replicas, leads := listNodeGroups(status, n.Name)
			node["replicas"], node["leads"] = replicas, leads
			nodes = append(nodes, node)
			rows = append(rows, []string{n.Name, n.State, n.Membership, cmp.Or(n.Grpc, "-"), formatList(replicas, "-"), formatList(leads, "-")})
		}
		return a.printTables(object{"nodes": nodes}, rows)
	})
}

func listNodeGroups(status *pb.ClusterStatus, node string) (replicas, leads []string) {
	replicas, leads = []string{}, []string{}
	for _, g := range status.Groups {
		if slices.Contains(g.Replicas, node) {
			replicas = append(replicas, g.Id)
		}
		if g.Leader == node {
			leads = append(leads, g.Id)
		}
	}
	return replicas, leads
}

func newNodeDrainCommand() *cobra.Command {
	return newControlCommand("drain NODE", "Move a node's replicas to other nodes, and wait until it has none", func(ctx context.Context, a *controlCall) error {
		node := a.args[0]
		if _, err := a.control.DrainNode(ctx, &pb.NodeRequest{Node: node}); err != nil {
			return err
		}
		if err := a.waitForMembership(ctx, node, "draining", "drained"); err != nil {
			return err
		}
		return a.printLine(object{"node": node, "membership": "drained"}, "Node %s is drained. It has no replicas, and still takes calls.", node)
	})
}

func newNodeUndrainCommand() *cobra.Command {
	return newControlCommand("undrain NODE", "Let a node have replicas again", func(ctx context.Context, a *controlCall) error {
		node := a.args[0]
		if _, err := a.control.UndrainNode(ctx, &pb.NodeRequest{Node: node}); err != nil {
			return err
		}
		return a.printLine(object{"node": node, "membership": "member"}, "Node %s will take its share of replicas.", node)
	})
}

func newNodeRemoveCommand() *cobra.Command {
	return newControlCommand("remove NODE", "Drain a node, and take it out of the cluster permanently", func(ctx context.Context, a *controlCall) error {
		node := a.args[0]
		if _, err := a.control.RemoveNode(ctx, &pb.NodeRequest{Node: node}); err != nil {
			return err
		}
		if err := a.waitForMembership(ctx, node, "removing", ""); err != nil {
			return err
		}
		return a.printLine(object{"node": node, "membership": "removed"}, "Node %s is removed. Stop it, if it runs.", node)
	})
}

// waitForMembership waits while the membership of node is transitional, and fails unless it then equals final.
func (a *controlCall) waitForMembership(ctx context.Context, node, transitional, final string) error {
	replicaCount := 0
	return a.waitForStatus(ctx, func(status *pb.ClusterStatus) (bool, error) {
		var membership string
		if i := slices.IndexFunc(status.Nodes, func(n *pb.ClusterStatus_Node) bool { return n.Name == node }); i >= 0 {
			membership = status.Nodes[i].Membership
		}
		if membership != transitional && membership != final {
			return false, fmt.Errorf("node %s is no longer %s: another command has changed that", node, transitional)
		}
		if replicas, _ := listNodeGroups(status, node); len(replicas) != replicaCount && len(replicas) > 0 {
			replicaCount = len(replicas)
			a.printNote("Still on %s: %s", node, formatList(replicas, "-"))
		}
		return membership == final, nil
	})
}

// waitForStatus polls the cluster status until done returns true. It retries while the coordinator has no
// leader, because a node's status may be stale then.
func (a *controlCall) waitForStatus(ctx context.Context, done func(*pb.ClusterStatus) (bool, error)) error {
	for {
		status, err := a.control.GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
		if rejection, ok := errors.AsType[*pb.Error](err); err != nil && (!ok || !rejection.Retryable()) {
			return fmt.Errorf("%w; the change goes on, and `playshard status` shows it", err)
		}
		if err == nil && status.Groups[0].Leader != "" {
			if done, err := done(status); done || err != nil {
				return err
			}
		}
		if !concurrency.Sleep(ctx, statusInterval) {
			return fmt.Errorf("%w; the change goes on, and `playshard status` shows it", ctx.Err())
		}
	}
}
