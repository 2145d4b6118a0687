package whorl_test

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

type intPair = whorl.Pair[int, int]

func flowJob(plan func(p *whorl.Plan, numbers whorl.Dataset[int])) *whorl.Job {
	return whorl.NewJob("flow", func(p *whorl.Plan, _ whorl.NoFlags) error {
		plan(p, whorl.Map(p, "parse", whorl.Lines(p), func(t *whorl.Task, line string, emit func(int)) error {
			n, err := strconv.Atoi(line)
			t.Count("parsed", 1)
			emit(n)
			return err
		}))
		return nil
	})
}

func upTo(n int) whorltest.Case {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, i)
	}
	return whorltest.Case{Files: map[string]string{"in": text.String()}}
}

// checkFlow runs a plan over the numbers below n, which must each be parsed once.
func checkFlow(t *testing.T, n int, want string, plan func(*whorl.Plan, whorl.Dataset[int])) *whorltest.Result {
	t.Helper()
	got := whorltest.Run(t, flowJob(plan), upTo(n))
	if text := strings.ReplaceAll(strings.TrimSpace(got.Output), "\n", "|"); text != want {
		t.Errorf("got %q, want %q", text, want)
	}
	if got.Counters["parsed"] != int64(n) {
		t.Errorf("%d lines were parsed, want %d", got.Counters["parsed"], n)
	}
	return got
}

func mapEach[T, U any](p *whorl.Plan, in whorl.Dataset[T], f func(*whorl.Task, T) U) whorl.Dataset[U] {
	return whorl.Map(p, "each", in, func(t *whorl.Task, v T, emit func(U)) error {
		emit(f(t, v))
		return nil
	})
}

func byThirds(_ *whorl.Task, n int, emit func(int, int)) error {
	emit(n%3-1, n)
	return nil
}

func listValues(_ *whorl.Task, key int, values iter.Seq[int], emit func(string)) error {
	emit(fmt.Sprint(key, slices.Collect(values)))
	return nil
}

func listSplit[T any](t *whorl.Task, records iter.Seq[T], emit func(string)) error {
	emit(fmt.Sprint(t.Index(), slices.Collect(records)))
	return nil
}

func addUp(_ *whorl.Task, records iter.Seq[int]) (sum int, _ error) {
	for n := range records {
		sum += n
	}
	return sum, nil
}

func plus(a, b int) int { return a + b }

func TestMapReduceOptions(t *testing.T) {
	descending := whorl.SortValuesBy(func(v int) int { return -v })
	for want, options := range map[string][]whorl.ShuffleOption{
		"-1 [0 3 6 9]|0 [1 4 7]|1 [2 5 8]": {whorl.Reducers(2)},
		"-1 [9 6 3 0]|0 [7 4 1]|1 [8 5 2]": {descending, whorl.Reducers(4)},
		"1 [8 5 2]|0 [7 4 1]|-1 [9 6 3 0]": {descending, whorl.Reducers(3), whorl.PartitionBy(func(key, _ int) int { return 1 - key })},
		"-1 [0 -3 -6 -9]|0 [-1 -4 -7]|1 [-2 -5 -8]": {whorl.Combiner(func(_ *whorl.Task, _ int, values iter.Seq[int], emit func(int)) error {
			for v := range values {
				emit(-v)
			}
			return nil
		})},
		"0 [1 4 7]|1 [0 2 3 5 6 8 9]": {whorl.SortValuesBy(func(v int) int { return v }), whorl.RunCombiner(func(_ *whorl.Task, run iter.Seq2[int, int], emit func(int, int)) error {
			for k, v := range run {
				emit(k*k, v)
			}
			return nil
		})},
	} {
		checkFlow(t, 10, want, func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.Write(p, whorl.MapReduce(p, "group", in, byThirds, listValues, options...))
		})
	}
}

func TestReducerMayLeaveValuesUnread(t *testing.T) {
	checkFlow(t, 30, "0|2", func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.Write(p, whorl.MapReduce(p, "first", in, byThirds, func(_ *whorl.Task, key int, values iter.Seq[int], emit func(int)) error {
			if key != 0 {
				for v := range values {
					emit(v)
					break
				}
			}
			return nil
		}))
	})
}

