package input

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// Matrix is one split of a table as numbers. Package whorl documents its fields.
type Matrix struct {
	Rows, Cols int
	Data       []float64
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
}

// matrixBytes estimates the memory that the largest split takes as a Matrix.
func (p *Plan) matrixBytes(files []File) int64 {
	var most int64
	for split := range p.Splits() {
		_, rows := p.Estimate(files, split)
		most = max(most, rows)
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
	if spare := cap(m.Data) - len(m.Data); spare > len(m.Data)/8 {
		m.Data = slices.Clone(m.Data)
	}
	if !slices.Contains(m.KeptNull, true) {
		m.KeptNull = nil
	}
	return m, nil
}

func (b *builder) read(ctx context.Context, p piece) error {
	l, before := b.l, b.Rows
	q := request{columns: slices.Concat(l.Use, l.Weight, l.Keep, l.Empty, l.Text)}
	if l.Format == Delimited { // any cell may label a row of totals
		q.columns = upTo(l.Width)
	}
	if b.runs = l.runs(); b.runs != nil {
		q.quick = b.quick
	}
	if b.numbers = make([]int, len(l.Text)); len(l.Weight) > 0 {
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
func (b *builder) reserve(n int) error {
	const trial = 8 << 10 // numbers enough to judge by
	if b.Check {
		b.m.Data = slices.Grow(b.m.Data[:0], max(n*b.m.Cols, trial))
	}
	need := len(b.m.Data) + n*b.m.Cols
	if need <= cap(b.m.Data) {
		return nil
	}
	want := float64(max(need+need/8, int(min(b.total/2+1, trial))))
	if done := b.fraction(); len(b.m.Data) >= trial/2 && done > 0 {
		want = max(float64(len(b.m.Data))*1.02/done, want)
	}
	most := (b.limit - *b.kept) / 8
	if int64(need) > most || want > 2*float64(most) {
		return b.tooBig(int64(8 * want))
	}
	b.m.Data = append(make([]float64, 0, max(int(min(want, float64(most))), need)), b.m.Data...)
	return nil
}

func (b *builder) tooBig(size int64) error {
	advice := "lower --split-size or raise --memory"
	if !b.Plan.Sources[b.file].Plain {
		advice = "raise --memory, or store the table in smaller files or row groups, or uncompressed"
	}
	if b.inside = false; b.Budget == 0 {
		return badf("%s: its numbers take more than the limit of %d MiB", b.Files[b.file].Name, b.limit>>20)
	}
	return needsMemory(b.Plan.Describe(b.Files, b.Split)+": parsed, this split", size, b.limit, advice)
}

// add takes a batch. It converts all rows, and then moves the good ones together.
func (b *builder) add(ctx context.Context, rows *batch) error {
	if rows.Rows == 0 {
		return nil
	}
	b.at = rows.places[0]
	if err := cmp.Or(b.reserve(rows.Rows), b.watch(ctx, rows)); err != nil {
		return err
	}
	m := b.m
	out := m.Data[len(m.Data) : len(m.Data)+rows.Rows*m.Cols]
	b.convert(rows, out)
	b.check(rows, out)
	rows.readWeights(b.weights)
	if err := b.keep(rows); err != nil {
		return err
	}
	return b.eachRun(rows, func(from, to int) error {
		m.Data, m.Rows = append(m.Data, out[from*m.Cols:to*m.Cols]...), m.Rows+to-from
		if b.weights != nil {
			m.Weights = append(m.Weights, b.weights[from:to]...)
		}
		return nil
	}, func(int) { m.Skipped = append(m.Skipped, m.Rows+len(m.Skipped)) })
}

// convert stores the chosen columns in out, row after row, with NaN for what is no number.
func (b *builder) convert(rows *batch, out []float64) {
	use, cols := b.l.Use, b.m.Cols
	for i := 0; i < cols; {
		vector, n := b.l.vectorAt(use[i]), 1
		switch {
		case vector != nil:
			for i+n < cols && use[i+n] == use[i]+n && use[i+n] < vector.First+vector.Length {
				n++
			}
			b.convertElements(rows.Columns[b.l.storedAt(use[i])], use[i]-vector.First, n, out[i:])
		case slices.Contains(b.l.Booleans, use[i]):
			storeBooleans(rows.column(use[i]), out[i:], cols)
		default:
			storeNumbers(rows.column(use[i]), out[i:], cols)
		}
		i += n
	}
}

// convertElements stores n elements of each vector, from the given one on.
func (b *builder) convertElements(list *table.Column, first, n int, out []float64) {
	all, cols := list.Children[0], b.m.Cols
	if n == cols && first == 0 && isRegular(list.Offsets, n) {
		storeNumbers(all, out, 1)
		return
	}
	b.elements = slices.Grow(b.elements[:0], all.Len)[:all.Len]
	storeNumbers(all, b.elements, 1)
	for row := range list.Len {
		if from := list.Offsets[row] + first; from+n <= list.Offsets[row+1] {
			copy(out[row*cols:], b.elements[from:from+n])
		} else {
			out[row*cols] = math.NaN()
		}
	}
}

func isRegular(offsets []int, length int) bool {
	for row, offset := range offsets {
		if offset != row*length {
			return false
		}
	}
	return true
}

// storeBooleans is storeNumbers for a column that may also spell true and false.
func storeBooleans(c *table.Column, out []float64, stride int) {
	for row := range c.Len {
		x, err := 0.0, error(nil)
		if text := c.Text(row); strings.EqualFold(text, "true") {
			x = 1
		} else if !strings.EqualFold(text, "false") {
			x, err = c.Float(row)
		}
		if out[row*stride] = x; err != nil || c.IsNull(row) {
			out[row*stride] = math.NaN()
		}
	}
}

// check rejects the rows with a number that is not finite, and those that hold totals.
func (b *builder) check(rows *batch, out []float64) {
	usual, cols := cmp.Or(2*b.Plan.Sources[b.file].Peak, math.MaxFloat64), b.m.Cols
	for i := 0; i < len(out); i++ {
		if math.Abs(out[i]) <= usual {
			continue
		}
		row := i / cols
		if b.l.Format == Delimited {
			rows.rejectTotals(row)
		}
		notFinite := func(x float64) bool { return !(math.Abs(x) <= math.MaxFloat64) }
		if at := slices.IndexFunc(out[row*cols:(row+1)*cols], notFinite); at >= 0 {
			rows.reject(row, b.l.Use[at], whyNoNumber(rows.column(b.l.Use[at]), row))
		}
		i = (row+1)*cols - 1
	}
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

// keep copies the kept cells of all rows, good or bad.
func (b *builder) keep(rows *batch) error {
	m, first := b.m, len(b.m.KeptText)
	if len(b.l.Keep) == 0 || b.Check {
		return nil
	}
	m.KeptText, m.KeptNull = append(m.KeptText, make([]string, rows.Rows*m.KeptCols)...), append(m.KeptNull, make([]bool, rows.Rows*m.KeptCols)...)
	for i, c := range b.l.Keep {
		column, isText := rows.column(c), b.Plan.Kept[i].Kind == table.Text
		for row := range rows.Rows {
			text, at := strings.Clone(column.Text(row)), first+row*m.KeptCols+i
			m.KeptText[at], m.KeptNull[at] = text, column.IsNull(row) || column.Kind == table.Untyped && (text == "" || !isText && table.IsMissing(text))
			*b.kept += int64(len(text)) + 17
		}
	}
	if size := *b.kept + 8*int64(len(m.Data)); size > b.limit {
		return b.tooBig(int64(float64(size) / min(max(b.fraction(), 0.01), 1)))
	}
	return nil
}
