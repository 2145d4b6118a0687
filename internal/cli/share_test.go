package cli_test

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/storage/embedded"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func TestPoolsRefuseNonsense(t *testing.T) {
	p := newPlace(t)
	p.ok(words("pools set a --weight 3 --capacity 60% --policy mbsp")...)
	before := p.ok(words("pools set a --max-jobs 2 --json")...).shows(`"name":"a","weight":3,"min_share":0,"capacity":60,"max_jobs":2,"policy":"mbsp"`).stdout.String()
	for line, cause := range map[string]string{
		"pools set b --capacity 41":             "add up to 101%",
		"pools set a --capacity 101":            "between 0 and 100",
		"pools set a --min-share 1 --weight -1": "cannot be negative",
		"pools set a --weight NaN":              "the weight is NaN",
		"pools set a --policy lifo":             `unknown policy "lifo"`,
		"pools set a/b":                         "letters, digits",
		"pools user ada --max-jobs -1":          "cannot be negative",
		"pools locality 100":                    "the locality is 100",
		"pools remove b":                        `no pool "b"`,
		"rates --queue -1":                      "cannot be negative",
	} {
		p.start(words(line)...).exits(2).says(cause)
	}
	p.ok("pools", "--json").prints(before)
	if listed := p.ok(words("pools remove a")...).stdout.String(); strings.Contains(listed, "mbsp") {
		t.Errorf("after its removal:\n%s", listed)
	}
}

func TestWorkersShowsWholeUnitsOfUptime(t *testing.T) {
	p := newPlace(t)
	store, err := embedded.Open(t.Context(), p.getenv("WHORL_STORAGE"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for id, up := range map[string]time.Duration{"new": 0, "old": 5*time.Hour + 12*time.Minute, "older": 76 * time.Hour} {
		if err := fleet.Beat(t.Context(), ledger.New(store), &fleet.Worker{ID: id, Slots: 1, Started: time.Now().Add(-up)}); err != nil {
			t.Fatal(err)
		}
	}
	if r := p.ok("workers").shows("5h12m -", "3d4h -"); !regexp.MustCompile(`(?m)^new .* \d+s +-$`).Match(r.stdout.Bytes()) {
		r.fatalf("the new worker's time is not in whole seconds")
	}
}

func TestSimulate(t *testing.T) {
	p := newPlace(t)
	trace := p.write("trace.csv", "id,map,shuffle\nA,3,1\nB,5,1\nC,5,8\nD,7,7\nE,7,8\nF,3,6\n")
	p.ok("simulate", trace, "--policy", "mbsp", "--json").
		shows(`"order":["F","A","C","B","E","D"]`, `"completions":[6,7,15,16,24,31]`, `"mean_completion":16.5`)
	p.ok("simulate", trace, "--policy", "dwsp", "--groups", "2", "--json").shows(`"completions":[3,11,13,19,26,34]`)
	p.ok("simulate", trace, "--policy", "wwsp", "--groups", "2", "--json").shows(`"completions":[6,8,11,19,26,34]`)
	p.ok("__complete", "simulate", trace, "--policy", "max").prints("maxtotal\nmaxsrpt\n")
	p.start("simulate", trace, "--groups", "0").exits(2).says("--groups")
	p.ok("simulate", trace).shows("refine", "16.333333", "lower bound")
	p.start("simulate", trace, "--policy", "lifo").exits(2).says("unknown policy")
	p.start("simulate", p.write("bad.csv", "id,map,shuffle\nA,3,-1\n"), "--policy", "fifo").exits(1).says("bad.csv, line 2", "negative").prints("")
}

func TestCostsAndBudgets(t *testing.T) {
	p := newPlace(t)
	input := p.write("numbers.csv", sequence(100))
	p.ok(words("rates --slot-hour 3600 --table 10000 --queue 0 --blob-reads 0 --blob-writes 0")...)
	p.ok("sum", input, "--dry-run").shows("plan", "single", "no earlier sum job")
	p.ok("jobs", "--json").prints(`{"jobs":[]}` + "\n")

	p.start("sum", input, "--id", "dear", "--budget", "0.5").exits(1).says("stopped at its budget of 0.5", "--budget COST")
	p.ok("status", "dear").shows("resume dear --budget COST")
	p.start(words("resume dear --budget -1")...).exits(2)
	report := decode[struct {
		State    string
		Cost     ledger.Bill
		Requests struct{ Table float64 }
	}](p.ok(words("resume dear --budget 1000 --json")...))
	if c := report.Cost; report.State != "succeeded" || c.SlotSeconds <= 0 || math.Abs(c.Total-c.SlotSeconds-report.Requests.Table) > 1e-6 {
		t.Errorf("at 1 a slot-second and 1 a table request: %+v", report)
	}
	p.ok("status", "dear").shows("of a budget of 1000", "slot-seconds")
	p.ok("sum", input, "--dry-run", "--budget", "1").shows("from job dear", "stop at its budget")
	p.ok("simulate", p.write("trace.csv", p.ok("jobs", "--trace").stdout.String()), "--policy", "fifo", "--json").shows(`"order":["dear"]`)
}
