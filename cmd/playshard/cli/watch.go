package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
)

type rawWatch = client.Watch[json.RawMessage]

// watchedMap is a hash map or a sorted map.
type watchedMap interface {
	Watch(context.Context, ...client.WatchOption) (*rawWatch, error)
	WatchKey(context.Context, string, ...client.WatchOption) (*rawWatch, error)
}

func newMapWatchCommand[M watchedMap](getMap func(*dataCall) M) *cobra.Command {
	return newWatchCommand("watch NAME [KEY]", "Print the changes to a map or a key as they happen",
		func(ctx context.Context, d *dataCall, after client.After) (*rawWatch, error) {
			if len(d.args) > 1 {
				return getMap(d).WatchKey(ctx, d.args[1], after)
			}
			return getMap(d).Watch(ctx, after)
		}, convertMapChange)
}

func newQueueWatchCommand() *cobra.Command {
	return newWatchCommand("watch NAME", "Print the changes to a queue as they happen",
		func(ctx context.Context, d *dataCall, after client.After) (*rawWatch, error) {
			return d.queue().Watch(ctx, after)
		}, convertQueueChange)
}

type rawChange = client.Change[json.RawMessage]

func convertMapChange(c rawChange) object { return convertItem(c.Item) }

func convertQueueChange(c rawChange) object {
	return object{"id": c.Key, "value": c.Value, "priority": c.Priority, "expiresAtMs": c.ExpiresAt.UnixMilli()}
}

func newWatchCommand(
	use, short string, start func(context.Context, *dataCall, client.After) (*rawWatch, error), convertChange func(rawChange) object,
) *cobra.Command {
	var after string
	var count uint
	cmd := newDataCommand(use, short, func(ctx context.Context, d *dataCall) error {
		w, err := start(ctx, d, client.After(after))
		if err != nil {
			return err
		}
		defer w.Close()
		err = d.printLine(object{"type": "started", "cursor": w.Cursor()}, "started")
		for printed := uint(0); err == nil && (count == 0 || printed < count); printed++ {
			var change rawChange
			if change, err = w.Next(); err == nil {
				err = d.printChange(change, w.Cursor(), convertChange)
			}
		}
		if ctx.Err() != nil { // An interrupt is the normal end of a watch.
			return nil
		}
		return err
	})
	cmd.Long = short + ".\n\nThe first line, \"started\", says that the watch is active. After \"missed\" or \"flushed\", read the data again."
	cmd.Flags().StringVar(&after, "after", "", "resume from a cursor, which --json prints with each change")
	cmd.Flags().UintVar(&count, "count", 0, "stop after this many changes (default: only when interrupted)")
	return cmd
}

func (d *dataCall) printChange(c rawChange, cursor string, convertChange func(rawChange) object) error {
	name := strings.ToLower(c.Type.String())
	result, text := object{}, name
	if c.Key != "" {
		result, text = convertChange(c), fmt.Sprintf("%s %q %s", name, c.Key, c.Value)
	}
	if c.SortKey != (client.SortKey{}) {
		text += " at " + c.SortKey.String()
	}
	result["type"], result["cursor"] = name, cursor
	return d.printLine(result, "%s", text)
}
