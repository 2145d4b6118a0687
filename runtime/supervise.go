package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

// abandonAfter is how long an attempt may ignore its context's end before its slot is taken back.
const abandonAfter = time.Second

var errTimeout = errors.New("ran longer than --task-timeout")

// Supervise runs a job's code, which may hang. It returns when f does, or soon after ctx ends or the timeout passes.
// The timeout starts afresh whenever f has to wait for the storage, since an outage is no hang.
func Supervise[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	if timeout > 0 {
		timed, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w of %s", errTimeout, timeout)) })
		defer timer.Stop()
		ctx = storage.OnRetry(timed, func() { timer.Reset(timeout) })
	}
	var value, zero T
	done := make(chan error, 1)
	go func() {
		err := errors.New("the job's code ended its goroutine")
		defer func() { done <- err }()
		GrowStack()
		value, err = f(ctx)
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(abandonAfter):
			return zero, context.Cause(ctx)
		}
	}
	if err != nil {
		return zero, cmp.Or(context.Cause(ctx), err)
	}
	return value, nil
}

// GrowStack enlarges a new goroutine's stack while that is still cheap. Growing it
// step by step under a deep call takes a tenth of an iteration that has little work.
//
//go:noinline
func GrowStack() {
	var frame [20 << 10]byte
	goruntime.KeepAlive(&frame)
}
