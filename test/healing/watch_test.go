package healing

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/test/testutil"
)

// The re-formed group would give the numbers of the lost changes to others.
func TestWatchReportsMissedChangesAfterGroupRecovery(t *testing.T) {
	m := newSimulatedHosts()
	f := startCluster(t, clustertest.Config{Nodes: 1, Node: m.configureNode})
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()
	board := client.NewSortedMap[string](f.dialClient(), "board")
	w, err := board.Watch(ctx)
	require.NoError(t, err)
	set := func(value string) {
		_, err := board.Set(ctx, "k", value)
		require.NoError(t, err)
	}
	receiveChange := func() client.Change[string] {
		change, err := w.Next()
		require.NoError(t, err)
		return change
	}
	m.cutPowerAfter(f, func() {
		set("lost")
		require.Equal(t, "lost", receiveChange().Value)
	})
	f.Restart(0)
	set("unseen")
	require.Equal(t, client.ChangeMissed, receiveChange().Type)
	set("seen")
	require.Equal(t, "seen", receiveChange().Value)
}
