// Etl cleans a table of orders: it keeps each order's latest version, and adds the customer's country and the
// order's clicks and refunds. It writes those as Parquet by day, with daily totals and each country's best customers.
// Try: go run ./examples/etl orders=data/orders customers=data/customers.csv events=data/events.jsonl -o out
package main

import (
	"cmp"

	"github.com/whorl-mr/whorl"
)

// Integers count the units of their tags, such as cents or days, so sums are exact.
type order struct {
	OrderID    int64
	CustomerID *int64
	Ts         int64  `parquet:",timestamp(microsecond:local)"`
	Day        int32  `parquet:",date"`
	Amount     *int64 `parquet:",decimal(2:12)"`
	Discount   int64  `parquet:",decimal(2:4)"`
	Version    int32
}

type event struct {
	OrderID int64
	Type    string
}

type customer struct {
	CustomerID int64
	Country    string
}

// facts is what some of an order's versions and events say. It has no pointers, which makes it quick to shuffle.
type facts struct {
	CustomerID, Ts, Net           int64
	Day, Version, Clicks, Refunds int32
	HasCustomer, HasNet           bool
}

func (a facts) merge(b facts) facts {
	if b.Version > a.Version {
		a, b = b, a
	}
	a.Clicks, a.Refunds = a.Clicks+b.Clicks, a.Refunds+b.Refunds
	return a
}

type (
	known = whorl.Pair[int64, facts]
	sale  = whorl.Joined[known, customer]
)

type cleanOrder struct {
	OrderID    int64  `parquet:"order_id"`
	CustomerID int64  `parquet:"customer_id"`
	Country    string `parquet:"country"`
	Ts         int64  `parquet:"ts,timestamp(microsecond:local)"`
	Net        *int64 `parquet:"net,decimal(4:18)"`
	Clicks     int32  `parquet:"clicks"`
	Refunds    int32  `parquet:"refunds"`
	Day        int32  `parquet:"day,date"`
}

type countryDay struct {
	Country string
	Day     int32 `parquet:",date"`
}

type totals struct {
	Orders          int64
	Net             int64 `parquet:",decimal(4:18)"`
	Clicks, Refunds int64
}

func (a totals) add(b totals) totals {
	return totals{a.Orders + b.Orders, a.Net + b.Net, a.Clicks + b.Clicks, a.Refunds + b.Refunds}
}

type spending struct {
	Net int64 `parquet:",decimal(4:18)"`
}

func main() { whorl.Main(whorl.NewJob("etl", plan)) }

func plan(p *whorl.Plan, _ whorl.NoFlags) error {
	all := whorl.Union(p,
		whorl.Map(p, "orders", whorl.Parquet[order](p, whorl.From("orders")), orderFacts),
		whorl.Map(p, "events", whorl.JSONLines[event](p, whorl.From("events")), eventFacts))
	latest := whorl.Aggregate(p, "latest", all, func(_ *whorl.Task, k known, emit func(int64, facts)) error {
		emit(k.Key, k.Value)
		return nil
	}, facts.merge)
	sales := whorl.InnerJoin(p, "sales", whorl.Map(p, "with-customer", latest, withCustomer), whorl.CSV[customer](p, whorl.From("customers")),
		func(k known) int64 { return k.Value.CustomerID }, func(c customer) int64 { return c.CustomerID }, whorl.SmallRight())
	whorl.Write(p, whorl.Map(p, "clean", sales, clean), whorl.Into("orders"), whorl.Format("parquet"), whorl.FolderPer("day"))

	daily := whorl.Aggregate(p, "daily", sales, func(_ *whorl.Task, s sale, emit func(countryDay, totals)) error {
		f := s.Left.Value
		emit(countryDay{s.Right.Country, f.Day}, totals{1, f.Net, int64(f.Clicks), int64(f.Refunds)})
		return nil
	}, totals.add)
	whorl.Write(p, daily, whorl.Into("daily"), whorl.Format("csv"), whorl.ColumnNames("country", "day", "orders", "net", "clicks", "refunds"))

	spent := whorl.Aggregate(p, "spent", sales, func(_ *whorl.Task, s sale, emit func(customer, spending)) error {
		emit(s.Right, spending{s.Left.Value.Net})
		return nil
	}, func(a, b spending) spending { return spending{a.Net + b.Net} })
	top := whorl.TopPerKey(p, "top", spent, 10, func(s whorl.Pair[customer, spending]) string { return s.Key.Country },
		func(a, b whorl.Pair[customer, spending]) int { return cmp.Compare(b.Value.Net, a.Value.Net) })
	whorl.Write(p, top, whorl.Into("top"), whorl.Format("csv"), whorl.ColumnNames("customer_id", "country", "net"))
	return nil
}

func orderFacts(_ *whorl.Task, o order, emit func(known)) error {
	f := facts{Ts: o.Ts, Day: o.Day, Version: o.Version, HasCustomer: o.CustomerID != nil, HasNet: o.Amount != nil}
	if f.HasCustomer {
		f.CustomerID = *o.CustomerID
	}
	if f.HasNet {
		f.Net = *o.Amount * (100 - o.Discount)
	}
	emit(known{Key: o.OrderID, Value: f})
	return nil
}

func eventFacts(_ *whorl.Task, e event, emit func(known)) error {
	switch e.Type {
	case "click":
		emit(known{Key: e.OrderID, Value: facts{Version: -1, Clicks: 1}})
	case "refund":
		emit(known{Key: e.OrderID, Value: facts{Version: -1, Refunds: 1}})
	}
	return nil
}

func withCustomer(_ *whorl.Task, k known, emit func(known)) error {
	if k.Value.HasCustomer {
		emit(k)
	}
	return nil
}

func clean(_ *whorl.Task, s sale, emit func(cleanOrder)) error {
	f := s.Left.Value
	o := cleanOrder{s.Left.Key, f.CustomerID, s.Right.Country, f.Ts, nil, f.Clicks, f.Refunds, f.Day}
	if f.HasNet {
		o.Net = new(f.Net)
	}
	emit(o)
	return nil
}
