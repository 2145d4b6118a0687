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

// The Go that the pages do not save as files makes one package, which lacks only its imports.
// It is linked once, with the tests that the pages show and those in testdata.
func TestThePagesGoCompilesAndRuns(t *testing.T) {
	t.Parallel()
	var imports, code strings.Builder
	for _, p := range readPages(t) {
		for _, b := range p.blocks() {
			if b.language == "go" && b.file == "" {
				fmt.Fprintf(&code, "//line /%s:%d\n%s", p.name, b.line+1, b.text)
			}
		}
	}
	for _, pkg := range []string{
		module, module + "/whorltest", "bufio", "cmp", "context", "errors", "fmt", "io", "iter", "maps", "math",
		"regexp", "slices", "strconv", "strings", "testing", "time",
	} {
		if regexp.MustCompile(`\b` + path.Base(pkg) + `\.[A-Z]`).MatchString(code.String()) {
			fmt.Fprintf(&imports, "import %q\n", pkg)
		}
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata")))
	check(t, os.WriteFile(filepath.Join(dir, "pages_test.go"), []byte("package pages\n"+imports.String()+code.String()), 0o600))
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	check(t, err)
	out, err := exec.Command("go", append([]string{"test", "-vet=off", "-v"}, files...)...).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "PASS: TestRare") {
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

// The pages run this checkout in place of `go install`, which refuses a module that has such directives.
func TestTheModuleCanBeInstalled(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(root, "go.mod"))
	check(t, err)
	if directive := regexp.MustCompile(`(?m)^(replace|exclude)\b.*`).Find(text); directive != nil {
		t.Errorf("go.mod has %q", directive)
	}
}
