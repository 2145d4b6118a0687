package graph

import (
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
