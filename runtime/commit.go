package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// commit is a row that holds finished nodes. It is written once and never changed.
type commit struct {
	Nodes []storedNode `json:"nodes"`
	// Blob holds the nodes' accumulators, unless they follow the Work in the row.
	Blob string `json:"blob,omitempty"`
	// Worker wrote the commit, while the job row had the number Stage.
	Worker string `json:"worker"`
	Stage  int    `json:"stage"`
	// Layout is that of the build which encoded the accumulators.
	Layout string `json:"layout"`
	// WorkSize is the length of the JSON of the Work, which follows the JSON. Only a closer decodes it.
	WorkSize int `json:"work_size"`

	key  string
	work []byte
	// written is the store's time of the row.
	written time.Time
}

type storedNode struct {
	node
	// Size is the length of the accumulator; they follow each other. In a blob each has a checksum.
	Size     int              `json:"size"`
	Sum      uint64           `json:"sum,omitempty"`
	Counters map[string]int64 `json:"counters,omitempty"`
	Stats    ledger.Stats     `json:"stats,omitzero"`

	// data says where the accumulator is stored, unless part holds it.
	data ledger.Value
	part *Part
}

// Tally is what a worker has read of one group's commits.
type Tally struct {
	group   group
	commits []*commit
	// own holds parts still in memory, which spares fetching and decoding them.
	own []*Part
	// unsaved is the work of a worker that ran a whole stage alone and so skipped its commit.
	unsaved []ledger.Work
	// Done holds the tasks known to be committed.
	Done span.Set
	// whole says that this group's own rows cover it.
	whole bool
	// Ceded says that a group is complete, and has been left to another worker to fold.
	Ceded bool
}

// Covered reports whether the stage can be closed.
func (t *Tally) Covered() bool { return t.whole && !t.Ceded && t.group.number == 0 }

// TallyOf returns the tally of a stage that one worker ran whole, and whose results are only in its memory.
func TallyOf(root *Part, work ledger.Work) *Tally {
	return &Tally{group: group{node: root.node}, own: []*Part{root}, unsaved: []ledger.Work{work}, Done: root.set(), whole: true}
}

func (t *Tally) largestNode() (size int) {
	for _, c := range t.commits {
		for _, d := range c.Nodes {
			size = max(size, d.Size)
		}
	}
	return size
}

// completedBy reports whether a worker wrote the commit that made the group complete. That worker always
// reads the group afterwards. Commits less than a millisecond apart may have been stamped in either order.
func (t *Tally) completedBy(worker string) bool {
	commits := slices.SortedStableFunc(slices.Values(t.commits), func(a, b *commit) int { return a.written.Compare(b.written) })
	missing := t.group.set()
	last := commits[slices.IndexFunc(commits, func(c *commit) bool {
		for _, d := range c.Nodes {
			missing = missing.Minus(d.set())
		}
		return missing.Empty()
	})]
	return slices.ContainsFunc(commits, func(c *commit) bool {
		return c.Worker == worker && c.written.Sub(last.written).Abs() < time.Millisecond
	})
}

// isCostly reports whether folding a group, or closing the stage, moves blobs. If not, the
// workers that finish together may as well race, which spares them waiting for each other.
func (s *Stage) isCostly(t *Tally) bool {
	for _, v := range s.Job.Vars {
		if v.Blob != "" && t.group.number == 0 {
			return true
		}
	}
	return slices.ContainsFunc(t.commits, func(c *commit) bool { return c.Blob != "" })
}

func (t *Tally) work() []ledger.Work {
	work := slices.Clone(t.unsaved)
	for _, c := range t.commits {
		var some []ledger.Work
		if json.Unmarshal(c.work, &some) == nil { // it is only monitoring
			work = append(work, some...)
		}
	}
	return ledger.ByWorker(work)
}

