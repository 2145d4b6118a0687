package sim_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/jobs/components"
	"github.com/whorl-mr/whorl/jobs/pagerank"
	"github.com/whorl-mr/whorl/jobs/paths"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// graphJobs returns the built-in graph jobs, whose tasks take so long in the steps that match a pattern.
func graphJobs(steps string, work time.Duration) map[string]runtime.Definition {
	jobs, slow := sim.Jobs(pagerank.Job, components.Job, paths.Job), regexp.MustCompile(steps)
	for name, code := range maps.Clone(jobs) {
		jobs[name] = sim.ChangeSteps(code, func(step *runtime.Step) {
			if run := step.Run; slow.MatchString(step.Name) {
				step.Run = func(t *runtime.Task) (any, error) {
					if err := sim.Work(t.Ctx, work, t.SetProgress); err != nil {
						return nil, err
					}
					return run(t)
				}
			}
		})
	}
	return jobs
}

// powerLaw lists weighted edges. The i-th most frequent source has a share of them that follows i to the power -out, and targets likewise.
func powerLaw(nodes, edges int, out, in float64, prefix string) string {
	r := rand.New(rand.NewPCG(1, 1))
	sources, targets := r.Perm(nodes), r.Perm(nodes)
	draw := func(exponent float64) int {
		top := math.Pow(float64(nodes+1), 1-exponent)
		return min(int(math.Pow(1+r.Float64()*(top-1), 1/(1-exponent)))-1, nodes-1)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "source,target,weight\n%s0,%[1]s%d,1\n", prefix, sources[0])
	for range edges {
		fmt.Fprintf(&text, "%s%d,%[1]s%[3]d,%d\n", prefix, sources[draw(out)], targets[draw(in)], 1+r.IntN(9))
	}
	return text.String()
}

func rankFlags(iterations int) map[string]any {
	return map[string]any{"Damping": 0.85, "MaxIter": iterations}
}

// onGraph runs a graph job on three splits and three partitions.
func onGraph(name string, flags any, edges string) func(*sim.Fleet) *ledger.Spec {
	return func(f *sim.Fleet) *ledger.Spec {
		spec := f.Spec("graph-"+name, name, flags, edges) // the id names the input
		spec.ID = "job"
		spec.SplitSize, spec.Reducers, spec.Output = int64(len(edges)/3+1), 3, "az://out/result"
		return spec
	}
}

func TestFourWorkersEachHoldAQuarter(t *testing.T) {
	edges := powerLaw(60_000, 120_000, 0, 0, "node-")
	held := func(workers int) (most int64) {
		sim.Run(t, sim.Azure(1, graphJobs("rank", 100*time.Millisecond)), func(f *sim.Fleet) {
			startFleet(f, workers, worker.Config{})
			spec := f.Spec("job", "pagerank", rankFlags(100), edges)
			spec.SplitSize, spec.Reducers = int64(len(edges)/16+1), 32
			f.Submit(spec)
			f.Until("job", func(job *ledger.Job) bool { return job.Iterations >= 4 })
			view, err := fleet.Read(f.Ctx, f.Direct)
			f.Must(err)
			for _, w := range view.Workers {
				most = max(most, w.Cached)
			}
		})
		return most
	}
	one, four := held(1), held(4)
	if t.Logf("one worker holds %d bytes, and the fullest of four %d", one, four); four == 0 || float64(four) > 0.32*float64(one) {
		t.Error("that is not about a quarter")
	}
}

// The bytes are all that the worker uploads, rows and snapshots included. With -distant the grid has 1,000 x 1,000 nodes.
func TestARoundStoresWhatChanged(t *testing.T) {
	side := 200
	if *distant {
		side = 1000
	}
	var grid strings.Builder
	for node := range side * side {
		if node%side > 0 {
			fmt.Fprintln(&grid, node-1, node)
		}
		if node >= side {
			fmt.Fprintln(&grid, node-side, node)
		}
	}
	opt := sim.Azure(1, graphJobs("^$", 0))
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.Submit(f.Spec("job", "paths", map[string]any{"From": []string{"0"}, "Undirected": true}, grid.String()))
		f.Start(worker.Config{})
		first := f.Until("job", func(job *ledger.Job) bool { return job.Iterations > 0 })
		before := f.Account.Stats().Uploaded
		last := f.Until("job", func(job *ledger.Job) bool { return job.Step != "search" })
		rounds := int64(last.Iterations - first.Iterations)
		each := (f.Account.Stats().Uploaded - before) / max(rounds, 1)
		if t.Logf("%d rounds store a mean of %d bytes", rounds, each); rounds < int64(side) || each > 64_000 {
			t.Error("the limit is 64,000")
		}
	})
}

// rankPerEdge is a task's time for each edge of its block. The benchmark's graph takes 5.4 ns, mail
// included, and this allows for blocks that are 17 times as large.
const rankPerEdge = 10 * time.Nanosecond

// The real job ranks a graph of a thousandth the size, in the 128 partitions that the whole would get. Each byte of its mail stands for 1,000.
func TestDistantPageRank(t *testing.T) {
	measureDistant(t)
	const (
		nodes, edges, weight, partitions = 42_000_000, 1_400_000_000, 1000, 128
		rounds, target                   = 12, 3 * time.Second
	)
	for _, skew := range []float64{0.5, 0.9} {
		opt := sim.Distant(*firstSeed, graphJobs("^rank$", edges/partitions*rankPerEdge))
		// Only the rounds' blobs are weighted, since loading is not measured.
		var ranking atomic.Bool
		tasksBlob := regexp.MustCompile(`-t-[0-9a-f]+$`)
		opt.Bandwidth.Weight = func(blob string) int64 {
			if ranking.Load() && tasksBlob.MatchString(blob) {
				return weight
			}
			return 1
		}
		input := powerLaw(nodes/weight, edges/weight, skew, 0.8, "")
		sim.Run(t, opt, func(f *sim.Fleet) {
			startFleet(f, 16, worker.Config{Slots: 8})
			spec := f.Spec("job", "pagerank", rankFlags(rounds), input)
			spec.Reducers = partitions
			f.Submit(spec)
			f.Until("job", func(job *ledger.Job) bool { return job.Step == "start" })
			ranking.Store(true)
			before := f.Account.Stats()
			f.Until("job", func(job *ledger.Job) bool { return job.Iterations == rounds })
			after := f.Account.Stats()
			f.Wait("job")
			records := iterations(f, "job")
			first, last := records[0], records[len(records)-1]
			mean := last.Start.Add(last.Wall).Sub(first.Start) / rounds
			t.Logf("sources' exponent %.1f: an iteration takes a mean of %.2f s, %d requests, %.2f GB up and %.2f GB down", skew, mean.Seconds(),
				(after.Calls-before.Calls)/rounds, float64(after.Uploaded-before.Uploaded)/rounds/1e9, float64(after.Downloaded-before.Downloaded)/rounds/1e9)
			if mean > target {
				t.Errorf("missed: the target is %s", target)
			}
		})
	}
}
