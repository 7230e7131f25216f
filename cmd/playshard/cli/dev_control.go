package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cmd/playshard/settings"
	"github.com/playshard/playshard/node/devstate"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const clockAdvanceHelp = `Move the clock of every node forward, as if that time had passed.

DURATION is a number of seconds, or a duration such as 500ms, 10m, 24h or 45d. The clock keeps running,
and never goes back: the offset lasts until dev runs with --fresh.`

const faultAddHelp = `Fail or delay matching calls, through every node and interface.

A fault needs --failure, --latency or both. It lasts until it is cleared or dev stops. The Go client and this
program retry after most failures, and each attempt counts against --times.`

// devCall holds the arguments, output and client of a command that uses the Dev service.
type devCall struct {
	output
	args []string
	dev  pb.DevClient
}

func newDevControlCommand(use, short string, run func(context.Context, *devCall) error) *cobra.Command {
	var d devCall
	return newConnectedCommand(use, short, &d.output, func(ctx context.Context, conn errorMappingConn, args []string) error {
		d.args, d.dev = args, pb.NewDevClient(conn)
		return run(ctx, &d)
	})
}

func newDevClockCommand() *cobra.Command {
	advance := newDevControlCommand("advance DURATION", "Move the cluster's clock forward", func(ctx context.Context, d *devCall) error {
		duration, err := settings.ParseDuration(d.args[0])
		if err != nil {
			return fmt.Errorf("DURATION is %q; %w", d.args[0], err)
		}
		return d.printClock(d.dev.AdvanceClock(ctx, &pb.AdvanceClockRequest{DurationMs: duration.Milliseconds()}))
	})
	advance.Long = clockAdvanceHelp
	return newCommandGroup("clock", "Read or advance the cluster's clock", advance,
		newDevControlCommand("show", "Print the cluster time, and how far it has been advanced", func(ctx context.Context, d *devCall) error {
			return d.printClock(d.dev.GetClock(ctx, &pb.GetClockRequest{}))
		}))
}

func (d *devCall) printClock(clock *pb.DevClock, err error) error {
	if err != nil {
		return err
	}
	return d.printLine(convertMessage(clock), "The cluster time is %s, which is %s ahead of real time.",
		formatTime(clock.NowMs), time.Duration(clock.OffsetMs)*time.Millisecond)
}

func newDevFaultCommand() *cobra.Command {
	return newCommandGroup("fault", "Inject throttling, errors, unknown outcomes and latency", newFaultAddCommand(),
		newDevControlCommand("list", "List the faults, with the number of calls that each has affected", listFaults),
		newDevControlCommand("clear [ID]", "Remove all faults, or one", clearFaults))
}

func newFaultAddCommand() *cobra.Command {
	var fault pb.Fault
	var times int64
	var percent float64
	var cmd *cobra.Command
	cmd = newDevControlCommand("add", "Fail or delay matching calls", func(ctx context.Context, d *devCall) error {
		fault.Times, fault.Percent = getFlagIfSet(cmd, "times", times), getFlagIfSet(cmd, "percent", percent)
		added, err := d.dev.AddFault(ctx, &pb.AddFaultRequest{Fault: &fault})
		if err != nil {
			return err
		}
		return d.printLine(convertFault(added), "Added fault %d.", added.Id)
	})
	cmd.Long = faultAddHelp
	cmd.Example = "  playshard dev fault add --failure unknown-applied --method HashMapSet --structure coins --times 1\n" +
		"  playshard dev fault add --latency 200ms --percent 10"
	addParsedFlag(cmd, "failure", "name", "throttled, unavailable, unknown-applied or unknown-not-applied", func(text string) error {
		var err *pb.Error
		if fault.Failure, err = devstate.ParseFailure(text); err != nil {
			return err
		}
		return nil
	})
	addDurationFlag(cmd, "latency", "delay of each response, such as 200ms", func(d time.Duration) { fault.LatencyMs = d.Milliseconds() })
	addTextFlag(cmd, "method", "name", "only this method, such as HashMapSet, DataGet, Watch or Publish", &fault.Method)
	addTextFlag(cmd, "structure", "name", "only this map, queue, data store or topic", &fault.Structure)
	cmd.Flags().Int64Var(&fault.Skip, "skip", 0, "let the first `N` matching calls pass")
	cmd.Flags().Int64Var(&times, "times", 0, "affect `N` calls in the whole cluster (default no limit)")
	cmd.Flags().Float64Var(&percent, "percent", 100, "the chance that a matching call is affected")
	return cmd
}

// convertFault spells the failure as --failure does.
func convertFault(fault *pb.Fault) object {
	result := convertMessage(fault)
	result["failure"] = devstate.FormatFailure(fault.Failure)
	return result
}

func listFaults(ctx context.Context, d *devCall) error {
	response, err := d.dev.ListFaults(ctx, &pb.ListFaultsRequest{})
	if err != nil {
		return err
	}
	l := newListing("ID", "FAILURE", "LATENCY", "METHOD", "STRUCTURE", "SKIP", "TIMES", "PERCENT", "INJECTED")
	for _, f := range response.Faults {
		times := "-"
		if f.Times != nil {
			times = fmt.Sprint(*f.Times)
		}
		l.add(convertFault(f), fmt.Sprint(f.Id), cmp.Or(devstate.FormatFailure(f.Failure), "-"), fmt.Sprint(time.Duration(f.LatencyMs)*time.Millisecond),
			cmp.Or(f.Method, "-"), cmp.Or(f.Structure, "-"), fmt.Sprint(f.Skip), times, fmt.Sprint(cmp.Or(f.GetPercent(), 100)), fmt.Sprint(f.Injected))
	}
	return d.printTables(object{"faults": l.objects}, l.rows)
}

func clearFaults(ctx context.Context, d *devCall) error {
	var request pb.ClearFaultsRequest
	if len(d.args) > 0 {
		id, err := strconv.ParseUint(d.args[0], 10, 32)
		if err != nil {
			return fmt.Errorf("ID is %q; it must be a number from `playshard dev fault list`", d.args[0])
		}
		request.Id = new(uint32(id))
	}
	response, err := d.dev.ClearFaults(ctx, &request)
	if err != nil {
		return err
	}
	return d.printLine(convertMessage(response), "Faults cleared: %d.", response.Cleared)
}
