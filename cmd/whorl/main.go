// Command whorl runs the built-in jobs, and the workers and tools that go with them.
package main

import (
	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/align"
	"github.com/whorl-mr/whorl/jobs/components"
	"github.com/whorl-mr/whorl/jobs/kmeans"
	"github.com/whorl-mr/whorl/jobs/mds"
	"github.com/whorl-mr/whorl/jobs/pagerank"
	"github.com/whorl-mr/whorl/jobs/paths"
	"github.com/whorl-mr/whorl/jobs/python"
	"github.com/whorl-mr/whorl/jobs/sort"
	"github.com/whorl-mr/whorl/jobs/stream"
	"github.com/whorl-mr/whorl/jobs/wordcount"
)

func main() {
	whorl.Main(
		kmeans.Job,
		kmeans.Predict,
		wordcount.Job,
		sort.Job,
		pagerank.Job,
		components.Job,
		paths.Job,
		mds.Job,
		align.Job,
		stream.Job,
		python.Job,
	)
}
