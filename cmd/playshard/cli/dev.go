package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/cmd/playshard/settings"
)

const devHelp = `Run a cluster on this machine until it is interrupted.

The nodes n1, n2... are child processes on 127.0.0.1. Node i takes the port --port + 10(i-1) for
gRPC, and the next three for HTTP, peers and gossip. A node that dies is not restarted.

Run again, dev resumes the same data, and changes only what the flags that you give say. A
larger --nodes adds nodes, and a node whose directory is gone joins anew.

--fixtures fills universe 1 of a new or --fresh cluster from files that the export commands write. The
directory holds KIND/NAME.jsonl, where KIND is hashmap, sortedmap, queue, datastore or ordered.

` + webhookHelp

type devFlags struct {
	dir, limits, apiKey string
	fixtures            string
	nodes, port         int
	users               int64
	fresh               bool
}

func newDevCommand() *cobra.Command {
	var f devFlags
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a cluster on this machine",
		Long:  devHelp,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	settings.AddPathFlag(cmd.PersistentFlags(), &f.dir, "dir", "", "directory of the cluster (default $PLAYSHARD_DIR or "+local.DefaultDir+")")
	flags := cmd.Flags()
	flags.IntVar(&f.nodes, "nodes", local.DefaultNodes, "number of nodes")
	flags.IntVar(&f.port, "port", local.DefaultPort, "gRPC port of the first node")
	flags.Int64Var(&f.users, "users", local.DefaultUsers, "concurrent and lifetime users of universe 1, which set its quotas")
	flags.StringVar(&f.limits, "limits", "roblox", "limits of universe 1: roblox or off")
	flags.StringVar(&f.apiKey, "api-key", "", "admin API key (default a random one)")
	flags.BoolVar(&f.fresh, "fresh", false, "erase the directory's cluster and start empty")
	settings.AddPathFlag(flags, &f.fixtures, "fixtures", "", "`directory` of JSON Lines files that a new cluster starts from")
	cmd.AddCommand(
		newDevClockCommand(),
		newDevFaultCommand(),
		f.newAddCommand(),
		f.newActionCommand(local.KillNode, "Kill a node at once, as a crash would"),
		f.newActionCommand(local.StopNode, "Stop a node after it transfers leadership of its groups"),
		f.newActionCommand(local.StartNode, "Start a node that was stopped or killed"),
		f.newActionCommand(local.PauseNode, "Suspend a node's process"),
		f.newActionCommand(local.ResumeNode, "Resume a paused node"),
	)
	return cmd
}

func (f *devFlags) newActionCommand(action local.Action, short string) *cobra.Command {
	return &cobra.Command{
		Use:   string(action) + " NODE",
		Short: short,
		Args:  validateArgs,
		RunE:  func(cmd *cobra.Command, args []string) error { return f.requestAction(cmd, action, args[0]) },
	}
}

func (f *devFlags) newAddCommand() *cobra.Command {
	return &cobra.Command{
		Use:   string(local.AddNode),
		Short: "Start one more node, which then takes its share of replicas",
		Args:  validateArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.requestAction(cmd, local.AddNode, "") },
	}
}

func (f *devFlags) requestAction(cmd *cobra.Command, action local.Action, node string) error {
	dir, err := resolveClusterDir(f.dir)
	if err != nil {
		return err
	}
	outcome, err := local.SendAction(cmd.Context(), dir, action, node)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), escapeControlChars(outcome))
	return err
}

func (f *devFlags) run(cmd *cobra.Command) error {
	cfg, err := f.buildConfig(cmd)
	if err != nil {
		return err
	}
	fixtures := &devFixtures{directory: f.fixtures, users: f.users, limitsOff: f.limits == "off"}
	if f.fixtures != "" {
		cfg.Seeder = fixtures
	}
	startedAt := time.Now()
	supervisor, err := local.Start(cmd.Context(), cfg)
	if err != nil {
		if cmd.Context().Err() != nil {
			return nil
		}
		return err
	}
	if cfg.Seeder != nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Loaded %s from %s.\n", formatEntryCount(fixtures.loadedCount), escapeControlChars(f.fixtures))
	}
	if supervisor.HasLostQuorum() {
		fmt.Fprint(cmd.OutOrStdout(), lostQuorumBanner)
	} else {
		fmt.Fprint(cmd.OutOrStdout(), formatDevBanner(supervisor.Info(), supervisor.Universe(), f.dir, time.Since(startedAt)))
	}
	<-cmd.Context().Done()
	return supervisor.Close()
}

func (f *devFlags) buildConfig(cmd *cobra.Command) (local.Config, error) {
	if f.limits != "roblox" && f.limits != "off" {
		return local.Config{}, fmt.Errorf("--limits is %q; it must be roblox or off", f.limits)
	}
	if _, err := readAlertWebhook(); err != nil { // The nodes inherit the variable.
		return local.Config{}, err
	}
	dir, err := resolveClusterDir(f.dir)
	if err != nil {
		return local.Config{}, err
	}
	executable, err := os.Executable()
	return local.Config{
		Dir:        dir,
		Fresh:      f.fresh,
		Nodes:      getFlagIfSet(cmd, "nodes", f.nodes),
		Port:       getFlagIfSet(cmd, "port", f.port),
		Users:      getFlagIfSet(cmd, "users", f.users),
		LimitsOff:  getFlagIfSet(cmd, "limits", f.limits == "off"),
		APIKey:     getFlagIfSet(cmd, "api-key", f.apiKey),
		Executable: executable,
		Events:     cmd.OutOrStdout(),
	}, err
}

// getFlagIfSet returns a flag's value, or nil if the command line does not have the flag.
func getFlagIfSet[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}
