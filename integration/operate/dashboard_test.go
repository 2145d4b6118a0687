//go:build unix

package operate

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// dashboard is what the tests of the dashboard share: one store, one browser and, once it has started, one server.
type dashboard struct {
	*browser
	azurite *testenv.AzuriteServer
	// staged and whorl are two programs on the store.
	staged, whorl *rig.Site
	// holder is the worker that holds a task of the job "forty".
	server, holder *rig.Process
	// The server reaches the store's tables through a proxy that can be cut, and that counts queries of the whole index.
	cut        atomic.Bool
	indexReads atomic.Int32
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	azurite, err := testenv.StartAzurite()
	testenv.Require(t, err)
	t.Cleanup(azurite.Stop)
	d := &dashboard{azurite: azurite, staged: newSite(t, azurite.ConnectionString), whorl: rig.New(t, azurite.ConnectionString)}
	d.browser = newBrowser(t)

	d.run("DefaultTokenAndEmptyStore", d.defaultToken)
	// These jobs run, and the killed worker's lease runs out, while the next tests wait for warnings.
	d.startBuiltins(t)
	lost, rescuer := d.killAWorker(t)
	d.run("TokenFieldBehindTLS", d.tokenField)
	d.run("StoppedServer", d.stoppedServer)
	d.run("CutStore", d.cutStore)
	d.run("LostWorker", func(t *testing.T) { d.lostWorker(t, lost, rescuer) })
	d.run("FailedMapper", d.failedMapper)
	d.run("FinalInertia", d.finalInertia)
	d.run("SlowestTaskAndPlan", d.slowestTask)
	d.run("OnlyChangesAreFetched", d.onlyChanges)
	d.run("ScrollSearchAndFocus", d.scrollSearchAndFocus)
	d.run("LiveLoop", d.liveLoop)
	d.run("TextStaysText", d.textStaysText)
	d.run("CountsOnAfterADrain", d.countsOn)
	d.run("CancelledInItsFirstStep", d.cancelled)
	d.run("Workers", d.workersPage)
}

