package main

import (
	"path/filepath"
)

// etl compares examples/etl with DuckDB's query in time and in memory.
func (l *lab) etl() trial {
	const work = "ETL of 5M orders to partitioned Parquet"
	data, program := l.orders(), l.program("examples/etl")
	local := embedded("examples/etl", []string{
		program, "etl", "orders=" + filepath.Join(data, "orders"),
		"customers=" + filepath.Join(data, "customers.csv"), "events=" + filepath.Join(data, "events.jsonl"),
	})
	local.args = []string{program, data} // what the lab must make, and the input that DuckDB names too

	peer := l.duckDBQuery("etl", data)
	l.sumUpETL(local)
	l.sumUpETL(peer)
	return trial{name: work, rows: []row{
		versus("orders/etl", work, wholeCommand, 1.5, local, peer),
		versus("orders/etl-memory", work+": peak memory", peakMemory, 3, local, peer),
	}}
}

// sumUpETL makes an entrant give a checksum of all rows of its three tables as its answer.
func (l *lab) sumUpETL(e *entrant) {
	run := e.run
	e.run = func(s *site, out string) (sample, error) {
		got, err := run(s, out)
		if err != nil {
			return got, err
		}
		text, err := s.output(l.script("etl_answer.py", out)...)
		got.answer = &answer{text: text}
		return got, err
	}
}
