package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

// abandonAfter is how long an attempt may ignore its context's end before its slot is taken back.
const abandonAfter = time.Second

var (
	errTimeout = errors.New("ran longer than --task-timeout")
	errGoexit  = errors.New("the job's code ended its goroutine")
)

// Start runs a job's code, which may hang, in a new goroutine. It calls then once: when f returns, or soon after ctx
// ends or the timeout passes. The timeout starts afresh whenever f has to wait for the storage, since an outage is no hang.
func Start[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error), then func(T, error)) context.CancelCauseFunc {
	ctx, cancel := context.WithCancelCause(ctx)
	stopTimer := func() bool { return false }
	if timeout > 0 {
		timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w of %s", errTimeout, timeout)) })
		ctx, stopTimer = storage.OnRetry(ctx, func() { timer.Reset(timeout) }), timer.Stop
	}
	var ended atomic.Bool
	end := func(value T, err error) {
		if ended.Swap(true) {
			return
		}
		if err != nil {
			value, err = *new(T), cmp.Or(context.Cause(ctx), err)
		}
		stopTimer()
		cancel(nil)
		then(value, err)
	}
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(abandonAfter, func() { end(*new(T), ctx.Err()) }) })
	go func() {
		growStack(false)
		value, err := *new(T), errGoexit
		defer func() {
			stopWatching()
			pprof.SetGoroutineLabels(context.Background()) // then may start the work of other steps, which would inherit them
			end(value, err)
		}()
		value, err = f(ctx)
	}()
	return cancel
}

// Supervise is Start for a caller that waits.
func Supervise[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (value T, err error) {
	done := make(chan struct{})
	Start(ctx, timeout, f, func(v T, e error) { value, err = v, e; close(done) })
	<-done
	return value, err
}

// growStack enlarges a new goroutine's stack while that is still cheap. Growing it step by step under a deep
// call takes a tenth of an iteration that has little work. Its frame is reserved even if it is not used, and so not cleared.
//
//go:noinline
func growStack(use bool) {
	if use {
		var frame [20 << 10]byte
		goruntime.KeepAlive(&frame)
	}
}
