package cli_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestJobPrintsItsResult(t *testing.T) {
	p := newPlace(t)
	p.ok("sum", "n.txt").prints(sumOutput).says("first pass done", "rows: 300", "3 iterations, total 5050, 66% cache hits")
	p.ok("sum", "n.txt", "--chatty").prints(sumOutput).says("added 5050")
	if r := p.ok("sum", "n.txt", "--quiet").prints(sumOutput); r.said() != "" {
		r.fatalf("--quiet is not")
	}
	if left, _ := os.ReadDir(p.getenv("TMPDIR")); len(left) > 0 {
		t.Errorf("left in the temporary directory: %v", left)
	}
}

func TestJSONHasTheFixedKeys(t *testing.T) {
	r := newPlace(t).ok(words("--json sum n.txt -k 4 --split-size 64 --pool night --priority -2")...)
	o := r.json()
	if o.Job == "" || o.State != "succeeded" || o.Iterations != 4 || len(o.IterationSeconds) != 4 || o.IterationSeconds[3] <= 0 ||
		o.Result.Sum != 5050 || o.Cache["hits"] != 3*o.Cache["misses"] || o.Cache["misses"] < 2 || o.Counters["rows"] != 400 ||
		len(o.Requests) != 3 || o.Requests["table"] == 0 || o.User != "tester" || o.Pool != "night" || o.Priority != -2 {
		r.fatalf("got %+v", o)
	}
	if len(o.Workers) != 1 || o.Workers[0]["id"] == nil || o.Workers[0]["tasks"].(float64) < float64(4*o.Cache["misses"]) {
		r.fatalf("workers: %v", o.Workers)
	}
}

func TestArgumentsInAnyOrder(t *testing.T) {
	p := newPlace(t)
	p.write("-odd, name", "7\n")
	p.write("sum", "1\n")
	p.ok(words("sum -k2 n.txt --start -50 n.txt --add sum --add=n.txt")...).prints(`{"sum":10344}` + "\n")
	p.ok("sum", "-k=1", "--", "-odd, name").prints(`{"sum":7}` + "\n")
	one := p.with(programEnv + "=sum")
	one.ok("n.txt").prints(sumOutput)
	one.ok(words("--start 1 n.txt -k 1")...).prints(`{"sum":5051}` + "\n")
	one.ok("sum", "sum").prints(`{"sum":1}` + "\n")
	if jobs := one.ok("--json", "jobs").json().Jobs; len(jobs) != 5 {
		t.Errorf("jobs: %v", jobs)
	}
	if runtime.GOOS == "linux" {
		p.write("caf\xe9.txt", "8\n")
		p.ok("sum", "caf\xe9.txt").prints(`{"sum":8}` + "\n")
	}
}

