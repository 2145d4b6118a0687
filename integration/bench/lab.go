package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/cpuid/v2"
	"github.com/pbnjay/memory"
)

// lab makes the programs and inputs that entrants name, when they are first needed.
type lab struct {
	ctx context.Context
	// The programs are built from the source under tree, which is that of commit.
	tree, commit string
	scale        float64
	// Inputs are kept under home; work goes when the lab closes.
	home, work string
	// makers holds what makes each program and input, by its path.
	makers map[string]func() error
}

func newLab(ctx context.Context, scale float64) (*lab, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	l := &lab{ctx: ctx, tree: ".", scale: scale, makers: map[string]func() error{}}
	if l.home, err = filepath.Abs(cmp.Or(os.Getenv("PEERS_HOME"), filepath.Join(cache, "whorl-peers"))); err != nil {
		return nil, err
	}
	commit, _ := l.output("git", "rev-parse", "--short", "HEAD")
	l.commit = cmp.Or(commit, "unknown")
	l.work, err = os.MkdirTemp("", "whorl-bench-")
	return l, err
}

func (l *lab) close() { _ = os.RemoveAll(l.work) }

func (l *lab) scaled(n int) int { return max(int(float64(n)*l.scale), 1) }

func (l *lab) inputs() string { return filepath.Join(l.home, "bench") + string(filepath.Separator) }

// inputOf returns the first input that an entrant names.
func (l *lab) inputOf(e *entrant) string {
	for _, arg := range e.args {
		if strings.HasPrefix(arg, l.inputs()) {
			return arg
		}
	}
	return ""
}

// input returns the path of a file in a folder that fill makes once. The folder's name must say all that decides its content.
func (l *lab) input(folder, file string, fill func(dir string) error) string {
	dir := l.inputs() + folder
	path := filepath.Join(dir, file)
	l.makers[path] = func() error {
		fmt.Println("making", dir)
		if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(l.inputs(), 0o755)); err != nil {
			return err
		}
		partial, err := os.MkdirTemp(l.inputs(), "partial-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(partial) }()
		if err := fill(partial); err != nil {
			return err
		}
		return os.Rename(partial, dir)
	}
	return path
}

// program returns the path of a main package's executable.
func (l *lab) program(pkg string) string {
	path := filepath.Join(l.work, filepath.Base(pkg))
	l.makers[path] = func() error {
		dir := filepath.Join(l.tree, pkg)
		if _, err := os.Stat(dir); err != nil { // the first release kept its examples a folder further down
			dir = filepath.Join(l.tree, strings.Replace(pkg, "examples/", "examples/learn/", 1))
		}
		return l.do("go", "-C", dir, "build", "-o", path)
	}
	return path
}

// claimsFile renews claims on cached splits where it says claimsCase.
const claimsFile, claimsCase = "runtime/sched/place.go", `case next.Data != "":`

// withoutClaims returns the path of a whorl that never makes claims, so that every task of every iteration is queued.
func (l *lab) withoutClaims() string {
	path := filepath.Join(l.work, "whorl-without-claims")
	l.makers[path] = func() error {
		source, err := os.ReadFile(claimsFile)
		if err != nil {
			return err
		}
		if source, err = dropClaims(source); err != nil {
			return err
		}
		overlay, _ := json.Marshal(map[string]map[string]string{"Replace": {claimsFile: path + ".go"}})
		if err := errors.Join(os.WriteFile(path+".go", source, 0o600), os.WriteFile(path+".json", overlay, 0o600)); err != nil {
			return err
		}
		return l.do("go", "build", "-overlay", path+".json", "-o", path, "./cmd/whorl")
	}
	return path
}

func dropClaims(source []byte) ([]byte, error) {
	if bytes.Count(source, []byte(claimsCase)) != 1 {
		return nil, fmt.Errorf("%s no longer has one `%s`", claimsFile, claimsCase)
	}
	return bytes.Replace(source, []byte(claimsCase), []byte("case false:"), 1), nil
}

func (l *lab) need(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || l.makers[path] == nil {
		return err
	}
	return l.makers[path]()
}

// prepare makes all that the entrants name, and reads it into the page cache.
func (l *lab) prepare(entrants []*entrant) error {
	ready := map[string]bool{}
	for _, e := range entrants {
		for _, arg := range e.args {
			if l.makers[arg] == nil || ready[arg] {
				continue
			}
			if err := l.need(arg); err != nil {
				return err
			}
			if err := eachFile(arg, func(path string) error { return copyFile(io.Discard, path) }); err != nil {
				return err
			}
			ready[arg] = true
		}
	}
	return nil
}

func eachFile(root string, visit func(path string) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return visit(path)
	})
}

// output runs a command that is not measured.
func (l *lab) output(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(l.ctx, args[0], args[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), failure(cmd, err, &stderr)
}

func (l *lab) do(args ...string) error {
	_, err := l.output(args...)
	return err
}

func (l *lab) machine() string {
	vectors := ""
	if cpuid.CPU.Supports(cpuid.AVX512F) {
		vectors = " with AVX-512"
	}
	return fmt.Sprintf("%d cores of %s%s, %s, %s/%s, %s", runtime.NumCPU(), cpuid.CPU.BrandName, vectors,
		humanize.IBytes(memory.TotalMemory()), runtime.GOOS, runtime.GOARCH, runtime.Version())
}
