// Package memory owns the in-memory storage driver, for tests and simulations.
// It enforces Azure's limits and injects latency, bandwidth, throttling and faults
// from a seed. It starts no goroutines, and works under testing/synctest.
package memory

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/whorl-mr/whorl/internal/storage"
)

// Kind is one of the three services.
type Kind string

// The kinds of call.
const (
	Blob  Kind = "blob"
	Table Kind = "table"
	Queue Kind = "queue"
)

// Call describes one call to a Hook.
type Call struct {
	N     int // how many calls this store made before
	Kind  Kind
	Op    string // the method: "Put", "Receive", ...
	Name  string // the blob or prefix, the queue, or "table/partition"
	Key   string // the row, a query's lower bound, the source of a copy, or a message's body or id
	Write bool   // it may change the account
}

// Hook stands between a store and its account, with no lock held; do makes the
// call. To fail a call, return ErrInjected in place of do or after it. To pause
// a process, block. To kill one, cancel its context and fail all its calls.
type Hook func(ctx context.Context, call Call, do func() error) error

// ErrInjected is the ErrTransient of an injected fault.
var ErrInjected = fmt.Errorf("injected fault: %w", storage.ErrTransient)

var errThrottled = fmt.Errorf("throttled: %w", storage.ErrTransient)

// Account is the state that its stores share.
type Account struct {
	// Clock times the calls. A simulation should use it for its own waits too.
	Clock

	mu        sync.Mutex
	opt       Options
	rand      *rand.Rand
	serial    uint64
	downUntil time.Time
	// stats holds the counts of what was served, and not of what is stored.
	stats           Stats
	limiters        map[scope]*rate.Limiter
	ingress, egress link
	late            []lateWrite // by when they are due
	blobs           sorted[blob]
	tables          map[storage.Partition]*sorted[storage.Row]
	queues          map[string][]*message
	watchers        []chan notification
}

// New returns an empty account.
func New(opt Options) *Account {
	return &Account{
		opt:      opt,
		rand:     rand.New(rand.NewPCG(opt.Seed, 0)),
		limiters: map[scope]*rate.Limiter{},
		ingress:  link{bytesPerSecond: opt.Bandwidth.Ingress},
		egress:   link{bytesPerSecond: opt.Bandwidth.Egress},
		tables:   map[storage.Partition]*sorted[storage.Row]{},
		queues:   map[string][]*message{},
	}
}

// Store returns one machine's view of the account, with the first hook
// outermost. Like any driver it makes one try per call: see storage.Reliable.
func (a *Account) Store(hooks ...Hook) *storage.Store {
	machine := link{bytesPerSecond: a.opt.Bandwidth.Machine}
	c := &client{Account: a, hooks: hooks, up: route{machine, &a.ingress}, down: route{machine, &a.egress}}
	return c.store()
}

// Direct returns a view for a test's own use. Its calls take no time, meet no fault or limit, and are not counted.
func (a *Account) Direct() *storage.Store { return (&client{Account: a, direct: true}).store() }

func (c *client) store() *storage.Store {
	s := &storage.Store{
		Blobs: blobs{c}, Tables: tables{c}, Queues: queues{c},
		Local: c.opt.Local, Name: "memory", Close: func() error { return nil },
	}
	if c.opt.Watch {
		s.Watch = c.watch
	}
	return storage.Limited(s)
}

// SetFaults replaces the chances of faults.
func (a *Account) SetFaults(f Faults) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.opt.Faults = f
}

// Outage fails every call for d from now. Zero ends an outage.
func (a *Account) Outage(d time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.downUntil = time.Now().Add(d)
}

// Stats is what an account holds, and what it has served.
type Stats struct {
	Blobs, Rows, Messages int
	Bytes                 int64 // in all three
	// Of the calls, some were throttled, and some were slow: in the tail of the latency.
	Calls, Throttled, Slow int
	// Uploaded and Downloaded are the bytes that calls have moved, by their weight.
	Uploaded, Downloaded int64
	Injected             Injected
}

// Stats looks at the account without making a call.
func (a *Account) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.stats
	s.Blobs, s.Uploaded, s.Downloaded = len(a.blobs.keys), a.ingress.carried, a.egress.carried
	for _, b := range a.blobs.values {
		s.Bytes += int64(len(b.data))
	}
	for _, rows := range a.tables {
		s.Rows += len(rows.keys)
		for _, row := range rows.values {
			s.Bytes += int64(len(row.Value))
		}
	}
	for _, queue := range a.queues {
		s.Messages += len(queue)
		for _, m := range queue {
			s.Bytes += int64(len(m.Body))
		}
	}
	return s
}

// Injected counts the faults so far. Unlike Stats, it takes no time to speak of.
func (a *Account) Injected() Injected {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stats.Injected
}

func (a *Account) unique() string {
	a.serial++
	return strconv.FormatUint(a.serial, 10)
}
