package encode

import (
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/table"
)

// A kept column has the type of the first file, and a later file may have a wider one.
func TestATypeHoldsOnlyWhatItKeepsWhole(t *testing.T) {
	for _, c := range []struct {
		column     table.Type
		held, lost string
	}{
		{table.Type{Kind: table.Date}, "2026-03-01", "2026-03-01T09:00:00"},
		{table.Type{Kind: table.Timestamp, Unit: time.Millisecond}, "2026-03-01T09:00:00.001Z", "2026-03-01T09:00:00.000001Z"},
		{table.Type{Kind: table.Timestamp, Unit: time.Millisecond, Local: true}, "2026-03-01T09:00:00", "2026-03-01T09:00:00Z"},
		{table.Type{Kind: table.Clock, Unit: time.Millisecond}, "09:00:00.001", "09:00:00.000001"},
		{table.Type{Kind: table.Int, Bits: 64, Unit: time.Second}, "-90s", "1.5s"},
		{table.Type{Kind: table.Int, Bits: 64, Unit: time.Second}, "0s", "5"},
		{table.Type{Kind: table.Float32}, "0.1", "0.123456789012"},
		{table.Type{Kind: table.Float32}, "NaN", "16777217"},
		{table.Type{Kind: table.Float64}, "+Inf", "+1"},
		{table.Type{Kind: table.List, Fields: make([]table.Field, 1)}, `["a"]`, "a"},
	} {
		if column := (table.Field{Type: c.column}); !Holds(column, c.held) || Holds(column, c.lost) {
			t.Errorf("%s must hold %s, but not %s", typeName(c.column), c.held, c.lost)
		}
	}
}
