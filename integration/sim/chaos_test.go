//go:debug randseednop=0

package sim_test

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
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

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds TestChaos runs")
	firstSeed = flag.Uint64("seed", 0, "its first seed")
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the storage layer warns of every outage
	os.Exit(m.Run())
}

// workload is a submission, and what it gives on one worker with no faults.
type workload struct {
	name   string
	submit func(*sim.Fleet) *ledger.Spec
	want   string
}

func (w *workload) expected(t *testing.T) string {
	if w.want == "" {
		sim.Run(t, sim.Options{Jobs: jobs}, func(f *sim.Fleet) {
			f.Submit(w.submit(f))
			f.Start(worker.Config{})
			w.want = f.Result("job")
		})
	}
	return w.want
}

func (w *workload) check(f *sim.Fleet, want string) {
	f.T.Helper()
	if got := f.Result("job"); got != want {
		f.T.Fatalf("%s gave\n%.300s\nwant\n%.300s", w.name, got, want)
	}
}

func loop(flags loopFlags) func(*sim.Fleet) *ledger.Spec {
	return func(f *sim.Fleet) *ledger.Spec { return f.Spec("job", "loop", flags) }
}

// onText runs a job on so many splits, and has it publish its result.
func onText(name string, splits, lines, width int, work time.Duration) func(*sim.Fleet) *ledger.Spec {
	input := text(splits*lines, width)
	return func(f *sim.Fleet) *ledger.Spec {
		spec := f.Spec("job", name, textFlags{work}, input)
		spec.SplitSize, spec.Reducers, spec.Output = int64(lines*width), 3, "az://out/result"
		return spec
	}
}

var workloads = []*workload{
	{name: "fold", submit: loop(loopFlags{Tasks: 37, Rounds: 1, Work: 700 * time.Millisecond})},
	{name: "loop", submit: loop(loopFlags{Tasks: 13, Rounds: 12, Load: 400 * time.Millisecond, Work: 60 * time.Millisecond, Split: 100})},
	{name: "loop through blobs", submit: loop(loopFlags{Tasks: 5, Rounds: 6, Work: 300 * time.Millisecond, Wide: 26_000, Broadcast: 7000})},
	{name: "shuffle in rows", submit: onText("shuffle", 9, 10, 8, 500*time.Millisecond)},
	{name: "shuffle in blobs", submit: onText("shuffle", 5, 60, 700, 900*time.Millisecond)},
	{name: "shuffle in a loop", submit: onText("iterate", 3, 60, 700, 600*time.Millisecond)},
	{name: "random keys", submit: onText("random", 6, 60, 700, 1200*time.Millisecond)},
}

// Each seed picks a job, a fleet and a history of kills, pauses, drains, outages and lost blobs.
// A failure names its seed; replay it with -run TestChaos -seed N -seeds 1.
func TestChaos(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { chaos(t, seed) })
	}
}

func chaos(t *testing.T, seed uint64) (calls int64, took time.Duration) {
	r := rand.New(rand.NewPCG(seed, 1))
	w := workloads[seed%uint64(len(workloads))]
	want := w.expected(t)
	rate := []float64{0, 0.01, 0.1}[r.IntN(3)]
	opt := sim.Options{Jobs: jobs, MaxCalls: 200_000, MaxTime: 15 * time.Minute, Options: memory.Options{
		Seed: seed, Latency: sim.AzureLatency,
		Faults: memory.Faults{Before: rate, After: rate, Lose: 2 * rate, Duplicate: 2 * rate, Redeliver: 2 * rate},
	}}
	sim.Run(t, opt, func(f *sim.Fleet) {
		began := time.Now()
		start := func() {
			f.Start(worker.Config{Slots: 1 + r.IntN(3), Cache: []int64{0, 0, 2000}[r.IntN(3)], Disk: int64(r.IntN(2) - 1)})
		}
		for range r.IntN(5) {
			start()
		}
		f.Submit(w.submit(f))
		var over atomic.Bool
		f.Go(func() {
			for range r.IntN(14) {
				if !f.Sleep(time.Duration(r.ExpFloat64()*float64(time.Second))) || over.Load() {
					return
				}
				strike(f, r, start)
			}
			start() // however it went, one worker stays
		})
		f.Wait("job")
		over.Store(true)
		w.check(f, want)
		calls, took = f.Calls(), time.Since(began)
	})
	return calls, took
}

func strike(f *sim.Fleet, r *rand.Rand, start func()) {
	alive := f.Alive()
	if len(alive) == 0 {
		start()
		return
	}
	victim := alive[r.IntN(len(alive))]
	switch r.IntN(10) {
	case 0, 1:
		victim.Kill()
		start()
	case 2:
		for _, p := range alive {
			p.Kill()
		}
		start()
	case 3, 4:
		victim.Freeze(time.Duration(r.Float64() * float64(5*fleet.Lease)))
	case 5:
		victim.Worker.Drain()
	case 6:
		victim.SetSpeed(0.1)
	case 7:
		f.Account.Outage(time.Duration(r.Float64() * float64(30*time.Second)))
	case 8:
		start()
	case 9:
		damage(f, r)
	}
}

// damage drops or corrupts an intermediate blob.
func damage(f *sim.Fleet, r *rand.Rand) {
	blobs := f.Account.BlobNames(ledger.JobPrefix("job"))
	if len(blobs) == 0 {
		return
	}
	if name := blobs[r.IntN(len(blobs))]; r.IntN(2) == 0 {
		f.Account.Drop(name)
	} else {
		f.Account.Corrupt(name)
	}
}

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
	opt := sim.Options{Jobs: jobs, MaxCalls: 20_000, MaxTime: 2 * time.Minute, Options: memory.Options{Seed: 7, Latency: sim.AzureLatency}}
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

func TestASeedReplays(t *testing.T) {
	same := 0
	for seed := range uint64(50) {
		calls, took := chaos(t, seed)
		if again, tookAgain := chaos(t, seed); again == calls && (took-tookAgain).Abs() < time.Millisecond {
			same++
		}
	}
	t.Logf("%d of 50 seeds made as many calls in the same virtual time", same)
	if same < 40 { // Go's scheduler still decides a rare tie
		t.Fail()
	}
}
