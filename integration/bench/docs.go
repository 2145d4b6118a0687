package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The page's text between these lines is generated.
const beginMark, endMark = "<!-- bench:begin -->\n", "<!-- bench:end -->\n"

// redraw rewrites a page's table, and the charts beside the page, from the results file.
func redraw(page, resultsFile string, targets, breadth []trial) error {
	results, err := load(resultsFile)
	if err != nil {
		return err
	}
	if len(results) == 0 {
		return fmt.Errorf("%s holds no results; `make bench` measures them", resultsFile)
	}
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), beginMark)
	_, after, found := strings.Cut(rest, endMark)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", page, beginMark, endMark)
	}
	measured, unmeasured := arrange(results, targets)
	broad, _ := arrange(results, breadth)
	chartFile := strings.TrimSuffix(page, ".md") + ".svg"

	var b strings.Builder
	fmt.Fprintf(&b, "![Each row's ratio and target](%s)\n\n", filepath.Base(chartFile))
	shown := slices.DeleteFunc(slices.Clone(broad), func(r result) bool { return !r.missed() && !strings.HasPrefix(r.ID, budgetRows) })
	writeTable(&b, slices.Concat(measured, shown))
	fmt.Fprintf(&b, "\n%s\n\n", singleRun)
	if hidden := len(broad) - len(shown); hidden > 0 {
		fmt.Fprintf(&b, "- The other %d rows of `make bench-breadth` stay within their limits.\n", hidden)
	}
	if len(unmeasured) > 0 {
		fmt.Fprintf(&b, "- Not measured: %s.\n", strings.Join(unmeasured, ", "))
	}
	writeSetting(&b, slices.Concat(measured, broad))
	return errors.Join(
		os.WriteFile(page, []byte(before+beginMark+b.String()+endMark+after), 0o644),
		os.WriteFile(filepath.Join(filepath.Dir(page), "scaling.svg"), []byte(scalingChart(measured)), 0o644),
		os.WriteFile(chartFile, []byte(chart(measured)), 0o644))
}

// arrange returns the results of a suite's rows in its order, and the ids of the rows that have none.
func arrange(results []result, suite []trial) (measured []result, unmeasured []string) {
	for _, t := range suite {
		for _, row := range t.rows {
			if i := slices.IndexFunc(results, func(r result) bool { return r.ID == row.id }); i >= 0 {
				measured = append(measured, results[i])
			} else {
				unmeasured = append(unmeasured, "`"+row.id+"`")
			}
		}
	}
	return measured, unmeasured
}

func writeTable(b *strings.Builder, results []result) {
	fmt.Fprintf(b, "| Work | %s |\n|---|--:|---|--:|--:|--:|---|\n", strings.Join(headings, " | "))
	for _, r := range results {
		cells := r.cells()
		if r.missed() {
			cells[len(cells)-1] = "**missed**"
		}
		fmt.Fprintf(b, "| %s | %s |\n", r.Work, strings.Join(cells, " | "))
	}
}

func writeSetting(b *strings.Builder, results []result) {
	distinct := func(field func(result) string, separator string) string {
		var values []string
		for _, r := range results {
			if v := field(r); v != "" && !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
		return strings.Join(values, separator)
	}
	fmt.Fprintf(b, "- Machine: %s.\n- Peers: %s.\n- Whorl: commit %s, measured on %s.\n",
		distinct(func(r result) string { return r.Machine }, "; "), distinct(func(r result) string { return r.Versions }, ", "),
		distinct(func(r result) string { return r.Commit }, ", "), distinct(func(r result) string { return r.Date }, ", "))
}
