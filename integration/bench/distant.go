package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/integration/rig"
)

// distantRows starts the ids of the rows whose store is behind the rig's proxy.
const distantRows = "distant/"

// These rows take means, since a median would hide the tail.
var (
	loopTime       = measure{mean: true, of: func(s sample) float64 { return total(s.laps) }}
	laterIteration = measure{mean: true, of: func(s sample) float64 { return total(s.laps[1:]) / float64(len(s.laps)-1) }}
)

// counted measures one of a sample's counts.
func counted(name string) measure {
	return measure{mean: true, count: true, of: func(s sample) float64 { return s.counts[name] }}
}

// times returns a limit that is a multiple of another run's figure.
func times(factor float64, m measure) func(sample) float64 {
	return func(s sample) float64 { return factor * m.of(s) }
}

// distant returns the rows of real workers on a distant store.
func (l *lab) distant() []trial {
	return []trial{l.faults(), l.lostRequest(), l.largeModel(), l.stutteringWorker(), l.waitingJobs(), l.tinyJob()}
}

// modelLoop returns the command of a loop over a vector of so many bytes, whose tasks sleep.
func (l *lab) modelLoop(bytes, tasks int, sleep time.Duration, iterations int) []string {
	const lineBytes = 64
	input := l.generated("tasks.csv", tasks, func(w io.Writer, r *rand.Rand, n int) {
		for range n {
			fmt.Fprintf(w, "%.*f\n", lineBytes-3, r.Float64())
		}
	})
	return []string{
		l.benchJobs(), "model", input, "--split-size", strconv.Itoa(lineBytes),
		"--bytes", strconv.Itoa(bytes), "--sleep", sleep.String(), "--max-iter", strconv.Itoa(iterations),
	}
}

// smallLoop has iterations of about 170 ms on three workers.
func (l *lab) smallLoop() []string {
	return l.modelLoop(16_000, 12, 30*time.Millisecond, max(l.scaled(50), 3))
}

func (l *lab) faults() trial {
	calm := onDistant("calm", l.smallLoop(), 3, (*distantFleet).run)
	rough := onDistant("with faults", l.smallLoop(), 3, func(f *distantFleet, out string) (sample, error) {
		f.Set(rig.Rough)
		defer f.Set(rig.Calm)
		return f.run(out)
	})
	const work = "Distant store with faults: 50 iterations on 3 workers"
	return trial{name: "a distant store's faults", rows: []row{
		versus(distantRows+"faults-time", work, loopTime, 0, rough, calm).within("1.25 x the calm time", times(1.25, loopTime)),
		versus(distantRows+"faults-requests", work+", requests", counted("requests"), 0, rough, calm).
			within("1.1 x the calm number", times(1.1, counted("requests"))),
	}}
}

func (l *lab) largeModel() trial {
	args := l.modelLoop(1_000_000, 128, 50*time.Millisecond, max(l.scaled(10), 2))
	on := func(workers int) *entrant {
		return onDistant(fmt.Sprint(workers, " workers"), args, workers, (*distantFleet).run)
	}
	two, eight := on(2), on(8)
	moved := measure{mean: true, bytes: true, of: func(s sample) float64 { return s.counts["most bytes"] / float64(len(s.laps)) }}
	const work = "Distant store: an iteration with a 1 MB model on "
	return trial{name: "a 1 MB model on a distant store", rows: []row{
		versus(distantRows+"model-on-4", work+"4 workers", laterIteration, 0, on(4), two),
		versus(distantRows+"model-speed", work+"8 workers", laterIteration, 3, eight, two),
		versus(distantRows+"model-on-16", work+"16 workers", laterIteration, 0, on(16), two),
		versus(distantRows+"model-bytes", work+"8 workers, the busiest one's bytes", moved, 0, eight).within("a limit", fixed(8e6)),
	}}
}

