//go:build unix

package stream

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/whorltest"
)

func lines(text string, args ...string) whorltest.Case {
	return whorltest.Case{Files: map[string]string{"in.txt": text}, Args: args}
}

func expect(t *testing.T, c whorltest.Case, want string) *whorltest.Result {
	t.Helper()
	r := whorltest.Run(t, Job, c)
	if r.Output != want {
		t.Errorf("%q gave\n%.300q, want\n%.300q", c.Args, r.Output, want)
	}
	return r
}

func TestMapOnly(t *testing.T) {
	expect(t, lines("c\r\n\r\nb\tx\r\na", "--mapper", "tr a-z A-Z"), "C\n\nB\tX\nA\n")
	expect(t, lines("a\n", "--mapper", `printf "$GREETING"`, "--env", "GREETING=a,b=c"), "a,b=c\n")
	expect(t, lines("", "--mapper", "cat", "--reducer", "cat"), "")
}

func TestReducerGetsLinesSortedByKey(t *testing.T) {
	expect(t, lines("b\t2\na\x01\t0\nb\t1\tx\na\t9\nb\na b\t\n\n", "--mapper", "cat", "--reducer", "cat"),
		"\na\t9\na\x01\t0\na b\t\nb\t2\nb\t1\tx\nb\n")
	long := strings.Repeat("x", 5*blockSize)
	expect(t, lines("z\n"+long+"\ta\n", "--mapper", `printf %s "$(cat)"`, "--reducer", "cat"), long+"\ta\nz\n")
}

func TestWordCountScripts(t *testing.T) {
	c := whorltest.Case{
		Files: map[string]string{
			"in.txt": strings.Repeat("a b a\nc d a\n", 50),
			"map.sh": "#!/bin/sh\nawk '{ for (i = 1; i <= NF; i++) print $i \"\\t1\" }'\necho reporter:counter:runs,map,1 >&2\n",
			"sum.awk": `NR > 1 && $1 != key { print key "\t" n; n = 0 }
				{ key = $1; n += $2; print "reporter:counter:lines," role ",1" > "/dev/stderr" } END { print key "\t" n }`,
		},
		Args: []string{
			"--mapper", "map.sh", "--combiner", "awk -v role=combine -f sum.awk", "--reducer", "awk -v role=reduce -f sum.awk",
			"--file", "map.sh", "--file", "sum.awk",
		},
		SplitSize: 300, Reducers: 3,
	}
	r := whorltest.Run(t, Job, c)
	if got := slices.Sorted(strings.Lines(r.Output)); strings.Join(got, "") != "a\t150\nb\t50\nc\t50\nd\t50\n" || len(r.Files) != 3 {
		t.Errorf("got %q", r.Files)
	}
	if want := map[string]int64{"runs.map": 2, "lines.combine": 300, "lines.reduce": 8}; !maps.Equal(r.Counters, want) {
		t.Errorf("counters are %v, want %v", r.Counters, want)
	}
}

func TestPackedFilesKeepTheirNames(t *testing.T) {
	expect(t, whorltest.Case{
		Files: map[string]string{"a": "1\n" + strings.Repeat("unread\n", 100_000), "b": "", "c": "2\n3"},
		Args: []string{"--mapper", `read -r line
			echo "$line ${mapreduce_map_input_file##*/} $mapreduce_map_input_start $mapreduce_task_partition $mapreduce_task_ismap"`},
		SplitSize: 1 << 20,
	}, "1 a 0 0 true\n2 c 0 0 true\n")
}

func TestOneReducerByDefault(t *testing.T) {
	var text []byte
	for i := range 50_000 {
		text = fmt.Appendf(text, "%05d\n", 49_999-i)
	}
	expect(t, lines(string(text), "--mapper", "cat", "--reducer", "head -n 2; echo $mapreduce_job_reduces"), "00000\n00001\n1\n")
}

func TestNoCredentials(t *testing.T) {
	for _, name := range []string{"WHORL_STORAGE", "AZURE_CLIENT_SECRET", "AzureWebJobsStorage", "IDENTITY_HEADER", "MSI_ENDPOINT"} {
		t.Setenv(name, "marked")
	}
	t.Setenv("CONNECTION", "AccountName=a;AccountKey=marked")
	t.Setenv("ADDRESS", "https://a.invalid/c?sv=1&sig=marked")
	t.Setenv("HARMLESS", "marked")
	expect(t, lines("a\n", "--mapper", "env | grep '=.*marked'"), "HARMLESS=marked\n")
}

func TestFailures(t *testing.T) {
	for _, c := range []struct{ args, want []string }{
		{[]string{"--mapper", "cat; echo out of luck >&2; exit 3"}, []string{"exit status 3", "in.txt", "with:\n  out of luck"}},
		{[]string{"--mapper", "cat", "--combiner", "exit 4", "--reducer", "cat"}, []string{`key "a": combiner`, "exit status 4"}},
		{[]string{"--mapper", "cat", "--reducer", "kill -s KILL $$"}, []string{`key "a": reducer`, "killed"}},
		{[]string{"--mapper", `printf 'c\t1\na\t2\nb\t3\n'`, "--reducer", "exit 5"}, []string{`keys "a" to "c": reducer`}},
		{[]string{"--mapper", `printf 'x\t9\tv\nx\t10\tw\n'`, "--reducer", "exit 5", "-D", "stream.num.map.output.key.fields=2",
			"-D", "mapreduce.partition.keycomparator.options=-k2,2nr"}, []string{`keys "x\t10" to "x\t9": reducer`}},
		{[]string{"--mapper", "seq 100000 299999", "--reducer", "exit 5"}, []string{`keys "100000" to "1`}},
		{[]string{"--mapper", "org.apache.hadoop.mapred.lib.IdentityMapper"}, []string{"runs no Java", "cat"}},
		{[]string{"--mapper", "cat", "--combiner", "cat"}, []string{"needs a --reducer"}},
	} {
		_, err := whorltest.Try(t, Job, lines("a\n", c.args...))
		for _, want := range c.want {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want an error with %q", c.args, err, want)
			}
		}
	}
}
