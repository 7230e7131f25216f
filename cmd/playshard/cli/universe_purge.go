package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newUniversePurgeVersionsCommand() *cobra.Command {
	var olderThan time.Duration
	var all bool
	cmd := newUniverseIDCommand("purge-versions ID", "Destroy replaced versions of a universe's data-store entries, to free their disk space",
		func(ctx context.Context, a *controlCall, id int64) error {
			request := &pb.PurgeVersionsRequest{Universe: id}
			switch {
			case olderThan > 0 && !all:
				// The age counts from the cluster time, since this machine's clock may be wrong.
				placement, err := a.store.GetPlacement(ctx, &pb.GetPlacementRequest{})
				if err != nil {
					return err
				}
				request.ReplacedBeforeMs = new(placement.NowMs - olderThan.Milliseconds())
			case olderThan != 0 || !all:
				return errors.New("give either --older-than with a positive duration, such as 168h, or --all")
			}
			var versionCount, purgedBytes int64
			for {
				page, err := a.control.PurgeVersions(ctx, request)
				if err != nil {
					return fmt.Errorf("the purge stopped after %s: %w", formatCount(versionCount, "version"), err)
				}
				versionCount, purgedBytes = versionCount+page.PurgedVersions, purgedBytes+page.PurgedBytes
				if request.PageToken = page.NextPageToken; len(request.PageToken) == 0 {
					return a.printLine(object{"purgedVersions": versionCount, "purgedBytes": purgedBytes},
						"Purged %s of universe %d, with %d bytes.", formatCount(versionCount, "version"), id, purgedBytes)
				}
			}
		})
	cmd.Long = cmd.Short + ".\n\nThis cannot be undone. Each key's latest version stays; the last value of a removed key counts as replaced."
	cmd.Flags().DurationVar(&olderThan, "older-than", 0, "destroy the versions that were replaced longer ago than this, such as 168h")
	cmd.Flags().BoolVar(&all, "all", false, "destroy every replaced version")
	return cmd
}
