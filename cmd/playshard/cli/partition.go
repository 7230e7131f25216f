package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newPartitionCommand() *cobra.Command {
	return newCommandGroup("partition", "Move a partition to another group", newPartitionMoveCommand())
}

func newPartitionMoveCommand() *cobra.Command {
	return newControlCommand("move PARTITION GROUP", "Move a partition to a group, and wait until the move has ended", func(ctx context.Context, a *controlCall) error {
		number, err := strconv.ParseUint(a.args[0], 10, 32)
		if err != nil {
			return pb.Invalidf("PARTITION is %.64q, and must be a partition's number; see `playshard status`", a.args[0])
		}
		partition, group := uint32(number), a.args[1]
		if _, err := a.control.MovePartition(ctx, &pb.MovePartitionRequest{Partition: partition, Group: group}); err != nil {
			return err
		}
		if err := a.waitForMove(ctx, partition, group); err != nil {
			return err
		}
		return a.printLine(object{"partition": partition, "group": group}, "Partition %d is in %s.", partition, group)
	})
}

// waitForMove waits until partition is no longer on its way to group, and fails unless it has arrived.
func (a *controlCall) waitForMove(ctx context.Context, partition uint32, group string) error {
	return a.waitForStatus(ctx, func(status *pb.ClusterStatus) (bool, error) {
		if slices.ContainsFunc(status.Moves, func(m *pb.ClusterStatus_Move) bool { return m.Partition == partition && m.Target == group }) {
			return false, nil
		}
		for _, g := range status.Groups {
			if slices.Contains(g.Partitions, partition) && g.Id != group {
				return false, fmt.Errorf("partition %d is in %s: the move was rolled back, or the balancer has moved it again; see the log of the coordinator's leader", partition, g.Id)
			}
		}
		return true, nil
	})
}

func newBalancerCommand() *cobra.Command {
	return newCommandGroup("balancer", "Pause and resume the automatic moves of partitions",
		newSetBalancerCommand("pause", "Stop adding and retiring groups, and start no more automatic moves", true, "The balancer is paused. The moves in progress will finish."),
		newSetBalancerCommand("resume", "Let the balancer run again, and balance the partitions now", false, "The balancer is running."))
}

func newSetBalancerCommand(use, summary string, isPaused bool, confirmation string) *cobra.Command {
	return newControlCommand(use, summary, func(ctx context.Context, a *controlCall) error {
		if _, err := a.control.SetBalancer(ctx, &pb.SetBalancerRequest{Paused: isPaused}); err != nil {
			return err
		}
		return a.printLine(object{"balancerPaused": isPaused}, "%s", confirmation)
	})
}

func buildMoveTable(moves []*pb.ClusterStatus_Move) [][]string {
	rows := [][]string{{"MOVING", "FROM", "TO", "STEP", "COPIED", "STARTED"}}
	for _, move := range moves {
		copied := humanize.Bytes(uint64(move.CopiedBytes)) + " of " + humanize.Bytes(uint64(move.Bytes))
		rows = append(rows, []string{fmt.Sprint(move.Partition), move.Source, move.Target, move.Step, copied, formatTime(move.StartedAtMs)})
	}
	return rows
}
