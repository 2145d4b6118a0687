//go:build unix

package operate

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
)

// status returns what the terminal says of a job, which the page must agree with.
func (d *dashboard) status(t *testing.T, id string) (report figures.Report) {
	testenv.Require(t, json.Unmarshal([]byte(d.whorl.Run("status", id, "--json")), &report))
	return report
}

// formatted returns a number as one of the page's functions writes it.
func (d *dashboard) formatted(function string, x float64) string {
	return evaluate[string](d.t, d.tabs[0], fmt.Sprintf(`import("./format.js").then(f => f.%s(%v))`, function, x))
}

// worker starts one that ends with the subtest.
func (d *dashboard) worker(t *testing.T, args ...string) *rig.Process {
	worker := d.staged.Start(append([]string{"worker", "--cost=3600"}, args...)...)
	t.Cleanup(func() {
		_ = worker.Signal(syscall.SIGTERM) // it may have ended already
		<-worker.Done()
	})
	return worker
}

// turnstile answers one request for each value that is sent to pass.
type turnstile struct {
	url           string
	arrived, pass chan struct{}
}

func newTurnstile(t testing.TB) turnstile {
	gate := turnstile{arrived: make(chan struct{}, 100), pass: make(chan struct{}, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		gate.arrived <- struct{}{}
		select {
		case <-gate.pass:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	gate.url = server.URL
	return gate
}

func (d *dashboard) liveLoop(t *testing.T) {
	gate, open := newGate(t)
	d.staged.Detach("halve", "--tasks=4", "--rounds=6", "--gate="+gate, "--gate-round=2", "--id=live")
	d.open("/jobs/live")
	d.sees(1, "#waiting", "Waiting for a worker")
	d.worker(t, "--slots=2")
	defer open()
	d.sees(1, ".heading .progress", "iteration 3")
	d.sees(2, "#timeline .bar.running", "")
	d.sees(2, "#iterations .column", "")
	d.sees(1, "#plan .looped[aria-current]", "halve")
	d.looksRight()
	open()
	d.sees(1, "h1 .badge", "succeeded")
	d.sees(6, "#convergence circle", "")
	d.sees(0, "#timeline .bar.running", "")
	d.sees(1, ".tile", "Cache hits83.3%")
	d.press(`#convergence .chart a:last-of-type`)
	d.sees(1, "#tip:not([hidden])", "size 0.015625")
}

// textStaysText opens a failed task whose file, step, error and log are all markup.
func (d *dashboard) textStaysText(t *testing.T) {
	const markup = `<img src=x onerror=document.title=1>`
	d.worker(t)
	d.staged.Detach("refuse", d.staged.Write(markup+".txt", markup+" AccountKey="+d.azurite.Key+"\n"), "--id=broken")
	staysText := func() {
		t.Helper()
		d.sees(0, "main img, main b", "")
		d.until("!document.body.outerHTML.includes(%q)", d.azurite.Key)
		d.looksRight()
	}
	d.open("/?q=<img")
	d.sees(1, "#jobs .badge", "failed")
	d.sees(1, "#jobs tbody tr", markup+".txt")
	staysText()
	d.press("#jobs a.name")
	d.sees(1, "#error", "cannot use "+markup)
	d.sees(4, "#timeline .bar.failed", "")
	d.sees(1, "#plan .name", "<b>read</b>")
	staysText()
	d.press("#error a")
	d.sees(1, "h1", "<b>read</b>, task 0")
	d.sees(1, "#input", markup+".txt")
	d.sees(4, "pre.error", "cannot use "+markup)
	d.sees(4, "pre.log", "looking at "+markup)
	staysText()
	// Should a script ever insert markup, the browser refuses.
	d.until(`(() => { try { document.body.innerHTML = "<b>" } catch { return true } })()`)
}

// countsOn leaves the job "forty" in its first step, with a task running on the second worker.
func (d *dashboard) countsOn(t *testing.T) {
	gate := newTurnstile(d.staged.T)
	d.staged.Detach("halve", "--tasks=40", "--rounds=1", "--gate="+gate.url, "--id=forty")
	d.open("/jobs/forty")
	first := d.staged.Start("worker", "--slots=1", "--cost=3600", "--log-level=info")
	for range 17 {
		<-gate.arrived
		gate.pass <- struct{}{}
	}
	<-gate.arrived
	testenv.Require(t, first.Signal(syscall.SIGTERM))
	first.Await("draining")
	gate.pass <- struct{}{}
	leaves(t, first)

	d.holder = d.staged.Start("worker", "--slots=1", "--cost=3600")
	d.sees(2, "#workers tbody tr", "")
	d.sees(1, "#timeline .bar.running", "")
	d.sees(1, ".heading .progress", "18 / 40")
	d.sees(1, "#steps tbody tr", "18 / 40")
	if done := d.status(t, "forty").Progress.Done; done != 18 {
		t.Errorf("status counts %d tasks", done)
	}
	// A slot's second costs 1, and only the open step has used as much as that.
	d.until(`[...document.querySelectorAll(".tile")].some(e => e.firstChild.textContent === "Cost" && e.children[1].textContent >= 1)`)
}

func (d *dashboard) cancelled(t *testing.T) {
	d.staged.Run("cancel", "forty")
	d.sees(1, "h1 .badge", "cancelled")
	report := d.status(t, "forty")
	step := report.Steps[len(report.Steps)-1]
	if report.Cost.Total < 1 || step.Seconds < 1 {
		t.Errorf("status gives a cost of %v, and %v s for the step", report.Cost.Total, step.Seconds)
	}
	d.sees(1, "#steps tbody tr", "halve18 / 40"+d.formatted("duration", step.Seconds))
	d.sees(1, ".tile", "Cost"+d.formatted("price", report.Cost.Total))
	d.looksRight()
	d.open("/?q=forty")
	d.sees(1, "#jobs td:last-child", d.formatted("price", report.Cost.Total))
	testenv.Require(t, d.holder.Kill())
}

// killAWorker kills the worker of the job "orphan" in mid-task, and starts the one that will recover the task.
func (d *dashboard) killAWorker(t *testing.T) (name string, rescuer *rig.Process) {
	gate, db := newTurnstile(t), d.staged.Ledger()
	d.staged.Detach("halve", "--tasks=1", "--rounds=1", "--gate="+gate.url, "--id=orphan")
	doomed := d.staged.Start("worker", "--slots=1")
	<-gate.arrived
	rig.Until(t, "a heartbeat that lists the task", func() bool {
		view, err := fleet.Read(t.Context(), db)
		testenv.Require(t, err)
		for _, w := range view.Workers {
			if a := w.Activity("orphan"); a != nil && a.Stage > 0 && len(a.Running) > 0 {
				name = w.ID
			}
		}
		return name != ""
	})
	testenv.Require(t, doomed.Kill())
	<-doomed.Done()
	close(gate.pass)
	return name, d.staged.Start("worker", "--slots=1")
}

func (d *dashboard) lostWorker(t *testing.T, name string, rescuer *rig.Process) {
	d.open("/jobs/orphan")
	d.sees(1, "h1", "orphansucceeded")
	testenv.Require(t, rescuer.Signal(syscall.SIGTERM))
	leaves(t, rescuer)
	d.sees(1, "#losses", "worker "+name+" was lost in step halve")
	d.sees(1, "#losses", "recovered 1 task")
	d.sees(1, "#timeline .bar.lost", "")
	d.sees(1, "#attempts .badge", "recovered")
	d.sees(1, "#attempts", "taken over from "+name)
}

// startBuiltins starts the jobs whose pages are opened only once they have ended.
func (d *dashboard) startBuiltins(t *testing.T) {
	site, random := d.whorl, rand.New(rand.NewPCG(1, 2))
	var points strings.Builder
	for range 20_000 {
		fmt.Fprintf(&points, "%.4f,%.4f\n", random.Float64(), random.Float64())
	}
	var large bytes.Buffer
	packer := gzip.NewWriter(&large)
	_, err := packer.Write(bytes.Repeat([]byte("to be or not to be\n"), 1_000_000))
	testenv.Require(t, err)
	testenv.Require(t, packer.Close())
	a, b, c := site.Write("a.txt", "fine\n"), site.Write("b.txt", "bad\n"), site.Write("c.txt", "fine\n")

	const mapper = `while read -r line; do [ "$line" = fine ] || { echo "cannot map $line" >&2; exit 3; }; done`
	site.Detach("stream", a, b, c, "--mapper", mapper, "--id=mapper")
	site.Detach("kmeans", site.Write("points.csv", points.String()), "-k=8", "--max-iter=6", "--id=clusters")
	site.Detach("wordcount", a, site.Write("large.txt.gz", large.String()), c, "--split-size=16KiB", "--id=words")
	site.Start("worker", "--slots=4", "--allow-shipped")
}

func (d *dashboard) failedMapper(t *testing.T) {
	d.open("/jobs/mapper")
	d.sees(1, "#error", "b.txt")
	d.sees(4, "#attempts tbody tr", "cannot map bad")
	d.sees(4, "#attempts tbody tr", "b.txt")
	d.sees(0, "#error", "c.txt, line")
	d.sees(1, "#steps .legend", "failed")
}

func (d *dashboard) finalInertia(t *testing.T) {
	d.open("/jobs/clusters")
	d.sees(1, "h1", "clusterssucceeded")
	d.sees(1, "#result .metric", fmt.Sprint("inertia ", d.status(t, "clusters").Metrics["inertia"]))
	d.until(`document.querySelector("#plan .looped").textContent.includes("cached")`)
}

func (d *dashboard) slowestTask(t *testing.T) {
	d.open("/jobs/words")
	d.sees(1, "h1", "wordssucceeded")
	steps := d.status(t, "words").Steps
	i := slices.IndexFunc(steps, func(s figures.Step) bool { return s.RecordsIn == 1_000_002 })
	if i < 0 {
		t.Fatalf("no step has read all lines: %+v", steps)
	}
	step := steps[i]
	if busy := step.Phases.Load + step.Phases.Compute; busy < 0.9*step.Slowest.Seconds {
		t.Errorf("the slowest task took %v s, and the step was busy for %v s", step.Slowest.Seconds, busy)
	}
	row := fmt.Sprintf("#steps tbody tr:nth-child(%d)", i+1)
	d.sees(1, row+" .slowest", "large.txt.gz")
	d.sees(1, row+" .slowest", d.formatted("duration", step.Slowest.Seconds))
	d.sees(1, row, "1,000,002 records")
	d.press(row + " [data-tip]")
	d.sees(1, "#tip:not([hidden])", "compute "+d.formatted("duration", step.Phases.Compute))
	d.sees(1, "#plan li:has(path)", "reads input")
	d.sees(2, "#plan li:has(path)", "reads "+step.Step) // the reducers, and the merge that they may need first
	d.sees(2, "#plan .badge", "stores shuffle")
}
