package input

import (
	"context"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/whorl-mr/whorl/internal/table"
)

// Matrix is one split of a table as numbers. Package whorl documents its fields.
type Matrix struct {
	Rows, Cols int
	Data       []float64
	Data32     []float32
	Weights    []float64
	Skipped    []int
	KeptCols   int
	KeptText   []string
	KeptNull   []bool
	Files      []string
	FileRows   []int
}

// builder adds one file's rows to a Matrix.
type builder struct {
	*Reader
	m *Matrix
	l *Layout
	// limit bounds the matrix's bytes, and kept counts those of its text.
	limit int64
	kept  *int64
	runs  []run
	// numbers counts those seen in each of the layout's Text columns.
	numbers []int
	// weights and elements are room for a batch's weights, and for the elements of one of its vectors.
	weights, elements []float64
	// wide is room for a batch that is to be narrowed to float32.
	wide []float64
}

// matrixBytes estimates the memory that the largest split takes as a Matrix.
func (p *Plan) matrixBytes(files []File) int64 {
	var most int64
	for split := range p.Splits() {
		_, rows := p.Estimate(files, split)
		most = max(most, rows)
	}
	if p.Float32 {
		return most * int64(4*len(p.Columns))
	}
	return most * int64(8*len(p.Columns))
}

// Matrix reads the split as numbers. It fails if they take more than limit bytes.
func (r *Reader) Matrix(ctx context.Context, limit int64) (*Matrix, error) {
	m := &Matrix{Cols: len(r.Plan.Columns), KeptCols: len(r.Plan.Kept)}
	var kept int64
	err := r.readTable(ctx, func(r *Reader, p piece) error {
		if r.probing { // the job has failed
			*m = Matrix{Cols: m.Cols}
		}
		if r.layout(p).Width == 0 {
			return nil
		}
		m.Files, m.FileRows = append(m.Files, r.Files[p.file].Name), append(m.FileRows, m.Rows)
		b := &builder{Reader: r, m: m, l: r.layout(p), limit: limit, kept: &kept}
		return b.read(ctx, p)
	})
	if err != nil {
		return nil, err
	}
	m.Data, m.Data32 = trimmed(m.Data), trimmed(m.Data32)
	if !slices.Contains(m.KeptNull, true) {
		m.KeptNull = nil
	}
	return m, nil
}

// trimmed frees a slice's spare room if that is much.
func trimmed[T any](data []T) []T {
	if cap(data)-len(data) > len(data)/8 {
		return slices.Clone(data)
	}
	return data
}

func (b *builder) read(ctx context.Context, p piece) error {
	l, before := b.l, b.Rows
	q := request{columns: slices.Concat(l.Use, l.Weight, l.Keep, l.Empty, l.Text)}
	b.runs = l.runs()
	if b.runs != nil {
		q.quick = b.quick
	}
	b.numbers = make([]int, len(l.Text))
	if len(l.Weight) > 0 {
		b.weights = make([]float64, batchRows)
	}
	if err := b.batches(ctx, p, q, func(rows *batch) error { return b.add(ctx, rows) }); err != nil {
		return err
	}
	for i, n := range b.numbers {
		if n >= 100 && 2*n > b.Rows-before {
			return badf("%s: column %s was left out since its first rows are text, but further down it holds numbers; choose with --columns",
				b.Files[p.file].Name, l.labels(l.Text[i:i+1]))
		}
	}
	return nil
}

// reserve makes room for n more rows, and for as many as the rest of the split seems to hold.
func reserve[T float32 | float64](b *builder, data *[]T, n int) error {
	const trial = 8 << 10 // numbers enough to judge by
	if b.Check {
		*data = slices.Grow((*data)[:0], max(n*b.m.Cols, trial))
	}
	need, size := len(*data)+n*b.m.Cols, int64(unsafe.Sizeof(T(0)))
	if need <= cap(*data) {
		return nil
	}
	want := float64(max(need+need/8, int(min(b.total/2+1, trial))))
	if done := b.fraction(); len(*data) >= trial/2 && done > 0 {
		want = max(float64(len(*data))*1.02/done, want)
	} else if b.l.Format >= Parquet { // the files declare their rows
		_, rows := b.Plan.Estimate(b.Files, b.Split)
		want = float64(max((rows+rows/256+2)*int64(b.m.Cols), int64(need)))
	}
	most := (b.limit - *b.kept) / size
	if int64(need) > most || want > 2*float64(most) {
		return b.tooBig(size * int64(want))
	}
	*data = append(make([]T, 0, max(int(min(want, float64(most))), need)), *data...)
	return nil
}

