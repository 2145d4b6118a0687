package output

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/whorl-mr/whorl/internal/storage/connect"
)

// Overlap reports whether one of two places is, or lies within, the other.
// Each is a local path or an address, and may be a glob. An address in Azure
// counts as being in the job's own account, since it may be.
func Overlap(a, b string) bool {
	x, aIsBlob := blobPrefix(a)
	y, bIsBlob := blobPrefix(b)
	switch {
	case a == "" || b == "" || aIsBlob != bIsBlob:
		return false
	case aIsBlob:
		sameService := (x.Account == connect.S3) == (y.Account == connect.S3)
		return sameService && agree(strings.Split(x.Name, "/"), strings.Split(y.Name, "/"), false)
	}
	p, q := resolve(a), resolve(b)
	return p.reaches(q) || q.reaches(p)
}

// blobPrefix returns a place as an address with a clean name and no final slash, if it is one.
func blobPrefix(place string) (connect.Address, bool) {
	address, err := connect.ParseAddress(place)
	container, rest, _ := strings.Cut(address.Name, "/")
	address.Name = container + strings.TrimSuffix(path.Clean("/"+rest), "/")
	return address, err == nil && connect.IsAddress(place)
}

// agree reports whether two lists of names can be the same as far as both go.
func agree(x, y []string, foldCase bool) bool {
	for i := range min(len(x), len(y)) {
		a, b := x[i], y[i]
		if foldCase {
			a, b = strings.ToLower(a), strings.ToLower(b)
		}
		if a == "**" || b == "**" {
			return true
		}
		if a != b && !doublestar.MatchUnvalidated(a, b) && !doublestar.MatchUnvalidated(b, a) {
			return false
		}
	}
	return true
}

// location is a local path as the system would follow it.
type location struct {
	base string   // the part that exists: absolute, and free of links
	tail []string // the names after that
}

func (l location) String() string { return filepath.Join(l.base, filepath.Join(l.tail...)) }

// resolve follows one name at a time, since link/.. is not what filepath.Clean makes of it.
func resolve(name string) location {
	if runtime.GOOS == "windows" { // there it is
		name, _ = filepath.Abs(name)
	} else if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(name) {
		name = dir + "/" + name
	}
	if whole, err := filepath.EvalSymlinks(name); err == nil { // a lake's many files all exist
		return location{base: whole}
	}
	volume := filepath.VolumeName(name)
	l := location{base: volume + string(filepath.Separator)}
	for step := range strings.SplitSeq(filepath.ToSlash(name[len(volume):]), "/") {
		if step == "" || step == "." {
			continue
		}
		if len(l.tail) == 0 {
			if next, err := filepath.EvalSymlinks(filepath.Join(l.base, step)); err == nil {
				l.base = next
				continue
			}
		}
		if step == ".." && len(l.tail) > 0 {
			l.tail = l.tail[:len(l.tail)-1]
		} else {
			l.tail = append(l.tail, step)
		}
	}
	return l
}

// reaches reports whether m's way passes through l.base, and goes on as l does.
// It compares files, not names, which settles case and mounts where they exist.
func (l location) reaches(m location) bool {
	base, err := os.Stat(l.base)
	if err != nil {
		return false
	}
	for dir, rest := m.base, m.tail; ; dir, rest = filepath.Dir(dir), append([]string{filepath.Base(dir)}, rest...) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(base, info) {
			return agree(l.tail, rest, runtime.GOOS == "windows" || runtime.GOOS == "darwin")
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}
