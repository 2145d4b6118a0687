package output

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	success = "_SUCCESS"
	// stagePrefix starts the name of a publisher's work in progress. Readers of
	// folders skip what starts with an underscore.
	stagePrefix    = "_publishing-"
	manifestFormat = 1
)

// manifest is the content of _SUCCESS. It does not name the job, so that the
// same result is the same bytes.
type manifest struct {
	Format int     `json:"format"`
	Sample float64 `json:"sample,omitempty"`
	Files  []item  `json:"files"`
}

type item struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	XXH3 string `json:"xxh3"`
}

// listed returns the files that a manifest names, and none if data is not one.
func listed(data []byte) (names []string) {
	var m manifest
	if json.Unmarshal(data, &m) != nil || m.Format == 0 {
		return nil
	}
	for _, f := range m.Files {
		if validName(f.Name) {
			names = append(names, f.Name)
		}
	}
	return names
}

func validName(name string) bool {
	return fs.ValidPath(name) && filepath.IsLocal(name) && storage.CheckName(storage.Container+"/"+name) == nil &&
		name != success && !strings.HasPrefix(name, stagePrefix)
}

// publication is one result of one job on its way to a destination.
type publication struct {
	files     []File
	has       map[string]bool // the names of files
	manifest  []byte
	job       string // a digest of the job's id
	stage     string // stagePrefix, job and a digest of manifest
	overwrite bool
	stillOurs func(context.Context) error
}

func digest(s string) string { return fmt.Sprintf("%016x", xxh3.HashString(s)) }

func newPublication(job string, files []File) (*publication, error) {
	p := &publication{files: slices.Clone(files), has: map[string]bool{}, job: digest(job)}
	m := manifest{Format: manifestFormat, Files: make([]item, len(files))}
	for i := range p.files {
		f := &p.files[i]
		if !validName(f.Name) || p.has[f.Name] {
			return nil, fmt.Errorf("the file name %q is not valid, or is used twice", f.Name)
		}
		if f.Blob == "" {
			f.Size, f.Sum = int64(len(f.Data)), xxh3.Hash(f.Data)
		}
		m.Sample = f.Sample
		p.has[f.Name], m.Files[i] = true, item{f.Name, f.Size, fmt.Sprintf("%016x", f.Sum)}
	}
	data, err := json.MarshalIndent(m, "", "  ")
	p.manifest, p.stage = append(data, '\n'), stagePrefix+p.job+"-"+digest(string(data))
	return p, err
}