func (b *builder) tooBig(size int64) error {
	advice := "lower --split-size or raise --memory"
	if !b.Plan.Sources[b.file].Plain {
		advice = "raise --memory, or store the table in smaller files or row groups, or uncompressed"
	}
	b.inside = false
	if b.Budget == 0 {
		return badf("%s: its numbers take more than the limit of %d MiB; give a smaller table", b.Files[b.file].Name, b.limit>>20)
	}
	return needsMemory(b.Plan.Describe(b.Files, b.Split)+": parsed, this split", size, b.limit, advice)
}

// add takes a batch. It converts all rows, and then moves the good ones together.
func (b *builder) add(ctx context.Context, rows *batch) error {
	if rows.Rows == 0 {
		return nil
	}
	b.at = rows.places[0]
	m, cells := b.m, rows.Rows*b.m.Cols
	var out []float64
	var narrow []float32
	if b.Plan.Float32 {
		if err := reserve(b, &m.Data32, rows.Rows); err != nil {
			return err
		}
		narrow = b.finiteVectors(rows)
		if narrow == nil {
			b.wide = slices.Grow(b.wide[:0], cells)
			out, narrow = b.wide[:cells], m.Data32[len(m.Data32):][:cells]
		}
	} else {
		if err := reserve(b, &m.Data, rows.Rows); err != nil {
			return err
		}
		out = m.Data[len(m.Data):][:cells]
	}
	if out != nil {
		b.convert(rows, out)
		b.check(rows, out)
		for i := range narrow {
			narrow[i] = float32(out[i])
		}
	}
	rows.readWeights(b.weights)
	if err := b.watch(ctx, rows); err != nil {
		return err
	}
	var kept []*table.Column
	for _, c := range b.l.Keep {
		kept = append(kept, rows.column(c))
	}
	err := b.eachRun(rows, func(from, to int) error {
		b.keep(kept, from, to)
		m.Rows += to - from
		if b.Plan.Float32 {
			m.Data32 = append(m.Data32, narrow[from*m.Cols:to*m.Cols]...)
		} else {
			m.Data = append(m.Data, out[from*m.Cols:to*m.Cols]...)
		}
		if b.weights != nil {
			m.Weights = append(m.Weights, b.weights[from:to]...)
		}
		return nil
	}, func(row int) {
		b.keep(kept, row, row+1)
		m.Skipped = append(m.Skipped, m.Rows+len(m.Skipped))
	})
	if size := *b.kept + 8*int64(len(m.Data)) + 4*int64(len(m.Data32)); size > b.limit && err == nil {
		return b.tooBig(int64(float64(size) / min(max(b.fraction(), 0.01), 1)))
	}
	return err
}

// finiteVectors returns the batch's own numbers if they are just what the matrix needs, as embeddings are.
func (b *builder) finiteVectors(rows *batch) []float32 {
	use := b.l.Use
	if vector := b.l.vectorAt(use[0]); vector == nil || vector.Length != len(use) || !isRun(use, vector.First, 1) {
		return nil
	}
	list := rows.Columns[b.l.storedAt(use[0])]
	all := list.Children[0]
	if !isRun(list.Offsets, 0, len(use)) || slices.Contains(all.Null, true) || !allFinite(all.Float32s) {
		return nil
	}
	return all.Float32s
}

// allFinite looks at two numbers at once: adding 1 to an exponent of all ones carries into the sign's bit.
func allFinite(values []float32) bool {
	const exponents, ones, signs = 0x7f800000_7f800000, 0x00800000_00800000, 0x80000000_80000000
	var carries uint64
	for ; len(values) >= 2; values = values[2:] {
		carries |= (uint64(math.Float32bits(values[0]))|uint64(math.Float32bits(values[1]))<<32)&exponents + ones
	}
	return carries&signs == 0 && (len(values) == 0 || values[0]*0 == 0)
}

// watch looks for numbers in the columns that were left out for having none.
func (b *builder) watch(ctx context.Context, rows *batch) error {
	for _, c := range b.l.Empty {
		for row, cell := range rows.texts(c) {
			if _, bad := rows.faults[row]; cell != "" && !bad && classifyValue(cell).numeric() {
				b.at = rows.places[row]
				return b.fail(ctx, c+1, "the column was left out since its first rows have no values, but here it has a number; choose with --columns")
			}
		}
	}
	for i, c := range b.l.Text {
		for _, cell := range rows.texts(c) {
			if cell != "" && cell[0] <= '9' {
				if _, ok := b.l.Style.Parse(cell); ok {
					b.numbers[i]++
				}
			}
		}
	}
	return nil
}

// keep copies the kept cells of some rows, good or bad.
func (b *builder) keep(columns []*table.Column, from, to int) {
	for row := from; row < to && columns != nil; row++ {
		for i, column := range columns {
			text := strings.Clone(column.Text(row))
			b.m.KeptText, b.m.KeptNull = append(b.m.KeptText, text), append(b.m.KeptNull, column.IsMissing(row, b.Plan.Kept[i].Kind == table.Text))
			*b.kept += int64(len(text)) + 17
		}
	}
}
