package whorl_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"log"
	"os"

	"github.com/whorl-mr/whorl"
)

type purchase struct {
	Customer, Item string
	Price          int
}

type member struct{ Name, City string }

// purchases stands in for a reader, such as whorl.CSV[purchase](p).
func purchases(p *whorl.Plan) whorl.Dataset[purchase] {
	return listed(p, purchase{"bo", "ink", 7}, purchase{"al", "pen", 3}, purchase{"cy", "pen", 4}, purchase{"al", "map", 9})
}

func members(p *whorl.Plan) whorl.Dataset[member] {
	return listed(p, member{"al", "Oslo"}, member{"bo", "Lima"})
}

func listed[T any](p *whorl.Plan, records ...T) whorl.Dataset[T] {
	return whorl.Generate(p, "list", func(_ *whorl.Task, emit func(T)) error {
		for _, record := range records {
			emit(record)
		}
		return nil
	})
}

func customerOf(p purchase) string  { return p.Customer }
func nameOf(m member) string        { return m.Name }
func dearerFirst(a, b purchase) int { return cmp.Compare(b.Price, a.Price) }

// show runs a plan in this process, and prints the outputs of those names, or else the main one.
func show(plan func(*whorl.Plan), outputs ...string) {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	folder, err := os.MkdirTemp("", "storage")
	check(err)
	defer func() { check(os.RemoveAll(folder)) }()
	ctx := context.Background()
	client, err := whorl.Connect(ctx, folder)
	check(err)
	defer client.Close()
	job := whorl.NewJob("example", func(p *whorl.Plan, _ whorl.NoFlags) error {
		plan(p)
		return nil
	})
	id, err := client.Run(ctx, job.Version("1"), whorl.Submission{}, whorl.WorkerOptions{})
	check(err)
	if outputs == nil {
		outputs = []string{""}
	}
	for _, name := range outputs {
		check(client.Output(ctx, id, name, os.Stdout))
	}
}

func ExampleInnerJoin() {
	show(func(p *whorl.Plan) {
		whorl.Write(p, whorl.InnerJoin(p, "join", purchases(p), members(p), customerOf, nameOf), whorl.Format("csv"))
	})
	// Output:
	// Customer,Item,Price,Name,City
	// al,pen,3,al,Oslo
	// al,map,9,al,Oslo
	// bo,ink,7,bo,Lima
}

func ExampleLeftJoin() {
	show(func(p *whorl.Plan) {
		whorl.Write(p, whorl.LeftJoin(p, "join", purchases(p), members(p), customerOf, nameOf), whorl.Format("csv"))
	})
	// Output:
	// Customer,Item,Price,Name,City
	// al,pen,3,al,Oslo
	// al,map,9,al,Oslo
	// bo,ink,7,bo,Lima
	// cy,pen,4,,
}

// With no shuffle, the purchases keep their order.
func ExampleSmallRight() {
	show(func(p *whorl.Plan) {
		whorl.Write(p, whorl.InnerJoin(p, "join", purchases(p), members(p), customerOf, nameOf, whorl.SmallRight()), whorl.Format("csv"))
	})
	// Output:
	// Customer,Item,Price,Name,City
	// bo,ink,7,bo,Lima
	// al,pen,3,al,Oslo
	// al,map,9,al,Oslo
}

func ExampleTop() {
	show(func(p *whorl.Plan) {
		whorl.Write(p, whorl.Top(p, "dearest", purchases(p), 2, dearerFirst), whorl.Format("jsonl"))
	})
	// Output:
	// {"Customer":"al","Item":"map","Price":9}
	// {"Customer":"bo","Item":"ink","Price":7}
}

func ExampleTopPerKey() {
	show(func(p *whorl.Plan) {
		whorl.Write(p, whorl.TopPerKey(p, "dearest", purchases(p), 1, customerOf, dearerFirst), whorl.Format("csv"))
	})
	// Output:
	// Customer,Item,Price
	// al,map,9
	// bo,ink,7
	// cy,pen,4
}

func ExampleDistinct() {
	show(func(p *whorl.Plan) {
		whorl.Write(p, whorl.Distinct(p, "items", listed(p, "pen", "ink", "pen", "map")))
	})
	// Output:
	// ink
	// map
	// pen
}

// With -o out, this writes out/sales/Item=pen/part-00000.csv and the like.
func ExampleFolderPer() {
	show(func(p *whorl.Plan) {
		whorl.Write(p, purchases(p), whorl.Into("sales"), whorl.Format("csv"), whorl.FolderPer("Item"))
	}, "sales/Item=pen")
	// Output:
	// Customer,Price
	// al,3
	// cy,4
}

func ExampleWriteSplit() {
	show(func(p *whorl.Plan) {
		whorl.WriteSplit(p, members(p), func(_ *whorl.Task, members iter.Seq[member], w io.Writer) error {
			for m := range members {
				if _, err := fmt.Fprintf(w, "[%s]\ncity = %q\n", m.Name, m.City); err != nil {
					return err
				}
			}
			return nil
		}, whorl.Extension(".toml"))
	})
	// Output:
	// [al]
	// city = "Oslo"
	// [bo]
	// city = "Lima"
}
