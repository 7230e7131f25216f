package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// daemonAnnotation marks a command that outlives its terminal and the reader of its log.
const daemonAnnotation = "daemon"

// handleSignals returns a context that SIGINT, SIGTERM and SIGHUP end, so that cmd can clean up. A
// daemon discards SIGHUP and SIGPIPE instead. Under nohup, SIGHUP stays ignored.
func handleSignals(cmd *cobra.Command) (ctx context.Context, stop func()) {
	stopSignals, discarded := []os.Signal{os.Interrupt, syscall.SIGTERM}, make(chan os.Signal, 1)
	if _, isDaemon := cmd.Annotations[daemonAnnotation]; isDaemon {
		signal.Notify(discarded, syscall.SIGHUP, syscall.SIGPIPE)
	} else if !signal.Ignored(syscall.SIGHUP) {
		stopSignals = append(stopSignals, syscall.SIGHUP)
	}
	ctx, cancel := signal.NotifyContext(context.Background(), stopSignals...)
	return ctx, func() {
		cancel()
		signal.Stop(discarded)
	}
}
