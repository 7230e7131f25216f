//go:build faults && linux

package hosts

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
)

// tmpfsBytes is a limit. A tmpfs takes memory only for what it holds.
const tmpfsBytes = 4 << 30

var digitsPattern = regexp.MustCompile(`\d+`)

func (n *Node) getDiskDir() string { return filepath.Join(n.cluster.dataDir, n.Name) }
func (n *Node) getDataDir() string { return filepath.Join(n.getDiskDir(), "data") }
func (n *Node) getCopyDir() string { return filepath.Join(n.getDiskDir(), "copy") }

func (n *Node) createDisk() {
	c := n.cluster
	c.requireNoError(os.Mkdir(n.getDiskDir(), 0o700))
	if c.cfg.UseTmpfs {
		c.requireNoError(n.mountTmpfs(0, tmpfsBytes))
		c.t.Cleanup(func() { c.requireNoError(syscall.Unmount(n.getDiskDir(), syscall.MNT_DETACH)) })
	}
}

// mountTmpfs affects only the mount namespace that Isolate made.
func (n *Node) mountTmpfs(flags uintptr, sizeBytes int64) error {
	return syscall.Mount("tmpfs", n.getDiskDir(), "tmpfs", flags, fmt.Sprintf("size=%d", sizeBytes))
}

// LimitFreeSpace shrinks the node's file system until freeBytes are left.
func (n *Node) LimitFreeSpace(freeBytes int64) (restore func()) {
	n.cluster.WaitUntil("the file system to shrink", func() error {
		var stat syscall.Statfs_t
		n.cluster.requireNoError(syscall.Statfs(n.getDiskDir(), &stat))
		// This fails if the node has written more meanwhile.
		return n.mountTmpfs(syscall.MS_REMOUNT, int64(stat.Blocks-stat.Bfree)*stat.Bsize+freeBytes)
	})
	return func() { n.cluster.requireNoError(n.mountTmpfs(syscall.MS_REMOUNT, tmpfsBytes)) }
}

// WipeData deletes the data directory of a node that is not running.
func (n *Node) WipeData() { n.cluster.requireNoError(os.RemoveAll(n.getDataDir())) }

// CopyData copies the data directory of a node that is not running, for RollBackData.
func (n *Node) CopyData() {
	n.cluster.requireNoError(runCommand("", "cp", "-a", n.getDataDir(), n.getCopyDir()))
}

// RollBackData replaces the data directory of a node that is not running with its copy.
func (n *Node) RollBackData() {
	n.WipeData()
	n.cluster.requireNoError(os.Rename(n.getCopyDir(), n.getDataDir()))
}

// FlipBit flips a random bit of a random file in the data directory, and describes it. Each kind of
// file is equally likely, where paths that differ only in their numbers are one kind.
func (n *Node) FlipBit(random *rand.Rand) (description string) {
	n.cluster.WaitUntil("a file to damage", func() error { // A running node may delete the one that was picked.
		pathsByKind, err := n.listFilesByKind()
		if err != nil {
			return err
		}
		kinds := slices.Sorted(maps.Keys(pathsByKind))
		paths := pathsByKind[kinds[random.IntN(len(kinds))]]
		path := paths[random.IntN(len(paths))]
		bitIndex, err := flipRandomBit(filepath.Join(n.getDataDir(), path), random)
		description = fmt.Sprintf("bit %d of byte %d of %s", bitIndex%8, bitIndex/8, path)
		return err
	})
	return description
}

func (n *Node) listFilesByKind() (map[string][]string, error) {
	pathsByKind := map[string][]string{}
	return pathsByKind, fs.WalkDir(os.DirFS(n.getDataDir()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() > 0 {
			kind := digitsPattern.ReplaceAllString(path, "")
			pathsByKind[kind] = append(pathsByKind[kind], path)
		}
		return err
	})
}

// flipRandomBit skips trailing zeros, which are mostly preallocated space.
func flipRandomBit(path string, random *rand.Rand) (bitIndex int, _ error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	if content = bytes.TrimRight(content, "\x00"); len(content) == 0 {
		return 0, fmt.Errorf("%s has only zeros", path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	bitIndex = random.IntN(8 * len(content))
	_, err = file.WriteAt([]byte{content[bitIndex/8] ^ 1<<(bitIndex%8)}, int64(bitIndex/8))
	return bitIndex, err
}

// ListStateDirs returns the names in the directory of a durable group's state. They change when a
// snapshot starts to arrive, and again when it has been installed.
func (n *Node) ListStateDirs(group string) (names []string) {
	entries, err := os.ReadDir(filepath.Join(n.getDataDir(), "replicas", "groups", group, "state"))
	n.cluster.requireNoError(err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
