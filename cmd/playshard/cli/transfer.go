package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cmd/playshard/transfer"
	"github.com/playshard/playshard/node/platform"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	entryLineHelp = `{"scope":"global","key":"ana","value":{"coins":100},"userIds":[7],"metadata":{"schema":2}}

Only key and value are required, and an ordered store has no userIds or metadata. The command spends
at most half of the experience's budget, so that the game can go on, unless --rate says otherwise.`

	ttlHelp = `ttl is the remaining lifetime: a number of seconds,
or a duration such as "10m". It is 45 days by default.`
)

var lineHelp = map[pb.Kind]string{
	pb.Kind_HASH_MAP:           `{"key":"ana","value":{"coins":100},"ttl":3600}` + "\n\nOnly key and value are required. " + ttlHelp,
	pb.Kind_SORTED_MAP:         `{"key":"ana","value":{"level":4},"sortKey":90,"ttl":3600}` + "\n\nOnly key and value are required. " + ttlHelp,
	pb.Kind_QUEUE:              `{"value":{"player":"ana"},"priority":2,"ttl":3600}` + "\n\nOnly value is required. " + ttlHelp,
	pb.Kind_DATA_STORE:         entryLineHelp,
	pb.Kind_ORDERED_DATA_STORE: entryLineHelp,
}

// newTransferCommand returns an export or import command. run gets the structure or store that its NAME means.
func newTransferCommand(kind pb.Kind, use, short string, isPaced bool, run func(context.Context, *dataCall, *transfer.Store) error) *cobra.Command {
	store := &transfer.Store{Kind: kind}
	var space namespaceFlags
	var rate int64
	cmd := newClientCommand(use, short, &space, func(ctx context.Context, d *dataCall) error {
		if err := checkFlagRange(d.cmd.Flags().Changed, "rate", rate, 1, math.MaxInt32); err != nil {
			return err
		}
		conn, err := d.target.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		store.Client, store.Conn = d.client, errorMappingConn{conn, d.target}
		store.Universe, store.MemoryScope, store.Name = space.universe, space.scope, d.args[0]
		store.Pace = transfer.FixedPace(rate)
		if err := d.readLimits(ctx, store, isPaced && rate == 0); err != nil {
			return err
		}
		return run(ctx, d, store)
	})
	cmd.Long = short + ".\n\nEach line is one JSON object:\n\n  " + lineHelp[kind]
	if transfer.IsDataStore(kind) {
		space.addUniverseFlag(cmd)
		addTextFlag(cmd, "scope", "name", "the scope within the store (default "+pb.GlobalScope+")", &store.Scope)
	} else {
		space.addFlags(cmd)
	}
	if isPaced {
		cmd.Flags().Int64Var(&rate, "rate", 0, "make at most `N` requests a minute (default: half of the universe's budget or quota)")
	}
	return cmd
}

// readLimits gives store the universe's limits and, if derivesPace, the request rate that follows from them.
func (d *dataCall) readLimits(ctx context.Context, store *transfer.Store, derivesPace bool) error {
	placement, err := pb.NewMemoryStoreClient(store.Conn).GetPlacement(ctx, &pb.GetPlacementRequest{Universe: store.Universe})
	if err != nil {
		return err
	}
	derivesPace = derivesPace && !placement.LimitsOff
	universe, err := pb.NewControlClient(store.Conn).GetUniverse(ctx, &pb.GetUniverseRequest{Universe: store.Universe})
	switch {
	case err != nil && (placement.DataSizes == nil || pb.ErrorFrom(err).Status != pb.Status_AccessDenied):
		return err
	case err != nil && derivesPace:
		d.printNote("The key lacks %s, so the pace is that of a universe with no users. Give --rate to go faster.", pb.PermitUniverseRead)
	}
	store.Limits = universe.Limits()
	store.Sizes = cmp.Or(placement.DataSizes, store.Limits.DataSizes())
	quota := universe.Quota(store.MemoryScope)
	mayExceedQuota := store.MemoryScope == pb.Scope_LIVE && universe.IsExtended(pb.Resource_MEMORY_STORAGE)
	if quota != nil && !placement.LimitsOff && !mayExceedQuota {
		store.MemoryQuota = &transfer.MemoryQuota{LimitBytes: quota.MemoryBytes, Remedy: "raise it with `playshard universe set`"}
	}
	switch {
	case !derivesPace:
	case transfer.IsDataStore(store.Kind):
		store.Pace = transfer.DefaultPace(store.Limits, universe.GetConcurrentUsers(), store.Kind == pb.Kind_ORDERED_DATA_STORE)
	default:
		store.Pace = transfer.DefaultMemoryPace(store.Limits, cmp.Or(quota, store.Limits.QuotaFor(0, 0)))
	}
	return nil
}

