package shuffle

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/storage"
)

// manyMarks is the most marks that a manifest keeps, since every worker holds all of it.
var manyMarks = 16 << 10

// Index stands for the marks of a large shuffle. It is a blob with one entry for each
// split, which says where that split lies in every run. A task reads only its own entry.
type Index struct {
	Blob    string
	Entries []Entry
}

// Entry is a range of an Index's blob, and its checksum.
type Entry struct {
	Offset, Size int64
	Sum          uint64
}

// span is where a split lies in one run. It is empty unless from is below to.
type span struct{ from, to, raw int64 }

// Shrink drops the marks that no task needs, and replaces many marks by an Index.
func (m *Manifest) Shrink(env *Env) error {
	marks := 0
	for i := range m.Runs {
		marks += len(m.Runs[i].Marks)
	}
	if m.Group == 0 {
		if marks <= manyMarks {
			return nil
		}
		if err := m.storeIndex(env); err != nil {
			return err
		}
	}
	m.Runs = slices.Clone(m.Runs)
	for i := range m.Runs {
		m.Runs[i].Marks = nil
	}
	return nil
}

func (m *Manifest) storeIndex(env *Env) error {
	index := Index{Blob: env.NewBlob()}
	var data []byte
	for split := range m.Splits() {
		start := len(data)
		for _, s := range m.spans(split) {
			for _, n := range []int64{s.from, s.to - s.from, s.raw} {
				data = binary.AppendVarint(data, n)
			}
		}
		index.Entries = append(index.Entries, Entry{int64(start), int64(len(data) - start), xxh3.Hash(data[start:])})
	}
	m.Index = index
	_, err := env.Store.Blobs.Put(env.Ctx, index.Blob, storage.PutOptions{}, storage.Bytes(data))
	return err
}

// spans reads a split's entry.
func (x Index) spans(env *Env, split int) ([]span, error) {
	entry := x.Entries[split]
	body, err := env.Store.Blobs.Get(env.Ctx, x.Blob, "", entry.Offset, entry.Size)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, lostError{x.Blob, err}
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if xxh3.Hash(data) != entry.Sum {
		return nil, lostError{x.Blob, errors.New("its checksum is wrong")}
	}
	next := func() int64 {
		n, size := binary.Varint(data)
		data = data[size:]
		return n
	}
	var spans []span
	for len(data) > 0 {
		from := next()
		spans = append(spans, span{from, from + next(), next()})
	}
	return spans, nil
}
