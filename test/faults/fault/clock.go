//go:build faults && linux

package fault

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/hosts"
	"github.com/playshard/playshard/test/faults/model"
)

const (
	day = 24 * time.Hour

	// maxClusterTimeError is how far one wrong clock may move cluster time, and so any deadline.
	maxClusterTimeError = time.Second
	// maxLeaderClockError is the error beyond which a node must lead no group.
	maxLeaderClockError = 5 * time.Second
	// convergedTimeError is how close every node's cluster time must come to the clocks after a fault.
	convergedTimeError = 25 * time.Millisecond
)

// clockSteps has upper bounds. A step is between half of one and all of it, except for the exact year.
var clockSteps = []time.Duration{4 * time.Second, 20 * time.Second, 5 * time.Minute, 2 * time.Hour, 2 * day, 90 * day, 365 * day}

func (in *injection) drawClockStep() time.Duration {
	index := in.Random.IntN(len(clockSteps))
	if index == len(clockSteps)-1 {
		return clockSteps[index]
	}
	return in.drawDuration(clockSteps[index]/2, clockSteps[index]).Round(time.Millisecond)
}

// stepOneClock steps a leader's wall clock by sign times a random amount, and later back.
func stepOneClock(in *injection, sign time.Duration) {
	n, offset := in.pickLeader(), sign*in.drawClockStep()
	in.Cluster.Logf("step the clock of %s by %s", n, offset)
	in.Traffic.SetClockBound(model.ClockBound{MinOffset: -maxClusterTimeError, MaxOffset: maxClusterTimeError})
	n.SetClockOffset(offset)
	in.verify = func() {
		in.Cluster.WaitUntil("the status to show the clock", func() error { return checkWrongClock(in.Cluster.GetStatus(), n, offset) })
	}
	in.undo = func() { n.SetClockOffset(0) }
	in.finish = func() { waitForClusterTime(in, 0) }
}

// checkWrongClock requires that status has the offset of n, and that n leads nothing if that is large.
func checkWrongClock(status *pb.ClusterStatus, n *hosts.Node, offset time.Duration) error {
	isReported := slices.ContainsFunc(status.Nodes, func(node *pb.ClusterStatus_Node) bool {
		return node.Name == n.Name && (time.Duration(node.ClockOffsetMs)*time.Millisecond-offset).Abs() <= maxClusterTimeError
	})
	isLeader := slices.ContainsFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool { return g.Leader == n.Name })
	if !isReported || isLeader && offset.Abs() > maxLeaderClockError+maxClusterTimeError {
		return fmt.Errorf("the clock of %s is off by %s, and the status is %v", n, offset, status)
	}
	return nil
}

// prepareAllClocks audits the memory stores, because the step or its reversal may expire everything in them.
func prepareAllClocks(in *injection) {
	ctx, cancel := context.WithTimeout(in.T.Context(), hosts.Timeout)
	defer cancel()
	require.NoError(in.T, in.Traffic.AuditMemoryStores(ctx))
}

// stepAllClocks steps every wall clock by sign times a random amount, and later back.
func stepAllClocks(in *injection, sign time.Duration) {
	offset := sign * in.drawClockStep()
	setOffsets := func(offset time.Duration) {
		for _, n := range in.Cluster.GetNodes() {
			n.SetClockOffset(offset)
		}
	}
	startStep := func(step time.Duration) model.ClockBound {
		return model.ClockBound{MinOffset: min(offset, 0), MaxOffset: max(offset, 0), StepForward: max(step, 0), StepBack: max(-step, 0)}
	}
	in.Cluster.Logf("step all clocks by %s", offset)
	in.Traffic.SetClockBound(startStep(offset))
	setOffsets(offset)
	reversal := startStep(-offset)
	if in.isDisrupted {
		// The first step may take effect as late as the second.
		reversal.StepForward, reversal.StepBack = offset.Abs(), offset.Abs()
	} else {
		waitForClusterTime(in, offset)
	}
	in.undo = func() {
		in.Traffic.SetClockBound(reversal)
		setOffsets(0)
	}
	in.finish = func() { waitForClusterTime(in, 0) }
}

// waitForClusterTime waits until every node's cluster time has offset, and then holds the history to that.
func waitForClusterTime(in *injection, offset time.Duration) {
	for _, n := range in.Cluster.GetNodes() {
		in.Cluster.WaitUntil("cluster time", func() error { return n.CheckClusterTime(offset, convergedTimeError) })
	}
	in.WaitForProgress() // Every group's log then has the step.
	in.Traffic.SetClockBound(model.ClockBound{MinOffset: offset, MaxOffset: offset})
}
