package runtime

import (
	"context"
	"fmt"
	"maps"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// A split is a function of its cache key and of what its parser read. A task
// must not be able to tell whether it was parsed just now, so the parser runs
// on a Task of its own, and all that it leaves there is cached as its origin.
type origin struct {
	reads    map[Dependency]uint64
	input    input.Place
	counters map[string]int64
	volume   ledger.Volume
}

// Dependency is something beside its input that a parser may read. Set one field.
type Dependency struct {
	Variable, File       string
	Round, JobID, JobDir bool
}

// Reads notes, if the task is a parser's, that the split must be made again once d changes.
func (t *Task) Reads(d Dependency) {
	if t.reads != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.reads[d] = t.version(d)
	}
}

func (t *Task) version(d Dependency) uint64 {
	switch {
	case d.Variable != "":
		return t.stored(d.Variable).Sum
	case d.Round:
		return uint64(t.Round)
	case d.JobDir:
		return xxh3.HashString(t.Scratch)
	case d.JobID:
		return xxh3.HashString(t.Spec.ID)
	}
	return codec.Checksum(t.Spec.Files[d.File])
}

// ForLoader returns a new Task on which to parse t's split. The caller must Close it.
func (t *Task) ForLoader() *Task {
	parser := t.stage.NewTask(t.Ctx, t.Index, t.Log)
	parser.Memory, parser.progress, parser.reads = t.Memory, t.progress, map[Dependency]uint64{}
	return parser
}

// needsSplit reports whether a task's split must be loaded. An idle task loads it
// only if this worker never has, because workers claim only the splits that they have loaded.
func (s *Stage) needsSplit(task int) bool {
	if s.Tasks.Idle != nil && s.Tasks.Idle(task) {
		return !s.Cache.Holding(s.Job.Data).Seen.Has(task)
	}
	return s.Step.Loader != nil
}

// load gives a task its split, from the cache or else from the step's Loader.
func (s *Stage) load(t *Task) (ledger.Totals, error) {
	loader, start := s.Step.Loader, time.Now()
	split, tier, err := s.Cache.Get(t.Ctx, cache.Key{Data: s.Job.Data, Split: t.Index}, cache.Source{
		Append: loader.Append, Decode: loader.Decode,
		Parse: func() (any, any, error) {
			parser := t.ForLoader()
			defer parser.Close()
			value, err := loader.Load(parser)
			if err == nil { // a parser that saw its context end may have returned only some of the split
				err = context.Cause(t.Ctx)
			}
			return value, &origin{parser.reads, parser.Input, parser.parsed, parser.volume}, err
		},
		Current: t.isCurrent,
	})
	if err != nil {
		return ledger.Totals{}, err
	}
	if split.Size > s.Memory {
		return ledger.Totals{}, s.tooLarge("one parsed split takes", split.Size)
	}
	t.Split, t.origin = split.Value, split.Origin.(*origin)
	t.Input = t.origin.input
	if !s.Step.ConsumesMail { // a round's input is its mail, and it may touch little of its split
		t.Measure(ledger.Volume{RecordsIn: t.origin.volume.RecordsIn, BytesIn: t.origin.volume.BytesIn})
	}
	if s.Tasks.Idle == nil { // the parser's checksums compare only as sums over all splits
		t.parsed = t.origin.counters
	}
	switch tier {
	case cache.Memory:
		return ledger.Totals{Hits: 1}, nil
	case cache.Disk:
		return ledger.Totals{DiskHits: 1, Load: time.Since(start)}, nil
	default:
		return ledger.Totals{Misses: 1, Load: time.Since(start)}, nil
	}
}

// isCurrent reports whether all that the parser of a split read is still the same.
func (t *Task) isCurrent(made any) bool {
	for d, version := range made.(*origin).reads {
		if t.version(d) != version {
			return false
		}
	}
	return true
}

// Borrow gives a Loader its split of other data, if that is in memory. The task is left as if it had parsed that split.
func (t *Task) Borrow(data string) (value any, ok bool) {
	split := t.stage.Cache.Peek(cache.Key{Data: data, Split: t.Index})
	if split == nil || !t.isCurrent(split.Origin) {
		return nil, false
	}
	made := split.Origin.(*origin)
	maps.Copy(t.reads, made.reads)
	t.Input, t.parsed, t.volume = made.input, maps.Clone(made.counters), made.volume
	return split.Value, true
}

// Every task reports how its split was parsed, in counters that users never see.
// A name is one of these and the parser's name. Adding them up over a stage's
// tasks gives a ledger.Parse, at no extra request.
const (
	parseReads    = "\x00r"
	parsePlatform = "\x00p"
	parseValue    = "\x00v"
	parseCount    = "\x00c" // the parser's name is followed by a zero byte and the name of its own counter
)