// Commit stores parts. With look it then reads the commits beside them, and
// commits each subtree that they complete a level up.
func (s *Stage) Commit(ctx context.Context, parts []*Part, work ledger.Work, look bool) (*Tally, error) {
	if err := s.offload(ctx, parts); err != nil {
		return nil, err
	}
	byGroup := map[group][]*Part{}
	var groups []group
	slices.SortFunc(parts, func(a, b *Part) int { return a.Lo - b.Lo })
	for _, p := range parts {
		g := s.groupOf(p.node)
		if byGroup[g] == nil {
			groups = append(groups, g)
		}
		byGroup[g] = append(byGroup[g], p)
	}
	tallies := make([]*Tally, len(groups))
	var parallel errgroup.Group
	for i, g := range groups {
		var credit []ledger.Work
		if i == 0 {
			credit = ledger.ByWorker([]ledger.Work{work})
		}
		name := rows.Token() // drawn here, in the groups' order, so that a simulation replays
		parallel.Go(func() (err error) {
			defer Recover(&err)
			tallies[i], err = s.climb(ctx, g, name, byGroup[g], credit, look)
			return err
		})
	}
	if err := parallel.Wait(); err != nil {
		return nil, err
	}
	return sum(tallies), nil
}

func (s *Stage) offload(ctx context.Context, parts []*Part) (err error) {
	defer Recover(&err)
	t := s.NewTask(ctx, ledger.MergeTask, slog.New(slog.DiscardHandler))
	defer t.Close()
	for _, p := range parts {
		if s.Step.Offload != nil && err == nil {
			p.acc, err = s.Step.Offload(t, p.acc, s.Job.Workers)
		}
	}
	return err
}

// sum returns the tally that covers the stage, or else one that knows all that they know.
func sum(tallies []*Tally) *Tally {
	total := &Tally{}
	for _, t := range tallies {
		if t.Covered() {
			return t
		}
		total.Done, total.commits = total.Done.Union(t.Done), append(total.commits, t.commits...)
		total.Ceded = total.Ceded || t.Ceded
	}
	return total
}

// climb commits parts to a group, and goes on upwards for as long as that completes one.
// It stops if the name is taken, since that row's writer goes on.
func (s *Stage) climb(ctx context.Context, g group, name string, parts []*Part, work []ledger.Work, look bool) (*Tally, error) {
	text, err := json.Marshal(work)
	if err != nil {
		return nil, err
	}
	c := &commit{Layout: s.Program.Layout, Worker: s.Worker, Stage: s.Job.Stage, WorkSize: len(text), key: ledger.StageKey(s.Job.Origin()) + "-" + name}
	var tasks span.Set
	for _, p := range parts {
		tasks = tasks.Union(p.set())
	}
	inline, err := s.encode(ctx, c, parts)
	if err != nil {
		return nil, err
	}
	row, err := rows.Encode(c, append([][]byte{text}, inline...)...)
	if err != nil {
		return nil, err
	}
	_, err = s.Ledger.Store.Tables.Put(ctx, s.Job.CommitRows(g.number), c.key, row, storage.Condition{Absent: true})
	if half := len(parts) / 2; half > 0 && errors.Is(err, storage.ErrLimit) { // each node lists its counters
		if _, err := s.climb(ctx, g, rows.Token(), parts[:half], nil, false); err != nil {
			return nil, err
		}
		return s.climb(ctx, g, name, parts[half:], work, look)
	}
	if err != nil && !errors.Is(err, storage.ErrConflict) {
		return nil, err
	}
	if !look || err != nil {
		return &Tally{Done: tasks}, nil
	}
	tally, err := s.read(ctx, g)
	if err != nil {
		return nil, err
	}
	tally.own = parts
	return s.raise(ctx, tally, false)
}

// encode lists parts in a commit. It returns their accumulators' bytes, or else stores those as the commit's blob.
func (s *Stage) encode(ctx context.Context, c *commit, parts []*Part) (inline [][]byte, err error) {
	slowest := &slices.MaxFunc(parts, func(a, b *Part) int { return cmp.Compare(a.stats.Slowest.Time, b.stats.Slowest.Time) }).stats.Slowest
	slowest.Input = s.Brief(slowest.Task)
	// An accumulator's MarshalBinary is the job's code, and may hang like any other.
	inline, err = Supervise(ctx, s.Spec.TaskTimeout, func(context.Context) (encoded [][]byte, err error) {
		defer Recover(&err)
		for _, p := range parts {
			encoded = append(encoded, s.Step.Append(nil, p.acc))
		}
		return encoded, nil
	})
	if err != nil {
		return nil, err
	}
	size := 0
	for i, p := range parts {
		c.Nodes = append(c.Nodes, storedNode{node: p.node, Size: len(inline[i]), Counters: p.counters, Stats: p.stats})
		size += len(inline[i])
	}
	if size <= ledger.MaxInline {
		return inline, nil
	}
	for i, data := range inline {
		c.Nodes[i].Sum = xxh3.Hash(data)
	}
	c.Blob = ledger.StageBlob(s.Job.ID, s.Job.Origin(), "c")
	_, err = s.Ledger.Store.Blobs.Put(ctx, c.Blob, storage.PutOptions{}, storage.Bytes(inline...))
	return nil, err
}

