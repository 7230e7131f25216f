//go:build faults && linux

package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/hosts"
)

const (
	// maxBreakpointTime is how long a move may wait at a breakpoint before the kill, so that calls arrive in that state.
	maxBreakpointTime = 200 * time.Millisecond
	// minWritesBeforeRelease applies to each series. It is a count because a busy machine makes few calls in a fixed time.
	minWritesBeforeRelease = 10
)

// moveStep is a step that status reports, and the points of variant.MoveBreakpoints that lie within it.
type moveStep struct {
	name   string
	points []string
}

var moveSteps = []moveStep{
	{"copying", []string{"before-BEGIN_IMPORT", "after-BEGIN_IMPORT", "after-BEGIN_EXPORT", "after-IMPORT", "after-COPY"}},
	{"freezing", []string{"before-FREEZE", "after-FREEZE", "after-LAST_IMPORT", "after-FINISH"}},
	{"activating", []string{"before-ACTIVATE", "after-ACTIVATE"}},
	{"releasing", []string{"before-RELEASE", "after-RELEASE"}},
	{"aborting", []string{"before-ABORT", "after-ABORT"}},
}

// MoveKills kills the leader of the source, the target or the coordinator at one step of a move. Each fault for a
// memory partition is followed by the same for a durable one.
var MoveKills = listMoveKills()

// DelayedRelease has the source of a memory move, and then of a durable one, keep its frozen copy until
// every series has had minWritesBeforeRelease writes acknowledged.
var DelayedRelease = Fault{Name: "delayed-release", traits: changesLayout | needsQuorum, inject: delayReleases}

func listMoveKills() (faults []Fault) {
	for _, step := range moveSteps {
		for _, role := range []string{"source", "target", "coordinator"} {
			f := Fault{Name: fmt.Sprintf("move-%s-kill-%s", step.name, role), traits: changesLayout}
			f.inject = func(in *injection) { killDuringMove(in, step, role) }
			faults = append(faults, f, targetDurable(f))
		}
	}
	return faults
}

func killDuringMove(in *injection, step moveStep, role string) {
	defer in.SuspendMoves()()
	partition, point := in.Traffic.GetFollowedPartition(in.groupPrefix != ""), step.points[in.Random.IntN(len(step.points))]
	var n *hosts.Node
	in.runAtBreakpoint(partition, step.name, point, func(status *pb.ClusterStatus, move *pb.ClusterStatus_Move) bool {
		groupID := map[string]string{"source": move.Source, "target": move.Target, "coordinator": "coordinator"}[role]
		leader := status.Groups[slices.IndexFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool { return g.Id == groupID })].Leader
		if leader == "" {
			return false
		}
		n = in.Cluster.GetNode(leader)
		time.Sleep(in.drawDuration(0, maxBreakpointTime))
		n.Kill()
		in.Cluster.Logf("kill -9 %s, which leads %s, %s in the move of partition %d from %s to %s", n, groupID, point, partition, move.Source, move.Target)
		return true
	})
	in.MoveKills[in.Name]++
	if !slices.Contains(in.claimed, n) { // Otherwise the fault that has claimed it starts it.
		in.claimed, in.undo = append(in.claimed, n), n.Start
	}
	in.finish = func() { in.waitUntilMoveEnds(partition, in.Cluster.GetStatus()) }
}

func delayReleases(in *injection) {
	defer in.SuspendMoves()()
	for _, isDurable := range []bool{false, true} {
		partition := in.Traffic.GetFollowedPartition(isDurable)
		in.runAtBreakpoint(partition, "releasing", "before-RELEASE", func(_ *pb.ClusterStatus, move *pb.ClusterStatus_Move) bool {
			in.waitForWrites(minWritesBeforeRelease)
			// A new leader of the coordinator is not at the breakpoint, and releases the copy early.
			return findMove(in.Cluster.GetStatus(), partition).GetStartedAtMs() == move.StartedAtMs
		})
	}
}

// runAtBreakpoint moves a partition until a move of it waits at point, in step, and until action has returned true
// for such a move. An election can abort a move before it gets there.
func (in *injection) runAtBreakpoint(partition uint32, step, point string, action func(*pb.ClusterStatus, *pb.ClusterStatus_Move) bool) {
	breakpoint := in.Cluster.SetBreakpoint(partition, point)
	defer func() { breakpoint.Remove() }()
	if step == "aborting" { // The coordinator loses the response that says that the source is frozen and the copy is complete.
		defer in.Cluster.SetBreakpoint(partition, "fail-FINISH").Remove()
	}
	in.Cluster.WaitUntil("a move to reach "+point, func() error {
		isReached := breakpoint.IsReached()
		status, err := in.Cluster.FetchFullStatus()
		if err != nil {
			return err
		}
		switch move := findMove(status, partition); {
		case isReached && move.GetStep() == step && action(status, move):
			return nil
		case isReached:
			breakpoint.Remove()
			in.waitUntilMoveEnds(partition, status)
			breakpoint = in.Cluster.SetBreakpoint(partition, point)
			return fmt.Errorf("a node reached it while the move was %v", move)
		case len(status.Moves) > 0:
			return fmt.Errorf("the moves are %v", status.Moves)
		}
		if step == "aborting" {
			in.Cluster.SetBreakpoint(partition, "fail-FINISH")
		}
		ctx, cancel := context.WithTimeout(in.T.Context(), hosts.Timeout)
		defer cancel()
		request := &pb.MovePartitionRequest{Partition: partition, Group: pickTarget(in.Random, status, findOwner(status, partition)).Id}
		_, err = pb.NewControlClient(in.pickNodeExcept().Conn).MovePartition(ctx, request)
		return cmp.Or(err, errors.New("the move has just started"))
	})
}

// waitUntilMoveEnds waits for the move that a partition has in status, if it has one.
func (in *injection) waitUntilMoveEnds(partition uint32, status *pb.ClusterStatus) {
	if move := findMove(status, partition); move != nil {
		in.Cluster.WaitUntil("the move to end", func() error {
			if current := findMove(in.Cluster.GetStatus(), partition); current.GetStartedAtMs() == move.StartedAtMs {
				return fmt.Errorf("the move is %v", current)
			}
			return nil
		})
	}
}

func findMove(status *pb.ClusterStatus, partition uint32) *pb.ClusterStatus_Move {
	if index := slices.IndexFunc(status.Moves, func(move *pb.ClusterStatus_Move) bool { return move.Partition == partition }); index >= 0 {
		return status.Moves[index]
	}
	return nil
}
