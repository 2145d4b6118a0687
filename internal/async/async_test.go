package async

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
)

func TestALoadThatEndsItsGoroutineIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var used []int
		err := InOrder(t.Context(), 4, 2, func(_ context.Context, i int) (int, error) {
			if i == 2 {
				runtime.Goexit()
			}
			return i, nil
		}, func(i int) bool {
			used = append(used, i)
			return true
		})
		if err == nil || !slices.Equal(used, []int{0, 1}) {
			t.Fatalf("used %v, with the error %v", used, err)
		}
	})
}
