package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newStructuresCommand() *cobra.Command {
	var space namespaceFlags
	var p paging
	cmd := newControlCommand("structures", "List a universe's structures, at no cost to its quota", func(ctx context.Context, a *controlCall) error {
		l := newListing("KIND", "NAME", "ITEMS", "BYTES", "PARTITIONS")
		return p.fetchAndPrint(&a.output, "structures", l, func(token string) (string, error) {
			page, err := a.browser.ListStructures(ctx, &pb.ListStructuresRequest{
				Universe: space.universe, Scope: space.scope, Count: p.count, PageToken: token,
			})
			for _, s := range page.GetStructures() {
				command := strings.ToLower(strings.ReplaceAll(s.Kind.String(), "_", ""))
				l.add(convertMessage(s), command, s.Name, fmt.Sprint(s.Items), fmt.Sprint(s.Bytes), formatPartitions(s.Partitions))
			}
			return page.GetNextPageToken(), err
		})
	})
	space.addFlags(cmd)
	p.addFlags(cmd)
	return cmd
}

func newQueuePeekCommand() *cobra.Command {
	var space namespaceFlags
	var p paging
	cmd := newControlCommand("peek NAME", "List a queue's items without hiding any, at no cost to the quota", func(ctx context.Context, a *controlCall) error {
		l := newListing("ID", "PRIORITY", "EXPIRES", "HIDDEN UNTIL", "VALUE")
		return p.fetchAndPrint(&a.output, "items", l, func(token string) (string, error) {
			page, err := a.browser.ListItems(ctx, &pb.ListItemsRequest{
				Universe: space.universe, Scope: space.scope, Kind: pb.Kind_QUEUE, Name: a.args[0], Count: p.count, PageToken: token,
			})
			for _, item := range page.GetItems() {
				l.add(object{
					"id": item.Key, "value": json.RawMessage(item.Value), "priority": item.Priority,
					"expiresAtMs": item.ExpiresAtMs, "hiddenUntilMs": item.HiddenUntilMs,
				}, item.Key, fmt.Sprint(item.Priority), formatTime(item.ExpiresAtMs), formatTime(item.HiddenUntilMs), item.Value)
			}
			return page.GetNextPageToken(), err
		})
	})
	space.addFlags(cmd)
	p.addFlags(cmd)
	return cmd
}
