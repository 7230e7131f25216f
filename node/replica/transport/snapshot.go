package transport

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// UnknownSize is the size of a snapshot that is made as it is sent, and stored as it arrives.
const UnknownSize = -1

const (
	chunkBytes = 256 << 10
	// stallTimeouts is how many heartbeat timeouts either side waits for the next chunk to move.
	stallTimeouts = 20
	// restoreBytesPerSecond is the slowest rate at which a follower may fsync and restore a snapshot.
	restoreBytesPerSecond = 1 << 20

	// After each throttleInterval of work, the sender of a throttled snapshot sleeps for throttleFactor times as long
	// as it has worked, up to a tenth of the heartbeat timeout.
	throttleInterval = 2 * time.Millisecond
	throttleFactor   = 3
)

var errStalled = errors.New("timed out waiting for the next snapshot chunk")

// InstallSnapshot implements raft.Transport.
func (e *Endpoint) InstallSnapshot(peer raft.ServerID, _ raft.ServerAddress, args *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	// Waiting for the peer here keeps raft from backing off, as it does for an append.
	probe := e.newAppendRequest(peer, args.Term, &peerv1.RaftAppend{})
	if view, ok := data.(io.Closer); ok && args.Size == UnknownSize {
		if _, err := e.callOnce(probe, 10*e.network.timeout); err != nil {
			// The wait can last for days, and the view pins old data on disk. Raft will open another.
			_ = view.Close()
			reply, err := e.callWithRetry(probe)
			resp.Term = reply.GetTerm()
			return err
		}
	} else if _, err := e.callWithRetry(probe); err != nil {
		return err
	}
	request := e.newRequest(peer, args.Term)
	request.Body = &peerv1.RaftRequest_Snapshot{Snapshot: &peerv1.RaftSnapshot{
		LastIndex:          args.LastLogIndex,
		LastTerm:           args.LastLogTerm,
		Configuration:      args.Configuration,
		ConfigurationIndex: args.ConfigurationIndex,
		SizeBytes:          args.Size,
	}}
	e.updateProgress(peer, args.Term, func(p *Progress) { p.Installing, p.RequiredIndex = true, args.LastLogIndex })
	reply, err := decodeRejection(e.sendSnapshot(request, data))
	e.updateProgress(peer, args.Term, func(p *Progress) {
		p.Installing = false
		if reply.GetSuccess() {
			p.Match, p.LastContact = args.LastLogIndex, time.Now()
		}
	})
	resp.Term, resp.Success = reply.GetTerm(), reply.GetSuccess()
	return err
}

func (e *Endpoint) sendSnapshot(request *peerv1.RaftRequest, data io.Reader) (*peerv1.RaftReply, error) {
	node, _ := SplitID(raft.ServerID(request.To))
	conn, err := e.network.bulkConns.Conn(node)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	stallTimeout := stallTimeouts * e.network.timeout
	stalled := time.AfterFunc(stallTimeout, cancel)
	defer stalled.Stop()
	stream, err := peerv1.NewRaftClient(conn).InstallSnapshot(ctx, grpc.WaitForReady(true))
	if err != nil {
		return nil, err
	}
	resumedAt := time.Now()
	// Send fails once the peer has responded, and CloseAndRecv then returns the reply or the error.
	for chunk := (&peerv1.RaftSnapshotChunk{Request: request}); stream.Send(chunk) == nil; {
		if worked := time.Since(resumedAt); worked >= throttleInterval {
			if e.waitForReplica().MayThrottleSnapshot(raft.ServerID(request.To), request.GetSnapshot().GetLastIndex()) {
				e.sleep(min(throttleFactor*worked, e.network.timeout/10))
			}
			resumedAt = time.Now()
		}
		stalled.Reset(stallTimeout)
		buffer := make([]byte, chunkBytes)
		n, err := io.ReadFull(data, buffer)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
		chunk = &peerv1.RaftSnapshotChunk{Data: buffer[:n]}
	}
	stalled.Reset(stallTimeout + time.Duration(request.GetSnapshot().GetSizeBytes()/restoreBytesPerSecond)*time.Second)
	return stream.CloseAndRecv()
}

