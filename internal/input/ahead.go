package input

import (
	"context"
	"sync"
)

const (
	// smallBlob is the size up to which a blob's request takes longer than its bytes.
	smallBlob = 128 << 10
	// aheadWidth is how many small blobs of a split are fetched at once.
	aheadWidth = 16
)

// prefetch fetches the small blobs among some pieces side by side. What fails is left to the reader, to fail in its turn.
func (r *Reader) prefetch(ctx context.Context, pieces []piece) {
	var fetches sync.WaitGroup
	for i, p := range pieces {
		if f := r.Files[p.file]; len(pieces) > 1 && f.Path == "" && f.Size <= smallBlob {
			fetches.Go(func() {
				if content, err := f.readAt(ctx, r.Store, make([]byte, f.Size), 0); err == nil {
					pieces[i].content = content
				}
			})
		}
	}
	fetches.Wait()
}

// fileOf returns a piece's file, with its content if that has been fetched.
func (r *Reader) fileOf(p piece) File {
	f := r.Files[p.file]
	f.content = p.content
	return f
}
