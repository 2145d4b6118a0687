package main

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/wordcount"
)

// budgetRows starts the ids of the rows that run within a small --memory.
const budgetRows = "budget/"

// sizes are the two multiples of its base size at which everything runs.
var sizes = [2]int{1, 10}

// breadth returns the rows that have no peers. Each command is a function of the multiple of its base size.
func (l *lab) breadth() []trial {
	file := func(name string, base int, g generator) func(int) string {
		return func(x int) string { return l.generated(name, l.scaled(base)*x, g) }
	}
	// A square job's work grows tenfold when its points grow by the root of ten.
	square := func(name string, base int, g generator) func(int) string {
		return func(x int) string {
			return l.generated(name, max(l.scaled(base), 10)*map[int]int{1: 100, 10: 316}[x]/100, g)
		}
	}
	var trials []trial
	add := func(id, program, job string, input func(int) string, flags ...string) {
		trials = append(trials, bothWays(id, func(x int) []string { return slices.Concat([]string{program, job, input(x)}, flags) }))
	}
	builtIn, readers := l.program("cmd/whorl"), l.benchJobs()
	logs, table := file("log.txt", 50_000, logLines), file("quoted.csv", 40_000, quotedCSV)
	jsonLines, parquet := file("orders.jsonl", 40_000, orderLines), file("orders.parquet", 100_000, orderParquet)
	long, distinct, skewed := file("long.txt", 1000, longKeys), file("distinct.txt", 100_000, distinctKeys), file("skewed.txt", 100_000, skewedKeys)
	small := func(x int) string { return l.smallFiles(l.scaled(1000) * x) }
	fit := []string{"-k", "12", "--max-iter", "10", "--tol", "0"}

	add("wordcount-small-files", builtIn, "wordcount", small)
	add("wordcount-gzip", builtIn, "wordcount", file("log.txt.gz", 300_000, gzipped(logLines)))
	add("wordcount-zstd", builtIn, "wordcount", file("log.txt.zst", 100_000, zstandard(logLines)))
	add("wordcount-long-keys", builtIn, "wordcount", long)
	add("wordcount-distinct", builtIn, "wordcount", distinct)
	add("sort-logs", builtIn, "sort", logs)
	add("sort-long-keys", builtIn, "sort", long)
	add("sort-skewed", builtIn, "sort", skewed)
	add("pagerank-text-ids", builtIn, "pagerank", file("links.tsv", 100_000, textEdges), twenty...)
	add("kmeans-quoted-csv", builtIn, "kmeans", table, fit...)
	add("kmeans-json-lines", builtIn, "kmeans", jsonLines, fit...)
	add("kmeans-parquet", builtIn, "kmeans", parquet, fit...)
	add("kmeans-labels", builtIn, "kmeans", table, append(fit, "--standardize", "--labels", "--keep", "id")...)
	add("predict", builtIn, "predict", table, "--model", l.model(table(1), fit), "--keep", "id")
	add("mds", builtIn, "mds", square("distances.csv", 600, distances), twenty...)
	add("align", builtIn, "align", square("genes.fasta", 60, genes))
	add("stream-map", builtIn, "stream", logs, "--mapper", "cut -d' ' -f3,5")
	add("stream-reduce", builtIn, "stream", logs, "--mapper", "cut -d' ' -f3", "--reducer", "uniq -c")
	add("records-csv", readers, "csv", table)
	add("records-json-lines", readers, "jsonl", jsonLines)
	add("records-parquet", readers, "parquet", parquet)
	add("records-files", readers, "files", func(x int) string { return l.smallFiles(l.scaled(100) * x) })
	add("components-text-ids", builtIn, "components", file("links.tsv", 100_000, textEdges))

	trials = append(trials, l.commands())
	for _, job := range []string{"sort", "wordcount"} {
		trials = append(trials,
			l.budget(job, "all keys differ", "distinct", file("distinct.txt", 4_000_000, distinctKeys)),
			l.budget(job, "one key has half the records", "skewed", file("skewed.txt", 4_000_000, skewedKeys)))
	}
	return append(trials, plainCopy(file("distinct.txt", 4_000_000, distinctKeys)))
}

