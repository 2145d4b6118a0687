package submit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// keepRequests is how long this machine remembers that a download was asked for.
const keepRequests = 90 * 24 * time.Hour

// requestFile names the empty file that says that this user asked for a job's
// download. The spec is no proof of it, since anyone who can write to the store can write one.
func requestFile(spec *ledger.Spec) (string, error) {
	dir, err := connect.DefaultFolder()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t", spec.ID, spec.Download, spec.Overwrite))
	return filepath.Join(dir, "downloads", fmt.Sprintf("%x", sum)), err
}

// noteDownload remembers the request. Where it cannot, a later wait asks for -o.
func noteDownload(spec *ledger.Spec) {
	if spec.Download == "" {
		return
	}
	name, err := requestFile(spec)
	if err != nil || os.MkdirAll(filepath.Dir(name), 0o700) != nil {
		return
	}
	earlier, _ := os.ReadDir(filepath.Dir(name))
	for _, entry := range earlier {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepRequests {
			_ = os.Remove(filepath.Join(filepath.Dir(name), entry.Name()))
		}
	}
	_ = os.WriteFile(name, nil, 0o600)
}

// CheckDownload refuses a stored spec's local destination, unless this user submitted it from this machine.
func CheckDownload(spec *ledger.Spec) error {
	if spec.Download == "" {
		return nil
	}
	name, err := requestFile(spec)
	if err == nil {
		_, err = os.Stat(name)
	}
	if err != nil {
		return fmt.Errorf("job %s's destination %q was chosen on another machine or by another user, so nothing is written there; name a destination yourself", spec.ID, spec.Download)
	}
	return nil
}
