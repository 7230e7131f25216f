package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

func newQueueCancelCommand() *cobra.Command {
	cmd := newDataCommand("cancel NAME ID", "Remove one item by its id; the exit status is 2 if it is absent", func(ctx context.Context, d *dataCall) error {
		done, err := d.queue().Cancel(ctx, d.args[1])
		switch result := (object{"wasHidden": done.WasHidden}); {
		case err != nil:
			return err
		case !done.Removed:
			return absentError{d.args[0], d.args[1]}
		case done.WasHidden:
			return d.printWithUnits(result, "Cancelled the item, which a reader had already taken.")
		default:
			return d.printWithUnits(result, "Cancelled the item.")
		}
	})
	cmd.Long = cmd.Short + ".\n\n" + extensionHelp
	return cmd
}

func newQueueExtendCommand() *cobra.Command {
	invisibility := 30 * time.Second
	cmd := newDataCommand("extend NAME READ_ID", "Keep the items of a read hidden for longer", func(ctx context.Context, d *dataCall) error {
		done, err := d.queue().Extend(ctx, d.args[1], invisibility)
		if err != nil {
			return err
		}
		untilMs := done.Until.UnixMilli()
		return d.printWithUnits(object{"ids": done.IDs, "hiddenUntilMs": untilMs}, "Hid the read's items until %s; it has %d.", formatTime(untilMs), len(done.IDs))
	})
	cmd.Long = cmd.Short + ".\n\n" + extensionHelp
	addDurationFlag(cmd, "invisibility", "how long from now; 0 makes them visible (default 30s)", func(d time.Duration) { invisibility = d })
	return cmd
}
