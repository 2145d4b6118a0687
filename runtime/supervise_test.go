package runtime

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"
)

// A worker starts its next actions from then, and goroutines inherit labels. Those may be another step's or job's.
func TestWhatFollowsAnAttemptIsNotProfiledAsItsStep(t *testing.T) {
	const step = "the-step-that-has-ended"
	isLabelled := func() bool {
		var profile strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			t.Error(err)
		}
		return strings.Contains(profile.String(), step)
	}
	done := make(chan struct{})
	Start(t.Context(), 0, func(ctx context.Context) (bool, error) {
		pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("step", step)))
		return isLabelled(), nil
	}, func(during bool, _ error) {
		defer close(done)
		if after := isLabelled(); !during || after {
			t.Errorf("labelled during the attempt: %t; after it: %t", during, after)
		}
	})
	<-done
}
