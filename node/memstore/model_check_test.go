package memstore

import (
	"bytes"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestHashMapFollowsModel(t *testing.T)   { checkAgainstModel(t, nil, pb.Kind_HASH_MAP) }
func TestSortedMapFollowsModel(t *testing.T) { checkAgainstModel(t, nil, pb.Kind_SORTED_MAP) }
func TestQueueFollowsModel(t *testing.T)     { checkAgainstModel(t, nil, pb.Kind_QUEUE) }

func TestAllowancesFollowModel(t *testing.T) {
	checkAgainstModel(t, func(m *modelChecker, actions map[string]func(*rapid.T)) {
		actions["allowance"] = func(t *rapid.T) { m.checkWrite(t, m.drawAllowanceOp(t)) }
	}, pb.Kind_HASH_MAP, pb.Kind_SORTED_MAP, pb.Kind_QUEUE)
}

func TestWriteIDsFollowModel(t *testing.T) {
	checkAgainstModel(t, func(m *modelChecker, actions map[string]func(*rapid.T)) {
		actions["write"] = func(t *rapid.T) { m.checkWrite(t, m.assignWriteID(t, m.drawWrite(t))) }
		actions["allowance"] = func(t *rapid.T) { m.checkWrite(t, m.assignWriteID(t, m.drawAllowanceOp(t))) }
		actions["delay"] = func(t *rapid.T) { m.assignWriteID(t, m.drawWrite(t)) }
		actions["resend"] = m.resendWrites
		actions["pause"] = func(t *rapid.T) {
			m.advanceTime(m.model.now + drawFrom(t, "pause", 0, 0, 0, retentionMs, 2*retentionMs))
		}
	}, pb.Kind_QUEUE, pb.Kind_SORTED_MAP)
}

// modelChecker checks a store against the model. Its replica is sometimes rebuilt from a snapshot, which is
// written during later writes, and from the entries since. The two must never differ.
type modelChecker struct {
	model          *model
	store, replica *Store
	kinds          []pb.Kind

	snapshot             func() (*bytes.Buffer, error) // Nil unless one is under way.
	writers              sync.WaitGroup
	entriesSinceSnapshot []func(*Store)

	generation uint64
	sequences  [3]uint64
	sent       []*peerv1.Op
}

func checkAgainstModel(t *testing.T, extend func(*modelChecker, map[string]func(*rapid.T)), kinds ...pb.Kind) {
	rapid.Check(t, func(t *rapid.T) {
		m := &modelChecker{model: newModel(t), store: New(), replica: New(), kinds: kinds, generation: 1}
		defer m.writers.Wait()
		m.store.sweepSteps = drawFrom(t, "sweep steps", 1, 2, sweepSteps) // Short sweeps leave backlogs.
		m.replica.sweepSteps = m.store.sweepSteps
		m.advanceTime(startMs)
		for _, where := range []*peerv1.Op{{}, {Scope: pb.Scope_TEST}, {Universe: 1}} {
			m.checkWrite(t, mergeOps(newGrantOp(math.MaxInt64), where))
		}
		actions := map[string]func(*rapid.T){
			"write":    func(t *rapid.T) { m.checkWrite(t, m.drawWrite(t)) },
			"read":     m.checkRead,
			"advance":  func(t *rapid.T) { m.advanceTime(m.model.now + drawFrom[int64](t, "step", 1, 3, 5, 10, -5)) },
			"snapshot": m.snapshotOrRestore,
		}
		if extend != nil {
			extend(m, actions)
		}
		for _, name := range []string{"write", "read"} {
			actions[name] = repeatAction(actions[name])
		}
		t.Repeat(actions)
		for range 2 {
			m.snapshotOrRestore(t)
		}
	})
}

func repeatAction(action func(*rapid.T)) func(*rapid.T) {
	return func(t *rapid.T) {
		for range drawFrom(t, "times", 1, 4, 10) {
			action(t)
		}
	}
}

func (m *modelChecker) advanceTime(now int64) {
	m.model.now, m.model.stamp = max(m.model.now, now), now
	m.store.Advance(now)
	m.replica.Advance(now)
	m.entriesSinceSnapshot = append(m.entriesSinceSnapshot, func(s *Store) { s.Advance(now) })
}

func (m *modelChecker) hasBacklog() bool {
	due := m.store.NextDue()
	return due != 0 && due <= m.model.now
}

// applyFromLog applies an Op whose strings lie in a buffer, and then overwrites that.
func applyFromLog(t require.TestingT, s *Store, op *peerv1.Op) *peerv1.Result {
	entry, err := op.MarshalVT()
	require.NoError(t, err)
	var logged peerv1.Op
	require.NoError(t, logged.UnmarshalVTUnsafe(entry))
	defer clear(entry)
	return s.Apply(&logged)
}

func (m *modelChecker) checkWrite(t *rapid.T, op *peerv1.Op) {
	for {
		backlog := m.hasBacklog()
		actual := applyFromLog(t, m.store, op)
		requireEqualResults(t, actual, m.replica.Apply(op))
		m.entriesSinceSnapshot = append(m.entriesSinceSnapshot, func(s *Store) { s.Replay(op) })
		if actual.Code != peerv1.Code_SWEEPING {
			requireEqualResults(t, m.model.applyWrite(op, actual), actual)
			return
		}
		require.True(t, backlog, "SWEEPING with nothing to sweep")
		m.advanceTime(m.model.now)
	}
}

func (m *modelChecker) resendWrites(t *rapid.T) {
	if len(m.sent) == 0 {
		m.assignWriteID(t, m.drawWrite(t))
	}
	for range drawFrom(t, "times", 1, 4) {
		op := proto.CloneOf(m.sent[len(m.sent)-1-rapid.IntRange(0, len(m.sent)-1).Draw(t, "age")])
		if op.Kind == pb.Kind_QUEUE && drawFrom(t, "abandon", false, true) {
			op.Verb = peerv1.Verb_ABANDON
		}
		m.checkWrite(t, op)
	}
}

func (m *modelChecker) checkRead(t *rapid.T) {
	op, now := m.drawRead(t), m.model.now+drawFrom[int64](t, "ahead", 0, 0, 3, 10)
	actual := m.store.Read(op, now)
	requireEqualResults(t, actual, m.replica.Read(op, now))
	logged, current := m.model.dispatchRead(op, m.model.now), m.model.dispatchRead(op, now)
	if actual.Code != peerv1.Code_SWEEPING {
		requireEqualResults(t, logged, actual)
		requireEqualResults(t, current, actual)
		return
	}
	isJustified := !proto.Equal(logged, current) || m.mayReturnSweeping(op, now)
	require.True(t, isJustified, "SWEEPING for a result that no deadline changes: %v", op)
}

// mayReturnSweeping lists the cases in which the store need not determine that a result stays the same.
func (m *modelChecker) mayReturnSweeping(op *peerv1.Op, now int64) bool {
	switch op.Verb {
	case peerv1.Verb_GET, peerv1.Verb_SCAN, peerv1.Verb_RANGE, peerv1.Verb_PEEK:
		return false
	case peerv1.Verb_STRUCTURES: // The structure after the page may lose some of its items, or all.
		return m.hasBacklog() || len(m.model.listSpaceItems(op, now)) < len(m.model.listSpaceItems(op, m.model.now))
	default: // As many items may become visible as expire.
		revealed := filterItems(m.model.listStructureItems(op, m.model.now), func(i *modelItem) bool {
			return m.model.now < i.HiddenUntilMs && i.HiddenUntilMs <= now
		})
		countsVisible := op.Verb == peerv1.Verb_WAIT_FOR_ITEMS || op.Verb == peerv1.Verb_SIZE && op.ExcludeInvisible
		return m.hasBacklog() || countsVisible && len(revealed) > 0
	}
}

func (m *modelChecker) snapshotOrRestore(t *rapid.T) {
	require.Equal(t, m.store.Hash(), m.replica.Hash())
	require.Equal(t, m.store.NextDue(), m.replica.NextDue())
	require.Equal(t, m.store.Usage(), m.replica.Usage())
	if m.snapshot == nil {
		m.startSnapshot(t)
		return
	}
	encoded, err := m.snapshot()
	require.NoError(t, err)
	require.NoError(t, m.replica.Restore(encoded))
	for _, replay := range m.entriesSinceSnapshot {
		replay(m.replica)
	}
	m.snapshot = nil
	require.Equal(t, m.store.Hash(), m.replica.Hash())
}

// startSnapshot writes one at once, beside the applies, or only when it is asked for, after them.
func (m *modelChecker) startSnapshot(t *rapid.T) {
	snapshot := m.store.Snapshot()
	encode := sync.OnceValues(func() (*bytes.Buffer, error) {
		var buffer bytes.Buffer
		_, err := snapshot.WriteTo(&buffer)
		return &buffer, err
	})
	m.snapshot, m.entriesSinceSnapshot = encode, nil
	if drawFrom(t, "concurrent", false, true) {
		m.writers.Go(func() { _, _ = encode() })
	}
}
