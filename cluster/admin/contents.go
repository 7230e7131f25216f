package admin

import (
	"bytes"
	"io"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/diskstate"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// A part of a backup ends once it passes partBytes. That is small, so that a restore's log
	// entries are.
	partBytes = 256 << 10
	// itemBytes estimates the overhead of an item in a part, or in a log entry.
	itemBytes = 32
)

// contents is a replica's state at a mark, whatever the kind of its group.
type contents interface {
	// summarize leaves out the index, and the hash, which a backup has no use for.
	summarize() (*peerv1.ReplicaSummary, error)
	computeHash() (uint64, error)
	// exportItems sends the items a part at a time.
	exportItems(send func(*pb.BackupItems) error) error
}

func newContents(capture replica.Capture) contents {
	switch state := capture.State.(type) {
	case memstore.Snapshot:
		return memoryContents{state}
	case *diskstate.View:
		return diskContents{state}
	default:
		return coordinatorContents{state}
	}
}

type memoryContents struct{ memstore.Snapshot }

func (c memoryContents) summarize() (*peerv1.ReplicaSummary, error) {
	return &peerv1.ReplicaSummary{Spaces: c.RecountUsage(), LastVersion: c.LastVersion()}, nil
}

func (c memoryContents) computeHash() (uint64, error) { return c.Hash(), nil }

func (c memoryContents) exportItems(send func(*pb.BackupItems) error) error {
	var runs []*pb.BackupItems_Run
	var current memstore.StructureID
	size := 0
	for ledgerIndex, item := range c.Items() {
		if size >= partBytes {
			if err := send(&pb.BackupItems{Runs: runs}); err != nil {
				return err
			}
			runs, size = nil, 0
		}
		if len(runs) == 0 || ledgerIndex != current {
			current = ledgerIndex
			runs = append(runs, &pb.BackupItems_Run{Universe: ledgerIndex.Space.Universe, Scope: ledgerIndex.Space.Scope, Kind: ledgerIndex.Kind, Name: ledgerIndex.Name})
		}
		run := runs[len(runs)-1]
		run.Items = append(run.Items, item)
		size += itemBytes + len(ledgerIndex.Name) + item.SizeVT()
	}
	return send(&pb.BackupItems{Runs: runs})
}

type diskContents struct{ *diskstate.View }

func (c diskContents) summarize() (*peerv1.ReplicaSummary, error) {
	e := &peerv1.ReplicaSummary{}
	return e, c.Read(func(state pebble.Reader) (err error) {
		e.Spaces, e.LastVersion, err = datastore.RecountUsage(state)
		return err
	})
}

func (c diskContents) computeHash() (uint64, error) { return c.Hash() }

// exportItems sends between its reads, so that a slow caller does not keep the replica from stopping.
func (c diskContents) exportItems(send func(*pb.BackupItems) error) error {
	var last []byte
	for {
		items := &pb.BackupItems{}
		err := c.Read(func(state pebble.Reader) (err error) {
			items.Data, last, err = datastore.Export(state, last, partBytes)
			return err
		})
		if err == nil {
			err = send(items)
		}
		if err != nil || last == nil {
			return err
		}
	}
}

type coordinatorContents struct{ snapshot io.WriterTo }

func (c coordinatorContents) decodeState() (*peerv1.CoordinatorState, error) {
	var encoded bytes.Buffer
	if _, err := c.snapshot.WriteTo(&encoded); err != nil {
		return nil, err
	}
	decoded := &peerv1.CoordinatorState{}
	return decoded, decoded.UnmarshalVT(encoded.Bytes())
}

func (c coordinatorContents) summarize() (*peerv1.ReplicaSummary, error) {
	decoded, err := c.decodeState()
	for _, record := range decoded.GetUniverses() { // These can be long, and no caller uses them.
		record.Servers, record.Peaks, record.Runs = nil, nil, nil
		for _, space := range record.Spaces {
			space.Flushes = nil
		}
	}
	return &peerv1.ReplicaSummary{Coordinator: decoded}, err
}

func (c coordinatorContents) computeHash() (uint64, error) {
	decoded, err := c.decodeState()
	if err != nil {
		return 0, err
	}
	// The snapshot itself has its maps in any order.
	ordered, err := proto.MarshalOptions{Deterministic: true}.Marshal(decoded)
	return xxhash.Sum64(ordered), err
}

func (coordinatorContents) exportItems(func(*pb.BackupItems) error) error { return nil }
