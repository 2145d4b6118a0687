package shuffle

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
)

// Manifest names the runs that won a stage, and how the next stage's tasks
// share them. The zero value has one empty split.
type Manifest struct {
	Runs []Run
	// Group, if not 0, gives each split so many whole runs.
	Group int
	// Cuts are otherwise the borders between splits, which are partitions.
	Cuts []Cut
	// Partitions is the number of partitions, also while they are not yet cut.
	Partitions int
	// Sizes holds what Size returns, once the partitions are cut.
	Sizes []int64
	// Index is set if Shrink has moved the marks out.
	Index Index
}

// Cut is a border between partitions. Records whose key equals Key are to its
// left if they are in a run before Run, or in that run before Offset.
type Cut struct {
	Key    []byte
	Run    int
	Offset int64
}

// Unsorted returns the manifest in which each run is a split.
func Unsorted(runs []Run) Manifest { return Manifest{Runs: runs, Group: 1} }

// Partition returns the manifest that cuts sorted runs into partitions. With
// mayGroup, and too many small pieces, it groups the runs for Regroup instead.
func Partition(runs []Run, l Layout, mayGroup bool) Manifest {
	runs = slices.DeleteFunc(runs, func(r Run) bool { return r.Raw == 0 })
	m := Manifest{Runs: runs, Partitions: l.Partitions}
	size := m.raw()
	if !l.Numbered && !l.Fixed {
		guess := cmp.Or(l.Partitions, PartitionsFor(size))
		m.Partitions = max(min(guess, int(size>>20)), PartitionsFor(size)/2, 1)
	}
	if mayGroup {
		if m.Group = groupSize(len(runs), m.Partitions, size, l.marked()); m.Group > 0 {
			return m
		}
	}
	m.cut(l)
	for i := range m.Partitions {
		m.Sizes = append(m.Sizes, m.Size(i))
	}
	return m
}

func (m *Manifest) raw() (size int64) {
	for i := range m.Runs {
		size += m.Runs[i].Raw
	}
	return size
}

// groupSize returns how many runs should first be merged into one, or 0.
func groupSize(runs, partitions int, size int64, marked bool) int {
	const (
		manyPieces = 4096
		goodPiece  = 1 << 20
		maxGroup   = 64
	)
	pieces := int64(runs) * int64(partitions)
	piece := max(size/max(pieces, 1), 1)
	if marked && (pieces <= manyPieces || piece >= goodPiece || runs < 16 || partitions < 4) {
		return 0
	}
	return int(min(max(4, ceil(goodPiece, piece), ceil(pieces, maxMarks)), maxGroup))
}

// cut chooses the borders. The marks are a sample of the keys, weighted by the bytes around them.
func (m *Manifest) cut(l Layout) {
	if l.Numbered {
		for i := 1; i < m.Partitions; i++ {
			m.Cuts = append(m.Cuts, Cut{Key: AppendNumber(nil, i), Run: -1})
		}
		return
	}
	type sample struct {
		Cut
		before, after int64
	}
	var samples []sample
	for i, run := range m.Runs {
		for j, mark := range run.Marks {
			s := sample{Cut{mark.Key, -1, 0}, mark.Raw - run.Marks[max(j-1, 0)].Raw, run.Raw - mark.Raw}
			if j+1 < len(run.Marks) {
				s.after = run.Marks[j+1].Raw - mark.Raw
			}
			if mark.Tie {
				s.Run, s.Offset = i, mark.Offset
			}
			samples = append(samples, s)
		}
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(a.Run, b.Run)) })
	share := 2 * float64(m.raw()) / float64(m.Partitions) // every byte is counted after one mark, and before the next
	last := Cut{Run: -1}
	var passed int64
	for _, s := range samples {
		passed, last = passed+s.before, s.Cut
		for len(m.Cuts) < m.Partitions-1 && float64(passed) >= share*float64(len(m.Cuts)+1) {
			m.Cuts = append(m.Cuts, last)
		}
		passed += s.after
	}
	for len(m.Cuts) < m.Partitions-1 {
		m.Cuts = append(m.Cuts, last)
	}
}

