package limit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// maxChunkEntries keeps a WindowsChunk under half a megabyte.
	maxChunkEntries = 16 << 10
	// partitionCounter is the counter id of a partition's own window in a WindowsChunk.
	partitionCounter = 0
)

// TransferWindows sends the windows of partitions to the node to, where they replace the existing ones. This node
// keeps its copy, in case the leadership transfer fails. Budgets are not transferred: a node's usage counts until
// it expires from that node's window.
func (l *Limiter) TransferWindows(ctx context.Context, to string, partitions []uint32) error {
	if err := l.sendWindows(ctx, to, partitions); err != nil {
		return fmt.Errorf("transfer request windows to %s: %w", to, err)
	}
	return nil
}

func (l *Limiter) sendWindows(ctx context.Context, to string, partitions []uint32) error {
	if err := l.checkPartitions(partitions); err != nil {
		return err
	}
	conn, err := l.cfg.Peers.Conn(to)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := peerv1.NewLimiterClient(conn).TransferWindows(ctx)
	if err != nil {
		return err
	}
	for chunk := range l.exportChunks(partitions) {
		if stream.Send(chunk) != nil {
			break // CloseAndRecv has the reason.
		}
	}
	_, err = stream.CloseAndRecv()
	return err
}

func (l *Limiter) checkPartitions(partitions []uint32) error {
	for _, index := range partitions {
		if int64(index) >= int64(l.cfg.Partitions) {
			return fmt.Errorf("partition %d is out of range: the cluster has %d partitions", index, l.cfg.Partitions)
		}
	}
	return nil
}

func (l *Limiter) exportChunks(partitions []uint32) iter.Seq[*peerv1.WindowsChunk] {
	return func(yield func(*peerv1.WindowsChunk) bool) {
		if !yield(&peerv1.WindowsChunk{Partitions: partitions}) {
			return
		}
		for s := range l.allSpaces {
			for _, index := range partitions {
				for _, chunk := range s.exportPartition(index) {
					if !yield(chunk) {
						return
					}
				}
			}
		}
	}
}

// exportPartition copies the windows of the partition at index into chunks.
func (s *space) exportPartition(index uint32) (chunks []*peerv1.WindowsChunk) {
	s.lock()
	defer s.mu.Unlock()
	if s.partitions[index] == nil {
		return nil
	}
	var chunk *peerv1.WindowsChunk
	appendEntry := func(counter uint64, e entry) {
		if chunk == nil || len(chunk.Units) == maxChunkEntries {
			chunk = &peerv1.WindowsChunk{Universe: s.id.Universe, Scope: s.id.Scope, Partition: index}
			chunks = append(chunks, chunk)
		}
		chunk.Counters = append(chunk.Counters, counter)
		chunk.AgesNs = append(chunk.AgesNs, int64(s.now-e.at))
		chunk.Units = append(chunk.Units, e.units)
	}
	p := s.getPartition(index)
	p.expireEntries(s.now)
	for i := p.window.entries.head; i != p.window.entries.tail; i++ {
		appendEntry(partitionCounter, *p.window.entries.at(i))
	}
	for i := p.keyed.log.head; i != p.keyed.log.tail; i++ {
		if e := p.keyed.log.at(i); e.units > 0 {
			appendEntry(e.counter, e.entry)
		}
	}
	return chunks
}

// receivedWindows accumulates the chunks of one stream.
type receivedWindows struct {
	partitions []uint32
	windows    map[partitionKey]*receivedPartition
}

type partitionKey struct {
	space     peerv1.Space
	partition uint32
}

// receivedPartition is a partition with the time that its entries' ages are relative to.
type receivedPartition struct {
	partition
	now time.Duration
}

func (p peerService) TransferWindows(stream grpc.ClientStreamingServer[peerv1.WindowsChunk, peerv1.Ack]) error {
	c := receivedWindows{windows: map[partitionKey]*receivedPartition{}}
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			p.limiter.installWindows(c)
			return stream.SendAndClose(&peerv1.Ack{})
		}
		if err != nil {
			return err
		}
		if err := p.limiter.checkChunk(chunk); err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		c.addChunk(chunk, p.limiter.getElapsedTime())
	}
}

func (l *Limiter) checkChunk(chunk *peerv1.WindowsChunk) error {
	if len(chunk.Counters) != len(chunk.Units) || len(chunk.AgesNs) != len(chunk.Units) {
		return fmt.Errorf("counters, ages_ns and units have lengths %d, %d and %d, expected equal lengths", len(chunk.Counters), len(chunk.AgesNs), len(chunk.Units))
	}
	for i, units := range chunk.Units {
		if units <= 0 || chunk.AgesNs[i] < 0 {
			return fmt.Errorf("entry %d has units %d and ages_ns %d, expected units > 0 and ages_ns >= 0", i, units, chunk.AgesNs[i])
		}
	}
	return errors.Join(l.checkPartitions(chunk.Partitions), l.checkPartitions([]uint32{chunk.Partition}))
}

func (c *receivedWindows) addChunk(chunk *peerv1.WindowsChunk, now time.Duration) {
	c.partitions = append(c.partitions, chunk.Partitions...)
	if len(chunk.Units) == 0 {
		return
	}
	key := partitionKey{peerv1.Space{Universe: chunk.Universe, Scope: chunk.Scope}, chunk.Partition}
	p := c.windows[key]
	if p == nil {
		p = &receivedPartition{now: now}
		c.windows[key] = p
	}
	for i, counter := range chunk.Counters {
		at := p.now - time.Duration(chunk.AgesNs[i])
		if counter == partitionCounter {
			p.window.addUnits(at, chunk.Units[i])
		} else {
			p.keyed.addUnits(at, counter, chunk.Units[i])
		}
	}
}

func (l *Limiter) installWindows(c receivedWindows) {
	for s := range l.allSpaces {
		s.lock()
		for _, index := range c.partitions {
			s.partitions[index] = nil
		}
		s.mu.Unlock()
	}
	for key, p := range c.windows {
		s := l.lockSpace(key.space)
		s.partitions[key.partition] = &p.partition
		s.mu.Unlock()
	}
}
