// Package state is the coordinator's state machine: universes, player counts, API keys, flushes and the ledgers of
// the memory and storage quotas. It does no I/O and reads no clock.
//
// Commands are validated before they are logged. The machine checks only what depends on its state. The messages
// that it returns are shared, and must not be modified.
package state

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// A snapshot has firstFormat until the cluster has data stores.
	firstFormat    = 1
	snapshotFormat = 2
	never          = math.MaxInt64
)

// Machine is a replica.Machine. Its methods are safe for concurrent use.
type Machine struct {
	mu        sync.Mutex
	s         *peerv1.CoordinatorState
	universes map[int64]*universe // Wraps s.Universes.
	dueMs     int64               // Nothing expires before this.
	directory *peerv1.Directory   // The last one built.
}

// Outcome is the result of a command: an error, or whichever message the command concerns.
type Outcome struct {
	Err      *pb.Error
	Universe *pb.Universe
	Key      *pb.ApiKey
	Flush    *peerv1.FlushRecord
	Ledger   *peerv1.Ledger
	// RevokedKeys has the ids of the keys that ended with a deleted universe.
	RevokedKeys []string
}

// New returns the machine of a cluster that has yet to be initialized.
func New() *Machine {
	m := &Machine{}
	m.loadState(&peerv1.CoordinatorState{Format: firstFormat})
	return m
}

// Apply executes a peerv1.Command and returns its Outcome.
func (m *Machine) Apply(index uint64, entry []byte) any {
	command := &peerv1.Command{}
	if err := command.UnmarshalVT(entry); err != nil {
		panic(fmt.Sprintf("entry %d of the coordinator's log is corrupt: %v", index, err))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if command.MayStepBack && m.isStepBack(command.NowMs) {
		m.stepBack(command.NowMs)
	}
	m.advanceClock(command.NowMs)
	if command.PrunesKeys && !m.s.PrunesKeys {
		m.startPruningKeys()
	}
	if found := command.GetBootstrap(); found != nil && m.s.Layout == nil {
		m.s.Keys, m.s.DirectoryVersion = found.Keys, found.Version
		m.applyLayout(index, found.Layout)
	}
	if recovery := command.GetRecoverQuorum(); recovery != nil {
		m.applyRecovery(index, recovery)
	}
	if m.s.Layout == nil {
		return Outcome{Err: pb.Unavailablef("the cluster is still being initialized")}
	}
	// Generations come from the index, which can go back when the coordinator is recovered.
	return m.executeCommand(peerv1.CombineWithEpoch(m.s.Layout.GetCoordinator().GetEpoch(), index), command)
}

func (m *Machine) executeCommand(index uint64, command *peerv1.Command) Outcome {
	switch change := command.Change.(type) {
	case *peerv1.Command_CreateUniverse:
		return m.createUniverse(index, change.CreateUniverse)
	case *peerv1.Command_UpdateUniverse:
		return m.updateUniverse(change.UpdateUniverse)
	case *peerv1.Command_DeleteUniverse:
		return m.deleteUniverseAndKeys(index, change.DeleteUniverse.Universe)
	case *peerv1.Command_ReportPlayers:
		return m.reportPlayers(change.ReportPlayers)
	case *peerv1.Command_ReportRequests:
		m.applyRequestReport(change.ReportRequests)
	case *peerv1.Command_SampleStorage:
		m.applyStorageSample(change.SampleStorage)
	case *peerv1.Command_CreateKey:
		return m.createKey(change.CreateKey)
	case *peerv1.Command_RevokeKey:
		return m.revokeKey(change.RevokeKey.Id)
	case *peerv1.Command_StartFlush:
		return m.startFlush(index, change.StartFlush)
	case *peerv1.Command_FinishFlush:
		m.finishFlush(change.FinishFlush)
	case *peerv1.Command_SetLedger:
		return m.setLedger(index, change.SetLedger)
	case *peerv1.Command_ChangeRestore:
		return m.changeRestore(index, change.ChangeRestore)
	case *peerv1.Command_SetLayout:
		return m.setLayout(index, change.SetLayout)
	}
	return Outcome{}
}

// advanceClock moves the clock forward to nowMs, and deletes the records that have expired.
func (m *Machine) advanceClock(nowMs int64) {
	m.s.NowMs = max(m.s.NowMs, nowMs)
	if m.s.NowMs < m.dueMs {
		return
	}
	m.dueMs = never
	changed := false
	for _, u := range m.universes {
		if u.dueMs <= m.s.NowMs {
			u.expireRecords(m.s.NowMs)
			changed = u.updateQuotas(proto.CloneOf(u.Universe), m.s.NowMs) || changed
		}
		m.dueMs = min(m.dueMs, u.dueMs)
	}
	if changed {
		m.s.DirectoryVersion++
	}
}

// IsDue reports whether a command with the timestamp nowMs may expire a record, or would set the clock back.
func (m *Machine) IsDue(nowMs int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dueMs <= nowMs || m.isStepBack(nowMs)
}

// Layout returns the placement of the groups, or nil before the initial directory is applied.
func (m *Machine) Layout() *peerv1.Layout {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.s.Layout
}

// Version returns the directory's version without building the directory.
func (m *Machine) Version() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.s.DirectoryVersion
}

// Directory returns what routers need, with the universes in order of id.
func (m *Machine) Directory() *peerv1.Directory {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.directory != nil && m.directory.Version == m.s.DirectoryVersion {
		return m.directory
	}
	m.directory = &peerv1.Directory{Version: m.s.DirectoryVersion, Layout: m.s.Layout, Keys: slices.Clone(m.s.Keys), Deletions: m.listLastDeletions()}
	m.directory.Restore = m.s.Restore
	for _, id := range slices.Sorted(maps.Keys(m.universes)) {
		m.directory.Universes = append(m.directory.Universes, m.universes[id].buildDescription())
	}
	return m.directory
}

// Snapshot copies the state, which is small.
func (m *Machine) Snapshot() io.WriterTo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return snapshot{proto.CloneOf(m.s)}
}

type snapshot struct{ state *peerv1.CoordinatorState }

func (s snapshot) WriteTo(w io.Writer) (int64, error) {
	data, err := s.state.MarshalVT()
	if err != nil {
		return 0, err
	}
	return bytes.NewReader(data).WriteTo(w)
}

// Restore replaces the state with a snapshot's. On an error it changes nothing.
func (m *Machine) Restore(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return fmt.Errorf("read the coordinator's snapshot: %w", err)
	}
	s := &peerv1.CoordinatorState{}
	if err := s.UnmarshalVT(data); err != nil {
		return fmt.Errorf("decode the coordinator's snapshot: %w", err)
	}
	if s.Format < firstFormat || s.Format > snapshotFormat {
		return fmt.Errorf("the coordinator's snapshot has format %d, and this build reads formats up to %d", s.Format, snapshotFormat)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loadState(s)
	return nil
}

func (m *Machine) loadState(s *peerv1.CoordinatorState) {
	if s.Universes == nil {
		s.Universes = map[int64]*peerv1.UniverseRecord{}
	}
	m.s, m.universes, m.dueMs, m.directory = s, map[int64]*universe{}, never, nil
	for id, record := range s.Universes {
		m.universes[id] = newUniverse(record)
		m.dueMs = min(m.dueMs, m.universes[id].dueMs)
	}
}
