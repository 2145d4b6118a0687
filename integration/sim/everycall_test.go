package sim_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// The Nth storage call of a whole job, its submission included, fails or is its
// process's last, before or after it takes effect, for every N.
func TestEveryCallFails(t *testing.T) {
	for _, w := range small {
		want := w.expected(t)
		for _, mode := range []string{"fails", "loses its reply", "dies before", "dies after"} {
			t.Run(w.name+" "+mode, func(t *testing.T) {
				n := int64(1)
				for ; !t.Failed() && failCall(t, w, want, n, mode); n++ {
				}
				t.Logf("%d calls", n-1)
			})
		}
	}
}

var small = []*workload{
	{name: "loop", submit: loop(loopFlags{Tasks: 5, Rounds: 3, Work: 20 * time.Millisecond, Broadcast: 7000})},
	{name: "shuffle", submit: onText("random", 2, 100, 700, 20*time.Millisecond)},
}

// failCall reports whether the job lasted until call n.
func failCall(t *testing.T, w *workload, want string, n int64, mode string) (reached bool) {
	var calls atomic.Int64
	var armed atomic.Bool
	armed.Store(true)
	opt := azure(7)
	opt.MaxCalls, opt.MaxTime = 20_000, 2*time.Minute
	opt.Hook = func(p *sim.Process, call memory.Call, do func() error) error {
		if calls.Add(1) != n || !armed.Load() {
			return do()
		}
		if mode == "loses its reply" || mode == "dies after" {
			_ = do()
		}
		if strings.HasPrefix(mode, "dies") {
			p.Kill()
		}
		return memory.ErrInjected
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		defer func() {
			if f.T.Failed() {
				f.T.Logf("at call %d", n)
			}
		}()
		spec, submitter := w.submit(f), f.Process()
		if _, _, err := ledger.New(submitter.Store).Submit(submitter.Ctx(), spec); err != nil {
			// Nothing was promised, but whatever shows as a job must run.
			if view, err := fleet.Read(f.Ctx, f.Ledger); err != nil || len(view.Jobs) == 0 {
				f.Submit(spec)
			}
		}
		f.StartN(2, worker.Config{})
		w.check(f, want)
		retired(f)
		armed.Store(false)
		reached = calls.Load() >= n
	})
	return reached
}

// retired waits until no job is live, and checks that none wants a worker.
func retired(f *sim.Fleet) {
	f.T.Helper()
	for {
		view, err := fleet.Read(f.Ctx, f.Ledger)
		f.Must(err)
		if len(view.Jobs) == 0 && demand(f) == 0 {
			return
		}
		f.Sleep(200 * time.Millisecond)
	}
}

func demand(f *sim.Fleet) int {
	n, err := f.Ledger.Store.Queues.Length(f.Ctx, "demand")
	f.Must(err)
	return n
}
