package admin

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// RegisterPeer adds the Audit service. It checks no API key, and so belongs on the peer port alone.
func RegisterPeer(server grpc.ServiceRegistrar, host *replica.Host) {
	peerv1.RegisterAuditServer(server, auditor{host: host})
}

type auditor struct {
	peerv1.UnimplementedAuditServer
	host *replica.Host
}

func (a auditor) findReplica(group string) (*replica.Replica, error) {
	if r := a.host.Replica(group); r != nil {
		return r, nil
	}
	return nil, pb.Unavailablef("it is not running")
}

func (a auditor) AppendMarker(_ context.Context, mark *peerv1.GroupMarker) (*peerv1.Ack, error) {
	r, err := a.findReplica(mark.Group)
	if err != nil {
		return nil, err
	}
	if _, err := r.ProposeMarker(mark.Token).Wait(); err != nil {
		return nil, pb.Unavailablef("%v", err)
	}
	return &peerv1.Ack{}, nil
}

// captureAtMark calls watching, and then waits for the replica to reach the mark.
func (a auditor) captureAtMark(ctx context.Context, mark *peerv1.GroupMarker, watching func() error) (none replica.Capture, _ error) {
	r, err := a.findReplica(mark.Group)
	if err != nil {
		return none, err
	}
	captured, stop := r.CaptureAtMarker(mark.Token)
	defer stop()
	if err := watching(); err != nil {
		return none, err
	}
	select {
	case capture := <-captured:
		return capture, nil
	case <-time.After(2 * retryTimeout):
		return none, pb.Unavailablef("it has not caught up")
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// summarizeCapture returns the contents of capture, and their summary without the hash.
func summarizeCapture(capture replica.Capture) (contents, *peerv1.ReplicaSummary, error) {
	captured := newContents(capture)
	summary, err := captured.summarize()
	if err != nil {
		return nil, nil, err
	}
	summary.Index = capture.Index
	return captured, summary, nil
}

func (a auditor) HashReplica(mark *peerv1.GroupMarker, stream peerv1.Audit_HashReplicaServer) error {
	capture, err := a.captureAtMark(stream.Context(), mark, func() error { return stream.Send(&peerv1.ReplicaSummary{}) })
	if err != nil {
		return err
	}
	defer capture.Close()
	contents, summary, err := summarizeCapture(capture)
	if err != nil {
		return err
	}
	if summary.Hash, err = contents.computeHash(); err != nil {
		return err
	}
	return stream.Send(summary)
}

func (a auditor) Export(mark *peerv1.GroupMarker, stream peerv1.Audit_ExportServer) error {
	pending := &spool{host: a.host, send: func(items *pb.BackupItems) error { return stream.Send(&peerv1.ExportPart{Items: items}) }}
	defer pending.discard()
	if err := a.exportCapture(mark, stream, pending); err != nil {
		return err
	}
	return pending.flush()
}

// exportCapture holds the group's state at the mark until it has been sent or, if it is in memory, spooled.
func (a auditor) exportCapture(mark *peerv1.GroupMarker, stream peerv1.Audit_ExportServer, pending *spool) error {
	capture, err := a.captureAtMark(stream.Context(), mark, func() error {
		_, err := a.AppendMarker(stream.Context(), mark)
		return err
	})
	if err != nil {
		return err
	}
	defer capture.Close()
	contents, summary, err := summarizeCapture(capture)
	if err != nil {
		return err
	}
	if err := stream.Send(&peerv1.ExportPart{Summary: summary}); err != nil {
		return err
	}
	if _, inMemory := contents.(memoryContents); !inMemory {
		return contents.exportItems(pending.send)
	}
	return contents.exportItems(func(part *pb.BackupItems) error {
		if err := stream.Context().Err(); err != nil {
			return err
		}
		return pending.addPart(part)
	})
}
