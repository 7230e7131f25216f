//go:build faults && linux

// Package hosts runs a cluster of real `playshard serve` processes, each in a network namespace of
// its own on a bridge. It needs root, util-linux, iproute2 and nftables.
package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

const isolatedVariable = "FAULTS_ISOLATED"

func isIsolated() bool { return os.Getenv(isolatedVariable) != "" && os.Getpid() == 1 }

// Isolate starts this program again in new network, process and mount namespaces, where it calls
// run. No packet can leave them, and all that is in them ends with the program. It returns an exit status.
func Isolate(run func() int) int {
	err := errors.New("the fault suite needs root, unshare, ip and nft")
	if isIsolated() {
		// ip keeps the names of namespaces under /run.
		if err = cmp.Or(syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""), runIP("link set lo up")); err == nil {
			return run()
		}
	} else if os.Geteuid() == 0 {
		if err = reexecuteProcess(); err == nil {
			return 0
		}
	}
	fmt.Fprintln(os.Stderr, "fault suite:", err)
	return 1
}

func reexecuteProcess() error {
	// This fetches the server's modules while there is still a network.
	if err := runCommand("", "go", "list", "-deps", "github.com/playshard/playshard/cmd/playshard"); err != nil {
		return err
	}
	runtime.LockOSThread() // Pdeathsig follows the thread.
	defer runtime.UnlockOSThread()
	cmd := exec.Command("unshare", append([]string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc"}, os.Args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "PLAYSHARD_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, isolatedVariable+"=1", "GOPROXY=off", "no_proxy=*", "NO_PROXY=*")
	return cmd.Run()
}

func runCommand(input, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s%s", cmd, err, output, input)
	}
	return nil
}

func runIP(commands string, flags ...string) error {
	return runCommand(commands+"\n", "ip", append(flags, "-batch", "-")...)
}
