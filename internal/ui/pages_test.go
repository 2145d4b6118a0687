package ui

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func withFake(t *testing.T, test func(t *testing.T, f *fake)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFake(t)) })
}

func near(a, b figures.Phases) bool {
	return math.Abs(a.Load-b.Load)+math.Abs(a.Compute-b.Compute)+math.Abs(a.Coordination-b.Coordination) < 1e-9
}

func TestThousandJobs(t *testing.T) {
	withFake(t, func(t *testing.T, f *fake) {
		for i := range 1000 {
			job := newJob(fmt.Sprintf("job-%03d", i), ledger.Succeeded)
			if job.Submitted = epoch.Add(time.Duration(i) * time.Second); i == 7 {
				job.State = ledger.Failed
				f.store(job)
				job.State = ledger.Running // resumed
			}
			f.store(job)
		}
		p := get[jobsPage](f, "/api/jobs")
		if rows := p.Jobs.Rows; p.Jobs.Total != 1000 || rows[0].Job != "job-007" || rows[0].Progress == nil || rows[1].Job != "job-999" {
			t.Errorf("%d jobs, starting with %+v; want the live one, then the newest", p.Jobs.Total, rows[:2])
		}
		if p.States[ledger.Succeeded] != 999 || p.States[ledger.Failed] != 0 {
			t.Errorf("states are %v", p.States)
		}
		for query, want := range map[string]int{"q=JOB-12": 10, "state=running": 1, "q=nothing": 0, "q=job-12&offset=50": 10, "offset=99999": 50, "offset=-1": 50} {
			if got := len(get[jobsPage](f, "/api/jobs?"+query).Jobs.Rows); got != want {
				t.Errorf("%s gives %d rows, want %d", query, got, want)
			}
		}
		if used := f.meter.Take(); used.Table != 5 || used.Blob+used.Queue != 0 {
			t.Errorf("seven pages took %+v, want five table requests", used)
		}

		// Between two refreshes a job comes and goes, and then gc removes the others.
		refresh := func() jobsPage { time.Sleep(time.Second); return get[jobsPage](f, "/api/jobs?q=quick") }
		quick := newJob("quick", ledger.Succeeded)
		quick.Changed = time.Now()
		f.put("jobs", quick.ID, "job", quick)
		f.must(f.db.Retire(t.Context(), quick))
		f.put("index", "jobs", "quick-unlogged", newJob("quick-unlogged", ledger.Failed).Summary)
		if rows := refresh().Jobs.Rows; len(rows) != 1 || rows[0].Job != "quick" {
			t.Errorf("the list has %+v, want only the job whose end was logged", rows)
		}
		time.Sleep(rereadEvery)
		if found := refresh().Jobs.Total; found != 2 {
			t.Errorf("%d jobs after the whole index was due, want 2", found)
		}
		_, err := f.db.GC(t.Context(), ledger.GCOptions{Retention: time.Hour})
		f.must(err)
		if states := refresh().States; states[ledger.Succeeded] != 1 {
			t.Errorf("after gc the states are %v", states)
		}
	})
}

func TestTenThousandIterations(t *testing.T) {
	withFake(t, func(t *testing.T, f *fake) {
		job := newJob("long", ledger.Running)
		f.iterate(job, 10_000, 5)
		p := get[jobPage](f, "/api/jobs/long")
		if n := len(p.Points); n > maxPoints || p.Points[0].Last != 1 || p.Points[n-1].Last != 10_000 || p.Points[n-1].Metrics["shift"] != 1e-4 {
			t.Fatalf("%d points, from %+v to %+v", n, p.Points[0], p.Points[n-1])
		}
		for _, point := range p.Points {
			if !near(point.Phases, figures.Phases{Load: 0.1, Compute: 0.6, Coordination: 0.3}) || point.Hits != 10*(point.Last-point.First+1) {
				t.Fatalf("point %+v", point)
			}
		}

		f.iterate(job, 7, 5)
		time.Sleep(time.Second)
		f.meter.Take()
		p = get[jobPage](f, "/api/jobs/long")
		if p.Steps[0].Runs != 10_008 || p.Workers.Rows[0].Tasks != 20_014 {
			t.Errorf("after seven more iterations: %+v and %+v", p.Steps, p.Workers.Rows[0])
		}
		if used := f.meter.Take(); used.Table > 6 {
			t.Errorf("a refresh took %d table requests", used.Table)
		}

		for query, want := range map[string][]int{"first=5003&stages=2": {5003, 5004}, "stages=2": {10_006, 10_007}, "first=99999&stages=0": {10_007}} {
			marks := get[jobPage](f, "/api/jobs/long?"+query).Timeline.Marks
			if got := column(marks, func(m mark) int { return m.Stage }); !slices.Equal(got, want) {
				t.Errorf("%s shows stages %v, want %v", query, got, want)
			}
		}
	})
}

