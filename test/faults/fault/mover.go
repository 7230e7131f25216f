//go:build faults && linux

package fault

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// moveInterval is how often the mover looks for a chance to start a move.
	moveInterval = 250 * time.Millisecond
	// moverCallTimeout limits how long a node that is paused or cut off delays the mover.
	moverCallTimeout = 500 * time.Millisecond
)

// mover is the state of the goroutine that moves partitions in the background.
type mover struct {
	// mu is held while a move is being requested.
	mu           sync.Mutex
	suspendCount int
}

// StartMoves moves partitions that the traffic is using to random groups, one at a time, until the test ends.
func (injector *Injector) StartMoves() {
	random := rand.New(rand.NewPCG(injector.Random.Uint64(), 0))
	var running sync.WaitGroup
	injector.T.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := injector.T.Context(); ctx.Err() == nil; time.Sleep(moveInterval) {
			injector.tryMove(ctx, random)
		}
	})
}

// tryMove also gives the traffic the placement. It ignores errors, since any node may be down.
func (injector *Injector) tryMove(ctx context.Context, random *rand.Rand) {
	ctx, cancel := context.WithTimeout(ctx, moverCallTimeout)
	defer cancel()
	injector.mover.mu.Lock()
	defer injector.mover.mu.Unlock()
	if injector.mover.suspendCount > 0 {
		return
	}
	nodes := injector.Cluster.GetNodes()
	conn := nodes[random.IntN(len(nodes))].Conn
	status, err := pb.NewControlClient(conn).GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
	if err != nil || len(status.Moves) > 0 {
		return
	}
	if placement, err := pb.NewMemoryStoreClient(conn).GetPlacement(ctx, &pb.GetPlacementRequest{}); err == nil && len(placement.DurablePartitionGroups) > 0 {
		injector.Traffic.SetPlacement(placement)
	}
	if request := planMove(random, status, injector.Traffic.PickActivePartition(random)); request != nil {
		_, _ = pb.NewControlClient(conn).MovePartition(ctx, request)
	}
}

// planMove picks another group for a partition. It returns nil if that would leave the source with none.
func planMove(random *rand.Rand, status *pb.ClusterStatus, partition uint32) *pb.MovePartitionRequest {
	source := findOwner(status, partition)
	if len(source.Partitions) == 1 {
		return nil
	}
	return &pb.MovePartitionRequest{Partition: partition, Group: pickTarget(random, status, source).Id}
}

func findOwner(status *pb.ClusterStatus, partition uint32) *pb.ClusterStatus_Group {
	return status.Groups[slices.IndexFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool { return slices.Contains(g.Partitions, partition) })]
}

func pickTarget(random *rand.Rand, status *pb.ClusterStatus, source *pb.ClusterStatus_Group) *pb.ClusterStatus_Group {
	kind, _, _ := strings.Cut(source.Id, "-")
	targets := slices.DeleteFunc(slices.Clone(status.Groups), func(g *pb.ClusterStatus_Group) bool { return g == source || !strings.HasPrefix(g.Id, kind) })
	return targets[random.IntN(len(targets))]
}

// SuspendMoves keeps StartMoves from requesting moves until resume is called. One may still be in progress.
func (injector *Injector) SuspendMoves() (resume func()) {
	addSuspensions := func(count int) {
		injector.mover.mu.Lock()
		defer injector.mover.mu.Unlock()
		injector.mover.suspendCount += count
	}
	addSuspensions(1)
	return func() { addSuspensions(-1) }
}

// WaitUntilBalanced suspends the moves meanwhile, because the balancer would otherwise never finish.
func (injector *Injector) WaitUntilBalanced() {
	injector.T.Helper()
	defer injector.SuspendMoves()()
	injector.Cluster.WaitUntilBalanced()
}
