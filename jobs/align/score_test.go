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
			if s.matrix != nil {
				score += int(s.matrix.Scores[a[i-1]][b[j-1]]) - s.mismatch
			} else if a[i-1] == b[j-1] {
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
				t.Fatalf("%d-byte vectors, %+v, lengths %d and %d: score %d, want %d", k.vectorBytes, s, len(p.rows), len(p.columns), got[i].score, p.score)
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
			checkKernels(t, scoring{match, -4, 16, 4, nil}, same)
			checkKernels(t, scoring{match, -4, 16, 4, nil}, slices.Repeat(same, 70))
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
			s = scoring{maxWeight, -maxWeight, maxWeight, maxWeight, nil}
		}
		var pairs []pair
		longest := []int{8, 40, 300, 900}[seed%4]
		for range 1 + r.IntN(80) {
			a := randomLetters(r, r.IntN(longest))
			p := usual.newPair(a, append(randomLetters(r, r.IntN(longest)), mutated(r, a)...))
			if p.score = s.plain(t.Context(), p); longest <= 40 {
				p.score = byDefinition(s, p.rows, p.columns)
			}
			pairs = append(pairs, p)
		}
		checkKernels(t, s, pairs)
	}
}

func TestMatrixKernelsAgree(t *testing.T) {
	for seed := range uint64(24) {
		r := rand.New(rand.NewPCG(seed, 3))
		weight, longest := []int{3, 12, maxEntry}[seed%3], []int{8, 30, 150, 400}[seed%4]
		m := &matrix{}
		for i := 1; i < codes; i++ {
			for j := 1; j < i; j++ {
				m.Scores[i][j] = int8(r.IntN(weight+weight/3+1) - weight)
				m.Scores[j][i] = m.Scores[i][j]
			}
			m.Scores[i][i] = int8(weight - r.IntN(3))
		}
		s := m.scoring()
		s.open = r.IntN(3 * weight)
		s.extend = r.IntN(s.open + 1)
		random := func(n int) (letters []byte) {
			for range n {
				letters = append(letters, byte(1+r.IntN(codes-1)))
			}
			return letters
		}
		var pairs []pair
		for range 3 {
			a := random(r.IntN(longest))
			for range r.IntN(80) {
				cut := r.IntN(len(a) + 1)
				p := s.newPair(a, random(r.IntN(longest)))
				if r.IntN(4) == 0 { // a relative, which may need wider lanes
					p.columns = slices.Concat(a[:cut], random(r.IntN(5)), a[min(cut+r.IntN(5), len(a)):])
				}
				if p.score = s.plain(t.Context(), p); longest <= 30 {
					p.score = byDefinition(s, p.rows, p.columns)
				}
				pairs = append(pairs, p)
			}
		}
		checkKernels(t, s, pairs)
	}
}

func TestMatrixScoresAtTheLimitOfEachWidth(t *testing.T) {
	m, w := blosum62.scoring(), blosum62.Codes['W']
	m.open, m.extend = 12, 1
	for _, n := range []int{21, 22, 23, 24, 5956, 5958} {
		same := slices.Repeat([]byte{w}, n)
		got := []pair{{same, same, 0}}
		if err := newScorer(kernels()[0], m).scoreAll(t.Context(), got); err != nil || got[0].score != int64(11*n) {
			t.Errorf("%d times W scores %d, %v", n, got[0].score, err)
		}
	}
}

func TestLongRelatives(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	a := randomLetters(r, 5000)
	s := scoring{match: 40, mismatch: -4, open: 16, extend: 1}
	p := usual.newPair(a, mutated(r, a))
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
			p := usual.newPair(randomLetters(r, c.least+r.IntN(c.most-c.least)), randomLetters(r, c.least+r.IntN(c.most-c.least)))
			pairs, cells = append(pairs, p), cells+len(p.rows)*len(p.columns)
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
