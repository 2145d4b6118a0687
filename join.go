package whorl

import (
	"iter"

	"github.com/whorl-mr/whorl/internal/codec"
)

// Joined is a record of each side of a join. As a table it has the columns of both.
type Joined[L, R any] struct {
	Left  L `whorl:"inline"`
	Right R `whorl:"inline"`
}

// SmallRight makes InnerJoin or LeftJoin shuffle nothing. Each worker holds the whole right
// side in memory, up to 256 MiB, and the result keeps the order and the splits of the left side.
func SmallRight() ShuffleOption { return func(o *shuffleOptions) { o.smallRight = true } }

// InnerJoin returns each pair of a left and a right record whose keys are equal. The
// result is sorted by key, and within a key follows the left and then the right input.
func InnerJoin[L, R, K any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options ...ShuffleOption,
) Dataset[Joined[L, R]] {
	return joinByKeys(p, name, left, right, leftKey, rightKey, options, joiner[R, R]{match: func(r *R) R { return *r }})
}

// LeftJoin is an InnerJoin that also returns each left record that has no match, with a nil Right.
// Records may share a Right, so do not change it.
func LeftJoin[L, R, K any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options ...ShuffleOption,
) Dataset[Joined[L, *R]] {
	return joinByKeys(p, name, left, right, leftKey, rightKey, options, joiner[R, *R]{match: func(r *R) *R { return r }, keepsUnmatched: true})
}

// joiner says what a join gives as the Right of its results, which is an M.
type joiner[R, M any] struct {
	match func(*R) M
	// keepsUnmatched gives the zero value to a record that has no match.
	keepsUnmatched bool
}

func joinByKeys[L, R, K, M any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options []ShuffleOption, j joiner[R, M],
) Dataset[Joined[L, M]] {
	o := gatherShuffleOptions(options)
	if o.smallRight {
		if len(options) > 1 {
			p.steps.Failf("%s: with SmallRight there is no shuffle for the other options to adjust", name)
		}
		return joinSmall(p, name, left, leftKey, gatherSmall(p, name, right, rightKey), j)
	}
	return Join(p, name, KeyBy(left, leftKey), KeyBy(right, rightKey),
		func(_ *Task, _ K, lefts iter.Seq[L], rights iter.Seq[R], emit func(Joined[L, M])) error {
			for l := range lefts {
				matched := false
				for r := range rights {
					matched = true
					emit(Joined[L, M]{l, j.match(&r)})
				}
				if !matched && j.keepsUnmatched {
					emit(Joined[L, M]{Left: l})
				}
			}
			return nil
		}, options...)
}

// KeyBy pairs each record with its key, for Join or Shuffle. Key must depend on the record alone.
func KeyBy[T, K any](in Dataset[T], key func(T) K) Dataset[Pair[K, T]] {
	return derive(in, func(t *Task, emit func(*Pair[K, T]) error) error {
		var pair Pair[K, T]
		return in.read(t, func(record *T) error {
			pair.Key, pair.Value = key(*record), *record
			return emit(&pair)
		})
	})
}

// keyEncoder gives keys the bytes by which a shuffle would compare them.
type keyEncoder[K any] struct {
	codec *codec.Key[K]
	held  K
	buf   []byte
}

// encode returns bytes that are valid until the next call.
func (e *keyEncoder[K]) encode(key K) []byte {
	e.held = key
	e.buf = e.codec.Append(e.buf[:0], &e.held)
	return e.buf
}

func keyCodecFor[K any](p *Plan, name string) *codec.Key[K] {
	keys, err := codec.KeyFor[K](false)
	if err != nil {
		p.steps.Failf("the keys of %s: %w", name, err)
	}
	return keys
}

// copier makes copies of records that share no memory with them.
type copier[T any] struct {
	codec *codec.Codec[T]
	held  T
	// buf is the stored form of the latest record.
	buf []byte
}

func (c *copier[T]) copy(record *T) (T, error) {
	c.buf = c.codec.Append(c.buf[:0], record)
	_, err := c.codec.Decode(c.buf, &c.held)
	return c.held, err
}
