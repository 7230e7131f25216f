//go:build unix && !linux

package platform

import "syscall"

// listChildrenCommand is a shell command that prints the ids of the children of process $1.
const listChildrenCommand = `pgrep -P "$1"`

// newChildAttributes gives the child a process group of its own. POSIX hangs up and wakes a stopped
// group when it is orphaned.
func newChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
