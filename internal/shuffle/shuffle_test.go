package shuffle

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
)

type record struct{ key, value string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEnv(t *testing.T, local bool, budget int64) (*Env, *memory.Account) {
	account, dir := memory.New(memory.Options{Local: local}), t.TempDir()
	return &Env{
		Ctx: t.Context(), Store: storage.Reliable(account.Store()), Memory: budget, Inline: 100, Fetched: dir + "/fetched",
		NewBlob: func() string { return fmt.Sprint("whorl/", rand.Uint64()) },
		TempDir: func() (string, error) { return dir, nil },
	}, account
}

func sortRuns(t *testing.T, env *Env, l Layout, tasks [][]record) (runs []Run) {
	for _, records := range tasks {
		s := NewSorter(env)
		for _, r := range records {
			must(t, s.Add([]byte(r.key), []byte(r.value)))
		}
		run, err := s.Finish(l)
		must(t, err)
		s.Close()
		runs = append(runs, run)
	}
	return runs
}

func readSplit(env *Env, m Manifest, split int) (records []record, _ error) {
	r, err := m.Open(env, split)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for key, value, ok := r.Next(); ok; key, value, ok = r.Next() {
		records = append(records, record{string(key), string(value)})
	}
	return records, r.Err()
}

// shuffleAll runs a whole shuffle, and returns its partitions and how often it regrouped.
func shuffleAll(t *testing.T, env *Env, l Layout, tasks [][]record) (parts [][]record, levels int) {
	l.Runs = len(tasks)
	m := Partition(sortRuns(t, env, l, tasks), l, true)
	for ; m.Group > 0; levels++ {
		must(t, m.Shrink(env))
		l.Runs = m.Splits()
		var runs []Run
		for i := range l.Runs {
			run, err := m.Regroup(env, i, l)
			must(t, err)
			runs = append(runs, run)
		}
		m = Partition(runs, l, true)
	}
	must(t, m.Shrink(env))
	for i := range m.Splits() {
		part, err := readSplit(env, m, i)
		must(t, err)
		parts = append(parts, part)
	}
	return parts, levels
}

func generate(tasks, each int, key func(*rand.Rand) string) [][]record {
	r, all := rand.New(rand.NewPCG(1, 2)), make([][]record, tasks)
	for i := range all {
		for j := range r.IntN(2 * each) {
			all[i] = append(all[i], record{key(r), fmt.Sprint(i, "/", j)})
		}
	}
	return all
}

func sorted(tasks [][]record) []record {
	all := slices.Concat(tasks...)
	slices.SortStableFunc(all, func(a, b record) int { return strings.Compare(a.key, b.key) })
	return all
}

func weigh(records []record) (size float64) {
	for _, r := range records {
		size += float64(len(appendRecord(nil, []byte(r.key), []byte(r.value))))
	}
	return size
}

func awkward(r *rand.Rand) string {
	key := make([]byte, r.IntN(18))
	for i := range key {
		key[i] = "\x00\x00\x00a\xff"[r.IntN(5)]
	}
	return string(key)
}

func numeric(r *rand.Rand) string { return fmt.Sprintf("%06d", r.IntN(1e6)) }

func TestPartitionsAreSortedStableAndTheSameEverywhere(t *testing.T) {
	whole := func(key string) string { return key }
	for name, c := range map[string]struct {
		layout Layout
		key    func(*rand.Rand) string
		group  func(string) string // what no border may part
		even   bool
	}{
		"awkward":     {Layout{}, awkward, whole, false},
		"long prefix": {Layout{}, func(r *rand.Rand) string { return strings.Repeat("x", 150) + numeric(r) }, whole, true},
		"ties":        {Layout{Ties: true}, func(r *rand.Rand) string { return []string{"5", "", numeric(r)}[r.IntN(3)] }, nil, true},
		"groups": {
			Layout{GroupLen: func([]byte) int { return 2 }},
			numeric, func(key string) string { return key[:2] }, true,
		},
		"numbered": {
			Layout{Numbered: true},
			func(r *rand.Rand) string { return string(AppendNumber(nil, []int{1, 2, 5}[r.IntN(3)])) + awkward(r) },
			func(key string) string { return key[:2] }, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.layout.Partitions, c.layout.Fixed = 7, true
			tasks := generate(9, 2500, c.key)
			env, _ := newEnv(t, true, 1<<30)
			parts, _ := shuffleAll(t, env, c.layout, tasks)
			want := sorted(tasks)
			if len(parts) != 7 || !slices.Equal(slices.Concat(parts...), want) {
				t.Fatalf("wrong records, in %d parts", len(parts))
			}
			seen := 0
			for i, part := range parts {
				if share := 7 * weigh(part) / weigh(want); c.even && (share < 0.8 || share > 1.2) {
					t.Errorf("part %d holds %.2f of its share", i, share)
				}
				if len(part) == 0 {
					continue
				}
				if c.group != nil && seen > 0 && c.group(want[seen-1].key) == c.group(part[0].key) {
					t.Errorf("key %q is in two parts", part[0].key)
				}
				if c.layout.Numbered && int(part[0].key[1]) != i {
					t.Errorf("key %q is in part %d", part[0].key, i)
				}
				seen += len(part)
			}
			env, _ = newEnv(t, false, 32<<10) // compresses, spills, and merges in several passes
			defer func(usual int) { manyMarks = usual }(manyMarks)
			manyMarks = 0 // and keeps its marks in an index
			if tight, _ := shuffleAll(t, env, c.layout, tasks); !slices.EqualFunc(tight, parts, slices.Equal) {
				t.Error("memory or the store changed the parts")
			}
		})
	}
}

