package memstore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/grouptime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// beginEntryAt starts an entry elapsedMs after the epoch, with a cluster time that is offsetMs from the true time.
func (f fixture) beginEntryAt(elapsedMs, offsetMs int64) {
	f.BeginEntry(grouptime.Stamp{NowMs: startMs + elapsedMs + offsetMs, Source: 1, MonotonicMs: elapsedMs})
}

func TestDeadlinesAreInClusterTimeAfterAStepBack(t *testing.T) {
	forEachKind(t, func(f fixture, kind pb.Kind) {
		f.beginEntryAt(0, 0)
		f.mustRunOp(newPutOp(kind, "old", "1", 10*second))
		f.beginEntryAt(4*second, -hour)
		f = f.cloneViaSnapshot()
		expectedMs := startMs + 10*second - hour

		f.mustRunOp(newOp(kind, peerv1.Verb_WATCH, ""))
		f.TakeFeedEvents()
		require.Equal(f.t, expectedMs, f.mustRunOp(newPutOp(kind, "new", "2", 6*second)).ExpiresAtMs)
		require.Equal(f.t, expectedMs, f.TakeFeedEvents()[0].Change.Item.ExpiresAtMs)
		require.Equal(f.t, expectedMs, f.NextDue())
		items := f.Read(newListOp(kind), expectedMs-1).Items
		for _, item := range f.Snapshot().(Snapshot).Items() {
			items = append(items, item)
		}
		require.Len(f.t, items, 4)
		for _, item := range items {
			require.Equal(f.t, expectedMs, item.ExpiresAtMs)
		}
		require.Equal(f.t, peerv1.Code_SWEEPING, f.Read(newListOp(kind), expectedMs).Code)
		f.beginEntryAt(10*second, -hour)
		require.Empty(f.t, f.Read(newListOp(kind), expectedMs).Items)
	})
}

func TestUnsweptItemsStayExpiredAfterAStepBack(t *testing.T) {
	forEachKind(t, func(f fixture, kind pb.Kind) {
		f.sweepSteps = 1
		for _, key := range []string{"a", "b", "c", "d"} {
			f.mustRunOp(newPutOp(kind, key, "1", second))
		}
		f.beginEntryAt(0, hour)
		f.beginEntryAt(0, 0)
		result := f.Read(newListOp(kind), startMs)
		require.Equal(f.t, peerv1.Code_OK, result.Code)
		require.Empty(f.t, result.Items)
	})
}

func TestRetiredClientsSurviveASnapshotAndAreBounded(t *testing.T) {
	f := newFixture(t)
	write := func(client, sequence uint64) *peerv1.Op {
		return mergeOps(newPutOp(pb.Kind_HASH_MAP, "k", "1", second), &peerv1.Op{Client: client, Sequence: sequence, FirstAttemptMs: startMs})
	}
	f.beginEntryAt(0, 0)
	const lastClient = dedup.MaxRetired + 1
	for client := uint64(1); client <= lastClient; client++ {
		f.mustRunOp(write(client, 1))
	}
	for f.NextDue() != 0 {
		f.beginEntryAt(hour, 0)
	}
	f.beginEntryAt(hour, -hour)
	restored := f.cloneViaSnapshot()
	require.Equal(t, f.Hash(), restored.Hash())
	restored.requireCode(peerv1.Code_STALE, write(lastClient, 1))
	restored.requireCode(peerv1.Code_OK, write(lastClient, 2))
	_, found := restored.sessions.FindRetired(dedup.ID{Client: 1})
	require.False(t, found)
}
