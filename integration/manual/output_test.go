package manual

import (
	"regexp"
	"strings"
	"testing"
)

// linesOf returns the lines that are not blank, with one space for each run of white space.
func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// shows reports whether the shown lines are all of standard output, mixed with any lines of
// standard error in their order. In them, "..." stands for any text, and alone for any lines.
func shows(shown, stdout, stderr string) bool {
	want, out, errs := linesOf(shown), linesOf(stdout), linesOf(stderr)
	patterns := make([]*regexp.Regexp, len(want))
	for i, line := range want {
		patterns[i] = regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "$")
	}
	// A position counts the lines of the three texts that are accounted for.
	type position struct{ want, out, err int }
	tried := map[position]bool{}
	var completes func(p position) bool
	completes = func(p position) bool {
		if p.want == len(want) || tried[p] {
			return p.want == len(want) && p.out == len(out)
		}
		tried[p] = true
		if want[p.want] == "..." {
			return completes(position{p.want + 1, p.out, p.err}) || p.out < len(out) && completes(position{p.want, p.out + 1, p.err})
		}
		if p.out < len(out) && patterns[p.want].MatchString(out[p.out]) && completes(position{p.want + 1, p.out + 1, p.err}) {
			return true
		}
		for i := p.err; i < len(errs); i++ {
			if patterns[p.want].MatchString(errs[i]) {
				return completes(position{p.want + 1, p.out, i + 1})
			}
		}
		return false
	}
	return completes(position{})
}

func TestShows(t *testing.T) {
	const stdout, stderr = "a\t1\nb  2\nc 3\n", "job x1: started\nnote\ndone in 3 ms\n"
	for shown, want := range map[string]bool{
		"a 1\nb 2\nc 3": true,
		"job ...: started\na 1\n...\ndone in ...": true,
		"...\nc 3":                 true,
		"":                         false,
		"a 1\nb 2":                 false,
		"a 1\nc 3":                 false,
		"a 1\nb 2\nc 4":            false,
		"...\nb 2":                 false,
		"...\ndone in 3 ms\nnote":  false,
		"...\nanother line of any": false,
	} {
		if shows(shown, stdout, stderr) != want {
			t.Errorf("%q should give %v", shown, want)
		}
	}
}
