package planner

import (
	"slices"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// BuildStatus describes the cluster, given its nodes' last known addresses.
func (w ClusterState) BuildStatus(addresses []*peerv1.Member) *pb.ClusterStatus {
	status := &pb.ClusterStatus{Healthy: true, Balanced: w.IsBalanced(), Losses: w.Layout.Losses}
	status.BalancerPaused, status.Warnings, status.Moves = w.Layout.BalancerPaused, w.listWarnings(), w.DescribeMoves()
	for _, n := range w.Layout.Members {
		status.Nodes = append(status.Nodes, w.buildNodeStatus(n, addresses))
		status.Healthy = status.Healthy && w.Reports[n.Name].GetReady()
	}
	for _, g := range w.Layout.Groups() {
		description := w.buildGroupStatus(g)
		status.Groups = append(status.Groups, description)
		status.Healthy = status.Healthy && description.Problem == "" && description.WriteRejection == ""
	}
	for i, index := range w.Layout.StoreGroupIndexes() {
		status.Groups[1+i].Partitions = w.Layout.ListPartitions(index)
	}
	return status
}

// DescribeMoves describes the moves in progress. CopiedBytes is 0 until a copy is complete.
func (w ClusterState) DescribeMoves() (moves []*pb.ClusterStatus_Move) {
	for _, move := range w.Layout.GetMoves() {
		moves = append(moves, w.describeMove(move))
	}
	return moves
}

func (w ClusterState) describeMove(move *peerv1.Layout_Move) *pb.ClusterStatus_Move {
	description := &pb.ClusterStatus_Move{
		Partition: move.Partition, Source: w.Layout.StoreGroup(int(move.Source)).GetId(), Target: w.Layout.StoreGroup(int(move.Target)).GetId(),
		Step: strings.ToLower(move.Step.String()), StartedAtMs: move.StartedAtMs, Bytes: move.Bytes, Manual: move.Manual,
	}
	if move.Step == peerv1.Layout_Move_FREEZING || move.IsCommitted() {
		description.CopiedBytes = move.Bytes
	}
	return description
}

func (w ClusterState) buildNodeStatus(n *peerv1.Layout_Node, addresses []*peerv1.Member) *pb.ClusterStatus_Node {
	node := &pb.ClusterStatus_Node{Name: n.Name, State: "up", Membership: w.describeMembership(n), Shortage: w.Reports[n.Name].GetResourcePressure()}
	node.ClockOffsetMs = w.Reports[n.Name].GetClockOffsetMs()
	if report := w.Reports[n.Name]; report == nil {
		node.State = "down"
	} else if !report.Ready {
		node.State = "starting"
	}
	if i := slices.IndexFunc(addresses, func(m *peerv1.Member) bool { return m.Name == n.Name }); i >= 0 {
		node.Grpc, node.Http = addresses[i].Grpc, addresses[i].Http
	}
	return node
}

func (w ClusterState) describeMembership(n *peerv1.Layout_Node) string {
	switch {
	case n.Intent == peerv1.Layout_REMOVE:
		return "removing"
	case n.Intent == peerv1.Layout_DRAIN && len(w.ListGroupsOn(n.Name)) > 0:
		return "draining"
	case n.Intent == peerv1.Layout_DRAIN:
		return "drained"
	case n.Dead:
		return "dead"
	}
	return "member"
}

func (w ClusterState) buildGroupStatus(g *peerv1.Layout_Group) *pb.ClusterStatus_Group {
	description := &pb.ClusterStatus_Group{
		Id: g.Id, Leader: w.FindLeader(g), Replicas: slices.Sorted(slices.Values(g.Nodes())), Epoch: uint32(g.Epoch), Problem: w.DescribeProblem(g),
		WriteRejection: w.Reports[w.FindLeader(g)].GetReplicas()[g.Id].GetWriteRejection(),
	}
	for _, node := range description.Replicas {
		if role := g.FindReplica(node).Role; role == peerv1.Layout_JOINING {
			description.Joining = append(description.Joining, node)
		} else if role == peerv1.Layout_LEAVING {
			description.Leaving = append(description.Leaving, node)
		}
	}
	return description
}