func statusOf(t *testing.T, client *http.Client, address string) int {
	response, err := client.Get(address)
	testenv.Require(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func (d *dashboard) defaultToken(t *testing.T) {
	server := d.whorl.Start("ui", "--listen=127.0.0.1:0")
	link := server.FirstLine()
	address, token, _ := strings.Cut(link, "/?token=")
	for path, want := range map[string]int{"/metrics": 200, "/healthz": 200, "/api/jobs": 401, "/api/fleet": 401} {
		if got := statusOf(t, http.DefaultClient, address+path); got != want {
			t.Errorf("%s gives %d without a token, want %d", path, got, want)
		}
	}
	d.do(chromedp.Navigate(address))
	d.sees(1, "#sign-in", "needs its token")

	d.do(chromedp.Navigate(link))
	d.sees(1, ".empty", d.azurite.Blob)
	d.sees(1, ".empty pre", "whorl wordcount -")
	d.until("!(location.href + document.documentElement.outerHTML).includes(%q)", token)
	if strings.Contains(server.Stderr(), token) {
		t.Error("the server logs its token")
	}
	d.looksRight()
	d.press("#to-fleet")
	d.sees(1, "#workers", "No worker is here")
}

// relay returns a proxy for a server on loopback, which first calls inspect.
func relay(t *testing.T, target string, inspect func(*http.Request)) http.Handler {
	address, err := url.Parse(target)
	testenv.Require(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inspect(r)
		proxy.ServeHTTP(w, r)
	})
}

// fill lists 1,000 jobs whose ids differ only at their end. The first 20 stay above those that tests run.
func (d *dashboard) fill(t *testing.T) {
	tables := d.whorl.Ledger().Store.Tables
	var group errgroup.Group
	group.SetLimit(8)
	for i := range 1000 {
		at := time.Now().Add(time.Duration(20-i) * time.Hour)
		job := ledger.Summary{State: ledger.Succeeded, Submitted: at, Changed: at}
		job.ID, job.Name = fmt.Sprintf("nightly-wordcount-of-all-the-logs-from-europe-west-%04d", i), "wordcount"
		if i == 995 {
			job.Sample = 0.05
		}
		group.Go(func() error {
			return rows.Put(t.Context(), tables, storage.Partition{Table: "index", Key: "jobs"}, job.ID, job, storage.Condition{})
		})
	}
	testenv.Require(t, group.Wait())
}

// tokenField starts the server that all later tests use, behind a TLS proxy and under a path.
func (d *dashboard) tokenField(t *testing.T) {
	const token = "a token/for+these=tests"
	d.fill(t)
	endpoint := regexp.MustCompile(`TableEndpoint=(http://[\d.:]+)`).FindStringSubmatch(d.whorl.Storage)[1]
	tables := httptest.NewServer(relay(t, endpoint, func(r *http.Request) {
		if d.cut.Load() {
			panic(http.ErrAbortHandler)
		}
		if strings.Contains(r.URL.Query().Get("$filter"), "'jobs'") {
			d.indexReads.Add(1)
		}
	}))
	site := *d.whorl
	site.T.Cleanup(tables.Close)
	site.Storage, site.Env = strings.Replace(site.Storage, endpoint, tables.URL, 1), []string{"WHORL_UI_TOKEN=" + token}
	d.server = site.Start("ui", "--listen=127.0.0.1:0")
	proxy := httptest.NewTLSServer(http.StripPrefix("/whorl", relay(t, d.server.FirstLine(), func(r *http.Request) {
		if strings.Contains(r.RequestURI, "these") {
			site.T.Error("a proxy would log the token")
		}
	})))
	site.T.Cleanup(func() {
		_ = d.server.Kill() // if a test has left it stopped, Close would wait for its answers
		proxy.Close()
	})
	if got := statusOf(t, proxy.Client(), proxy.URL+"/whorl/metrics"); got != http.StatusUnauthorized {
		t.Errorf("through the proxy, /metrics gives %d without a token", got)
	}

	d.do(chromedp.Navigate(proxy.URL + "/whorl/#/?q=west-099"))
	d.enter("#token", "wrong\r")
	d.sees(1, "#sign-in", "not this dashboard's token")
	d.looksRight()
	d.enter("#token", token+"\r")
	d.sees(10, "#jobs a.name", "nightly-wordcount-of-all-the-logs-from-europe-west-099")
	d.do(chromedp.Reload())
	d.sees(10, "#jobs a.name", "")
	d.sees(1, "#jobs tbody tr", "on a 5% sample")
	if said := d.server.FirstLine() + d.server.Stderr(); strings.Contains(said, "these") {
		t.Errorf("the server prints a token that the user chose: %s", said)
	}
}

// warns checks that a fault brings a warning with the data's age, in sight on a scrolled page.
func (d *dashboard) warns(t *testing.T, fault func()) {
	d.open("/")
	d.sees(50, "#jobs a.name", "")
	d.until(`trouble.textContent === ""`)
	d.script(`scrollTo(0, 900); window.first = ""; new MutationObserver(() => first ||= trouble.textContent).observe(trouble, {childList: true})`)
	fault()
	d.until(`first.includes("Not up to date") && trouble.getBoundingClientRect().top === 0`)
	// A starved machine may delay one tab's timers, so the quickest tab counts.
	var ages []int
	for _, tab := range d.tabs {
		ages = append(ages, evaluate[int](t, tab, `+first.match(/This data is (\d+) s old/)?.[1] || 60`))
	}
	if slices.Min(ages) > 5 {
		t.Errorf("the warning came when the data was %v seconds old", ages)
	}
	t.Logf("the warning came at an age of %v s", ages)
}

func (d *dashboard) stoppedServer(t *testing.T) {
	d.warns(t, func() { testenv.Require(t, d.server.Signal(syscall.SIGSTOP)) })
	d.looksRight()
	testenv.Require(t, d.server.Signal(syscall.SIGCONT))
	d.until(`trouble.textContent === ""`)
}

func (d *dashboard) cutStore(t *testing.T) {
	d.warns(t, func() { d.cut.Store(true) })
	d.open("/fleet")
	d.sees(1, "main", "Waiting for data")
	d.sees(1, "#trouble", "No data has arrived yet")
	d.looksRight()
	d.cut.Store(false)
	d.sees(1, "#pools", "default")
	d.until(`trouble.textContent === ""`)
}

func (d *dashboard) onlyChanges(t *testing.T) {
	d.open("/")
	d.sees(1, ".button", "all 1,004")
	atStart := d.indexReads.Load()
	for _, tab := range d.tabs {
		tab.unchanged.Store(false)
	}
	for _, tab := range d.tabs {
		rig.Until(t, "an answer of 304", tab.unchanged.Load)
	}
	d.staged.Run("cancel", d.staged.Detach("halve", "--tasks=1", "--rounds=1", "--id=brief"))
	d.sees(1, "#jobs .badge", "cancelled")
	if reads := d.indexReads.Load(); atStart == 0 || reads != atStart {
		t.Errorf("the server has made %d queries of the index, want only the %d of its start", reads, atStart)
	}
}

func (d *dashboard) scrollSearchAndFocus(*testing.T) {
	const link = `a[href="#/jobs/brief"]`
	d.press(link)
	d.sees(1, "h1", "brief")
	d.until("scrollY === 0")
	d.script("history.back()")
	d.until("scrollY > 0 && document.querySelector(%q)?.getBoundingClientRect().bottom < innerHeight", link)
	d.press(".pager a:last-child")
	d.sees(1, ".pager", "51–100")
	d.until("scrollY === 0")

	d.enter("input", "0998")
	d.sees(1, "#jobs a.name", "")
	d.script("history.back()")
	d.sees(50, "#jobs a.name", "")
	d.until(`document.querySelector("input").value === ""`)

	d.open("/")
	d.enter(link, "")
	d.staged.Detach("halve", "--tasks=1", "--rounds=1", "--id=newcomer")
	d.sees(1, "#jobs a.name", "newcomer")
	d.do(chromedp.KeyEvent("\r"))
	d.sees(1, "h1", "brief")
}

func (d *dashboard) workersPage(t *testing.T) {
	d.staged.Start("worker", "--memory=1GiB", "--cache=40MiB")
	d.open("/fleet")
	d.sees(1, "#workers .gauge", "0 B / 40 MiB")
	full := &fleet.Worker{ID: "a-worker-with-a-full-cache", Slots: 1, Memory: 1 << 30, Cached: 40 << 20, CacheLimit: 40 << 20}
	testenv.Require(t, fleet.Beat(t.Context(), d.whorl.Ledger(), full))
	d.sees(1, `#workers .gauge:has(.load[width="100%"])`, "40 MiB / 40 MiB")
	d.looksRight()
	d.enter("input", "zzz")
	d.sees(1, "#workers", "No worker matches")
}
