package coordinator

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/cluster/mover"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// unresponsiveRunner is a leader that accepts each Op and never responds.
type unresponsiveRunner struct{}

func (unresponsiveRunner) Run(ctx context.Context, _ *peerv1.Op) *peerv1.Result {
	<-ctx.Done()
	return &peerv1.Result{Code: peerv1.Code_INTERRUPTED}
}

// A step without a timeout deadlocks, which fails synctest.Test.
func TestEveryMoveStepTimesOutOnUnresponsiveLeader(t *testing.T) {
	for step, name := range peerv1.Layout_Move_Step_name {
		synctest.Test(t, func(t *testing.T) {
			publisher := newDirectoryPublisher(state.New(), nil, func() []*peerv1.Member { return nil }, nil, nil)
			defer publisher.close()
			driver := newMoveDriver(&Coordinator{mover: mover.Client{Runner: unresponsiveRunner{}}, publisher: publisher})
			err := driver.runStep(t.Context(), &peerv1.Layout{}, &peerv1.Layout_Move{Step: peerv1.Layout_Move_Step(step)})
			require.ErrorContains(t, err, "INTERRUPTED", name)
		})
	}
}
