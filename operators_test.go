package whorl_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

// item is a record whose Serial tells it from all others.
type item struct{ Key, Score, Serial int }

func itemKey(i item) int    { return i.Key }
func byScore(a, b item) int { return cmp.Compare(a.Score, b.Score) }

func randomItems(r *rand.Rand, n, keys int) (items []item) {
	for i := range n {
		items = append(items, item{r.IntN(keys) - 2, r.IntN(5), i})
	}
	return items
}

// inSplits returns the records as a dataset of three splits.
func inSplits[T any](p *whorl.Plan, records []T) whorl.Dataset[T] {
	return whorl.FromSplits(p, "records", whorl.Range(func(*whorl.Task) int { return 3 }), func(_ *whorl.Task, i int, emit func(T)) error {
		for _, record := range records[i*len(records)/3 : (i+1)*len(records)/3] {
			emit(record)
		}
		return nil
	})
}

// checkRecords compares the records of a dataset with want, as fmt prints them.
func checkRecords[T any](t *testing.T, quick bool, want []T, plan func(*whorl.Plan) whorl.Dataset[T]) {
	t.Helper()
	got := whorltest.Run(t, whorl.NewJob("check", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.WriteWith(p, plan(p), func(buf []byte, record T) []byte { return fmt.Appendln(buf, record) })
		return nil
	}), whorltest.Case{Quick: quick})
	var text strings.Builder
	for _, record := range want {
		fmt.Fprintln(&text, record)
	}
	if got.Output != text.String() {
		t.Errorf("got\n%.500s\nwant\n%.500s", got.Output, &text)
	}
}

func (i *item) String() string { return fmt.Sprint(*i) }

func TestJoinsMatchNestedLoops(t *testing.T) {
	for seed := range uint64(4) {
		r := rand.New(rand.NewPCG(seed, 0))
		left, right := randomItems(r, 30, 12), randomItems(r, 6*int(seed), 15)
		for _, small := range []bool{false, true} {
			var options []whorl.ShuffleOption
			ordered := slices.Clone(left)
			if small {
				options = append(options, whorl.SmallRight())
			} else {
				slices.SortStableFunc(ordered, func(a, b item) int { return a.Key - b.Key })
			}
			var inner []whorl.Joined[item, item]
			var outer []whorl.Joined[item, *item]
			for _, l := range ordered {
				before := len(inner)
				for _, r := range right {
					if l.Key == r.Key {
						inner, outer = append(inner, whorl.Joined[item, item]{l, r}), append(outer, whorl.Joined[item, *item]{l, &r})
					}
				}
				if len(inner) == before {
					outer = append(outer, whorl.Joined[item, *item]{Left: l})
				}
			}
			checkRecords(t, seed != 3, inner, func(p *whorl.Plan) whorl.Dataset[whorl.Joined[item, item]] {
				return whorl.InnerJoin(p, "join", inSplits(p, left), inSplits(p, right), itemKey, itemKey, options...)
			})
			checkRecords(t, true, outer, func(p *whorl.Plan) whorl.Dataset[whorl.Joined[item, *item]] {
				return whorl.LeftJoin(p, "join", inSplits(p, left), inSplits(p, right), itemKey, itemKey, options...)
			})
		}
	}
}

func TestSmallJoinFindsKeysThatLieFarApart(t *testing.T) {
	same := func(n int) int { return n }
	checkRecords(t, true, []whorl.Joined[int, int]{{math.MinInt, math.MinInt}, {7, 7}, {7, 7}}, func(p *whorl.Plan) whorl.Dataset[whorl.Joined[int, int]] {
		return whorl.InnerJoin(p, "join", inSplits(p, []int{math.MinInt, 0, 7}), inSplits(p, []int{7, math.MaxInt, math.MinInt, 7}), same, same, whorl.SmallRight())
	})
}

func TestSmallJoinFindsKeysWithGapsBetweenThem(t *testing.T) {
	var left, right []int
	var want []whorl.Joined[int, int]
	for n := -200; n < 400; n++ {
		left = append(left, n)
		if n >= -130 && n < 260 && n%7 != 0 && n/64 != 1 {
			right, want = append(right, n), append(want, whorl.Joined[int, int]{n, n})
		}
	}
	same := func(n int) int { return n }
	checkRecords(t, true, want, func(p *whorl.Plan) whorl.Dataset[whorl.Joined[int, int]] {
		return whorl.InnerJoin(p, "join", inSplits(p, left), inSplits(p, right), same, same, whorl.SmallRight())
	})
}

