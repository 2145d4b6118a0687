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
	return joinByKeys(p, name, left, right, leftKey, rightKey, options, joiner[L, R, Joined[L, R]]{
		join: func(l L, r *R) Joined[L, R] { return Joined[L, R]{l, *r} },
	})
}

// LeftJoin is an InnerJoin that also returns each left record that has no match, with a nil Right.
// Records may share a Right, so do not change it.
func LeftJoin[L, R, K any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options ...ShuffleOption,
) Dataset[Joined[L, *R]] {
	return joinByKeys(p, name, left, right, leftKey, rightKey, options, joiner[L, R, Joined[L, *R]]{
		join: func(l L, r *R) Joined[L, *R] { return Joined[L, *R]{l, r} }, keepsUnmatched: true,
	})
}

// joiner makes a join's result of a left record and each of its matches.
type joiner[L, R, U any] struct {
	join func(L, *R) U
	// keepsUnmatched joins a record that has no match with nil.
	keepsUnmatched bool
}

func joinByKeys[L, R, K, U any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options []ShuffleOption, j joiner[L, R, U],
) Dataset[U] {
	o := gatherShuffleOptions(options)
	if o.smallRight {
		if len(options) > 1 {
			p.steps.Failf("%s: with SmallRight there is no shuffle for the other options to adjust", name)
		}
		return joinSmall(p, name, left, leftKey, gatherSmall(p, name, right, rightKey), j)
	}
	return Join(p, name, KeyBy(left, leftKey), KeyBy(right, rightKey),
		func(_ *Task, _ K, lefts iter.Seq[L], rights iter.Seq[R], emit func(U)) error {
			for l := range lefts {
				matched := false
				for r := range rights {
					matched = true
					emit(j.join(l, &r))
				}
				if !matched && j.keepsUnmatched {
					emit(j.join(l, nil))
				}
			}
			return nil
		}, options...)
}

// KeyBy pairs each record with its key, for Join or Shuffle. Key must depend on the record alone.
func KeyBy[T, K any](in Dataset[T], key func(T) K) Dataset[Pair[K, T]] {
	return derive(in, func(t *Task, emit func(Pair[K, T]) error) error {
		return in.read(t, func(record T) error { return emit(Pair[K, T]{key(record), record}) })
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

func (c *copier[T]) copy(record T) (T, error) {
	c.held = record
	c.buf = c.codec.Append(c.buf[:0], &c.held)
	_, err := c.codec.Decode(c.buf, &c.held)
	return c.held, err
}
