package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/simulator"
)

func formatCall(m *Method) string {
	call := "{every: 100ms, per: game, method: " + m.Name
	if m.hasStructure() {
		call += ", structure: s"
	}
	if m.hasKey() {
		call += `, key: "k{key}", keys: 10`
	}
	return call + "}"
}

// A method that is added to package method is covered here with no edit.
func TestEveryMethodRunsWithoutFailure(t *testing.T) {
	for _, m := range Methods() {
		calls, expectedCount := []string{formatCall(m)}, 10
		if m == Subscribe {
			calls, expectedCount = []string{"{method: messaging.subscribe, structure: s}"}, 1
		}
		if strings.HasSuffix(m.Name, "_store") { // A store must exist to be deleted or restored.
			calls = []string{"{every: 1h, per: game, method: datastore.set, structure: s, key: k}", calls[0]}
		}
		w := parseText(t, fmt.Sprintf("{players: 50, duration: 1s, calls: [%s]}", strings.Join(calls, ", ")))
		outcome, err := simulator.Run(t.Context(), simulator.Config{Design: w.BuildDesign(0)}, nil)
		require.NoError(t, err)
		site := outcome.Sites[len(calls)-1]
		assert.EqualValues(t, expectedCount, site.Accepted+site.Rejected, m.Name)
		assert.Zero(t, site.Failed+site.Limited, "%s: %v", m, outcome.Rejections)
	}
}

func TestBatchesCostAUnitForEachKeyAndAreThrottled(t *testing.T) {
	for _, name := range []string{"hashmap.multi_get", "hashmap.multi_set", "sortedmap.multi_get", "sortedmap.multi_set"} {
		simulate := func(interval, duration string) game.SiteResult {
			w := parseText(t, fmt.Sprintf(`{players: 1, duration: %s, calls: [{method: %s, structure: s, key: "k{key}", keys: 100, count: 10, per: game, every: %s}]}`,
				duration, name, interval))
			outcome, err := simulator.Run(t.Context(), simulator.Config{Design: w.BuildDesign(0)}, nil)
			require.NoError(t, err)
			return outcome.Sites[0]
		}
		assert.Equal(t, game.Counts{Accepted: 10, Units: 100}, simulate("100ms", "1s").Counts, name)
		assert.Positive(t, simulate("10ms", "10s").Limited, "%s: 10,000 units exceed the quota of one player", name)
	}
}

func TestCallsTakeTheHandlesOfEarlierCalls(t *testing.T) {
	w := parseText(t, `{players: 1, duration: 5s, calls: [
		{method: lock.acquire, structure: locks, key: k, every: 1s},
		{method: lock.release, structure: locks, key: k, every: 1s},
		{method: lock.renew, structure: locks, key: k, every: 1s}]}`)
	outcome, err := simulator.Run(t.Context(), simulator.Config{Design: w.BuildDesign(0)}, nil)
	require.NoError(t, err)
	assert.EqualValues(t, 15, outcome.Accepted, "%v", outcome.Rejections)
}
