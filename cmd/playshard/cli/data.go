package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// dataRetryTimeout is longer than a failover, and short enough for interactive use.
const dataRetryTimeout = 10 * time.Second

// namespaceFlags select the universe and the scope of a command.
type namespaceFlags struct {
	universe int64
	scope    pb.Scope
}

func (s *namespaceFlags) addFlags(cmd *cobra.Command) {
	s.addUniverseFlag(cmd)
	addScopeFlag(cmd, &s.scope)
}

func (s *namespaceFlags) addUniverseFlag(cmd *cobra.Command) {
	cmd.Flags().Int64Var(&s.universe, "universe", 1, "the universe's ID")
}

// dataCall holds the arguments, output and client of a command on a structure. args[0] is the name of the
// structure.
type dataCall struct {
	output
	cmd    *cobra.Command
	args   []string
	target *target
	client *client.Client
}

// newDataCommand returns a command on a memory store's structure.
func newDataCommand(use, short string, run func(context.Context, *dataCall) error) *cobra.Command {
	var space namespaceFlags
	cmd := newClientCommand(use, short, &space, run)
	space.addFlags(cmd)
	return cmd
}

// newClientCommand returns a command that dials the cluster, and then runs.
func newClientCommand(use, short string, space *namespaceFlags, run func(context.Context, *dataCall) error) *cobra.Command {
	var t target
	d := dataCall{target: &t}
	cmd := &cobra.Command{Use: use, Short: short, Args: validateArgs}
	t.addFlags(cmd)
	d.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		addrs, apiKey, err := t.resolve()
		if err != nil {
			return err
		}
		tlsConfig, err := t.loadTLSConfig()
		if err != nil {
			return err
		}
		c, err := client.Dial(cmd.Context(), client.Config{
			Addrs: addrs, APIKey: apiKey, TLS: tlsConfig, Universe: space.universe, Scope: space.scope, RetryFor: dataRetryTimeout,
		})
		if errors.Is(err, client.ErrInternalError) {
			return t.newUnreachableError()
		}
		if err != nil {
			return err
		}
		defer c.Close()
		d.bindStreams(cmd)
		d.cmd, d.args, d.client = cmd, args, c
		return run(cmd.Context(), &d)
	}
	return cmd
}

func (d *dataCall) hashMap() *client.HashMap[json.RawMessage] {
	return client.NewHashMap[json.RawMessage](d.client, d.args[0])
}

func (d *dataCall) sortedMap() *client.SortedMap[json.RawMessage] {
	return client.NewSortedMap[json.RawMessage](d.client, d.args[0])
}

func (d *dataCall) queue() *client.Queue[json.RawMessage] {
	return client.NewQueue[json.RawMessage](d.client, d.args[0])
}

// printWithUnits prints a result, to which it adds the units that the command spent.
func (d *dataCall) printWithUnits(result object, format string, args ...any) error {
	result["units"] = d.client.Units()
	return d.printLine(result, format, args...)
}

type rawItem = client.Item[json.RawMessage]

func convertItem(item rawItem) object {
	result := object{"key": item.Key, "value": item.Value, "version": item.Version, "expiresAtMs": item.ExpiresAt.UnixMilli()}
	if n, ok := item.SortKey.Number(); ok {
		result["sortKey"] = n
	} else if text, ok := item.SortKey.Text(); ok {
		result["sortKey"] = text
	}
	return result
}

// absentError has an exit status of its own, so that a script can tell an absent key from a failure.
type absentError struct{ name, key string }

func (e absentError) Error() string { return fmt.Sprintf("%q has no key %q", e.name, e.key) }
func (absentError) ExitStatus() int { return 2 }

func (d *dataCall) printItem(item rawItem, found bool, err error) error {
	if err != nil {
		return err
	}
	if !found {
		return absentError{d.args[0], d.args[1]}
	}
	return d.printWithUnits(convertItem(item), "%s", item.Value)
}

func (d *dataCall) printSetResult(overwrote bool, err error) error {
	if err != nil {
		return err
	}
	verb := "Created"
	if overwrote {
		verb = "Overwrote"
	}
	return d.printWithUnits(object{"overwrote": overwrote}, "%s %q.", verb, d.args[1])
}

func (d *dataCall) printRemoveResult(err error) error {
	if err != nil {
		return err
	}
	return d.printWithUnits(object{}, "Removed %q, if it was there.", d.args[1])
}

func (d *dataCall) printSize(size int, err error) error {
	if err != nil {
		return err
	}
	return d.printWithUnits(object{"size": size}, "%d", size)
}