func TestSmallJoinOfAShuffleKeepsItsOrder(t *testing.T) {
	var left []item
	var want []whorl.Joined[item, int]
	for key := range 500 {
		left = append(left, item{Key: key})
		if key%3 > 0 {
			want = append(want, whorl.Joined[item, int]{left[key], key % 3})
		}
	}
	checkRecords(t, true, want, func(p *whorl.Plan) whorl.Dataset[whorl.Joined[item, int]] {
		latest := whorl.TopPerKey(p, "latest", inSplits(p, left), 1, itemKey, byScore)
		return whorl.InnerJoin(p, "join", latest, inSplits(p, []int{1, 2}), func(i item) int { return i.Key % 3 }, func(n int) int { return n }, whorl.SmallRight())
	})
}

func TestSmallJoinComparesTimesByInstant(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	same := func(at time.Time) time.Time { return at }
	checkRecords(t, true, []bool{true}, func(p *whorl.Plan) whorl.Dataset[bool] {
		left, right := inSplits(p, []time.Time{noon}), inSplits(p, []time.Time{noon.In(time.FixedZone("", 3600))})
		return mapEach(p, whorl.LeftJoin(p, "join", left, right, same, same, whorl.SmallRight()),
			func(_ *whorl.Task, j whorl.Joined[time.Time, *time.Time]) bool { return j.Right != nil })
	})
}

func TestSmallJoinSeesEachRoundsRightSide(t *testing.T) {
	same := func(n int) int { return n }
	checkFlow(t, 3, `{"Left":0,"Right":0}|{"Left":1,"Right":1}`, func(p *whorl.Plan, numbers whorl.Dataset[int]) {
		p.Loop(2, func() {
			round := whorl.Generate(p, "round", func(t *whorl.Task, emit func(int)) error {
				emit(t.Round())
				return nil
			})
			whorl.Write(p, whorl.InnerJoin(p, "join", numbers, round, same, same, whorl.SmallRight()))
		})
	})
}

func TestTopMatchesAStableSort(t *testing.T) {
	// The larger cases fill the filter before the shuffle, with keys that repeat often and seldom.
	for seed, c := range []struct{ records, keys, n int }{{0, 1, 1}, {5, 3, 9}, {200, 7, 1}, {200, 7, 4}, {270_000, 1 << 30, 2}, {900_000, 60_000, 2}} {
		items := randomItems(rand.New(rand.NewPCG(uint64(seed), 0)), c.records, c.keys)
		if c.records > 500_000 { // each key comes in one run
			for i := range items {
				items[i].Key = i / 3
			}
		}
		sorted := slices.Clone(items)
		slices.SortFunc(sorted, func(a, b item) int { return cmp.Or(a.Key-b.Key, a.Score-b.Score, a.Serial-b.Serial) })
		var perKey []item
		for i, record := range sorted {
			if i < c.n || sorted[i-c.n].Key != record.Key {
				perKey = append(perKey, record)
			}
		}
		checkRecords(t, seed != 3, perKey, func(p *whorl.Plan) whorl.Dataset[item] {
			return whorl.TopPerKey(p, "top", inSplits(p, items), c.n, itemKey, byScore)
		})
		if c.records < 1000 {
			checkRecords(t, true, slices.SortedStableFunc(slices.Values(items), byScore)[:min(c.n, len(items))], func(p *whorl.Plan) whorl.Dataset[item] {
				return whorl.Top(p, "top", inSplits(p, items), c.n, byScore)
			})
		}
	}
}

func TestDistinct(t *testing.T) {
	checkRecords(t, false, []string{"", "a", "ab", "b"}, func(p *whorl.Plan) whorl.Dataset[string] {
		return whorl.Distinct(p, "distinct", inSplits(p, []string{"b", "ab", "", "b", "a", "", "ab"}))
	})
	checkRecords(t, true, []*item{nil, {}, {Key: 1}}, func(p *whorl.Plan) whorl.Dataset[*item] {
		return whorl.Distinct(p, "distinct", inSplits(p, []*item{{Key: 1}, nil, {}, {Key: 1}, nil, {}}))
	})
}

// wantDistinct compares the lines of CSV that Distinct leaves, under any schedule.
func wantDistinct[T any](t *testing.T, want string, records ...T) {
	t.Helper()
	wantCSV(t, want, func(p *whorl.Plan) whorl.Dataset[T] { return whorl.Distinct(p, "distinct", inSplits(p, records)) })
}

func wantCSV[T any](t *testing.T, want string, plan func(*whorl.Plan) whorl.Dataset[T]) {
	t.Helper()
	wantOutput(t, want)(whorltest.Try(t, whorl.NewJob("check", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, plan(p))
		return nil
	}), whorltest.Case{Format: "csv", Quick: true}))
}

// tokyoMidnight is on 28 February in UTC.
var tokyoMidnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.FixedZone("JST", 9*3600))

type dated[T any] struct {
	Day T `parquet:"day,date"`
}

