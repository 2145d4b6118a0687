// Package async owns the ways in which Whorl makes several requests at once, and waits between them.
package async

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

// Each calls f for 0 to n-1, up to limit calls at once. The first error ends the context of the other calls, and is returned.
func Each(ctx context.Context, n, limit int, f func(ctx context.Context, i int) error) error {
	if n <= 0 {
		return nil
	} else if n == 1 {
		return f(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error { return f(ctx, i) })
	}
	return group.Wait()
}

var errGoexit = errors.New("the code that loads a value ended its goroutine")

// InOrder passes what load returns for 0 to n-1 to use, until that returns false or a load fails.
// It keeps up to ahead loads under way in the background. If that is 0, it loads each value in its turn.
func InOrder[T any](ctx context.Context, n, ahead int, load func(ctx context.Context, i int) (T, error), use func(T) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type loaded struct {
		value T
		err   error
	}
	var pending []chan loaded
	for i := range n {
		for ahead > 0 && len(pending) < min(i+ahead, n) {
			next, done := len(pending), make(chan loaded, 1)
			pending = append(pending, done)
			go func() {
				l := loaded{err: errGoexit}
				defer func() { done <- l }()
				l.value, l.err = load(ctx, next)
			}()
		}
		var l loaded
		if ahead > 0 {
			l = <-pending[i]
		} else {
			l.value, l.err = load(ctx, i)
		}
		if l.err != nil || !use(l.value) {
			return l.err
		}
	}
	return nil
}

// Sleep waits for d or for the context's end, and reports whether the context is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
