package sim_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// edit replaces a piece of the engine's source. The file's name is relative to the checkout's root.
type edit struct{ file, old, new string }

// overlay returns a file for go's -overlay flag that makes the edits, and leaves the checkout as it is.
func overlay(t *testing.T, edits ...edit) string {
	dir, replace := t.TempDir(), map[string]string{}
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for i, e := range edits {
		path, err := filepath.Abs(filepath.Join("..", "..", e.file))
		if err != nil {
			t.Fatal(err)
		}
		source, err := os.ReadFile(cmp.Or(replace[path], path))
		if err != nil || strings.Count(string(source), e.old) != 1 {
			t.Fatalf("%s must hold %q once: %v", e.file, e.old, err)
		}
		replace[path] = write(fmt.Sprint(i, ".go"), []byte(strings.Replace(string(source), e.old, e.new, 1)))
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", text)
}

// testWithOverlay builds this package's tests again with an overlay, runs them and returns what they print.
func testWithOverlay(t *testing.T, overlay string, args ...string) (string, error) {
	args = append([]string{"test", "-vet=off", "-timeout=0", "-overlay", overlay, "."}, args...)
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(out), err
}
