package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/playshard/playshard/cluster/adminkey"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/peertls"
)

const (
	lockFile     = "dev.lock"
	settingsFile = "dev.json"
	devStateFile = "dev.state"
	keyFile      = "admin.key"
	logSuffix    = ".log"

	// The nodes of a supervisor that was just killed take a moment to end.
	orphanTimeout = 10 * time.Second
)

// workspace is a cluster's directory, locked. It may hold other files too; only those in listOwnedFiles are ever
// modified.
type workspace struct {
	dir  string
	lock *flock.Flock
	settings
}

// openWorkspace readies a directory for a run. It changes no data until every check has passed.
func openWorkspace(ctx context.Context, cfg Config) (*workspace, error) {
	w := &workspace{dir: cfg.Dir}
	if err := w.checkFirstRun(cfg); err != nil {
		return nil, err
	}
	if err := w.checkSeeder(ctx, cfg); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the directory: %w; choose another with --dir", err)
	}
	w.lock = flock.New(w.getPath(lockFile))
	switch locked, err := w.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the directory: %w; choose another with --dir", err)
	case !locked:
		return nil, fmt.Errorf("%s is in use by another `playshard dev`; stop that one, or choose another --dir and --port", w.dir)
	}
	if err := w.prepareRun(ctx, cfg); err != nil {
		return nil, errors.Join(err, w.lock.Close())
	}
	return w, nil
}

// checkFirstRun keeps a first run that is rejected from leaving even a lock file behind.
func (w *workspace) checkFirstRun(cfg Config) error {
	last, err := w.readSettings()
	if err != nil || last.Kind != "" {
		return err
	}
	if w.settings, err = cfg.mergeSettings(last); err != nil {
		return err
	}
	return w.checkConflicts(last)
}

func (w *workspace) checkSeeder(ctx context.Context, cfg Config) error {
	last, err := w.readSettings()
	if err != nil || cfg.Seeder == nil {
		return err
	}
	if !cfg.Fresh && last.ClusterID != "" {
		return fmt.Errorf("%s already holds a cluster; add --fresh to start from the fixtures, or omit --fixtures to resume it", w.dir)
	}
	return cfg.Seeder.Check(ctx)
}

func (w *workspace) prepareRun(ctx context.Context, cfg Config) error {
	last, err := w.readSettings()
	if err != nil {
		return err
	}
	if last.Kind != "" { // A supervisor that was killed leaves these behind.
		if err := w.removeFiles(infoFile, controlEndpointFile); err != nil {
			return err
		}
	}
	if err := w.waitForOrphans(ctx, last.Nodes); err != nil {
		return err
	}
	// A first run that was interrupted may have left half a cluster, which has held no data.
	erase, kept := cfg.Fresh || last.ClusterID == "", last
	if erase {
		kept = settings{}
	}
	if w.settings, err = cfg.mergeSettings(kept); err != nil {
		return err
	}
	if err := w.checkConflicts(last); err != nil {
		return err
	}
	if erase {
		return w.resetCluster(last, cfg.APIKey)
	}
	return w.saveSettings()
}

// resetCluster readies the directory for a new cluster.
func (w *workspace) resetCluster(last settings, apiKey *string) error {
	if last.Kind != "" {
		if err := w.eraseCluster(last); err != nil {
			return err
		}
	}
	if err := w.saveSettings(); err != nil || apiKey == nil {
		return err
	}
	return adminkey.Write(w.getPath(keyFile), *apiKey)
}

func (w *workspace) getPath(name string) string { return filepath.Join(w.dir, name) }

// readSettings returns zero settings if no cluster has been here.
func (w *workspace) readSettings() (settings, error) {
	var last settings
	if info, err := os.Stat(w.dir); err == nil && !info.IsDir() {
		return last, fmt.Errorf("%s is not a directory; choose another --dir", w.dir)
	}
	err := readJSON(w.getPath(settingsFile), &last)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if identity, err := datadir.ReadIdentity(w.dir); err == nil {
			return last, fmt.Errorf("%s is the data directory of node %q of another cluster; choose another --dir", w.dir, identity.Name)
		}
		return last, nil
	case errors.Is(err, fs.ErrPermission):
		return last, fmt.Errorf("%w; choose another --dir", err)
	case err != nil || last.Kind != settingsKind || last.Nodes < 1 || last.Nodes > MaxNodes:
		return last, w.newForeignFileError(settingsFile)
	}
	return last, nil
}

