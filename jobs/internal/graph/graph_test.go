package graph

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// A hundred nodes in the middle get all the edges.
func TestBlocksFollowTheEdges(t *testing.T) {
	var sample []uint32
	for i := range uint32(2000) {
		sample = append(sample, 5000+i%100)
	}
	starts := divide(10_000, 2000*sampleEvery, sample, 0)
	if len(starts) != 9 || starts[0] != 0 || starts[1] < 5010 || starts[7] > 5090 || starts[8] != 10_000 {
		t.Errorf("blocks start at %v", starts)
	}
}

func FuzzSmallNumber(f *testing.F) {
	for _, name := range []string{"", "0", "00", "7", "123", "1234", "12:45", "1/", "99999999", "100000000", "+1", "1\xb1"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		want, err := strconv.ParseUint(name, 10, 32)
		small := err == nil && want < 1e8 && strconv.FormatUint(want, 10) == name
		if got, ok := smallNumber(name); ok != small || ok && uint64(got) != want {
			t.Errorf("smallNumber(%q) = %d, %t", name, got, ok)
		}
	})
}

// The sets have no gap, gaps within a page, and empty pages.
func TestRanking(t *testing.T) {
	for _, step := range []uint32{1, 3, 10_007} {
		for _, least := range []uint32{0, 1, 70_000} {
			var members, ranks []uint32
			for i := range uint32(5000) {
				members, ranks = append(members, least+i*step), append(ranks, i)
			}
			var set numberSet
			set.add(members[2500:], textToken)
			set.add(members, textToken)
			r := rank(set)
			for _, i := range []int{0, 63, 64, 4096, 4999} {
				if got := r.member(i); got != members[i] {
					t.Errorf("step %d from %d: member %d is %d, want %d", step, least, i, got, members[i])
				}
			}
			if got := r.count(int(members[70]), int(members[4200])); got != 4130 {
				t.Errorf("step %d from %d: counted %d members, want 4130", step, least, got)
			}
			members[9] |= sourceMark
			ranks[9] |= sourceMark
			if r.replace(members); !slices.Equal(members, ranks) {
				t.Errorf("step %d from %d: the ranks start with %v", step, least, members[:12])
			}
		}
	}
}

// Block 1 is taller than a tile. Its edges start from most nodes of block 0, from none of block 2 and from a few of block 3.
func TestSpreadAcrossTiles(t *testing.T) {
	starts := []int{0, 40_000, 340_000, 340_100, 500_000}
	r := rand.New(rand.NewPCG(1, 1))
	var edges parcel
	want := make([]float64, 300_000)
	for k := range 50_000 {
		source, target := r.Uint32N(340_000), r.Uint32N(300_000)
		switch k % 10 {
		case 0:
			source = 340_100 + r.Uint32N(159_900)
		case 1, 2, 3:
			source = r.Uint32N(40_000)
		}
		edges.Far, edges.Targets = append(edges.Far, source), append(edges.Targets, target)
		want[target] += float64(source)
	}
	b := newBlock(starts, 1, slices.Values([]parcel{edges}), true)
	if p := b.Peers; p[0].Count != 40_000 || p[2].Count != 0 || len(p[3].Places) != p[3].Count || b.Own != 40_000 {
		t.Fatalf("the peers have %d, %d and %d slots, and the block's own start at %d", p[0].Count, p[2].Count, p[3].Count, b.Own)
	}
	var values []float64
	for _, node := range b.Nodes() {
		values = append(values, float64(node))
	}
	for _, pieceSize := range []int{1000, tileSources, 3*tileSources + 1, len(values)} {
		got := make([]float64, b.Count)
		b.Spread(got, slices.Chunk(values, pieceSize))
		if !slices.Equal(got, want) {
			t.Errorf("the sums are wrong with pieces of %d values", pieceSize)
		}
	}
}