func TestWrongUsage(t *testing.T) {
	p := newPlace(t)
	for line, want := range map[string]string{
		"":                                    "Run a job:",
		"stauts x":                            `unknown command stauts, did you mean "status"?`,
		"--quiet":                             "name a command",
		"sum":                                 "sum needs an input",
		"sum n.txt -k 0":                      "-k must be at least 1\nSee 'whorl sum --help'.",
		"sum n.txt --round 2":                 `did you mean "--rounds"`,
		"sum n.txt -o":                        "--output needs a value",
		"sum n.txt -o --detach":               "--output",
		"sum n.txt -o -":                      "-o takes a folder",
		"sum n.txt --overwrite":               "--overwrite needs -o",
		"sum n.txt --memory 2Gx":              `"2Gx" is not a size`,
		"sum n.txt --memory 1,5GiB":           "is not a size",
		"sum n.txt --split-size 0":            "is not a size",
		"sum n.txt --memory 1GB --cache 1GiB": "--cache is a part of --memory",
		"sum n.txt --slots -1":                "--slots must be",
		"sum n.txt --reducers -1":             "--reducers must be",
		"sum n.txt --reducers 0":              "--reducers must be at least 1",
		"sum n.txt -output -":                 "-o takes a folder",
		"sum n.txt --deadline 30":             "is not a length of time",
		"sum n.txt --task-timeout -1s":        "is not a length of time",
		"sum n.txt --budget 0":                "--budget must be",
		"sum n.txt --deadline 0s":             "--deadline must be",
		"sum n.txt --budget NaN":              "--budget must be",
		"sum n.txt --start NaN":               "cannot be stored",
		"sum n.txt --pool a/b":                `pool "a/b"`,
		"sum n.txt --id ../x":                 `job id "../x"`,
		"sum - -":                             "only once",
		"copy n.txt --side":                   "give it as side=PATH",
		"status":                              "name a job by its id",
		"sum n.txt --slots x":                 `--slots takes a whole number, not "x"`,
		"sum n.txt --start x":                 `--start takes a number, not "x"`,
		"sum n.txt --sample-seed 3":           "needs --sample",
		"jobs --state x":                      `"cancelled" but got "x"`,
		"pools remove x":                      "'whorl pools' lists",
		"cp x":                                "the argument <to> is missing",
		"worker --slots 0":                    "--slots must be",
		"worker --cost -1":                    "--cost must be",
		"jobs --log-format xml":               "--log-format",
	} {
		p.start(words(line)...).exits(2).says(want).prints("")
	}
	if o := p.start(words("sum n.txt --json --memory x")...).exits(2).json(); o.State != "failed" || !strings.Contains(o.Error, "not a size") {
		t.Errorf("got %+v", o)
	}
	if jobs := p.ok("jobs", "--json").json().Jobs; jobs == nil || len(jobs) > 0 {
		t.Errorf("jobs: %v", jobs)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	p := newPlace(t)
	p.ok(words("sum n.txt --id done")...)
	p.start(words("sum n.txt --id trapped --trap n.txt")...).exits(1)
	for line, want := range map[string]string{
		"jobs --storage n.txt":               "is a file or lies below one; name a folder",
		"sum n.txt --scratch n.txt":          "give --scratch a folder",
		"copy n.txt -o az://a_b/x":           "use up to 63 lower-case letters, digits and single hyphens\n",
		"copy n.txt --id small --memory 1KB": "whorl resume small --memory SIZE",
		"wait done -o -":                     "without -o the result goes to standard output",
		"logs trapped --step other":          "no attempt matches",
	} {
		r := p.start(words(line)...)
		<-r.ended
		r.says(want)
	}
	p.with("TMPDIR="+p.path("missing")).start("sum", "-").exits(1).says("set TMPDIR")
}

func TestHelp(t *testing.T) {
	p := newPlace(t)
	p.ok("--help").shows("sum Add up numbers.", "worker")
	p.ok("help", "sum").shows("whorl sum numbers.txt -k 2", "--rounds=3", "--split-size", "--help-all describes")
	p.ok("sum", "--help-all").shows("--rounds=3", "--split-size=SIZE Input per task")
	p.ok("worker", "-h").shows("$WHORL_IDLE_EXIT")
	p.with(programEnv+"=sum").ok("--help").shows("Usage: whorl [<input> ...]", "--rounds=3", "Other commands")
	p.ok("--version").shows("whorl ", "sum 1")
	p.with(programEnv + "=sum").ok("version").shows("sum exe-")
}

func TestCompletion(t *testing.T) {
	p := newPlace(t)
	p.ok(words("sum n.txt --detach --id nightly")...)
	p.ok("completion", "bash").shows("-F _whorl_complete whorl")
	p.ok(words("__complete su")...).prints("sum\n")
	p.ok(words("__complete sum n.txt --ro")...).prints("--rounds\n")
	p.ok(words("__complete jobs --state c")...).prints("cancelled\n")
	p.ok(words("__complete --json wait n")...).prints("nightly\n")
	p.ok(words("__complete sum n")...).prints("")
}

func TestBadInputLeavesNoOutput(t *testing.T) {
	p := newPlace(t)
	if o := p.start("sum", "absent.txt", "--json").exits(1).says("absent.txt: no such file").json(); o.State != "failed" || o.Error == "" {
		t.Errorf("got %+v", o)
	}
	p.write("bad.txt", sequence(5000)+"x\n")
	p.start("sum", "bad.txt").exits(1).says("bad.txt, line 5001").prints("")
	o := p.start(words("sum bad.txt -o out --json")...).exits(1).json()
	if _, err := os.Stat(p.path("out")); err == nil || o.State != "failed" || o.Job == "" || !strings.Contains(o.Error, "line 5001") {
		t.Errorf("got %+v, and of the destination %v", o, err)
	}
	p.start("sum", "n.txt", "--add", ".").exits(1).says("needs one file")
	if o := p.start("status", "absent", "--json").exits(1).says("no such job", "'whorl jobs'").json(); o.State != "" || o.Error == "" {
		t.Errorf("got %+v", o)
	}
}

func TestStandardInputOutlivesTheSubmitter(t *testing.T) {
	p := newPlace(t)
	for range 2 {
		p.ok("sum", "-", "--detach", "--id", "piped", strings.NewReader(sequence(100))).prints("piped\n")
	}
	p.start("sum", "-", "--id", "piped", strings.NewReader(sequence(99))).exits(1).says("other arguments")
	p.ok("wait", "piped").prints(sumOutput)
	if runtime.GOOS == "linux" {
		p.ok("sum", "/dev/stdin", strings.NewReader(sequence(100))).prints(sumOutput)
	}
	if left, _ := os.ReadDir(p.getenv("TMPDIR")); len(left) > 0 {
		t.Errorf("left in the temporary directory: %v", left)
	}
}

func TestIDAttaches(t *testing.T) {
	p := newPlace(t)
	p.ok(words("sum n.txt --id a -o out")...)
	p.with("USER=other").ok(words("sum ./n.txt --id a -o ./out --slots 1")...).says("attached")
	p.start(words("sum n.txt --id a -o out -k 4")...).exits(1).says("other arguments", "another --id")
	p.write("n.txt", sequence(101))
	p.start(words("sum n.txt --id a -o out")...).exits(1).says("input has changed")
	if p.parts("out") != sumOutput {
		t.Error(p.parts("out"))
	}
}

func TestDestinations(t *testing.T) {
	p := newPlace(t)
	p.ok(words("copy n.txt -o out --split-size 100")...).prints("")
	p.start(words("sum n.txt -o out")...).exits(1).says("--overwrite")
	p.start(words("copy out -o out --overwrite")...).exits(1).says("overlaps the input")
	p.start(words("copy . -o below")...).exits(1).says("overlaps the input")
	p.start(words("sum n.txt --add out/part-00000 -o out --overwrite")...).exits(1).says("overlaps the input")
	p.write("links/plain", "1\n")
	if os.Symlink(p.path("out/part-00000"), p.path("links/part")) == nil {
		p.start(words("copy links -o out --overwrite")...).exits(1).says("overlaps the input")
	}
	if p.parts("out") != sequence(100) {
		t.Fatal(p.parts("out"))
	}
	p.ok(words("sum n.txt -o out --overwrite")...)
	if p.parts("out") != sumOutput {
		t.Fatal(p.parts("out"))
	}

	p.ok(words("sum n.txt -o busy --detach --id first")...)
	p.start(words("copy n.txt -o busy/below")...).exits(1).says("in use by job first", "'whorl cancel first'")
	p.ok("cancel", "first")
	p.ok(words("copy n.txt -o busy --detach --id second")...)
	p.start("resume", "first").exits(1).says("in use by job second")
	p.ok(words("copy n.txt -o busy")...).says("job second: attached")
	if p.parts("busy") != sequence(100) {
		t.Fatal(p.parts("busy"))
	}
}

func TestNamedInputsAndOutputs(t *testing.T) {
	p := newPlace(t)
	side := sequence(30000)
	p.write("side.txt", side)
	p.write("day=1/a", "a\n")
	p.ok(words("copy --side side=side.txt day=1")...).prints("a\n").says("also wrote side", "-o DEST")
	id := p.ok("jobs", "--json").json().Jobs[0]["job"]
	p.start("wait", id, "-o", "day=1", "--overwrite").exits(1).says("overlaps the input")
	p.ok("wait", id, "-o", "out")
	if got, err := os.ReadFile(p.path("out/side/part-00000")); p.parts("out") != "a\n" || string(got) != side {
		t.Errorf("%d bytes of the named output: %v", len(got), err)
	}
}

// blobBytes sums the files of an embedded store, apart from its database.
func blobBytes(t *testing.T, dir string) (total int64) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Base(filepath.Dir(path)) != "_whorl" {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return total
}

func TestLargeResultIsKeptOnlyIfAskedFor(t *testing.T) {
	p := newPlace(t)
	text := sequence(200000)
	p.write("big.txt", text)
	p.ok("copy", "-", strings.NewReader(text)).prints(text)
	id := p.ok("jobs", "--json").json().Jobs[0]["job"]
	p.start("wait", id).exits(1).says("no longer stored").prints("")
	if o := p.ok("wait", id, "--json").json(); o.State != "succeeded" {
		t.Errorf("got %+v", o)
	}
	p.ok(words("copy big.txt -o out")...)

	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if _ = reader.Close(); runtime.GOOS != "windows" {
		p.ok("copy", "big.txt", writer)
	}
	if n := blobBytes(t, p.getenv("WHORL_STORAGE")); n > 0 || p.parts("out") != text {
		t.Errorf("%d bytes are left in the store", n)
	}
	p.ok("wait", p.ok("copy", "big.txt", "--json").says("stays in the store").json().Job).prints(text)
	p.ok(words("copy big.txt --id kept")...).prints(text)
	p.ok("wait", "kept").prints(text)
	if n := blobBytes(t, p.getenv("WHORL_STORAGE")); n < int64(len(text)) {
		t.Errorf("the kept result takes %d bytes", n)
	}
}

func TestJSONLogs(t *testing.T) {
	r := newPlace(t).start(words("sum n.txt --add absent --log-format json")...).exits(1)
	var record struct{ Level, Msg string }
	if err := json.Unmarshal([]byte(r.said()), &record); err != nil || record.Level != "ERROR" || !strings.Contains(record.Msg, "absent") {
		r.fatalf("%v", err)
	}
}

func TestLargeVariablesMustFitTheBudget(t *testing.T) {
	p := newPlace(t).with(programEnv + "=hold")
	p.start(words("--id a --memory 40MiB")...).exits(1).says("the job's variables need 48 MiB", "raise --memory")
	p.ok(words("resume a --memory 64MiB")...)
}
