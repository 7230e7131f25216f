// Package platform holds everything that differs between operating systems.
package platform

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// WriteFile replaces a file with one that only its owner can read. Whatever happens, the path holds the old
// content or the new; once WriteFile returns, the new survives a power loss.
func WriteFile(path string, content []byte) error {
	return replaceFile(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// WriteFileWith is WriteFile for content that write streams. If write fails, nothing is left behind.
// The path may be a user's: a symbolic link is followed, and a pipe or a device is written as it is.
func WriteFileWith(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return replaceFile(path, write)
}

// replaceFile writes a temporary file beside path, and renames it.
func replaceFile(path string, write func(io.Writer) error) error {
	removeTempFiles(path, abandonedTempFileAge)
	tempFile, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	if err := cmp.Or(write(tempFile), tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	if err := atomic.ReplaceFile(tempFile.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// IsAddrInUse reports whether a listener failed because its port is taken.
func IsAddrInUse(err error) bool {
	return errors.Is(err, errAddrInUse)
}

// StartChild starts a process that does not see the terminal's interrupts, and that does not stay
// paused if this process dies.
func StartChild(cmd *exec.Cmd) error {
	cmd.SysProcAttr = newChildAttributes()
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := attachChild(cmd.Process); err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return nil
}
