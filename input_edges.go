package whorl

import (
	"context"
	"slices"

	"github.com/whorl-mr/whorl/internal/input"
)

// Edge is an edge of a graph. With an empty Target it is only a node, which
// the file declares and which may have no edge.
type Edge struct {
	Source, Target string
	// Weight is 1 unless the option Weights names a column.
	Weight float64
}

// Edges returns the edges of a graph, read as for EdgeList. An edge that the file
// declares to be undirected comes once in each direction. A name keeps its
// neighbours in memory too: clone those that you keep long.
func Edges(p *Plan, opts ...ReadOption) Dataset[Edge] {
	return rowRecords(p, edgeReader(p, opts), func(split *input.Reader, ctx context.Context, emit func(*Edge) error) error {
		return input.Edges(ctx, split, byValue(emit))
	})
}

// EdgeBatch is some consecutive edges: those in Numbered, and then those in Named.
type EdgeBatch struct {
	// Numbered holds the source and target of edges whose nodes' names are numbers
	// of up to eight digits, with no sign or leading zero. Such an edge may also come in Named.
	Numbered [][2]uint32
	// Weights has an entry for each of those, if the option Weights names a column.
	Weights []float64
	Named   []Edge
}

// EdgeBatches returns the same edges as Edges, and is several times as fast where nodes are
// numbers. With the option ReuseRows each batch overwrites the last, even its names.
func EdgeBatches(p *Plan, opts ...ReadOption) Dataset[EdgeBatch] {
	return rowRecords(p, edgeReader(p, opts), func(split *input.Reader, ctx context.Context, emit func(*EdgeBatch) error) error {
		return input.EdgeBatches(ctx, split, func(b input.EdgeBatch[Edge]) error { return emit(new(EdgeBatch(b))) })
	})
}

func edgeReader(p *Plan, opts []ReadOption) *inputReader {
	return newReader(p, append(slices.Clip(opts), EdgeList()), tablePlanner(func(*input.Options) {}))
}