func TestRecordsLargerThanBlocksAndChunks(t *testing.T) {
	tasks := generate(3, 6, func(r *rand.Rand) string { return strings.Repeat("k", r.IntN(3)*600_000) + numeric(r) })
	env, _ := newEnv(t, false, 4<<20)
	if parts, _ := shuffleAll(t, env, Layout{Ties: true}, tasks); !slices.Equal(slices.Concat(parts...), sorted(tasks)) {
		t.Error("wrong records")
	}
}

func TestManySmallPiecesAreRegrouped(t *testing.T) {
	env, _ := newEnv(t, false, 1<<30)
	meter := new(storage.Meter)
	env.Ctx = storage.WithMeter(env.Ctx, meter)
	tasks := generate(200, 100, numeric)
	parts, levels := shuffleAll(t, env, Layout{Partitions: 50, Fixed: true}, tasks)
	if !slices.Equal(slices.Concat(parts...), sorted(tasks)) || len(parts) != 50 {
		t.Error("wrong records")
	}
	if used := meter.Take(); levels != 1 || used.Blob > 1000 {
		t.Errorf("%d levels and %+v", levels, used)
	}
}

func TestALargeManifestKeepsNoMarks(t *testing.T) {
	env, _ := newEnv(t, false, 1<<30)
	l := Layout{Partitions: 100, Fixed: true, Runs: 40}
	m := Partition(sortRuns(t, env, l, generate(40, 3000, numeric)), l, false)
	want, err := readSplit(env, m, 50)
	must(t, err)
	must(t, m.Shrink(env))
	if slices.ContainsFunc(m.Runs, func(r Run) bool { return len(r.Marks) > 0 }) {
		t.Fatal("a run has kept its marks")
	}
	if got, err := readSplit(env, m, 50); err != nil || !slices.Equal(got, want) {
		t.Errorf("the index gives %d records, not %d: %v", len(got), len(want), err)
	}
	_, err = env.Store.Blobs.Put(env.Ctx, m.Index.Blob, storage.PutOptions{}, storage.Bytes(make([]byte, 1<<20)))
	must(t, err)
	_, err = readSplit(env, m, 50)
	if lost, ok := errors.AsType[lostError](err); !ok || lost.LostBlob() != m.Index.Blob {
		t.Errorf("a damaged index gave %v", err)
	}
}

