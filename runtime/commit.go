package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// fanIn is about how many commits share a partition once a stage has levels.
	fanIn = 16
	// bytesPerShare is the input that counts as one more worker in shaping the levels,
	// since a long stage has many commits however few its workers are.
	bytesPerShare = 1 << 30
)

// commit is a row that holds finished nodes. It is written once and never changed.
type commit struct {
	Nodes []storedNode `json:"nodes"`
	Data  ledger.Value `json:"data"`
	// Layout is that of the build which encoded Data.
	Layout string `json:"layout"`
	// WorkSize is the length of the JSON of the Work, which comes before Data's bytes. Only a closer decodes it.
	WorkSize int `json:"work_size"`

	key  string
	work []byte
}

type storedNode struct {
	node
	// Size is the length of the accumulator; they follow each other in Data.
	Size     int              `json:"size"`
	Counters map[string]int64 `json:"counters,omitempty"`
}

// setLevels shapes the partitions of a stage's commits for so many workers.
func setLevels(job *ledger.Job, workers int) {
	job.Levels = levelsFor(job.Tasks, max(workers, int(job.Bytes/bytesPerShare)))
	groups := 0
	for _, size := range job.Levels {
		groups += (job.Tasks + size - 1) / size
	}
	job.Groups = max(job.Groups, groups)
}

// levelsFor shapes the partitions of n tasks' commits so that nobody reads many more than fanIn rows.
func levelsFor(n, workers int) []int {
	var levels []int
	if workers = min(workers, n); workers <= 2*fanIn {
		return nil
	}
	for size := (node{0, (n*fanIn + workers - 1) / workers}).size(); size < n; size *= fanIn {
		levels = append(levels, size)
	}
	return levels
}

// group is a subtree whose commits share a partition.
type group struct {
	node
	number int
}

// groupOf returns the smallest group that is larger than d, or else the whole tree, which is group 0.
func (s *Stage) groupOf(d node) group {
	number := 1
	for _, size := range s.Job.Levels {
		if g := block(d.Lo, size, s.Job.Tasks); g != d && g.Hi >= d.Hi && size >= d.size() {
			return group{g, number + d.Lo/size}
		}
		number += (s.Job.Tasks + size - 1) / size
	}
	return group{node{0, s.Job.Tasks}, 0}
}

// subgroups returns the groups right below g that hold some of the tasks.
func (s *Stage) subgroups(g group, tasks span.Set) []group {
	if len(s.Job.Levels) == 0 {
		return nil
	}
	var groups []group
	for lo := g.Lo; lo < g.Hi; lo += s.Job.Levels[0] {
		if tasks.Intersect(block(lo, s.Job.Levels[0], s.Job.Tasks).set()).Empty() {
			continue
		}
		var below group
		for up := s.groupOf(node{lo, lo + 1}); up != g; up = s.groupOf(up.node) {
			below = up
		}
		if below.number != 0 && !slices.Contains(groups, below) {
			groups = append(groups, below)
		}
	}
	return groups
}

// Tally is what a worker has read of one group's commits.
type Tally struct {
	group   group
	commits []*commit
	// own holds parts still in memory, which spares fetching and decoding them.
	own map[node]*Part
	// unsaved is the work of a worker that ran a whole stage alone and so skipped its commit.
	unsaved []ledger.Work
	// Done holds the tasks known to be committed.
	Done span.Set
	// whole says that this group's own rows cover it.
	whole bool
}

// Covered reports whether the stage can be closed.
func (t *Tally) Covered() bool { return t.whole && t.group.number == 0 }

// Unstored reports whether the stage's results are only in this worker's memory.
func (t *Tally) Unstored() bool { return t.unsaved != nil }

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
	all := node{0, s.Job.Tasks}
	if look && len(parts) == 1 && parts[0].node == all { // the swap will be the commit
		return &Tally{
			group: group{node: all}, own: map[node]*Part{all: parts[0]},
			unsaved: []ledger.Work{work}, Done: all.set(), whole: true,
		}, nil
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
		parallel.Go(func() error {
			return Protect(func() (err error) {
				tallies[i], err = s.climb(ctx, g, name, byGroup[g], credit, look)
				return err
			})
		})
	}
	if err := parallel.Wait(); err != nil {
		return nil, err
	}
	return sum(tallies), nil
}

