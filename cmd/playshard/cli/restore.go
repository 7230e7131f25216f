package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cluster/backup"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const restoreHelp = `Load a backup into a new cluster.

The backup's universes refuse calls until the restore is finished. If it stops, run it again with the
same FILE, or give --abandon to delete what it has loaded.`

type restoreFlags struct {
	adminKeys, ignoreShardedMaps, abandon bool
}

func newRestoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := newAdminServiceCommand("restore [FILE]", "Load a backup into a new cluster", func(ctx context.Context, c *adminServiceCall) error {
		if f.abandon {
			return abandonRestore(ctx, c)
		}
		return f.restoreFile(ctx, c, c.args[0])
	})
	cmd.Long = restoreHelp
	cmd.Flags().BoolVar(&f.adminKeys, "admin-keys", false, "also restore the admin keys, even one that was revoked after the backup")
	cmd.Flags().BoolVar(&f.ignoreShardedMaps, "ignore-sharded-maps", false, "restore into another number of partitions, even if a sorted map is named like a shard")
	cmd.Flags().BoolVar(&f.abandon, "abandon", false, "in place of FILE: end an unfinished restore, and delete its universes")
	cmd.MarkFlagsMutuallyExclusive("abandon", "admin-keys")
	cmd.MarkFlagsMutuallyExclusive("abandon", "ignore-sharded-maps")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch {
		case f.abandon && len(args) > 0:
			return errors.New("give FILE or --abandon, not both")
		case !f.abandon && len(args) == 0:
			return errors.New("FILE is missing; give it, or --abandon")
		}
		return nil
	}
	return cmd
}

func (f *restoreFlags) restoreFile(ctx context.Context, c *adminServiceCall, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	header, err := f.verifyFile(ctx, c, file)
	if err != nil {
		return fmt.Errorf("nothing was restored from %s: %w", path, err)
	}

	reporter := itemProgress{output: &c.output, verb: "Restored"}
	var last *pb.RestoreProgress
	err = sendBackup(ctx, c.admin, backup.Read(file), f.adminKeys, func(progress *pb.RestoreProgress) {
		last, reporter.itemCount = progress, progress.Items
		reporter.print(header.Items)
	})
	switch {
	case err != nil && last != nil:
		return fmt.Errorf("the restore stopped after %d of %d items; run it again, or run `playshard restore --abandon`: %w", last.Items, header.Items, err)
	case err != nil:
		return err
	}
	if last.SkippedAdminKeys > 0 {
		c.printNote("Left out %s; `playshard key create NAME --admin` makes new ones.", formatCount(last.SkippedAdminKeys, "admin key"))
	}
	summary := summarizeBackup(header)
	summary["expiredItems"], summary["keys"], summary["skippedAdminKeys"] = last.ExpiredItems, last.Keys, last.SkippedAdminKeys
	return c.printLine(summary, "Restored %s, %s and %s as of %s; %s had expired.",
		formatCount(int64(len(header.Universes)), "universe"), formatCount(last.Keys, "API key"), formatCount(last.Items-last.ExpiredItems, "item"),
		formatTime(header.TakenAtMs), formatCount(last.ExpiredItems, "more item"))
}

// verifyFile reads the whole backup, and leaves file at its start.
func (f *restoreFlags) verifyFile(ctx context.Context, c *adminServiceCall, file *os.File) (*pb.BackupHeader, error) {
	header, err := backup.Verify(file)
	if err != nil {
		return nil, err
	}
	if header.Partitions != 0 && !f.ignoreShardedMaps {
		if err := checkShardedMaps(ctx, c.control, header, io.NewSectionReader(file, 0, math.MaxInt64)); err != nil {
			return nil, err
		}
	}
	_, err = file.Seek(0, io.SeekStart)
	return header, err
}

var shardName = regexp.MustCompile(`-\d+$`)

// checkShardedMaps rejects a change in the number of partitions if the backup has a sharded map. The map's
// clients would choose other shards, and no longer find its items.
func checkShardedMaps(ctx context.Context, control pb.ControlClient, header *pb.BackupHeader, file io.Reader) error {
	status, err := control.GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
	if err != nil {
		return err
	}
	var partitionCount uint32
	for _, group := range status.Groups {
		if strings.HasPrefix(group.Id, "memory-") {
			partitionCount += uint32(len(group.Partitions))
		}
	}
	if partitionCount == header.Partitions {
		return nil
	}
	for part, err := range backup.Read(file) {
		if err != nil {
			return err
		}
		for _, run := range part.GetItems().GetRuns() {
			if run.Kind == pb.Kind_SORTED_MAP && shardName.MatchString(run.Name) {
				return fmt.Errorf("sorted map %q of universe %d is named like a shard, and a sharded map needs the backup's %d partitions, not this cluster's %d: "+
					"found a cluster with --partitions %[3]d, or give --ignore-sharded-maps", run.Name, run.Universe, header.Partitions, partitionCount)
			}
		}
	}
	return nil
}

func abandonRestore(ctx context.Context, c *adminServiceCall) error {
	response, err := c.admin.AbandonRestore(ctx, &pb.AbandonRestoreRequest{})
	if err != nil {
		return convertAdminError(ctx, err)
	}
	return c.printLine(convertMessage(response), "Abandoned the restore, and deleted its %s.", formatCount(int64(len(response.DeletedUniverses)), "universe"))
}

func describeUnfinishedRestore(restore *pb.UnfinishedRestore) string {
	return fmt.Sprintf("The restore began at %s, and its universes %v refuse calls. If it has stopped, run it again, or run `playshard restore --abandon`.",
		formatTime(restore.StartedAtMs), restore.Universes)
}

// sendBackup sends each part once the one before it is stored.
func sendBackup(ctx context.Context, admin pb.AdminClient, parts backup.Parts, adminKeys bool, onProgress func(*pb.RestoreProgress)) error {
	stream, err := admin.Restore(ctx)
	if err != nil {
		return convertAdminError(ctx, err)
	}
	for part, err := range parts {
		if err != nil {
			return err
		}
		if header := part.GetHeader(); header != nil {
			header.RestoreAdminKeys = adminKeys
		}
		if err := stream.Send(part); err != nil && !errors.Is(err, io.EOF) { // After EOF, Recv has the reason.
			return convertAdminError(ctx, err)
		}
		progress, err := stream.Recv()
		if err != nil {
			return convertAdminError(ctx, err)
		}
		onProgress(progress)
	}
	return nil
}
