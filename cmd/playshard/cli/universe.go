package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/node/concurrency"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// flushPollInterval is the time between two polls of a flush operation.
const flushPollInterval = 100 * time.Millisecond

func newUniverseCommand() *cobra.Command {
	return newCommandGroup("universe", "Manage universes: their users, quotas, limits and data",
		newUniverseCreateCommand(), newUniverseShowCommand(), newUniverseListCommand(),
		newUniverseSetCommand(), newUniverseBudgetCommand(), newUniverseFlushCommand(), newUniversePurgeVersionsCommand(), newUniverseDeleteCommand())
}

// newUniverseIDCommand is newControlCommand for a command whose argument is a universe id. An omitted id is 1.
func newUniverseIDCommand(use, short string, run func(context.Context, *controlCall, int64) error) *cobra.Command {
	return newControlCommand(use, short, func(ctx context.Context, a *controlCall) error {
		if len(a.args) == 0 {
			return run(ctx, a, 1)
		}
		id, err := strconv.ParseInt(a.args[0], 10, 64)
		if err != nil || id < 1 {
			return fmt.Errorf("a universe's ID is a whole number from 1, not %q", a.args[0])
		}
		return run(ctx, a, id)
	})
}

func newUniverseCreateCommand() *cobra.Command {
	var s universeSettings
	var label string
	cmd := newUniverseIDCommand("create ID", "Create a universe", func(ctx context.Context, a *controlCall, id int64) error {
		u, err := a.control.CreateUniverse(ctx, &pb.CreateUniverseRequest{
			Universe: id, Users: s.GetUsers(), LifetimeUsers: s.GetLifetimeUsers(),
			LimitsOff: s.GetLimitsOff(), Overrides: s.Overrides, Label: label,
		})
		if err != nil {
			return err
		}
		return a.printUniverse(a.getWithUsage(ctx, u))
	})
	s.addFlags(cmd)
	cmd.Flags().StringVar(&label, "label", "", "a name for people to read")
	return cmd
}

func newUniverseShowCommand() *cobra.Command {
	cmd := newUniverseIDCommand("show [ID]", "Show a universe's users, quotas, usage and limits (universe 1 by default)",
		func(ctx context.Context, a *controlCall, id int64) error {
			u, err := a.control.GetUniverse(ctx, &pb.GetUniverseRequest{Universe: id})
			if err != nil {
				return err
			}
			return a.printUniverse(u)
		})
	cmd.Aliases = []string{"get"}
	return cmd
}

func newUniverseSetCommand() *cobra.Command {
	var s universeSettings
	cmd := newUniverseIDCommand("set [ID]", "Change a universe's users, quotas or limits (universe 1 by default)",
		func(ctx context.Context, a *controlCall, id int64) error {
			if s.SizeVT() == 0 {
				return errors.New("nothing to set: give --users, --lifetime-users, --limits or a limit's flag; see `playshard universe set --help`")
			}
			s.Universe = id
			u, err := a.control.UpdateUniverse(ctx, &s.UpdateUniverseRequest)
			if err != nil {
				return err
			}
			return a.printUniverse(a.getWithUsage(ctx, u))
		})
	s.addFlags(cmd)
	return cmd
}

func newUniverseListCommand() *cobra.Command {
	return newControlCommand("list", "List the universes", func(ctx context.Context, a *controlCall) error {
		list, err := a.control.ListUniverses(ctx, &pb.ListUniversesRequest{})
		if err != nil {
			return err
		}
		rows := [][]string{{"UNIVERSE", "USERS", "LIMITS", "UNITS/MIN", "MEMORY BYTES", "LABEL"}}
		for _, u := range list.Universes {
			rows = append(rows, []string{
				fmt.Sprint(u.Id), fmt.Sprint(u.Users + u.ReportedUsers), formatLimitsMode(u),
				fmt.Sprint(u.Live.GetRequestUnits()), fmt.Sprint(u.Live.GetMemoryBytes()), cmp.Or(u.Label, "-"),
			})
		}
		return a.printTables(convertMessage(list), rows)
	})
}

func newUniverseDeleteCommand() *cobra.Command {
	return newUniverseIDCommand("delete ID", "Delete a universe, its data stores and all its other data, and the API keys that name no other universe",
		func(ctx context.Context, a *controlCall, id int64) error {
			response, err := a.control.DeleteUniverse(ctx, &pb.DeleteUniverseRequest{Universe: id})
			if err != nil {
				return err
			}
			if len(response.RevokedKeys) > 0 {
				a.printNote("Revoked the keys that named only this universe: %s.", strings.Join(response.RevokedKeys, ", "))
			}
			result := convertMessage(response)
			result["deleted"] = id
			return a.printLine(result, "Deleted universe %d.", id)
		})
}

