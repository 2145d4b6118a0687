package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

func TestALSAgreesWithNumPy(t *testing.T) {
	answer, err := os.ReadFile("testdata/factors.csv")
	if err != nil {
		t.Fatal(err)
	}
	out := whorltest.Run(t, whorl.NewJob("als", plan), whorltest.Case{
		Inputs: []string{"testdata/ratings.csv"}, Args: []string{"--rank", "3", "--max-iter", "4"},
	}).Output
	got := map[string][]float64{}
	for line := range strings.Lines(out) {
		var r result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		got[fmt.Sprint(r.Side, " ", r.ID)] = r.Factor
	}
	if want := strings.Count(string(answer), "\n"); len(got) != want {
		t.Errorf("got %d factors, want %d", len(got), want)
	}
	for line := range strings.Lines(string(answer)) {
		name, numbers, _ := strings.Cut(line, ",")
		var want []float64
		if err := json.Unmarshal([]byte("["+numbers+"]"), &want); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(got[name], want, func(x, y float64) bool { return math.Abs(x-y) < 1e-10 }) {
			t.Errorf("%s has %v, want %v", name, got[name], want)
		}
	}
}

// The users' factors alone are larger than the worker's memory, so partitions wait on its disk.
// Users with the same ratings must get the same factor, whatever their partition.
func TestFactorsAboveTheBudget(t *testing.T) {
	const memory, rank, kinds = 16 << 20, 32, 7
	const count = memory/(8*rank) + 1000
	ratings := []byte("user,item,rating\n")
	for user := range count {
		ratings = fmt.Appendf(ratings, "%d,%d,%d\n", user, user%kinds, 1+user%kinds)
	}
	client, err := whorl.Connect(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	id, err := client.Run(t.Context(), whorl.NewJob("als", plan), whorl.Submission{
		Inputs: []string{"-"}, Stdin: bytes.NewReader(ratings), Flags: flags{Rank: rank, Lambda: 0.1, MaxIter: 1, Partitions: 8},
	}, whorl.WorkerOptions{Memory: memory, Scratch: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := client.Output(t.Context(), id, "", &out); err != nil {
		t.Fatal(err)
	}
	lines, factors := 0, map[string]bool{}
	for line := range strings.Lines(out.String()) {
		_, factor, _ := strings.Cut(line, "[")
		factors[factor] = true
		lines++
	}
	if lines != count+kinds || len(factors) != 2*kinds {
		t.Errorf("got %d factors of %d kinds, want %d of %d", lines, len(factors), count+kinds, 2*kinds)
	}
}

func TestARatingMustBeANumber(t *testing.T) {
	_, err := whorltest.Try(t, whorl.NewJob("als", plan), whorltest.Case{Files: map[string]string{"in.csv": "user,item,rating\n1,2,3\n1,3,NaN\n"}})
	if err == nil || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("got %v, want an error about line 3", err)
	}
}
