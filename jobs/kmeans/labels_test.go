package kmeans

import (
	"testing"

	"github.com/whorl-mr/whorl/whorltest"
)

func TestResultsAsTables(t *testing.T) {
	const rows = "id,x,cluster\na,1,0\nb,oops,0\nc,9,0\n"
	for _, c := range []struct{ input, args, format, want string }{
		{rows, "-k 2 --columns x --init side --skip-bad-rows --labels", "", "0\n\"\"\n1\n"},
		{rows, "-k 2 --columns x --init side --skip-bad-rows --labels", "csv", "cluster\n0\n\"\"\n1\n"},
		{rows, "-k 2 --columns x --init side --skip-bad-rows --labels --keep id,cluster", "csv", "id,cluster,cluster_2\na,0,0\nb,0,\nc,0,1\n"},
		{rows, "-k 2 --columns x --init side --skip-bad-rows --labels --keep id", "jsonl",
			`{"id":"a","cluster":0}` + "\n" + `{"id":"b","cluster":null}` + "\n" + `{"id":"c","cluster":1}` + "\n"},
		{rows, "-k 2 --columns x --init side --skip-bad-rows", "csv", "x\n1.0\n9.0\n"},
		{"1,5\n1,5\n2,5\n", "-k 1,2 --labels", "csv", "cluster_1,cluster_2\n0,0\n0,0\n0,1\n"},
		{"1,5\n3,5\n", "-k 1", "jsonl", `{"x1":2.0,"x2":5.0}` + "\n"},
	} {
		side := ""
		if c.input == rows {
			side = "1\n9\n"
		}
		run := given(c.input, side, c.args)
		run.Format, run.Quick = c.format, true
		got := whorltest.Run(t, Job, run)
		if _, hidden := got.Files["_model.json"]; got.Output != c.want || hidden != (c.format != "") {
			t.Errorf("%s as %q: got %q, want %q; _model.json: %v", c.args, c.format, got.Output, c.want, hidden)
		}
	}
}
