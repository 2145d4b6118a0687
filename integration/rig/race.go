package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// detectsRaces reports whether the tests were built with -race. The programs that they start then are too.
func detectsRaces() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// raceSetting sends a process's race reports to a file, since many processes are killed and nobody reads what they print.
func raceSetting() string {
	return fmt.Sprintf("GORACE=log_path=%q atexit_sleep_ms=0", filepath.Join(binDir, "race"))
}

// printRaces prints the reports of all processes, and returns whether there were any.
func printRaces() bool {
	reports, _ := filepath.Glob(filepath.Join(binDir, "race.*")) // the pattern is valid
	for _, report := range reports {
		text, err := os.ReadFile(report)
		if err != nil {
			text = []byte(err.Error())
		}
		fmt.Printf("FAIL: a process had a data race:\n%s\n", text)
	}
	return len(reports) > 0
}
