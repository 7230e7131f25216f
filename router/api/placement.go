package api

import (
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// GetPlacement returns what a client needs to send each call to its leader.
func (s *Session) GetPlacement(request *pb.GetPlacementRequest) *pb.Placement {
	table := s.service.cfg.Routes.Table()
	layout := table.Directory.Layout
	placement := &pb.Placement{PartitionGroups: layout.PartitionGroups, NowMs: s.service.NowMs(), ClusterId: layout.ClusterId}
	for _, node := range layout.Nodes {
		placement.Nodes = append(placement.Nodes, &pb.Placement_Node{Name: node, Address: s.service.cfg.Address(node)})
	}
	for _, group := range layout.StoreGroupIndexes() {
		placement.Leaders = append(placement.Leaders, s.service.cfg.Routes.FindLeader(group))
	}
	for _, group := range layout.DurablePartitionGroups {
		placement.DurablePartitionGroups = append(placement.DurablePartitionGroups, uint32(len(layout.MemoryGroups))+group)
	}
	if key, _ := s.getValidKey(table); key != nil && key.CoversUniverse(request.Universe) && table.Universes[request.Universe] != nil {
		u := table.Universes[request.Universe]
		placement.LimitsOff, placement.DataSizes = u.Source.LimitsOff, u.DataSizes
		placement.MessagingLimits = u.Limits.GetServerMessagingLimits()
	}
	return placement
}