func TestDamageIsReportedAsLoss(t *testing.T) {
	for _, local := range []bool{true, false} {
		env, _ := newEnv(t, local, 1<<30)
		runs := sortRuns(t, env, Layout{}, generate(1, 60, numeric))
		blob, m := runs[0].Blob, Unsorted(runs)
		whole, err := storage.ReadAll(env.Ctx, env.Store.Blobs, blob)
		must(t, err)
		check := func(what string) {
			_, err := readSplit(env, m, 0)
			if lost, ok := errors.AsType[lostError](err); !ok || lost.LostBlob() != blob {
				t.Fatalf("%s gave %v", what, err)
			}
		}
		for i := range whole {
			flipped := bytes.Clone(whole)
			flipped[i] ^= 4
			for _, data := range [][]byte{flipped, whole[:i]} {
				_, err := env.Store.Blobs.Put(env.Ctx, blob, storage.PutOptions{}, storage.Bytes(data))
				must(t, err)
				check(fmt.Sprint("damage at byte ", i))
			}
		}
		must(t, env.Store.Blobs.Delete(env.Ctx, blob, ""))
		check("deletion")
	}
}

func TestFetchedBytesServeOnlyTheSameBlob(t *testing.T) {
	for _, l := range []Layout{{Numbered: true}, {}} {
		l.Partitions, l.Fixed, l.Runs = 3, true, 4
		env, _ := newEnv(t, false, 1<<30)
		tasks := generate(5, 2000, func(r *rand.Rand) string { return string(AppendNumber(nil, r.IntN(3))) + numeric(r) })
		runs := sortRuns(t, env, l, tasks)
		for split := range 3 {
			must(t, Fetch(env, runs[:4], l, split)) // the first run will lose, and the last is late
		}
		meter := new(storage.Meter)
		env.Ctx = storage.WithMeter(env.Ctx, meter)
		m := Partition(runs[1:], l, true)
		var got []record
		for split := range 3 {
			part, err := readSplit(env, m, split)
			must(t, err)
			got = append(got, part...)
		}
		if !slices.Equal(got, sorted(tasks[1:])) {
			t.Error("wrong records")
		}
		if read := meter.Take().BytesRead; read > runs[4].Size+(runs[1].Size+runs[2].Size+runs[3].Size)/2 {
			t.Errorf("read %d bytes from the store", read)
		}
		if left, _ := os.ReadDir(env.Fetched); len(left) != 3 {
			t.Errorf("%d files are left, want the loser's 3", len(left))
		}
	}
}

func TestTableCombinesInOrder(t *testing.T) {
	for _, maxItems := range []int{50, 1 << 19} {
		table, got, want := NewTable(func(a, b string) string { return a + b }), map[string]string{}, map[string]string{}
		table.maxItems = maxItems
		flushed := 0
		table.Flush = func(key []byte, value *string) error {
			got[string(key)] += *value
			flushed++
			return nil
		}
		add := table.Adder()
		for _, r := range slices.Concat(generate(4, 10000, awkward)...) {
			add(r.key, r.value[2:3])
			want[r.key] += r.value[2:3]
		}
		table.Finish()
		if fmt.Sprint(got) != fmt.Sprint(want) || (flushed == len(want)) != (maxItems > len(want)) {
			t.Errorf("with room for %d: %d keys in %d items, want %d", maxItems, len(got), flushed, len(want))
		}
	}
}

func TestSpoolCanBeReadWithinItself(t *testing.T) {
	env, _ := newEnv(t, true, 1024)
	s := NewSpool(env)
	defer s.Close()
	for _, n := range []int{100, 40, 0} {
		s.Reset()
		for i := range n {
			must(t, s.Add(fmt.Append(nil, i)))
		}
		pairs := 0
		must(t, s.Each(func(outer []byte) bool {
			must(t, s.Each(func(inner []byte) bool {
				if string(outer)+" "+string(inner) != fmt.Sprint(pairs/n, pairs%n) {
					t.Fatalf("pair %d is %s, %s", pairs, outer, inner)
				}
				pairs++
				return true
			}))
			return true
		}))
		if pairs != n*n {
			t.Errorf("%d pairs of %d values", pairs, n)
		}
	}
}
