package platform

import "syscall"

// listChildrenCommand is a shell command that prints the ids of the children of process $1. Many
// containers have neither ps nor pgrep.
const listChildrenCommand = `grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | cut -d/ -f3`

// newChildAttributes wakes the child when its parent dies. A fatal signal would be wrong: Linux also sends
// it when the thread that started the child ends.
func newChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
}
