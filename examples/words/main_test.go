package main

import (
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

func TestWords(t *testing.T) {
	got := whorltest.Run(t, whorl.NewJob("words", plan), whorltest.Case{Files: map[string]string{"in": "to be or\nnot to be\n"}})
	if want := "be\t2\nnot\t1\nor\t1\nto\t2\n"; got.Output != want {
		t.Errorf("got %q, want %q", got.Output, want)
	}
}
