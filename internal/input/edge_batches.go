package input

import (
	"context"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl/internal/table"
)

// edge is an edge, or with an empty Target a node that the file declares.
type edge = struct {
	Source, Target string
	Weight         float64
}

// EdgeBatch is some consecutive edges: first those in Numbered, whose weights are in Weights if a column gives them, and then those in Named.
type EdgeBatch[E any] struct {
	Numbered [][2]uint32
	Weights  []float64
	Named    []E
}

const (
	// edgesPerBatch is about the most edges in a batch.
	edgesPerBatch = 2048
	// maxNumbered is the largest node in Numbered.
	maxNumbered = 99_999_999
)

// Edges passes on the split's edges, with a weight of 1 unless a column gives it.
func Edges[E ~edge](ctx context.Context, r *Reader, emit func(E) error) error {
	return r.readTable(ctx, func(r *Reader, p piece) error { return namedEdges(ctx, r, p, nil, emit) })
}

// namedEdges passes on the edges of a piece, except those that numbered takes, if it is set.
func namedEdges[E ~edge](ctx context.Context, r *Reader, p piece, numbered *edgeBatcher[E], emit func(E) error) error {
	l := r.layout(p)
	for node := int64(1); node <= r.Plan.Sources[p.file].Declared.Nodes && p.start == 0 && !r.Check; node++ {
		if err := emit(E{Source: strconv.FormatInt(node, 10)}); err != nil {
			return err
		}
	}
	if len(l.Use) > 2 {
		return badf("--columns must name two columns, the source and the target")
	}
	q := request{columns: slices.Concat(l.Use, l.Weight, l.Graph.Direction), keep: !r.Borrow}
	takesRuns := numbered != nil && r.sampler == nil && l.Graph.Direction == nil // samples and directions go row by row
	if takesRuns && l.Width <= 3 && slices.Equal(q.columns, upTo(l.Width)) && l.Dialect.Separator != l.Style.Point() {
		q.quick = numbered.addRows
	}
	weights := slices.Repeat([]float64{1}, batchRows)
	return r.batches(ctx, p, q, func(b *batch) error {
		if takesRuns && numbered.takesColumns(b, weights) {
			return numbered.addColumns(b, weights)
		}
		sources, targets := r.nodes(b, l.Use[0]), r.nodes(b, l.Use[1])
		b.readWeights(weights)
		b.checkDirections()
		err := r.eachRun(b, func(from, to int) (err error) {
			for row := from; row < to && err == nil; row++ {
				r.at = b.places[row]
				err = emit(E{sources[row], targets[row], weights[row]})
				if b.runsBothWays(row) && err == nil && sources[row] != targets[row] {
					err = emit(E{targets[row], sources[row], weights[row]})
				}
			}
			return err
		}, nil)
		if numbered != nil && err == nil { // the names may not outlive these rows
			err = numbered.flush()
		}
		return err
	})
}

// EdgeBatches passes on the same edges as Edges. With r.ReuseRows, each batch overwrites the last, and so may its names.
func EdgeBatches[E ~edge](ctx context.Context, r *Reader, emit func(EdgeBatch[E]) error) error {
	r.Borrow = r.Borrow || r.ReuseRows
	return r.readTable(ctx, func(r *Reader, p piece) error {
		if r.Check {
			return namedEdges(ctx, r, p, nil, func(E) error { return nil })
		}
		b := &edgeBatcher[E]{Reader: r, layout: r.layout(p), most: maxNumbered, emit: emit}
		if declared := r.Plan.Sources[p.file].Declared.Nodes; declared > 0 {
			b.least, b.most = 1, uint32(min(declared, maxNumbered))
		}
		if err := namedEdges(ctx, r, p, b, b.addNamed); err != nil {
			return err
		}
		return b.flush()
	})
}

// edgeBatcher gathers the edges of a piece into batches.
type edgeBatcher[E any] struct {
	*Reader
	layout *Layout
	// A number from least to most is a node without further checks.
	least, most uint32
	batch       EdgeBatch[E]
	emit        func(EdgeBatch[E]) error
}

func (b *edgeBatcher[E]) flush() error {
	full := b.batch
	if len(full.Numbered)+len(full.Named) == 0 {
		return nil
	}
	b.batch = EdgeBatch[E]{full.Numbered[:0], full.Weights[:0], full.Named[:0]}
	if !b.Borrow {
		full = EdgeBatch[E]{slices.Clone(full.Numbered), slices.Clone(full.Weights), slices.Clone(full.Named)}
	}
	return b.emit(full)
}

