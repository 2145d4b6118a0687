package sort

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/whorltest"
)

func TestPartsAreEvenWhenOneLineIsHalfTheInput(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	lines := []string{"", "é", "a\tb"}
	for range 10000 {
		lines = append(lines, "5555", fmt.Sprintf("%04d", r.IntN(10000)))
	}
	text := strings.Join(lines, "\n")
	got := whorltest.Run(t, Job, whorltest.Case{Files: map[string]string{"in": text}, Reducers: 8})
	slices.Sort(lines)
	if got.Output != strings.Join(lines, "\n")+"\n" || len(got.Files) != 8 {
		t.Fatalf("wrong lines, in %d parts", len(got.Files))
	}
	for name, part := range got.Files {
		if share := 8 * float64(len(part)) / float64(len(text)); share < 0.8 || share > 1.2 {
			t.Errorf("%s holds %.2f of its share", name, share)
		}
	}
}

func TestEmptyInput(t *testing.T) {
	if got := whorltest.Run(t, Job, whorltest.Case{Files: map[string]string{"in": ""}}); got.Output != "" {
		t.Errorf("got %q", got.Output)
	}
}
