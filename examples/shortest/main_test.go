package main

import (
	"os"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

func TestShortestAgreesWithNumPy(t *testing.T) {
	want, err := os.ReadFile("testdata/distances.tsv")
	if err != nil {
		t.Fatal(err)
	}
	got := whorltest.Run(t, whorl.NewJob("shortest", plan), whorltest.Case{
		Inputs: []string{"testdata/roads.csv"}, Args: []string{"--from", "n0", "--weights", "km"}, Reducers: 3,
	})
	if got.Output != string(want) {
		t.Errorf("got\n%swant\n%s", got.Output, want)
	}
}
