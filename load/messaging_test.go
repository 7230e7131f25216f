package load

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/simulator"
)

const broadcastWorkload = `{players: 500, server_size: 10, duration: 1m, calls: [
	{method: messaging.subscribe, structure: news},
	{method: messaging.publish, structure: news, per: server, every: 30s}]}`

// Each of n servers sends 2 messages a minute to n servers, and 2n² <= 40 + 80n holds up to n = 40.
func TestBroadcastBreaksOnTopicLimit(t *testing.T) {
	w := parseWorkload(t, broadcastWorkload)
	outcome, err := simulator.Run(t.Context(), simulator.Config{Design: w.BuildDesign(0)}, nil)
	require.NoError(t, err)
	assert.EqualValues(t, 50, outcome.Sites[0].Accepted)
	assert.EqualValues(t, (40+80*50)/50, outcome.Sites[1].Accepted)
	assert.EqualValues(t, 20, outcome.Sites[1].Limited)

	limit := requireLimitExceeded(t, simulateWorkload(t, w), "topic messages")
	assert.EqualValues(t, 5000, limit.Demand)
	assert.Contains(t, listRemedyKinds(limit), "lower-rate")
}

func TestSubscriptionsPassTheServersLimit(t *testing.T) {
	w := parseWorkload(t, `{players: 20, server_size: 2, calls: [
		{method: messaging.subscribe, structure: "zone-{shard}", shards: 40, all_shards: true}]}`)
	limit := findLimit(t, simulateWorkload(t, w), "server's subscriptions")
	assert.True(t, limit.Exceeded)
	assert.EqualValues(t, 40, limit.Demand)
	assert.EqualValues(t, 20+8*2, limit.Allowed)
}
