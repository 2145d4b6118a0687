package cli

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	barWidth = 16
	// A terminal's bar is drawn this often, and not at all for a job that ends sooner.
	drawEvery = 80 * time.Millisecond
	// Elsewhere the pause between lines is a quarter of the time so far, within these bounds.
	minLinePause = 2 * time.Second
	maxLinePause = time.Minute
)

// progress shows how an upload or a job is going.
type progress struct {
	app   *app
	began time.Time

	mu    sync.Mutex
	shown time.Time
	// said holds the notes and warnings that have been shown, and waiting the reason last given for a wait.
	said     map[string]bool
	waiting  string
	heldBack string
}

func (a *app) newProgress() *progress {
	return &progress{app: a, began: time.Now(), shown: time.Now(), said: map[string]bool{}}
}

// show draws a bar or writes a line, if it is time for one. With --log-format json the line has the fields in place of the text.
func (p *progress) show(share float64, text, event string, fields ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	console, elapsed := p.app.console, time.Since(p.began)
	switch since := time.Since(p.shown); {
	case console.terminal && since >= drawEvery:
		filled := int(barWidth * min(share, 1))
		console.status(fmt.Sprintf("[%-*s] %s %s", barWidth, strings.Repeat("=", filled), elapsed.Truncate(time.Second), text))
	case !console.terminal && since >= min(max(elapsed/4, minLinePause), maxLinePause):
		console.event(fmt.Sprintf("%s: %s", elapsed.Truncate(time.Second), oneLine(text)), event, append(fields, "seconds", elapsed.Seconds())...)
	default:
		return
	}
	p.shown = time.Now()
}

func (p *progress) upload(done, total int64) {
	text := fmt.Sprintf("uploading %s of %s", bytesText(done), bytesText(total))
	p.show(float64(done)/float64(max(total, 1)), text, "uploading", "bytes", done, "total_bytes", total)
}

// once reports whether this is the first call with a key.
func (p *progress) once(key string) bool {
	first := !p.said[key]
	p.said[key] = true
	return first
}

func (p *progress) update(seen figures.Snapshot) {
	job, console := seen.Job, p.app.console
	for _, note := range seen.Notes() {
		if p.once(note) {
			console.sayf("%s", note)
		}
	}
	if job.State.Ended() {
		return
	}
	if why := seen.Waiting(); why != p.waiting {
		p.waiting = why
		p.app.sayWaiting(job, why)
	}
	if why := seen.HeldBack(); why != p.heldBack {
		p.heldBack = why
		p.app.sayHeldBack(job, why)
	}
	for _, loss := range seen.Fleet.Losses(job) {
		if p.once("lost " + loss.Worker) {
			console.event(fmt.Sprintf("worker %s was lost in step %s", loss.Worker, oneLine(job.Step)),
				"worker lost", "job", job.ID, "step", job.Step, "worker", loss.Worker)
		}
	}
	if slow := seen.Straggler(); slow != nil && p.once(fmt.Sprint("slow ", job.Step, slow.Task)) {
		console.event(oneLine(slow.Text)+".", "slow task", "job", job.ID, "step", job.Step, "task", slow.Task, "input", slow.Input,
			"worker", slow.Worker, "seconds", slow.Seconds, "median_seconds", slow.MedianSeconds, "advice", "--task-timeout stops and retries a task that hangs")
	}
	now := seen.Progress()
	if p.waiting == "" {
		p.show(now.Share, progressText(job, now), "progress", progressFields(seen, now)...)
	} else if console.terminal {
		p.show(now.Share, "waiting for a worker", "")
	}
}

func progressText(job *ledger.Job, now *figures.Progress) string {
	facts := []string{fmt.Sprintf("%s %d/%d", now.Step, now.Done, now.Tasks)}
	if now.Iteration > 0 {
		facts = slices.Insert(facts, 0, fmt.Sprintf("iteration %d", now.Iteration))
	}
	facts = append(facts, metricsText(job)...)
	if left := now.Left(); left != "" {
		facts = append(facts, left)
	}
	return strings.Join(facts, ", ")
}

// progressFields has the names of "progress" in --json.
func progressFields(seen figures.Snapshot, now *figures.Progress) []any {
	var metrics []any
	for _, name := range slices.Sorted(maps.Keys(seen.Job.Metrics)) {
		metrics = append(metrics, name, seen.Job.Metrics[name])
	}
	fields := []any{
		"job", seen.Job.ID, "step", now.Step, "done", now.Done, "tasks", now.Tasks, "iteration", now.Iteration,
		"share", now.Share, "of", now.Of, "cost", seen.Cost().Total, slog.Group("metrics", metrics...),
	}
	if now.SecondsLeft > 0 {
		fields = append(fields, "seconds_left", now.SecondsLeft, "at_most", now.AtMost)
	}
	return fields
}

// metricsText words a job's latest metrics and its cache hits.
func metricsText(job *ledger.Job) (facts []string) {
	for _, name := range slices.Sorted(maps.Keys(job.Metrics)) {
		facts = append(facts, fmt.Sprintf("%s %.7g", oneLine(name), job.Metrics[name]))
	}
	if t := job.Totals; t.Hits+t.DiskHits > 0 || t.Misses > 0 && job.Iterations > 1 {
		facts = append(facts, fmt.Sprintf("%d%% cache hits", 100*t.Hits/(t.Hits+t.DiskHits+t.Misses)))
	}
	return facts
}

func (a *app) sayWaiting(job *ledger.Job, why string) {
	if why != "" {
		a.console.sayf("job %s is waiting for a worker: %s.\n%s", job.ID, why, a.startAdvice(job))
	}
}

func (a *app) sayHeldBack(job *ledger.Job, why string) {
	if why != "" {
		a.console.sayf("job %s waits for its turn: %s.", job.ID, oneLine(why))
	}
}
