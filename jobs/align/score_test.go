package align

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var usual = scoring{match: 5, mismatch: -4, open: 16, extend: 4}

func randomLetters(r *rand.Rand, n int) []byte {
	s := make([]byte, n)
	for i := range s {
		s[i] = "ACGT"[r.IntN(4)]
	}
	return s
}

// mutated returns a relative of s, with substitutions and gaps of both kinds.
func mutated(r *rand.Rand, s []byte) []byte {
	var out []byte
	for i := 0; i < len(s); i++ {
		switch r.IntN(40) {
		case 0:
			i += r.IntN(30)
		case 1:
			out = append(out, randomLetters(r, r.IntN(30))...)
		case 2, 3:
			out = append(out, 'N')
		default:
			out = append(out, s[i])
		}
	}
	return out
}

// byDefinition tries every length of gap at every cell.
func byDefinition(s scoring, a, b []byte) int64 {
	table, best := make([][]int, len(a)+1), 0
	for i := range table {
		table[i] = make([]int, len(b)+1)
		for j := 1; i > 0 && j <= len(b); j++ {
			score := table[i-1][j-1] + s.mismatch
			if a[i-1] == b[j-1] {
				score += s.match - s.mismatch
			}
			for g := 1; g <= i; g++ {
				score = max(score, table[i-g][j]-s.open-s.extend*(g-1))
			}
			for g := 1; g <= j; g++ {
				score = max(score, table[i][j-g]-s.open-s.extend*(g-1))
			}
			table[i][j] = max(score, 0)
			best = max(best, score)
		}
	}
	return int64(best)
}

func checkKernels(t *testing.T, s scoring, want []pair) {
	t.Helper()
	for _, k := range kernels() {
		got := slices.Clone(want)
		for i := range got {
			got[i].score = -1
		}
		if err := newScorer(k, s).scoreAll(t.Context(), got); err != nil {
			t.Fatal(err)
		}
		for i, p := range want {
			if got[i].score != p.score {
				t.Fatalf("%d-byte vectors, %+v, lengths %d and %d: score %d, want %d", k.vectorBytes, s, len(p.short), len(p.long), got[i].score, p.score)
			}
		}
	}
}

func TestKnownScores(t *testing.T) {
	checkKernels(t, usual, []pair{
		{[]byte("ACGTACGGTCAT"), []byte("ACGTACTTGGTCAT"), 40},
		{[]byte("AAAA"), []byte("CCCC"), 0},
		{nil, []byte("A"), 0},
	})
}

func TestScoresAtTheLimitOfEachWidth(t *testing.T) {
	letters := randomLetters(rand.New(rand.NewPCG(1, 1)), 300)
	for match, lengths := range map[int][2]int{1: {245, 260}, 5: {45, 55}, 251: {1, 3}, 257: {250, 260}} {
		for n := lengths[0]; n <= lengths[1]; n++ {
			same := []pair{{letters[:n], letters, int64(n * match)}}
			checkKernels(t, scoring{match, -4, 16, 4}, same)
			checkKernels(t, scoring{match, -4, 16, 4}, slices.Repeat(same, 70))
		}
	}
}

func TestKernelsAgree(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		weight := []int{3, 20, maxWeight}[seed%3]
		s := scoring{match: 1 + r.IntN(weight), mismatch: -r.IntN(weight + 1), open: r.IntN(weight + 1)}
		s.extend = r.IntN(s.open + 1)
		if seed == 2 {
			s = scoring{maxWeight, -maxWeight, maxWeight, maxWeight}
		}
		var pairs []pair
		longest := []int{8, 40, 300, 900}[seed%4]
		for range 1 + r.IntN(80) {
			a := randomLetters(r, r.IntN(longest))
			p := newPair(a, append(randomLetters(r, r.IntN(longest)), mutated(r, a)...))
			if p.score = s.plain(t.Context(), p); longest <= 40 {
				p.score = byDefinition(s, p.short, p.long)
			}
			pairs = append(pairs, p)
		}
		checkKernels(t, s, pairs)
	}
}

func TestLongRelatives(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	a := randomLetters(r, 5000)
	s := scoring{match: 40, mismatch: -4, open: 16, extend: 1}
	p := newPair(a, mutated(r, a))
	if p.score = s.plain(t.Context(), p); p.score < 1<<16 {
		t.Fatalf("score %d is too low to need wide lanes", p.score)
	}
	checkKernels(t, s, []pair{p})
}

func BenchmarkScoreAll(b *testing.B) {
	for _, c := range []struct{ pairs, least, most int }{{4000, 100, 101}, {400, 700, 800}, {1000, 50, 2000}, {1, 20000, 20001}} {
		r := rand.New(rand.NewPCG(1, 1))
		var pairs []pair
		cells := 0
		for range c.pairs {
			p := newPair(randomLetters(r, c.least+r.IntN(c.most-c.least)), randomLetters(r, c.least+r.IntN(c.most-c.least)))
			pairs, cells = append(pairs, p), cells+len(p.short)*len(p.long)
		}
		for _, k := range kernels() {
			b.Run(fmt.Sprintf("lengths=%d-%d/vector=%d", c.least, c.most, k.vectorBytes), func(b *testing.B) {
				s := newScorer(k, usual)
				for b.Loop() {
					if err := s.scoreAll(b.Context(), pairs); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(cells*b.N)/float64(b.Elapsed()), "cells/ns")
			})
		}
	}
}