// raise commits the root of a complete subtree a level up. Unless this worker
// must take over, it leaves a costly group to the worker that completed it.
func (s *Stage) raise(ctx context.Context, t *Tally, takeOver bool) (*Tally, error) {
	t.Ceded = t.whole && !takeOver && s.isCostly(t) && !t.completedBy(s.Worker)
	if !t.whole || t.Ceded || t.group.number == 0 {
		return t, nil
	}
	root, err := Supervise(ctx, s.Spec.TaskTimeout, func(ctx context.Context) (*Part, error) { return s.fold(ctx, t) })
	if err != nil {
		return nil, err
	}
	s.discard(t)
	// Workers that finish together all see the subtree complete; one name keeps them to one row.
	return s.climb(ctx, s.groupOf(t.group.node), fmt.Sprint("g", t.group.number, ".", len(s.Job.Lost)), []*Part{root}, t.work(), true)
}

func (s *Stage) read(ctx context.Context, g group) (*Tally, error) {
	found, err := s.Ledger.Store.Tables.Query(ctx, s.Job.CommitRows(g.number), ledger.StageKey(s.Job.Origin()), ledger.StageKey(s.Job.Origin()+1))
	if err != nil {
		return nil, err
	}
	t := &Tally{group: g}
	var done []span.Set
	for _, row := range found {
		c := &commit{key: row.Key, written: row.Modified}
		tail, err := rows.Decode(row.Value, c)
		if err != nil {
			return nil, err
		}
		// Any build may plan a job, since the row has no layout until then.
		if c.Layout != s.Program.Layout || slices.Contains(s.Job.Lost, c.Blob) {
			continue
		}
		if err := c.locate(tail); err != nil {
			return nil, err
		}
		if c.Stage <= s.Job.BilledThrough && s.Job.BilledThrough > 0 {
			c.work = nil
		}
		for _, d := range c.Nodes {
			done = append(done, d.set())
		}
		t.commits = append(t.commits, c)
	}
	t.Done = span.Union(done)
	t.whole = g.set().Minus(t.Done).Empty()
	return t, nil
}

// locate finds a commit's work and accumulators, given the bytes that follow its JSON.
func (c *commit) locate(tail []byte) error {
	damaged := errors.New("a commit is damaged")
	if c.WorkSize < 0 || c.WorkSize > len(tail) {
		return damaged
	}
	c.work = tail[:c.WorkSize]
	all, offset := ledger.Value{Blob: c.Blob, Data: tail[c.WorkSize:]}, 0
	for i, d := range c.Nodes {
		if d.Size < 0 || c.Blob == "" && d.Size > len(all.Data)-offset {
			return damaged
		}
		c.Nodes[i].data, offset = all.Slice(offset, d.Size, d.Sum), offset+d.Size
	}
	return nil
}

// Survey reads which tasks are committed. It looks into the subtrees that hold
// tasks in doubt, and raises any that their last committer left complete.
func (s *Stage) Survey(ctx context.Context, doubt span.Set, takeOver bool) (_ *Tally, err error) {
	defer Recover(&err)
	return s.survey(ctx, group{node: node{0, s.Job.Tasks}}, doubt, takeOver)
}

func (s *Stage) survey(ctx context.Context, g group, doubt span.Set, takeOver bool) (*Tally, error) {
	t, err := s.read(ctx, g)
	if err != nil {
		return nil, err
	}
	if t.whole {
		return s.raise(ctx, t, takeOver)
	}
	tallies := []*Tally{t}
	for _, below := range s.subgroups(g, doubt.Minus(t.Done)) {
		if t, err = s.survey(ctx, below, doubt, takeOver); err != nil {
			return nil, err
		}
		tallies = append(tallies, t)
	}
	return sum(tallies), nil
}

// discard marks a tally's commits as garbage, to be deleted once the stage has passed.
func (s *Stage) discard(t *Tally) {
	for _, c := range t.commits {
		s.Garbage.AddCommit(s.Job, t.group.number, c.key, c.Blob)
	}
}