func TestAggregateKeepsOrderAndCopiesValues(t *testing.T) {
	type key struct{ Odd bool }
	checkFlow(t, 20, "{\"Odd\":false}\t[0,2,4,6,8,10,12,14,16,18]|{\"Odd\":true}\t[1,3,5,7,9,11,13,15,17,19]", func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.Write(p, whorl.Aggregate(p, "gather", in, func(_ *whorl.Task, n int, emit func(key, []int)) error {
			value := []int{n}
			emit(key{n%2 == 1}, value)
			value[0] = -1
			return nil
		}, func(a, b []int) []int { return append(a, b...) }))
	})
}

func TestManyMapsAndReducers(t *testing.T) {
	c := upTo(3000)
	c.SplitSize, c.Reducers = 100, 40
	for _, options := range [][]whorl.ShuffleOption{nil, {whorl.HashPartition()}} {
		got := whorltest.Run(t, flowJob(func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.Write(p, whorl.Aggregate(p, "count", in, func(_ *whorl.Task, n int, emit func(int, int)) error {
				emit(n%1000, 1)
				return nil
			}, plus, options...))
		}), c)
		if len(got.Files) != 40 || strings.Count(got.Output, "\t3\n") != 1000 || strings.Count(got.Output, "\n") != 1000 {
			t.Errorf("%d parts with %d lines", len(got.Files), strings.Count(got.Output, "\n"))
		}
	}
}

func TestWholePartitions(t *testing.T) {
	pairs := func(p *whorl.Plan, in whorl.Dataset[int]) whorl.Dataset[intPair] {
		return mapEach(p, in, func(_ *whorl.Task, n int) intPair { return intPair{Key: 2 - n%2*2, Value: 9 - n} })
	}
	checkFlow(t, 6, "0 [8 6 4]|1 []|2 [9 7 5]", func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.Write(p, whorl.MapSplit(p, "list", whorl.Exchange(p, "send", pairs(p, in), func(*whorl.Task) int { return 3 }), listSplit))
	})
	checkFlow(t, 4, "0 [{0 8} {0 6} {2 9} {2 7}]", func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.Write(p, whorl.MapSplit(p, "list", whorl.Shuffle(p, "sort", pairs(p, in), whorl.DefaultReducers(1)), listSplit))
	})
}

func TestSortByIsStableAndFloatsSurvive(t *testing.T) {
	checkFlow(t, 8, "2|5|1|4|7|0|3|6|-0|1|2|3|4|5|6|7", func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.Write(p, whorl.SortBy(p, "by", in, func(n int) int { return -n % 3 }, whorl.Reducers(3)))
		whorl.Write(p, whorl.Sort(p, "floats", mapEach(p, in, func(_ *whorl.Task, n int) float64 { return -float64(n - 7) })))
	})
}

func TestSelfJoinRangesOverBothSidesOften(t *testing.T) {
	checkFlow(t, 3, "00|02|20|22|11", func(p *whorl.Plan, in whorl.Dataset[int]) {
		pairs := mapEach(p, in, func(_ *whorl.Task, n int) intPair { return intPair{Key: n % 2, Value: n} })
		whorl.Write(p, whorl.Join(p, "join", pairs, pairs, func(_ *whorl.Task, _ int, left, right iter.Seq[int], emit func(string)) error {
			for a := range left {
				for b := range right {
					emit(fmt.Sprintf("%d%d", a, b))
				}
			}
			return nil
		}))
	})
}

