package engine

import (
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
)

func TestAStandingWorkerReusesStandardizedPoints(t *testing.T) {
	site := rig.New(t, "")
	site.Workers(1)
	site.Write("points.csv", "x,y\n1,10\n2,NA\n6,30\n7,50\n")
	run := func(k, seed string) rig.Report {
		return site.JSON("kmeans", "points.csv", "-k", k, "--seed", seed, "--standardize", "--impute", "mean", "--slots", "0")
	}
	if first, second := run("2", "1"), run("1-3", "2"); first.Cache.Misses == 0 || second.Cache.Misses != 0 {
		t.Errorf("the first job's cache: %+v; the second's: %+v", first.Cache, second.Cache)
	}
}
