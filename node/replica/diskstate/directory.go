package diskstate

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/node/replica/raftlog"
)

// A state's directory holds generations, each a Pebble database that is named for the entry at which
// it began. The last is the state. A snapshot arrives under another name, and is then renamed.
const (
	generationPrefix = "from-"
	incomingName     = "incoming"
	// damagedName is a file that keeps a generation from being used again, wherever the damage is.
	damagedName = "DAMAGED"
)

func generationName(index uint64) string { return fmt.Sprintf("%s%020d", generationPrefix, index) }

// Exists reports whether a state has been created in dir.
func Exists(files vfs.FS, dir string) (bool, error) {
	name, err := findLastGeneration(files, dir)
	return name != "", err
}

// Remove deletes the state in dir, if there is one, permanently.
func Remove(files vfs.FS, dir string) error {
	if _, err := files.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := files.RemoveAll(dir); err != nil {
		return err
	}
	return raftlog.SyncDir(files, files.PathDir(dir))
}

func findLastGeneration(files vfs.FS, dir string) (last string, err error) {
	names, err := files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	for _, name := range names {
		if strings.HasPrefix(name, generationPrefix) {
			last = max(last, name)
		}
	}
	return last, err
}

// prepareCurrentGeneration also deletes what a crash has left of others.
func prepareCurrentGeneration(cfg Config) (string, error) {
	name, err := findLastGeneration(cfg.FS, cfg.Dir)
	switch {
	case err != nil || cfg.ReadOnly:
		return name, err
	case name == "":
		return createFirstGeneration(cfg)
	}
	// The process may have died before the rename of this generation was fsynced.
	if err := raftlog.SyncDir(cfg.FS, cfg.Dir); err != nil {
		return "", err
	}
	return name, removeOtherGenerations(cfg, name)
}

// createFirstGeneration also uses a rename, so that a generation is created atomically.
func createFirstGeneration(cfg Config) (string, error) {
	db, err := openIncoming(cfg)
	if err != nil {
		return "", err
	}
	if err := db.close(); err != nil {
		return "", err
	}
	return promoteIncoming(cfg, 0)
}

// openIncoming returns an empty database whose failure is not the state's.
func openIncoming(cfg Config) (*database, error) {
	if err := cfg.FS.RemoveAll(cfg.FS.PathJoin(cfg.Dir, incomingName)); err != nil {
		return nil, err
	}
	cfg.Fail = func(error) {}
	return openDatabase(cfg, incomingName)
}

func promoteIncoming(cfg Config, index uint64) (name string, err error) {
	name = generationName(index)
	if err := cfg.FS.Rename(cfg.FS.PathJoin(cfg.Dir, incomingName), cfg.FS.PathJoin(cfg.Dir, name)); err != nil {
		return "", err
	}
	return name, raftlog.SyncDir(cfg.FS, cfg.Dir)
}

func removeOtherGenerations(cfg Config, keep string) error {
	names, err := cfg.FS.List(cfg.Dir)
	for _, name := range names {
		if name != keep {
			err = errors.Join(err, cfg.FS.RemoveAll(cfg.FS.PathJoin(cfg.Dir, name)))
		}
	}
	return err
}

func markDamaged(files vfs.FS, dir string) error {
	file, err := files.Create(files.PathJoin(dir, damagedName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), raftlog.SyncDir(files, dir))
}
