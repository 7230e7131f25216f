package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// adminServiceCall holds the arguments, output and clients of a command that uses the Admin service.
type adminServiceCall struct {
	output
	args    []string
	admin   pb.AdminClient
	control pb.ControlClient
}

// newAdminServiceCommand is like newControlCommand, but its Admin calls have no timeout, because their
// duration grows with the data.
func newAdminServiceCommand(use, short string, run func(context.Context, *adminServiceCall) error) *cobra.Command {
	var c adminServiceCall
	return newConnectedCommand(use, short, &c.output, func(ctx context.Context, conn errorMappingConn, args []string) error {
		// A short call first, because it reports an unreachable cluster or a rejected key clearly.
		if _, err := pb.NewControlClient(conn).ListKeys(ctx, &pb.ListKeysRequest{}); err != nil {
			return err
		}
		c.args, c.admin, c.control = args, pb.NewAdminClient(conn.ClientConn), pb.NewControlClient(conn)
		return run(ctx, &c)
	})
}

// convertAdminError returns the error of ctx, or else the status and message in err.
func convertAdminError(ctx context.Context, err error) error {
	return cmp.Or[error](ctx.Err(), pb.ErrorFrom(err))
}

func newCheckCommand() *cobra.Command {
	return newAdminServiceCommand("check", "Check that each group's replicas agree, and that memory and storage are accounted for", func(ctx context.Context, c *adminServiceCall) error {
		report, err := c.admin.Check(ctx, &pb.CheckRequest{})
		if err != nil {
			return convertAdminError(ctx, err)
		}
		if err := c.printTables(convertMessage(report), buildHashTable(report), buildAccountTable(report)); err != nil {
			return err
		}
		if !report.Ok {
			return errors.New("the check failed: " + strings.Join(report.Problems, "; "))
		}
		c.printNote("The check found no problems.")
		return nil
	})
}

func buildHashTable(report *pb.CheckReport) [][]string {
	rows := [][]string{{"GROUP", "INDEX", "NODE", "HASH"}}
	for _, group := range report.Groups {
		for _, replica := range group.Replicas {
			rows = append(rows, []string{group.Id, fmt.Sprint(group.Index), replica.Node, cmp.Or(replica.Hash, "-")})
		}
	}
	return rows
}

func buildAccountTable(report *pb.CheckReport) [][]string {
	rows := [][]string{{"UNIVERSE", "SCOPE", "ITEMS", "BYTES", "QUOTA", "LEDGER"}}
	for _, a := range report.Accounts {
		rows = append(rows, buildAccountRow(a, a.Scope.String()))
	}
	for _, a := range report.StorageAccounts {
		rows = append(rows, buildAccountRow(a, "data stores"))
	}
	return rows
}

func buildAccountRow(a *pb.CheckReport_Account, scope string) []string {
	ledger := "compared"
	if a.Changing {
		ledger = "changing, not compared"
	}
	return []string{fmt.Sprint(a.Universe), scope, fmt.Sprint(a.Items), fmt.Sprint(a.UsedBytes), fmt.Sprint(a.QuotaBytes), ledger}
}
