package platform

import (
	"errors"
	"os/exec"

	"golang.org/x/sys/windows"
)

// RunProcessTree runs a command from exec.CommandContext. The command and the processes that it has
// started are killed when the context ends, when the command exits, or when this process dies.
func RunProcessTree(cmd *exec.Cmd) error {
	job, err := newJob()
	if err != nil {
		return err
	}
	defer windows.CloseHandle(job)
	cmd.SysProcAttr = newChildAttributes()
	cmd.Cancel = func() error { return errors.Join(cmd.Process.Kill(), windows.TerminateJobObject(job, 1)) }
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := assignToJob(job, cmd.Process); err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return cmd.Wait()
}
