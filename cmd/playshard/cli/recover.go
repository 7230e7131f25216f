package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newRecoverCommand() *cobra.Command {
	var yes bool
	var cmd *cobra.Command
	cmd = newControlCommand("recover", "Re-form the groups whose majority is permanently lost", func(ctx context.Context, a *controlCall) error {
		plan, err := a.control.Recover(ctx, &pb.RecoverRequest{})
		if err != nil {
			return err
		}
		if len(plan.Groups) == 0 {
			return a.printLine(convertMessage(plan), "No group needs to be recovered.")
		}
		if !yes {
			if err := a.confirmRecovery(ctx, plan, cmd.InOrStdin()); err != nil {
				return err
			}
		}
		return a.recoverGroups(ctx, plan)
	})
	cmd.Long = "Re-form each group that has lost its majority, from its most advanced replica that can be reached.\n" +
		"Acknowledged writes may be lost. If the missing nodes can be started again, do that instead."
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask for confirmation")
	return cmd
}

func (a *controlCall) confirmRecovery(ctx context.Context, plan *pb.RecoverResponse, in io.Reader) error {
	if err := (&output{out: a.stderr}).printTables(nil, buildRecoveryTable(plan)); err != nil {
		return err
	}
	fmt.Fprint(a.stderr, "\nThis cannot be undone. Go on only if the missing nodes are stopped, and not merely cut off.\nType yes to recover: ")
	const maxResponseBytes = 1 << 10
	response := make(chan string, 1)
	go func() { // A read of standard input cannot be cancelled. It ends with the process.
		line, _ := bufio.NewReader(io.LimitReader(in, maxResponseBytes)).ReadString('\n') // A read error counts as no.
		response <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case word := <-response:
		if word != "yes" {
			return errors.New("nothing was changed; type yes, or give --yes")
		}
		return nil
	}
}

// recoverGroups re-forms exactly the groups in plan, and waits until they serve.
func (a *controlCall) recoverGroups(ctx context.Context, plan *pb.RecoverResponse) error {
	request := &pb.RecoverRequest{}
	for _, g := range plan.Groups {
		request.Groups = append(request.Groups, g.Id)
	}
	done, err := a.control.Recover(ctx, request)
	if err != nil {
		return fmt.Errorf("%w; run the command again to see what is left", err)
	}
	err = a.waitForStatus(ctx, func(status *pb.ClusterStatus) (bool, error) {
		return !slices.ContainsFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool {
			return g.Problem != "" && slices.ContainsFunc(done.Groups, func(r *pb.RecoverResponse_Group) bool { return r.Id == g.Id })
		}), nil
	})
	if err != nil {
		return err
	}
	closing := "These groups serve again. Replace the lost nodes, or run `playshard node remove` for each."
	return a.printTables(convertMessage(done), buildRecoveryTable(done), [][]string{{closing}})
}

func buildRecoveryTable(plan *pb.RecoverResponse) [][]string {
	rows := [][]string{{"GROUP", "SOURCE", "WHAT MAY BE LOST"}}
	for _, g := range plan.Groups {
		rows = append(rows, []string{g.Id, cmp.Or(g.Source, "-"), g.Extent})
	}
	return rows
}
