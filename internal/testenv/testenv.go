// Package testenv owns what tests need from outside the source tree: reference
// data, and private servers on loopback. A test skips visibly when one is absent.
package testenv

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Shared returns the path of rel in the folder "shared" beside the module,
// and skips the test if there is no such file.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, "..", "shared", filepath.FromSlash(rel))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("reference data is not here: %v", err)
	}
	return path
}

// startDir is read before any test can change the working directory.
var startDir, startErr = os.Getwd()

// moduleRoot returns the root of the checkout, also from the module in integration/.
func moduleRoot() (string, error) {
	if startErr != nil {
		return "", startErr
	}
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "whorl")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("no checkout of Whorl above " + startDir)
		}
	}
}
