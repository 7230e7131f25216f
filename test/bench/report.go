package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
)

func printEnvironment(ctx context.Context, c *config, versions []string) error {
	cpus, cpuErr := cpu.InfoWithContext(ctx)
	memory, memoryErr := mem.VirtualMemoryWithContext(ctx)
	kernel, kernelErr := host.KernelVersionWithContext(ctx)
	busy, busyErr := load.AvgWithContext(ctx)
	if err := cmp.Or(cpuErr, memoryErr, kernelErr, busyErr); err != nil {
		return fmt.Errorf("cannot describe this machine: %w", err)
	}
	model := "an unknown CPU"
	if len(cpus) > 0 {
		model = cmp.Or(cpus[0].ModelName, model)
	}
	fmt.Printf("- Hardware: %d cores of %s, %.0f GiB, %s/%s %s; load average %.1f at the start\n",
		runtime.NumCPU(), model, float64(memory.Total)/(1<<30), runtime.GOOS, runtime.GOARCH, kernel, busy.Load1)
	fmt.Printf("- Versions: %s; %s\n", strings.Join(versions, "; "), runtime.Version())
	mode := "-rounds " + strconv.Itoa(c.rounds)
	if c.wide {
		mode = "-wide"
	}
	fmt.Printf("- Flags: `%s -seconds %v -callers %d -keys %d -items %d -stored-mb %d`\n", mode, c.seconds, c.callers, c.keys, c.items, c.storedMB)
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"} {
		if value := os.Getenv(name); value != "" {
			fmt.Printf("- Every Go process ran with `%s=%s`\n", name, value)
		}
	}
	return nil
}

func printComparison(c *config, all results) {
	details := []metric{p50, p99, serverCPU, clientCPU}
	ratios := table{{"Measure", "Playshard", "Peer", "Ratio"}}
	runs := table{{"Row", "System", string(rate), "slowest and fastest round"}}
	for _, f := range details {
		runs[0] = append(runs[0], string(f))
	}
	for _, stage := range listStages(c) {
		for _, row := range stage.rows {
			measured, ok := all[row.name]
			if !ok {
				continue
			}
			for _, compared := range row.comparisons {
				ratios = append(ratios, compared.formatRow(row.subjects, measured))
			}
			for _, current := range c.selectSubjects(row) {
				if row.op != "" {
					runs = append(runs, append([]string{row.name, current.String()}, formatRoundCells(measured[current], details)...))
				}
			}
		}
	}
	ratios.printMarkdown("Ratios")
	runs.printMarkdown("Timed runs")
}

func formatRoundCells(rounds []metricValues, details []metric) []string {
	rates := sortValues(rounds, rate)
	cells := []string{formatNumber(computeMedian(rounds, rate)), formatNumber(rates[0]) + " to " + formatNumber(rates[len(rates)-1])}
	for _, f := range details {
		cells = append(cells, formatNumber(computeMedian(rounds, f)))
	}
	return cells
}

// formatRow returns the title, Playshard's median, the peer's median and their ratio.
func (c comparison) formatRow(subjects []subject, measured map[subject][]metricValues) []string {
	ownValue, peer := computeMedian(measured[subjects[0]], c.metric), subjects[c.peer]
	cells := []string{c.title + ": " + string(c.metric), formatNumber(ownValue)}
	switch {
	case c.peer == 0:
		return append(cells, "", "")
	case measured[peer] == nil:
		return append(cells, peer.String()+" not run", "")
	}
	peerValue := computeMedian(measured[peer], c.metric)
	return append(cells, peer.String()+": "+formatNumber(peerValue), fmt.Sprintf("%.2fx", ownValue/peerValue))
}

func sortValues(rounds []metricValues, f metric) (values []float64) {
	for _, round := range rounds {
		values = append(values, round[f])
	}
	slices.Sort(values)
	return values
}

func computeMedian(rounds []metricValues, f metric) float64 {
	values := sortValues(rounds, f)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// formatNumber rounds to three digits, and groups thousands.
func formatNumber(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // It parses what was just formatted.
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for at := len(text) - 3; math.Abs(rounded) >= 1000 && at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// table is a header and the lines under it.
type table [][]string

// printMarkdown writes Markdown, or nothing if there is only the header.
func (t table) printMarkdown(title string) {
	if len(t) < 2 {
		return
	}
	fmt.Printf("\n### %s\n\n", title)
	for i, cells := range t {
		fmt.Println("|", strings.Join(cells, " | "), "|")
		if i == 0 {
			fmt.Println(strings.Repeat("|---", len(cells)) + "|")
		}
	}
}
