package whorl

import (
	"slices"
	"testing"
)

func TestNewVectorIsZerosAndSharesNoLiveMemory(t *testing.T) {
	var sum vectorSum
	for range 5 {
		v := NewVector(leastSpareLength)
		if len(v) != leastSpareLength || slices.Max(v) != 0 {
			t.Fatalf("got %d numbers of up to %v", len(v), slices.Max(v))
		}
		v[7] = 1
		sum = sum.plus(vectorSum{{Values: v, Length: len(v)}})
	}
	if other := NewVector(leastSpareLength + 1); len(other) != leastSpareLength+1 || sum[0].Values[7] != 5 {
		t.Errorf("got %d numbers, and the sum %v", len(other), sum[0].Values[7])
	}
}
