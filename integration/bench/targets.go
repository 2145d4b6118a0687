package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// twenty makes an iterative job do what the kit's peers do.
var twenty = []string{"--max-iter", "20", "--tol", "0"}

// targets returns the rows that compare Whorl with its peers.
func (l *lab) targets() []trial {
	return slices.Concat([]trial{l.kmeans()}, l.shapes(), l.embeddings(), []trial{
		l.overhead(), l.pagerank(), l.wordcount(), l.sort(), l.mds(), l.align(), l.alignProteins(), l.etl(), l.logistic(),
		l.pythonLogistic(), l.startup(), l.longRun(),
	}, l.queries(), l.graphs(), l.distant(), l.servers())
}

func versus(id, work string, m measure, target float64, whorl *entrant, peers ...*entrant) row {
	return row{id: id, work: work, measure: m, target: target, whorl: whorl, peers: peers}
}

func kmeansArgs(table, init string, k int, more ...string) []string {
	return slices.Concat([]string{"kmeans", table, "--init", init, "-k", strconv.Itoa(k)}, twenty, more)
}

func (l *lab) kmeans() trial {
	rows := l.scaled(2_000_000)
	table, init := l.points(rows, 20, 100)
	args := kmeansArgs(table, init, 100)
	peer := func(name string) *entrant { return kitPeer("kmeans", name, table, "--init", init) }
	var (
		local    = embedded("Whorl", l.whorl(args...))
		fleet    = onAzurite("Whorl on Azurite", l.whorl(args...))
		client   = embedded("Whorl's Client", append([]string{l.program("integration/bench/programs/client")}, args...))
		uncached = once(embedded("--cache 0 --disk 0", l.whorl(kmeansArgs(table, init, 100, "--cache", "0", "--disk", "0")...)))
		queued   = onAzurite("a build that queues every task", append([]string{l.withoutClaims()}, args...))
		sklearn  = peer("sklearn")
	)
	return trial{name: "k-means, 2M x 20, k=100", judge: l.kitCheck("kmeans"), rows: []row{
		versus("kmeans/iteration", "k-means, embedded: an iteration", iteration, 5, local, sklearn),
		versus("kmeans/whole", "k-means, embedded: whole command", wholeCommand, 4, local, sklearn),
		versus("kmeans/azurite-spark", "k-means, Azurite: an iteration", iteration, 5, fleet, peer("spark-rdd")),
		versus("kmeans/azurite-mllib", "k-means, Azurite: an iteration", iteration, 25, fleet, once(peer("spark-mllib"))),
		versus("kmeans/memory", "k-means, embedded: peak memory", peakMemory, 0, local).
			within("1.75 x the matrix + 150 MB", fixed(1.75*8*20*float64(rows)+150e6)),
		versus("kmeans/cache", "The cache: a k-means iteration, embedded", iteration, 0, local, uncached),
		versus("kmeans/cache-table", "The cache table: a k-means iteration, Azurite", iteration, 0, fleet, queued),
		versus("kmeans/client", "The Go API: k-means by Client.Run, whole program", wholeCommand, 0, client, local),
	}}
}

func (l *lab) shapes() (trials []trial) {
	for _, shape := range []struct {
		rows, columns, k int
		parquet          bool
	}{
		{5_000_000, 2, 4, false}, {100_000, 8, 4096, false}, {500_000, 64, 32, true}, {150_000, 128, 256, false}, {20_000, 1536, 64, false},
	} {
		table, init := l.points(l.scaled(shape.rows), shape.columns, shape.k)
		name := fmt.Sprintf("k-means, %s x %s, k=%s", comma(shape.rows), comma(shape.columns), comma(shape.k))
		id := fmt.Sprintf("shape/%d-columns", shape.columns)
		peer := kitPeer("kmeans", "sklearn", table, "--init", init)
		if shape.parquet {
			table, name, id = l.asParquet(table), name+", Parquet", id+"-parquet"
			peer = l.pythonPeer("scikit-learn", "kmeans_parquet", table, init, "20")
		}
		trials = append(trials, trial{name: name, judge: l.kitCheck("kmeans"), rows: []row{
			versus(id, name, wholeCommand, 2, embedded("Whorl", l.whorl(kmeansArgs(table, init, shape.k)...)), peer),
		}})
	}
	return trials
}

