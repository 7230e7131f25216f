package load

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/load/simulator"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestSimulatedServersFollowMessagingLimitsOfUniverse(t *testing.T) {
	t.Parallel()
	w := parseWorkload(t, `{players: 50, session: none, calls: [{method: messaging.publish, structure: news, every: 10s}]}`)
	r := simulateConfig(t, simulator.Config{Design: w.BuildDesign(0), Effort: testEffort, Overrides: &pb.Limits{
		ServerBasePublishes: new(int64(10)), ServerPublishesPerPlayer: new(int64(1)),
	}})
	limit := requireLimitExceeded(t, r, "server's publishes")
	assert.EqualValues(t, 60, limit.Allowed)
	assert.Positive(t, r.Throttled)
	assert.NotContains(t, listRemedyKinds(limit), "extend", "messaging is not for sale")
}