// sum returns the tally that covers the stage, or else one that knows all that they know.
func sum(tallies []*Tally) *Tally {
	total := &Tally{}
	for _, t := range tallies {
		if t.Covered() {
			return t
		}
		total.Done, total.commits = total.Done.Union(t.Done), append(total.commits, t.commits...)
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
	c := &commit{Layout: s.Program.Layout, WorkSize: len(text), key: ledger.StageKey(s.Job.Stage) + "-" + name}
	own := map[node]*Part{}
	var data []byte
	var tasks span.Set
	for _, p := range parts {
		tasks = tasks.Union(p.set())
		start := len(data)
		data = s.Step.Append(data, p.acc)
		c.Nodes, own[p.node] = append(c.Nodes, storedNode{p.node, len(data) - start, p.counters}), p
	}
	if c.Data = ledger.ValueOf(data); len(data) > ledger.MaxInline {
		if err := c.Data.Store(ctx, s.Ledger.Store, ledger.StageBlob(s.Job.ID, s.Job.Stage, "c"), false); err != nil {
			return nil, err
		}
	}
	row, err := rows.Encode(c, text, c.Data.Data)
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
	tally.own = own
	return s.raise(ctx, tally)
}

// raise commits the root of a complete subtree a level up.
func (s *Stage) raise(ctx context.Context, t *Tally) (*Tally, error) {
	if !t.whole || t.group.number == 0 {
		return t, nil
	}
	root, err := s.fold(ctx, t)
	if err != nil {
		return nil, err
	}
	s.discard(t)
	// Workers that finish together all see the subtree complete; one name keeps them to one row.
	return s.climb(ctx, s.groupOf(t.group.node), fmt.Sprint("g", t.group.number), []*Part{root}, t.work(), true)
}

func (s *Stage) read(ctx context.Context, g group) (*Tally, error) {
	found, err := s.Ledger.Store.Tables.Query(ctx, s.Job.CommitRows(g.number), ledger.StageKey(s.Job.Stage), ledger.StageKey(s.Job.Stage+1))
	if err != nil {
		return nil, err
	}
	t := &Tally{group: g}
	var done []span.Set
	for _, row := range found {
		c := &commit{key: row.Key}
		tail, err := rows.Decode(row.Value, c)
		if err != nil {
			return nil, err
		}
		if c.Layout != s.Program.Layout { // any build may plan a job, since the row has no layout until then
			continue
		}
		if c.WorkSize < 0 || c.WorkSize > len(tail) {
			return nil, errors.New("a commit is damaged")
		}
		c.work, c.Data.Data = tail[:c.WorkSize], tail[c.WorkSize:]
		for _, d := range c.Nodes {
			done = append(done, d.set())
		}
		t.commits = append(t.commits, c)
	}
	t.Done = span.Union(done)
	t.whole = g.set().Minus(t.Done).Empty()
	return t, nil
}

// Survey reads which tasks are committed. It looks into the subtrees that hold
// tasks in doubt, and raises any that their last committer left complete.
func (s *Stage) Survey(ctx context.Context, doubt span.Set) (tally *Tally, err error) {
	err = Protect(func() error { tally, err = s.survey(ctx, group{node: node{0, s.Job.Tasks}}, doubt); return err })
	return tally, err
}

func (s *Stage) survey(ctx context.Context, g group, doubt span.Set) (*Tally, error) {
	t, err := s.read(ctx, g)
	if err != nil {
		return nil, err
	}
	if t.whole {
		return s.raise(ctx, t)
	}
	tallies := []*Tally{t}
	for _, below := range s.subgroups(g, doubt.Minus(t.Done)) {
		if t, err = s.survey(ctx, below, doubt); err != nil {
			return nil, err
		}
		tallies = append(tallies, t)
	}
	return sum(tallies), nil
}

// place is where a node's accumulator lies.
type place struct {
	storedNode
	commit *commit
	offset int
}

func (t *Tally) places() map[node]place {
	places := map[node]place{}
	for _, c := range t.commits {
		offset := 0
		for _, d := range c.Nodes {
			if _, ok := places[d.node]; !ok {
				places[d.node] = place{d, c, offset}
			}
			offset += d.Size
		}
	}
	return places
}

// fold picks an exact cover of a complete group and folds it, using up the tally's own parts.
// It holds one commit's blob at a time, and as many accumulators as the tree is deep.
func (s *Stage) fold(ctx context.Context, t *Tally) (*Part, error) {
	places := t.places()
	var held *commit
	var data []byte
	var fold func(d node) (*Part, error)
	fold = func(d node) (*Part, error) {
		if p := t.own[d]; p != nil {
			delete(t.own, d)
			return p, nil
		}
		if at, ok := places[d]; ok {
			var err error
			if held != at.commit {
				if data, err = at.commit.Data.Bytes(ctx, s.Ledger.Store); err != nil {
					return nil, err
				}
				held = at.commit
			}
			acc, err := s.Step.Decode(data[at.offset : at.offset+at.Size])
			return &Part{d, acc, at.Counters}, err
		}
		if d.Hi-d.Lo == 1 {
			return nil, fmt.Errorf("task %d is in no commit", d.Lo)
		}
		left, right := d.children()
		a, err := fold(left)
		if err != nil {
			return nil, err
		}
		b, err := fold(right)
		if err != nil {
			return nil, err
		}
		return s.Step.join(a, b), nil
	}
	return fold(t.group.node)
}

// discard marks a tally's commits as garbage, to be deleted once the stage has passed.
func (s *Stage) discard(t *Tally) {
	for _, c := range t.commits {
		s.Garbage.AddCommit(s.Job, t.group.number, c.key, c.Data.Blob)
	}
}

// Prefetch fetches the committed input of the next stage's tasks that choose picks from their number, and returns those.
func (s *Stage) Prefetch(t *Task, choose func(n int) span.Set) (fetched span.Set, err error) {
	err = Protect(func() error {
		n, err := s.Step.Early.Tasks(t)
		if err != nil {
			return err
		}
		committed, err := s.accumulators(t.Ctx)
		if err != nil || len(committed) == 0 {
			return err
		}
		for task := range choose(n).All() {
			if err := s.Step.Early.Fetch(t.View(task, n), committed); err != nil {
				return err
			}
			fetched = fetched.Union(span.One(task))
		}
		return nil
	})
	return fetched, err
}

// accumulators reads and decodes what has been committed to the top level.
func (s *Stage) accumulators(ctx context.Context) ([]any, error) {
	t, err := s.read(ctx, group{node: node{0, s.Job.Tasks}})
	if err != nil {
		return nil, err
	}
	var accs []any
	for _, c := range t.commits {
		data, err := c.Data.Bytes(ctx, s.Ledger.Store)
		if err != nil {
			return nil, err
		}
		for _, d := range c.Nodes {
			if d.Size > len(data) {
				return nil, errors.New("a commit is damaged")
			}
			acc, err := s.Step.Decode(data[:d.Size])
			if err != nil {
				return nil, err
			}
			accs, data = append(accs, acc), data[d.Size:]
		}
	}
	return accs, nil
}
