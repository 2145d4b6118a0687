package pagerank

import (
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/whorltest"
)

func TestNodesAreIntegersIfAllOfThemAre(t *testing.T) {
	for edges, want := range map[string]string{
		"1 5000000000\n5000000000 1\n": `{"node":1,"rank":0.5} {"node":5000000000,"rank":0.5}`,
		"1 007\n007 1\n":               `{"node":"1","rank":0.5} {"node":"007","rank":0.5}`,
	} {
		got := whorltest.Run(t, Job, whorltest.Case{Files: map[string]string{"edges": edges}, Format: "jsonl", Quick: true})
		if rows := strings.Join(strings.Fields(got.Output), " "); rows != want {
			t.Errorf("%q gave %s", edges, rows)
		}
	}
}
