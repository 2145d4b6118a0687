package main

import (
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// orders returns the folder of the tables that orders.py makes, which have one size.
func (l *lab) orders() string {
	return l.input("orders", "tables", func(dir string) error { return l.do(l.script("orders.py", "gen", filepath.Join(dir, "tables"))...) })
}

// queries returns the rows that compare plain jobs on those tables with DuckDB's queries.
func (l *lab) queries() (trials []trial) {
	data := l.orders()
	for _, q := range []struct {
		name, work string
		inputs     []string
	}{
		{"q1", "Sums by group over 5M orders in Parquet", nil},
		{"q3", "A join of Parquet, CSV and JSON Lines, and its top ten", []string{
			"customers=" + filepath.Join(data, "customers.csv"), "events=" + filepath.Join(data, "events.jsonl"),
		}},
	} {
		local := embedded("Whorl", append([]string{l.benchJobs(), q.name, filepath.Join(data, "orders")}, q.inputs...))
		local.args = []string{l.benchJobs(), data} // what the lab must make, and the input that DuckDB names too
		trials = append(trials, trial{name: q.work, judge: tableCells, rows: []row{
			versus("orders/"+q.name, q.work, wholeCommand, 1, local, l.duckDBQuery(q.name, data)),
		}})
	}
	return trials
}

func (l *lab) duckDBQuery(query, data string) *entrant {
	args := l.script("orders.py", query, data)
	return &entrant{name: "DuckDB", args: args, run: func(s *site, out string) (sample, error) {
		version, err := s.output(args[0], "-c", "import duckdb; print('DuckDB', duckdb.__version__)")
		if err != nil {
			return sample{}, err
		}
		r, err := timed(exec.CommandContext(s.ctx, args[0], append(args[1:len(args):len(args)], out)...))
		if err != nil {
			return sample{}, err
		}
		r.versions = strings.TrimSpace(version)
		if query == "etl" { // it writes three tables, which sumUpETL finds
			return r.sample, nil
		}
		return r.sample, os.Rename(filepath.Join(out, query+".csv"), filepath.Join(out, "part-00000.csv"))
	}}
}

// tableCells judges a result in CSV by its cells. DuckDB adds decimals exactly, and the jobs add floats.
func tableCells(_, out string) (answer, error) {
	var text strings.Builder
	if err := copyParts(&text, out); err != nil {
		return answer{}, err
	}
	rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	a := answer{tolerance: 1e-9}
	for _, row := range rows {
		if strings.Join(row, ",") == strings.Join(rows[0], ",") { // each part has the header
			continue
		}
		for _, cell := range row {
			if x, err := strconv.ParseFloat(cell, 64); err == nil {
				a.numbers = append(a.numbers, x)
			} else {
				a.text += cell + " "
			}
		}
	}
	return a, err
}
