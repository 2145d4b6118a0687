package span

import (
	"math/rand/v2"
	"testing"
)

func TestMapAgreesWithASlice(t *testing.T) {
	const n = 40
	r := rand.New(rand.NewPCG(1, 1))
	m, plain := NewMap(n, 0), make([]int, n)
	for range 2000 {
		s := Of(r.IntN(n+5)-2, r.IntN(n+5)).Union(One(r.IntN(n)))
		next := func(v int) int { return (v + 1) % 3 }
		m.Update(s, next)
		var zeros Set
		for i := range plain {
			if s.Has(i) {
				plain[i] = next(plain[i])
			}
			if plain[i] == 0 {
				zeros = zeros.Union(One(i))
			}
			if m.At(i) != plain[i] {
				t.Fatalf("%d has %d, want %d", i, m.At(i), plain[i])
			}
		}
		isZero := func(v int) bool { return v == 0 }
		if got := m.Where(isZero); !got.Equal(zeros) || m.Any(isZero) == zeros.Empty() {
			t.Fatalf("the zeros are at %v, want %v", got, zeros)
		}
	}
}