func (l *lab) stutteringWorker() trial {
	without := onDistant("2 workers", l.smallLoop(), 2, (*distantFleet).run)
	with := onDistant("2 workers and one that stutters", l.smallLoop(), 3, func(f *distantFleet, out string) (sample, error) {
		ctx, stop := context.WithCancel(f.ctx)
		stuttered := make(chan error)
		go func() { stuttered <- stutter(ctx, f.workers[2]) }()
		got, err := f.run(out)
		stop()
		return got, errors.Join(err, <-stuttered)
	})
	return trial{name: "a worker that runs a tenth of the time", rows: []row{
		versus(distantRows+"stuttering-worker", "Distant store: a loop whose third worker runs 0.1 s in each second", loopTime, 0, with, without).
			within("1.3 x the time without it", times(1.3, loopTime)),
	}}
}

// stutter lets a process run for a tenth of each second, until ctx ends.
func stutter(ctx context.Context, p *os.Process) error {
	for ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
		if err := suspend(p, 900*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) lostRequest() trial {
	// The model is large enough to travel in blobs.
	e := onDistant("each kind of request lost in turn", l.modelLoop(300_000, 6, 30*time.Millisecond, 4), 3, (*distantFleet).loseEachKind)
	worst := measure{mean: true, of: func(s sample) float64 { return s.counts["worst delay"] }}
	return trial{name: "one lost request", rows: []row{
		versus(distantRows+"lost-request", "Distant store: the worst delay from one lost request", worst, 0, e).within("a limit", fixed(2)),
	}}
}

// lostPatience is how long a job may be late for a lost request before that request is made to fail. The figure stops there.
const lostPatience = 4 * time.Second

// loseEachKind runs the job again for each kind of request that it makes, and loses one request of that kind.
func (f *distantFleet) loseEachKind(out string) (sample, error) {
	if _, err := f.run(out); err != nil { // it fills the caches
		return sample{}, err
	}
	calm, err := f.rerun(out)
	if err != nil {
		return calm, err
	}
	made := map[string]int{}
	for _, r := range f.requests {
		made[kindOf(r)]++
	}
	// Delays count from the fastest of all runs, so that a calm run which happened to be slow hides none.
	fastest, slowest := calm.seconds, calm.seconds
	for _, kind := range slices.Sorted(maps.Keys(made)) {
		// The middle request of a kind comes in mid-job. If this run makes fewer, the next loses the first.
		for _, nth := range []int{made[kind] / 2, 0} {
			seconds, lost, err := f.loseOne(kind, nth, time.Duration(calm.seconds*float64(time.Second))+lostPatience, out)
			if _, failed := errors.AsType[*exec.ExitError](err); failed && lost {
				fmt.Printf("    %-50s the command fails\n", kind)
				slowest = calm.seconds + lostPatience.Seconds()
				break
			}
			if err != nil {
				return calm, fmt.Errorf("losing %s: %w", kind, err)
			}
			if !lost {
				continue
			}
			fmt.Printf("    %-50s %+.1f s\n", kind, seconds-calm.seconds)
			fastest, slowest = min(fastest, seconds), max(slowest, seconds)
			break
		}
	}
	calm.counts["worst delay"] = slowest - fastest
	calm.note = fmt.Sprint(len(made), " kinds of request")
	return calm, nil
}

// loseOne runs the job while the nth request of a kind is lost, and returns its time, or the limit if it takes longer.
func (f *distantFleet) loseOne(kind string, nth int, limit time.Duration, out string) (seconds float64, lost bool, err error) {
	if err := f.waitUntilIdle(); err != nil {
		return 0, false, err
	}
	seen := 0
	f.Choose(func(r rig.Request) rig.Fault {
		if kindOf(r) != kind {
			return ""
		}
		if seen++; seen == nth+1 {
			return rig.Lost
		}
		return ""
	})
	timer := time.AfterFunc(limit, f.DropLost)
	got, err := f.rerun(out)
	timer.Stop()
	f.Choose(nil)
	f.DropLost()
	return min(got.seconds, limit.Seconds()), seen > nth, err
}

// resource matches the table, queue or container in a request's path.
var resource = regexp.MustCompile(`^/[^/]+/([^/(]*)(\(\))?`)

// kindOf names a request by who makes it, its method, and the table, queue or container that it goes to.
func kindOf(r rig.Request) string {
	who := strings.TrimRight(r.Client, "0123456789")
	match := resource.FindStringSubmatch(r.Path)
	if match == nil {
		return fmt.Sprint(who, " ", r.Method, " ", r.Service)
	}
	return fmt.Sprint(who, " ", r.Method, " ", r.Service, " ", match[1], match[2])
}

func (l *lab) waitingJobs() trial {
	args := l.modelLoop(800, 4, 50*time.Millisecond, 2)
	few, many := waiting(10, args), waiting(max(l.scaled(200), 11), args)
	each := counted("requests each")
	const work = "Distant store: 200 waiting jobs on 3 workers"
	return trial{name: "waiting jobs", rows: []row{
		versus(distantRows+"waiting-requests", work+", requests each", each, 0, many, few).within("1.2 x those of 10 jobs", times(1.2, each)),
		versus(distantRows+"waiting-recoveries", work+", false recoveries", counted("recoveries"), 0, many).within("none", fixed(0)),
	}}
}

// waiting submits so many copies of a job, and then starts three workers.
func waiting(jobs int, args []string) *entrant {
	return &entrant{name: fmt.Sprint(jobs, " jobs"), args: args, run: func(s *site, _ string) (sample, error) {
		f, err := s.newDistantFleet(args)
		if err != nil {
			return sample{}, err
		}
		defer f.Close()
		ids, err := f.submitCopies(jobs)
		if err != nil {
			return sample{}, err
		}
		began := time.Now()
		return f.withWorkers(3, func() (sample, error) {
			if err := f.waitUntilIdle(); err != nil {
				return sample{}, err
			}
			got := sample{seconds: time.Since(began).Seconds()}
			requests := len(f.TakeRequests())
			result, recoveries, err := f.review(ids)
			got.answer = &answer{text: result}
			got.counts = map[string]float64{"requests each": float64(requests) / float64(jobs), "recoveries": float64(recoveries)}
			return got, err
		})
	}}
}

func (l *lab) tinyJob() trial {
	args := l.whorl("wordcount", l.generated("log.txt", 10, logLines))
	published := onDistant("word count of 10 lines, with -o", args, 1, (*distantFleet).serialRoundTrips)
	printed := onDistant("word count of 10 lines", args, 1, func(f *distantFleet, out string) (sample, error) {
		f.prints = true
		return f.serialRoundTrips(out)
	})
	const work = "Distant store: serial round trips of a tiny job"
	return trial{name: "a tiny job", rows: []row{
		versus(distantRows+"round-trips-printed", work, counted("round trips"), 0, printed).within("a limit", fixed(10)),
		versus(distantRows+"round-trips", work+" that publishes to `-o`", counted("round trips"), 0, published).within("a limit", fixed(10)),
	}}
}

// serialRoundTrips finds how many requests a job waits for one after another between its submission and its end,
// from how much longer it takes when every request is slower. The mean of some runs evens out when the worker polls.
func (f *distantFleet) serialRoundTrips(out string) (sample, error) {
	const latency, runs = 200 * time.Millisecond, 4
	got, err := f.run(out) // it creates the tables and queues
	if err != nil {
		return got, err
	}
	defer f.Set(rig.Calm)
	var job, command float64
	for range runs {
		var both [2]sample
		for i, conditions := range []rig.Conditions{{}, {Latency: latency, BlobLatency: latency}} {
			f.Set(conditions)
			if both[i], err = f.rerun(out); err != nil {
				return got, err
			}
		}
		job += (both[1].counts["job seconds"] - both[0].counts["job seconds"]) / runs / latency.Seconds()
		command += (both[1].seconds - both[0].seconds) / runs / latency.Seconds()
	}
	got.counts["round trips"] = job
	got.note = fmt.Sprintf("%.1f serial round trips, and %.1f in the whole command", job, command)
	return got, nil
}
