package coordinator

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// purgeCallDuration is how long one PurgeVersions call continues to start further pages.
	purgeCallDuration = time.Second
	// A page token is a purgePosition: 8 bytes of reshapeRevision, 2 of group, and then the cursor.
	tokenHeaderBytes  = 10
	maxPageTokenBytes = 4 << 10
)

// getHistoryBytes returns nil unless every durable group responds.
func (c *controlService) getHistoryBytes(ctx context.Context, universe int64) *int64 {
	op := &peerv1.Op{Verb: peerv1.Verb_DATA_READ, Kind: pb.Kind_DATA_STORE, Data: &peerv1.DataOp{Action: peerv1.DataOp_HISTORY_USAGE}}
	return c.sumGroupBytes(ctx, peerv1.Space{Universe: universe, Scope: state.Storage}, op)
}

func (c *controlService) PurgeVersions(ctx context.Context, req *pb.PurgeVersionsRequest) (*pb.PurgeVersionsResponse, error) {
	if err := checkUniverseID("universe", req.Universe); err != nil {
		return nil, err
	}
	if err := c.commitBarrier(); err != nil {
		return nil, err
	}
	if c.state.Universe(req.Universe) == nil {
		return nil, pb.NoUniverse(req.Universe)
	}
	position, err := parsePurgeToken(req.PageToken)
	if err != nil {
		return nil, err
	}
	c.holds.updateHold(&peerv1.MoveHold{Token: uint64(req.Universe)})
	response := &pb.PurgeVersionsResponse{}
	for startedAt := time.Now(); time.Since(startedAt) < purgeCallDuration && ctx.Err() == nil; {
		layout := c.state.Layout()
		if len(layout.Moves) > 0 {
			concurrency.Sleep(ctx, movePollInterval)
			continue
		}
		if position.reshapeRevision != layout.ReshapeRevision { // A partition may have moved to a group that is done.
			position = purgePosition{reshapeRevision: layout.ReshapeRevision}
		}
		if position.group >= len(layout.DurableGroups) {
			c.holds.updateHold(&peerv1.MoveHold{Token: uint64(req.Universe), Release: true})
			return response, nil
		}
		result, err := c.purgePage(ctx, req, layout, position)
		if err != nil {
			return nil, err
		}
		response.PurgedVersions += result.Size
		response.PurgedBytes += result.Bytes
		if position.cursor = result.Data.GetLast(); len(position.cursor) == 0 {
			position.group++
		}
	}
	response.NextPageToken = position.encodeToken()
	return response, nil
}

// purgePosition is how far a purge has come. It is valid while the layout has the same ReshapeRevision.
type purgePosition struct {
	reshapeRevision uint64
	group           int // Among the durable groups.
	cursor          []byte
}

func (p purgePosition) encodeToken() []byte {
	return append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, p.reshapeRevision), uint16(p.group)), p.cursor...)
}

func parsePurgeToken(token []byte) (position purgePosition, err error) {
	if len(token) == 0 {
		return position, nil
	}
	if len(token) < tokenHeaderBytes || len(token) > maxPageTokenBytes {
		return position, pb.Invalidf("page_token is not the next_page_token of a PurgeVersions call")
	}
	return purgePosition{binary.BigEndian.Uint64(token), int(binary.BigEndian.Uint16(token[8:])), token[tokenHeaderBytes:]}, nil
}

func (c *controlService) purgePage(ctx context.Context, req *pb.PurgeVersionsRequest, layout *peerv1.Layout, position purgePosition) (*peerv1.Result, error) {
	scope, index := state.ConvertToLayoutIndex(layout, state.Storage, position.group)
	result := c.cfg.Groups.Run(ctx, &peerv1.Op{
		Verb: peerv1.Verb_DATA_WRITE, Universe: req.Universe, Scope: scope, Kind: pb.Kind_DATA_STORE,
		Group: new(uint32(index)), Billing: peerv1.Op_FREE,
		Data: &peerv1.DataOp{Action: peerv1.DataOp_PURGE_VERSIONS, After: position.cursor, Max: req.ReplacedBeforeMs},
	})
	if result.Code != peerv1.Code_OK {
		return nil, pb.Unavailablef("group %s did not finish purging versions, and the call can be repeated: %s",
			layout.StoreGroup(index).Id, result.Error.GetMessage())
	}
	return result, nil
}