func TestDistinctKeepsTheFirstOfEqualRecords(t *testing.T) {
	at, utc, minusZero := tokyoMidnight, tokyoMidnight.UTC(), math.Copysign(0, -1)
	otherNaN := math.Float64frombits(math.Float64bits(math.NaN()) + 1)
	checkRecords(t, false, []time.Time{at.Add(-1), at}, func(p *whorl.Plan) whorl.Dataset[time.Time] {
		return whorl.Distinct(p, "distinct", inSplits(p, []time.Time{at, utc, at.Add(-1), utc, utc, utc}))
	})
	wantDistinct(t, "value\n2026-02-28T15:00:00.000Z\n", &at, &utc)
	wantDistinct(t, "day\n2026-02-28\n2026-03-01\n", dated[time.Time]{at}, dated[time.Time]{utc}, dated[time.Time]{at})
	wantDistinct(t, "day\n2026-02-28\n2026-03-01\n", dated[*time.Time]{&at}, dated[*time.Time]{&utc}, dated[*time.Time]{&at})
	wantDistinct(t, "value\nNaN\n-1.0\n-0.0\n", minusZero, 0, math.NaN(), otherNaN, -1)
	type amount struct{ X *float64 }
	wantDistinct(t, "X\nNaN\n-0.0\n", amount{&minusZero}, amount{new(0.0)}, amount{new(math.NaN())}, amount{&otherNaN})
	wantDistinct(t, "value\n\"[-0.0]\"\n", []float64{minusZero}, []float64{0})
	type blob = whorl.Pair[int, []byte]
	wantDistinct(t, "key,value\n1,\n1,\"\"\n1,YWE=\n1,Yg==\n", blob{1, []byte("b")}, blob{1, []byte{}}, blob{1, nil}, blob{1, []byte("aa")}, blob{1, nil})
}

func TestADateSurvivesEachOperator(t *testing.T) {
	type day = dated[time.Time]
	days := func(p *whorl.Plan) whorl.Dataset[day] { return inSplits(p, []day{{tokyoMidnight}}) }
	when, same := func(d day) time.Time { return d.Day }, func(day, day) int { return 0 }
	for name, operator := range map[string]func(*whorl.Plan) whorl.Dataset[day]{
		"Sort":      func(p *whorl.Plan) whorl.Dataset[day] { return whorl.Sort(p, "x", days(p)) },
		"Top":       func(p *whorl.Plan) whorl.Dataset[day] { return whorl.Top(p, "x", days(p), 2, same) },
		"TopPerKey": func(p *whorl.Plan) whorl.Dataset[day] { return whorl.TopPerKey(p, "x", days(p), 1, when, same) },
	} {
		t.Run(name, func(t *testing.T) { wantCSV(t, "day\n2026-03-01\n", operator) })
	}
	for _, options := range [][]whorl.ShuffleOption{nil, {whorl.SmallRight()}} {
		wantCSV(t, "left,day\n2026-02-28T15:00:00.000Z,2026-03-01\n", func(p *whorl.Plan) whorl.Dataset[whorl.Joined[time.Time, day]] {
			return whorl.InnerJoin(p, "x", inSplits(p, []time.Time{tokyoMidnight.UTC()}), days(p), time.Time.UTC, when, options...)
		})
	}
	type key struct {
		Day   time.Time `parquet:"day,date"`
		Local time.Time `parquet:"local,timestamp(millisecond:local)"`
		User  string
	}
	wantCSV(t, "day,local,User,value\n2026-03-01,2026-03-01T00:00:00.000,ann,1\n", func(p *whorl.Plan) whorl.Dataset[whorl.Pair[key, int]] {
		return whorl.Aggregate(p, "x", days(p), func(_ *whorl.Task, d day, emit func(key, int)) error {
			emit(key{d.Day, d.Day, "ann"}, 1)
			return nil
		}, func(a, b int) int { return a + b })
	})
}

func TestSortTellsNilBytesFromEmptyOnes(t *testing.T) {
	type blob = whorl.Pair[int, []byte]
	wantCSV(t, "key,value\n1,\n2,\"\"\n", func(p *whorl.Plan) whorl.Dataset[blob] {
		return whorl.Sort(p, "x", inSplits(p, []blob{{2, []byte{}}, {1, nil}}))
	})
}

func TestOperatorsRefuseOptionsThatDoNotApply(t *testing.T) {
	same := func(n int) int { return n }
	for want, plan := range map[string]func(*whorl.Plan, whorl.Dataset[int]){
		"only to InnerJoin": func(p *whorl.Plan, in whorl.Dataset[int]) { whorl.Distinct(p, "x", in, whorl.SmallRight()) },
		"no shuffle": func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.InnerJoin(p, "x", in, in, same, same, whorl.SmallRight(), whorl.Reducers(2))
		},
		"at least 1": func(p *whorl.Plan, in whorl.Dataset[int]) { whorl.Top(p, "x", in, 0, cmp.Compare) },
	} {
		wantRefusal(t, want)(whorltest.Try(t, flowJob(plan), upTo(1)))
	}
}
