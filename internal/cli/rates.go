package cli

import (
	"fmt"

	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

type ratesCommand struct {
	SlotHour   *float64 `placeholder:"PRICE" help:"One slot for an hour, on workers without --cost."`
	BlobWrites *float64 `placeholder:"PRICE" help:"10,000 blob writes, copies or listings."`
	BlobReads  *float64 `placeholder:"PRICE" help:"10,000 other blob requests."`
	Table      *float64 `placeholder:"PRICE" help:"10,000 table requests."`
	Queue      *float64 `placeholder:"PRICE" help:"10,000 queue requests."`
	GibRead    *float64 `placeholder:"PRICE" help:"One GiB read from blobs."`
	GibWritten *float64 `placeholder:"PRICE" help:"One GiB written to blobs."`
}

func (*ratesCommand) Help() string {
	return "Cost reports, budgets and deadlines go by these prices. Those that it starts with are rough US dollar figures: " +
		"set your own, in any one currency.\n\n" + examples("whorl rates", "whorl rates --slot-hour 0.012 --blob-writes 0.065")
}

func (c *ratesCommand) Run(a *app) error {
	change := func(config *policy.Config) error {
		r := &config.Rates
		assign(&r.SlotHour, c.SlotHour)
		assign(&r.BlobWrites, c.BlobWrites)
		assign(&r.BlobReads, c.BlobReads)
		assign(&r.Table, c.Table)
		assign(&r.Queue, c.Queue)
		assign(&r.Read, c.GibRead)
		assign(&r.Written, c.GibWritten)
		return nil
	}
	if *c == (ratesCommand{}) {
		change = nil
	}
	_, config, err := a.configure(change)
	if err != nil {
		return err
	}
	r := config.Rates
	t := newTable("RATE", "PRICE", "PER")
	t.row("slot-hour", numberText(r.SlotHour), "slot and hour")
	t.row("blob-writes", numberText(r.BlobWrites), "10,000 requests")
	t.row("blob-reads", numberText(r.BlobReads), "10,000 requests")
	t.row("table", numberText(r.Table), "10,000 requests")
	t.row("queue", numberText(r.Queue), "10,000 requests")
	t.row("gib-read", numberText(r.Read), "GiB")
	t.row("gib-written", numberText(r.Written), "GiB")
	return a.show(map[string]any{"rates": r}, t)
}

// billText lays out a bill, beside the budget if there is one.
func billText(b ledger.Bill, budget float64) []string {
	total := moneyText(b.Total)
	if budget > 0 {
		total += " of a budget of " + numberText(budget)
	}
	return []string{
		total,
		fmt.Sprintf("%s for %.2f slot-seconds", moneyText(b.Compute), b.SlotSeconds),
		fmt.Sprintf("%s for %s, %s read and %s written",
			moneyText(b.Storage), count(int(b.Requests), "request"), bytesText(b.BytesRead), bytesText(b.BytesWritten)),
	}
}