func (w *workspace) saveSettings() error { return writeJSON(w.getPath(settingsFile), w.settings) }

func (w *workspace) newForeignFileError(name string) error {
	return fmt.Errorf("%s was not made by `playshard dev`; move it or choose another --dir", w.getPath(name))
}

// listOwnedFiles lists what a cluster of so many nodes keeps in the directory, but for its lock and settings.
func listOwnedFiles(nodes int) map[string]bool {
	names := map[string]bool{}
	for i := range nodes {
		for _, name := range []string{infoFile, controlEndpointFile, devStateFile, keyFile, peertls.SecretFile, formatNodeName(i), formatNodeName(i) + logSuffix} {
			names[name] = true
		}
	}
	return names
}

func (w *workspace) waitForOrphans(ctx context.Context, nodes int) error {
	ctx, cancel := context.WithTimeout(ctx, orphanTimeout)
	defer cancel()
	for i := range nodes {
		if dir := getNodeDir(w.dir, i); waitUntil(ctx, func() bool { return !datadir.InUse(dir) }) != nil {
			return fmt.Errorf("%s is in use by another node; stop that one or choose another --dir", dir)
		}
	}
	return nil
}

// checkConflicts fails if the run would overwrite a file that it does not own, mix two clusters, or find a port in
// use.
func (w *workspace) checkConflicts(last settings) error {
	ours := listOwnedFiles(last.Nodes)
	for name := range listOwnedFiles(w.Nodes) {
		if _, err := os.Lstat(w.getPath(name)); err == nil && !ours[name] {
			return w.newForeignFileError(name)
		}
	}
	if w.ClusterID != "" && len(w.scanDirectories().incarnations) == 0 {
		return fmt.Errorf("the cluster in %s has lost its data; restore its nodes' directories, or add --fresh to start empty", w.dir)
	}
	for i := range w.Nodes {
		if err := w.checkNode(getNodeDir(w.dir, i)); err != nil {
			return err
		}
		if err := w.getAddresses(i).CheckFree(); err != nil {
			return err
		}
	}
	return nil
}

func (w *workspace) checkNode(dir string) error {
	if w.ClusterID == "" {
		return nil
	}
	switch identity, err := datadir.ReadIdentity(dir); {
	case errors.Is(err, fs.ErrNotExist), err == nil && identity.ClusterID == "": // The node joins anew.
	case err != nil:
		return err
	case identity.ClusterID != w.ClusterID:
		return fmt.Errorf("%s belongs to another cluster; move it away, or add --fresh to start empty", dir)
	}
	return nil
}

// reserveNextNode checks that the files and ports of one more node are free, and saves the new node count.
func (w *workspace) reserveNextNode() error {
	i := w.Nodes
	if i >= MaxNodes || w.getPort(i) > listen.MaxPort {
		return fmt.Errorf("cannot add %s: a local cluster has at most %d nodes, on ports up to %d", formatNodeName(i), MaxNodes, listen.MaxPort)
	}
	for _, name := range []string{formatNodeName(i), formatNodeName(i) + logSuffix} {
		if _, err := os.Lstat(w.getPath(name)); err == nil {
			return w.newForeignFileError(name)
		}
	}
	if err := w.getAddresses(i).CheckFree(); err != nil {
		return err
	}
	grown := w.settings
	grown.Nodes++
	if err := writeJSON(w.getPath(settingsFile), grown); err != nil {
		return err
	}
	w.settings = grown
	return nil
}

// eraseCluster first clears the cluster's id, so that the next run finishes erasing if this one is interrupted.
func (w *workspace) eraseCluster(last settings) error {
	last.ClusterID = ""
	if err := writeJSON(w.getPath(settingsFile), last); err != nil {
		return err
	}
	for name := range listOwnedFiles(last.Nodes) {
		if err := w.removeFiles(name); err != nil {
			return err
		}
	}
	return nil
}

func (w *workspace) removeFiles(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(w.getPath(name)))
	}
	return err
}

// close deletes the files that show that a cluster is running, and unlocks the directory.
func (w *workspace) close() error {
	return errors.Join(w.removeFiles(infoFile, controlEndpointFile), w.lock.Close())
}

// waitUntil waits until done or the end of ctx.
func waitUntil(ctx context.Context, done func() bool) error {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for !done() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
