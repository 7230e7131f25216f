package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referenceHead = "# Command line\n\n" +
	"<!-- Written by `make generate`, from the help texts. Edit those. -->\n\n" +
	"`playshard COMMAND --help` prints the same. A command exits with 0 if it worked, and with 1 unless its text says otherwise.\n\n"

func newReferenceCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "reference",
		Short:  "Print docs/cli.md",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), renderReference(cmd.Root()))
			return err
		},
	}
}

// renderReference returns one Markdown page for all commands. cobra's generator writes a file for each
// command, and repeats the connection flags in most of them.
func renderReference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(referenceHead + "| Command | Does |\n|---|---|\n")
	for _, cmd := range listVisibleCommands(root) {
		fmt.Fprintf(&page, "| [`%[1]s`](#playshard-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
	}
	var connectionCommand cobra.Command
	new(target).addFlags(&connectionCommand)
	common := connectionCommand.PersistentFlags()
	fmt.Fprintf(&page, "\n## Finding a cluster\n\nEvery command that talks to a cluster takes these flags.\n\n```text\n%s```\n", common.FlagUsages())
	for _, cmd := range listVisibleCommands(root) {
		writeCommandReference(&page, cmd, "##", common)
	}
	return page.String()
}

func writeCommandReference(page io.Writer, cmd *cobra.Command, heading string, common *pflag.FlagSet) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = cmd.Flags().SortFlags
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if shared := common.Lookup(flag.Name); shared == nil || shared.Usage != flag.Usage {
			own.AddFlag(flag)
		}
	})
	text := strings.TrimSuffix(cmd.UseLine(), " [flags]") + "\n\n" + strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)) + "\n"
	if own.HasAvailableFlags() {
		text += "\nFlags:\n" + own.FlagUsages()
	}
	if cmd.HasExample() {
		text += "\nExamples:\n" + cmd.Example + "\n"
	}
	fmt.Fprintf(page, "\n%s %s\n\n```text\n%s```\n", heading, cmd.CommandPath(), text)
	for _, child := range listVisibleCommands(cmd) {
		writeCommandReference(page, child, "###", common)
	}
}

func listVisibleCommands(parent *cobra.Command) (children []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			children = append(children, cmd)
		}
	}
	return children
}