// newProgressPrinter returns a function that prints a transfer's entry count, at most once in 5 seconds.
func (d *dataCall) newProgressPrinter(format string) func(int64) {
	printedAt := time.Now()
	return func(entries int64) {
		if time.Since(printedAt) >= 5*time.Second {
			printedAt = time.Now()
			d.printNote(format, entries)
		}
	}
}

func formatEntryCount(n int64) string {
	if n == 1 {
		return "1 entry"
	}
	return fmt.Sprint(n, " entries")
}

// describeExport formats the entry count, with the scope if the export covers only one.
func describeExport(store *transfer.Store, entries int64) string {
	if store.Scope == "" && store.Kind != pb.Kind_ORDERED_DATA_STORE {
		return formatEntryCount(entries)
	}
	return fmt.Sprintf("%s of the scope %q", formatEntryCount(entries), cmp.Or(store.Scope, pb.GlobalScope))
}

func newExportCommand(kind pb.Kind) *cobra.Command {
	const short = "Write the entries as JSON Lines, to FILE or standard output"
	cmd := newTransferCommand(kind, "export NAME [FILE]", short, transfer.IsDataStore(kind), func(ctx context.Context, d *dataCall, store *transfer.Store) error {
		store.Progress = d.newProgressPrinter("Exported %d entries so far.")
		if len(d.args) > 1 && d.args[1] != "-" {
			return d.exportToFile(ctx, store, d.args[1])
		}
		return d.exportToStdout(ctx, store)
	})
	if kind == pb.Kind_DATA_STORE {
		cmd.Flag("scope").Usage = "export only this scope (default: all)"
	}
	return cmd
}

func (d *dataCall) exportToFile(ctx context.Context, store *transfer.Store, path string) error {
	var entries int64
	err := platform.WriteFileWith(path, func(w io.Writer) (err error) {
		entries, err = transfer.Export(ctx, store, w)
		return err
	})
	if err != nil {
		return fmt.Errorf("no export was saved to %s: %w", path, err)
	}
	return d.printLine(object{"entries": entries}, "Exported %s to %s.", describeExport(store, entries), path)
}

func (d *dataCall) exportToStdout(ctx context.Context, store *transfer.Store) error {
	out := d.out
	if getTerminalColumns(out) > 0 {
		out = escapingLineWriter{out}
	}
	entries, err := transfer.Export(ctx, store, out)
	if err != nil && entries > 0 {
		return fmt.Errorf("the export is incomplete, after %s: %w", formatEntryCount(entries), err)
	}
	if err == nil {
		d.printNote("Exported %s.", describeExport(store, entries))
	}
	return err
}

// escapingLineWriter applies escapeControlChars to its input. Each Write must be one whole line.
type escapingLineWriter struct{ io.Writer }

func (w escapingLineWriter) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(w.Writer, escapeControlChars(strings.TrimSuffix(string(line), "\n")))
	return len(line), err
}

func newImportCommand(kind pb.Kind) *cobra.Command {
	const short = "Check a JSON Lines file, or - for standard input, and then write its entries"
	var firstLine int
	var dryRun bool
	cmd := newTransferCommand(kind, "import NAME FILE", short, true, func(ctx context.Context, d *dataCall, store *transfer.Store) error {
		if err := checkFlagRange(d.cmd.Flags().Changed, "from-line", firstLine, 1, math.MaxInt); err != nil {
			return err
		}
		source, err := openImportSource(d.cmd, d.args[1], !dryRun)
		if err != nil {
			return err
		}
		defer source.close()
		return d.importFile(ctx, store, source, firstLine, dryRun)
	})
	if transfer.IsDataStore(kind) {
		cmd.Flag("scope").Usage = "the scope of lines that name none (default " + pb.GlobalScope + ")"
	}
	cmd.Flags().IntVar(&firstLine, "from-line", 1, "start at line `N`, to resume an import that stopped")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check the file, and write nothing")
	return cmd
}

func (d *dataCall) importFile(ctx context.Context, store *transfer.Store, source *importSource, firstLine int, dryRun bool) error {
	if err := store.CountStoredItems(ctx); err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	total, err := transfer.Check(ctx, store, source, firstLine)
	if err != nil {
		if path := d.args[1]; path != "-" {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return fmt.Errorf("nothing was imported: %w", err)
	}
	if dryRun {
		return d.printLine(object{"entries": total}, "The file can be imported. It has %s.", formatEntryCount(total))
	}
	store.Progress = d.newProgressPrinter(fmt.Sprintf("Imported %%d of %d entries.", total))
	entries, err := transfer.Import(ctx, store, source.newReaderFromStart(), firstLine)
	if stopped, ok := errors.AsType[*transfer.ImportError](err); ok {
		return fmt.Errorf("%w; the import stopped after %d of %s, and may have set some more: go on with --from-line %d",
			err, entries, formatEntryCount(total), stopped.Line)
	}
	return d.printLine(object{"entries": entries}, "Imported %s into %q.", formatEntryCount(entries), store.Name)
}