func TestLazinessCannotBeSeen(t *testing.T) {
	t.Run("a merge lies between", func(t *testing.T) {
		checkFlow(t, 3, "10|11|12", func(p *whorl.Plan, in whorl.Dataset[int]) {
			v := whorl.NewVar(p, "v", 10)
			shifted := mapEach(p, in, func(t *whorl.Task, n int) int { return n + v.Get(t) })
			whorl.Do(p, "set", func(*whorl.Task) (int, error) { return 50, nil }, func(m *whorl.Merge, n int) error { v.Set(m, n); return nil })
			whorl.Write(p, shifted)
		})
	})
	t.Run("read in a loop, cached and not", func(t *testing.T) {
		checkFlow(t, 10, "270", func(p *whorl.Plan, in whorl.Dataset[int]) {
			total := whorl.NewVar(p, "total", 0)
			merge := func(m *whorl.Merge, n int) error { total.Set(m, total.Get(m.Task)+n); return nil }
			sums := whorl.Parse(p, "sums", in, addUp)
			p.Loop(3, func() {
				whorl.FoldRecords(p, "streamed", in, addUp, plus, merge)
				whorl.Fold(p, "cached", sums, func(_ *whorl.Task, n int) (int, error) { return n, nil }, plus, merge)
			})
			whorl.Return(p, total)
		})
	})
	t.Run("declared in a loop", func(t *testing.T) {
		checkFlow(t, 2, "200|201", func(p *whorl.Plan, in whorl.Dataset[int]) {
			var last whorl.Dataset[int]
			p.Loop(3, func() { last = mapEach(p, in, func(t *whorl.Task, n int) int { return n + 100*t.Round() }) })
			whorl.Write(p, last)
		})
	})
	t.Run("never read", func(t *testing.T) { checkFlow(t, 5, "", func(*whorl.Plan, whorl.Dataset[int]) {}) })
	t.Run("cached splits in a union", func(t *testing.T) {
		checkFlow(t, 2, "0|1|70|71", func(p *whorl.Plan, in whorl.Dataset[int]) {
			made := whorl.FromSplits(p, "made", whorl.Range(func(*whorl.Task) int { return 2 }), func(_ *whorl.Task, n int, emit func(int)) error {
				emit(70 + n)
				return nil
			})
			whorl.Write(p, whorl.Union(p, in, made))
		})
	})
	t.Run("parsed, then made into records", func(t *testing.T) {
		checkFlow(t, 10, "45", func(p *whorl.Plan, in whorl.Dataset[int]) {
			sums := whorl.Parse(p, "sums", whorl.Sort(p, "sort", in, whorl.Reducers(1)), addUp)
			whorl.Write(p, whorl.FromSplits(p, "out", sums, func(_ *whorl.Task, n int, emit func(int)) error { emit(n); return nil }))
		})
	})
}

func TestIterateStopsWhenNothingIsActive(t *testing.T) {
	got := checkFlow(t, 6, "0|0|0|0|0|0", func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.Write(p, whorl.Iterate(p, "halve", in, 10, func(d whorl.Dataset[int]) whorl.Dataset[int] {
			return mapEach(p, d, func(_ *whorl.Task, n int) int { return n / 2 })
		}, func(n int) bool { return n > 0 }))
	})
	if got.Iterations != 3 {
		t.Errorf("%d rounds, want 3", got.Iterations)
	}
}

func TestSeveralOutputs(t *testing.T) {
	got := checkFlow(t, 2, `{"a":1}`, func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.WriteCSV(p, mapEach(p, in, func(_ *whorl.Task, n int) []string { return [][]string{{""}, {"a,b", "\"q\"\n", " x", "y"}}[n] }), whorl.Into("csv"))
		whorl.WriteWith(p, in, func(buf []byte, n int) []byte { return append(buf, byte('A'+n)) }, whorl.Into("raw"))
		for _, name := range []string{"a.txt", "b.txt"} {
			whorl.WriteFile(p, name, func(_ *whorl.Task, w io.Writer) error { _, err := io.WriteString(w, name); return err })
		}
		whorl.Return(p, whorl.NewVar(p, "v", map[string]int{"a": 1}))
	})
	want := map[string]string{"csv": "\"\"\n\"a,b\",\"\"\"q\"\"\n\",\" x\",y\n", "raw": "AB", "a.txt": "a.txt", "b.txt": "b.txt"}
	if !maps.Equal(got.Outputs, want) || string(got.JSON) != `{"a":1}` {
		t.Errorf("got %q and %s", got.Outputs, got.JSON)
	}
}

func TestReturnJSONGivesOneLine(t *testing.T) {
	checkFlow(t, 2, `{"a":[1,2]}`, func(p *whorl.Plan, in whorl.Dataset[int]) {
		whorl.Write(p, in, whorl.Into("numbers"))
		whorl.ReturnJSON(p, func(*whorl.Task) ([]byte, error) { return []byte("{\"a\": [1,\n2]}\n"), nil })
	})
}

