// Package whorltest runs a job inside a unit test, on the real engine over
// storage held in memory, and catches the faults that would otherwise show only
// on a cluster.
//
// A job is run under four schedules: on one worker, undisturbed; on three
// workers, with attempts that fail after doing their work, stragglers that are
// duplicated and a worker that is lost; on two that cache nothing, over storage
// that is remote as Azure's is; and on one that keeps its splits on disk. The
// last two lose every hint. Each worker builds its own plan, and has its own
// splits and variables. The test fails if a task changes a cached split or a
// variable, if a second parse of a split gives another value, or if the output,
// the result or the counters differ between schedules.
//
// The workers run under [testing/synctest], so that nothing is really waited
// for. A job's code sees virtual time, must leave no goroutine behind, and must
// not keep a channel from one run for the next. Do not call Run from inside
// synctest.Test.
package whorltest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/internal/submit"
)

// Case is one use of a job.
type Case struct {
	// Files holds the content of files by name. Inputs, Args and Flags may name them.
	Files map[string]string
	// Inputs are as on the command line: paths, or NAME=PATH for a named input.
	// By default they are the Files that no flag names, in the order of their names.
	Inputs []string
	// Args are the job's own flags as on its command line, such as {"-k", "3"}; the rest have their defaults.
	Args []string
	// Flags is the job's flags struct, in place of Args. It is taken as it is: a field
	// left out is zero, whatever its default. So start from [whorl.DefaultFlags].
	Flags any
	// SplitSize is in bytes. By default the input is cut into about seven splits, however small it is.
	SplitSize int64
	// Reducers is as --reducers, and Format as --format.
	Reducers int
	Format   string
	// Quick runs only the first schedule: for a large input, or a job whose result may differ from run to run.
	Quick bool
}

// Result is what a job gave.
type Result struct {
	// Output is the main output, as standard output would show it.
	Output string
	// Outputs holds the named outputs and the other files, such as "labels" or "model.json".
	Outputs map[string]string
	// Files holds every file that -o would, such as "part-00000", but not _SUCCESS.
	Files map[string]string
	// JSON is the value that the job returned, if any.
	JSON       json.RawMessage
	Counters   map[string]int64
	Notes      []string
	Iterations int
}

// Decode stores the value that the job returned in *value.
func (r *Result) Decode(tb testing.TB, value any) {
	tb.Helper()
	if err := json.Unmarshal(r.JSON, value); err != nil {
		tb.Fatalf("decoding the job's result: %v", err)
	}
}

// Run runs a job and returns what it gave. It fails the test if the job fails, or shows one of the faults above.
func Run(t *testing.T, job *whorl.Job, c Case) *Result {
	t.Helper()
	result, err := Try(t, job, c)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Try is Run for a job that is meant to be refused or to fail: it returns the error.
func Try(t *testing.T, job *whorl.Job, c Case) (*Result, error) {
	t.Helper()
	request, err := newRequest(job, c, t.TempDir())
	if err != nil {
		return nil, err
	}
	first, err := schedules[0].run(t, request)
	if err != nil || c.Quick {
		return first, err
	}
	for _, s := range schedules[1:] {
		other, err := s.run(t, request)
		if err != nil {
			return nil, fmt.Errorf("the job succeeded %s, but not %s: %w", schedules[0].name, s.name, err)
		}
		if what, a, b := difference(first, other); what != "" {
			return nil, fmt.Errorf("%s depends on the schedule:\n%s: %s\n%s: %s\n"+
				"A task must depend only on its input, the variables and Task.Rand: "+
				"look for state kept between tasks, a hint that changes the result, the order of a map, the clock or other random numbers",
				what, schedules[0].name, a, s.name, b)
		}
	}
	return first, nil
}

// request is a case as it is submitted.
type request struct {
	job     submit.Definition
	options submit.Options
	// paths says where each of the case's files was written.
	paths map[string]string
}

func newRequest(job *whorl.Job, c Case, dir string) (*request, error) {
	r := &request{
		job:     *(*submit.Handle)(job).Definition(),
		options: submit.Options{ID: "test", Inputs: c.Inputs, Flags: c.Flags, Args: c.Args, SplitSize: c.SplitSize, Reducers: c.Reducers, Format: c.Format},
		paths:   map[string]string{},
	}
	r.job.Version = "test" // spares hashing the executable
	flags, err := r.job.Flags(c.Flags, c.Args)
	if err != nil {
		return nil, err
	}
	side := r.job.SideFiles(flags)
	for i, name := range slices.Sorted(maps.Keys(c.Files)) {
		r.paths[name] = filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(r.paths[name], []byte(c.Files[name]), 0o600); err != nil {
			return nil, err
		}
		if c.Inputs == nil && !slices.Contains(side, name) {
			r.options.Inputs = append(r.options.Inputs, name)
		}
	}
	return r, nil
}

// difference names the first thing in which two results differ, and shows it on each side.
func difference(a, b *Result) (what, inA, inB string) {
	names := maps.Clone(a.Files)
	maps.Copy(names, b.Files)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if x, y := a.Files[name], b.Files[name]; x != y {
			line, inA, inB := excerpts(x, y)
			return fmt.Sprintf("line %d of %s", line, name), inA, inB
		}
	}
	switch {
	case string(a.JSON) != string(b.JSON):
		_, inA, inB = excerpts(string(a.JSON), string(b.JSON))
		return "the result", inA, inB
	case !maps.Equal(a.Counters, b.Counters):
		return "a counter", fmt.Sprint(a.Counters), fmt.Sprint(b.Counters)
	case a.Iterations != b.Iterations:
		return "the number of iterations", strconv.Itoa(a.Iterations), strconv.Itoa(b.Iterations)
	}
	return "", "", ""
}

// excerpts quotes two texts around the first byte in which they differ.
func excerpts(a, b string) (line int, inA, inB string) {
	const context = 40
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	from := max(strings.LastIndexByte(a[:at], '\n')+1, at-context)
	quote := func(text string) string { return strconv.Quote(text[from:min(at+context, len(text))]) }
	return 1 + strings.Count(a[:at], "\n"), quote(a), quote(b)
}
