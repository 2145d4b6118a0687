package input

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/table"
)

// parquetFile is an open Parquet file. The library parses its footer and page
// headers and decodes its pages; this package puts their values into batches.
type parquetFile struct {
	format.FileMetaData
	io.ReaderAt
	name   string
	budget int64
	// nodes has the node of each element of the schema, the root first.
	nodes  []*node
	leaves int
	// distant says that each read is a request to a store.
	distant bool
}

type readerAt func(p []byte, offset int64) (int, error)

func (f readerAt) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// readerAt gives random access to a file.
func (in Input) readerAt(ctx context.Context, f File) io.ReaderAt {
	return readerAt(func(p []byte, offset int64) (int, error) {
		if offset < 0 {
			return 0, errors.New("an offset is negative")
		}
		got, err := f.readAt(ctx, in.Store, p, offset)
		if err == nil && len(got) < len(p) {
			err = io.EOF
		}
		return len(got), err
	})
}

func openParquet(ctx context.Context, in Input, file File) (*parquetFile, error) {
	f := &parquetFile{ReaderAt: in.readerAt(ctx, file), name: file.Name, budget: in.Budget, distant: file.Path == "" && file.content == nil}
	return f, f.guard(func() error {
		tail := make([]byte, min(file.Size, peekSize))
		if _, err := f.ReadAt(tail, file.Size-int64(len(tail))); err != nil {
			return err
		}
		size := 8 + int64(binary.LittleEndian.Uint32(tail[len(tail)-8:]))
		if !bytes.HasSuffix(tail, []byte("PAR1")) || size > file.Size {
			return errors.New("it has no footer")
		}
		if size > int64(len(tail)) {
			tail = make([]byte, size)
			if _, err := f.ReadAt(tail, file.Size-size); err != nil {
				return err
			}
		}
		footer := new(thrift.CompactProtocol).NewReaderFromBytes(tail[int64(len(tail))-size:])
		if err := thrift.NewDecoder(footer).Decode(&f.FileMetaData); err != nil {
			return err
		}
		f.parseNode(levels{}, 0)
		f.markDurations()
		return nil
	})
}

// note returns what the writer has put in the footer under a key, if anything.
func (f *parquetFile) note(key string) string {
	for _, entry := range f.KeyValueMetadata {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

func (f *parquetFile) guard(call func() error) error { return guard(f.name, "Parquet", call) }

// guard runs code that trusts a binary file. Its errors and panics mean that the file is damaged, unless they say otherwise.
func guard(name, format string, call func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("%v", v)
		}
		if err != nil && !errors.As(err, new(sourceError)) && !errors.As(err, new(badInput)) {
			err = badf("%s cannot be read as %s; it may be truncated or damaged (%w), so copy or write it again", name, format, err)
		}
	}()
	return call()
}

// detectParquet takes a table's layout from the file's schema, and a vector's length from its first rows.
func (s *sample) detectParquet(ctx context.Context, in Input, file File, opt *Options) error {
	f, err := openParquet(ctx, in, file)
	if err != nil {
		return err
	}
	s.layout.Format, s.layout.Header, s.whole, s.rows = Parquet, true, true, int(f.NumRows)
	if err := f.guard(func() error { return s.addParquetColumns(f, f.nodes[0], "", opt) }); err != nil {
		return err
	}
	for _, name := range gjson.Get(f.note("pandas"), "index_columns").Array() {
		s.declaredIndex = append(s.declaredIndex, name.Str)
	}
	s.source = Source{Rows: f.NumRows, Length: max(file.Size, f.NumRows*int64(s.layout.Width)*8)}
	seekable := opt.Numbers && !opt.SkipBadRows && !slices.ContainsFunc(f.nodes, (*node).IsSparkVector)
	var before int64
	for _, g := range f.RowGroups {
		parts := groupParts(max(scale(s.source.Length, g.NumRows, f.NumRows), g.TotalByteSize), len(f.RowGroups), seekable)
		for part := range parts {
			first := before + g.NumRows*part/parts
			s.source.Groups = append(s.source.Groups, min(scale(file.Size, first, f.NumRows), file.Size-1))
			s.source.FirstRows = append(s.source.FirstRows, first)
		}
		before += g.NumRows
	}
	if before != f.NumRows || before < 0 {
		return f.guard(func() error { return errors.New("its row groups do not add up") })
	}
	return nil
}

