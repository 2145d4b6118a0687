package engine_test

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
)

// releasedSite returns a site on a copy of an embedded store that commit eb9f4b7 wrote. Its jobs read standard input:
//
//	ended      wordcount of "b a\nc a b\na\n"
//	model      kmeans -k 2 of 400 points
//	waiting    the same wordcount, detached
//	failed     stream of that text, whose reducer fails unless $MENDED is set
//	paused     the same, interrupted in its reducer
//	cancelled  pagerank of a ring of 300 nodes, cancelled after 69 of 2,000 iterations
func releasedSite(t *testing.T) *rig.Site {
	packed, err := os.Open("testdata/store-1.db.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	database, err := io.ReadAll(unpacked)
	dir := filepath.Join(t.TempDir(), "_whorl")
	if err := errors.Join(err, os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "whorl.db"), database, 0o600)); err != nil {
		t.Fatal(err)
	}
	return rig.New(t, filepath.Dir(dir))
}

func TestAReleasedStoreOpensWholeAndItsJobsRun(t *testing.T) {
	t.Parallel()
	site := releasedSite(t)
	site.Env = append(site.Env, "MENDED=1")
	for id, state := range map[string]string{
		"ended": "succeeded", "model": "succeeded", "waiting": "pending", "failed": "failed", "paused": "running", "cancelled": "cancelled",
	} {
		if got := site.JSON("status", id).State; got != state || !strings.Contains(site.Run("jobs"), id) {
			t.Errorf("%s is %s, want %s", id, got, state)
		}
	}
	if history := site.JSON("status", "cancelled").IterationSeconds; len(history) != 69 {
		t.Errorf("the history has %d iterations", len(history))
	}
	if logs := site.Run("logs", "failed"); !strings.Contains(logs, "exit status 1") {
		t.Errorf("got the logs %q", logs)
	}
	site.Run("wait", "model", "-o", "clusters")
	if model, err := os.ReadFile(filepath.Join(site.Dir, "clusters", "model.json")); !strings.Contains(string(model), `"sizes":[206,194]`) {
		t.Errorf("got the model %s: %v", model, err)
	}
	const counts, words = "a\t3\nb\t2\nc\t1\n", "a\nb\nc\n"
	for _, c := range []struct {
		command, id, want string
		restarts          bool
	}{
		{"wait", "ended", counts, false},
		{"wait", "waiting", counts, false},
		{"wait", "paused", words, true},
		{"resume", "failed", words, true},
		{"resume", "cancelled", "0\t0.003333333333", true},
	} {
		got := site.Try(c.command, c.id)
		if got.Code != 0 || !strings.HasPrefix(got.Stdout, c.want) || strings.Contains(got.Stderr, "starts again") != c.restarts {
			t.Errorf("%s %s: exit status %d, %.100q\n%s", c.command, c.id, got.Code, got.Stdout, got.Stderr)
		}
	}
	if job := site.JSON("status", "cancelled"); job.Iterations != 2000 || len(job.IterationSeconds) != 2000 {
		t.Errorf("got %d iterations, and a history of %d", job.Iterations, len(job.IterationSeconds))
	}
}