func comma(n int) string { return humanize.Comma(int64(n)) }

// tinyLloyd is k-means on 1,000 rows by a job that, like Spark's and Dask's, goes on after it has
// converged. The file of 188 kB makes two splits, as it makes two partitions for them on two cores.
func (l *lab) tinyLloyd(iterations int) []string {
	table, init := l.points(1000, 20, 10)
	return []string{l.benchJobs(), "lloyd", table, "--init", init, "--max-iter", strconv.Itoa(iterations), "--split-size", "95000"}
}

func (l *lab) benchJobs() string { return l.program("integration/bench/programs/jobs") }

func (l *lab) overhead() trial {
	table, init := l.points(1000, 20, 10)
	peer := func(name string) *entrant { return kitPeer("kmeans", name, table, "--init", init, "--max-iter", "200") }
	spark, dask := peer("spark-rdd"), peer("dask")
	const work = "An iteration with next to no work, "
	return trial{name: "next to no work", judge: l.kitCheck("kmeans"), rows: []row{
		versus("overhead/embedded", work+"embedded", iteration, 4, embedded("Whorl", l.tinyLloyd(200)), spark, dask),
		versus("overhead/azurite", work+"Azurite", iteration, 0.5, together(onAzurite("Whorl on Azurite", l.tinyLloyd(200))), spark, dask),
	}}
}

func (l *lab) pagerank() trial {
	edges := l.kitGraph()
	args := l.whorl(append([]string{"pagerank", edges}, twenty...)...)
	local, spark := embedded("Whorl", args), kitPeer("pagerank", "spark-rdd", edges)
	return trial{name: "PageRank, 5M edges", judge: l.kitCheck("pagerank"), rows: []row{
		versus("pagerank/scipy", "PageRank, embedded: whole command", wholeCommand, 2, local, kitPeer("pagerank", "scipy", edges)),
		versus("pagerank/iteration", "PageRank, embedded: an iteration", iteration, 4, local, spark),
		versus("pagerank/spark", "PageRank, embedded: whole command", wholeCommand, 4, local, spark),
		versus("pagerank/azurite", "PageRank, Azurite: whole command", wholeCommand, 2, onAzurite("Whorl on Azurite", args), spark),
	}}
}

func (l *lab) wordcount() trial {
	text := l.text(200)
	args := l.whorl("wordcount", text)
	local, spark := embedded("Whorl", args), kitPeer("wordcount", "spark-rdd", text)
	example := embedded("examples/words", []string{l.program("examples/words"), "words", text})
	rows := []row{
		versus("wordcount/duckdb", "Word count, embedded", wholeCommand, 2, local, kitPeer("wordcount", "duckdb", text)),
		versus("wordcount/spark", "Word count, embedded", wholeCommand, 4, local, spark),
		versus("wordcount/azurite", "Word count, Azurite", wholeCommand, 2, onAzurite("Whorl on Azurite", args), spark),
		versus("example/words", "The example word count", wholeCommand, 0.7, example, l.plainGo("words", text)),
	}
	hadoop := map[int]*entrant{}
	for _, c := range []struct{ mb, maps, reducers int }{{50, 2, 1}, {50, 8, 4}, {100, 4, 2}, {200, 2, 1}, {200, 8, 4}} {
		if hadoop[c.mb] == nil {
			hadoop[c.mb] = kitPeer("wordcount", "hadoop", l.text(c.mb))
			hadoop[c.mb].name += fmt.Sprintf(", %d MB", c.mb)
		}
		work := fmt.Sprintf("Word count, Azurite: %d MB, %d maps x %d reducers", c.mb, c.maps, c.reducers)
		split := l.scaled(c.mb)*1_000_000/c.maps + 1000 // the file ends within a line of its size
		fleet := onAzurite(strings.Replace(work, "Word count, ", "Whorl on ", 1),
			l.whorl("wordcount", l.text(c.mb), "--split-size", strconv.Itoa(split), "--reducers", strconv.Itoa(c.reducers)))
		rows = append(rows, versus(fmt.Sprintf("hadoop/%dmb-%dx%d", c.mb, c.maps, c.reducers), work, wholeCommand, 3, fleet, hadoop[c.mb]))
	}
	return trial{name: "word count, 200 MB", judge: l.kitCheck("wordcount"), rows: rows}
}

