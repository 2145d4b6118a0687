// ALS factorises a table of ratings by alternating least squares. The factors are partitioned, so no worker holds them all.
// Try: go run ./examples/als als examples/als/testdata/ratings.csv --rank 3
package main

import (
	"errors"
	"iter"
	"math"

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

// side is a partition's users, or its items. For each it has the ratings, and the slot at the other end of each rating.
type side struct {
	IDs     []uint32
	Ratings [][]float64
	Others  [][]int32
	// Slots numbers the ids of the other side that those ratings refer to.
	Slots map[uint32]int32
}

// factors is a message: some ids, and their factors end to end.
type factors struct {
	IDs     []uint32
	Numbers []float64
}

// partition has as its state the factors of each side, end to end.
type partition = whorl.Partition[[2]side, []float64, factors]

func main() { whorl.Main(whorl.NewJob("als", plan)) }

func plan(p *whorl.Plan, f flags) error {
	if f.Rank < 1 || f.MaxIter < 1 || f.Partitions < 1 || !(f.Lambda > 0) {
		return errors.New("--rank, --lambda, --max-iter and --partitions must be positive")
	}
	routed := whorl.MapSplit(p, "route", whorl.CSV[rating](p), f.route)
	static := whorl.Parse(p, "ratings", whorl.Exchange(p, "exchange", routed, func(*whorl.Task) int { return f.Partitions }), index)
	parts := whorl.NewPartitions[[]float64, factors](p, "factors", static)
	parts.Each(p, "start", func(_ *whorl.Task, part *partition) error {
		part.Replace(make([][]float64, 2))
		f.publish(part, items, func(i int, x []float64) { fit.Guess(x, part.Static[items].IDs[i]) })
		return nil
	})
	p.Loop(f.MaxIter, func() {
		for s, name := range sideNames {
			whorl.FoldPartitions(p, name+"s", parts,
				func(_ *whorl.Task, part *partition) ([2]float64, error) { return f.fit(part, s), nil },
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

// index makes a partition's static side. Route has swapped the ids in an item's ratings, so User is always the side's own.
func index(_ *whorl.Task, parcels iter.Seq[[2][]rating]) ([2]side, error) {
	sides := [2]side{{Slots: map[uint32]int32{}}, {Slots: map[uint32]int32{}}}
	places := [2]map[uint32]int32{{}, {}}
	for parcel := range parcels {
		for s, ratings := range parcel {
			for _, r := range ratings {
				own, i := &sides[s], number(places[s], r.User)
				if int(i) == len(own.IDs) {
					own.IDs, own.Ratings, own.Others = append(own.IDs, r.User), append(own.Ratings, nil), append(own.Others, nil)
				}
				own.Ratings[i], own.Others[i] = append(own.Ratings[i], r.Rating), append(own.Others[i], number(own.Slots, r.Item))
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

// fit gives each id of one side the factor that best fits those of the other side. It keeps only those from the
// mail that it needs. It returns the summed squares of the errors that remain, and their number.
func (f flags) fit(part *partition, s int) (misfit [2]float64) {
	own, solver := part.Static[s], fit.NewSolver(f.Rank, f.Lambda)
	others := make([]float64, len(own.Slots)*f.Rank)
	for _, in := range part.Inbox() {
		for i, id := range in.IDs {
			if slot, needed := own.Slots[id]; needed {
				copy(others[int(slot)*f.Rank:], in.Numbers[i*f.Rank:][:f.Rank])
			}
		}
	}
	f.publish(part, s, func(i int, x []float64) {
		misfit[0] += solver.Solve(x, others, own.Others[i], own.Ratings[i])
		misfit[1] += float64(len(own.Ratings[i]))
	})
	return misfit
}

// publish has fill make each factor of one side. It keeps them, and mails them to all partitions, which stores them once.
func (f flags) publish(part *partition, s int, fill func(i int, x []float64)) {
	ids := part.Static[s].IDs
	numbers := make([]float64, len(ids)*f.Rank)
	for i := range ids {
		fill(i, numbers[i*f.Rank:][:f.Rank])
	}
	part.Set(s, numbers)
	part.Broadcast(factors{ids, numbers})
}

// result is a line of the output.
type result struct {
	Side   string
	ID     uint32
	Factor []float64
}

func (f flags) results(_ *whorl.Task, part *partition, emit func(result)) error {
	for s, name := range sideNames {
		for i, id := range part.Static[s].IDs {
			emit(result{name, id, part.State()[s][i*f.Rank:][:f.Rank]})
		}
	}
	return nil
}
