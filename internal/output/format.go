package output

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// The formats of tables, which are also the extensions of their files.
const (
	CSV       = "csv"
	JSONLines = "jsonl"
	Parquet   = "parquet"
	NumPy     = "npy"
)

// formats adds to those the text formats that are compressed as a whole.
var formats = []string{CSV, JSONLines, Parquet, NumPy, "csv.gz", "csv.zst", "jsonl.gz", "jsonl.zst"}

// CheckFormat refuses a name that is not a format.
func CheckFormat(name string) error {
	if !slices.Contains(formats, name) {
		return fmt.Errorf("%q is not a format: choose one of %s", name, strings.Join(formats, ", "))
	}
	return nil
}

// FormatOf returns the format that a name's extension gives, in any letter case, or "".
// A destination with a format is one file, and any other is a folder.
func FormatOf(name string) string {
	for _, format := range formats {
		if strings.HasSuffix(strings.ToLower(name), "."+format) {
			return format
		}
	}
	return ""
}

// number cuts a part's number, five digits or more, off the front of s.
func number(s string) (rest string, ok bool) {
	rest = strings.TrimLeft(s, "0123456789")
	return rest, len(s)-len(rest) >= 5
}

// isPart reports whether name is like part-00000 or part-00000.csv. Such a file
// is Whorl's to replace even if no manifest lists it.
func isPart(name string) bool {
	name, ok := strings.CutPrefix(name, "part-")
	rest, numbered := number(name)
	return ok && numbered && (rest == "" || rest == ".gz" || rest == ".zst" || rest == "."+FormatOf(rest) && rest != ".")
}

// isForeignPart reports whether readers would take another tool's file for part of our result: one like
// Hadoop's part-r-00000 or Spark's part-00000-..., or any table in a partition's folder.
func isForeignPart(name string) bool {
	if top, _, nested := strings.Cut(name, "/"); nested && isPartition(top) {
		name = path.Base(name)
		if FormatOf(name) != "" && !isPart(name) && !strings.ContainsAny(name[:1], "._") {
			return true
		}
	}
	name, ok := strings.CutPrefix(name, "part-")
	rest, spark := number(name)
	_, hadoop := number(strings.TrimPrefix(strings.TrimPrefix(name, "r-"), "m-"))
	return ok && ((spark && strings.HasPrefix(rest, "-")) || (hadoop && !spark))
}

// isPartition reports whether a folder is named like Hive's NAME=VALUE.
func isPartition(folder string) bool { return strings.Contains(folder, "=") }

// Output returns the output that a file belongs to: "" for a main part, the
// folder of any other part, and the name that the job gave to any other file.
func (f File) Output() string {
	if folder, name := path.Split(f.Name); strings.HasPrefix(name, "part-") {
		return strings.TrimSuffix(folder, "/")
	}
	return strings.TrimPrefix(f.Name, "_")
}

// IsPart reports whether the file is one of an output's parts, and not a file beside them.
func (f File) IsPart() bool { return strings.HasPrefix(path.Base(f.Name), "part-") }
