package testenv

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Python returns the path of the Python with NumPy that `make test` installs, and skips the test without it.
func Python(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(cmp.Or(os.Getenv("WHORL_TOOLS"), filepath.Join(root, ".tools")), "python", "bin", "python")
	if _, err := os.Stat(path); err != nil {
		t.Skipf("Python with NumPy is not installed; run `make install-python`: %v", err)
	}
	return path
}
