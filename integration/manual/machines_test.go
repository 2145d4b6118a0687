//go:build unix

package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/testenv"
)

// threeMachines follows that page from the archive of make release, with no Go. One machine
// plays all three, so the page's host and folders are replaced by the test's.
func (n *newcomer) threeMachines(t *testing.T) {
	server, shared := testenv.Postgres(t), t.TempDir()
	bin, err := testenv.PostgresBin()
	check(t, err)
	machine := &newcomer{t: t, env: []string{"HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "PATH=" + shared + "/.bin:/usr/bin:/bin"}}
	check(t, os.Mkdir(filepath.Join(shared, ".bin"), 0o700))
	here := strings.NewReplacer(
		"sudo -u postgres psql", fmt.Sprintf("%q %s", filepath.Join(bin, "psql"), server.URL("postgres", "postgres")),
		"sudo ", "", "/usr/local/bin", shared+"/.bin", "/mnt/shared", shared,
		"alpha:5432", server.Address, "linux-amd64", runtime.GOOS+"-"+runtime.GOARCH)

	script := fmt.Sprintf("cp %q/dist/*.tar.gz %[1]q/dist/SHA256SUMS .\ntrap 'kill $(jobs -p); wait' EXIT\n", n.repo)
	var shown []string
	for _, b := range blocksOf(t, "three-machines.md") {
		switch {
		case strings.Contains(b.before, "<!-- not run"):
		case b.language == "text":
			shown = append(shown, b.text)
		case strings.Contains(b.before, "<!-- run three times"):
			script += strings.Repeat(here.Replace(b.text), 3)
		default:
			script += here.Replace(b.text)
		}
	}
	got := machine.shell(t.TempDir(), script)
	if len(shown) == 0 || slices.ContainsFunc(shown, func(want string) bool { return !strings.Contains(got, want) }) {
		t.Errorf("the commands print\n%s\nand the page shows %q", got, shown)
	}
}
