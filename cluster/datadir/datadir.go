// Package datadir is a node's data directory: the node's identity, and the last state of its cluster that it
// saved.
package datadir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	lockFile     = "node.lock"
	identityFile = "identity.json"
	replicasDir  = "replicas"
	usageDir     = "usage"
)

// Identity identifies the node that owns a directory.
type Identity struct {
	// Format is the version of everything in the directory.
	Format int    `json:"format"`
	Name   string `json:"name"`
	// Incarnation is random, so a node that has lost its directory is not mistaken for its previous incarnation.
	Incarnation string `json:"incarnation"`
	// ClusterID is empty until the node belongs to a cluster.
	ClusterID string `json:"clusterId,omitempty"`
	// HasReplicas is set once the manifest has been written, so that its loss is noticed.
	HasReplicas bool `json:"hasReplicas,omitempty"`
}

// Dir is a directory that this process has locked.
type Dir struct {
	path     string
	lock     *flock.Flock
	repaired []string

	mu       sync.Mutex
	identity Identity
}

// Open locks the directory of the named node, and makes it if there is none.
func Open(path, name string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w; choose another with --dir", err)
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	switch locked, err := d.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the data directory: %w; choose another with --dir", err)
	case !locked:
		return nil, fmt.Errorf("data directory %s is in use by another node; stop that one or choose another --dir", path)
	}
	if err := d.checkNotDuplicate(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.removeTempFiles()
	if err := d.loadIdentity(name); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dir) loadIdentity(name string) (err error) {
	_, missing := os.Stat(d.ReplicasPath())
	d.identity, err = ReadIdentity(d.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && missing == nil:
		return fmt.Errorf("data directory %s has replicas but no %s; restore that file or choose another --dir", d.path, identityFile)
	case errors.Is(err, fs.ErrNotExist):
		return d.setIdentity(Identity{Format: peerv1.Format, Name: name, Incarnation: newIncarnation()})
	case err != nil:
		return err
	case d.identity.Name != name:
		return fmt.Errorf("data directory %s belongs to node %q, not %q; use that --name or choose another --dir", d.path, d.identity.Name, name)
	}
	// What an earlier format stored is read as it is, but a build of that format would misread what follows.
	raised := d.identity
	raised.Format = peerv1.Format
	if err := d.setIdentity(raised); err != nil {
		return err
	}
	return d.repairFiles()
}

func newIncarnation() string { return strings.ToLower(rand.Text()[:12]) }

// RenewIncarnation makes the node a new one to its cluster, as an empty directory would.
func (d *Dir) RenewIncarnation() error {
	identity := d.Identity()
	identity.Incarnation = newIncarnation()
	return d.setIdentity(identity)
}

// ReadIdentity reads the identity in a directory without locking it. If there is none, the error
// is fs.ErrNotExist.
func ReadIdentity(path string) (Identity, error) {
	file := filepath.Join(path, identityFile)
	content, err := readJSON(file)
	if errors.Is(err, errChecksum) {
		return Identity{}, newDamagedFileError(file, err)
	}
	if err != nil {
		return Identity{}, err
	}
	var identity Identity
	if err := json.Unmarshal(content, &identity); err != nil {
		return Identity{}, newDamagedFileError(file, err)
	}
	if identity.Format < 1 || identity.Format > peerv1.Format {
		return Identity{}, fmt.Errorf("data directory %s has format %d and this playshard reads formats 1 to %d; run the version that wrote it or choose another --dir",
			path, identity.Format, peerv1.Format)
	}
	return identity, nil
}

// InUse reports whether a node is running on a directory.
func InUse(path string) bool {
	lock := flock.New(filepath.Join(path, lockFile), flock.SetFlag(os.O_RDWR))
	defer lock.Close()
	locked, err := lock.TryLock()
	return err == nil && !locked
}

func newDamagedFileError(file string, cause error) error {
	return fmt.Errorf("%s is damaged (%w); move the directory away to rejoin as a new node", file, cause)
}

// Identity returns the node's identity.
func (d *Dir) Identity() Identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

func (d *Dir) setIdentity(identity Identity) error {
	if identity == d.Identity() {
		return nil
	}
	content, err := json.MarshalIndent(identity, "", "  ")
	if err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(d.path, identityFile), content); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.identity = identity
	return nil
}

// ReplicasPath returns the path under which the replicas keep their logs and snapshots.
func (d *Dir) ReplicasPath() string { return filepath.Join(d.path, replicasDir) }

// UsagePath returns the path under which the history of requests and memory is kept.
func (d *Dir) UsagePath() string { return filepath.Join(d.path, usageDir) }

// Close unlocks the directory.
func (d *Dir) Close() error { return d.lock.Close() }
