// Etl cleans a table of orders: it keeps each order's latest version, and adds the customer's country and the
// order's clicks and refunds. It writes those as Parquet by day, with daily totals and each country's best customers.
// Try: go run ./examples/etl orders=data/orders customers=data/customers.csv events=data/events.jsonl -o out
package main

import (
	"cmp"

	"github.com/whorl-mr/whorl"
)

// Integers count the units of their tags, such as cents or days, so sums are exact.
type (
	order struct {
		OrderID, Version int64
		CustomerID       *int64
		Ts               int64  `parquet:",timestamp(microsecond:local)"`
		Day              int32  `parquet:",date"`
		Amount           *int64 `parquet:",decimal(2:12)"`
		Discount         int64  `parquet:",decimal(2:4)"`
	}
	event struct {
		OrderID int64
		Type    string
	}
	customer struct {
		CustomerID int64
		Country    string
	}
	activity struct{ Clicks, Refunds int32 }
	sale     struct {
		OrderID int64
		customer
		Ts  int64  `parquet:",timestamp(microsecond:local)"`
		Net *int64 `parquet:",decimal(4:18)"`
		activity
		Day int32 `parquet:",date"`
	}
	countryDay struct {
		Country string
		Day     int32 `parquet:",date"`
	}
	totals struct {
		Orders int64
		Net    int64 `parquet:",decimal(4:18)"`
		activity
	}
	money struct {
		Net int64 `parquet:",decimal(4:18)"`
	}
	counted  = whorl.Pair[int64, activity]
	placed   = whorl.Joined[order, customer]
	spending = whorl.Pair[customer, money]
)

func main() { whorl.Main(whorl.NewJob("etl", plan)) }

func plan(p *whorl.Plan, _ whorl.NoFlags) error {
	counts := whorl.Aggregate(p, "count", whorl.JSONLines[event](p, whorl.From("events")), countEvent, activity.add)
	latest := whorl.TopPerKey(p, "latest", whorl.Parquet[order](p, whorl.From("orders")), 1,
		func(o order) int64 { return o.OrderID }, func(a, b order) int { return cmp.Compare(b.Version, a.Version) })
	known := whorl.InnerJoin(p, "customer", latest, whorl.CSV[customer](p, whorl.From("customers")), // no customer has the id -1
		func(o order) int64 { return valueOr(o.CustomerID, -1) }, func(c customer) int64 { return c.CustomerID }, whorl.SmallRight())
	sales := whorl.Map(p, "sales", whorl.LeftJoin(p, "activity", known, counts,
		func(o placed) int64 { return o.Left.OrderID }, func(c counted) int64 { return c.Key }, whorl.SmallRight()), toSale)
	whorl.Write(p, sales, whorl.Into("orders"), whorl.Format("parquet"), whorl.FolderPer("day"),
		whorl.ColumnNames("order_id", "customer_id", "country", "ts", "net", "clicks", "refunds", "day"))

	daily := whorl.Aggregate(p, "daily", sales, func(_ *whorl.Task, s sale, emit func(countryDay, totals)) error {
		emit(countryDay{s.Country, s.Day}, totals{1, valueOr(s.Net, 0), s.activity})
		return nil
	}, func(a, b totals) totals { return totals{a.Orders + b.Orders, a.Net + b.Net, a.add(b.activity)} })
	whorl.Write(p, daily, whorl.Into("daily"), whorl.Format("csv"), whorl.ColumnNames("country", "day", "orders", "net", "clicks", "refunds"))

	spent := whorl.Aggregate(p, "spent", sales, func(_ *whorl.Task, s sale, emit func(customer, money)) error {
		emit(s.customer, money{valueOr(s.Net, 0)})
		return nil
	}, func(a, b money) money { return money{a.Net + b.Net} })
	top := whorl.TopPerKey(p, "top", spent, 10,
		func(s spending) string { return s.Key.Country }, func(a, b spending) int { return cmp.Compare(b.Value.Net, a.Value.Net) })
	whorl.Write(p, top, whorl.Into("top"), whorl.Format("csv"), whorl.ColumnNames("customer_id", "country", "net"))
	return nil
}

func countEvent(_ *whorl.Task, e event, emit func(int64, activity)) error {
	switch e.Type {
	case "click":
		emit(e.OrderID, activity{Clicks: 1})
	case "refund":
		emit(e.OrderID, activity{Refunds: 1})
	}
	return nil
}

func (a activity) add(b activity) activity {
	return activity{a.Clicks + b.Clicks, a.Refunds + b.Refunds}
}

func toSale(_ *whorl.Task, j whorl.Joined[placed, *counted], emit func(sale)) error {
	o := j.Left.Left
	s := sale{OrderID: o.OrderID, customer: j.Left.Right, Ts: o.Ts, activity: valueOr(j.Right, counted{}).Value, Day: o.Day}
	if o.Amount != nil {
		s.Net = new(*o.Amount * (100 - o.Discount))
	}
	emit(s)
	return nil
}

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}
