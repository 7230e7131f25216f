package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/adminkey"
	"github.com/playshard/playshard/cluster/settingerr"
	"github.com/playshard/playshard/cmd/playshard/settings"
	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/node/gctuner"
	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/replica"
)

const serveHelp = `Run one node until it gets SIGINT or SIGTERM. It ignores SIGHUP.

The node listens on --port for gRPC, and on the next three ports for HTTP, peers and gossip.

Every node of a cluster needs the same secret, from --secret-file or $PLAYSHARD_SECRET, which
secures the traffic between them. A lone node on loopback makes its own. Off loopback, the gRPC and
HTTP ports need --tls-cert and --tls-key, or --allow-plaintext.

To found a cluster, start each of its nodes with the same --founders, and with --join naming the
peer ports of the others. The order does not matter. The node with the lowest name sets the
partitions and the admin key. To add a node, give it --join and no --founders.

A flag such as --log-level can also be given as $PLAYSHARD_SERVE_LOG_LEVEL, or as log-level in the
YAML file that --config names. A flag wins over a variable, and a variable over the file.

` + webhookHelp

const webhookHelp = `If $PLAYSHARD_ALERT_WEBHOOK holds a URL, alerts are posted to it.`

const serveExample = `  playshard serve
  playshard serve --config /etc/playshard/playshard.yaml --check
  playshard serve --name n1 --bind 10.0.0.1 --founders 3 --join 10.0.0.2:7402,10.0.0.3:7402 \
      --secret-file cluster.secret --tls-cert cert.pem --tls-key key.pem`

type serveFlags struct {
	node         cluster.Config
	network      networkFlags
	keyFile      string
	devStateFile string
	logLevel     slog.Level
	supervised   bool
	check        bool
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:         "serve",
		Short:       "Run one node",
		Long:        serveHelp,
		Example:     serveExample,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{daemonAnnotation: ""},
		RunE:        func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	settings.AddPathFlag(flags, new(string), "config", "", "YAML `file` with settings, named as these flags are")
	flags.BoolVar(&f.check, "check", false, "check the settings, print those that were given and where, and exit")
	flags.StringVar(&f.node.Name, "name", "n1", "name of the node, unique in its cluster")
	settings.AddPathFlag(flags, &f.node.Dir, "dir", "playshard-data", "data directory")
	f.network.addFlags(cmd)
	flags.IntVar(&f.node.Founders, "founders", 0, "how many nodes found the cluster together (default 1, or with --join none: the node only joins)")
	flags.IntVar(&f.node.Partitions, "partitions", cluster.DefaultPartitions, "partitions of a new cluster")
	flags.IntVar(&f.node.MemoryGroups, "memory-groups", 0, "number of memory groups; the highest value of any node counts (default one per node, and at least 3)")
	flags.IntVar(&f.node.DurableGroups, "durable-groups", 0, "number of durable groups, which hold the data stores; the highest value of any node counts (default 1 up to 3 nodes, and then one per node)")
	settings.AddPathFlag(flags, &f.keyFile, "admin-key-file", "", "file with the admin key of a new cluster (default a random key, written to DIR/admin.key)")
	flags.BoolVar(&f.node.FsyncAll, "fsync", false, "fsync each commit of the memory groups, not once a second")
	flags.DurationVar(&f.node.HeartbeatTimeout, "heartbeat-timeout", replica.DefaultHeartbeatTimeout, "how long a leader may be silent before an election; the same on every node")
	flags.DurationVar(&f.node.ReplaceAfter, "replace-after", cluster.DefaultReplaceAfter, "how long a node may be down before its replicas go to others; the same on every node")
	settings.AddSizeFlag(flags, &f.node.MemoryLimit, "memory-limit", "most memory that the process may use, such as 2GB or 2GiB; it refuses growth once live data takes 60% of it (default from the machine or its cgroup)")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	flags.BoolVar(&f.supervised, "supervised", false, "stop when standard input ends")
	flags.StringVar(&f.devStateFile, "dev-state", "", "file with the clock offset and the faults, which only `playshard dev` gives")
	flags.Lookup("dev-state").Hidden = true
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command) error {
	given, err := applySettings(cmd.Flags())
	if err != nil {
		return err
	}
	cfg, err := f.buildConfig(cmd)
	if err != nil {
		return addSettingOrigins(err, given)
	}
	warnOfUnprefixedVariables(cmd.Flags(), cfg.Logger)
	if f.check {
		return printSettings(cmd, given)
	}
	return addSettingOrigins(f.serve(cmd, cfg), given)
}

