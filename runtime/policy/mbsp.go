package policy

import (
	"math"
	"slices"
)

const (
	// exactJobs is the most jobs that MBSP orders as a whole, in time that grows with their fourth power.
	exactJobs = 200
	// window is how many neighbours in size it orders at a time beyond that.
	window = 64
)

func windowed(jobs []Job) []int {
	all := indexes(len(jobs))
	if len(jobs) <= exactJobs {
		return mbsp(jobs, all)
	}
	var order []int
	for ids := range slices.Chunk(sortBy(jobs, all, Job.dominant), window) {
		order = append(order, mbsp(jobs, ids)...)
	}
	return order
}

// mismatch is low for two jobs of like size that together load both pipelines evenly.
func mismatch(a, b Job) float64 {
	weight := 0.0
	if total := a.total() + b.total(); total > 0 {
		weight = beta * math.Abs(a.tilt()+b.tilt()) / total
	}
	if (a.Map-b.Map)*(a.Shuffle-b.Shuffle) > 0 {
		weight += 1 - beta
	}
	return weight
}

// mbsp leaves the most balanced jobs single and pairs the rest, trying every number of singles.
func mbsp(jobs []Job, ids []int) []int {
	ids = sortBy(jobs, ids, func(j Job) float64 { return math.Abs(j.tilt()) })
	var orders [][]int
	for cut := range len(ids) + 1 {
		follower, second := pairs(jobs, ids[cut:]), map[int]bool{}
		for _, id := range follower {
			second[id] = true
		}
		leaders := slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return second[id] })
		order := make([]int, 0, len(ids))
		for _, id := range ascending(leaders, func(id int) float64 {
			if other, ok := follower[id]; ok {
				return max(jobs[id].Map+jobs[other].Map, jobs[id].Shuffle+jobs[other].Shuffle)
			}
			return jobs[id].dominant()
		}) {
			order = append(order, id)
			if other, ok := follower[id]; ok {
				order = append(order, other)
			}
		}
		orders = append(orders, order)
	}
	return best(jobs, orders...)
}

// pairs gives as many shuffle-heavy jobs as can have one the job that follows it.
func pairs(jobs []Job, ids []int) map[int]int {
	var few, many []int
	for _, id := range ids {
		if jobs[id].tilt() < 0 {
			few = append(few, id)
		} else {
			many = append(many, id)
		}
	}
	if len(few) > len(many) {
		few, many = many, few
	}
	weights := make([][]float64, len(few))
	for r, a := range few {
		weights[r] = make([]float64, len(many))
		for c, b := range many {
			weights[r][c] = mismatch(jobs[a], jobs[b])
		}
	}
	follower := make(map[int]int, len(few))
	for c, r := range match(weights, len(many)) {
		switch {
		case r < 0:
		case jobs[few[r]].tilt() < 0:
			follower[few[r]] = many[c]
		default:
			follower[many[c]] = few[r]
		}
	}
	return follower
}

// match gives each row a column of its own at the least total weight, by the
// Hungarian method. It returns each column's row, or -1.
func match(weights [][]float64, columns int) []int {
	// Each search starts from an extra, last column.
	owner, from := slices.Repeat([]int{-1}, columns+1), make([]int, columns)
	rowPrice, columnPrice := make([]float64, len(weights)), make([]float64, columns+1)
	for row := range weights {
		slack, reached := slices.Repeat([]float64{math.Inf(1)}, columns), make([]bool, columns+1)
		at := columns
		for owner[at] = row; owner[at] >= 0; {
			reached[at] = true
			r, next := owner[at], -1
			for c, w := range weights[r] {
				if reached[c] {
					continue
				}
				w -= rowPrice[r] + columnPrice[c]
				if w < slack[c] {
					slack[c], from[c] = w, at
				}
				if next < 0 || slack[c] < slack[next] {
					next = c
				}
			}
			step := slack[next]
			for c, in := range reached {
				if in {
					rowPrice[owner[c]] += step
					columnPrice[c] -= step
				} else {
					slack[c] -= step
				}
			}
			at = next
		}
		for ; at != columns; at = from[at] {
			owner[at] = owner[from[at]]
		}
	}
	return owner[:columns]
}
