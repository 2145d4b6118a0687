package whorl_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

// The keys come round only after the combiner has been bypassed, and it must then be used again.
func TestAggregateKeepsTheOrderOfValuesWhenKeysRepeatLate(t *testing.T) {
	const keys, rounds = 20_000, 4
	got := whorltest.Run(t, whorl.NewJob("late", func(p *whorl.Plan, _ whorl.NoFlags) error {
		numbers := whorl.Generate(p, "numbers", func(_ *whorl.Task, emit func(int)) error {
			for n := range keys * rounds {
				emit(n)
			}
			return nil
		})
		lists := whorl.Aggregate(p, "list", numbers, func(_ *whorl.Task, n int, emit func(int, []int)) error {
			emit(n%keys, []int{n / keys})
			return nil
		}, func(a, b []int) []int { return append(a, b...) }, whorl.HashPartition(), whorl.Reducers(2))
		whorl.Write(p, whorl.MapSplit(p, "check", lists, func(_ *whorl.Task, pairs iter.Seq[whorl.Pair[int, []int]], emit func(int)) error {
			right := 0
			for pair := range pairs {
				if slices.Equal(pair.Value, []int{0, 1, 2, 3}) {
					right++
				}
			}
			emit(right)
			return nil
		}))
		return nil
	}), whorltest.Case{Quick: true})
	var first, second int
	if _, err := fmt.Sscan(got.Output, &first, &second); err != nil || first+second != keys {
		t.Errorf("the partitions have %q right lists, of %d", got.Output, keys)
	}
}
