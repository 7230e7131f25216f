package planner_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const megabyte = 1 << 20

// setCapacities gives each node a limit of 300 MB and 1,000 MB of spare disk, and each replica that has
// finished joining a size.
func setCapacities(w planner.ClusterState, memoryReplica, durableReplica *peerv1.Capacity_Replica) {
	for name, report := range w.Reports {
		report.Capacity = &peerv1.Capacity{MemoryLimitBytes: 300 * megabyte, SpareDiskBytes: 1000 * megabyte, Replicas: map[string]*peerv1.Capacity_Replica{}}
		for _, g := range w.Layout.StoreGroups() {
			size := durableReplica
			if slices.Contains(w.Layout.MemoryGroups, g) {
				size = memoryReplica
			}
			if r := g.FindReplica(name); r != nil && r.Role != peerv1.Layout_JOINING {
				report.Capacity.Replicas[g.Id] = size
				report.Capacity.LiveMemoryBytes += size.GetMemoryBytes()
			}
		}
	}
}

// planAll takes every step that needs no replica to catch up, and returns the last state.
func (s *simulator) planAll(memoryReplica, durableReplica *peerv1.Capacity_Replica) planner.ClusterState {
	for {
		w := s.buildClusterState()
		setCapacities(w, memoryReplica, durableReplica)
		step := w.PlanNextStep()
		if step == nil {
			return w
		}
		s.applyStep(step)
		s.deliverAll()
	}
}

func countJoining(groups []*peerv1.Layout_Group) (replicaCount int) {
	for _, g := range groups {
		for _, r := range g.Replicas {
			if r.Role == peerv1.Layout_JOINING {
				replicaCount++
			}
		}
	}
	return replicaCount
}

func TestReplacementReplicasRespectNodeCapacity(t *testing.T) {
	for _, test := range []struct {
		name                            string
		memoryBytes, diskBytes          int64
		expectedMemory, expectedDurable int
	}{
		{"all fit", 50 * megabyte, 900 * megabyte, 3, 1},
		{"replicas that are joining count", 80 * megabyte, 0, 2, 1},
		{"none fits", 175 * megabyte, 1100 * megabyte, 0, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSimulator(t, 3, 3)
			s.addNode()
			s.nodes["n01"].up, s.overdue = false, true
			s.deliverAll()
			w := s.planAll(&peerv1.Capacity_Replica{MemoryBytes: test.memoryBytes}, &peerv1.Capacity_Replica{DiskBytes: test.diskBytes})
			require.Equal(t, test.expectedMemory, countJoining(w.Layout.MemoryGroups))
			require.Equal(t, test.expectedDurable, countJoining(w.Layout.DurableGroups))
			require.Equal(t, test.expectedMemory < 3, slices.ContainsFunc(w.Layout.MemoryGroups, w.LacksCapacity))
			if warnings := w.BuildStatus(nil).Warnings; test.expectedMemory == 0 {
				require.Contains(t, warnings[0], "memory-0 needs another replica, which takes 184 MB of memory and 0 B of disk, and no node can spare that (n04 has 179 MB and 1.0 GB)")
			}
		})
	}
}

func TestMissingReplicaMayPassTheCeilingButNotTheCriticalLevel(t *testing.T) {
	for memoryBytes, expectedCount := range map[int64]int{65 * megabyte: 3, 75 * megabyte: 2} {
		s := newSimulator(t, 2, 3)
		s.addNode()
		s.deliverAll()
		w := s.planAll(&peerv1.Capacity_Replica{MemoryBytes: memoryBytes}, nil)
		require.Equal(t, expectedCount, countJoining(w.Layout.MemoryGroups), memoryBytes)
	}
}

func TestDrainCopiesLargeReplicasOneAtATime(t *testing.T) {
	for memoryBytes, expectedCount := range map[int64]int{megabyte: 3, 50 * megabyte: 1} {
		s := newSimulator(t, 3, 3)
		s.addNode()
		s.layout.FindMember("n01").Intent = peerv1.Layout_DRAIN
		s.deliverAll()
		w := s.planAll(&peerv1.Capacity_Replica{MemoryBytes: memoryBytes}, nil)
		require.Equal(t, expectedCount, countJoining(w.Layout.MemoryGroups), memoryBytes)
	}
}

func TestOnlyACopyWithALeaderDelaysTheNextCopy(t *testing.T) {
	s := newSimulator(t, 3, 3)
	s.addNode()
	s.layout.FindMember("n01").Intent = peerv1.Layout_DRAIN
	s.deliverAll()
	w := s.buildClusterState()
	setCapacities(w, &peerv1.Capacity_Replica{MemoryBytes: 50 * megabyte}, nil)
	// The coordinator takes consecutive steps before any node reports on the previous one.
	planWithoutReports := func() {
		for step := w.PlanNextStep(); step != nil; step = w.PlanNextStep() {
			w.Layout = step.Layout
		}
	}

	planWithoutReports()
	require.Equal(t, 1, countJoining(w.Layout.MemoryGroups))

	copying := w.Layout.MemoryGroups[slices.IndexFunc(w.Layout.MemoryGroups, (*peerv1.Layout_Group).Moving)]
	delete(w.Reports[w.FindLeader(copying)].LeaderTerms, copying.Id)
	planWithoutReports()
	require.Equal(t, 2, countJoining(w.Layout.MemoryGroups))
}
