package cli

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/playshard/playshard/cluster/local"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const lostQuorumBanner = "The nodes are running, but too many have lost their directories for the cluster to serve.\n" +
	"Run `playshard recover` to go on with what is left, or run dev again with --fresh.\n" +
	"This run applies none of --users, --limits and --api-key.\n"

// formatDevBanner is what dev prints once it serves. dir is the --dir that was given, if any.
func formatDevBanner(info local.Info, universe *pb.Universe, dir string, elapsed time.Duration) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Playshard is ready in %s. Ctrl-C stops it and keeps the data.\n\n", elapsed.Round(10*time.Millisecond))

	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  NODE\tGRPC\tHTTP\tPID")
	for _, node := range info.Nodes {
		fmt.Fprintf(table, "  %s\t%s\thttp://%s\t%d\n", node.Name, node.GRPC, node.HTTP, node.PID)
	}
	fmt.Fprintf(table, "\n  Dashboard\thttp://%s/#key=%s\n", info.Nodes[0].HTTP, url.QueryEscape(info.APIKey))
	fmt.Fprintf(table, "  API key\t%s\n", info.APIKey)
	fmt.Fprintf(table, "  Universe\t%d, with %d users\n", universe.Id, universe.Users+universe.ReportedUsers)
	fmt.Fprintf(table, "  Quotas\t%s\n", describeQuotas(universe))
	_ = table.Flush() // A strings.Builder does not fail.

	program, dirFlag := quoteShellArg(os.Args[0]), ""
	if dir != "" {
		dirFlag = " --dir " + quoteShellArg(dir)
	}
	fmt.Fprintf(&b, "\nTry, in another terminal:\n  %[1]s hashmap set coins ana 100%[2]s\n  %[1]s hashmap get coins ana%[2]s\n\n", program, dirFlag)
	return b.String()
}

func describeQuotas(universe *pb.Universe) string {
	if universe.LimitsOff {
		return "none: limits are off, but for sizes"
	}
	quota := universe.GetLive()
	return fmt.Sprintf("%d request units a minute, %d bytes of memory, %d bytes of storage",
		quota.GetRequestUnits(), quota.GetMemoryBytes(), universe.StorageQuotaBytes)
}

var shellSafeArg = regexp.MustCompile(`^[\w./:\\-]+$`)

// quoteShellArg quotes a path for a shell, if it needs it.
func quoteShellArg(path string) string {
	if shellSafeArg.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(escapeControlChars(path), "'", `'\''`) + "'"
}
