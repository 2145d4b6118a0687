// Package manual tests what a newcomer does: installing Whorl, and following its pages.
package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	module = "github.com/whorl-mr/whorl"
	root   = "../.."
)

// block is a page's fenced code, and the prose before it.
type block struct{ before, language, text string }

var fence = regexp.MustCompile("(?s)(.*?)```(\\w+)\n(.*?)```\n")

func blocksOf(t *testing.T, page string) (blocks []block) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, "docs", page))
	check(t, err)
	for _, m := range fence.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block{m[1], m[2], m[3]})
	}
	return blocks
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The Go of each page makes one package, which lacks only its imports. Its tests run too.
func TestThePagesProgramsCompile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	args := []string{"test", "-vet=off", "-v"}
	for _, page := range []string{"writing-jobs", "output", "from-hadoop-or-spark"} {
		var imports, code strings.Builder
		for _, b := range blocksOf(t, page+".md") {
			if b.language == "go" {
				code.WriteString(b.text)
			}
		}
		for _, pkg := range []string{module, module + "/whorltest", "context", "iter", "math", "regexp", "slices", "strings", "testing", "time"} {
			if regexp.MustCompile(`\b` + path.Base(pkg) + `\.[A-Z]`).MatchString(code.String()) {
				fmt.Fprintf(&imports, "import %q\n", pkg)
			}
		}
		args = append(args, filepath.Join(dir, page+"_test.go"))
		check(t, os.WriteFile(args[len(args)-1], []byte("package pages\n"+imports.String()+code.String()), 0o600))
	}
	results, err := os.ReadFile("testdata/results_test.go")
	check(t, err)
	args = append(args, filepath.Join(dir, "results_test.go"))
	check(t, os.WriteFile(args[len(args)-1], results, 0o600))
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil || !strings.Contains(string(out), "PASS: TestRare") {
		t.Fatalf("%v\n%s", err, out)
	}
}

// Whoever adds to the API must give it a place in the manual.
func TestWritingJobsNamesEveryFunction(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(root, "docs", "writing-jobs.md"))
	check(t, err)
	api, err := exec.Command("go", "doc", "-all", module).Output()
	check(t, err)
	functions := regexp.MustCompile(`(?m)^func (\w+)`).FindAllSubmatch(api, -1)
	if len(functions) == 0 {
		t.Fatalf("no functions in:\n%s", api)
	}
	for _, name := range functions {
		if !regexp.MustCompile("[`.]" + string(name[1]) + `\b`).Match(page) {
			t.Errorf("docs/writing-jobs.md does not name %s", name[1])
		}
	}
}
