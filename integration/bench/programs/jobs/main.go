// Command jobs holds the jobs that only the benchmarks need: a k-means that never
// stops early, a loop whose tasks sleep, two queries on orders, and a small job for each reader that no built-in job uses.
package main

import (
	"bytes"

	"github.com/whorl-mr/whorl"
)

func main() {
	whorl.Main(
		whorl.NewJob("lloyd", lloyd),
		whorl.NewJob("model", model),
		whorl.NewJob("q1", q1),
		whorl.NewJob("q3", q3),
		spending("csv", whorl.CSV[order]),
		spending("jsonl", whorl.JSONLines[order]),
		spending("parquet", whorl.Parquet[order]),
		whorl.NewJob("files", linesPerFile),
	)
}

type order struct {
	Customer string `parquet:"customer"`
	Cents    int64  `parquet:"cents"`
}

// spending adds up each customer's orders.
func spending(name string, read func(*whorl.Plan, ...whorl.ReadOption) whorl.Dataset[order]) *whorl.Job {
	return whorl.NewJob(name, func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.Aggregate(p, "sum", read(p), func(_ *whorl.Task, o order, emit func(string, int64)) error {
			emit(o.Customer, o.Cents)
			return nil
		}, func(a, b int64) int64 { return a + b }))
		return nil
	})
}

func linesPerFile(p *whorl.Plan, _ whorl.NoFlags) error {
	whorl.Write(p, whorl.Map(p, "count", whorl.Files(p), func(_ *whorl.Task, d whorl.Document, emit func(int)) error {
		emit(bytes.Count(d.Data, []byte("\n")))
		return nil
	}))
	return nil
}
