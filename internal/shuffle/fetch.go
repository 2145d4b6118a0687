package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// A fetched file holds an offset in a blob (8 bytes), then the blob's bytes from there on.
const offsetSize = 8

// fetchedPath names the local copy of what a split needs of a blob. Blobs never
// change, so a copy is right whichever manifest names its blob.
func fetchedPath(env *Env, blob string, split int) string {
	if blob == "" || env.Store.Local {
		return ""
	}
	return filepath.Join(env.Fetched, fmt.Sprintf("%x-%d", xxh3.HashString128(blob).Bytes(), split))
}

// Fetch copies to local disk what a partition is likely to need of the runs so far.
func Fetch(env *Env, runs []Run, l Layout, split int) error {
	if !l.Numbered && !l.Fixed && len(runs) > 0 { // the real size must not be expected to overrule the guess
		m := Manifest{Runs: runs}
		if m.raw()/int64(len(runs))*int64(l.Runs)>>20 < int64(l.Partitions) {
			return nil
		}
	}
	l.Fixed = true
	m := Partition(slices.Clone(runs), l, false)
	if err := os.MkdirAll(env.Fetched, 0o700); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(requests)
	for _, p := range m.pieces(split, m.spans(split)) {
		if p.fetched = fetchedPath(env, p.run.Blob, split); p.fetched != "" {
			group.Go(func() error { return fetch(env, p) })
		}
	}
	return group.Wait()
}

// WorthFetching reports whether the stage after a layout's maps will surely be its reducers.
func (l Layout) WorthFetching() bool {
	return l.Partitions > 0 && groupSize(l.Runs, l.Partitions, 0, l.marked()) == 0
}

func fetch(env *Env, p piece) error {
	if _, err := os.Stat(p.fetched); err == nil {
		return nil
	}
	body, err := env.Store.Blobs.Get(env.Ctx, p.run.Blob, "", p.from, p.to-p.from)
	if err != nil {
		return err
	}
	defer body.Close()
	f, err := os.CreateTemp(env.Fetched, "partial-")
	if err != nil {
		return err
	}
	defer discard(f)
	if err = binary.Write(f, binary.LittleEndian, p.from); err == nil {
		_, err = io.Copy(f, body)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), p.fetched)
}

// openBlob reads a piece from its local copy as far as that goes, and otherwise from the store.
func openBlob(env *Env, p piece) (io.ReadCloser, error) {
	body := &patchwork{}
	get := func(from, to int64) error {
		if from >= to {
			return nil
		}
		r, err := env.Store.Blobs.Get(env.Ctx, p.run.Blob, "", from, to-from)
		if err == nil {
			body.add(r, r)
		}
		return err
	}
	var err error
	if f, start, end := openFetched(p.fetched); f != nil {
		from, to := min(max(start, p.from), p.to), max(min(end, p.to), p.from)
		err = get(p.from, from)
		body.add(io.NewSectionReader(f, offsetSize+from-start, to-from), f)
		body.fetched, p.from = p.fetched, to
	}
	if err == nil {
		err = get(p.from, p.to)
	}
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return body, nil
}

// openFetched returns a local copy and the range that it holds, or nil.
func openFetched(path string) (f *os.File, start, end int64) {
	if path == "" {
		return nil, 0, 0
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, 0
	}
	info, err := f.Stat()
	if err != nil || binary.Read(f, binary.LittleEndian, &start) != nil {
		discard(f)
		return nil, 0, 0
	}
	return f, start, start + info.Size() - offsetSize
}

// patchwork reads several sources in turn.
type patchwork struct {
	io.Reader
	closers []io.Closer
	// fetched is removed on closing. So if the copy is damaged, the next attempt reads the store.
	fetched string
}

func (w *patchwork) add(r io.Reader, c io.Closer) {
	if w.closers = append(w.closers, c); w.Reader != nil {
		r = io.MultiReader(w.Reader, r)
	}
	w.Reader = r
}

func (w *patchwork) Close() (err error) {
	for _, c := range w.closers {
		err = errors.Join(err, c.Close())
	}
	if w.fetched != "" {
		_ = os.Remove(w.fetched) // the job's folder goes in any case
	}
	return err
}
