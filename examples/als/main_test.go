package main

import (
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