func TestThousandWorkers(t *testing.T) {
	withFake(t, func(t *testing.T, f *fake) {
		job := newJob("wide", ledger.Running)
		job.Tasks = 2000
		f.iterate(job, 30, 1000)
		for i := range 1000 {
			running := fleet.RunningTask{Task: 2 * i, Elapsed: time.Second}
			if i == 876 {
				running.Kind = ledger.Duplicate
			}
			f.must(fleet.Beat(t.Context(), f.db, &fleet.Worker{
				ID: workerID(i), Slots: 2, Busy: 1, Cost: 0.5, Codes: map[string]string{"kmeans": "1"},
				Jobs: []fleet.Activity{{Job: "wide", Stage: job.Stage, Taken: span.Of(2*i, 2*i+2), Running: []fleet.RunningTask{running}}},
			}))
		}
		p := get[jobPage](f, "/api/jobs/wide")
		if p.Workers.Total != 1000 || p.Progress.Done != 1000 || p.Waiting != "" || len(p.Points) != 30 {
			t.Errorf("%d workers, %+v, %d points, waiting %q", p.Workers.Total, p.Progress, len(p.Points), p.Waiting)
		}
		first := p.Timeline.Lanes.Rows[0]
		if last := first.Bars[len(first.Bars)-1]; first.Worker != "w0876" || last.Kind != ledger.Duplicate || !last.Running || last.Tasks != "task 1752" {
			t.Errorf("the first lane is %+v, want the one with the duplicate", first)
		}
		page := get[fleetPage](f, "/api/fleet?q=w099")
		if page.Workers.Total != 10 || page.Fleet != (fleet.Census{Active: 1000, Slots: 2000, Busy: 1000, Cost: 500}) || page.Pools[0].Jobs != 1 {
			t.Errorf("%d workers found in %+v with pools %+v", page.Workers.Total, page.Fleet, page.Pools)
		}

		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(f.request("/metrics").Body)
		f.must(err)
		for name, want := range map[string]float64{"whorl_workers": 1000, "whorl_slots_busy": 1000, "whorl_job_iterations": 30, "whorl_cost_per_hour": 500} {
			if got := families[name].GetMetric(); len(got) == 0 || got[0].GetGauge().GetValue() != want {
				t.Errorf("%s is %v, want %v", name, got, want)
			}
		}

		time.Sleep(time.Minute)
		if p := get[jobPage](f, "/api/jobs/wide"); p.Waiting != "none is running" {
			t.Errorf("with all workers lost, the job says %q", p.Waiting)
		}
	})
}

func TestCrowdedLaneKeepsItsKinds(t *testing.T) {
	var bars []bar
	for i := range 5000 {
		bars = append(bars, bar{From: float64(i), To: float64(i + 9), set: span.One(i)})
	}
	bars[2500].Kind = ledger.Retry
	l := laneOf("w", bars, maxRows)
	i := slices.IndexFunc(l.Bars, bar.unusual)
	if len(l.Bars) > maxBars || l.Rows > maxRows || i < 0 || l.Bars[i].Tasks != "task 2500" {
		t.Errorf("%d bars in %d rows, with the retry at %d", len(l.Bars), l.Rows, i)
	}
}

func TestNoPageShowsASecret(t *testing.T) {
	withFake(t, func(t *testing.T, f *fake) {
		const text = "https://a.blob.core.windows.net/c/x?sv=1&sig=hunter2"
		job := newJob("leaky", ledger.Failed)
		job.Title, job.Error, job.Counters = text, &ledger.Failure{Message: text, Task: ledger.MergeTask}, map[string]int64{text: 1}
		f.store(job)
		f.must(f.db.RecordAttempt(t.Context(), job, ledger.Attempt{Task: ledger.MergeTask, Outcome: ledger.Erred, Input: text, Error: text, Log: text}))
		for _, path := range []string{"/api/jobs", "/api/jobs/leaky", "/api/jobs/leaky/tasks/0/-1"} {
			if body := f.request(path).Body.String(); strings.Contains(body, "hunter2") || !strings.Contains(body, "sig=REDACTED") {
				t.Errorf("%s: %s", path, body)
			}
		}
		if p := get[jobPage](f, "/api/jobs/leaky"); p.Culprit == nil || p.Culprit.Task != ledger.MergeTask {
			t.Errorf("the culprit is %v, want the merge", p.Culprit)
		}
	})
}

func TestFailedJobShowsTheStageInWhichItStopped(t *testing.T) {
	withFake(t, func(t *testing.T, f *fake) {
		job := newJob("a", ledger.Running)
		f.iterate(job, 2, 1)
		began := job.Changed
		job.State, job.Step, job.Changed = ledger.Failed, "write", began.Add(time.Minute)
		f.store(job)
		f.must(f.db.RecordAttempt(t.Context(), job, ledger.Attempt{Stage: 2, Task: 5, Worker: "w0000", Outcome: ledger.Died, Start: began, Elapsed: time.Second}))
		line := get[jobPage](f, "/api/jobs/a").Timeline
		if got := line.Marks[len(line.Marks)-1]; got != (mark{Stage: 2, Step: "write", At: 2}) {
			t.Errorf("the last mark is %+v", got)
		}
		if got := line.Lanes.Rows[0].Bars[2]; got.Kind != failed || got.Task != 5 || got.From != 2 || got.To != 3 {
			t.Errorf("the last bar is %+v", got)
		}
	})
}

func TestStatuses(t *testing.T) {
	withFake(t, func(t *testing.T, f *fake) {
		f.store(newJob("a", ledger.Pending))
		check := func(want int, paths ...string) {
			for _, path := range paths {
				if w := f.request(path); w.Code != want {
					t.Errorf("%s: %d %s, want %d", path, w.Code, w.Body, want)
				}
			}
		}
		check(http.StatusOK, "/", "/app.js", "/healthz", "/api/jobs/a", "/api/jobs/a/tasks/9/9")
		check(http.StatusNotFound, "/api/jobs/b", "/api/jobs/%3Cb%3E", "/api.d.ts")
		check(http.StatusBadRequest, "/api/jobs/a/tasks/x/0", "/api/jobs/a/tasks/0/-2")
		f.account.Outage(time.Hour)
		time.Sleep(time.Second)
		check(http.StatusServiceUnavailable, "/healthz", "/metrics", "/api/jobs", "/api/jobs/a")
		time.Sleep(time.Hour)
		check(http.StatusOK, "/healthz", "/api/jobs")
	})
}
