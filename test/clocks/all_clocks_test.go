package clocks

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/backup"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestWritesSucceedAfterAllClocksAreCorrected(t *testing.T) {
	t.Parallel()
	for _, nodeCount := range []int{1, 3} {
		t.Run(fmt.Sprint(nodeCount, " nodes"), func(t *testing.T) {
			t.Parallel()
			f := startCluster(t, clustertest.Config{Nodes: nodeCount})
			players := client.NewDataStore[int](f.client, "players")
			minuteItems := f.writeTimedItems(time.Minute)

			f.stepAllClocks(time.Hour)
			minuteItems.requireLive(false)
			for range 5 {
				f.Advance(time.Minute)
				f.requireWritesSucceed()
			}
			fastItems := f.writeTimedItems(10 * time.Second)
			fastVersion, err := players.Set(t.Context(), "ana", 1)
			require.NoError(t, err)

			for i := range f.Nodes {
				f.SetClockOffset(i, 0)
				f.requireWritesSucceed()
			}
			f.waitForClusterTime(0)
			f.requireWritesSucceed()
			minuteItems.requireLive(false)
			f.writeTimedItems(2 * time.Second).requireEndAfter(2 * time.Second)
			fastItems.requireEndAfter(8 * time.Second)
			version, err := players.Set(t.Context(), "ana", 2)
			require.NoError(t, err)
			require.Greater(t, version, fastVersion)

			f.Restart(0)
			f.requireWritesSucceed()
			f.writeTimedItems(2 * time.Second).requireEndAfter(2 * time.Second)
		})
	}
}

func TestCorrectingASlowClockExpiresNothing(t *testing.T) {
	t.Parallel()
	f := startCluster(t, clustertest.Config{Nodes: 1})
	f.Advance(time.Hour) // The true time has now held.
	f.requireWritesSucceed()
	hourItems := f.writeTimedItems(time.Hour)
	f.stepAllClocks(-year)
	slowItems, history := f.writeTimedItems(2*time.Hour), f.writeHistory()
	f.stepAllClocks(0)
	hourItems.requireEndAfter(time.Hour)
	slowItems.requireEndAfter(time.Hour)
	f.requireWritesSucceed()
	history.requireKept(true)
}

func TestPurgeWaitsUntilAStepHasHeldForAnHour(t *testing.T) {
	t.Parallel()
	f := startCluster(t, clustertest.Config{Nodes: 1})
	history := f.writeHistory()
	f.Advance(time.Hour)
	for _, offset := range []time.Duration{year, 0, year} {
		f.stepAllClocks(offset)
		f.requireWritesSucceed()
		f.Advance(time.Hour - time.Millisecond)
		f.requireWritesSucceed()
		history.requireKept(true)
	}
	f.Advance(time.Millisecond)
	history.requireKept(false)
	f.stepAllClocks(0)
	history.requireKept(false)
}

func TestRetriedWriteAppliesOnceAcrossClockSteps(t *testing.T) {
	t.Parallel()
	f := startCluster(t, clustertest.Config{Nodes: 1})
	id := &pb.WriteId{Client: 7, Sequence: 1, FirstAttemptMs: f.Now().UnixMilli()}
	sendCopies := func(expected pb.Cause) {
		t.Helper()
		_, addErr := pb.NewMemoryStoreClient(f.Conn(0)).QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "jobs", Value: "1", WriteId: id})
		_, incrementErr := pb.NewDataStoreClient(f.Conn(0)).Increment(t.Context(),
			&pb.IncrementEntryRequest{Universe: 1, Store: "players", Key: "coins", Delta: 1, WriteId: id})
		for _, err := range []error{addErr, incrementErr} {
			if expected == pb.Cause_NO_CAUSE {
				require.NoError(t, err)
			} else {
				require.Error(t, err)
				require.Equal(t, expected, pb.ErrorFrom(err).Cause)
			}
		}
		f.requireWritesSucceed()
	}
	sendCopies(pb.Cause_NO_CAUSE)
	f.stepAllClocks(day)
	sendCopies(pb.Cause_STALE_WRITE)
	f.stepAllClocks(0)
	sendCopies(pb.Cause_NO_CAUSE)
	f.Advance(10 * time.Minute)
	sendCopies(pb.Cause_STALE_WRITE)
	f.stepAllClocks(-10 * time.Minute) // The copy is timely again, and its result is gone.
	sendCopies(pb.Cause_STALE_WRITE)

	size, err := client.NewQueue[int](f.client, "jobs").Size(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, size)
	coins, _, err := client.NewDataStore[int](f.client, "players").Get(t.Context(), "coins")
	require.NoError(t, err)
	require.Equal(t, 1, coins)
}

// The directories of format 2 are opened a year before they were written, so every stored time is in the future.
func TestUpgradeRecoversFromAStoredTimeInTheFuture(t *testing.T) {
	t.Parallel()
	directory := filepath.Join("..", "testdata", "format-2")
	file, err := os.Open(filepath.Join(directory, "cluster.backup"))
	require.NoError(t, err)
	defer file.Close()
	header, err := backup.Verify(file)
	require.NoError(t, err)
	nodes, err := zip.OpenReader(filepath.Join(directory, "nodes.zip"))
	require.NoError(t, err)
	defer nodes.Close()
	cfg := clustertest.Config{FrozenAt: time.UnixMilli(header.TakenAtMs).Add(-year), HeartbeatTimeout: time.Second}
	c := clustertest.Resume(t, cfg, nodes, "fixture-admin-key")
	for i := range c.Nodes {
		c.Restart(i)
	}
	c.WaitHealthy()
	control := pb.NewControlClient(c.Conn(0))
	_, err = control.UpdateUniverse(t.Context(), &pb.UpdateUniverseRequest{Universe: 1, LimitsOff: new(true)})
	require.NoError(t, err)

	f := newFixture(t, c)
	f.requireWritesSucceed()
	f.writeTimedItems(2 * time.Second).requireEndAfter(2 * time.Second)
	item, found, err := client.NewHashMap[bool](f.client, "bags").GetItem(t.Context(), "last")
	require.NoError(t, err)
	require.True(t, found)
	require.WithinRange(t, item.ExpiresAt, c.Now(), c.Now().Add(45*day))
	_, err = control.CreateKey(t.Context(), &pb.CreateKeyRequest{Key: &pb.ApiKey{Name: "brief", Admin: true, ExpiresAtMs: c.Now().Add(day).UnixMilli()}})
	require.NoError(t, err, "the coordinator's time is no longer in the future")

	history := f.writeHistory()
	f.Advance(30*day - time.Millisecond)
	history.requireKept(true)
	f.Advance(time.Millisecond)
	history.requireKept(false)
}
