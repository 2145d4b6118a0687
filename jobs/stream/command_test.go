//go:build unix

package stream

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

type recorder struct {
	counters map[string]int64
	log      strings.Builder
}

func newRecorder() *recorder                   { return &recorder{counters: map[string]int64{}} }
func (r *recorder) Count(name string, n int64) { r.counters[name] += n }
func (r *recorder) Logger() *slog.Logger       { return slog.New(slog.NewTextHandler(&r.log, nil)) }

func shellCommand(text string) command {
	return command{role: mapper, text: text, env: os.Environ(), reporter: newRecorder()}
}

func endless(yield func(string) bool) {
	for yield("line\n") {
	}
}

func TestRunEnds(t *testing.T) {
	discard := func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		return err
	}
	ctx, cancel := context.WithCancel(t.Context())
	err := shellCommand("sleep 1000 | cat").run(ctx, endless, func(r io.Reader) error {
		cancel()
		return discard(r)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
	full := errors.New("disk full")
	if err := shellCommand("cat").run(t.Context(), endless, func(io.Reader) error { return full }); !errors.Is(err, full) {
		t.Errorf("when its output cannot be kept: %v", err)
	}
	if err := shellCommand("sleep 1000 & exit 3").run(t.Context(), endless, discard); err == nil || !strings.Contains(err.Error(), "status 3") {
		t.Errorf("when it fails and leaves a child: %v", err)
	}
	if err := shellCommand("sleep 1000 >/dev/null &").run(t.Context(), endless, discard); err != nil {
		t.Errorf("when it reads nothing and leaves a child: %v", err)
	}
	defer func() {
		if v := recover(); v != "bug" {
			t.Errorf("a panic came back as %v", v)
		}
	}()
	_ = shellCommand("cat").run(t.Context(), slices.Values([]string{"a\n"}), func(io.Reader) error { panic("bug") })
}

func TestStandardError(t *testing.T) {
	r := newRecorder()
	tail := readStderr(strings.NewReader("reporter:counter:g,n,2\r\nreporter:status:half way\nreporter:counter:g,n, 5\n"+
		strings.Repeat("noise\n", 2*maxLogged)+strings.Repeat("x", 3*maxMessage)+"\nreporter:counter:g,n,many"), r)
	if !maps.Equal(r.counters, map[string]int64{"g.n": 7}) {
		t.Errorf("counters: %v", r.counters)
	}
	if log := r.log.String(); !strings.Contains(log, "half way") || strings.Count(log, "\n") != maxLogged+1 {
		t.Errorf("log: %.300s", log)
	}
	if !strings.HasSuffix(tail, "noise\n  "+strings.Repeat("x", maxMessage)+"\n  reporter:counter:g,n,many") || strings.Count(tail, "\n") != tailLines {
		t.Errorf("tail: %s", tail)
	}
}
