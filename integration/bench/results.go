package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// result is a row as one run measured it. Whorl and Other hold a figure for each round, in seconds, bytes or as a count.
type result struct {
	ID       string    `json:"id"`
	Work     string    `json:"work"`
	Against  string    `json:"against"`
	Bytes    bool      `json:"bytes,omitempty"`
	Count    bool      `json:"count,omitempty"`
	Mean     bool      `json:"mean,omitempty"`
	Target   float64   `json:"target,omitempty"`
	Whorl    []float64 `json:"whorl"`
	Other    []float64 `json:"other"`
	Versions string    `json:"versions,omitempty"`
	Machine  string    `json:"machine"`
	Commit   string    `json:"commit"`
	Date     string    `json:"date"`
}

// typical sums up the figures of the rounds.
func (r result) typical(values []float64) float64 {
	if r.Mean {
		return mean(values)
	}
	return median(values)
}

func (r result) ratio() float64 {
	other, whorl := r.typical(r.Other), r.typical(r.Whorl)
	if other == whorl { // a limit of none is met by none
		return 1
	}
	return other / whorl
}

func (r result) missed() bool { return r.ratio() < r.Target }

// ratioText rounds down, so that a ratio never reads as a target that it missed.
func (r result) ratioText() string {
	decimals := 2
	if r.ratio() >= 10 {
		decimals = 1
	}
	unit := math.Pow10(decimals)
	return strconv.FormatFloat(math.Floor(r.ratio()*unit+1e-9)/unit, 'f', decimals, 64)
}

var headings = []string{"Whorl", "Against", "Its figure", "Ratio", "Target", ""}

// cells returns the row under the headings.
func (r result) cells() []string {
	target, verdict := "", ""
	if r.Target > 0 {
		if target, verdict = fmt.Sprint(r.Target), "met"; r.missed() {
			verdict = "missed"
		}
	}
	return []string{r.figure(r.Whorl), r.Against, r.figure(r.Other), r.ratioText(), target, verdict}
}

func (r result) figure(values []float64) (text string) {
	switch x := r.typical(values); {
	case r.Bytes:
		text = humanize.BytesN(uint64(x), 3)
	case r.Count:
		text = humanize.CommafWithDigits(x, 1)
	default:
		text = secondsText(x)
	}
	if len(values) == 1 {
		text += " †"
	}
	return text
}

const singleRun = "† One run; the other figures are medians of interleaved rounds, or means on a distant store."

func secondsText(seconds float64) string {
	if seconds < 0.9995 {
		return fmt.Sprintf("%.3g ms", seconds*1000)
	}
	return fmt.Sprintf("%.3g s", seconds)
}

func printResults(w io.Writer, results []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(first string, cells []string) {
		for _, cell := range cells {
			first += "\t" + cell
		}
		fmt.Fprintln(table, first)
	}
	line("Row", headings)
	for _, r := range results {
		line(r.ID, r.cells())
	}
	fmt.Fprintln(table, singleRun)
	return table.Flush()
}

// saved is the results file.
type saved struct {
	Version int      `json:"version"`
	Rows    []result `json:"rows"`
}

const resultsVersion = 1

func load(path string) ([]result, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file saved
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.Version != resultsVersion {
		return nil, fmt.Errorf("%s has version %d, not %d", path, file.Version, resultsVersion)
	}
	return file.Rows, nil
}

// merge replaces whole rows of the results file, and keeps the others.
func merge(path string, results []result) error {
	rows, err := load(path)
	if err != nil {
		return err
	}
	for _, r := range results {
		if i := slices.IndexFunc(rows, func(old result) bool { return old.ID == r.ID }); i >= 0 {
			rows[i] = r
		} else {
			rows = append(rows, r)
		}
	}
	text, err := json.MarshalIndent(saved{resultsVersion, rows}, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
