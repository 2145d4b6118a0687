package main

import (
	"encoding/json"
	"path/filepath"
)

// pythonLogistic runs the same NumPy functions, with the same Python, through Whorl and its peers.
func (l *lab) pythonLogistic() trial {
	const script, iterations = "examples/python/logistic.py", "20"
	table := l.generated("classes.csv", l.scaled(2_000_000), classes)
	peer := func(name, id string) *entrant {
		args := l.script("logistic_peers.py", id, script, table, iterations)
		return &entrant{name: name, args: args, run: func(s *site, out string) (sample, error) {
			r, err := s.outside(args, out)
			if err != nil {
				return sample{}, err
			}
			var report struct {
				Version string
				Laps    []float64
			}
			err = json.Unmarshal(r.stdout, &report)
			r.seconds, r.versions, r.iteration = r.untilOutput, report.Version, median(laterHalf(report.Laps))
			return r.sample, err
		}}
	}
	local := embedded("Whorl", l.whorl("python", script, table, "--max-iter", iterations, "--python", filepath.Join(l.home, "env", "bin", "python")))
	const work = "`whorl python`, logistic regression: an iteration"
	return trial{name: "NumPy's logistic regression, 2M x 20", judge: allNumbers(1e-9), rows: []row{
		versus("python/numpy", work, iteration, 1, local, peer("NumPy in one process", "numpy")),
		versus("python/dask", work, iteration, 2, local, peer("Dask, distributed", "dask"), peer("Dask, threads", "dask-threads")),
		versus("python/pyspark", work, iteration, 2, local, once(peer("PySpark", "pyspark"))),
	}}
}