func newUniverseFlushCommand() *cobra.Command {
	var scope pb.Scope
	cmd := newUniverseIDCommand("flush ID", "Erase every memory-store structure of a universe in one scope, and wait until that is done",
		func(ctx context.Context, a *controlCall, id int64) error {
			operation, err := a.control.Flush(ctx, &pb.FlushRequest{Universe: id, Scope: scope})
			if err != nil {
				return err
			}
			if err := waitForFlush(ctx, a.control, &pb.GetOperationRequest{Universe: id, Scope: scope, Id: operation.Id}); err != nil {
				return fmt.Errorf("the flush goes on as operation %s, but waiting for it failed: %w", operation.Id, err)
			}
			operation.Done = true
			return a.printLine(convertMessage(operation), "Flushed the %s scope of universe %d.", scope, id)
		})
	addScopeFlag(cmd, &scope)
	return cmd
}

// waitForFlush polls the operation until it is done. It retries through a failover, for at most unaryTimeout.
func waitForFlush(ctx context.Context, control pb.ControlClient, request *pb.GetOperationRequest) error {
	for respondedAt := time.Now(); ; {
		operation, err := control.GetOperation(ctx, request)
		if err == nil {
			respondedAt = time.Now()
		} else if !pb.ErrorFrom(err).Retryable() || time.Since(respondedAt) > unaryTimeout {
			return err
		}
		if operation.GetDone() {
			return nil
		}
		if !concurrency.Sleep(ctx, flushPollInterval) {
			return ctx.Err()
		}
	}
}

// getWithUsage reads a changed universe again, because only GetUniverse returns the bytes in use. The
// change has been made by now, so after a failure it returns u.
func (a *controlCall) getWithUsage(ctx context.Context, u *pb.Universe) *pb.Universe {
	if measured, err := a.control.GetUniverse(ctx, &pb.GetUniverseRequest{Universe: u.Id}); err == nil {
		return measured
	}
	return u
}

func (a *controlCall) printUniverse(u *pb.Universe) error {
	result := convertMessage(u)
	result["limits"] = convertMessage(u.Limits())
	summary := [][]string{
		{"Universe", strings.TrimSpace(fmt.Sprint(u.Id, " ", u.Label))},
		{"Users", fmt.Sprintf("%d set by the operator, %d reported by game servers (peak %d)", u.Users, u.ReportedUsers, u.PeakReportedUsers)},
		{"Lifetime users", fmt.Sprint(u.LifetimeUsers)},
		{"Storage", fmt.Sprintf("%s of %d bytes used by data stores", formatUsedBytes(u.StorageBytesUsed), u.StorageQuotaBytes)},
		{"History", formatUsedBytes(u.HistoryBytesUsed) + " bytes of replaced versions"},
		{"Limits", formatLimitsMode(u)},
	}
	quotas := [][]string{
		{"SCOPE", "UNITS/MIN", "MEMORY BYTES", "BYTES USED"},
		buildQuotaRow("live", u.Live, u.LiveBytesUsed),
		buildQuotaRow("test", u.Test, u.TestBytesUsed),
	}
	budgets, budgetRows := describeDataBudgets(u)
	result["dataBudgets"] = budgets
	return a.printTables(result, summary, quotas, budgetRows, buildLimitTable(u))
}

// describeDataBudgets returns the eight experience budgets of a universe's data stores, as JSON and as a table.
func describeDataBudgets(u *pb.Universe) (object, [][]string) {
	sizes := u.Limits().DataBudgets(u.ConcurrentUsers)
	budgets, rows := object{}, [][]string{{"DATA-STORE BUDGET", "REQUESTS/MIN"}}
	for budget := pb.DataBudget_STANDARD_READ; budget <= pb.DataBudget_ORDERED_REMOVE; budget++ {
		name := strings.TrimSuffix(budget.Status().String(), "ExperienceThrottled")
		budgets[name], rows = sizes[budget], append(rows, []string{name, fmt.Sprint(sizes[budget])})
	}
	return budgets, rows
}

func buildQuotaRow(scope string, quota *pb.Quota, used *int64) []string {
	return []string{scope, fmt.Sprint(quota.GetRequestUnits()), fmt.Sprint(quota.GetMemoryBytes()), formatUsedBytes(used)}
}

func formatUsedBytes(used *int64) string {
	if used == nil {
		return "-"
	}
	return fmt.Sprint(*used)
}

func formatLimitsMode(u *pb.Universe) string {
	if u.LimitsOff {
		return "off"
	}
	return "roblox"
}
