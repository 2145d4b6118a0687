package main

import (
	"cmp"
	"time"

	"github.com/whorl-mr/whorl"
)

// These are the queries q1 and q3 of peers/src/orders.py, as a user would write them.

// daysBefore skips the later partitions, as DuckDB does by their statistics.
func daysBefore(end time.Time) whorl.ReadOption {
	return whorl.WhereFolder("day", func(day string) bool { return day < end.Format(time.DateOnly) })
}

func q1(p *whorl.Plan, _ whorl.NoFlags) error {
	type item struct {
		TS            time.Time
		Amount        *float64
		Discount, Tax float64
		Quantity      int64
		Flag, Status  string
	}
	type group struct{ Flag, Status string }
	type totals struct {
		Quantity       int64
		Amount, Charge float64
		N              int64
	}
	end := time.Date(2026, 3, 29, 0, 0, 0, 0, time.UTC)
	sums := whorl.Aggregate(p, "sum", whorl.Parquet[item](p, daysBefore(end)),
		func(_ *whorl.Task, o item, emit func(group, totals)) error {
			if o.TS.Before(end) {
				var amount float64
				if o.Amount != nil {
					amount = *o.Amount
				}
				emit(group{o.Flag, o.Status}, totals{o.Quantity, amount, amount * (1 - o.Discount) * (1 + o.Tax), 1})
			}
			return nil
		},
		func(a, b totals) totals {
			return totals{a.Quantity + b.Quantity, a.Amount + b.Amount, a.Charge + b.Charge, a.N + b.N}
		})
	whorl.Write(p, sums, whorl.Format("csv"))
	return nil
}

func q3(p *whorl.Plan, _ whorl.NoFlags) error {
	type item struct {
		OrderID    int64
		CustomerID *int64
		TS         time.Time
		Amount     *float64
		Discount   float64
	}
	type customer struct {
		CustomerID int64
		Segment    string
	}
	type event struct {
		OrderID int64
		Type    string
	}
	type sale struct {
		OrderID, CustomerID int64
		Revenue             float64
	}
	end := time.Date(2026, 3, 15, 0, 0, 0, 0, time.UTC)
	sales := whorl.Map(p, "sales", whorl.Parquet[item](p, daysBefore(end)), func(_ *whorl.Task, o item, emit func(sale)) error {
		if o.TS.Before(end) && o.CustomerID != nil && o.Amount != nil {
			emit(sale{o.OrderID, *o.CustomerID, *o.Amount * (1 - o.Discount)})
		}
		return nil
	})
	builders := whorl.Map(p, "builders", whorl.CSV[customer](p, whorl.From("customers")), func(_ *whorl.Task, c customer, emit func(int64)) error {
		if c.Segment == "BUILDING" {
			emit(c.CustomerID)
		}
		return nil
	})
	clicks := whorl.Map(p, "clicks", whorl.JSONLines[event](p, whorl.From("events")), func(_ *whorl.Task, e event, emit func(int64)) error {
		if e.Type == "click" {
			emit(e.OrderID)
		}
		return nil
	})
	type bought = whorl.Joined[sale, int64]
	id := func(id int64) int64 { return id }
	toBuilders := whorl.InnerJoin(p, "to-builders", sales, builders, func(s sale) int64 { return s.CustomerID }, id, whorl.SmallRight())
	clicked := whorl.InnerJoin(p, "clicked", clicks, toBuilders, id, func(b bought) int64 { return b.Left.OrderID }, whorl.SmallRight())
	revenues := whorl.Aggregate(p, "revenue", clicked,
		func(_ *whorl.Task, j whorl.Joined[int64, bought], emit func(int64, float64)) error {
			emit(j.Left, j.Right.Left.Revenue)
			return nil
		},
		func(a, b float64) float64 { return a + b })
	top := whorl.Top(p, "top", revenues, 10, func(a, b whorl.Pair[int64, float64]) int { return cmp.Compare(b.Value, a.Value) })
	whorl.Write(p, top, whorl.Format("csv"), whorl.ColumnNames("order_id", "revenue"))
	return nil
}
