package main

import (
	"fmt"
	"path/filepath"
	"strconv"
)

// embeddingsScript returns the command that calls a function of embeddings.py, in the environment that has faiss and oneDAL.
func (l *lab) embeddingsScript(args ...string) []string {
	command := l.script("embeddings.py", args...)
	command[0] = filepath.Join(l.home, "embeddings", "bin", "python")
	return command
}

// inertiaOf returns the inertia of an output's centroids over all rows of the input.
func (l *lab) inertiaOf(input, out string) (float64, error) {
	text, err := l.output(l.embeddingsScript("inertia", input, filepath.Join(out, "part-00000"))...)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(text, 64)
}

// withInertia makes an entrant measure the inertia of its output. Different starts have no answer in common.
func (l *lab) withInertia(e *entrant) *entrant {
	run := e.run
	e.run = func(s *site, out string) (sample, error) {
		got, err := run(s, out)
		if err == nil {
			got.inertia, err = l.inertiaOf(l.inputOf(e), out)
		}
		got.answer, got.note = &answer{}, fmt.Sprintf("%d iterations, inertia %.7g", len(got.laps), got.inertia)
		return got, err
	}
	return e
}

// embeddings returns the trials of k-means on float32 vectors: from a given start, and with each side's defaults.
func (l *lab) embeddings() (trials []trial) {
	// The peers work in float32, so their paths part from Whorl's at the first near tie.
	judge := func(input, out string) (answer, error) {
		inertia, err := l.inertiaOf(input, out)
		return answer{numbers: []float64{inertia}, tolerance: 1e-3}, err
	}
	for _, shape := range []struct {
		rows, dims, k int
		seeded        bool
	}{{100_000, 384, 256, true}, {50_000, 1536, 256, false}, {60_000, 768, 1024, true}, {50_000, 384, 4096, false}} {
		rows, k := l.scaled(shape.rows), max(l.scaled(shape.k), 2)
		file := func(name string) string {
			return l.input(fmt.Sprintf("embeddings-%dx%d-k%d", rows, shape.dims, k), name, func(dir string) error {
				return l.do(l.embeddingsScript("generate", strconv.Itoa(rows), strconv.Itoa(shape.dims), strconv.Itoa(k), dir)...)
			})
		}
		table, init := file("embeddings.parquet"), file("init.parquet")
		peer := func(name string, args ...string) *entrant { return once(scriptPeer(name, l.embeddingsScript(args...))) }
		name := fmt.Sprintf("k-means, %s x %s float32, k=%s", comma(shape.rows), comma(shape.dims), comma(shape.k))
		id := fmt.Sprintf("embeddings/%dx%d", shape.dims, shape.k)
		local := embedded("Whorl", l.whorl("kmeans", table, "--init", init, "-k", strconv.Itoa(k), "--max-iter", "25", "--tol", "0"))
		trials = append(trials, trial{name: name, judge: judge, rows: []row{
			versus(id+"/whole", name, wholeCommand, 3, local, peer("scikit-learn", "sklearn_lloyd", table, init),
				peer("faiss", "faiss_lloyd", table, init), peer("oneDAL", "onedal_lloyd", table, init)),
			versus(id+"/memory", name+": peak memory", peakMemory, 0, local).
				within("1.75 x the data + 150 MB", fixed(1.75*4*float64(rows*shape.dims)+150e6)),
		}})
		if !shape.seeded {
			continue
		}
		args := l.whorl("kmeans", table, "-k", strconv.Itoa(k))
		if sampled := 256 * k; sampled < rows { // as faiss does
			args = append(args, "--train-rows", strconv.Itoa(sampled))
		}
		seeded, faiss := l.withInertia(embedded("Whorl", args)), l.withInertia(peer("faiss", "faiss_defaults", table, strconv.Itoa(k)))
		trials = append(trials, trial{name: name + ", defaults", rows: []row{
			versus(id+"/defaults", name+", defaults", wholeCommand, 2, seeded, faiss),
			versus(id+"/defaults-inertia", name+", defaults: inertia", measure{count: true, of: func(s sample) float64 { return s.inertia }}, 1, seeded, faiss),
		}})
	}
	return trials
}
