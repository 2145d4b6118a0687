package memory

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A call in the tail takes between these times, and a late write lands within the longer.
	shortestTail = 500 * time.Millisecond
	longestTail  = 5 * time.Second
)

// client is one store's connection to the account.
type client struct {
	*Account
	hooks    []Hook
	made     atomic.Int64
	up, down route
	// direct calls take no time and meet no fault or limit.
	direct bool
}

// load is what a call's effect amounted to.
type load struct {
	rows   int
	bytes  int64  // those that travel with the reply
	breaks func() // if set, a lost reply calls it in place of failing
}

// lateWrite is a write that is still on its way, although its caller has seen it fail.
type lateWrite struct {
	due    time.Time
	effect func(*load) error
}

// call runs effect under the account's lock, behind hooks, latency and faults. sent is the number
// of bytes that travel with the request. A write's effect may run after call has returned.
func (c *client) call(ctx context.Context, call Call, sent int64, effect func(*load) error) error {
	call.N = int(c.made.Add(1) - 1)
	do := func() error {
		if c.direct {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.landLateWrites()
			return effect(&load{})
		}
		return c.roundTrip(ctx, call, sent, effect)
	}
	for _, hook := range slices.Backward(c.hooks) {
		next := do
		do = func() error { return hook(ctx, call, next) }
	}
	if err := do(); err != nil {
		return fmt.Errorf("%s %s %s: %w", call.Kind, call.Op, call.Name, err)
	}
	return nil
}

// result is call for an effect with a value, which a lost reply withholds.
func result[T any](ctx context.Context, c *client, call Call, sent int64, effect func(*load) (T, error)) (T, error) {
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

func (c *client) roundTrip(ctx context.Context, call Call, sent int64, effect func(*load) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	half := c.trip(call.Kind) / 2
	c.mu.Unlock()
	if err := c.transfer(ctx, &c.up, sent); err != nil {
		return err
	}
	arrives := time.Now().Add(half)
	if err := c.Sleep(ctx, half); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if call.Write && c.opt.Faults.Late > 0 {
			c.delay(lateWrite{arrives, effect})
		}
		return err
	}
	var l load
	outcome := c.apply(call, &l, effect)
	morePages := c.opt.Latency.Table * time.Duration(max(l.rows-1, 0)/pageRows)
	if err := c.Sleep(ctx, half+morePages); err != nil {
		return err
	}
	if err := c.transfer(ctx, &c.down, l.bytes); err != nil {
		return err
	}
	return outcome
}

// trip draws the time of one round trip. The caller holds the lock.
func (a *Account) trip(kind Kind) time.Duration {
	latency := a.opt.Latency
	mean := latency.Blob
	switch kind {
	case Table:
		mean = latency.Table
	case Queue:
		mean = latency.Queue
	case Blob:
	}
	if a.chance(latency.Tail, &a.stats.Slow) {
		return shortestTail + time.Duration(a.rand.Int64N(int64(longestTail-shortestTail)))
	}
	return time.Duration(float64(mean) * (1 + latency.Jitter*(2*a.rand.Float64()-1)))
}

// apply is the account's side of a call.
func (a *Account) apply(call Call, l *load, effect func(*load) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.landLateWrites()
	a.stats.Calls++
	now, faults, injected := time.Now(), a.opt.Faults, &a.stats.Injected
	switch {
	case now.Before(a.downUntil):
		injected.Outage++
		return ErrInjected
	case a.chance(faults.Before, &injected.Before):
		return ErrInjected
	case call.Write && a.chance(faults.Late, &injected.Late):
		// The cube favours short delays, so that writes also land among the retry's own requests.
		x := a.rand.Float64()
		a.delay(lateWrite{now.Add(time.Duration(x * x * x * float64(longestTail))), effect})
		return ErrInjected
	}
	account, own := a.limiter(scope{}), a.limiter(scope{call.Kind, call.Name})
	if (account != nil && account.TokensAt(now) < 1) || (own != nil && own.TokensAt(now) < 1) {
		a.stats.Throttled++
		return errThrottled
	}
	err := effect(l)
	charge(account, now, 1)
	charge(own, now, max(1, l.rows))
	if !a.chance(faults.After, &injected.After) {
		return err
	}
	if l.breaks == nil {
		return ErrInjected
	}
	l.breaks()
	return err
}

// chance reports whether something of probability p happens, and counts it if so.
func (a *Account) chance(p float64, count *int) bool {
	happens := p > 0 && a.rand.Float64() < p
	if happens {
		*count++
	}
	return happens
}

func (a *Account) delay(write lateWrite) {
	a.late = append(a.late, write)
	slices.SortStableFunc(a.late, func(x, y lateWrite) int { return x.due.Compare(y.due) })
}

// landLateWrites runs before each call, which spares the account a goroutine of its own.
func (a *Account) landLateWrites() {
	for len(a.late) > 0 && !a.late[0].due.After(time.Now()) {
		_ = a.late[0].effect(&load{}) // nobody waits for the reply
		a.late = a.late[1:]
	}
}

// scope is what a rate limit applies to. The zero value is the account.
type scope struct {
	kind Kind
	name string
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

// charge takes n tokens, going into debt if need be.
func charge(l *rate.Limiter, now time.Time, n int) {
	for ; l != nil && n > 0; n -= l.Burst() {
		l.ReserveN(now, min(n, l.Burst()))
	}
}
