package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

const textWidth = 100

// WriteText writes the report for a terminal. Its first line is the verdict.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintln(&text, r.Verdict)
	writeTable(&text, r.listLimitRows())
	for _, limit := range r.Limits {
		var remedies []string
		for _, remedy := range limit.Remedies {
			remedies = append(remedies, remedy.String())
		}
		writeList(&text, "Advice for "+limit.FormatSubject(), remedies)
	}
	writeList(&text, "Advice", r.runAdvice)
	fmt.Fprintf(&text, "\n%s: %s\n%s\n", escapeControl(r.Workload), r.FormatLoad(), r.FormatSetting())
	for _, rows := range [][]string{r.listSummaryRows(), r.listCallRows(), r.listRejectionRows(), r.listScriptErrorRows()} {
		writeTable(&text, rows)
	}
	writeList(&text, "Assumptions", r.ListAssumptions())
	writeList(&text, "Notes", r.Notes)
	writeTable(&text, r.listThresholdRows())
	_, err := io.WriteString(w, text.String())
	return err
}

func joinCells(cells ...string) string { return strings.Join(cells, "\t") }

func (r *Report) listLimitRows() []string {
	if len(r.Limits) == 0 {
		return nil
	}
	rows := []string{joinCells("LIMIT", "STEADY STATE", "", "BREAKS AT", "WHERE")}
	for _, l := range r.Limits {
		where := cmp.Or(l.FormatLocation(), "the universe")
		if l.Script != "" {
			where = escapeControl(l.Call)
		} else if l.FormatLocation() == "" && l.Call != "" {
			where = fmt.Sprintf("call %q", l.Call)
		}
		if l.FullAfterSeconds != nil {
			where += ", " + l.FormatFullAfter()
		}
		rows = append(rows, joinCells(l.Name, l.FormatUsage(), formatCount(l.GetPercent())+"%", l.String(), where))
	}
	return rows
}

func (r *Report) listSummaryRows() []string {
	rows := []string{
		joinCells("Accepted", fmt.Sprintf("%s calls, %s a second", formatCount(r.Accepted), formatCount(round(r.OpsPerSecond)))),
		joinCells("Refused", fmt.Sprintf("%s calls, %.1f%%", formatCount(r.CountRejected()), r.GetPercent(r.CountRejected()))),
	}
	for _, status := range slices.Sorted(maps.Keys(r.Rejected)) {
		rows = append(rows, joinCells("", formatCount(r.Rejected[status])+" "+status))
	}
	units := formatCount(r.Units)
	if r.LastMinuteUnits != nil {
		units += fmt.Sprintf(", of which %s in the last minute", formatCount(*r.LastMinuteUnits))
	}
	rows = append(rows,
		joinCells("Units", units),
		joinCells("Latency", fmt.Sprintf("p50 %.2f ms, p90 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms", r.P50Ms, r.P90Ms, r.P99Ms, r.P999Ms, r.MaxMs)),
		joinCells("Throttling", r.FormatThrottling()),
	)
	for _, failover := range r.Failovers {
		rows = append(rows, joinCells("Failover", failover.String()))
	}
	return rows
}

func (r *Report) listCallRows() []string {
	if len(r.Calls) == 0 || len(r.Calls) == 1 && r.Calls[0].Conflicts == 0 && len(r.CallSites) == 0 {
		return nil // The summary says it all.
	}
	rows := []string{joinCells("CALL", "ACCEPTED", "REFUSED", "CONFLICTS", "UNITS")}
	for _, c := range r.Calls {
		rows = append(rows, joinCells(escapeControl(c.Name), formatCount(c.Accepted), formatCount(c.Rejected), formatCount(c.Conflicts), formatCount(c.Units)))
	}
	return rows
}

func (r *Report) listRejectionRows() []string {
	if len(r.Rejections) == 0 {
		return nil
	}
	rows := []string{joinCells("REFUSED", "FROM", "BY", "WHERE")}
	for _, f := range r.ListTopRejections() {
		rows = append(rows, joinCells(formatCount(f.Count), fmt.Sprintf("%.1f s", f.FirstAtSeconds), f.FormatReason(), f.FormatOrigin()))
	}
	if others := r.FormatOtherRejections(); others != "" {
		rows = append(rows, others)
	}
	return rows
}

func (r *Report) listScriptErrorRows() []string {
	if len(r.ScriptErrors) == 0 {
		return nil
	}
	rows := []string{joinCells("ERRORS", "AT", "MESSAGE")}
	for _, e := range r.ScriptErrors {
		rows = append(rows, joinCells(formatCount(e.Count), fmt.Sprintf("%s:%d", escapeControl(e.Script), e.Line), escapeControl(e.Message)))
	}
	return rows
}

func (r *Report) listThresholdRows() []string {
	var rows []string
	for _, result := range r.Thresholds {
		rows = append(rows, joinCells(result.FormatOutcome(), result.Threshold, result.Found))
	}
	return rows
}

func writeTable(text *strings.Builder, rows []string) {
	if len(rows) == 0 {
		return
	}
	var table strings.Builder
	aligner := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(aligner, strings.Join(rows, "\n"))
	_ = aligner.Flush() // A Builder takes every write.
	text.WriteString("\n")
	for line := range strings.Lines(table.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

func writeList(text *strings.Builder, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(text, "\n%s\n", title)
	}
	for _, item := range items {
		line := "-"
		for word := range strings.SplitSeq(escapeControl(item), " ") {
			if len(line)+1+len(word) > textWidth {
				text.WriteString(line + "\n")
				line = " "
			}
			line += " " + word
		}
		text.WriteString(line + "\n")
	}
}
