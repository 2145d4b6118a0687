package main

import (
	"math"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

// The odds are 1:3 at x = -1 and 1:1 at x = 1, so the best fit is known.
func TestLogistic(t *testing.T) {
	files := map[string]string{"in.csv": "x,class\n-1,0\n-1,0\n-1,0\n-1,1\n1,0\n1,1\n"}
	got := whorltest.Run(t, whorl.NewJob("logistic", plan), whorltest.Case{Files: files, Args: []string{"--rate", "4"}})
	var weights []float64
	got.Decode(t, &weights)
	if want := math.Log(3) / 2; math.Abs(weights[0]-want) > 1e-4 || math.Abs(weights[1]+want) > 1e-4 || got.Iterations == 100 {
		t.Errorf("got %v after %d iterations, want %v and %v", weights, got.Iterations, want, -want)
	}
}
