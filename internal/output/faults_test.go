package output

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
)

var errOver = errors.New("the job is over")

// consistent checks what a reader is promised: beside _SUCCESS, exactly one of
// results. A late publisher may briefly add an empty blob.
func (s site) consistent(results ...result) {
	s.Helper()
	found := s.read()
	if _, ok := found[success]; !ok {
		return
	}
	names := listed([]byte(found[success]))
	maps.DeleteFunc(found, func(name, text string) bool { return strings.HasPrefix(name, "_") || text == "" })
	for _, r := range results {
		if maps.Equal(found, r.want) && len(names) == len(found) {
			return
		}
	}
	s.Errorf("_SUCCESS lists %q beside %.12q", names, found)
}

// process publishes on its own view of an account. Its steps are its storage
// calls and checks; at one of them it freezes until it is woken.
type process struct {
	wake chan struct{}
	over atomic.Bool
	done chan error
}

func start(ctx context.Context, account *memory.Account, dest string, r result, overwrite bool, freezeAt int) *process {
	p := &process{wake: make(chan struct{}), done: make(chan error, 1)}
	var steps atomic.Int64
	step := func(ctx context.Context) error {
		if steps.Add(1) > int64(freezeAt) {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}
	store := storage.Reliable(account.Store(func(ctx context.Context, _ memory.Call, do func() error) error {
		if err := step(ctx); err != nil {
			return err
		}
		return do()
	}))
	go func() {
		stillOurs := func(ctx context.Context) error {
			if p.over.Load() {
				return errOver
			}
			return step(ctx) // it freezes with the answer in hand
		}
		files, err := spread(ctx, store, dest, r, overwrite, stillOurs)
		if err == nil {
			err = Publish(ctx, store, dest, r.job, files, overwrite, stillOurs)
		}
		p.done <- err
	}()
	synctest.Wait()
	return p
}

// spread places all files but the last, which leaves Publish some of each kind.
func spread(ctx context.Context, store *storage.Store, dest string, r result, overwrite bool, stillOurs func(context.Context) error) ([]File, error) {
	files := slices.Clone(r.files)
	if !CanSpread(dest) {
		return files, nil
	}
	s, err := NewSpread(ctx, store, dest, r.job, files, overwrite, stillOurs)
	if err == nil {
		err = s.Clear(ctx)
	}
	if err != nil || len(files) == 1 {
		return files, err
	}
	placed, err := s.Place(ctx, 0, len(files)-1)
	for i, etag := range placed {
		files[i].Placed = etag
	}
	return files, err
}

func (p *process) finished() bool { return len(p.done) > 0 }

func (p *process) finish() error {
	close(p.wake)
	return <-p.done
}

// eachStep calls test with 0, 1, ... until it reports that there was no such step.
func eachStep(t *testing.T, test func(s site, account *memory.Account, n int) (more bool)) {
	for _, local := range []bool{false, true} {
		for n, more := 0, true; more && !t.Failed(); n++ {
			synctest.Test(t, func(t *testing.T) {
				account, dest := memory.New(memory.Options{}), "az://c/out"
				if local {
					dest = filepath.Join(t.TempDir(), "out")
				}
				if more = test(site{t, account.Store(), dest}, account, n); t.Failed() {
					t.Logf("at step %d of publishing to %s", n, dest)
				}
			})
		}
	}
}

func TestTwinAtEveryStep(t *testing.T) {
	for _, overwrite := range []bool{false, true} {
		eachStep(t, func(s site, account *memory.Account, n int) bool {
			old, next := s.result("old", 3, "labels/part-00000"), s.result("next", 2, "model.json")
			if overwrite {
				ok(s.T, s.publish(old, false))
			}
			first := start(s.Context(), account, s.dest, next, overwrite, n)
			more := !first.finished()
			if overwrite {
				s.consistent(old, next)
			}
			ok(s.T, s.publish(next, overwrite)) // as after a kill
			s.holds(next)
			ok(s.T, first.finish())
			s.holds(next)
			return more
		})
	}
}

// A publisher freezes at step n and its job ends. A later job gets to step m,
// and then the first one wakes.
func TestLatePublisher(t *testing.T) {
	for m, longer := 0, true; longer && !t.Failed(); m++ {
		longer = false
		eachStep(t, func(s site, account *memory.Account, n int) bool {
			old, late, next := s.result("old", 2), s.result("late", 3, "model.json"), s.result("next", 1)
			ok(s.T, s.publish(old, false))
			first := start(s.Context(), account, s.dest, late, true, n)
			more := !first.finished()
			first.over.Store(true)
			second := start(s.Context(), account, s.dest, next, true, m)
			longer = longer || !second.finished()
			s.consistent(old, late, next)
			if err := first.finish(); err != nil && !errors.Is(err, errOver) {
				s.Errorf("the late publisher: %v", err)
			}
			s.consistent(old, late, next)
			ok(s.T, second.finish())
			s.holds(next)
			return more
		})
	}
}

func TestTwinsUnderFaults(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			account := memory.New(memory.Options{Seed: seed, Latency: memory.Latency{Blob: 20 * time.Millisecond, Jitter: 0.9}})
			s := site{t, storage.Reliable(account.Store()), "az://c/out"}
			if seed%4 == 0 {
				s.dest = t.TempDir()
			}
			ok(t, s.publish(s.result("old", 12, "labels/part-00000"), false))
			next := s.result("next", 10, "model.json")
			account.SetFaults(memory.Faults{Before: 0.1, After: 0.1})
			s.together(next, true)
		})
	}
}

func TestTwinsInRealTime(t *testing.T) {
	store := embeddedStore(t)
	for round := range 20 {
		s := site{t, store, t.TempDir()}
		if round%2 == 0 {
			ok(t, s.publish(s.result("old", 4, "labels/part-00000"), false))
		}
		s.together(s.result("next", 3, "more/model.json"), round%2 == 0)
	}
}

func (s site) together(r result, overwrite bool) {
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			if err := s.publish(r, overwrite); err != nil {
				s.Error(err)
			}
		})
	}
	wg.Wait()
	s.holds(r)
}

// A publisher that died among its renames left old and new files, and no _SUCCESS.
func TestInterruptedRenames(t *testing.T) {
	s := site{t, embeddedStore(t), t.TempDir()}
	dead := s.result("dead", 1, "labels/part-00000", "model.json")
	ok(t, s.publish(s.result("old", 2, "old.json"), false))
	s.write("model.json/obstacle", "keep")
	if s.publish(dead, true) == nil {
		t.Fatal("a file replaced a folder")
	}
	if found := s.read(); found[success] != "" || found["labels/part-00000"] != "dead" {
		t.Fatalf("found %.12q", found)
	}
	next := s.result("next", 1)
	ok(t, s.publish(next, true))
	s.holds(next, "model.json/obstacle")
}
