package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
)

func newMessageCommand() *cobra.Command {
	return newCommandGroup("message", "Publish and receive messages", newPublishCommand(), newSubscribeCommand())
}

func newPublishCommand() *cobra.Command {
	var arg valueArg
	cmd := newDataCommand("publish TOPIC MESSAGE", "Send a message to a topic's current subscribers", func(ctx context.Context, d *dataCall) error {
		message, err := arg.read(d.cmd, d.args[1])
		if err != nil {
			return err
		}
		if err := client.NewTopic[json.RawMessage](d.client, d.args[0]).Publish(ctx, message); err != nil {
			return err
		}
		return d.printLine(object{"published": true}, "published")
	})
	cmd.Long = cmd.Short + ".\n\nMESSAGE is JSON, or with --string any text. A MESSAGE of - is read from standard input."
	cmd.Example = `  playshard message publish announcements '{"event":"boss"}'`
	cmd.Flags().BoolVar(&arg.isString, "string", false, "send MESSAGE as a JSON string")
	return cmd
}

func newSubscribeCommand() *cobra.Command {
	var count uint
	cmd := newDataCommand("subscribe TOPIC", "Print a topic's messages as they arrive", func(ctx context.Context, d *dataCall) error {
		subscription, err := client.NewTopic[json.RawMessage](d.client, d.args[0]).Subscribe(ctx)
		if err != nil {
			return err
		}
		defer subscription.Close()
		err = d.printLine(object{"type": "started"}, "started")
		for printed := uint(0); err == nil && (count == 0 || printed < count); {
			var message client.Message[json.RawMessage]
			switch message, err = subscription.Next(); {
			case err != nil:
			case message.Missed:
				err = d.printLine(object{"type": "missed"}, "missed")
			default:
				printed++
				err = d.printLine(object{"type": "message", "data": message.Data, "sent": message.Sent.Unix()}, "%s", message.Data)
			}
		}
		if ctx.Err() != nil { // An interrupt is the normal end of a subscription.
			return nil
		}
		return err
	})
	cmd.Long = cmd.Short + ".\n\nThe first line, \"started\", says that the subscription is active. The line \"missed\" says that messages\nmay have been lost. Every other line is the JSON of a message."
	cmd.Flags().UintVar(&count, "count", 0, "stop after this many messages (default: only when interrupted)")
	return cmd
}
