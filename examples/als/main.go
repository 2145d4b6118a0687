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

// side is a partition's users, or its items.
type side struct {
	Rows []row
	// Slots numbers the ids of the other side that the rows refer to.
	Slots map[uint32]int32
}

// row is the ratings of one user or item, and the slot at the other end of each.
type row struct {
	ID      uint32
	Slots   []int32
	Ratings []float64
	// Readers lists the partitions that need the row's factor.
	Readers []int
}

// factors is a message: some ids, and their factors end to end.
type factors struct {
	IDs     []uint32
	Numbers []float64
}

// partition has as its state the factors of each side's rows, end to end.
type partition = whorl.Partition[[2]side, []float64, factors]

func main() { whorl.Main(whorl.NewJob("als", plan)) }

func plan(p *whorl.Plan, f flags) error {
	if f.Rank < 1 || f.MaxIter < 1 || f.Partitions < 1 || !(f.Lambda > 0) {
		return errors.New("--rank, --lambda, --max-iter and --partitions must be positive")
	}
	routed := whorl.MapSplit(p, "route", whorl.CSV[rating](p), f.route)
	static := whorl.Parse(p, "ratings", whorl.Exchange(p, "exchange", routed, func(*whorl.Task) int { return f.Partitions }), index)
	parts := whorl.NewPartitions[[]float64, factors](p, "factors", static)
	parts.Each(p, "start", func(t *whorl.Task, part *partition) error {
		part.Replace(make([][]float64, 2))
		f.publish(t, part, items, func(r row, x []float64) { fit.Guess(x, r.ID) })
		return nil
	})
	p.Loop(f.MaxIter, func() {
		for s, name := range sideNames {
			whorl.FoldPartitions(p, name+"s", parts,
				func(t *whorl.Task, part *partition) ([2]float64, error) { return f.fit(t, part, s), nil },
				func(a, b [2]float64) [2]float64 { return [2]float64{a[0] + b[0], a[1] + b[1]} },
				func(m *whorl.Merge, misfit [2]float64) error {
					m.Report("rmse", math.Sqrt(misfit[0]/misfit[1]))
					return nil
				})
		}
	})
	whorl.Write(p, whorl.FromPartitions(p, "write", parts, f.results))
	return nil
}

// route sends each rating to the partitions of its user and of its item.
func (f flags) route(_ *whorl.Task, ratings iter.Seq[rating], emit func(whorl.Pair[int, [2][]rating])) error {
	parcels := make([][2][]rating, f.Partitions)
	for r := range ratings {
		if !(math.Abs(r.Rating) < 1e100) {
			return whorl.Permanent(errors.New("a rating must be a number between -1e100 and 1e100"))
		}
		u, i := &parcels[int(r.User)%f.Partitions], &parcels[int(r.Item)%f.Partitions]
		u[users], i[items] = append(u[users], r), append(i[items], rating{r.Item, r.User, r.Rating})
	}
	for to, parcel := range parcels {
		emit(whorl.Pair[int, [2][]rating]{Key: to, Value: parcel})
	}
	return nil
}

// index makes a partition's static side. Route has swapped the ids in an item's ratings, so User is always the row.
func index(t *whorl.Task, parcels iter.Seq[[2][]rating]) ([2]side, error) {
	sides := [2]side{{Slots: map[uint32]int32{}}, {Slots: map[uint32]int32{}}}
	places := [2]map[uint32]int32{{}, {}}
	for parcel := range parcels {
		for s, ratings := range parcel {
			for _, r := range ratings {
				place := number(places[s], r.User)
				if int(place) == len(sides[s].Rows) {
					sides[s].Rows = append(sides[s].Rows, row{ID: r.User})
				}
				row := &sides[s].Rows[place]
				row.Slots, row.Ratings = append(row.Slots, number(sides[s].Slots, r.Item)), append(row.Ratings, r.Rating)
				if reader := int(r.Item) % t.Tasks(); !slices.Contains(row.Readers, reader) {
					row.Readers = append(row.Readers, reader)
				}
			}
		}
	}
	return sides, nil
}

// number numbers ids in order of arrival.
func number(known map[uint32]int32, id uint32) int32 {
	n, ok := known[id]
	if !ok {
		n = int32(len(known))
		known[id] = n
	}
	return n
}

// fit gives each row of one side the factor that best fits those of the other side, which are in the mail.
// It returns the summed squares of the errors that remain, and their number.
func (f flags) fit(t *whorl.Task, part *partition, s int) (misfit [2]float64) {
	slots := part.Static[s].Slots
	others := make([][]float64, len(slots))
	for _, in := range part.Inbox() {
		for i, id := range in.IDs {
			others[slots[id]] = in.Numbers[i*f.Rank:][:f.Rank]
		}
	}
	solver := fit.NewSolver(f.Rank, f.Lambda)
	f.publish(t, part, s, func(r row, x []float64) {
		misfit[0] += solver.Solve(x, others, r.Slots, r.Ratings)
		misfit[1] += float64(len(r.Ratings))
	})
	return misfit
}

// publish has fill make the factor of each row of one side. It keeps them, and mails them to their readers.
func (f flags) publish(t *whorl.Task, part *partition, s int, fill func(r row, x []float64)) {
	rows, wanted := part.Static[s].Rows, make([][]int, t.Tasks())
	all := make([]float64, len(rows)*f.Rank)
	for i, r := range rows {
		fill(r, all[i*f.Rank:][:f.Rank])
		for _, to := range r.Readers {
			wanted[to] = append(wanted[to], i)
		}
	}
	part.Set(s, all)
	var out factors
	for to := range wanted {
		out = factors{out.IDs[:0], out.Numbers[:0]} // Send has copied the last
		for _, i := range wanted[to] {
			out = factors{append(out.IDs, rows[i].ID), append(out.Numbers, all[i*f.Rank:][:f.Rank]...)}
		}
		part.Send(out, to)
	}
}

// result is a line of the output.
type result struct {
	Side   string
	ID     uint32
	Factor []float64
}

func (f flags) results(_ *whorl.Task, part *partition, emit func(result)) error {
	for s, name := range sideNames {
		for i, r := range part.Static[s].Rows {
			emit(result{name, r.ID, part.State()[s][i*f.Rank:][:f.Rank]})
		}
	}
	return nil
}