// Splits returns the number of tasks that read the manifest.
func (m *Manifest) Splits() int {
	if m.Group > 0 {
		return max(1, (len(m.Runs)+m.Group-1)/m.Group)
	}
	return len(m.Cuts) + 1
}

// Size returns about how many bytes of records a split holds.
func (m *Manifest) Size(split int) (size int64) {
	if split < len(m.Sizes) {
		return m.Sizes[split]
	}
	for _, p := range m.pieces(split, m.spans(split)) {
		size += p.raw
	}
	return size
}

// spans finds a split in each run by its marks. A group is whole runs, and needs none.
func (m *Manifest) spans(split int) []span {
	if m.Group > 0 {
		return nil
	}
	spans := make([]span, len(m.Runs))
	for i := range m.Runs {
		run := &m.Runs[i]
		from, to := Mark{}, Mark{Offset: run.Size, Raw: run.Raw}
		if split > 0 {
			if marks, _ := m.Cuts[split-1].within(run, i); marks > 0 {
				from = run.Marks[marks-1]
			}
		}
		if split < len(m.Cuts) {
			if _, mark := m.Cuts[split].within(run, i); mark < len(run.Marks) {
				to = run.Marks[mark]
			}
		}
		spans[i] = span{from.Offset, to.Offset, to.Raw - from.Raw}
	}
	return spans
}

// pieces returns what a split needs of each run.
func (m *Manifest) pieces(split int, spans []span) []piece {
	var pieces []piece
	for i := split * m.Group; i < min((split+1)*m.Group, len(m.Runs)); i++ {
		pieces = append(pieces, piece{run: &m.Runs[i], to: m.Runs[i].Size, raw: m.Runs[i].Raw})
	}
	for i, s := range spans {
		if s.from >= s.to {
			continue
		}
		p := piece{run: &m.Runs[i], from: s.from, to: s.to, raw: s.raw}
		if split > 0 {
			p.lo = m.Cuts[split-1].least(i)
		}
		if split < len(m.Cuts) {
			p.hi = m.Cuts[split].least(i)
		}
		pieces = append(pieces, p)
	}
	return pieces
}

// least returns the least key to the right of the cut in the i-th run, or nil if the cut is one of that run's marks.
func (c Cut) least(i int) []byte {
	switch {
	case i == c.Run:
		return nil
	case i < c.Run:
		return append(slices.Clone(c.Key), 0)
	}
	return append([]byte{}, c.Key...)
}

// within places the cut in the i-th run. It returns how many marks are not to
// its right, and the first mark that is not to its left.
func (c Cut) within(run *Run, i int) (left, right int) {
	if c.Run == i {
		at := sort.Search(len(run.Marks), func(j int) bool { return run.Marks[j].Offset >= c.Offset })
		return at + 1, at
	}
	least := c.least(i)
	right = sort.Search(len(run.Marks), func(j int) bool { return bytes.Compare(run.Marks[j].Key, least) >= 0 })
	left = right
	if right < len(run.Marks) && !run.Marks[right].Tie && bytes.Equal(run.Marks[right].Key, least) {
		left++
	}
	return left, right
}

// Open returns a reader of a split, which the caller must Close.
func (m *Manifest) Open(env *Env, split int) (_ *Reader, err error) {
	var spans []span
	if m.Index.Blob == "" {
		spans = m.spans(split)
	} else {
		spans, err = m.Index.spans(env, split)
	}
	if err != nil {
		return nil, err
	}
	pieces, skip := m.pieces(split, spans), 0
	if m.Group == 0 && split > 0 && split < len(m.Cuts) {
		skip = shared(m.Cuts[split-1].Key, m.Cuts[split].Key)
	}
	for i := range pieces {
		pieces[i].fetched = fetchedPath(env, pieces[i].run.Blob, split)
	}
	return merge(env, pieces, skip)
}

// Regroup merges one group of runs into one run.
func (m *Manifest) Regroup(env *Env, split int, l Layout) (Run, error) {
	r, err := m.Open(env, split)
	if err != nil {
		return Run{}, err
	}
	defer r.Close()
	return writeSorted(env, l, m.Size(split), r)
}