func (b *edgeBatcher[E]) addNamed(e E) error {
	b.batch.Named = append(b.batch.Named, e)
	if len(b.batch.Named) < edgesPerBatch {
		return nil
	}
	return b.flush()
}

// addNumbered adds the edges of some rows.
func (b *edgeBatcher[E]) addNumbered(edges [][2]uint32, weights []float64) error {
	if len(b.batch.Named) > 0 || len(b.batch.Numbered) >= edgesPerBatch {
		if err := b.flush(); err != nil {
			return err
		}
	}
	b.Rows += len(edges)
	to, weighted := &b.batch, len(b.layout.Weight) > 0
	if !b.layout.Graph.Mirrored {
		to.Numbered = append(to.Numbered, edges...)
		if weighted {
			to.Weights = append(to.Weights, weights[:len(edges)]...)
		}
		return nil
	}
	for k, e := range edges {
		to.Numbered = append(to.Numbered, e)
		if e[0] != e[1] {
			to.Numbered = append(to.Numbered, [2]uint32{e[1], e[0]})
		}
		for weighted && len(to.Weights) < len(to.Numbered) {
			to.Weights = append(to.Weights, weights[k])
		}
	}
	return nil
}

// takesColumns reports whether the rows have integer columns that are all nodes, and no fault. It then has read their weights.
func (b *edgeBatcher[E]) takesColumns(rows *batch, weights []float64) bool {
	for _, c := range b.layout.Use {
		column := rows.column(c)
		if column.Kind != table.Int || slices.Contains(column.Null, true) ||
			slices.ContainsFunc(column.Ints[:rows.Rows], func(n int64) bool { return n < int64(b.least) || n > int64(b.most) }) {
			return false
		}
	}
	rows.readWeights(weights)
	return len(rows.faults) == 0
}

func (b *edgeBatcher[E]) addColumns(rows *batch, weights []float64) error {
	var edges [batchRows][2]uint32
	for end, c := range b.layout.Use {
		for row, n := range rows.column(c).Ints[:rows.Rows] {
			edges[row][end] = uint32(n)
		}
	}
	return b.addNumbered(edges[:rows.Rows], weights)
}

// addRows takes the rows from block[start:] that are just two nodes' numbers and perhaps a
// weight, as in most large graphs, without cutting them into cells. It returns where the first other row starts.
func (b *edgeBatcher[E]) addRows(block []byte, start int) (int, error) {
	var edges [batchRows][2]uint32
	var weights [batchRows]float64
	for {
		rows, next := b.scanRows(block, start, &edges, &weights)
		if rows == 0 {
			return start, nil
		}
		b.at, start = start, next
		if err := b.addNumbered(edges[:rows], weights[:]); err != nil {
			return start, err
		}
	}
}

// scanRows parses as many such rows as fit. It returns their number, and where the next row starts.
func (b *edgeBatcher[E]) scanRows(block []byte, start int, edges *[batchRows][2]uint32, weights *[batchRows]float64) (rows, next int) {
	text, weighted := block[:len(block)+padding], len(b.layout.Weight) > 0
	separator, other := b.layout.Dialect.Separator, b.layout.Dialect.Separator
	if separator == blanks {
		other = '\t'
	}
	for ; rows < batchRows && start < len(block); rows++ {
		source, between, target, i := table.ScanPair(text, start)
		if i == 0 || between != separator && between != other || min(source, target) < b.least || max(source, target) > b.most {
			break
		}
		if weighted {
			if text[i] != separator && text[i] != other {
				break
			}
			i = table.ScanNumbers(text, i+1, weights[rows:rows+1], separator, b.layout.Style.Point())
			if i < 0 || weights[rows] < 0 {
				break
			}
		}
		if text[i] == '\r' {
			i++
		}
		if text[i] != '\n' {
			break
		}
		edges[rows], next = [2]uint32{source, target}, i+1
		if !weighted && [4]byte(text[start:]) == [4]byte(text[next:]) { // most lists are grouped by source, which then needs no parsing
			var more int
			more, next = table.ScanRepeats(text, start, next, source, b.most, edges[rows+1:])
			rows += more
		}
		start = next
	}
	return rows, start
}
