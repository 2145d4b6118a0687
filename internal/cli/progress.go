package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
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
	// noted holds the job's notes that have been shown, and waiting the reason last given for a wait.
	noted    map[string]bool
	waiting  string
	heldBack string
}

func (a *app) newProgress() *progress {
	return &progress{app: a, began: time.Now(), shown: time.Now(), noted: map[string]bool{}}
}

// show draws a bar or writes a line, if it is time for one.
func (p *progress) show(done, total int64, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	console, elapsed := p.app.console, time.Since(p.began)
	switch since := time.Since(p.shown); {
	case console.terminal && since >= drawEvery:
		filled := int(barWidth * min(done, total) / max(total, 1))
		console.status(fmt.Sprintf("[%-*s] %s %s", barWidth, strings.Repeat("=", filled), elapsed.Truncate(time.Second), text))
	case !console.terminal && since >= min(max(elapsed/4, minLinePause), maxLinePause):
		console.sayf("%s: %s", elapsed.Truncate(time.Second), oneLine(text))
	default:
		return
	}
	p.shown = time.Now()
}

func (p *progress) upload(done, total int64) {
	p.show(done, total, fmt.Sprintf("uploading %s of %s", bytesText(done), bytesText(total)))
}

func (p *progress) update(seen submit.Progress) {
	job := seen.Job
	for _, note := range sched.Notes(seen.Fleet, job) {
		if !p.noted[note] {
			p.noted[note] = true
			p.app.console.sayf("%s", note)
		}
	}
	if job.State.Ended() {
		return
	}
	if why := submit.Waiting(job, seen.Fleet); why != p.waiting {
		if p.waiting = why; why != "" {
			p.app.sayWaiting(job, why)
		}
	}
	if why := submit.HeldBack(job, seen.Fleet); why != p.heldBack {
		p.heldBack = why
		p.app.sayHeldBack(job, why)
	}
	done, total := int64(seen.Done), int64(job.Tasks)
	facts := []string{fmt.Sprintf("%s %d/%d", job.Step, seen.Done, job.Tasks)}
	if job.Rounds > 0 {
		// Steps of a loop come and go too quickly for a bar, so it shows the way to the last iteration.
		done, total = int64(job.Iterations)*total+done, int64(job.Rounds)*total
		facts = slices.Insert(facts, 0, fmt.Sprintf("iteration %d", job.Iterations+1))
	}
	switch {
	case p.waiting == "":
		p.show(done, total, strings.Join(append(facts, figures(job)...), ", "))
	case p.app.console.terminal:
		p.show(done, total, "waiting for a worker")
	}
}

// figures words a job's latest metrics and its cache hits.
func figures(job *ledger.Job) (facts []string) {
	for _, name := range slices.Sorted(maps.Keys(job.Metrics)) {
		facts = append(facts, fmt.Sprintf("%s %.7g", oneLine(name), job.Metrics[name]))
	}
	if t := job.Totals; t.Hits+t.DiskHits > 0 || t.Misses > 0 && job.Iterations > 1 {
		facts = append(facts, fmt.Sprintf("%d%% cache hits", 100*t.Hits/(t.Hits+t.DiskHits+t.Misses)))
	}
	return facts
}

func (a *app) sayWaiting(job *ledger.Job, why string) {
	a.console.sayf("job %s is waiting for a worker: %s.\n%s", job.ID, why, a.startAdvice(job))
}

func (a *app) sayHeldBack(job *ledger.Job, why string) {
	if why != "" {
		a.console.sayf("job %s waits for its turn: %s.", job.ID, oneLine(why))
	}
}

// startAdvice says how to give a job a worker.
func (a *app) startAdvice(job *ledger.Job) string {
	worker, wait := []string{"worker"}, []string{"wait", job.ID}
	if job.Binary != nil {
		return a.shippedAdvice(job)
	}
	if job.Commands {
		worker = append(worker, "--allow-shipped")
	}
	if !a.store.Local {
		wait = append(wait, "--slots", "N")
	}
	if _, why, _ := submit.CodeFor(job, a.jobs); why != "" {
		return fmt.Sprintf("Start one with the command '%s' of the build that submitted the job.", strings.Join(worker, " ")) + a.shipInstead(job)
	}
	return fmt.Sprintf("Start one with '%s', or run the job here with '%s'.", a.line(worker...), a.line(wait...)) + a.shipInstead(job)
}
