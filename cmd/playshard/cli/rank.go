package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
)

func newRankCommand() *cobra.Command {
	var around client.Around
	cmd := newDataCommand("rank NAME KEY", "Print a key's rank, from 1; the exit status is 2 if it is absent", func(ctx context.Context, d *dataCall) error {
		ranking, err := d.sortedMap().Rank(ctx, d.args[1], around)
		if err != nil {
			return err
		}
		if ranking.Rank == 0 {
			return absentError{d.args[0], d.args[1]}
		}
		l := newListing("RANK", "KEY", "SORT KEY", "VALUE")
		for i, item := range ranking.Items {
			l.add(convertItem(item), strconv.Itoa(ranking.First+i), item.Key, item.SortKey.String(), string(item.Value))
		}
		result := object{"rank": ranking.Rank, "size": ranking.Size, "firstRank": ranking.First, "items": l.objects, "units": d.client.Units()}
		if around.Before+around.After == 0 {
			return d.printLine(result, "%d", ranking.Rank)
		}
		return d.printTables(result, l.rows)
	})
	cmd.Long = cmd.Short + ".\n\n" + extensionHelp
	cmd.Example = `  playshard sortedmap rank leaderboard ana --descending --before 2 --after 2`
	cmd.Flags().BoolVar(&around.Descending, "descending", false, "count from the upper end")
	cmd.Flags().IntVar(&around.Before, "before", 0, "also list this many items before the key")
	cmd.Flags().IntVar(&around.After, "after", 0, "also list this many items after the key")
	return cmd
}

func newRankAtCommand() *cobra.Command {
	var at client.Bound
	var descending bool
	cmd := newDataCommand("rank-at NAME", "Print the rank that an item would have at a position", func(ctx context.Context, d *dataCall) error {
		rank, size, err := d.sortedMap().RankAt(ctx, at, descending)
		if err != nil {
			return err
		}
		return d.printWithUnits(object{"rank": rank, "size": size}, "%d", rank)
	})
	cmd.Long = cmd.Short + ".\n\n" + extensionHelp
	cmd.Example = `  playshard sortedmap rank-at leaderboard --sort-key 90 --descending`
	cmd.Flags().BoolVar(&descending, "descending", false, "count from the upper end")
	cmd.Flags().StringVar(&at.Key, "key", "", "the position's key; without it, ties share a rank")
	addSortKeyFlag(cmd, "sort-key", "the position's sort key", &at.SortKey)
	cmd.MarkFlagsOneRequired("key", "sort-key")
	return cmd
}
