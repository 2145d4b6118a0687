//go:build unix

package engine

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// graphCase is a command, and the file of its published answer.
type graphCase struct {
	answer string
	args   []string
}

func graphCases(t *testing.T) []graphCase {
	ldbc, wiki := testenv.Shared(t, "data/graphs/ldbc-examples"), reference{t, testenv.Shared(t, "data/pagerank/wiki-vote")}
	directed, undirected := filepath.Join(ldbc, "example-directed"), filepath.Join(ldbc, "example-undirected")
	long, _ := wiki.job()
	return []graphCase{
		{wiki.path("expected.tsv"), long},
		{directed + "-BFS", []string{"paths", directed + ".e", "--from", "1"}},
		{directed + "-SSSP", []string{"paths", directed + ".e", "--from", "1", "--weights", "3"}},
		{directed + "-WCC", []string{"components", directed + ".e"}},
		{undirected + "-BFS", []string{"paths", undirected + ".e", "--from", "2", "--undirected"}},
		{undirected + "-SSSP", []string{"paths", undirected + ".e", "--from", "2", "--undirected", "--weights", "3"}},
		{undirected + "-WCC", []string{"components", undirected + ".e"}},
		{undirected + "-PR", []string{"pagerank", undirected + ".e", "--undirected", "--max-iter", "2", "--tol", "0"}},
	}
}

func (c graphCase) check(t *testing.T, out string) {
	text, err := os.ReadFile(c.answer)
	if err != nil {
		t.Fatal(err)
	}
	got, reached := ranks(out), 0
	for node, want := range ranks(strings.ReplaceAll(string(text), " ", "\t")) {
		if want >= math.MaxInt64 { // it is not reached
			continue
		}
		reached++
		if value, ok := got[node]; !ok || !(math.Abs(value-want) <= 1e-9) {
			t.Fatalf("%v: node %s has %v, want %v", c.args, node, value, want)
		}
	}
	if len(got) != reached {
		t.Errorf("%v: got %d nodes, want %d", c.args, len(got), reached)
	}
}

// The jobs run side by side on two workers. Both are killed once the first job is among its rounds.
func TestGraphsSurviveKillsOnEveryStore(t *testing.T) {
	cases := graphCases(t)
	onPostgres := func(t *testing.T, env ...string) *rig.Site {
		database, err := testenv.Postgres(t).NewDatabase()
		if err != nil {
			t.Fatal(err)
		}
		site := rig.New(t, database)
		site.Env = env
		return site
	}
	for name, open := range map[string]func(*testing.T) *rig.Site{
		"embedded":   func(t *testing.T) *rig.Site { return rig.New(t, "") },
		"Azurite":    func(t *testing.T) *rig.Site { return rig.New(t, testenv.Azurite(t)) },
		"PostgreSQL": func(t *testing.T) *rig.Site { return onPostgres(t, "WHORL_BLOBS="+t.TempDir()) },
		"S3": func(t *testing.T) *rig.Site {
			s3 := testenv.S3(t)
			return onPostgres(t, append(s3.Env(), "WHORL_BLOBS=s3://"+s3.Bucket+"/graphs")...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, local := open(t), rig.New(t, "")
			var ids []string
			for _, c := range cases {
				ids = append(ids, site.Detach(slices.Concat(c.args, []string{"--reducers", "3"})...))
			}
			workers := []*rig.Process{site.Start("worker", "--slots", "1"), site.Start("worker", "--slots", "1")}
			rig.Until(t, "the first rounds", func() bool { return site.JSON("status", ids[0]).Iterations > 0 })
			for _, w := range workers {
				_ = w.Kill()
				site.Start("worker", "--slots", "1")
			}
			killedAt := site.JSON("status", ids[0]).Iterations
			for i, c := range cases {
				out := site.Run("wait", ids[i])
				c.check(t, out)
				if i == 0 && local.Run(slices.Concat(c.args, []string{"--reducers", "3"})...) != out {
					t.Error("an undisturbed run gives other bytes")
				}
			}
			t.Logf("killed after %d of %d iterations", killedAt, site.JSON("status", ids[0]).Iterations)
		})
	}
}
