package mover

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const maxReplayDelay = 3 * time.Second

var breakpointDir = os.Getenv("FAULTS_BREAKPOINTS")

// runWithBreakpoints runs one Op of a move. The test controls it through files in breakpointDir.
func runWithBreakpoints(ctx context.Context, runner Runner, op *peerv1.Op) *peerv1.Result {
	action := op.Move.GetAction().String()
	if op.Move.GetChunk().GetIsLast() {
		action = "LAST_IMPORT"
	}
	if op.Verb == peerv1.Verb_MOVE && op.Group != nil && rand.IntN(4) == 0 {
		replayLater(runner, op.CloneVT())
	}
	waitAtBreakpoint(fmt.Sprintf("%d-before-%s", op.Partition, action))
	result := runner.Run(ctx, op)
	if result.Code != peerv1.Code_OK {
		return result
	}
	waitAtBreakpoint(fmt.Sprintf("%d-after-%s", op.Partition, action))
	if os.Remove(fmt.Sprintf("%s/%d-fail-%s", breakpointDir, op.Partition, action)) == nil {
		return &peerv1.Result{Code: peerv1.Code_INTERRUPTED}
	}
	return result
}

// waitAtBreakpoint claims the file name, if it exists, and waits until the test removes the claim.
func waitAtBreakpoint(name string) {
	path := breakpointDir + "/" + name
	for err := os.Rename(path, path+".reached"); err == nil; _, err = os.Stat(path + ".reached") {
		time.Sleep(2 * time.Millisecond)
	}
}

// replayLater delivers a second copy of op, as a deposed leader or a slow connection might.
func replayLater(runner Runner, op *peerv1.Op) {
	time.AfterFunc(rand.N(maxReplayDelay), func() {
		ctx, cancel := context.WithTimeout(context.Background(), maxReplayDelay)
		defer cancel()
		runner.Run(ctx, op)
	})
}
