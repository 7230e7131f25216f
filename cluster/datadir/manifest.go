package datadir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"sync"
)

const manifestFile = "custody.json"

// ReplicaManifest records, separately from the logs, which replicas a node has run and whether their logs are
// complete. Without it a replica that has lost its log would look like a new one. Its methods are safe for
// concurrent use, and each change is fsynced.
type ReplicaManifest struct {
	file string

	mu     sync.Mutex
	stored manifestContent
}

type manifestContent struct {
	// Boot is the machine's boot id in the last run.
	Boot string `json:"boot"`
	// MayHaveUnsyncedLogs means that the last run deferred fsyncs, and has not stopped cleanly.
	MayHaveUnsyncedLogs bool `json:"exposed"`
	// Deferred means that the last run deferred fsyncs.
	Deferred bool                     `json:"deferred"`
	Replicas map[string]ReplicaRecord `json:"replicas"`
}

// ReplicaRecord is what is known of a group's replica.
type ReplicaRecord struct {
	// Incarnation is that of the last replica to have been started.
	Incarnation string `json:"incarnation,omitempty"`
	// Suspect means that the log may have lost its unsynced tail.
	Suspect bool `json:"suspect,omitempty"`
	// Damaged means that what is stored may lack any entry that the replica acknowledged, or has diverged.
	Damaged bool `json:"damaged,omitempty"`
	// Diverged means that the replica has committed entries that its group has lost.
	Diverged bool `json:"diverged,omitempty"`
}

// OpenManifest reads the node's record of its replicas.
func (d *Dir) OpenManifest() (*ReplicaManifest, error) {
	c := &ReplicaManifest{file: filepath.Join(d.path, manifestFile), stored: manifestContent{Replicas: map[string]ReplicaRecord{}}}
	content, err := readJSON(c.file)
	if errors.Is(err, fs.ErrNotExist) && !d.Identity().HasReplicas {
		err = c.updateAndSave(func(*manifestContent) {})
	} else if err == nil {
		err = json.Unmarshal(content, &c.stored)
	}
	if err != nil {
		return nil, newDamagedFileError(c.file, err)
	}
	identity := d.Identity()
	identity.HasReplicas = true
	return c, d.setIdentity(identity)
}

// Run describes a run of a node.
type Run struct {
	// Boot is the machine's boot id. An empty one is taken to differ from every other.
	Boot string
	// Deferred means that the groups in DeferredGroups do not fsync each commit.
	Deferred       bool
	DeferredGroups []string
	// LogsWereClean means that the logs were last closed with everything fsynced.
	LogsWereClean bool
}

// BeginRun records the start of a run. If the machine went down during the last one, the replicas that
// deferred their fsyncs become suspect, and stay so until they are Set.
func (c *ReplicaManifest) BeginRun(run Run) (crashed bool, err error) {
	err = c.updateAndSave(func(s *manifestContent) {
		crashed = (s.MayHaveUnsyncedLogs || s.Deferred && !run.LogsWereClean) && (run.Boot == "" || run.Boot != s.Boot)
		for _, group := range run.DeferredGroups {
			record := s.Replicas[group]
			record.Suspect = record.Suspect || crashed
			s.Replicas[group] = record
		}
		s.Boot, s.MayHaveUnsyncedLogs, s.Deferred = run.Boot, run.Deferred, run.Deferred
	})
	return crashed, err
}

// EndRun records that the logs have been fsynced and closed.
func (c *ReplicaManifest) EndRun() error {
	return c.updateAndSave(func(s *manifestContent) { s.MayHaveUnsyncedLogs = false })
}

// Get returns what is known of a group's replica.
func (c *ReplicaManifest) Get(group string) ReplicaRecord {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored.Replicas[group]
}

// Set replaces what is known of a group's replica.
func (c *ReplicaManifest) Set(group string, record ReplicaRecord) error {
	if c.Get(group) == record {
		return nil
	}
	return c.updateAndSave(func(s *manifestContent) { s.Replicas[group] = record })
}

// updateAndSave takes effect only if it is saved.
func (c *ReplicaManifest) updateAndSave(change func(*manifestContent)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.stored
	next.Replicas = map[string]ReplicaRecord{}
	maps.Copy(next.Replicas, c.stored.Replicas)
	change(&next)
	content, err := json.MarshalIndent(next, "", "  ")
	if err == nil {
		err = writeJSON(c.file, content)
	}
	if err == nil {
		c.stored = next
	}
	return err
}
