package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/node/replica/raftlog"
)

// Files that may be the last copy of some data are moved to quarantine/GROUP/EPOCH-INCARNATION, and not
// deleted. Nothing reads them again.
const (
	quarantineName = "quarantine"
	// votesName holds the last damaged database of terms and votes. No group can have this name.
	votesName = "terms.and.votes"
)

// QuarantinedReplica identifies the quarantined files of one replica.
type QuarantinedReplica struct {
	Group       string
	Epoch       uint64
	Incarnation string
}

// replicaPart is one of the directories that a replica stores.
type replicaPart struct {
	fs         vfs.FS
	path, name string
}

// listReplicaParts returns the log, and then the directories that can hold the state.
func (h *Host) listReplicaParts(group string) []replicaPart {
	return []replicaPart{
		{h.cfg.LogFS, h.store.LogDir(group), "log"},
		{h.cfg.LogFS, h.stateDir(group), "state"},
		{vfs.Default, filepath.Join(h.groupDir(group), "snapshots"), "snapshots"},
	}
}

// QuarantineDir returns the directory of a replica's quarantined files.
func (h *Host) QuarantineDir(q QuarantinedReplica) string {
	return filepath.Join(h.cfg.Dir, quarantineName, q.Group, fmt.Sprintf("%05d-%s", q.Epoch, q.Incarnation))
}

// Quarantine is Drop for the stopped replica that q describes, but it keeps the files.
func (h *Host) Quarantine(q QuarantinedReplica) error {
	if err := validateGroup(q.Group); err != nil {
		return err
	}
	_, err := h.withExclusiveGroup(q.Group, func() (*Replica, error) {
		h.store.CloseLog(q.Group)
		if err := h.quarantineParts(q, h.listReplicaParts(q.Group)); err != nil {
			return nil, err
		}
		return nil, h.dropStopped(q.Group)
	})
	return err
}

// quarantineParts moves each part, or deletes it if it is in quarantine already: what RecoverReadablePart has left
// of a part is a subset of the original.
func (h *Host) quarantineParts(q QuarantinedReplica, parts []replicaPart) error {
	for _, part := range parts {
		if err := movePath(part.fs, part.path, filepath.Join(h.QuarantineDir(q), part.name)); err != nil {
			return err
		}
		if err := part.fs.RemoveAll(part.path); err != nil {
			return err
		}
	}
	return nil
}

// copyToQuarantine does nothing if the part is missing, or is in quarantine already.
func (h *Host) copyToQuarantine(q QuarantinedReplica, part replicaPart) error {
	target := filepath.Join(h.QuarantineDir(q), part.name)
	if exists, err := pathExists(part.fs, target); exists || err != nil {
		return err
	}
	temporary := target + ".tmp"
	if _, err := vfs.Clone(part.fs, part.fs, part.path, temporary, vfs.CloneSync); err != nil {
		return errors.Join(err, part.fs.RemoveAll(temporary))
	}
	return movePath(part.fs, temporary, target)
}

// ListQuarantined returns the group's quarantined replicas, in ascending order of epoch.
func (h *Host) ListQuarantined(group string) (replicas []QuarantinedReplica, err error) {
	names, err := h.cfg.LogFS.List(filepath.Join(h.cfg.Dir, quarantineName, group))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		digits, incarnation, _ := strings.Cut(name, "-")
		if epoch, err := strconv.ParseUint(digits, 10, 64); err == nil {
			replicas = append(replicas, QuarantinedReplica{Group: group, Epoch: epoch, Incarnation: incarnation})
		}
	}
	return replicas, err
}

// RemoveQuarantined deletes a replica's quarantined files.
func (h *Host) RemoveQuarantined(q QuarantinedReplica) error {
	return errors.Join(vfs.Default.RemoveAll(h.QuarantineDir(q)), h.cfg.LogFS.RemoveAll(h.QuarantineDir(q)))
}

// openLogStore quarantines a damaged database of terms and votes, and leaves the logs and states.
func openLogStore(cfg HostConfig) (*raftlog.Store, error) {
	dir, target := filepath.Join(cfg.Dir, "logs"), filepath.Join(cfg.Dir, quarantineName, votesName)
	store, err := raftlog.Open(cfg.LogFS, dir, cfg.Boot, cfg.Logger)
	if !errors.Is(err, ErrCorrupt) {
		return store, err
	}
	cfg.Logger.Error("the terms and votes are damaged, so this node's replicas will be replaced", "moved_to", target, "error", err)
	if err := cfg.LogFS.RemoveAll(target); err != nil {
		return nil, err
	}
	for _, path := range raftlog.DatabasePaths(cfg.LogFS, dir) {
		if err := movePath(cfg.LogFS, path, filepath.Join(target, filepath.Base(path))); err != nil {
			return nil, err
		}
	}
	return raftlog.Open(cfg.LogFS, dir, cfg.Boot, cfg.Logger)
}

// movePath renames source to target and fsyncs the change. It does nothing if source is missing or target exists.
func movePath(files vfs.FS, source, target string) error {
	sourceExists, sourceErr := pathExists(files, source)
	targetExists, targetErr := pathExists(files, target)
	if err := errors.Join(sourceErr, targetErr); err != nil || !sourceExists || targetExists {
		return err
	}
	dir := filepath.Dir(target)
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := files.Rename(source, target); err != nil {
		return err
	}
	for range 4 { // From a replica's directory in quarantine up to the host's, any may be new.
		if err := raftlog.SyncDir(files, dir); err != nil {
			return err
		}
		dir = filepath.Dir(dir)
	}
	return raftlog.SyncDir(files, filepath.Dir(source))
}

func pathExists(files vfs.FS, path string) (bool, error) {
	_, err := files.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