// RunParser runs a user's function within a Loader, and records what it read, counted and returned.
func (t *Task) RunParser(name string, parse func() (any, error)) (any, error) {
	t.parser, t.rand = name, nil
	value, err := parse()
	if err != nil {
		return nil, err
	}
	sum := func(v any) int64 { return int64(codec.Checksum([]any{t.Index, t.Count, v})) }
	reads := maps.Clone(t.reads)
	delete(reads, Dependency{JobDir: true}) // each worker has its own, and must still make the same value
	record := map[string]int64{parseReads + name: sum(reads), parsePlatform + name: sum(goruntime.GOARCH), parseValue + name: sum(value)}
	for counter, n := range t.counters {
		record[parseCount+name+"\x00"+counter] = n
	}
	t.parsed, t.counters = addCounters(t.parsed, record), nil
	return value, nil
}

// checkParses compares a stage's splits with those that the same parsers gave in
// earlier stages, and notes them in next. It returns the counters that are the
// user's, which include a parser's only in the first stage that reads its splits.
func checkParses(counters map[string]int64, next *ledger.Job) (map[string]int64, error) {
	users, earlier := map[string]int64{}, next.Parses
	for key, n := range counters {
		if !strings.HasPrefix(key, "\x00") {
			users[key] += n
			continue
		}
		kind := key[:len(parseCount)]
		parser, counter, _ := strings.Cut(key[len(kind):], "\x00")
		if kind != parseReads && kind != parseCount {
			continue
		}
		now := ledger.Parse{Reads: counters[parseReads+parser], Platforms: counters[parsePlatform+parser], Values: counters[parseValue+parser]}
		switch before := earlier[parser]; {
		case now == before:
		case now.Reads == before.Reads && now.Platforms == before.Platforms: // other processors may round differently
			return nil, Permanent(fmt.Errorf("the parser %q gave two different values for one split: it must depend only on its input, "+
				"the variables and Task.Rand, so look for other random numbers, the clock or the order of a map", parser))
		case kind == parseReads:
			next.Parses = maps.Collect(maps.All(next.Parses))
			next.Parses[parser] = now
		case now.Reads != before.Reads:
			users[counter] += n
		}
	}
	return users, nil
}

// hints is what a task leaves beside its split for the next round.
type hints struct {
	values map[string]any
	// The hints hold only for this parse of the split, and for the round that follows at in this run of the job.
	origin *origin
	at     []ledger.Frame
	run    [2]int
}

func (s *Stage) hintKey(t *Task) cache.HintKey {
	return cache.HintKey{Job: s.Scratch, Step: s.Job.Step, Split: t.Index}
}

// Hint returns the value that this task left under a name in the loop's previous
// round, if this worker still has it, and else what fresh returns.
func (t *Task) Hint(name string, fresh func() any) any {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.stage; t.hints == nil {
		t.hints = &hints{map[string]any{}, t.origin, s.Job.At, [2]int{s.Job.Epoch, s.Job.Rewinds}}
		if t.origin != nil {
			old, _ := s.Cache.TakeHint(s.hintKey(t)).(*hints)
			if old != nil && old.origin == t.origin && old.run == t.hints.run && slices.Equal(old.at, s.Program.roundBefore(s.Job.At)) {
				t.hints.values = old.values
			}
		}
	}
	if t.hints.values[name] == nil {
		t.hints.values[name] = fresh()
	}
	return t.hints.values[name]
}

// TakeHints returns what a step last left beside the task's split, by name, if this worker still has it. No later task gets it.
func (t *Task) TakeHints(step string) map[string]any {
	t.mu.Lock()
	defer t.mu.Unlock()
	if taken, ok := t.takenHints[step]; ok {
		return taken
	}
	s := t.stage
	if !slices.ContainsFunc(s.Program.Outline(), func(p ledger.PlanStep) bool { return p.Step == step }) {
		Abort(Permanent(fmt.Errorf("LeftBy names the step %q, which the plan does not have", step)))
	}
	key := s.hintKey(t)
	key.Step = step
	old, _ := s.Cache.TakeHint(key).(*hints)
	if t.takenHints == nil {
		t.takenHints = map[string]map[string]any{}
	}
	t.takenHints[step] = nil
	if old != nil && old.origin == t.origin && old.run == [2]int{s.Job.Epoch, s.Job.Rewinds} {
		t.takenHints[step] = old.values
	}
	return t.takenHints[step]
}
