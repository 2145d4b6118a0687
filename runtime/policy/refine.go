package policy

import (
	"math"
	"slices"
)

const (
	// sweepWork bounds jobs x reach x reach, and so the time of one sweep.
	sweepWork = 4e6
	maxSweeps = 12
)

// refine starts from the best of MBSP (where that is exact), WWSP and shortest-first
// by each blend of map and shuffle work, and then moves jobs while that helps.
func refine(jobs []Job) []int {
	all := indexes(len(jobs))
	order := grouped(jobs, Groups, alpha)
	for i := range blends + 1 {
		order = best(jobs, order, sortBy(jobs, all, blend(i)))
	}
	starts := [][]int{order}
	if len(jobs) <= exactJobs {
		starts = append(starts, mbsp(jobs, all))
	}
	for _, start := range starts {
		starts = append(starts, descend(jobs, start))
	}
	return best(jobs, starts...)
}

// search prices a change to a stretch of an order without going through the jobs after it.
//
// The job at place k ends at S(k) + max(0, D(0..k)), where S sums the shuffle work up to a
// place and D the map work less that. Rearranging a stretch changes neither after it.
type search struct {
	// jobs and ids are in the present order.
	jobs []Job
	ids  []int
	// lead is D. higher is the next place with a greater lead, and skip one further along that chain.
	lead                []float64
	higher, skip, depth []int
	// peaks sums, from a place to the end, the greatest lead since that place.
	peaks []float64
}

// descend returns an order that is no worse than start.
func descend(jobs []Job, start []int) []int {
	n := len(start)
	s := &search{
		ids: slices.Clone(start), lead: make([]float64, n+1), peaks: make([]float64, n+1),
		higher: make([]int, n+1), skip: make([]int, n+1), depth: make([]int, n+1),
	}
	for _, id := range start {
		s.jobs = append(s.jobs, jobs[id])
	}
	s.lead[n], s.skip[n] = math.Inf(1), n
	reach := max(int(math.Sqrt(sweepWork/float64(n+1))), 3)
	for range maxSweeps {
		if !s.sweep(reach) {
			break
		}
	}
	return s.ids
}

// index brings the places from lo to hi up to date, given the lead before lo.
func (s *search) index(lo, hi int, lead float64) {
	for k := lo; k <= hi; k++ {
		lead += s.jobs[k].tilt()
		s.lead[k] = lead
	}
	for k := hi; k >= lo; k-- {
		up := s.above(k+1, s.lead[k])
		s.higher[k], s.skip[k], s.depth[k] = up, up, s.depth[up]+1
		if far := s.skip[up]; s.depth[up]-s.depth[far] == s.depth[far]-s.depth[s.skip[far]] {
			s.skip[k] = s.skip[far]
		}
		s.peaks[k] = s.lead[k]*float64(up-k) + s.peaks[up]
	}
}

// above returns the first place from k on whose lead exceeds x.
func (s *search) above(k int, x float64) int {
	for s.lead[k] <= x {
		if s.lead[s.skip[k]] <= x {
			k = s.skip[k]
		} else {
			k = s.higher[k]
		}
	}
	return k
}

// tally is the running evaluation of a stretch.
type tally struct{ lead, peak, shuffled, total float64 }

func (t tally) then(jobs ...Job) tally {
	for _, j := range jobs {
		t.shuffled += j.Shuffle
		t.lead += j.tilt()
		if t.lead > t.peak {
			t.peak = t.lead
		}
		t.total += t.shuffled + t.peak
	}
	return t
}

// price adds what the places from k on contribute.
func (s *search) price(t tally, k int) float64 {
	up := s.above(k, t.peak)
	return t.total + t.peak*float64(up-k) + s.peaks[up]
}

// sweep tries, for each two places within reach, to swap their jobs or to move one past the other.
func (s *search) sweep(reach int) (improved bool) {
	s.index(0, len(s.jobs)-1, 0)
	var before tally
	for i := range s.jobs {
		for j := i + 1; j < min(i+reach, len(s.jobs)); j++ {
			first, between, last := s.jobs[i], s.jobs[i+1:j], s.jobs[j]
			ahead := before.then(last)
			now := s.price(before.then(s.jobs[i:j+1]...), j+1)
			swap := s.price(ahead.then(between...).then(first), j+1)
			advance := s.price(ahead.then(s.jobs[i:j]...), j+1)
			postpone := s.price(before.then(s.jobs[i+1:j+1]...).then(first), j+1)
			least := min(swap, advance, postpone)
			if least >= now-1e-12*now {
				continue
			}
			switch least { // what is reversed twice keeps its order
			case advance:
				s.reverse(i, j-1)
			case postpone:
				s.reverse(i+1, j)
			default:
				s.reverse(i+1, j-1)
			}
			s.reverse(i, j)
			s.index(i, j, before.lead)
			improved = true
		}
		before = before.then(s.jobs[i])
		before.shuffled, before.total = 0, 0
	}
	return improved
}

func (s *search) reverse(lo, hi int) {
	slices.Reverse(s.jobs[lo : hi+1])
	slices.Reverse(s.ids[lo : hi+1])
}
