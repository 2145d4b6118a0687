// Package sharing_test checks pools and deadlines with real worker processes on Azurite.
package sharing_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func TestMain(m *testing.M) { rig.Main(m) }

// naps returns the arguments of a job whose tasks each sleep, so that a busy machine hardly changes them.
func naps(s *rig.Site, tasks int, each time.Duration, more ...string) []string {
	const split = 4096
	input := s.Write(fmt.Sprint("input-", tasks), strings.Repeat(strings.Repeat("x", split-1)+"\n", tasks))
	return append([]string{"stream", input, "--split-size", fmt.Sprint(split), "--mapper", fmt.Sprint("sleep ", each.Seconds())}, more...)
}

func row(s *rig.Site, db *ledger.Ledger, id string) *ledger.Job {
	job, err := db.Job(s.T.Context(), id)
	if err != nil {
		s.T.Fatal(err)
	}
	return job
}

// slotSeconds waits until two jobs have each had some slot time, and together more than total, and returns what they have had.
func slotSeconds(s *rig.Site, db *ledger.Ledger, a, b string, total float64) (ofA, ofB float64) {
	rig.Until(s.T, "slot time", func() bool {
		view, err := fleet.Read(s.T.Context(), db)
		if err != nil {
			return false
		}
		ofA, ofB = rig.SlotSeconds(view, row(s, db, a)), rig.SlotSeconds(view, row(s, db, b))
		return min(ofA, ofB) > 2 && ofA+ofB > total
	})
	return ofA, ofB
}

func TestWeightedPoolsShareSlotTime(t *testing.T) {
	t.Parallel()
	s := rig.New(t, testenv.Azurite(t))
	s.Run("pools", "set", "heavy", "--weight", "3")
	heavy := s.Detach(naps(s, 2000, 100*time.Millisecond, "--pool", "heavy")...)
	light := s.Detach(naps(s, 1000, 200*time.Millisecond, "--pool", "light")...)
	s.Workers(2, "--slots", "3", "--allow-shipped")
	db := s.Ledger()
	heavyBefore, lightBefore := slotSeconds(s, db, heavy, light, 0)
	heavyAfter, lightAfter := slotSeconds(s, db, heavy, light, heavyBefore+lightBefore+60)
	ratio := (heavyAfter - heavyBefore) / (lightAfter - lightBefore)
	if t.Logf("slot time is shared %.2f to 1", ratio); math.Abs(ratio/3-1) > 0.1 {
		t.Fail()
	}
}

func TestADeadlineChoosesCheapWorkers(t *testing.T) {
	t.Parallel()
	s := rig.New(t, testenv.Azurite(t))
	s.Workers(2, "--cost", "100", "--allow-shipped")
	s.Workers(2, "--cost", "1", "--allow-shipped")
	db, prices := s.Ledger(), map[string]float64{}
	rig.Until(t, "all four workers", func() bool {
		if view, err := fleet.Read(t.Context(), db); err == nil {
			for _, w := range view.Workers {
				prices[w.ID] = w.Cost
			}
		}
		return len(prices) == 4
	})
	report := s.JSON(naps(s, 16, 200*time.Millisecond, "--deadline", "3m")...)
	for _, w := range report.Workers {
		if prices[w.ID] != 1 {
			t.Errorf("a worker at %g an hour ran %d tasks", prices[w.ID], w.Tasks)
		}
	}
	if job := row(s, db, report.Job); len(report.Workers) == 0 || job.Changed.Sub(job.Submitted) > job.Deadline {
		t.Errorf("%d workers took %s", len(report.Workers), job.Changed.Sub(job.Submitted))
	}
}

// BenchmarkSmallJobBehindALargeOne reports a job's time alone and behind one a hundred times larger,
// from submission to end, and the limit of 2.5 times the first plus two tasks.
func BenchmarkSmallJobBehindALargeOne(b *testing.B) {
	const tasks, each = 16, 500 * time.Millisecond
	s := rig.New(b, testenv.Azurite(b))
	s.Workers(2, "--slots", "2", "--allow-shipped")
	db := s.Ledger()
	small := func() float64 {
		job := row(s, db, s.JSON(naps(s, tasks, each)...).Job)
		return job.Changed.Sub(job.Submitted).Seconds()
	}
	var alone, behind float64
	for b.Loop() {
		alone += small()
		large := s.Detach(naps(s, 100*tasks, each)...)
		slotSeconds(s, db, large, large, 0)
		behind += small()
		s.Run("cancel", large)
	}
	alone, behind = alone/float64(b.N), behind/float64(b.N)
	b.ReportMetric(alone, "s-alone")
	b.ReportMetric(behind, "s-behind")
	b.ReportMetric(2.5*alone+2*each.Seconds(), "s-limit")
}