// groupParts returns into how many parts a row group of a decoded size is cut.
// Unless a task can seek its part, it must decode the pages before that, so there
// are then only enough to give a file four tasks, and to keep each within 256 MiB.
func groupParts(size int64, groups int, seekable bool) int64 {
	tasks := 4
	if seekable {
		tasks = 32
	}
	return min(max(1+size>>28, min(size>>23, int64(tasks/groups)), 1), 1024)
}

// addParquetColumns adds the fields of a struct. Nested ones get dotted names.
func (s *sample) addParquetColumns(f *parquetFile, parent *node, prefix string, opt *Options) (err error) {
	for _, n := range parent.children {
		name, stored := prefix+n.Name, Stored{Node: n.id, Type: n.Type}
		isVector := n.IsSparkVector() || n.Kind == table.List && isNumeric(n.Fields[0].Kind)
		if n.Kind == table.Struct && !isVector && opt.opens(name) {
			if err := s.addParquetColumns(f, n, name+".", opt); err != nil {
				return err
			}
			continue
		}
		if isVector && opt.opens(name) {
			lengths, element := map[int]int{}, n.Type
			err = f.firstValues(n, func(c *table.Column) bool {
				list := c.AsList(func(int, error) {})
				if !list.IsNull(0) {
					lengths[list.Offsets[1]]++
					element = list.Children[0].Type
				}
				return list.Offsets[1] > 0
			})
			if stored.Length = s.vectorLength(name, lengths, opt); stored.Length > 0 {
				stored.Type = element
			}
		}
		seen := declared(stored.Type.Kind)
		if opt.Numbers && n.Kind >= table.Float32 && n.Kind <= table.Decimal && isID(name) { // pandas stores ids among nulls as floats
			err = f.firstValues(n, func(c *table.Column) bool {
				seen.count(withPoint, c.Text(0))
				return true
			})
		}
		if err := cmp.Or(err, s.addStored(name, stored, seen)); err != nil {
			return err
		}
	}
	return nil
}

// firstValues passes on a column's first rows one by one, and more until see has reported one of use.
func (f *parquetFile) firstValues(n *node, see func(*table.Column) bool) error {
	found := false
	for g := 0; g < len(f.RowGroups) && !found; g++ {
		group := f.openGroup(g, []*node{n})
		for row := int64(0); row < f.RowGroups[g].NumRows && (!found || row < 64); row++ {
			if err := group.read(1); err != nil {
				return err
			}
			found = see(n.assemble()) || found
		}
		group.close()
	}
	return nil
}