// plainCopy shows how the machine itself takes ten times the bytes. Like a sort, it writes them twice and flushes the second copy.
func plainCopy(input func(int) string) trial {
	const script = `dd bs=1M if="$1" of="$2.runs" && dd bs=1M if="$2.runs" of="$2" conv=fsync && rm "$2.runs"`
	id := budgetRows + "plain-copy"
	return trial{name: id, rows: []row{growth(id+"/time", "Without Whorl: `dd` of 2 GB, twice in a row", func(x int) *entrant {
		args := []string{"sh", "-c", script, "sh", input(x)}
		return &entrant{name: "dd", args: args, run: func(s *site, out string) (sample, error) {
			r, err := s.outside(args, out)
			return r.sample, err
		}}
	})}}
}

// growth makes the row that ten times the size takes at most twelve times as long.
func growth(id, work string, at func(x int) *entrant) row {
	var entrants [len(sizes)]*entrant
	for i, x := range sizes {
		entrants[i] = once(at(x))
		entrants[i].name, entrants[i].order = fmt.Sprintf("%s, %dx", entrants[i].name, x), x
	}
	return versus(id, work, wholeCommand, 0, entrants[1], entrants[0]).
		within("12 x the time of a tenth", func(s sample) float64 { return 12 * s.seconds })
}

// bothWays runs a job on both back ends, which must write the same bytes.
func bothWays(id string, args func(x int) []string) trial {
	return trial{name: id, rows: []row{
		growth(id+"/embedded", id+", embedded", func(x int) *entrant { return embedded("embedded", args(x)) }),
		growth(id+"/azurite", id+", Azurite", func(x int) *entrant { return onAzurite("Azurite", args(x)) }),
	}}
}

func (l *lab) budget(job, keys, id string, input func(int) string) trial {
	id = budgetRows + job + "-" + id
	work := fmt.Sprintf("`%s` of 2 GB in `--memory 256MiB`, %s", job, keys)
	grows := growth(id+"/time", work, func(x int) *entrant { return embedded("embedded", l.whorl(job, input(x), "--memory", "256MiB")) })
	return trial{name: id, rows: []row{
		grows, versus(id+"/memory", work+": peak memory", peakMemory, 0, grows.whorl).within("1.5 x the budget", fixed(1.5*(256<<20))),
	}}
}

// commands times what reads the tables, on stores that hold 100 and then 1,000 old jobs.
func (l *lab) commands() trial {
	t := trial{name: "commands, with 100 and 1,000 old jobs"}
	text := l.generated("log.txt", 10, logLines)
	for _, backEnd := range []string{"embedded", "Azurite"} {
		submitted := 0
		for _, words := range [][]string{{"jobs"}, {"status", "old-0"}, {"logs", "old-0"}, {"workers"}, {"pools"}, {"gc", "--dry-run"}} {
			name := words[0] + ", " + backEnd
			id := "command-" + words[0] + "/" + strings.ToLower(backEnd)
			t.rows = append(t.rows, growth(id, name+", with 1,000 old jobs", func(x int) *entrant {
				return &entrant{name: name, args: l.whorl(words...), run: func(s *site, _ string) (sample, error) {
					open := s.azurite
					if backEnd == "embedded" {
						open = func() (string, error) { return s.embedded("store") }
					}
					spec, err := open()
					if err != nil {
						return sample{}, err
					}
					if want := l.scaled(100) * x; submitted < want {
						if err := s.oldJobs(spec, text, submitted, want); err != nil {
							return sample{}, err
						}
						submitted = want
					}
					r, err := timed(command(s.ctx, spec, l.whorl(words...)...))
					return r.sample, err
				}}
			}))
		}
	}
	return t
}

// oldJobs submits and cancels the jobs old-from to old-(to-1).
func (s *site) oldJobs(spec, input string, from, to int) error {
	if err := s.need(input); err != nil {
		return err
	}
	client, err := whorl.Connect(s.ctx, spec)
	if err != nil {
		return err
	}
	defer client.Close()
	jobs, ctx := errgroup.WithContext(s.ctx)
	jobs.SetLimit(4)
	for i := from; i < to; i++ {
		jobs.Go(func() error {
			id, err := client.Submit(ctx, wordcount.Job, whorl.Submission{ID: fmt.Sprint("old-", i), Inputs: []string{input}})
			if err != nil {
				return err
			}
			return client.Cancel(ctx, id)
		})
	}
	return jobs.Wait()
}
