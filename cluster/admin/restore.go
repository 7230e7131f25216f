package admin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/playshard/playshard/cluster/backup"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/grpcapi"
)

const (
	// devUniverse is the one that `playshard dev` creates.
	devUniverse = 1
	// peakServer reports a universe's peak of players for a moment, so that its quota is what it was.
	peakServer = "restored backup"
	// skippedEpochs is how often a group may be recovered after its backup, and still have issued lower fencing
	// tokens than the restored cluster will. Twice as many would put every version above 2^53.
	skippedEpochs = 16
)

// restoreAttempt is one attempt. The coordinator records it from before the first change until the last, and
// the routers reject calls to its universes meanwhile. Each group also keeps the attempt's number, to
// reject the loads of an earlier one.
//
// Universes have their limits off until the end, because one may hold more than its quota.
type restoreAttempt struct {
	*service
	control pb.ControlClient
	header  *pb.BackupHeader
	attempt uint64
	ids     wire.WriteIDs
	// layout is from after the restore began. No partition moves, and no group is added or retired, until it ends.
	layout *peerv1.Layout
	// keys is the API keys to restore, and skippedAdminKeys the number that were not asked for.
	keys             []*peerv1.StoredKey
	skippedAdminKeys int64
}

func (s *service) Restore(stream pb.Admin_RestoreServer) error {
	ctx, cancel, err := grpcapi.AuthorizeAdmin(stream.Context())
	if err != nil {
		return err
	}
	defer cancel()
	r := &restoreAttempt{service: s, control: pb.NewControlClient(s.Coordinator)}
	var checker backup.Checker
	for progress := (&pb.RestoreProgress{}); !progress.Done; {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return pb.Invalidf("the backup stops before its end")
		}
		if err != nil {
			return err
		}
		if err := checker.Check(part); err != nil {
			return pb.Invalidf("%v", err)
		}
		expired, err := r.applyPart(ctx, part)
		if err != nil {
			return err
		}
		progress = &pb.RestoreProgress{Items: checker.Items, ExpiredItems: progress.ExpiredItems + expired, Done: checker.Ended}
		progress.Keys, progress.SkippedAdminKeys = int64(len(r.keys)), r.skippedAdminKeys
		if err := stream.Send(progress); err != nil {
			return err
		}
	}
	return nil
}

func (r *restoreAttempt) applyPart(ctx context.Context, part *pb.BackupPart) (expired int64, err error) {
	switch part := part.Part.(type) {
	case *pb.BackupPart_Header:
		r.header, r.attempt = part.Header, chooseFirstVersion(part.Header.LastVersion)
		return 0, r.beginRestore(ctx)
	case *pb.BackupPart_Items:
		return r.loadItems(ctx, part.Items)
	default:
		return 0, r.finishRestore(ctx)
	}
}

// chooseFirstVersion returns a version above all that the old cluster issued, even if it ran on after the backup
// and was recovered. The random offset is years of writes into an epoch, and separates the versions of two
// clusters that were restored from one backup.
func chooseFirstVersion(last uint64) uint64 {
	const quarter = 1 << (memstore.EpochShift - 2)
	return (last>>memstore.EpochShift+skippedEpochs)<<memstore.EpochShift + quarter + rand.Uint64N(quarter)
}

func (r *restoreAttempt) beginRestore(ctx context.Context) error {
	if err := r.getLayout().CheckMigrated(); err != nil {
		return err
	}
	release, err := r.holdMoves(ctx)
	defer release()
	if err != nil {
		return err
	}
	// The coordinator's own state, because this node's directory may trail it.
	current, err := r.fetchCoordinatorState(ctx)
	if err != nil {
		return err
	}
	r.selectKeys()
	if err := cmp.Or(r.checkCapacity(current), r.requireNoConflict(ctx, current)); err != nil {
		return err
	}
	record := &peerv1.RestoreRecord{BackupId: r.header.Id, Attempt: r.attempt}
	for _, universe := range r.header.Universes {
		record.Universes = append(record.Universes, universe.Id)
	}
	if err := r.logStep(ctx, &peerv1.RestoreChange{Step: &peerv1.RestoreChange_Begin{Begin: record}}); err != nil {
		return err
	}
	if err := retryStep(ctx, func(ctx context.Context) (err error) {
		r.layout, err = peerv1.NewCoordinatorClient(r.Coordinator).GetLayout(ctx, &peerv1.Ack{})
		return err
	}); err != nil {
		return err
	}
	if err := r.writeToAllGroups(ctx, &peerv1.Op{Verb: peerv1.Verb_BEGIN_RESTORE, Key: r.header.Id, Generation: r.attempt}); err != nil {
		return err
	}
	for _, universe := range r.header.Universes {
		if err := r.createEmptyUniverse(ctx, universe); err != nil {
			return err
		}
	}
	return nil
}

// logStep has the coordinator apply one step of this attempt.
func (r *restoreAttempt) logStep(ctx context.Context, change *peerv1.RestoreChange) error {
	change.Attempt = r.attempt
	return retryStep(ctx, func(ctx context.Context) error {
		_, err := peerv1.NewCoordinatorClient(r.Coordinator).ChangeRestore(ctx, change)
		return err
	})
}

func (r *restoreAttempt) createEmptyUniverse(ctx context.Context, u *pb.Universe) error {
	request := &pb.CreateUniverseRequest{
		Universe: u.Id, Users: u.Users, LifetimeUsers: u.LifetimeUsers, LimitsOff: true, Overrides: u.Overrides, Label: u.Label,
	}
	return r.logStep(ctx, &peerv1.RestoreChange{Step: &peerv1.RestoreChange_CreateUniverse{CreateUniverse: request}, Extended: u.Extended})
}

func (r *restoreAttempt) finishRestore(ctx context.Context) error {
	for _, universe := range r.header.Universes {
		if err := retryStep(ctx, func(ctx context.Context) error { return r.restoreQuota(ctx, universe) }); err != nil {
			return err
		}
	}
	if err := r.writeToAllGroups(ctx, &peerv1.Op{Verb: peerv1.Verb_END_RESTORE, Generation: r.attempt}); err != nil {
		return err
	}
	return r.logStep(ctx, &peerv1.RestoreChange{Step: &peerv1.RestoreChange_Finish_{Finish: &peerv1.RestoreChange_Finish{Keys: r.keys}}})
}

func (r *restoreAttempt) restoreQuota(ctx context.Context, u *pb.Universe) error {
	if u.PeakReportedUsers > 0 {
		for _, players := range []int64{u.PeakReportedUsers, 0} {
			if _, err := r.control.ReportPlayers(ctx, &pb.ReportPlayersRequest{Universe: u.Id, Server: peakServer, Players: players}); err != nil {
				return err
			}
		}
	}
	_, err := r.control.UpdateUniverse(ctx, &pb.UpdateUniverseRequest{Universe: u.Id, LimitsOff: &u.LimitsOff})
	return err
}

// retryStep retries an idempotent step after each retryable error, for up to a minute.
func retryStep(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := step(ctx)
		if err == nil || !pb.ErrorFrom(err).Retryable() || !concurrency.Sleep(ctx, retryDelay) {
			return err
		}
	}
}
