package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/node/platform"
)

const tokenVariable = "PLAYSHARD_LOCK_TOKEN"

func newLockCommand() *cobra.Command {
	var f lockFlags
	acquire := newDataCommand("acquire NAME KEY", "Take a lock and print its token; the exit status is 2 if another owner holds it", f.acquireLock)
	renew := newDataCommand("renew NAME KEY TOKEN", "Make a lock last for its TTL from now", f.renewLock)
	release := newDataCommand("release NAME KEY TOKEN", "Free a lock", f.releaseLock)
	run := newDataCommand("run NAME KEY -- COMMAND...", "Wait for a lock, and keep it while a command runs", f.runWithLock)
	run.Long = run.Short + ".\n\nCOMMAND finds the token in " + tokenVariable + ". It is killed, with the processes that it has\n" +
		"started, if the lock is lost or playshard ends. The exit status is COMMAND's, 128 plus the number\n" +
		"of a signal that killed it, or 2 if --wait expired."
	run.Example = `  playshard lock run jobs payouts -- ./pay.sh`
	addDurationFlag(run, "wait", "how long to wait for the lock (default forever)", func(d time.Duration) { f.wait = &d })
	for _, cmd := range []*cobra.Command{acquire, renew, run} {
		addDurationFlag(cmd, "ttl", "how long the lock lasts unless it is renewed (default 30s)", func(d time.Duration) { f.ttl = &d })
	}
	for _, cmd := range []*cobra.Command{acquire, run} {
		cmd.Flags().StringVar(&f.owner, "owner", "", "tells others who has the lock")
	}
	group := newCommandGroup("lock", "Use a lock with a fencing token", acquire, renew, release, run)
	group.Long = group.Short + ".\n\nA lock is the item KEY of the hash map NAME. " + extensionHelp
	return group
}

type lockFlags struct {
	ttl, wait *time.Duration
	owner     string
}

func (f *lockFlags) newLocks(d *dataCall) *client.Locks {
	locks := client.NewLocks(d.client, d.args[0]).WithOwner(f.owner)
	if f.ttl != nil {
		return locks.WithTTL(*f.ttl)
	}
	return locks
}

// statusError is a failure with an exit status of its own.
type statusError struct {
	error
	status int
}

func (e statusError) ExitStatus() int { return e.status }

func addLockedExitStatus(err error) error {
	if errors.Is(err, client.ErrLocked) {
		return statusError{err, 2}
	}
	return err
}

// printLease prints the token as a JSON string, since one may be above 2^53.
func (d *dataCall) printLease(lease client.Lease, err error) error {
	if err != nil {
		return addLockedExitStatus(err)
	}
	token := strconv.FormatUint(lease.Token, 10)
	return d.printWithUnits(object{"token": token, "owner": lease.Owner, "expiresAtMs": lease.ExpiresAt.UnixMilli()}, "%s", token)
}

func (d *dataCall) parseToken() (uint64, error) {
	token, err := strconv.ParseUint(d.args[2], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("InvalidRequest: TOKEN must be the number that acquire printed, not %q", d.args[2])
	}
	return token, nil
}

func (f *lockFlags) acquireLock(ctx context.Context, d *dataCall) error {
	return d.printLease(f.newLocks(d).Take(ctx, d.args[1]))
}

func (f *lockFlags) renewLock(ctx context.Context, d *dataCall) error {
	token, err := d.parseToken()
	if err != nil {
		return err
	}
	return d.printLease(f.newLocks(d).Renew(ctx, d.args[1], token))
}

func (f *lockFlags) releaseLock(ctx context.Context, d *dataCall) error {
	token, err := d.parseToken()
	if err == nil {
		err = f.newLocks(d).Release(ctx, d.args[1], token)
	}
	if err != nil {
		return err
	}
	return d.printWithUnits(object{}, "Released %q.", d.args[1])
}

func (f *lockFlags) runWithLock(ctx context.Context, d *dataCall) error {
	lock, err := f.waitForLock(ctx, f.newLocks(d), d.args[1])
	if err != nil {
		return addLockedExitStatus(err)
	}
	lockCtx, stop := context.WithCancel(lock.Context())
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	program := exec.CommandContext(lockCtx, d.args[2], d.args[3:]...)
	program.Stdin, program.Stdout, program.Stderr = d.cmd.InOrStdin(), d.out, d.stderr
	program.Env = append(os.Environ(), fmt.Sprint(tokenVariable, "=", lock.Token()))
	err = platform.RunProcessTree(program)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = statusError{fmt.Errorf("%s: %w", d.args[2], err), getExitStatus(exit)}
	}
	return cmp.Or(lock.Err(), err, lock.Release(ctx))
}

// getExitStatus returns the status as a shell does: 128 plus the number of a signal that killed the process.
func getExitStatus(exit *exec.ExitError) int {
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}

func (f *lockFlags) waitForLock(ctx context.Context, locks *client.Locks, key string) (*client.Lock, error) {
	if f.wait == nil {
		return locks.Acquire(ctx, key)
	}
	lock, err := locks.TryAcquire(ctx, key)
	if !errors.Is(err, client.ErrLocked) {
		return lock, err
	}
	waitCtx, cancel := context.WithTimeout(ctx, *f.wait)
	defer cancel()
	lock, waitErr := locks.Acquire(waitCtx, key)
	if errors.Is(waitErr, context.DeadlineExceeded) {
		return nil, err
	}
	return lock, waitErr
}
