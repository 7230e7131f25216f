package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newHashMapCommand() *cobra.Command {
	return newCommandGroup("hashmap", "Use a hash map",
		newDataCommand("get NAME KEY", "Print a key's value; the exit status is 2 if it is absent", func(ctx context.Context, d *dataCall) error {
			return d.printItem(d.hashMap().GetItem(ctx, d.args[1]))
		}),
		newDataCommand("remove NAME KEY", "Remove a key", func(ctx context.Context, d *dataCall) error {
			return d.printRemoveResult(d.hashMap().Remove(ctx, d.args[1]))
		}),
		newDataCommand("get-many NAME KEY...", "Print the items of up to 200 keys", getHashMapItems),
		newHashMapSetCommand(), newHashMapUpdateCommand(), newHashMapListCommand(), newMapWatchCommand((*dataCall).hashMap),
		newHashMapIncrementCommand(), newGetBatchCommand((*dataCall).hashMap), newSetBatchCommand((*dataCall).hashMap),
		newExportCommand(pb.Kind_HASH_MAP), newImportCommand(pb.Kind_HASH_MAP))
}

func newHashMapSetCommand() *cobra.Command {
	var arg valueArg
	var options []client.WriteOption
	cmd := newDataCommand("set NAME KEY VALUE", "Store a value", func(ctx context.Context, d *dataCall) error {
		value, err := arg.read(d.cmd, d.args[2])
		if err != nil {
			return err
		}
		return d.printSetResult(d.hashMap().Set(ctx, d.args[1], value, options...))
	})
	cmd.Example = `  playshard hashmap set inventory ana '{"coins":100}' --ttl 1h`
	arg.addFlags(cmd)
	addTTLFlag(cmd, &options)
	return cmd
}

func newHashMapUpdateCommand() *cobra.Command {
	var options []client.WriteOption
	cmd := newDataCommand("update NAME KEY -- COMMAND...", "Change a value atomically, through a command", func(ctx context.Context, d *dataCall) error {
		return d.printUpdateResult(d.hashMap().Update(ctx, d.args[1], func(old json.RawMessage, _ bool) (json.RawMessage, error) {
			return d.runTransform(ctx, old)
		}, options...))
	})
	cmd.Long = cmd.Short + ".\n\n" + transformHelp
	cmd.Example = `  playshard hashmap update inventory ana -- jq '.coins += 10'`
	addTTLFlag(cmd, &options)
	return cmd
}

func getHashMapItems(ctx context.Context, d *dataCall) error {
	items, err := d.hashMap().GetMany(ctx, d.args[1:]...)
	if err != nil {
		return err
	}
	l := newListing("KEY", "EXPIRES", "VALUE")
	l.addHashMapItems(items)
	return d.printTables(object{"items": l.objects, "units": d.client.Units()}, l.rows)
}

func newHashMapListCommand() *cobra.Command {
	var p paging
	cmd := newDataCommand("list NAME", "List a hash map's items", func(ctx context.Context, d *dataCall) error {
		l := d.newListingWithUnits("KEY", "EXPIRES", "VALUE")
		return p.fetchAndPrint(&d.output, "items", l, func(token string) (string, error) {
			page, err := d.hashMap().List(ctx, int(p.count), token)
			l.addHashMapItems(page.Items)
			return page.Next, err
		})
	})
	p.addFlags(cmd)
	return cmd
}

func (l *listing) addHashMapItems(items []rawItem) {
	for _, item := range items {
		l.add(convertItem(item), item.Key, formatTime(item.ExpiresAt.UnixMilli()), string(item.Value))
	}
}
