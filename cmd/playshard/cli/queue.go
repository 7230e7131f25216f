package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cmd/playshard/settings"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newQueueCommand() *cobra.Command {
	return newCommandGroup("queue", "Use a queue",
		newDataCommand("remove NAME READ_ID", "Remove the items that a read took", func(ctx context.Context, d *dataCall) error {
			if err := d.queue().Remove(ctx, d.args[1]); err != nil {
				return err
			}
			return d.printWithUnits(object{}, "Removed the items of that read, if they were still hidden.")
		}),
		newQueueAddCommand(), newQueueReadCommand(), newQueueSizeCommand(), newQueuePeekCommand(), newQueueWatchCommand(),
		newQueueCancelCommand(), newQueueExtendCommand(),
		newExportCommand(pb.Kind_QUEUE), newImportCommand(pb.Kind_QUEUE))
}

func newQueueAddCommand() *cobra.Command {
	var arg valueArg
	var priority float64
	var options []client.AddOption
	cmd := newDataCommand("add NAME VALUE", "Add a value, and print its id", func(ctx context.Context, d *dataCall) error {
		value, err := arg.read(d.cmd, d.args[1])
		if err != nil {
			return err
		}
		id, err := d.queue().Add(ctx, value, append(options, client.Priority(priority))...)
		if err != nil {
			return err
		}
		return d.printWithUnits(object{"id": id}, "%s", id)
	})
	cmd.Example = `  playshard queue add lobby '{"player":"ana"}' --priority 2`
	arg.addFlags(cmd)
	addTTLFlag(cmd, &options)
	cmd.Flags().Float64Var(&priority, "priority", 0, "the highest is read first")
	return cmd
}

// queueReadFlags holds the flags of `queue read`.
type queueReadFlags struct {
	count        int
	allOrNothing bool
	wait         client.Wait
	invisibility *time.Duration
}

func newQueueReadCommand() *cobra.Command {
	var r queueReadFlags
	cmd := newDataCommand("read NAME", "Take items, and hide them until they are removed or their invisibility ends", r.readQueue)
	cmd.Flags().IntVar(&r.count, "count", 1, "the most items to take, 1 to 100")
	cmd.Flags().BoolVar(&r.allOrNothing, "all-or-nothing", false, "take nothing unless the whole count is visible")
	addDurationFlag(cmd, "invisibility", "how long the items stay hidden (default 30s)", func(d time.Duration) { r.invisibility = &d })
	addParsedFlag(cmd, "wait", "duration", "how long to wait for items, or forever (default 0)", func(text string) error {
		if text == "forever" || text == "-1" {
			r.wait = client.Forever
			return nil
		}
		d, err := settings.ParseDuration(text)
		r.wait = client.Wait(d)
		return err
	})
	return cmd
}

func (r *queueReadFlags) readQueue(ctx context.Context, d *dataCall) error {
	queue, options := d.queue(), []client.ReadOption{r.wait}
	if r.invisibility != nil {
		queue = queue.WithInvisibility(*r.invisibility)
	}
	if r.allOrNothing {
		options = append(options, client.AllOrNothing)
	}
	batch, err := queue.Read(ctx, r.count, options...)
	if err != nil {
		return err
	}
	l := newListing("ID", "PRIORITY", "EXPIRES", "VALUE")
	for _, item := range batch.Items {
		expiresAtMs := item.ExpiresAt.UnixMilli()
		l.add(object{"id": item.ID, "value": item.Value, "priority": item.Priority, "expiresAtMs": expiresAtMs},
			item.ID, fmt.Sprint(item.Priority), formatTime(expiresAtMs), string(item.Value))
	}
	result := object{"readId": batch.ReadID, "items": l.objects, "units": d.client.Units()}
	if len(batch.Items) == 0 {
		return d.printLine(result, "No items.")
	}
	return d.printTables(result, [][]string{{"Read id", batch.ReadID}}, l.rows)
}

func newQueueSizeCommand() *cobra.Command {
	var excludeInvisible bool
	cmd := newDataCommand("size NAME", "Count the items", func(ctx context.Context, d *dataCall) error {
		if excludeInvisible {
			return d.printSize(d.queue().VisibleSize(ctx))
		}
		return d.printSize(d.queue().Size(ctx))
	})
	cmd.Flags().BoolVar(&excludeInvisible, "exclude-invisible", false, "leave out the items that reads have hidden")
	return cmd
}
