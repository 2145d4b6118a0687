package codec

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

// throughBlocks checks that values come back from blocks, and that a block which is cut short does not.
func throughBlocks[T any](t *testing.T, values []T) (size int) {
	t.Helper()
	c := mustFor[T](t)
	w, r := c.BlockWriter(), c.BlockReader()
	var got []T
	for i := range values {
		if !w.Add(&values[i]) && i < len(values)-1 {
			continue
		}
		block, _ := w.Take()
		read, err := r.Read(block[:len(block):len(block)])
		if err != nil {
			t.Fatal(err)
		}
		got, size = append(got, read...), size+len(block)
		if last := len(block) - 1; last > 0 {
			if _, err := r.Read(append(block[:last-1], block[last])); err == nil {
				t.Fatal("accepted a block that lacks a byte")
			}
		}
		clear(block)
	}
	if !reflect.DeepEqual(got, values) {
		t.Errorf("%T came back changed", values)
	}
	return size
}

func TestBlocksRoundTrip(t *testing.T) {
	type row struct {
		ID         int64
		Day        int32
		Net        *int64
		Count      *int32
		Share      *float64
		Name, Note string
		When       time.Time
		Tags       []string
	}
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([]row, 70*blockValues+1)
	for i := range rows {
		n := int64(random.Uint64()) >> (i / blockValues) // each block has another width
		rows[i] = row{ID: n, Day: int32(n), Name: strings.Repeat("\x00a", i%7), Note: strings.Repeat("n", i%41), When: time.Unix(n>>30, 0).UTC()}
		if random.IntN(3) > 0 {
			rows[i].Net, rows[i].Count, rows[i].Share, rows[i].Tags = &n, new(int32(-n)), new(float64(n)/3), []string{"x"}
		}
	}
	throughBlocks(t, rows)
	throughBlocks(t, []everything{sample(), {}, sample()})
	throughBlocks(t, []int64{math.MinInt64, math.MaxInt64})
	throughBlocks(t, []string{"", strings.Repeat("long", blockBytes), "é"})
	throughBlocks(t, []*float64{nil, new(1.5)})
	throughBlocks(t, make([]struct{}, 3))
}

func TestBlocksOfCloseNumbersAreSmall(t *testing.T) {
	type row struct{ ID, Day int64 }
	rows := make([]row, 10*blockValues)
	for i := range rows {
		rows[i] = row{1e15 + int64(i), 20_000}
	}
	if size := throughBlocks(t, rows); size > len(rows)*11/10 {
		t.Errorf("%d rows take %d bytes", len(rows), size)
	}
}
