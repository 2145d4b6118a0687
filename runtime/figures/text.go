package figures

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

// SecondsText keeps about three digits.
func SecondsText(seconds float64) string {
	const day = 24 * time.Hour
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= time.Minute:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return fmt.Sprintf("%.1fs", seconds)
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.0fms", 1000*seconds)
	}
	return fmt.Sprintf("%.1fms", 1000*seconds)
}

// Count writes "1 task" or "2 tasks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// TaskName writes "task 3 (b.txt)" or "merge".
func TaskName(task int, input string) string {
	switch {
	case task == ledger.MergeTask:
		return "merge"
	case input == "":
		return fmt.Sprintf("task %d", task)
	}
	return fmt.Sprintf("task %d (%s)", task, input)
}
