package storage

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A distant store answers most requests at once, a few after seconds, and some never. An iteration waits
// for the slowest of all its workers' requests, so a request that is late is sent again beside the first.
const (
	// A request is late once it has been silent for lateFactor times as long as nine in ten of its kind are.
	lateFactor = 1.5
	// soonestCopy is the least such time, and firstCopy the time for a kind with no sample.
	soonestCopy, firstCopy = 20 * time.Millisecond, 300 * time.Millisecond
	// Each request earns copyShare of a copy, and up to savedCopies can be saved up.
	copyShare, savedCopies = 0.05, 10
	// A request that has been silent for probablyLost may borrow from the budget.
	probablyLost = time.Second
	// lateReplyLimit is how long a copy that has lost is waited for, where its value must be discarded.
	lateReplyLimit = 10 * time.Second
)

// resender learns how long each kind of request takes, and keeps copies within their budget.
type resender struct {
	mu sync.Mutex
	// samples holds the latest of each kind, oldest first.
	samples map[string][]sample
	budget  float64
	// requests counts them.
	requests atomic.Int64
}

// sample is a request that has been answered.
type sample struct {
	sent, answered time.Time
	// silence is the longest that it moved no bytes.
	silence time.Duration
}

// patience returns how long a new request may be silent, and adds what it earns to the budget.
func (r *resender) patience(kind string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.budget = min(r.budget+copyShare, savedCopies)
	var sorted []time.Duration
	for _, s := range r.samples[kind] {
		sorted = append(sorted, s.silence)
	}
	slices.Sort(sorted)
	if len(sorted) == 0 {
		return firstCopy
	}
	factor := lateFactor + 1/float64(len(sorted)) // a few samples may all have been quick
	return max(time.Duration(factor*float64(sorted[(len(sorted)-1)*9/10])), soonestCopy)
}

// learn takes in a reply. An error that asks for a retry costs a copy, so that none is sent while the store throttles.
func (r *resender) learn(kind string, s sample, err error) {
	const most = 32
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(err, ErrTransient) {
		r.budget = max(r.budget-1, -savedCopies)
	} else if !errors.Is(err, context.Canceled) {
		kept := r.samples[kind]
		r.samples[kind] = append(kept[max(len(kept)-most+1, 0):], s)
	}
}

// isQueued reports whether the store is still answering the requests that were sent with this one. It is then busy, and a copy would wait too.
func (r *resender) isQueued(kind string, sent time.Time, patience time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.samples[kind], func(s sample) bool {
		return s.sent.Sub(sent) < patience/4 && time.Since(s.answered) < patience/2
	})
}

// mayCopy spends a copy if there is one to spare. Half of the budget is kept for
// requests that are very late, since a busy machine makes many a little late.
func (r *resender) mayCopy(silence, patience time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	least := savedCopies / 2.0
	if silence >= probablyLost {
		least = -savedCopies / 2
	} else if silence >= 3*patience {
		least = 1
	}
	allowed := r.budget >= least
	if allowed {
		r.budget--
	}
	return allowed
}

// progress is when one copy of a request last moved some bytes, and its longest silence before that.
type progress struct {
	mu      sync.Mutex
	last    time.Time
	longest time.Duration
}

type progressKey struct{}

// Progress tells Reliable that a request has just moved some bytes, so that a long transfer is not taken for a late one.
func Progress(ctx context.Context) {
	if p, ok := ctx.Value(progressKey{}).(*progress); ok {
		p.note()
	}
}

// note records progress, and returns the longest silence so far.
func (p *progress) note() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.longest, p.last = max(p.longest, time.Since(p.last)), time.Now()
	return p.longest
}

func (p *progress) silence() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.last)
}

// request is something to ask of a store.
type request[T any] struct {
	// kind names the requests that take about as long. One without a kind is never copied.
	kind string
	cost Usage
	// soonest, if set, is the least silence before a copy.
	soonest time.Duration
	try     func(context.Context) (T, error)
	// discard, if set, is given the value of each copy that succeeds too late. Such copies are left to finish.
	discard func(T)
	// keep, if set, is given the function that ends the winner's context, which its value still needs.
	keep func(cancel func())
}

// reply is how one copy of a request ended.
type reply[T any] struct {
	copy  int
	value T
	err   error
}

// race makes a request, and sends copies of it at doubling intervals while all are silent.
// It returns the first reply that is not ErrTransient, or the last, and whether there was a copy.
func race[T any](ctx context.Context, r *resender, req request[T]) (value T, copied bool, err error) {
	replies := make(chan reply[T])
	var copies []*progress
	var cancels []context.CancelFunc
	send := func() {
		p, number := &progress{last: time.Now()}, len(copies)
		copyCtx, cancel := context.WithCancel(context.WithValue(ctx, progressKey{}, p))
		copies, cancels = append(copies, p), append(cancels, cancel)
		go func() {
			value, err := req.try(copyCtx)
			replies <- reply[T]{number, value, err}
		}()
	}
	sent, patience := time.Now(), max(r.patience(req.kind), req.soonest)
	// Requests that are made together draw on the budget in their order, and not in that of their timers.
	turn := time.Duration(r.requests.Add(1) % 1024)
	limit, timer := patience, time.NewTimer(patience+turn)
	defer timer.Stop()
	send()
	for pending := 1; ; {
		select {
		case <-timer.C:
			silence := time.Duration(math.MaxInt64)
			for _, p := range copies {
				silence = min(silence, p.silence())
			}
			if silence >= limit && !r.isQueued(req.kind, sent, patience) {
				limit = nextLimit(limit)
				if r.mayCopy(silence, patience) {
					Count(ctx, req.cost)
					send()
					pending, silence = pending+1, 0
				}
			}
			timer.Reset(max(limit-silence, soonestCopy) + turn)
		case got := <-replies:
			pending--
			r.learn(req.kind, sample{sent, time.Now(), copies[got.copy].note()}, got.err)
			if pending == 0 || !errors.Is(got.err, ErrTransient) {
				req.finish(got, cancels, replies, pending)
				return got.value, len(copies) > 1, got.err
			}
		}
	}
}

// nextLimit doubles the silence after which a copy is sent, and stops once at probablyLost, where the budget is looser.
func nextLimit(limit time.Duration) time.Duration {
	if limit < probablyLost {
		return min(2*limit, probablyLost)
	}
	return 2 * limit
}

// finish ends the copies of a request that has its reply.
func (req request[T]) finish(winner reply[T], cancels []context.CancelFunc, replies <-chan reply[T], pending int) {
	if req.keep != nil && winner.err == nil {
		req.keep(cancels[winner.copy])
		cancels = slices.Delete(cancels, winner.copy, winner.copy+1)
	}
	cancelAll := func() {
		for _, cancel := range cancels {
			cancel()
		}
	}
	if pending == 0 || req.discard == nil {
		cancelAll()
	}
	if pending == 0 {
		return
	}
	go func() {
		defer cancelAll()
		defer time.AfterFunc(lateReplyLimit, cancelAll).Stop()
		for range pending {
			if late := <-replies; late.err == nil && req.discard != nil {
				req.discard(late.value)
			}
		}
	}()
}
