//go:build unix

package platform

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// watchdogScript reads the command's process id. At the end of its input it kills the command and its
// descendants, parents first so that none sees a child end and continues. The line "exited" says that the
// id may have been reused; the id of a process group that has members cannot be. It then kills any group
// that the command has made, and last its own, which the command is in from its first instruction.
const watchdogScript = `
trap '' HUP INT QUIT TERM TSTP TTIN TTOU
kill_tree() {
	kill -s STOP "$1"
	children=$(` + listChildrenCommand + `)
	kill -s KILL "$1"
	for child in $children; do kill_tree "$child"; done
}
if read -r pid; then
	read -r state
	[ "$state" = exited ] || kill_tree "$pid"
	kill -s KILL -- "-$pid"
fi
kill -s KILL 0
`

// RunProcessTree runs a command from exec.CommandContext. The command and the processes that it has
// started are killed when the context ends, when the command exits, or when this process dies, even of
// SIGKILL. A shell does the killing, because it outlives this process.
//
// A command whose input is a terminal must stay in this process group to read it. Outside the
// watchdog's group, a descendant whose parent has exited cannot be found.
func RunProcessTree(cmd *exec.Cmd) error {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	pipe, err := watchdog.StdinPipe()
	if err == nil {
		err = StartChild(watchdog)
	}
	if err != nil {
		return fmt.Errorf("start the command's watchdog: %w", err)
	}
	killTree := sync.OnceFunc(func() {
		_ = pipe.Close()    // It fails only if the watchdog has been killed.
		_ = watchdog.Wait() // It ends by killing itself.
	})
	defer killTree()
	registered := make(chan struct{})
	cmd.Cancel = func() error {
		<-registered
		killTree()
		return cmd.Process.Kill()
	}
	if input, ok := cmd.Stdin.(*os.File); !ok || !isTerminal(input) {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
		// Ctrl-Z does not reach the command's group, so it must not stop this process alone.
		suspensions := make(chan os.Signal, 1)
		signal.Notify(suspensions, syscall.SIGTSTP)
		defer signal.Stop(suspensions)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(pipe, cmd.Process.Pid) // It fails only if the watchdog has been killed.
	close(registered)
	err = cmd.Wait()
	_, _ = io.WriteString(pipe, "exited\n") // It also fails after Cancel.
	return err
}

func isTerminal(f *os.File) bool {
	_, err := unix.IoctlGetWinsize(int(f.Fd()), unix.TIOCGWINSZ)
	return err == nil
}
