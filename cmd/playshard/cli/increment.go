package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
)

const extensionHelp = "Roblox has no such call."

func newHashMapIncrementCommand() *cobra.Command {
	var options []client.IncrementOption
	cmd := newDataCommand("increment NAME KEY [AMOUNT]", "Add to a key's value atomically, and print the sum", func(ctx context.Context, d *dataCall) error {
		sum, err := d.hashMap().Increment(ctx, d.args[1], json.RawMessage(d.getAmountArg()), options...)
		if err != nil {
			return err
		}
		return d.printWithUnits(object{"value": sum}, "%s", sum)
	})
	cmd.Example = `  playshard hashmap increment coins ana -25`
	addIncrementHelpAndFlags(cmd, &options)
	return cmd
}

func newSortedMapIncrementCommand() *cobra.Command {
	var options []client.IncrementOption
	var initial string
	cmd := newDataCommand("increment NAME KEY [AMOUNT]", "Add to a key's sort key atomically, and print the sum", func(ctx context.Context, d *dataCall) error {
		amount, err := strconv.ParseFloat(d.getAmountArg(), 64)
		if err != nil {
			return fmt.Errorf("InvalidRequest: AMOUNT must be a number, not %q", d.getAmountArg())
		}
		item, err := d.sortedMap().Increment(ctx, d.args[1], amount, json.RawMessage(initial), options...)
		if err != nil {
			return err
		}
		return d.printWithUnits(convertItem(item), "%s", item.SortKey)
	})
	cmd.Example = `  playshard sortedmap increment leaderboard ana 25 --initial-value '{"level":1}'`
	cmd.Flags().StringVar(&initial, "initial-value", "{}", "the item's value if the key is new, as JSON")
	addIncrementHelpAndFlags(cmd, &options)
	return cmd
}

func addIncrementHelpAndFlags(cmd *cobra.Command, options *[]client.IncrementOption) {
	cmd.Long = cmd.Short + ".\n\nAMOUNT defaults to 1, and an absent key counts as 0. Without --ttl, an item keeps its deadline.\n" + extensionHelp
	addDurationFlag(cmd, "ttl", "lifetime from now, such as 90, 10m or 7d", func(d time.Duration) { *options = append(*options, client.TTL(d)) })
	addDurationFlag(cmd, "initial-ttl", "lifetime if the key is new (default 45d)", func(d time.Duration) { *options = append(*options, client.InitialTTL(d)) })
	cmd.MarkFlagsMutuallyExclusive("ttl", "initial-ttl")
}

func (d *dataCall) getAmountArg() string {
	if len(d.args) < 3 {
		return "1"
	}
	return d.args[2]
}
