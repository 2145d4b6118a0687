package input

import (
	"context"
	"io"
	"slices"

	"github.com/whorl-mr/whorl/internal/storage"
)

// leastUnpacked is the decoded size up to which a table that cannot be cut is simply read whole.
const leastUnpacked = 16 << 20

// Copy is a file's decoded text in the job's store, where it can be cut.
type Copy struct {
	File          int
	Blob, Version string
	Size          int64
}

// findPacked lists the text files that cannot be cut, and are too large to be one matrix.
func (p *Plan) findPacked(in Input) {
	least := max(2*p.splitSize(in), leastUnpacked)
	for i, s := range p.Sources {
		if !s.Plain && len(s.Groups) == 0 && s.Length > least {
			p.Packed = append(p.Packed, i)
		}
	}
}

// Unpack stores the decoded text of the input's file number i under the given name.
func Unpack(ctx context.Context, in Input, i int, name string, progress func(float64)) (Copy, error) {
	f := in.Files[i]
	blob, err := in.Store.Blobs.Put(ctx, name, storage.PutOptions{Durable: true}, func(w io.Writer) error {
		text, err := openText(ctx, in, f, -1)
		if err != nil {
			return err
		}
		defer text.Close()
		for buf := make([]byte, blockSize); ; progress(float64(text.raw.pos.Load()) / float64(f.Size)) {
			if n, err := io.CopyBuffer(w, io.LimitReader(text, blockSize), buf); n == 0 || err != nil {
				return err
			}
		}
	})
	return Copy{File: i, Blob: name, Version: blob.ETag, Size: blob.Size}, err
}

// UseCopies plans the splits again, with copies in place of the Packed files.
func (p *Plan) UseCopies(in Input, copies []Copy) error {
	for _, c := range copies {
		s := &p.Sources[c.File]
		s.Plain, s.Length, s.Rows = true, c.Size, scale(s.Rows, c.Size, s.Length)
	}
	p.Packed, p.Copies = nil, copies
	return p.cut(in)
}

// Files returns the files that the splits are read from.
func (p *Plan) Files(found []File) []File {
	if len(p.Copies) == 0 {
		return found
	}
	files := slices.Clone(found)
	for _, c := range p.Copies {
		files[c.File] = File{Name: found[c.File].Name, Blob: c.Blob, Version: c.Version, Size: c.Size}
	}
	return files
}
