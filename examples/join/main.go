// Join adds up each customer's orders, from two CSV inputs with headers.
// Try: go run ./examples/join spending customers=customers.csv orders=orders.csv
package main

import (
	"iter"

	"github.com/whorl-mr/whorl"
)

type customer struct{ ID, Name string }

type order struct {
	Customer string
	Cents    int64
}

type spending struct {
	Name   string `json:"name"`
	Orders int    `json:"orders"`
	Cents  int64  `json:"cents"`
}

func main() { whorl.Main(whorl.NewJob("spending", plan)) }

func plan(p *whorl.Plan, _ whorl.NoFlags) error {
	names := whorl.Map(p, "names", whorl.CSV[customer](p, whorl.From("customers")),
		func(_ *whorl.Task, c customer, emit func(whorl.Pair[string, string])) error {
			emit(whorl.Pair[string, string]{Key: c.ID, Value: c.Name})
			return nil
		})
	amounts := whorl.Map(p, "amounts", whorl.CSV[order](p, whorl.From("orders")),
		func(_ *whorl.Task, o order, emit func(whorl.Pair[string, int64])) error {
			emit(whorl.Pair[string, int64]{Key: o.Customer, Value: o.Cents})
			return nil
		})
	whorl.Write(p, whorl.Join(p, "join", names, amounts, total))
	return nil
}

// total is called once for each ID in either input.
func total(t *whorl.Task, _ string, names iter.Seq[string], amounts iter.Seq[int64], emit func(spending)) error {
	var s spending
	for cents := range amounts {
		s.Orders++
		s.Cents += cents
	}
	known := false
	for s.Name = range names {
		known = true
		emit(s)
	}
	if !known {
		t.Count("orders of no customer", int64(s.Orders))
	}
	return nil
}
