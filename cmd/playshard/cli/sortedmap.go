package cli

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newSortedMapCommand() *cobra.Command {
	return newCommandGroup("sortedmap", "Use a sorted map",
		newDataCommand("get NAME KEY", "Print a key's value; the exit status is 2 if it is absent", func(ctx context.Context, d *dataCall) error {
			return d.printItem(d.sortedMap().Get(ctx, d.args[1]))
		}),
		newDataCommand("remove NAME KEY", "Remove a key", func(ctx context.Context, d *dataCall) error {
			return d.printRemoveResult(d.sortedMap().Remove(ctx, d.args[1]))
		}),
		newDataCommand("size NAME", "Count the items", func(ctx context.Context, d *dataCall) error {
			return d.printSize(d.sortedMap().Size(ctx))
		}),
		newSortedMapSetCommand(), newSortedMapUpdateCommand(), newSortedMapRangeCommand(), newMapWatchCommand((*dataCall).sortedMap),
		newSortedMapIncrementCommand(), newRankCommand(), newRankAtCommand(),
		newGetBatchCommand((*dataCall).sortedMap), newSetBatchCommand((*dataCall).sortedMap),
		newExportCommand(pb.Kind_SORTED_MAP), newImportCommand(pb.Kind_SORTED_MAP))
}

func newSortedMapSetCommand() *cobra.Command {
	var arg valueArg
	var sortKey client.SortKey
	var options []client.SortedOption
	cmd := newDataCommand("set NAME KEY VALUE", "Store a value and its sort key", func(ctx context.Context, d *dataCall) error {
		value, err := arg.read(d.cmd, d.args[2])
		if err != nil {
			return err
		}
		return d.printSetResult(d.sortedMap().Set(ctx, d.args[1], value, append(options, sortKey)...))
	})
	cmd.Example = `  playshard sortedmap set leaderboard ana '{"level":4}' --sort-key 90`
	arg.addFlags(cmd)
	addTTLFlag(cmd, &options)
	addSortKeyFlag(cmd, "sort-key", "the item's sort key", &sortKey)
	return cmd
}

func newSortedMapUpdateCommand() *cobra.Command {
	var sortKey client.SortKey
	var options []client.WriteOption
	cmd := newDataCommand("update NAME KEY -- COMMAND...", "Change a value atomically, through a command", func(ctx context.Context, d *dataCall) error {
		item, written, err := d.sortedMap().Update(ctx, d.args[1], func(old rawItem, _ bool) (json.RawMessage, client.SortKey, error) {
			value, err := d.runTransform(ctx, old.Value)
			return value, cmp.Or(sortKey, old.SortKey), err
		}, options...)
		return d.printUpdateResult(item.Value, written, err)
	})
	cmd.Long = cmd.Short + ".\n\n" + transformHelp + " The item keeps its sort key, unless --sort-key gives a new one."
	cmd.Example = `  playshard sortedmap update leaderboard ana --sort-key 95 -- jq '.level += 1'`
	addTTLFlag(cmd, &options)
	addSortKeyFlag(cmd, "sort-key", "the item's new sort key", &sortKey)
	return cmd
}

func newSortedMapRangeCommand() *cobra.Command {
	var p paging
	var r client.Range
	cmd := newDataCommand("range NAME", "List items in order, between two exclusive bounds", func(ctx context.Context, d *dataCall) error {
		r.Count = int(p.count)
		l := d.newListingWithUnits("KEY", "SORT KEY", "EXPIRES", "VALUE")
		return p.fetchAndPrint(&d.output, "items", l, func(token string) (string, error) {
			page, err := d.sortedMap().List(ctx, r, token)
			for _, item := range page.Items {
				l.add(convertItem(item), item.Key, item.SortKey.String(), formatTime(item.ExpiresAt.UnixMilli()), string(item.Value))
			}
			return page.Next, err
		})
	})
	cmd.Aliases = []string{"list"}
	cmd.Example = `  playshard sortedmap range leaderboard --descending --count 10`
	p.addFlags(cmd)
	cmd.Flags().BoolVar(&r.Descending, "descending", false, "start from the upper end")
	cmd.Flags().StringVar(&r.Lower.Key, "lower-key", "", "the lower bound's key")
	cmd.Flags().StringVar(&r.Upper.Key, "upper-key", "", "the upper bound's key")
	addSortKeyFlag(cmd, "lower-sort-key", "the lower bound's sort key", &r.Lower.SortKey)
	addSortKeyFlag(cmd, "upper-sort-key", "the upper bound's sort key", &r.Upper.SortKey)
	return cmd
}
