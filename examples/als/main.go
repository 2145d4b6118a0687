// ALS factorises a table of ratings by alternating least squares. The factors are partitioned, so no worker holds them all.
// Try: go run ./examples/als als examples/als/testdata/ratings.csv --rank 3
package main

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/examples/als/fit"
)

type flags struct {
	Rank       int     `default:"16" help:"Numbers in each factor."`
	Lambda     float64 `default:"0.1" help:"Penalty on a factor's size, for each of its ratings."`
	MaxIter    int     `default:"10" help:"Iterations, each of which fits the users and then the items."`
	Partitions int     `default:"4" help:"Divide users and items among so many tasks; more need less memory each."`
}

type rating struct {
	User, Item uint32
	Rating     float64
}

// The two sides of the table. A partition owns the ids of either side that leave its number as their remainder.
const users, items = 0, 1

var sideNames = []string{users: "user", items: "item"}

// link is a rating as its user or its item sees it.
type link struct {
	Side, ID, Other uint32
	Rating          float64
}

// table is a partition's static side.
type table struct {
	Rows []row
	// Slots numbers the ids that the rows of each side refer to.
	Slots [2]map[uint32]int32
}

// row is the ratings of one user or item, the slot at the other end of each, and the partitions that need its factor.
type row struct {
	Side, ID uint32
	Ratings  []float64
	Slots    []int32
	Readers  []int
}

// factor is a row's state, a message, and a line of the output.
type factor struct {
	Side   string
	ID     uint32
	Factor []float64
}

type partition = whorl.Partition[table, factor, factor]

func main() { whorl.Main(whorl.NewJob("als", plan)) }

func plan(p *whorl.Plan, f flags) error {
	if f.Rank < 1 || f.MaxIter < 1 || f.Partitions < 1 || !(f.Lambda > 0) {
		return errors.New("--rank, --lambda, --max-iter and --partitions must be positive")
	}
	links := whorl.Exchange(p, "exchange", whorl.Map(p, "route", whorl.CSV[rating](p), f.route), func(*whorl.Task) int { return f.Partitions })
	parts := whorl.NewPartitions[factor, factor](p, "factors", whorl.Parse(p, "ratings", links, index))
	parts.Each(p, "start", func(_ *whorl.Task, part *partition) error {
		part.Replace(make([]factor, len(part.Static.Rows)))
		f.publish(part, items, func(r row, x []float64) { fit.Guess(x, r.ID) })
		return nil
	})
	p.Loop(f.MaxIter, func() {
		for side, name := range sideNames {
			whorl.FoldPartitions(p, name+"s", parts,
				func(_ *whorl.Task, part *partition) ([2]float64, error) { return f.fit(part, uint32(side)), nil },
				func(a, b [2]float64) [2]float64 { return [2]float64{a[0] + b[0], a[1] + b[1]} },
				func(m *whorl.Merge, misfit [2]float64) error {
					m.Report("rmse", math.Sqrt(misfit[0]/misfit[1]))
					return nil
				})
		}
	})
	whorl.Write(p, parts.States(p, "write"))
	return nil
}

// route sends a rating to the partitions of its user and of its item.
func (f flags) route(_ *whorl.Task, r rating, emit func(whorl.Pair[int, link])) error {
	if !(math.Abs(r.Rating) < 1e100) {
		return whorl.Permanent(errors.New("a rating must be a number between -1e100 and 1e100"))
	}
	emit(whorl.Pair[int, link]{Key: int(r.User) % f.Partitions, Value: link{users, r.User, r.Item, r.Rating}})
	emit(whorl.Pair[int, link]{Key: int(r.Item) % f.Partitions, Value: link{items, r.Item, r.User, r.Rating}})
	return nil
}

// index gathers a partition's links into rows.
func index(t *whorl.Task, links iter.Seq[link]) (table, error) {
	tab, places := table{Slots: [2]map[uint32]int32{{}, {}}}, map[[2]uint32]int32{}
	for l := range links {
		place := number(places, [2]uint32{l.Side, l.ID})
		if int(place) == len(tab.Rows) {
			tab.Rows = append(tab.Rows, row{Side: l.Side, ID: l.ID})
		}
		r := &tab.Rows[place]
		r.Ratings, r.Slots = append(r.Ratings, l.Rating), append(r.Slots, number(tab.Slots[l.Side], l.Other))
		if reader := int(l.Other) % t.Tasks(); !slices.Contains(r.Readers, reader) {
			r.Readers = append(r.Readers, reader)
		}
	}
	return tab, nil
}

// number numbers keys in order of arrival.
func number[K comparable](known map[K]int32, key K) int32 {
	n, ok := known[key]
	if !ok {
		n = int32(len(known))
		known[key] = n
	}
	return n
}

// fit gives each row of one side the factor that best fits those of the other side, which are in the mail.
// It returns the summed squares of the errors that remain, and their number.
func (f flags) fit(part *partition, side uint32) (misfit [2]float64) {
	slots, solver := part.Static.Slots[side], fit.NewSolver(f.Rank, f.Lambda)
	others := make([][]float64, len(slots))
	for _, in := range part.Inbox() {
		others[slots[in.ID]] = in.Factor
	}
	f.publish(part, side, func(r row, x []float64) {
		misfit[0] += solver.Solve(x, others, r.Slots, r.Ratings)
		misfit[1] += float64(len(r.Ratings))
	})
	return misfit
}

// publish has fill make the factor of each row of one side. It keeps them, and mails them to their readers.
func (f flags) publish(part *partition, side uint32, fill func(r row, x []float64)) {
	for i, r := range part.Static.Rows {
		if r.Side == side {
			x := factor{sideNames[side], r.ID, make([]float64, f.Rank)}
			fill(r, x.Factor)
			part.Set(i, x)
			part.Send(x, r.Readers...)
		}
	}
}
