package input

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// benchInput makes about 16 MB of rows, each of some cells.
func benchInput(b *testing.B, cells int, separator string, cell func(*rand.Rand) string) Input {
	b.Helper()
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); text.Len() < 16<<20; text.WriteByte('\n') {
		for c := range cells {
			if c > 0 {
				text.WriteString(separator)
			}
			text.WriteString(cell(random))
		}
	}
	b.SetBytes(int64(text.Len()))
	return cutAt(inputOf(b, text.String()), 8<<20)
}

func BenchmarkNumbers(b *testing.B) {
	for _, format := range []string{"%.6f", "%.17g", "%.18e", "%.0f"} {
		b.Run(format, func(b *testing.B) {
			in := benchInput(b, 20, ",", func(r *rand.Rand) string { return fmt.Sprintf(format, 2*r.NormFloat64()) })
			p, err := PlanTable(b.Context(), in, Options{Numbers: true})
			must(b, err)
			for b.Loop() {
				must(b, eachSplit(in, p, func(r *Reader) error { _, err := r.Matrix(b.Context(), 1<<30); return err }))
			}
		})
	}
}

func BenchmarkPlanTable(b *testing.B) {
	in := benchInput(b, 20, ",", func(r *rand.Rand) string { return fmt.Sprintf("%.6f", r.NormFloat64()) })
	b.SetBytes(0)
	for b.Loop() {
		_, err := PlanTable(b.Context(), in, Options{Numbers: true})
		must(b, err)
	}
}

func BenchmarkEdges(b *testing.B) {
	in := benchInput(b, 2, "\t", func(r *rand.Rand) string { return fmt.Sprint(r.IntN(500_000)) })
	p, err := PlanTable(b.Context(), in, Options{Columns: "1,2", Edges: true})
	must(b, err)
	for b.Loop() {
		must(b, eachSplit(in, p, func(r *Reader) error { return EdgeBatches(b.Context(), r, func(EdgeBatch[edge]) error { return nil }) }))
	}
}

func BenchmarkLines(b *testing.B) {
	in := benchInput(b, 12, " ", func(r *rand.Rand) string { return "abcdefghij"[r.IntN(9):] })
	p, err := PlanText(b.Context(), in)
	must(b, err)
	for b.Loop() {
		must(b, eachSplit(in, p, func(r *Reader) error { return r.Lines(b.Context(), func(*string) error { return nil }) }))
	}
}
