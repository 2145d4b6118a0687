// Package memory owns the in-memory storage driver, for tests and simulations.
// It enforces Azure's limits and injects latency, throttling and faults from a
// seed. It starts no goroutines, and works under testing/synctest.
package memory

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/whorl-mr/whorl/internal/storage"
)

// Options describe an account. The zero value is instant and faultless.
type Options struct {
	Seed    uint64
	Local   bool // see storage.Store.Local
	Watch   bool // its stores have storage.Store.Watch
	Latency Latency
	Rates   Rates
	Faults  Faults
}

// Latency is the mean round trip of a call, which takes effect half way.
type Latency struct {
	Blob, Table, Queue time.Duration
	// Jitter spreads each trip evenly over this fraction of the mean, either way.
	Jitter float64
	// BytesPerSecond is the speed of one blob transfer. Zero is instant.
	BytesPerSecond float64
}

// Rates are the most operations a second, in bursts of up to a second's worth;
// past them a call gives ErrTransient. Zero is no limit. A query or a batch
// costs its partition one operation per row.
type Rates struct{ Partition, Queue, Account float64 }

// AzureRates are Azure's documented scalability targets.
var AzureRates = Rates{Partition: 2000, Queue: 2000, Account: 20000}

// Faults are chances from 0 to 1.
type Faults struct {
	Before    float64 // a call fails without effect
	After     float64 // a call takes effect and loses its reply; a Get breaks part way
	Lose      float64 // a sent message or a notification vanishes
	Duplicate float64 // a sent message is stored twice
	Redeliver float64 // a received message is not hidden
}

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
	mu        sync.Mutex
	opt       Options
	rand      *rand.Rand
	serial    uint64
	downUntil time.Time
	calls     int
	throttled int
	limiters  map[scope]*rate.Limiter
	blobs     sorted[blob]
	tables    map[storage.Partition]*sorted[storage.Row]
	queues    map[string][]*message
	watchers  []chan storage.Partition
}

// scope is what a rate limit applies to. The zero value is the account.
type scope struct {
	kind Kind
	name string
}

// New returns an empty account.
func New(opt Options) *Account {
	return &Account{
		opt:      opt,
		rand:     rand.New(rand.NewPCG(opt.Seed, 0)),
		limiters: map[scope]*rate.Limiter{},
		tables:   map[storage.Partition]*sorted[storage.Row]{},
		queues:   map[string][]*message{},
	}
}

// Store returns one process's view of the account, with the first hook
// outermost. Like any driver it makes one try per call: see storage.Reliable.
func (a *Account) Store(hooks ...Hook) *storage.Store {
	c := &client{Account: a, hooks: hooks}
	s := &storage.Store{
		Blobs: blobs{c}, Tables: tables{c}, Queues: queues{c},
		Local: a.opt.Local, Name: "memory", Close: func() error { return nil },
	}
	if a.opt.Watch {
		s.Watch = a.watch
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
	Calls, Throttled      int
}

// Stats looks at the account without making a call.
func (a *Account) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := Stats{Blobs: len(a.blobs.keys), Calls: a.calls, Throttled: a.throttled}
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

func (a *Account) chance(p float64) bool { return p > 0 && a.rand.Float64() < p }

func (a *Account) unique() string {
	a.serial++
	return strconv.FormatUint(a.serial, 10)
}

// limiter returns nil where there is no limit.
func (a *Account) limiter(s scope) *rate.Limiter {
	var limit float64
	switch s.kind {
	case Table:
		limit = a.opt.Rates.Partition
	case Queue:
		limit = a.opt.Rates.Queue
	case Blob:
	default:
		limit = a.opt.Rates.Account
	}
	if limit > 0 && a.limiters[s] == nil {
		a.limiters[s] = rate.NewLimiter(rate.Limit(limit), max(1, int(limit)))
	}
	return a.limiters[s]
}

type client struct {
	*Account
	hooks []Hook
	made  atomic.Int64
}

// load is what a call's effect amounted to.
type load struct {
	rows, bytes int
	breaks      func() // if set, a lost reply calls it in place of failing
}

// call runs effect under the account's lock, behind hooks, latency and faults.
// sent is the number of blob bytes that travel with the request.
func (c *client) call(ctx context.Context, call Call, sent int, effect func(*load) error) error {
	call.N = int(c.made.Add(1) - 1)
	do := func() error {
		half := c.trip(call.Kind) / 2
		if err := sleep(ctx, half+c.transfer(sent)); err != nil {
			return err
		}
		var l load
		err := c.apply(call, &l, effect)
		morePages := 2 * half * time.Duration(max(l.rows-1, 0)/pageRows)
		if err := sleep(ctx, half+morePages+c.transfer(l.bytes)); err != nil {
			return err
		}
		return err
	}
	for i := len(c.hooks) - 1; i >= 0; i-- {
		hook, next := c.hooks[i], do
		do = func() error { return hook(ctx, call, next) }
	}
	if err := do(); err != nil {
		return fmt.Errorf("%s %s %s: %w", call.Kind, call.Op, call.Name, err)
	}
	return nil
}

func (a *Account) apply(call Call, l *load, effect func(*load) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls++
	now := time.Now()
	if now.Before(a.downUntil) || a.chance(a.opt.Faults.Before) {
		return ErrInjected
	}
	account, own := a.limiter(scope{}), a.limiter(scope{call.Kind, call.Name})
	if (account != nil && account.TokensAt(now) < 1) || (own != nil && own.TokensAt(now) < 1) {
		a.throttled++
		return errThrottled
	}
	err := effect(l)
	charge(account, now, 1)
	charge(own, now, max(1, l.rows))
	if !a.chance(a.opt.Faults.After) {
		return err
	}
	if l.breaks == nil {
		return ErrInjected
	}
	l.breaks()
	return err
}

// charge takes n tokens, going into debt if need be.
func charge(l *rate.Limiter, now time.Time, n int) {
	for ; l != nil && n > 0; n -= l.Burst() {
		l.ReserveN(now, min(n, l.Burst()))
	}
}

func (a *Account) trip(kind Kind) time.Duration {
	mean := a.opt.Latency.Blob
	switch kind {
	case Table:
		mean = a.opt.Latency.Table
	case Queue:
		mean = a.opt.Latency.Queue
	case Blob:
	}
	if mean == 0 || a.opt.Latency.Jitter == 0 {
		return mean
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Duration(float64(mean) * (1 + a.opt.Latency.Jitter*(2*a.rand.Float64()-1)))
}

func (a *Account) transfer(bytes int) time.Duration {
	if a.opt.Latency.BytesPerSecond <= 0 {
		return 0
	}
	return time.Duration(float64(bytes) / a.opt.Latency.BytesPerSecond * float64(time.Second))
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// result is call for an effect with a value, which a lost reply withholds.
func result[T any](ctx context.Context, c *client, call Call, sent int, effect func(*load) (T, error)) (T, error) {
	var v, none T
	err := c.call(ctx, call, sent, func(l *load) (err error) {
		v, err = effect(l)
		return err
	})
	if err != nil {
		return none, err
	}
	return v, nil
}