func (s service) InstallSnapshot(stream peerv1.Raft_InstallSnapshotServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	e, err := s.network.findEndpoint(first.Request)
	if err != nil {
		return stream.SendAndClose(encodeRejection(nil, err))
	}
	// Raft's main loop reads the snapshot. The pipe unblocks it if the sender stalls or the replica stops.
	data, sink := io.Pipe()
	defer data.Close()
	defer context.AfterFunc(e.ctx, func() { sink.CloseWithError(errClosed) })()
	go func() { sink.CloseWithError(receiveChunks(stream, sink, stallTimeouts*s.network.timeout)) }()
	return stream.SendAndClose(encodeRejection(e.handleSnapshot(stream.Context(), first.Request, data)))
}

// receiveChunks ends with the stream at the latest. It returns io.EOF after the last chunk.
func receiveChunks(stream peerv1.Raft_InstallSnapshotServer, sink *io.PipeWriter, stallTimeout time.Duration) error {
	for {
		stalled := time.AfterFunc(stallTimeout, func() { sink.CloseWithError(errStalled) })
		chunk, err := stream.Recv()
		stalled.Stop()
		if err != nil {
			return err
		}
		if _, err := sink.Write(chunk.Data); err != nil {
			return err
		}
	}
}

func (e *Endpoint) handleSnapshot(ctx context.Context, request *peerv1.RaftRequest, data io.Reader) (reply *peerv1.RaftReply, err error) {
	snapshot := request.GetSnapshot()
	if snapshot == nil {
		return nil, errors.New("the first chunk does not describe a snapshot")
	}
	if snapshot.SizeBytes != UnknownSize {
		return e.installSnapshot(ctx, request, data)
	}
	// Raft requires the size, and does nothing else while it reads. So it gets an empty snapshot, once the
	// real one is in place.
	snapshot.SizeBytes = 0
	receiveErr := e.replica.ReceiveSnapshot(snapshot.LastIndex, data, func() { reply, err = e.installSnapshot(ctx, request, strings.NewReader("")) })
	return reply, errors.Join(receiveErr, err)
}

func (e *Endpoint) installSnapshot(ctx context.Context, request *peerv1.RaftRequest, data io.Reader) (reply *peerv1.RaftReply, err error) {
	snapshot := request.GetSnapshot()
	if err := e.lockRequests(ctx); err != nil {
		return nil, err
	}
	defer e.unlockRequests()
	if e.replica.HasEntry(snapshot.LastIndex, snapshot.LastTerm) {
		// Installing it would discard later entries, which the replica may have acknowledged.
		return e.handleAppend(request, &peerv1.RaftAppend{})
	}
	e.replica.InstallSnapshot(snapshot.LastIndex, func() bool {
		reply, err = e.deliverSnapshot(request, snapshot, data)
		return reply.GetSuccess()
	})
	return reply, err
}

func (e *Endpoint) deliverSnapshot(request *peerv1.RaftRequest, snapshot *peerv1.RaftSnapshot, data io.Reader) (*peerv1.RaftReply, error) {
	resp, err := deliverToRaft[raft.InstallSnapshotResponse](e, &raft.InstallSnapshotRequest{
		RPCHeader:          newRPCHeader(request.From),
		SnapshotVersion:    raft.SnapshotVersionMax,
		Term:               request.Term,
		LastLogIndex:       snapshot.LastIndex,
		LastLogTerm:        snapshot.LastTerm,
		Configuration:      snapshot.Configuration,
		ConfigurationIndex: snapshot.ConfigurationIndex,
		Size:               snapshot.SizeBytes,
	}, data)
	if err != nil {
		return nil, err
	}
	return &peerv1.RaftReply{Term: resp.Term, Success: resp.Success}, nil
}
