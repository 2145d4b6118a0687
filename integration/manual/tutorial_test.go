//go:build unix

package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/testenv"
)

// newcomer is a machine with Go, on which Whorl's address leads to a copy of this checkout, and nothing to the network.
type newcomer struct {
	t          *testing.T
	home, repo string
	env        []string
}

func newNewcomer(t *testing.T) *newcomer {
	for _, tool := range []string{"bash", "git", "make"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	list, err := exec.Command("git", "-C", root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		t.Skipf("this is no git checkout: %v", err)
	}
	n := &newcomer{t: t, home: t.TempDir(), repo: t.TempDir()}
	for name := range strings.SplitSeq(string(list), "\x00") {
		if text, err := os.ReadFile(filepath.Join(root, name)); err == nil { // else it has been deleted
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(n.repo, name)), 0o700))
			check(t, os.WriteFile(filepath.Join(n.repo, name), text, 0o600))
		}
	}
	settings, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE", "GOROOT").Output()
	check(t, err)
	goEnv := strings.Split(string(settings), "\n")
	modules, downloads := filepath.Join(n.home, "go", "pkg", "mod"), filepath.Join("cache", "download")
	n.mirror(goEnv[0], modules)
	n.mirror(filepath.Join(goEnv[0], downloads), filepath.Join(modules, downloads))
	path := []string{filepath.Join(n.home, "go", "bin"), filepath.Join(goEnv[2], "bin"), os.Getenv("PATH")}
	n.env = []string{
		"HOME=" + n.home, "TMPDIR=" + t.TempDir(), "PATH=" + strings.Join(path, ":"),
		// With the settings of make dist, all builds here share what they compile.
		"GOCACHE=" + goEnv[1], "CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw -buildvcs=false",
		"GOPROXY=file://" + filepath.Join(goEnv[0], downloads), "GOPRIVATE=" + module, "GOSUMDB=off", "GOTOOLCHAIN=local",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_NOSYSTEM=1",
	}
	n.shell(n.repo, fmt.Sprintf(`
		go telemetry off
		git config --global url."file://$PWD".insteadOf https://%s
		git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test && git tag v0.1.0`, module))
	return n
}

// mirror links a module cache's entries into another, so that none is unpacked again and this Whorl stays out of the first.
func (n *newcomer) mirror(from, to string) {
	check(n.t, os.MkdirAll(to, 0o700))
	entries, err := os.ReadDir(from)
	check(n.t, err)
	for _, entry := range entries {
		switch name := entry.Name(); name {
		case "cache", strings.Split(module, "/")[1]:
		case "github.com":
			n.mirror(filepath.Join(from, name), filepath.Join(to, name))
		default:
			check(n.t, os.Symlink(filepath.Join(from, name), filepath.Join(to, name)))
		}
	}
}

// shell runs a script that must succeed, and returns its standard output.
func (n *newcomer) shell(dir, script string) string {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), 9*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euxo", "pipefail", "-c", script)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, n.env, &stdout, &stderr, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Run(); err != nil {
		if cmd.Process != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // what it started may have ended too
		}
		n.t.Fatalf("%v\n%s\n%s", err, &stdout, &stderr)
	}
	return stdout.String()
}

func TestANewcomer(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	t.Run("runs the binary of make dist", func(t *testing.T) {
		n.t = t
		n.shell(n.repo, "make release PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		got := n.shell(t.TempDir(), fmt.Sprintf(`cp %q/dist/whorl-*64 whorl; printf '1\n3\n10\n12\n' | ./whorl kmeans - -k 2 | sort -n`, n.repo))
		if got != "2\n11\n" {
			t.Errorf("centroids: %q", got)
		}
	})
	t.Run("sets up three machines", n.threeMachines)
	t.Run("follows the tutorial", func(t *testing.T) {
		n.t = t
		const separator = "<<next block>>\n"
		script, wanted := tutorial(t, separator, testenv.Azurite(t))
		for i, got := range strings.Split(n.shell(t.TempDir(), script), separator) {
			if want, shown := wanted[i]; shown && !strings.HasSuffix(got, want) {
				t.Errorf("commands %d print %q, and the page shows %q", i, got, want)
			}
		}
	})
}

// tutorial returns the page as a script. Each block of commands first prints
// the separator, and wanted holds how its output ends, where the page shows that.
func tutorial(t *testing.T, separator, storage string) (script string, wanted map[int]string) {
	wanted = map[int]string{}
	file, commands := regexp.MustCompile("`(\\w+\\.go)`:\\s*$"), 0
	for _, b := range blocksOf(t, "tutorial.md") {
		switch name := file.FindStringSubmatch(b.before); {
		case strings.Contains(b.before, "<!-- not run"):
		case b.language == "go" && name != nil:
			script += fmt.Sprintf("cat > %s <<'END'\n%sEND\n", name[1], b.text)
		case b.language == "sh":
			commands++
			script += fmt.Sprintf("printf %q\n%s", separator, b.text)
		case b.language == "text":
			wanted[commands] = b.text
		default:
			t.Fatalf("this block is neither a named file, commands nor output:\n%s", b.text)
		}
	}
	// The page's Azurite is on the standard ports, which are not this test's.
	const named = "WHORL_STORAGE=UseDevelopmentStorage=true"
	if strings.Count(script, "WHORL_STORAGE") != 1 || !strings.Contains(script, named) || len(wanted) == 0 {
		t.Fatalf("the page must show some output, and name its storage once, as %s", named)
	}
	return strings.Replace(script, named, "WHORL_STORAGE='"+storage+"'", 1), wanted
}
