package sim_test

import (
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/worker"
)

// A worker that is stopped for nine tenths of each second is as fast as the others while it runs, and its heartbeats arrive.
func TestAStutteringWorkerSoonLosesItsShare(t *testing.T) {
	loop := func(seed uint64, stutters bool) (took time.Duration) {
		sim.Run(t, azure(seed), func(f *sim.Fleet) {
			f.StartN(2, worker.Config{})
			if stutters {
				p := f.Start(worker.Config{})
				f.Go(func() {
					for f.Sleep(time.Second) {
						p.Freeze(900 * time.Millisecond)
					}
				})
			}
			f.Sleep(time.Second + time.Duration(seed)*130*time.Millisecond)
			f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 12, Rounds: 50, Work: 30 * time.Millisecond}))
			f.Result("job")
			var walls []int64
			for _, r := range iterations(f, "job") {
				took, walls = took+r.Wall, append(walls, r.Wall.Milliseconds())
			}
			if stutters {
				f.T.Log("the iterations' milliseconds:", walls)
			}
		})
		return took
	}
	var with, without time.Duration
	for seed := range uint64(8) {
		with, without = with+loop(seed, true), without+loop(seed, false)
	}
	t.Logf("the loop takes %.2f times as long", float64(with)/float64(without))
	if with > without*13/10 {
		t.Fail()
	}
}