func (f *serveFlags) serve(cmd *cobra.Command, cfg cluster.Config) error {
	if err := limitMemory(cfg.MemoryLimit); err != nil {
		return err
	}
	defer gctuner.Start(gctuner.ComputeNodePercent)()
	ctx := cmd.Context()
	if f.supervised {
		ctx = cancelOnEOF(ctx, cmd.InOrStdin())
	}
	node, err := cluster.Start(ctx, cfg)
	if err != nil {
		if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
			return nil
		}
		return err
	}
	self := node.Self()
	cfg.Logger.Info("serving", "cluster", self.ClusterId, "grpc", self.Grpc, "http", self.Http, "peer", self.Peer)
	if err := node.Wait(ctx); err != nil {
		_ = node.Abort() // It can only return err again.
		return err
	}
	cfg.Logger.Info("stopping")
	return node.Close()
}

func (f *serveFlags) buildConfig(cmd *cobra.Command) (cfg cluster.Config, err error) {
	switch cfg = f.node; {
	case cmd.Flags().Changed("founders") && cfg.Founders < 1:
		return cfg, settingerr.Invalidf("founders", "--founders is %d; it must be 1 to %d", cfg.Founders, cluster.MaxFounders)
	case cfg.ReplaceAfter <= 0:
		return cfg, settingerr.Invalidf("replace-after", "--replace-after is %s; it must be positive", cfg.ReplaceAfter)
	case cfg.MemoryLimit > 0 && cfg.MemoryLimit < memlimit.MinLimitBytes:
		return cfg, settingerr.Invalidf("memory-limit", "--memory-limit is %d bytes, which is too small to serve; give at least %dMiB, with its unit", cfg.MemoryLimit, memlimit.MinLimitBytes>>20)
	case cfg.Partitions < 1:
		return cfg, settingerr.Invalidf("partitions", "--partitions is %d; it must be 1 to %d", cfg.Partitions, cluster.MaxPartitions)
	}
	if cfg.AlertWebhook, err = readAlertWebhook(); err != nil {
		return cfg, err
	}
	cfg.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: f.logLevel})).With("node", cfg.Name)
	if err := f.network.applyToConfig(&cfg); err != nil {
		return cfg, err
	}
	if cfg.AdminKey, err = f.loadAdminKey(cfg.Logger); err != nil {
		return cfg, err
	}
	if f.devStateFile != "" {
		if cfg.Dev, err = devstate.OpenFile(f.devStateFile); err != nil {
			return cfg, err
		}
	}
	return cfg, cfg.Check()
}

// readAlertWebhook returns $PLAYSHARD_ALERT_WEBHOOK. It has no flag, because the URL holds a secret and
// process lists are public.
func readAlertWebhook() (string, error) {
	webhook := os.Getenv("PLAYSHARD_ALERT_WEBHOOK")
	if err := cluster.CheckAlertWebhook(webhook); err != nil {
		return "", fmt.Errorf("$PLAYSHARD_ALERT_WEBHOOK: %w", err)
	}
	return webhook, nil
}

// loadAdminKey returns the source of the admin key. It reads --admin-key-file at once, so that any node
// reports a bad file. Without that flag, only the node that founds the cluster generates a key.
func (f *serveFlags) loadAdminKey(logger *slog.Logger) (func() (string, error), error) {
	if f.keyFile != "" {
		secret, err := adminkey.Read(f.keyFile)
		return func() (string, error) { return secret, nil }, settingerr.Wrap(redactPath(err, f.keyFile), "admin-key-file")
	}
	return func() (string, error) {
		path := filepath.Join(f.node.Dir, "admin.key")
		logger.Info("founding a cluster", "admin_key_file", path)
		return adminkey.LoadOrCreate(path)
	}, nil
}

// cancelOnEOF returns a context that is cancelled when input ends. A read of standard input cannot be
// cancelled, so its goroutine runs until the input or the process ends.
func cancelOnEOF(ctx context.Context, input io.Reader) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, input) // A read error counts as EOF.
	}()
	return ctx
}
