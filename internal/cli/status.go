package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// listedWorkers is how many workers, and how many losses, the text of status names.
const listedWorkers = 8

type statusCommand struct{ jobArgument }

func (*statusCommand) Help() string {
	return examples("whorl status nightly", "whorl status nightly --json")
}

func (c *statusCommand) Run(a *app) error {
	db, job, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	r, err := figures.Read(a.ctx, db, job)
	if ledger.LostBlob(err) != "" {
		r.Notes = append(r.Notes, submit.ErrResultGone.Error())
	} else if err != nil {
		return err
	}
	return a.show(r, a.statusTable(job, r), timesTable(r.Steps), volumesTable(r.Steps))
}

func timesTable(steps []figures.Step) *table {
	t := newTable("STEP", "RUNS", "TASKS", "WALL", "LOAD", "COMPUTE", "FAILED", "COORDINATION", "TASK MIN", "MEDIAN", "MAX")
	for _, s := range steps {
		tasks, spread := strconv.Itoa(s.Tasks), []string{"-", "-", "-"}
		if s.Open {
			tasks = fmt.Sprintf("%d/%d", s.Done, s.Tasks)
		}
		if times := s.TaskSeconds; times != nil {
			spread = []string{secondsText(times.Min), secondsText(times.Median), secondsText(times.Max)}
		}
		t.row(append([]string{
			s.Step, strconv.Itoa(s.Runs), tasks, secondsText(s.Seconds),
			secondsText(s.Phases.Load), secondsText(s.Phases.Compute), secondsText(s.Phases.Failed), secondsText(s.Phases.Coordination),
		}, spread...)...)
	}
	if !slices.ContainsFunc(steps, func(s figures.Step) bool { return s.Phases.Failed > 0 }) {
		t.drop("FAILED")
	}
	return t
}

func volumesTable(steps []figures.Step) *table {
	t := newTable("STEP", "RECORDS IN", "BYTES IN", "RECORDS OUT", "BYTES OUT", "SPILLS", "SLOWEST")
	for _, s := range steps {
		if s.Volume != (figures.Volume{}) || s.Slowest != nil && s.Tasks > s.Runs {
			t.row(s.Step, humanize.Comma(s.RecordsIn), bytesText(s.BytesIn), humanize.Comma(s.RecordsOut), bytesText(s.BytesOut),
				spillsText(s.Volume), figures.TaskName(s.Slowest.Task, s.Slowest.Input)+", "+secondsText(s.Slowest.Seconds))
		}
	}
	return t
}

func spillsText(v figures.Volume) string {
	if v.Spills == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%s)", v.Spills, bytesText(v.SpilledBytes))
}

func (a *app) statusTable(job *ledger.Job, r *figures.Report) *table {
	t := newTable()
	add := t.lines
	add("Job", r.Job+": "+describe(&job.Header))
	add("State", string(r.State))
	if r.Progress != nil {
		add("Step", fmt.Sprintf("%s, %d of %s done", r.Progress.Step, r.Progress.Done, count(r.Progress.Tasks, "task")), r.Progress.Left())
	}
	if r.Straggler != nil {
		add("Slow", r.Straggler.Text+".")
	}
	if r.Waiting != "" {
		add("Waiting", "for a worker: "+r.Waiting+".", a.startAdvice(job))
	}
	if r.HeldBack != "" {
		add("Waiting", "for its turn: "+r.HeldBack+".")
	}
	if r.State == ledger.Failed {
		add("Error", r.Error, cmp.Or(a.remedy(job), fmt.Sprintf("'%s' runs the task here.", a.line("rerun", r.Job))))
	}
	add("Submitted", timeText(r.Submitted))
	add("User", r.User)
	add("Pool", r.Pool)
	add("Time", secondsText(r.Seconds))
	if job.Deadline > 0 {
		add("Deadline", job.Deadline.String())
	}
	if r.Iterations > 0 {
		add("Iterations", fmt.Sprintf("%d, median %s", r.Iterations, secondsText(r.MedianIteration())))
	}
	add("Metrics", entries(r.Metrics, func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) })...)
	add("Counters", entries(r.Counters, humanize.Comma)...)
	if r.Cache != (figures.Cache{}) {
		add("Cache", fmt.Sprintf("%s in memory, %d on disk, %d missed", count(r.Cache.Hits, "hit"), r.Cache.DiskHits, r.Cache.Misses))
	}
	add("Requests", fmt.Sprintf("%d blob, %d table, %d queue", r.Requests.Blob, r.Requests.Table, r.Requests.Queue))
	add("Cost", billText(r.Cost, job.Budget)...)
	add("Workers", workerLines(r.Busiest())...)
	add("Losses", latestLosses(r.Losses)...)
	add("Notes", r.Notes...)
	return t
}

func entries[V any](values map[string]V, text func(V) string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, oneLine(name)+": "+text(values[name]))
	}
	return lines
}

func workerLines(workers []figures.Worker) (lines []string) {
	for i, w := range workers {
		if i == listedWorkers {
			return append(lines, fmt.Sprintf("and %d more", len(workers)-i))
		}
		lines = append(lines, w.ID+": "+count(w.Tasks, "task"))
	}
	return lines
}

func latestLosses(losses []figures.Loss) (lines []string) {
	earlier := max(len(losses)-listedWorkers, 0)
	for _, loss := range losses[earlier:] {
		lines = append(lines, timeText(loss.Time)+" "+loss.Text)
	}
	if earlier > 0 {
		lines = append(lines, fmt.Sprintf("and %d earlier", earlier))
	}
	return lines
}
