package main

import (
	"os"
	"strings"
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

func TestUnknownStartIsAnError(t *testing.T) {
	_, err := whorltest.Try(t, whorl.NewJob("shortest", plan), whorltest.Case{
		Inputs: []string{"testdata/roads.csv"}, Args: []string{"--from", "nowhere"},
	})
	if err == nil || !strings.Contains(err.Error(), `cannot start at "nowhere"`) {
		t.Errorf("got the error %v, want one that names the node", err)
	}
}

func TestStartWithoutRoadsReachesItself(t *testing.T) {
	const graph = "%%MatrixMarket matrix coordinate pattern general\n3 3 1\n1 2\n" // 2 is a dead end, and 3 has no edge
	for _, from := range []string{"2", "3"} {
		got := whorltest.Run(t, whorl.NewJob("shortest", plan), whorltest.Case{
			Files: map[string]string{"roads.mtx": graph}, Args: []string{"--from", from}, Quick: true,
		})
		if want := from + "\t0\n"; got.Output != want {
			t.Errorf("from %s: got %q, want %q", from, got.Output, want)
		}
	}
}
