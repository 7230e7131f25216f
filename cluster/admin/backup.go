package admin

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/grpcapi"
)

const (
	// sendTimeout is how long the groups keep their snapshots for a caller that reads nothing.
	sendTimeout = 2 * time.Minute
	// markAttempts bounds how often a backup starts again because its hold on moves has lapsed.
	markAttempts = 3
)

// groupExport is the stream of a group's state from its leader.
type groupExport struct {
	*peerv1.ReplicaSummary
	group  string
	stream peerv1.Audit_ExportClient
}

// startExport lasts as long as ctx.
func (s *service) startExport(ctx context.Context, group *peerv1.Layout_Group) (e groupExport, err error) {
	e.group = group.Id
	err = s.callLeader(ctx, group, func(leader peerv1.AuditClient) (err error) {
		if e.stream, err = leader.Export(ctx, &peerv1.GroupMarker{Group: group.Id, Token: rand.Uint64()}); err != nil {
			return err
		}
		first, err := e.stream.Recv()
		e.ReplicaSummary = first.GetSummary()
		return err
	})
	return e, err
}

// startExports marks the groups concurrently, because counting a group's items takes time in proportion to its
// data.
func (s *service) startExports(ctx context.Context, groups []*peerv1.Layout_Group) ([]groupExport, error) {
	exports := make([]groupExport, len(groups))
	var marks errgroup.Group
	for i, group := range groups {
		marks.Go(func() (err error) {
			exports[i], err = s.startExport(ctx, group)
			return err
		})
	}
	return exports, marks.Wait()
}

func (s *service) fetchCoordinatorState(ctx context.Context) (*peerv1.CoordinatorState, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*retryTimeout)
	defer cancel()
	e, err := s.startExport(ctx, s.getLayout().Coordinator)
	return e.GetCoordinator(), err
}

// markGroups starts the exports of all groups while no partition moves. They last as long as ctx, unless it fails.
func (s *service) markGroups(ctx context.Context) (settings *peerv1.CoordinatorState, exports []groupExport, err error) {
	release, err := s.holdMoves(ctx)
	defer release()
	if err != nil {
		return nil, nil, err
	}
	if settings, err = s.fetchCoordinatorState(ctx); err != nil {
		return nil, nil, err
	}
	exportCtx, cancel := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	if exports, err = s.startExports(exportCtx, settings.Layout.StoreGroups()); err != nil {
		return nil, nil, err
	}
	return settings, exports, s.requireComplete(ctx, settings)
}

// Backup marks every group before it sends anything, so that their snapshots are close together in time.
func (s *service) Backup(_ *pb.BackupRequest, stream pb.Admin_BackupServer) error {
	ctx, cancel, err := grpcapi.AuthorizeAdmin(stream.Context())
	if err != nil {
		return err
	}
	defer cancel()
	settings, exports, err := s.markGroups(ctx)
	for attempt := 1; errors.Is(err, errReshaped) && attempt < markAttempts; attempt++ {
		settings, exports, err = s.markGroups(ctx)
	}
	if err != nil {
		return err
	}
	send := func(part *pb.BackupPart) error {
		defer time.AfterFunc(sendTimeout, cancel).Stop()
		return stream.Send(part)
	}
	if err := send(&pb.BackupPart{Part: &pb.BackupPart_Header{Header: s.buildHeader(settings, exports)}}); err != nil {
		return err
	}
	for _, e := range exports {
		if err := e.forwardParts(settings, send); err != nil {
			return err
		}
	}
	return send(&pb.BackupPart{Part: &pb.BackupPart_End{End: &pb.BackupEnd{}}})
}

func (s *service) buildHeader(settings *peerv1.CoordinatorState, exports []groupExport) *pb.BackupHeader {
	header := &pb.BackupHeader{Id: cryptorand.Text(), TakenAtMs: s.Now().UnixMilli()}
	header.Partitions = uint32(len(settings.Layout.PartitionGroups))
	for _, id := range slices.Sorted(maps.Keys(settings.Universes)) {
		header.Universes = append(header.Universes, settings.Universes[id].Universe)
	}
	for _, stored := range settings.Keys {
		header.Keys = append(header.Keys, &pb.BackupHeader_Key{Key: stored.Key, SecretSha256: stored.SecretSha256})
	}
	for _, e := range exports {
		header.LastVersion = max(header.LastVersion, e.LastVersion)
		for _, space := range e.Spaces {
			if settings.Universes[space.Universe] != nil {
				header.Items += space.Items
			}
		}
	}
	return header
}

// forwardParts leaves out the universes that are being erased, or are newer than the header.
func (e groupExport) forwardParts(settings *peerv1.CoordinatorState, send func(*pb.BackupPart) error) error {
	for {
		part, err := e.stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return pb.Unavailablef("the node that was sending %s was lost: %s", e.group, pb.ErrorFrom(err).Message)
		}
		runs := slices.DeleteFunc(part.Items.GetRuns(), func(run *pb.BackupItems_Run) bool { return settings.Universes[run.Universe] == nil })
		data := slices.DeleteFunc(part.Items.GetData(), func(record *pb.DataRecord) bool { return settings.Universes[record.Universe] == nil })
		if len(runs)+len(data) == 0 {
			continue
		}
		if err := send(&pb.BackupPart{Part: &pb.BackupPart_Items{Items: &pb.BackupItems{Runs: runs, Data: data}}}); err != nil {
			return err
		}
	}
}
