package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestReportExpiresOneMinuteAfterClockStepsBack(t *testing.T) {
	for mayStepBack, expectedUsers := range map[bool]int64{true: 0, false: 5} { // Old logs replay as they did.
		r := newFixture(t)
		r.mayStepBack = mayStepBack
		r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
		r.mustApply(&pb.ReportPlayersRequest{Universe: 1, Server: "a", Players: 5})
		r.nowMs -= day.Milliseconds()
		require.True(t, r.IsDue(r.nowMs))
		r.mustApply(nil)
		r.nowMs += ReportTTLMs - 1
		r.mustApply(nil)
		require.EqualValues(t, 5, r.Universe(1).ReportedUsers)
		r.nowMs++
		r.mustApply(nil)
		require.Equal(t, expectedUsers, r.Universe(1).ReportedUsers)
	}
}
