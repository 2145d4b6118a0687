package mds

import (
	"regexp"
	"testing"

	"github.com/whorl-mr/whorl/whorltest"
)

func TestATableHasThePointsNames(t *testing.T) {
	coordinate := regexp.MustCompile(`"x(\d)":[-+.e\d]+`)
	for matrix, want := range map[string]string{
		"0,1\n1,0\n":                 `{1,2}{1,2}`,
		"p,q\n0,1\n1,0\n":            `{"id":"p",1,2}{"id":"q",1,2}`,
		"p,0,1\nq,1,0\n":             `{"id":"p",1,2}{"id":"q",1,2}`,
		",V1,V2\np,0,1\nq,1,0\n":     `{"id":"p",1,2}{"id":"q",1,2}`,
		"name,a,b\n17,0,1\n40,1,0\n": `{"id":17,1,2}{"id":40,1,2}`,
	} {
		got := whorltest.Run(t, Job, whorltest.Case{Files: map[string]string{"d.csv": matrix}, Format: "jsonl", Quick: true})
		if shape := regexp.MustCompile("\n").ReplaceAllString(coordinate.ReplaceAllString(got.Output, "$1"), ""); shape != want {
			t.Errorf("%q gave %s", matrix, got.Output)
		}
	}
}
