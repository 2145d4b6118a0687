package cache

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

// reader gets splits of 1,000 bytes that hold the version of a variable.
type reader struct {
	*testing.T
	*Cache
	version byte
}

func (r *reader) expect(split int, want Tier) {
	r.Helper()
	s, tier, err := r.Get(r.Context(), Key{"data", split}, Source{
		Parse: func() (any, any, error) {
			return append(make([]byte, 0, 1000), byte(split), r.version), r.version, nil
		},
		Current: func(origin any) bool { return origin == r.version },
		Append:  func(buf []byte, v any) []byte { return append(buf, v.([]byte)...) },
		Decode:  func(data []byte) (any, error) { return append(make([]byte, 0, 1000), data...), nil },
	})
	if err != nil || tier != want || string(s.Value.([]byte)) != string([]byte{byte(split), r.version}) {
		r.Fatalf("split %d: got %v from tier %d, %v; want tier %d", split, s, tier, err, want)
	}
	if r.Used() > 2500 {
		r.Fatalf("%d bytes in use", r.Used())
	}
}

func TestTiers(t *testing.T) {
	dir := t.TempDir()
	r := &reader{T: t, Cache: New(2500, dir, 2500)}
	for split := range 5 {
		r.expect(split, Parsed)
	}
	if h := r.Holding("data"); h.Memory.Len() != 2 || h.Disk.Len() != 2 || h.Seen.Len() != 5 {
		t.Fatalf("holding %+v", h)
	}
	r.expect(4, Memory)
	r.expect(2, Disk)
	r.expect(0, Parsed)

	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(files) != 2 {
		t.Fatalf("on disk: %v", files)
	}
	for _, file := range files {
		if err := os.WriteFile(file, []byte("xx"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r.expect(4, Parsed)
}

func TestAChangedVariableIsNeverAHit(t *testing.T) {
	r := &reader{T: t, Cache: New(2500, t.TempDir(), 1<<20)}
	for r.version = range 2 {
		for _, split := range []int{2, 1, 0} {
			r.expect(split, Parsed)
		}
	}
}

func TestWhatCannotBeRestoredIsParsedAgain(t *testing.T) {
	one := 1
	keep := func(buf []byte, _ any) []byte { return buf }
	for name, c := range map[string]struct {
		value, decoded any
		encode         func([]byte, any) []byte
		want           Tier
	}{
		"exact":             {[]*int{&one, new(1)}, []*int{new(1), new(1)}, keep, Disk},
		"one pointer twice": {[]*int{&one, &one}, []*int{new(1), new(1)}, keep, Parsed},
		"a lossy encoding":  {1.25, 1.0, keep, Parsed},
		"a panic":           {1, 1, func([]byte, any) []byte { panic("too deep") }, Parsed},
	} {
		cache, source := New(0, t.TempDir(), 1<<20), Source{
			Parse:   func() (any, any, error) { return c.value, nil, nil },
			Current: func(any) bool { return true },
			Append:  c.encode,
			Decode:  func([]byte) (any, error) { return c.decoded, nil },
		}
		for _, want := range []Tier{Parsed, c.want} {
			if _, tier, err := cache.Get(t.Context(), Key{}, source); err != nil || tier != want {
				t.Errorf("%s: tier %d, want %d: %v", name, tier, want, err)
			}
		}
	}
}

func TestAParserThatHangsHoldsUpNoLaterAttempt(t *testing.T) {
	for _, cancelled := range []string{"the parser", "a waiter"} {
		synctest.Test(t, func(t *testing.T) {
			r, release := &reader{T: t, Cache: New(2500, "", 0)}, make(chan struct{})
			get := func(ctx context.Context) {
				go func() {
					_, _, _ = r.Get(ctx, Key{"data", 0}, Source{Parse: func() (any, any, error) {
						<-release
						return make([]byte, 1000), byte(0), nil
					}})
				}()
				synctest.Wait()
			}
			if cancelled == "a waiter" {
				get(t.Context())
			}
			ctx, cancel := context.WithCancel(t.Context())
			get(ctx)
			cancel()
			synctest.Wait()
			r.expect(0, Parsed)
			used := r.Used()
			close(release)
			if synctest.Wait(); r.Used() != used {
				t.Errorf("the late parse took the cache from %d to %d bytes", used, r.Used())
			}
		})
	}
}

func TestHintsShareTheBudgetAndGiveWayToSplits(t *testing.T) {
	r := &reader{T: t, Cache: New(2500, "", 0)}
	r.expect(0, Parsed)
	split, first, second := r.Used(), HintKey{Job: "a"}, HintKey{Job: "b"}
	r.KeepHint(first, make([]byte, 1000))
	r.KeepHint(second, make([]byte, 1000))
	if r.Used() != 2*split || r.TakeHint(second) != nil {
		t.Fatalf("%d bytes in use; want room for one hint", r.Used())
	}
	if r.TakeHint(first) == nil || r.TakeHint(first) != nil || r.Used() != split {
		t.Fatal("a hint must be taken exactly once")
	}
	r.KeepHint(first, make([]byte, 1000))
	if r.DropHints("a"); r.Used() != split {
		t.Fatal("a job's hints outlive it")
	}
	r.KeepHint(first, make([]byte, 1000))
	r.expect(1, Parsed)
	if r.expect(0, Memory); r.TakeHint(first) != nil {
		t.Fatal("the hint did not make room")
	}
}
