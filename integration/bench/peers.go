package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// kit is the folder of the peers' programs and of the generator of their inputs.
const kit = "integration/bench/peers"

// kitPeers gives each of the kit's peers its name in the table, and that of its software.
var kitPeers = map[string][2]string{
	"sklearn":      {"scikit-learn", "scikit-learn"},
	"dask":         {"Dask", "Dask"},
	"spark-rdd":    {"Spark, hand-tuned", "Spark"},
	"spark-mllib":  {"Spark MLlib", "Spark"},
	"spark-graphx": {"Spark GraphX", "Spark"},
	"spark-sql":    {"Spark SQL", "Spark"},
	"scipy":        {"SciPy", "SciPy"},
	"igraph":       {"igraph", "igraph"},
	"networkit":    {"NetworKit", "NetworKit"},
	"duckdb":       {"DuckDB", "DuckDB"},
	"hadoop":       {"Hadoop", "Hadoop"},
}

// installPeers does nothing if they are installed.
func (l *lab) installPeers() error {
	setup := exec.CommandContext(l.ctx, filepath.Join(kit, "setup"))
	setup.Stdout, setup.Stderr = os.Stdout, os.Stderr
	if err := setup.Run(); err != nil {
		return fmt.Errorf("installing the peers: %w. `make bench-breadth` needs no peers", err)
	}
	return nil
}

// script returns the command that runs one of the kit's Python files.
func (l *lab) script(file string, args ...string) []string {
	return append([]string{filepath.Join(l.home, "env", "bin", "python"), "-B", filepath.Join(kit, "src", file)}, args...)
}

// python returns the command that calls a function of more_peers.py.
func (l *lab) python(args ...string) []string { return l.script("more_peers.py", args...) }

// kitLine is what the kit's run prints.
type kitLine struct {
	Version   string
	Total     float64 `json:"total_seconds"`
	Iteration float64 `json:"iteration_seconds"`
	RSS       float64 `json:"peak_rss_mb"`
	Check     map[string]any
}

func (l *lab) runKit(args ...string) (line kitLine, err error) {
	text, err := l.output(append([]string{filepath.Join(kit, "run")}, args...)...)
	if err != nil {
		return line, err
	}
	return line, json.Unmarshal([]byte(text), &line)
}

func (k kitLine) answer() answer {
	a := answer{tolerance: 1e-9}
	for _, key := range slices.Sorted(maps.Keys(k.Check)) {
		if number, ok := k.Check[key].(float64); ok {
			a.numbers = append(a.numbers, number)
		} else {
			a.text += fmt.Sprint(key, " ", k.Check[key], " ")
		}
	}
	return a
}

// kitPeer runs one of the kit's peers, which times and checks itself.
func kitPeer(workload, peer string, args ...string) *entrant {
	args = append([]string{workload, peer}, args...)
	return &entrant{name: kitPeers[peer][0], args: args, run: func(s *site, _ string) (sample, error) {
		settle()
		line, err := s.runKit(args...)
		return sample{
			seconds: line.Total, iteration: line.Iteration, rss: line.RSS * (1 << 20),
			versions: kitPeers[peer][1] + " " + line.Version, answer: new(line.answer()),
		}, err
	}}
}

// kitCheck judges an output as the kit does its peers'. A Parquet input has its rows in a CSV file beside it.
func (l *lab) kitCheck(workload string) func(input, out string) (answer, error) {
	return func(input, out string) (answer, error) {
		if base, ok := strings.CutSuffix(input, ".parquet"); ok {
			input = base + ".csv"
		}
		line, err := l.runKit(workload, "check", input, "-o", out)
		return line.answer(), err
	}
}

// outside runs a program that is given the file to write as its last argument.
func (s *site) outside(args []string, out string) (ran, error) {
	// An idle pipe is the only standard input that parasail does not take for a file of sequences.
	idle, keep, err := os.Pipe()
	if err != nil {
		return ran{}, err
	}
	defer idle.Close()
	defer keep.Close()
	if err := os.Mkdir(out, 0o755); err != nil {
		return ran{}, err
	}
	cmd := exec.CommandContext(s.ctx, args[0], append(slices.Clone(args[1:]), filepath.Join(out, "part-00000"))...)
	cmd.Stdin = idle
	return timed(cmd)
}

// pythonPeer is timed as the kit's are, until it says that its result is written.
func (l *lab) pythonPeer(name string, args ...string) *entrant {
	return scriptPeer(name, l.python(args...))
}

func scriptPeer(name string, args []string) *entrant {
	return &entrant{name: name, args: args, run: func(s *site, out string) (sample, error) {
		r, err := s.outside(args, out)
		r.seconds, r.versions = r.untilOutput, strings.TrimSpace(string(r.stdout))
		return r.sample, err
	}}
}

func (l *lab) plainGo(args ...string) *entrant {
	args = append([]string{l.program("integration/bench/programs/plain")}, args...)
	return &entrant{name: "plain Go", args: args, run: func(s *site, out string) (sample, error) {
		r, err := s.outside(args, out)
		return r.sample, err
	}}
}

// parasail scores all pairs with Whorl's default scores for DNA, on all cores.
func parasail(function, fasta string) *entrant {
	return parasailWith(function, fasta, "-d", "-M", "5", "-X", "4", "-o", "16", "-e", "4")
}

func parasailWith(function, fasta string, scoring ...string) *entrant {
	args := slices.Concat([]string{"parasail_aligner", "-a", function, "-x"}, scoring, []string{"-f", fasta, "-g"})
	return &entrant{name: "parasail " + function, args: args, run: func(s *site, out string) (sample, error) {
		version, err := s.output("dpkg-query", "--show", "--showformat", "parasail ${Version}", "parasail")
		if err != nil {
			return sample{}, fmt.Errorf("this row needs Debian's package parasail: %w", err)
		}
		r, err := s.outside(args, out)
		r.versions = version
		return r.sample, err
	}}
}
