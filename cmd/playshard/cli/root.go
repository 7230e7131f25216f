// Package cli is the playshard command line. Its commands parse, call a package that does the work,
// and print.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "playshard",
		Short:         "A sharded, replicated store for multiplayer games",
		Version:       readBuildInfo().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newDevCommand(),
		newServeCommand(),
		newStatusCommand(),
		newNodeCommand(),
		newPartitionCommand(),
		newBalancerCommand(),
		newRecoverCommand(),
		newHashMapCommand(),
		newSortedMapCommand(),
		newQueueCommand(),
		newLockCommand(),
		newMessageCommand(),
		newStructuresCommand(),
		newDataStoreCommand(),
		newUniverseCommand(),
		newKeyCommand(),
		newSimulateCommand(),
		newLoadCommand(),
		newRunCommand(),
		newCheckCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newVersionCommand(),
		newReferenceCommand(),
	)
	forceDecimalFlags(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	return root
}

// Main runs one command and returns its exit status: 0, or else 1 unless the command's error has an
// ExitStatus method.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	cmd, _, _ := root.Find(args) // For an unknown command it returns root, and ExecuteContext reports the error.
	ctx, stop := handleSignals(cmd)
	defer stop()
	root.SetArgs(escapeNegativeArgs(root, args))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New(strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1))
	}
	fmt.Fprintln(stderr, "playshard:", escapeControlChars(strings.Join(strings.Fields(err.Error()), " ")))
	if e, ok := errors.AsType[exitError](err); ok {
		return e.ExitStatus()
	}
	return 1
}

type exitError interface {
	error
	ExitStatus() int
}
