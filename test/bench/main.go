// Command bench times Playshard beside Valkey and etcd, and prints Markdown. Run it in its own
// directory. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

type config struct {
	wide                 bool
	only                 string
	rows                 []string
	rounds               int
	seconds              float64
	callers, keys, items int
	storedMB             int
	profile              string
	programs             programs
}

func main() {
	log.SetFlags(log.Ltime)
	// A reader such as head may close the pipe, which must not kill the process and leave its servers running. A
	// closed socket raises SIGPIPE too, so the signal does not end the run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := runBenchmarks(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() *config {
	var c config
	flag.BoolVar(&c.wide, "wide", false, "time every operation and interface of Playshard, its growth and its stalls")
	flag.StringVar(&c.only, "only", "", "playshard, to leave out the peers")
	flag.Func("rows", "what to run, with commas between: "+strings.Join(listRowNames(), ", ")+
		"; with -wide: "+strings.Join(listWideNames(), ", "), func(list string) error {
		c.rows = strings.Split(list, ",")
		return nil
	})
	flag.IntVar(&c.rounds, "rounds", 3, "timed runs of each system in a row; -wide has one")
	flag.Float64Var(&c.seconds, "seconds", 2.5, "length of a timed run; other periods are in proportion")
	flag.IntVar(&c.callers, "callers", 256, "callers, each with one call in flight")
	flag.IntVar(&c.keys, "keys", 100_000, "keys of the base workload")
	flag.IntVar(&c.items, "items", 1_000_000, "items for memory, top 100, ranks, growth and stalls")
	flag.IntVar(&c.storedMB, "stored-mb", 2000, "MB of data-store values in the row data-memory")
	flag.StringVar(&c.profile, "cpuprofile", "", "file for a CPU profile of this process, which holds the clients")
	flag.StringVar(&c.programs.playshard, "playshard", "", "playshard binary (default: build this tree)")
	flag.StringVar(&c.programs.valkey, "valkey", "valkey-server", "Valkey server binary")
	flag.StringVar(&c.programs.etcd, "etcd", "", "etcd binary (default: build it once, into bin/tools)")
	flag.Parse()
	return &c
}

func (c *config) validate() error {
	names := listRowNames()
	if c.wide {
		names = listWideNames()
	}
	for _, name := range c.rows {
		if !slices.Contains(names, name) {
			return fmt.Errorf("-rows has %q, and takes %s", name, strings.Join(names, ", "))
		}
	}
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag", flag.Arg(0))
	case c.only != "" && c.only != "playshard":
		return fmt.Errorf("-only is %q, and takes only playshard", c.only)
	case c.rounds < 1 || c.callers < 1 || c.keys < 1 || c.storedMB < 1 || !(c.seconds > 0):
		return errors.New("-rounds, -callers, -keys, -stored-mb and -seconds must be positive")
	case c.items < 1000 || c.items > 1_000_000:
		return fmt.Errorf("-items is %d, and must be 1000 to 1000000", c.items)
	}
	return nil
}

func (c *config) isSelected(name string) bool { return c.rows == nil || slices.Contains(c.rows, name) }

// scaleDuration returns a multiple of the length of a timed run.
func (c *config) scaleDuration(times float64) time.Duration {
	return time.Duration(times * c.seconds * float64(time.Second))
}

func runBenchmarks(ctx context.Context, c *config) error {
	if err := c.validate(); err != nil {
		return err
	}
	mode, products := runComparison, c.listProducts(listStages(c)...)
	if c.wide {
		mode, products = runWide, []product{playshard}
	}
	versions, err := c.programs.findOrBuild(ctx, products)
	if err != nil {
		return err
	}
	if c.profile != "" {
		file, err := os.Create(c.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if err := printEnvironment(ctx, c, versions); err != nil {
		return err
	}
	if err := mode(ctx, c); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}
