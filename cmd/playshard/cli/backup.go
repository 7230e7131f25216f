package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cluster/backup"
	"github.com/playshard/playshard/node/platform"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newBackupCommand() *cobra.Command {
	return newAdminServiceCommand("backup FILE", "Save the universes, API keys, memory stores and data stores to a file", func(ctx context.Context, c *adminServiceCall) error {
		var header *pb.BackupHeader
		reporter := itemProgress{output: &c.output, verb: "Saved"}
		err := platform.WriteFileWith(c.args[0], func(w io.Writer) error {
			return backup.Write(w, receiveBackup(ctx, c.admin, func(part *pb.BackupPart) {
				if header == nil {
					header = part.GetHeader()
				}
				for _, run := range part.GetItems().GetRuns() {
					reporter.itemCount += int64(len(run.Items))
				}
				reporter.itemCount += int64(len(part.GetItems().GetData()))
				reporter.print(header.GetItems())
			}))
		})
		if err != nil {
			return fmt.Errorf("no backup was written to %s: %w", c.args[0], err)
		}
		return c.printLine(summarizeBackup(header), "Saved %s to %s.", describeBackupContents(header, header.Items), c.args[0])
	})
}

func receiveBackup(ctx context.Context, admin pb.AdminClient, onPart func(*pb.BackupPart)) backup.Parts {
	return func(yield func(*pb.BackupPart, error) bool) {
		stream, err := admin.Backup(ctx, &pb.BackupRequest{})
		for err == nil {
			var part *pb.BackupPart
			if part, err = stream.Recv(); err == nil {
				if onPart(part); !yield(part, nil) {
					return
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, convertAdminError(ctx, err))
		}
	}
}

func summarizeBackup(header *pb.BackupHeader) object {
	return object{"universes": len(header.Universes), "keys": len(header.Keys), "items": header.Items, "takenAtMs": header.TakenAtMs}
}

func describeBackupContents(header *pb.BackupHeader, items int64) string {
	return fmt.Sprintf("%s, %s and %s",
		formatCount(int64(len(header.Universes)), "universe"), formatCount(int64(len(header.Keys)), "API key"), formatCount(items, "item"))
}

func formatCount(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// itemProgress prints the progress of a backup or a restore, at most once a second.
type itemProgress struct {
	*output
	verb      string
	itemCount int64
	printedAt time.Time
}

func (m *itemProgress) print(total int64) {
	if m.itemCount > 0 && m.itemCount < total && time.Since(m.printedAt) >= time.Second {
		m.printedAt = time.Now()
		m.printNote("%s %d of %d items (%d%%)", m.verb, m.itemCount, total, 100*m.itemCount/total)
	}
}
