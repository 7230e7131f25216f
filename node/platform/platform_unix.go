//go:build unix

package platform

import (
	"os"
	"syscall"
)

const errAddrInUse = syscall.EADDRINUSE

// Pause suspends a process.
func Pause(p *os.Process) error { return p.Signal(syscall.SIGSTOP) }

// Resume undoes one Pause.
func Resume(p *os.Process) error { return p.Signal(syscall.SIGCONT) }

// attachChild adds nothing to newChildAttributes.
func attachChild(*os.Process) error { return nil }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
