package input

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/whorl-mr/whorl/internal/table"
)

// A batch is small enough to stay in a core's cache while a view goes over it several times.
const batchRows, batchCells = 512, 32 << 10

// rowsPerBatch returns how many rows of some cells each make a batch.
func rowsPerBatch(cells int) int { return min(max(batchCells/max(cells, 1), 1), batchRows) }

// batch is some rows of one file. Every format yields batches, and every reader of tables is a view of them.
type batch struct {
	Rows int
	// Columns has an entry for each stored column, which is nil unless it was asked for.
	Columns []*table.Column
	layout  *Layout
	file    string
	folders map[int]*table.Column
	// text holds the rows, if they are delimited text.
	text string
	// places has each row's distance from Reader.base.
	places []int
	// faults has the first fault found in each bad row.
	faults map[int]Fault
}

// request says what a view wants of a file.
type request struct {
	columns []int
	// types, if set, has the type that each column will be converted to, so that unwanted fields need not be read.
	types []*table.Type
	// keep says that the view keeps strings after it returns.
	keep bool
	// quick, if set, takes plain rows of delimited text from block[i:] before
	// they are cut into cells, and returns where the first other row starts.
	quick func(block []byte, i int) (int, error)
}

// stored returns which stored columns the request needs.
func (q *request) stored(l *Layout) []int {
	var needed []int
	for _, c := range q.columns {
		if c >= 0 && l.storedAt(c) >= 0 {
			needed = append(needed, l.storedAt(c))
		}
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

func (r *Reader) layout(p piece) *Layout { return &r.Plan.Layouts[r.Plan.Sources[p.file].Layout] }

// batches passes on the rows of a piece. A batch's memory is used again for the next.
func (r *Reader) batches(ctx context.Context, p piece, q request, use func(*batch) error) error {
	l := r.layout(p)
	b := &batch{layout: l, file: r.Files[p.file].Name, folders: map[int]*table.Column{}, faults: map[int]Fault{}}
	b.Columns = make([]*table.Column, max(l.Width, len(l.Stored)))
	deliver := func() error {
		b.openVectors()
		err := use(b)
		clear(b.faults)
		return err
	}
	switch {
	case l.Width == 0:
		return nil
	case l.Format == Delimited:
		return r.delimitedBatches(ctx, p, q, b, deliver)
	case l.Format == JSONLines:
		return r.jsonBatches(ctx, p, q, b, deliver)
	case l.Format == Parquet:
		return r.parquetBatches(ctx, p, q, b, deliver)
	default:
		return r.numPyBatches(ctx, p, b, deliver)
	}
}

// reject marks a row as bad, unless it already is. The column is -1 if the whole row is at fault.
func (b *batch) reject(row, column int, why string) {
	if _, ok := b.faults[row]; !ok {
		b.faults[row] = Fault{Column: column + 1, Why: why}
	}
}

// badIn returns the function that rejects rows for their values in a column.
func (b *batch) badIn(column int) table.Bad {
	return func(row int, err error) { b.reject(row, column, err.Error()) }
}

// openVectors makes a List of each vector, and rejects the rows where its length is wrong.
func (b *batch) openVectors() {
	for i := range b.layout.Stored {
		s := &b.layout.Stored[i]
		if s.Length == 0 || b.Columns[i] == nil {
			continue
		}
		list := b.Columns[i].AsList(b.badIn(s.First))
		for row := range b.Rows {
			if n := list.Offsets[row+1] - list.Offsets[row]; n != s.Length && !list.IsNull(row) {
				b.reject(row, s.First, fmt.Sprintf("the vector has %s, not %d", plural(n, "value"), s.Length))
			}
		}
		b.Columns[i] = list
	}
}

// column returns one of the table's columns, whether it is stored, part of a vector, a folder's, or absent.
func (b *batch) column(c int) *table.Column {
	if c < 0 {
		return table.Absent(b.Rows)
	}
	if vector := b.layout.vectorAt(c); vector != nil {
		return b.Columns[b.layout.storedAt(c)].Element(c - vector.First)
	}
	if s := b.layout.storedAt(c); s >= 0 {
		return b.Columns[s]
	}
	if b.folders[c] == nil {
		b.folders[c] = folderColumn(b.file, b.layout.Names[c])
	}
	folder := b.folders[c]
	folder.Len, folder.Texts = b.Rows, folder.Texts[:b.Rows]
	return folder
}

// texts returns a column as text.
func (b *batch) texts(c int) []string {
	column := b.column(c)
	if column.Kind == table.Untyped || column.Kind == table.Text {
		return column.Texts
	}
	texts := make([]string, b.Rows)
	for i := range texts {
		texts[i] = column.Text(i)
	}
	return texts
}

// eachRun calls good for each run of good rows, in order, and deals with the
// bad rows between. It calls skipped, if set, for those that are left out.
func (r *Reader) eachRun(b *batch, good func(from, to int) error, skipped func(row int)) error {
	if r.sampler != nil {
		good = r.sampler.rows(good)
	}
	from := 0
	for _, to := range append(slices.Sorted(maps.Keys(b.faults)), b.Rows) {
		r.Rows += to - from
		if from < to && !r.Check {
			if err := good(from, to); err != nil {
				return err
			}
		}
		if to == b.Rows {
			break
		}
		r.at, from = b.places[to], to+1
		if err := r.badRow(b.faults[to]); err != nil {
			return err
		}
		if skipped != nil && !r.Check && r.sampler.draw() {
			skipped(to)
		}
	}
	return r.probeDone()
}