func TestFaultsOfDataflowsAreNamed(t *testing.T) {
	type secret struct{ hidden int }
	grouped := func(options ...whorl.ShuffleOption) func(*whorl.Plan, whorl.Dataset[int]) {
		return func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.Write(p, whorl.MapReduce(p, "group", in, byThirds, listValues, options...))
		}
	}
	for want, plan := range map[string]func(*whorl.Plan, whorl.Dataset[int]){
		"PartitionBy does not take keys of int": grouped(whorl.PartitionBy(func(string, int) int { return 0 })),
		"partition -1 is not between 0 and 1":   grouped(whorl.PartitionBy(func(key, _ int) int { return key }), whorl.Reducers(2)),
		"cannot have 70000 reducers":            grouped(whorl.Reducers(70000)),
		"does not apply":                        func(p *whorl.Plan, in whorl.Dataset[int]) { whorl.Sort(p, "s", in, whorl.HashPartition()) },
		"cannot name an output":                 func(p *whorl.Plan, in whorl.Dataset[int]) { whorl.Write(p, in, whorl.Into("../up")) },
		"did not return valid JSON": func(p *whorl.Plan, _ whorl.Dataset[int]) {
			whorl.ReturnJSON(p, func(*whorl.Task) ([]byte, error) { return []byte(`{"a":`), nil })
		},
		"secret.hidden": func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.Write(p, mapEach(p, in, func(_ *whorl.Task, n int) secret { return secret{n} }))
		},
		"only once": func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.MapReduce(p, "twice", in, byThirds, func(t *whorl.Task, key int, values iter.Seq[int], emit func(string)) error {
				_, _ = addUp(t, values)
				return listValues(t, key, values, emit)
			})
		},
		"line 3: too large": func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.MapSplit(p, "check", in, func(_ *whorl.Task, records iter.Seq[int], _ func(int)) error {
				for n := range records {
					if n == 2 {
						return whorl.Permanent(errors.New("too large"))
					}
				}
				return nil
			})
		},
		"line 4": func(p *whorl.Plan, in whorl.Dataset[int]) {
			whorl.Write(p, whorl.MapSplit(p, "divide", in, func(_ *whorl.Task, records iter.Seq[int], emit func(int)) error {
				for n := range records {
					emit(1 / (n - 3))
				}
				return nil
			}))
		},
	} {
		if _, err := whorltest.Try(t, flowJob(plan), upTo(5)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v does not say %q", err, want)
		}
	}
}

func TestCombiningInSeveralBatchesKeepsEverything(t *testing.T) {
	const count = 3000
	many := func(_ *whorl.Task, _ int, emit func(string, string)) error {
		wide := strings.Repeat("x", 8000)
		for i := range count {
			emit(strconv.Itoa(i%2), wide[:1+i%2]+wide)
		}
		return nil
	}
	c := upTo(1)
	c.Quick = true
	got := whorltest.Run(t, flowJob(func(p *whorl.Plan, in whorl.Dataset[int]) {
		tally := func(t *whorl.Task, _ string, values iter.Seq[string], emit func(string)) error {
			t.Count("batches", 1)
			emit(strconv.Itoa(len(slices.Collect(values))))
			return nil
		}
		whorl.Write(p, whorl.MapReduce(p, "tally", in, many, func(_ *whorl.Task, _ string, values iter.Seq[string], emit func(int)) error {
			sum := 0
			for v := range values {
				n, _ := strconv.Atoi(v)
				sum += n
			}
			emit(sum)
			return nil
		}, whorl.Combiner(tally)))
		marks := whorl.Aggregate(p, "marks", in, many, func(a, b string) string { return strings.ReplaceAll(a+b, "x", "") + "." })
		whorl.Write(p, mapEach(p, marks, func(_ *whorl.Task, pair whorl.Pair[string, string]) int { return len(pair.Value) }))
	}), c)
	if want := "1500\n1500\n1499\n1499\n"; got.Output != want || got.Counters["batches"] != 4 {
		t.Errorf("got %q in %d batches, want %q in 4", got.Output, got.Counters["batches"], want)
	}
}
