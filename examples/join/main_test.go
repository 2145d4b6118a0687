package main

import (
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

func TestSpending(t *testing.T) {
	got := whorltest.Run(t, whorl.NewJob("spending", plan), whorltest.Case{
		Files: map[string]string{
			"c.csv": "id,name\n1,North Mill\n2,\"Salt & Co, Ltd\"\n",
			"o.csv": "customer,cents\n1,250\n9,10\n1,100\n",
		},
		Inputs: []string{"customers=c.csv", "orders=o.csv"},
	})
	want := `{"name":"North Mill","orders":2,"cents":350}
{"name":"Salt & Co, Ltd","orders":0,"cents":0}
`
	if got.Output != want || got.Counters["orders of no customer"] != 1 {
		t.Errorf("got %q and %v", got.Output, got.Counters)
	}
}
