// Package transfer exports a memory store's structure or a data store as JSON Lines, and imports one, at a pace
// that leaves the game its share of the universe's quotas. It also reads a directory of such files as fixtures.
package transfer

import (
	"google.golang.org/grpc"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// These bound one batch of concurrent calls.
	maxBatchEntries = 256
	maxBatchBytes   = 16 << 20
)

// Store names the structure or data store to export or import, and holds the client that reaches it.
type Store struct {
	Client   *client.Client
	Universe int64
	Kind     pb.Kind
	Name     string
	Pace     Pace
	// Progress is called after each batch, with the number of entries transferred so far.
	Progress func(entries int64)

	// Scope is the one that a data store's export covers, and the one of imported lines that name none. Empty
	// means "global", but for the export of a standard store, where it means all.
	Scope string
	// Sizes are the limits that an import checks a data store's lines against.
	Sizes *pb.DataSizes

	// The other fields are for a map or a queue. Export and CountStoredItems read through Conn.
	MemoryScope pb.Scope
	Conn        grpc.ClientConnInterface
	// Limits and, unless it is nil, MemoryQuota are what an import checks the lines against.
	Limits      *pb.Limits
	MemoryQuota *MemoryQuota
}

func (s *Store) isDataStore() bool { return IsDataStore(s.Kind) }

// IsDataStore reports whether kind is a standard or an ordered data store.
func IsDataStore(kind pb.Kind) bool {
	return kind == pb.Kind_DATA_STORE || kind == pb.Kind_ORDERED_DATA_STORE
}
