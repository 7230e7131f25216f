package replica

import (
	"errors"
	"math"
	"time"

	"github.com/hashicorp/raft"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// reclaimInterval is how often a replica checks whether its state has shrunk.
	reclaimInterval = time.Second
	// On a nearly full disk, a state that has shrunk by lowDiskReclaimBytes, or by a hundredth, is worth reclaiming.
	lowDiskReclaimBytes = 1 << 20
	// After reclaiming, a replica pauses for reclaimPauseFactor times as long as that took, up to maxReclaimPause.
	reclaimPauseFactor = 2
	maxReclaimPause    = 20 * time.Second
	// reclaimMarginBytes is the free space that reclaiming must leave for the logs.
	reclaimMarginBytes = 16 << 20
)

// runReclaimLoop frees the disk space of deleted data. Snapshots and compactions otherwise follow writes,
// of which there are none while a full disk rejects them.
func (in *instance) runReclaimLoop() {
	getStoredBytes := in.replica.cfg.StoredBytes
	if getStoredBytes == nil {
		return
	}
	var peakBytes int64 // Since the last reclaim.
	wasLowDisk := false
	for delay := reclaimInterval; in.sleep(delay); {
		delay = reclaimInterval
		storedBytes, lowDisk := getStoredBytes(), in.replica.host.ResourcePressure() == peerv1.ResourcePressure_DISK
		peakBytes, wasLowDisk = max(peakBytes, storedBytes), wasLowDisk && lowDisk
		thresholdBytes := max(peakBytes/4, in.replica.host.cfg.SnapshotBytes/4)
		if lowDisk {
			thresholdBytes = min(peakBytes/100, lowDiskReclaimBytes)
		}
		if due := peakBytes-storedBytes > thresholdBytes || lowDisk && !wasLowDisk; !due || !in.hasSpaceToReclaim(storedBytes) {
			continue
		}
		startedAt := time.Now()
		if err := in.reclaimDiskSpace(lowDisk); err == nil {
			peakBytes, wasLowDisk = storedBytes, lowDisk
		} else if in.ctx.Err() == nil && !errors.Is(err, errIndexMismatch) && !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			in.replica.logger.Warn("could not free the disk space of deleted data", "error", err)
		}
		delay = min(max(delay, reclaimPauseFactor*time.Since(startedAt)), maxReclaimPause)
	}
}

// hasSpaceToReclaim reports whether the new files, which are written before the old ones go, would fit.
func (in *instance) hasSpaceToReclaim(storedBytes int64) bool {
	cfg := in.replica.host.cfg
	rewrittenBytes := storedBytes
	if in.replica.isOnDisk() {
		rewrittenBytes = min(rewrittenBytes, in.snapshot.Load().Size, compactionBytes)
	}
	usage, err := cfg.LogFS.GetDiskUsage(cfg.Dir)
	return err != nil || int64(min(usage.AvailBytes, math.MaxInt64)) > rewrittenBytes+reclaimMarginBytes
}

// reclaimDiskSpace replaces the snapshot and trims the log. On a nearly full disk it keeps only the log that a follower needs.
func (in *instance) reclaimDiskSpace(lowDisk bool) error {
	if state, ok := in.state.(*diskState); ok {
		if err := state.Compact(in.ctx, lowDisk); err != nil {
			return err
		}
	}
	if err := in.takeSnapshot(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	if lowDisk {
		return in.log.RemoveSpares()
	}
	return nil
}

// GetSpareDiskBytes returns this replica's part of the free space above the reserve, on the fullest disk
// among this node's and, on a leader, its followers'. A node's states on disk have equal parts.
func (r *Replica) GetSpareDiskBytes() int64 {
	return r.current.Load().endpoint.GetLeastSpareDiskBytes() / max(r.host.diskReplicaCount.Load(), 1)
}

// publishSpareDisk takes the free space above the reserve, and computes how much more data the states on
// disk can store in it. Up to compactionBytes, each byte that a state stores also raises the reserve by
// one.
func (h *Host) publishSpareDisk(spareBytes int64) {
	var stateCount, futureReserveBytes int64
	for _, r := range h.listReplicas() {
		if state, ok := r.storage.state.(*diskState); ok {
			unflushedBytes := state.GetUnflushedBytes()
			reserveBytes := min(state.DiskBytes()+unflushedBytes, compactionBytes)
			countedBytes := min(r.current.Load().snapshot.Load().Size, compactionBytes) // By computeDiskReserve.
			spareBytes -= unflushedBytes + reserveBytes - countedBytes
			stateCount, futureReserveBytes = stateCount+1, futureReserveBytes+compactionBytes-reserveBytes
		}
	}
	h.diskReplicaCount.Store(stateCount)
	h.network.SetSpareDiskBytes(max(spareBytes/2, spareBytes-futureReserveBytes))
}