func (r *Reader) parquetBatches(ctx context.Context, p piece, q request, b *batch, deliver func() error) error {
	f, err := openParquet(ctx, r.Input, r.fileOf(p))
	if err != nil {
		return err
	}
	l, source := b.layout, r.Plan.Sources[p.file]
	needed, nodes, vectorCells := q.stored(l), []*node(nil), 0
	for _, s := range needed {
		nodes, vectorCells = append(nodes, f.nodes[l.Stored[s].Node]), vectorCells+l.Stored[s].Length
		if n := nodes[len(nodes)-1]; n.Kind == table.List && !r.Plan.SkipBadRows { // a row of another length would fail the job
			n.children[0].perRow = l.Stored[s].Length
		}
	}
	for i, want := range q.types {
		if c := q.columns[i]; c >= 0 && l.storedAt(c) >= 0 && !slices.Contains(q.columns[:i], c) && !slices.Contains(q.columns[i+1:], c) {
			n := f.nodes[l.Stored[l.storedAt(c)].Node]
			n.prune(want)
			n.forFiller = n.rep == 0
		}
	}
	rowAt := func(offset int64) int64 {
		if i, _ := slices.BinarySearch(source.Groups, offset); i < len(source.Groups) {
			return source.FirstRows[i]
		}
		return f.NumRows
	}
	first, end := rowAt(p.start), rowAt(p.end)
	b.places = upTo(batchRows)
	readGroup := func(g int, before, from, to int64) error {
		var group *rowGroup
		if err := f.guard(func() error { group = f.openGroup(g, nodes); return group.skip(from - before) }); err != nil {
			return err
		}
		defer group.close()
		for room := int64(rowsPerBatch(max(group.cells, vectorCells))); from < to; from += int64(b.Rows) {
			r.base, r.at, r.inside, b.Rows = from, 0, false, int(min(room, to-from))
			err := f.guard(func() error {
				err := group.read(b.Rows)
				for i := 0; i < len(needed) && err == nil; i++ {
					b.Columns[needed[i]] = nodes[i].assemble()
				}
				return err
			})
			if err != nil {
				return err
			}
			r.advance(scale(source.Length, from-first, f.NumRows))
			if err := deliver(); err != nil {
				return err
			}
		}
		return nil
	}
	var before int64
	for g := range f.RowGroups {
		after := before + f.RowGroups[g].NumRows
		if from, to := max(first, before), min(end, after); from < to {
			if err := readGroup(g, before, from, to); err != nil {
				return err
			}
		}
		before = after
	}
	return nil
}

// rowGroup reads some leaves of one row group side by side.
type rowGroup struct {
	file   *parquetFile
	leaves []leafReader
	// cells is about how many values a row has in them.
	cells int
}

// idleGroups keeps readers for their buffers, since clearing fresh ones for each row group costs as much as decoding.
var idleGroups = sync.Pool{New: func() any { return &rowGroup{} }}

func (f *parquetFile) openGroup(g int, nodes []*node) *rowGroup {
	var leaves []*node
	for _, n := range nodes {
		leaves = n.appendLeaves(leaves)
	}
	group, _ := idleGroups.Get().(*rowGroup)
	group.file, group.leaves, group.cells = f, slices.Grow(group.leaves[:0], len(leaves))[:len(leaves)], 0
	for i, n := range leaves {
		chunk := &f.RowGroups[g].Columns[n.leaf].MetaData
		n.reader = &group.leaves[i]
		n.reader.open(f, n, chunk, min(max(16<<20/len(leaves), 4<<10), 1<<20))
		if n.rep == 0 {
			n.perRow = 1
		} else if chunk.NumValues != f.RowGroups[g].NumRows*int64(n.perRow) {
			n.perRow = 0
		}
		group.cells += int(chunk.NumValues / max(f.RowGroups[g].NumRows, 1))
	}
	return group
}

func (g *rowGroup) read(rows int) error {
	return g.eachLeaf(func(l *leafReader) error { return l.read(rows) })
}

func (g *rowGroup) skip(rows int64) error {
	return g.eachLeaf(func(l *leafReader) error { return l.skip(rows, rowsPerBatch(g.cells)) })
}

// eachLeaf returns the error of the first leaf that has one. The leaves of a distant file wait for their requests side by side.
func (g *rowGroup) eachLeaf(do func(*leafReader) error) (err error) {
	if !g.file.distant {
		for i := 0; i < len(g.leaves) && err == nil; i++ {
			err = do(&g.leaves[i])
		}
		return err
	}
	var group errgroup.Group
	group.SetLimit(aheadWidth)
	errs := make([]error, len(g.leaves))
	for i := range g.leaves {
		group.Go(func() error {
			errs[i] = g.file.guard(func() error { return do(&g.leaves[i]) })
			return nil
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(errs...))
}

func (g *rowGroup) close() {
	for i := range g.leaves {
		l := &g.leaves[i]
		l.file, l.node, l.passedDictionary, l.chunk, l.dictionary, l.plain = nil, nil, nil, chunkReader{}, nil, table.Column{}
	}
	g.file = nil
	idleGroups.Put(g)
}