func (l *lab) sort() trial {
	records := l.fromKit("records", "records.txt", "--mb", l.scaled(500))
	args := l.whorl("sort", records)
	local, spark := embedded("Whorl", args), kitPeer("sort", "spark-sql", records)
	return trial{name: "sort, 500 MB", judge: l.kitCheck("sort"), rows: []row{
		versus("sort/duckdb", "Sort, embedded", wholeCommand, 2, local, kitPeer("sort", "duckdb", records)),
		versus("sort/spark", "Sort, embedded", wholeCommand, 4, local, spark),
		versus("sort/azurite", "Sort, Azurite", wholeCommand, 2, onAzurite("Whorl on Azurite", args), spark),
	}}
}

func (l *lab) mds() trial {
	n := max(l.scaled(2000), 10)
	matrix, init := l.generated("distances.csv", n, distances), l.generated("plane.csv", n, plane)
	const name = "MDS, 2,000 points, 50 iterations"
	// scikit-learn takes distances from dot products, which costs it half the digits of the small ones.
	return trial{name: name, judge: allNumbers(1e-6), rows: []row{
		versus("mds", name, wholeCommand, 2,
			embedded("Whorl", l.whorl("mds", matrix, "--init", init, "--max-iter", "50", "--tol", "0")),
			l.pythonPeer("scikit-learn", "smacof", matrix, init, "50")),
	}}
}

func (l *lab) align() trial {
	fasta := l.generated("genes.fasta", max(l.scaled(300), 2), genes)
	const name = "Align, all pairs of 300 genes"
	return trial{name: name, judge: pairScores, rows: []row{
		versus("align", name, wholeCommand, 2, embedded("Whorl", l.whorl("align", fasta)),
			parasail("sw_striped_profile_sat", fasta), parasail("sw_striped_sat", fasta), once(parasail("sw_striped_profile_16", fasta))),
	}}
}

func (l *lab) logistic() trial {
	table := l.generated("classes.csv", l.scaled(500_000), classes)
	example := embedded("examples/logistic", []string{l.program("examples/logistic"), "logistic", table})
	return trial{name: "logistic regression, 500,000 x 20", judge: allNumbers(1e-9), rows: []row{
		versus("example/logistic", "The example logistic regression", wholeCommand, 0.7, example, l.plainGo("logistic", table)),
	}}
}

func (l *lab) startup() trial {
	table, _ := l.points(150, 4, 3)
	// A seed may end in other clusters at another commit, so only their number must agree.
	clusters := func(_, out string) (answer, error) {
		var text strings.Builder
		err := copyParts(&text, out)
		return answer{text: strconv.Itoa(strings.Count(text.String(), "\n"))}, err
	}
	return trial{name: "150 rows", judge: clusters, rows: []row{
		versus("startup", "k-means of 150 rows, start to exit", wholeCommand, 0, embedded("Whorl", l.whorl("kmeans", table, "-k", "3"))).
			within("a limit", fixed(0.1)),
	}}
}

func (l *lab) longRun() trial {
	long := once(embedded("10,000 iterations", l.tinyLloyd(max(l.scaled(10_000), 300))))
	short := once(embedded("1,000 iterations", l.tinyLloyd(max(l.scaled(1000), 30))))
	lastHundred := measure{of: func(s sample) float64 { return total(s.laps[len(s.laps)-100:]) }}
	return trial{name: "a long run", rows: []row{
		versus("long/time", "10,000 iterations: the last hundred", lastHundred, 0, long).
			within("1.2 x the second hundred", func(s sample) float64 { return 1.2 * total(s.laps[100:200]) }),
		versus("long/memory", "10,000 iterations: peak memory", peakMemory, 0, long, short),
		versus("long/stored", "10,000 iterations: bytes stored at the end", storedBytes, 0, long, short),
	}}
}

func total(values []float64) (sum float64) {
	for _, x := range values {
		sum += x
	}
	return sum
}
