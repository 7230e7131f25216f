package memstore

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newWatchOp(kind pb.Kind, key string, id uint64) *peerv1.Op {
	return mergeOps(newOp(kind, peerv1.Verb_WATCH, key), &peerv1.Op{Feed: &peerv1.Feed{Id: id}})
}

// takeChanges returns the changes since it was last called, as "feed.number TYPE value".
func (f fixture) takeChanges() (changes []string) {
	for _, n := range f.TakeFeedEvents() {
		if n.Change != nil {
			changes = append(changes, fmt.Sprintf("%d.%d %s %s", n.ID, n.Last, n.Change.Type, n.Change.Item.GetValue()))
		}
	}
	return changes
}

// Whatever is done to a structure, its changes alone give its contents, across snapshots too.
func TestReplayedChangesEqualContents(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		f, kind := newFixture(t), pb.Kind(rapid.IntRange(0, kindCount-1).Draw(r, "kind"))
		f.sweepSteps = 1
		f.mustRunOp(newWatchOp(kind, "", 1))
		key, ttl := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.Int64Range(0, 5)
		mirror, last, readID := map[string]string{}, uint64(0), ""
		follow := func() {
			for _, n := range f.TakeFeedEvents() {
				if n.Change == nil {
					continue
				}
				last++
				require.Equal(r, last, n.Last)
				switch item := n.Change.Item; n.Change.Type {
				case pb.Change_SET:
					mirror[item.Key] = item.Value
				case pb.Change_FLUSHED:
					clear(mirror)
				default:
					require.Equal(r, mirror[item.Key], item.Value)
					require.Equal(r, item.ExpiresAtMs <= f.now, n.Change.Type == pb.Change_EXPIRED)
					delete(mirror, item.Key)
				}
			}
		}
		for i, step := range rapid.SliceOfN(rapid.IntRange(0, 9), 1, 40).Draw(r, "steps") {
			switch {
			case step < 4:
				f.runOp(newPutOp(kind, key.Draw(r, "key"), strconv.Itoa(i), ttl.Draw(r, "ttl")))
			case step < 6:
				f.Advance(f.now + ttl.Draw(r, "wait"))
			case step == 6 && i%4 == 0:
				f.mustRunOp(&peerv1.Op{Verb: peerv1.Verb_FLUSH, Generation: uint64(i + 1)})
			case step == 6:
				f = f.cloneViaSnapshot()
				f.sweepSteps = 1
			case kind != pb.Kind_QUEUE:
				f.runOp(newOp(kind, peerv1.Verb_REMOVE, key.Draw(r, "key")))
			case step == 7:
				f.runOp(newDiscardOp(readID))
			default:
				readID = f.runOp(newTakeOp(2, ttl.Draw(r, "hide"))).Key
			}
			follow()
		}
		for due := f.NextDue(); due != 0 && due <= f.now; due = f.NextDue() {
			f.Advance(f.now)
		}
		follow()
		contents := map[string]string{}
		for _, item := range f.mustRunOp(newListOp(kind)).Items {
			contents[item.Key] = item.Value
		}
		require.Equal(r, contents, mirror)
	})
}

func TestWriteBeforeSweepPublishesExpiryFirst(t *testing.T) {
	f := newFixture(t)
	f.sweepSteps = 0
	f.mustRunOp(newWatchOp(pb.Kind_HASH_MAP, "k", 7))
	f.mustRunOp(newPutOp(pb.Kind_HASH_MAP, "k", "1", second))
	f.mustRunOp(newPutOp(pb.Kind_HASH_MAP, "other", "0", second))
	f.mustRunOp(newPutOp(pb.Kind_SORTED_MAP, "k", "0", second))
	f.Advance(startMs + second)
	f.mustRunOp(newPutOp(pb.Kind_HASH_MAP, "k", "2", second))
	require.Equal(t, []string{"7.1 SET 1", "7.2 EXPIRED 1", "7.3 SET 2"}, f.takeChanges())
}

func TestFeedLastsUntilClosedOrNewEpoch(t *testing.T) {
	for name, end := range map[string]*peerv1.Op{
		"closed":    newOp(pb.Kind_QUEUE, peerv1.Verb_UNWATCH, ""),
		"new epoch": {Verb: peerv1.Verb_BEGIN_EPOCH, Generation: 1},
	} {
		f := newFixture(t)
		f.mustRunOp(newWatchOp(pb.Kind_QUEUE, "", 1))
		f.mustRunOp(newAddOp("1"))
		snapshot, hash := f.Snapshot().(Snapshot), f.Hash()
		f.mustRunOp(newAddOp("2"))
		require.Equal(t, hash, snapshot.Hash(), "a snapshot keeps its numbers")
		requireEqualResults(t, &peerv1.Result{Feed: &peerv1.Feed{Id: 1, Sequence: 2}}, f.cloneViaSnapshot().mustRunOp(newWatchOp(pb.Kind_QUEUE, "", 2)))

		f.TakeFeedEvents()
		f.mustRunOp(end)
		require.True(t, f.TakeFeedEvents()[0].Closed, name)
		requireEqualResults(t, &peerv1.Result{Feed: &peerv1.Feed{Id: 3}}, f.mustRunOp(newWatchOp(pb.Kind_QUEUE, "", 3)))
	}
}

func TestFeedsAreBounded(t *testing.T) {
	f := newFixture(t)
	for i := range MaxFeeds {
		f.mustRunOp(newWatchOp(pb.Kind_HASH_MAP, strconv.Itoa(i), uint64(i)))
	}
	require.EqualValues(t, MaxFeeds, f.runOp(newWatchOp(pb.Kind_HASH_MAP, "more", 0)).Error.GetLimit())
	f.mustRunOp(newWatchOp(pb.Kind_HASH_MAP, "0", 0))
	f.mustRunOp(mergeOps(newWatchOp(pb.Kind_HASH_MAP, "more", 0), &peerv1.Op{Universe: 2}))
}
