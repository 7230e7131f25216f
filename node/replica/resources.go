package replica

import (
	"os"
	"path/filepath"

	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Memory returns the account of the node's memory.
func (h *Host) Memory() *memlimit.Account { return h.memory }

// SpareDiskBytes returns the free space beyond what the replicas need.
func (h *Host) SpareDiskBytes() int64 { return h.network.SpareDiskBytes() }

// CreateTemp creates a file for the caller to remove. Open removes those that a crash has left.
func (h *Host) CreateTemp() (*os.File, error) {
	dir := getTempDir(h.cfg.Dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "")
}

func getTempDir(hostDir string) string { return filepath.Join(hostDir, "tmp") }

// RetryBudget returns the bytes of results that the group may keep for retries.
func (r *Replica) RetryBudget() int64 {
	isMemory := func(pressure peerv1.ResourcePressure) bool { return pressure == peerv1.ResourcePressure_MEMORY }
	_, followerPressure := r.current.Load().endpoint.FindFollowerUnderPressure(isMemory)
	return r.host.memory.RetryBudget(isMemory(followerPressure) || isMemory(r.host.ResourcePressure()))
}

// FindCriticalNode returns this node or, on a leader, a follower, if its snapshots keep so many overwritten
// items alive that it can take no more overwrites. Otherwise it returns "".
func (r *Replica) FindCriticalNode() string {
	switch {
	case r.isOnDisk():
		return ""
	case r.host.network.IsMemoryCritical():
		return r.cfg.Self.Node
	default:
		return parseServerID(r.current.Load().endpoint.FindCriticalFollower()).Node
	}
}

// EstimateDiskBytes returns the disk space that another replica of the group would need for its data, its
// log and its next snapshot or compactions, beyond what an empty one needs.
func (r *Replica) EstimateDiskBytes() int64 {
	size := r.current.Load().snapshot.Load().Size
	if r.isOnDisk() {
		return size + min(size, compactionBytes)
	}
	return 4 * size // The log grows to twice the snapshot before a second one is written.
}
