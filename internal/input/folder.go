package input

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

// FindFolder lists all files under a folder or prefix, hidden ones too. Their keys are paths with
// slashes that start with the folder's own name. It returns none if arg names something else.
func FindFolder(ctx context.Context, store *storage.Store, arg string) (map[string]File, error) {
	var prefix, base string
	if address, err := connect.ParseAddress(arg); connect.IsAddress(arg) && err == nil {
		prefix, base = strings.TrimSuffix(address.Name, "/")+"/", path.Base(address.Name)
	} else if info, err := os.Stat(arg); err == nil && info.IsDir() {
		absolute, err := filepath.Abs(arg)
		if err != nil {
			return nil, err
		}
		base = filepath.Base(absolute)
	} else {
		return nil, nil
	}
	files, err := FindAll(ctx, store, arg)
	members := map[string]File{}
	for _, f := range files {
		rest, inside := strings.CutPrefix(f.Blob, prefix)
		if f.Path != "" {
			rest, _ = filepath.Rel(arg, f.Name) // the name was joined to arg
		}
		if inside {
			members[base+"/"+filepath.ToSlash(rest)] = f
		}
	}
	return members, err
}
