package main

import (
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

func TestComponents(t *testing.T) {
	job, c := whorl.NewJob("components", plan), whorltest.Case{Files: map[string]string{"in": "d c\nx y\nc b\nb a\nz z\n"}}
	got := whorltest.Run(t, job, c)
	if want := "a\ta\nb\ta\nc\ta\nd\ta\nx\tx\ny\tx\nz\tz\n"; got.Output != want || got.Iterations != 4 {
		t.Errorf("got %q after %d rounds, want %q after 4", got.Output, got.Iterations, want)
	}
	c.Args = []string{"--max-iter", "2"}
	if _, err := whorltest.Try(t, job, c); err == nil || !strings.Contains(err.Error(), "--max-iter") {
		t.Errorf("too few rounds gave %v", err)
	}
}
