package main

import (
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

// Both starting rows lie in the first group, so a centroid has to travel.
func TestKMeans(t *testing.T) {
	files := map[string]string{"in.csv": "x,y\n0,0\n2,0\n1,3\n10,10\n12,14\n"}
	got := whorltest.Run(t, whorl.NewJob("kmeans", plan), whorltest.Case{Files: files, Args: []string{"-k", "2"}})
	if want := "[[1,1],[11,12]]\n"; got.Output != want {
		t.Errorf("got %q, want %q", got.Output, want)
	}
}
