package shuffle

import (
	"bytes"
	"math"

	"golang.org/x/sync/errgroup"
)

const (
	maxFanIn = 200 // open files or connections
	requests = 16  // at once, for one task
	// exhausted is the prefix of a cursor at its end. It is above that of any key.
	exhausted = math.MaxUint64
)

// Reader merges pieces with a tree of losers. Equal keys come in the pieces' order.
type Reader struct {
	// Progress, if set, is told now and then what fraction has been read.
	Progress func(float64)
	// Records and Bytes count what Next has returned.
	Records, Bytes int64

	cursors []cursor
	// tree[0] is the winner, and tree[i] the loser of the match between nodes 2i and 2i+1.
	tree []contender
	// skip is the length of a prefix that all keys share.
	skip  int
	size  int64
	calls uint64
	err   error
}

type contender struct {
	prefix uint64
	cursor int
}

// merge reads pieces as one, after merging some of them on disk if all do not fit in memory.
func merge(env *Env, pieces []piece, skip int) (*Reader, error) {
	for fitting(env, pieces) < len(pieces) {
		var merged []piece
		for len(pieces) > 1 {
			n := fitting(env, pieces)
			r, err := openReader(env, pieces[:n], skip)
			if err != nil {
				return nil, err
			}
			p, err := spill(env, r)
			if r.Close(); err != nil {
				return nil, err
			}
			merged, pieces = append(merged, p), pieces[n:]
			if all := len(merged) + len(pieces); all <= maxFanIn && fitting(env, append(merged, pieces...)) == all {
				break
			}
		}
		pieces = append(merged, pieces...)
	}
	return openReader(env, pieces, skip)
}

// fitting returns how many of the first pieces can be read at once, and no fewer than two.
func fitting(env *Env, pieces []piece) int {
	free := env.Memory / 4
	for i, p := range pieces {
		if free -= p.memory(); i == maxFanIn || free < 0 && i >= 2 {
			return i
		}
	}
	return len(pieces)
}

// spill writes records to a local file.
func spill(env *Env, records Records) (piece, error) {
	f, err := tempFile(env)
	if err != nil {
		return piece{}, err
	}
	w := newWriter(f, false)
	var run Run
	if err = w.addAll(records); err == nil {
		run, err = w.finish()
	}
	if err != nil {
		discard(f)
		return piece{}, err
	}
	if env.Spilled != nil {
		env.Spilled(run.Size)
	}
	return piece{run: &run, to: run.Size, file: f.Name()}, f.Close()
}

func openReader(env *Env, pieces []piece, skip int) (*Reader, error) {
	r := &Reader{cursors: make([]cursor, len(pieces)), tree: make([]contender, max(1, len(pieces))), skip: skip}
	nodes := make([]contender, 2*len(pieces))
	var group errgroup.Group
	group.SetLimit(requests)
	for i, p := range pieces {
		c := &r.cursors[i]
		c.piece, c.env = p, env
		r.size += p.to - p.from
		start := func() error {
			nodes[len(pieces)+i] = contender{exhausted, i}
			if c.from < c.to {
				c.err = c.open()
			}
			if c.err == nil && c.next() {
				nodes[len(pieces)+i].prefix = prefixOf(c.key[skip:])
			}
			return c.err
		}
		if p.run.Blob != "" && !env.Store.Local {
			group.Go(start)
		} else if r.err == nil {
			r.err = start()
		}
	}
	if err := group.Wait(); r.err == nil {
		r.err = err
	}
	if r.err != nil {
		r.Close()
		return nil, r.err
	}
	r.tree[0].prefix = exhausted
	for i := len(pieces) - 1; i > 0; i-- {
		a, b := nodes[2*i], nodes[2*i+1]
		if b.prefix < a.prefix || b.prefix == a.prefix && r.winsTie(b, a) {
			a, b = b, a
		}
		nodes[i], r.tree[i] = a, b
	}
	if len(pieces) > 0 {
		r.tree[0] = nodes[1]
	}
	return r, nil
}

// winsTie reports whether a comes before b, which has the same prefix.
func (r *Reader) winsTie(a, b contender) bool {
	if partial(a.prefix) {
		from := r.skip + prefixBytes
		if order := bytes.Compare(r.cursors[a.cursor].key[from:], r.cursors[b.cursor].key[from:]); order != 0 {
			return order < 0
		}
	}
	return a.cursor < b.cursor
}

// Next returns the next record.
func (r *Reader) Next() (key, value []byte, ok bool) {
	tree := r.tree
	w := tree[0]
	if r.calls++; r.calls%4096 == 0 && r.Progress != nil {
		r.Progress(r.done())
	}
	if r.calls > 1 && w.prefix != exhausted {
		if c := &r.cursors[w.cursor]; c.next() {
			w.prefix = prefixOf(c.key[r.skip:])
		} else if w.prefix = exhausted; c.err != nil {
			r.err, tree[0] = c.err, w
			return nil, nil, false
		}
		for i := (len(tree) + w.cursor) >> 1; i > 0; i >>= 1 {
			other := tree[i]
			// The outcome is a coin toss, so it selects by mask, not by branch.
			var swap uint64
			if other.prefix < w.prefix {
				swap = 1
			}
			if other.prefix == w.prefix && r.winsTie(other, w) {
				swap = 1
			}
			prefixes, cursors := (other.prefix^w.prefix)&-swap, (other.cursor^w.cursor)&-int(swap)
			tree[i] = contender{other.prefix ^ prefixes, other.cursor ^ cursors}
			w = contender{w.prefix ^ prefixes, w.cursor ^ cursors}
		}
		tree[0] = w
	}
	if w.prefix == exhausted {
		return nil, nil, false
	}
	c := &r.cursors[w.cursor]
	r.Records++
	r.Bytes += int64(len(c.key) + len(c.value))
	return c.key, c.value, true
}

// Err tells why Next stopped early.
func (r *Reader) Err() error { return r.err }

// done returns the fraction that has been read.
func (r *Reader) done() float64 {
	var left int64
	for i := range r.cursors {
		left += r.cursors[i].to - r.cursors[i].from
	}
	return 1 - float64(left)/float64(max(r.size, 1))
}

// Close releases the reader. Its last record is no longer valid.
func (r *Reader) Close() {
	for i := range r.cursors {
		r.cursors[i].close()
	}
}
