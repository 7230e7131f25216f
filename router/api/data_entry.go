package api

import (
	"github.com/playshard/playshard/node/datastore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// initialValueBytes is what a get reserves first. Reserving for the largest value would allow a stream only a few
// concurrent gets.
const initialValueBytes = 64 << 10

func (d *dataCall) getEntry() *pb.Error {
	r := d.request.GetGet()
	d.data.Version, d.data.AtMs = r.Version, r.GetAtMs()
	if d.op.Billing == peerv1.Op_FREE {
		d.fetchEntry(pb.MaxDataValueBytes)
	} else {
		d.fetchEntry(initialValueBytes)
	}
	return nil
}

// fetchEntry reads a value of at most bytes. The leader rejects a larger one with NO_CAPACITY and no charge, and
// it is fetched again with a larger reservation.
func (d *dataCall) fetchEntry(bytes int64) {
	d.op.MaxBytes = bytes
	replyBytes := bytes + itemBytes
	if bytes > initialValueBytes { // It is held packed at the leader, and unpacked here.
		replyBytes += bytes
	}
	d.reserveReplyBytes(replyBytes, func() {
		d.session.sender.Send(d.ctx, &d.op, func(result *peerv1.Result) {
			if result.Code == peerv1.Code_NO_CAPACITY {
				d.fetchEntry(max(result.Bytes, 2*bytes))
			} else {
				d.finishWithEntry(result)
			}
		})
	})
}

func (d *dataCall) setEntry() *pb.Error {
	r, data := d.request.GetSet(), &d.data
	data.PackedValue, data.ValueBytes = datastore.Pack(r.Value), int64(len(r.Value))
	data.UserIds, data.Metadata = r.UserIds, r.Metadata
	data.Version, data.MustExist, data.MustNotExist = r.IfVersion, r.MustExist, r.MustNotExist
	d.addPermissionConditions()
	d.session.sender.Send(d.ctx, &d.op, d.handleWriteResult)
	return nil
}

func (d *dataCall) incrementEntry() *pb.Error {
	r, data := d.request.GetIncrement(), &d.data
	data.Number, data.Clamp, data.UserIds, data.Metadata = r.Delta, r.Clamp, r.UserIds, r.Metadata
	d.addPermissionConditions()
	d.session.sender.Send(d.ctx, &d.op, d.handleWriteResult)
	return nil
}

// handleWriteResult takes the result of a set or an increment.
func (d *dataCall) handleWriteResult(result *peerv1.Result) {
	if result.Code == peerv1.Code_NO_STORE {
		d.service.cfg.Tasks.Go(d.writeIfStoreExists)
	} else if err := d.convertDenial(result.Code); err != nil {
		d.Fail(err)
	} else {
		d.finishWithEntry(result)
	}
}

// writeIfStoreExists is for a key that may not create stores, when the entry's group has none of
// the store's entries. Another group may have.
func (d *dataCall) writeIfStoreExists() {
	switch store, err := d.findStore(false); {
	case err != nil:
		d.Fail(err)
	case store == nil:
		d.Fail(d.convertDenial(peerv1.Code_NO_STORE))
	default:
		d.data.StoreMustExist = false
		d.session.sender.Send(d.ctx, &d.op, d.handleWriteResult)
	}
}

func (d *dataCall) removeEntry() *pb.Error {
	r := d.request.GetRemove()
	d.data.Version, d.data.OmitValue = r.IfVersion, r.OmitValue
	send := func() { d.session.sender.Send(d.ctx, &d.op, d.finishWithEntry) }
	if r.OmitValue {
		send()
	} else {
		d.reserveReplyBytes(pb.MaxDataValueBytes+itemBytes, send)
	}
	return nil
}

func (d *dataCall) removeVersion() *pb.Error {
	d.data.Version = d.request.GetRemoveVersion().Version
	d.session.sender.Send(d.ctx, &d.op, d.finishWithEntry)
	return nil
}

func (d *dataCall) finishWithEntry(result *peerv1.Result) {
	if data := result.Data; len(data.GetPackedValue()) > 0 && data.GetEntry().GetValueBytes() > maxInlineBytes {
		d.service.offloadLargeValue(d.op.Universe, func() { d.unpackEntry(result) })
	} else {
		d.unpackEntry(result)
	}
}

func (d *dataCall) unpackEntry(result *peerv1.Result) {
	found := result.Code == peerv1.Code_OK
	if found {
		if err := datastore.Unpack(result.Data); err != nil {
			damaged := pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "the value of key %q cannot be read: %v", d.op.Key, err)
			damaged.OutcomeUnknown = d.writes
			d.Fail(damaged)
			return
		}
	}
	d.finishDataCall(result, func(data *peerv1.DataResult) *pb.DataReply {
		response := &pb.EntryResponse{}
		if get := d.request.GetGet(); found {
			response.Entry = data.Entry
		} else if get != nil && get.Version == "" && get.AtMs == nil {
			response.TombstoneVersion = data.GetEntry().GetVersion()
		}
		return &pb.DataReply{Response: &pb.DataReply_Entry{Entry: response}}
	})
}

func (d *dataCall) setOrdered() *pb.Error {
	r := d.request.GetOrderedSet()
	d.data.Number, d.data.OrderedVersion, d.data.MustExist = r.Value, r.IfVersion, r.MustExist
	return d.sendOrdered()
}

func (d *dataCall) incrementOrdered() *pb.Error {
	r := d.request.GetOrderedIncrement()
	d.data.Number, d.data.Clamp = r.Delta, r.Clamp
	return d.sendOrdered()
}

func (d *dataCall) removeOrdered() *pb.Error {
	d.data.OrderedVersion = d.request.GetOrderedRemove().IfVersion
	return d.sendOrdered()
}

func (d *dataCall) sendOrdered() *pb.Error {
	d.submitOp(func(data *peerv1.DataResult) *pb.DataReply {
		return &pb.DataReply{Response: &pb.DataReply_Ordered{Ordered: &pb.OrderedResponse{Entry: data.GetOrdered()}}}
	})
	return nil
}

func (d *dataCall) batchGetOrdered() *pb.Error {
	d.data.Keys = d.request.GetOrderedBatchGet().Keys
	d.reserveReplyBytes(int64(len(d.data.Keys))*itemBytes, func() {
		d.submitOp(func(data *peerv1.DataResult) *pb.DataReply { return buildOrderedPage(data.GetOrderedEntries(), "") })
	})
	return nil
}
