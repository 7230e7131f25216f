package launcher

import (
	"errors"
	"fmt"

	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Host has a node's raft logs, and the manifest that records which of them may have lost entries.
type Host struct {
	*replica.Host
	Manifest *datadir.ReplicaManifest
}

// OpenHost opens the logs in dir. If the machine went down while fsyncs were deferred, it marks the replicas of
// the memory groups of layout as suspect. The caller must Close the result.
func OpenHost(dir *datadir.Dir, layout *peerv1.Layout, cfg replica.HostConfig) (*Host, error) {
	manifest, err := dir.OpenManifest()
	if err != nil {
		return nil, err
	}
	cfg.Dir = dir.ReplicasPath()
	host, err := replica.Open(cfg)
	if err != nil {
		return nil, fmt.Errorf("cannot open the replicas in %s: %w", cfg.Dir, err)
	}
	run := datadir.Run{Boot: cfg.Boot, Deferred: !cfg.FsyncAll, LogsWereClean: host.StoppedCleanly()}
	for _, group := range layout.MemoryGroups {
		run.DeferredGroups = append(run.DeferredGroups, group.Id)
	}
	crashed, err := manifest.BeginRun(run)
	if err != nil {
		return nil, errors.Join(err, host.Close())
	}
	if crashed {
		cfg.Logger.Warn("the machine went down while this node ran, so its memory replicas will be replaced")
	}
	return &Host{host, manifest}, nil
}

// Close closes the logs, and records a clean stop unless a write to them has failed.
func (h *Host) Close() error {
	if err := h.Host.Close(); err != nil || h.Err() != nil {
		return err
	}
	return h.Manifest.EndRun()
}
