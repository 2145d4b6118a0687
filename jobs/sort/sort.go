// Package sort owns the built-in job that sorts lines.
package sort

import "github.com/whorl-mr/whorl"

// Job writes the input's lines in byte order, across its parts.
var Job = whorl.NewJob("sort", plan).Version("1").Help(
	"Sort lines by their bytes, however many there are.",
	"whorl sort names.txt\nwhorl sort az://data/events -o az://data/sorted --reducers 32")

func plan(p *whorl.Plan, f whorl.TextFlags) error {
	whorl.Write(p, whorl.Sort(p, "sort", whorl.Lines(p, f)))
	return nil
}
