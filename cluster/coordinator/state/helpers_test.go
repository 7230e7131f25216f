package state

import (
	"bytes"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const day = 24 * time.Hour

var live = peerv1.Space{Universe: 1, Scope: pb.Scope_LIVE}

// fixture is an initialized machine with three memory groups, an admin key "root" and a clock.
type fixture struct {
	*Machine
	t     require.TestingT
	index uint64
	nowMs int64
	// These are false for the commands of formats 1 and 2.
	prunesKeys, mayStepBack bool
}

func newFixture(t require.TestingT) *fixture {
	r := &fixture{Machine: New(), t: t, nowMs: 1_800_000_000_000}
	r.mustApply(newInitialDirectory("root"))
	return r
}

func newInitialDirectory(adminID string) *peerv1.Directory {
	return &peerv1.Directory{
		Version: 1,
		Layout:  &peerv1.Layout{MemoryGroups: []*peerv1.Layout_Group{{Id: "memory-0"}, {Id: "memory-1"}, {Id: "memory-2"}}, PartitionGroups: []uint32{0, 1, 2, 2}},
		Keys:    []*peerv1.StoredKey{newKey(adminID, true, 0)},
	}
}

func newKey(id string, admin bool, expiresAtMs int64) *peerv1.StoredKey {
	return &peerv1.StoredKey{Key: &pb.ApiKey{Id: id, Admin: admin, ExpiresAtMs: expiresAtMs}, SecretSha256: []byte(id)}
}

// applyChange applies the command that carries change, or an empty one for nil.
func (r *fixture) applyChange(change any) Outcome {
	command := &peerv1.Command{NowMs: r.nowMs, PrunesKeys: r.prunesKeys, MayStepBack: r.mayStepBack}
	switch change := change.(type) {
	case nil:
	case *peerv1.Directory:
		command.Change = &peerv1.Command_Bootstrap{Bootstrap: change}
	case *pb.CreateUniverseRequest:
		command.Change = &peerv1.Command_CreateUniverse{CreateUniverse: change}
	case *pb.UpdateUniverseRequest:
		command.Change = &peerv1.Command_UpdateUniverse{UpdateUniverse: change}
	case *pb.DeleteUniverseRequest:
		command.Change = &peerv1.Command_DeleteUniverse{DeleteUniverse: change}
	case *pb.ReportPlayersRequest:
		command.Change = &peerv1.Command_ReportPlayers{ReportPlayers: change}
	case *peerv1.StoredKey:
		command.Change = &peerv1.Command_CreateKey{CreateKey: change}
	case *pb.RevokeKeyRequest:
		command.Change = &peerv1.Command_RevokeKey{RevokeKey: change}
	case *pb.FlushRequest:
		command.Change = &peerv1.Command_StartFlush{StartFlush: change}
	case *peerv1.FlushRecord:
		command.Change = &peerv1.Command_FinishFlush{FinishFlush: change}
	case *peerv1.Ledger:
		command.Change = &peerv1.Command_SetLedger{SetLedger: change}
	case *peerv1.Layout:
		command.Change = &peerv1.Command_SetLayout{SetLayout: change}
	case *peerv1.RestoreChange:
		command.Change = &peerv1.Command_ChangeRestore{ChangeRestore: change}
	case *peerv1.RequestReport:
		command.Change = &peerv1.Command_ReportRequests{ReportRequests: change}
	case *peerv1.StorageSample:
		command.Change = &peerv1.Command_SampleStorage{SampleStorage: change}
	case *peerv1.Command_RecoverQuorum:
		command.Change = change
	default:
		panic(fmt.Sprintf("%T is not a change", change))
	}
	entry, err := command.MarshalVT()
	require.NoError(r.t, err)
	r.index++
	return r.Apply(r.index, entry).(Outcome)
}

func (r *fixture) mustApply(change any) Outcome {
	outcome := r.applyChange(change)
	require.Nil(r.t, outcome.Err)
	return outcome
}

// advanceClock moves the clock, and ticks only if the machine asks for it, as the leader does.
func (r *fixture) advanceClock(d time.Duration) {
	if r.nowMs += d.Milliseconds(); r.IsDue(r.nowMs) {
		r.mustApply(nil)
	}
}

func (r *fixture) reportPlayers(server string, players int64) *pb.Universe {
	return r.mustApply(&pb.ReportPlayersRequest{Universe: 1, Server: server, Players: players}).Universe
}

// reloadFromSnapshot replaces the machine with one restored from its snapshot.
func (r *fixture) reloadFromSnapshot() {
	var saved bytes.Buffer
	_, err := r.Snapshot().WriteTo(&saved)
	require.NoError(r.t, err)
	r.Machine = New()
	require.NoError(r.t, r.Restore(&saved))
}
