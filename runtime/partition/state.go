package partition

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/codec"
)

const (
	// maxRecords bounds a log's list, so that the manifest stays small however many changes follow a snapshot.
	maxRecords = 8
	// recordCost is added to the size of each change that is in a blob, for the request that it costs whoever rebuilds the state.
	recordCost = 2 << 10
)

// Log is the stored form of one partition's state: a snapshot, and the changes since.
type Log struct {
	Records []Piece
	// Version is a checksum of all the records. It tells whether a cached copy is that of the attempt that counted.
	Version uint64
	// Snapshot and Changes are their sizes. A new snapshot is due once the changes outweigh the last.
	Snapshot, Changes int64
	// Stages lists those whose blobs hold the records.
	Stages []int
}

// Record is one entry of a log.
type Record[S any] struct {
	// Earlier holds the records before this one, when the log's list has grown too long and starts again from here.
	Earlier []Piece
	// At holds the index of each value. It is empty in a snapshot.
	At     []uint32
	Values []S
}

// stateSource describes the copies of a state that workers cache.
func (t *Task[S, M]) stateSource() cache.Source {
	return cache.Source{
		Current: func(version any) bool { return version == t.log.Version },
		Append:  t.types.appendState,
		Decode: func(data []byte) (any, error) {
			var record Record[S]
			_, err := t.types.Records.Decode(data, &record)
			return record.Values, err
		},
	}
}

func (types *Types[S, M]) appendState(buf []byte, state any) []byte {
	return types.Records.Append(buf, &Record[S]{Values: state.([]S)})
}

// loadState takes the state from the worker's cache, or else rebuilds it from the log.
func (t *Task[S, M]) loadState() error {
	if len(t.log.Records) == 0 {
		return nil
	}
	held, key := t.rt.Held(t.types.Name, t.rt.Index)
	if cached := held.Take(key, t.stateSource()); cached != nil {
		t.State, t.footprint = cached.Value.([]S), cached.Size
		return nil
	}
	err := t.replay(t.log.Records)
	t.footprint = codec.Footprint(t.State)
	return err
}

func (t *Task[S, M]) replay(records []Piece) (failed error) {
	load := func(ctx context.Context, i int) (record Record[S], err error) {
		err = records[i].read(ctx, t.rt.Store, func(data []byte) error {
			_, err := t.types.Records.Decode(data, &record)
			return err
		})
		return record, err
	}
	err := inOrder(t.rt, len(records), t.log.Snapshot/maxRecords, load, func(record Record[S]) bool {
		failed = t.replay(record.Earlier)
		if failed != nil {
			return false
		}
		if len(record.At) == 0 {
			t.State = record.Values
		}
		for k, i := range record.At {
			t.State[i] = record.Values[k]
		}
		return true
	})
	return cmp.Or(err, failed)
}

// KeepState leaves the state in the worker's cache for the next round.
func (t *Task[S, M]) KeepState() {
	if len(t.log.Records) > 0 {
		held, key := t.rt.Held(t.types.Name, t.rt.Index)
		held.Put(key, cache.Split{Value: t.State, Origin: t.log.Version, Size: t.footprint}, t.types.appendState)
	}
}

// Replace makes values the whole state.
func (t *Task[S, M]) Replace(values []S) { t.State, t.replaced = values, true }

// Set changes one value of the state.
func (t *Task[S, M]) Set(i int, value S) {
	t.State[i] = value
	if t.replaced {
		return
	}
	if t.marked == nil {
		t.marked = make([]uint64, len(t.State)/64+1)
	}
	if word, bit := &t.marked[i/64], uint64(1)<<(i%64); *word&bit == 0 {
		*word |= bit
		t.changed = append(t.changed, uint32(i))
		t.replaced = len(t.changed) > len(t.State)/2 || int(uint32(i)) != i
	}
}

// Changed reports whether the task has changed its state.
func (t *Task[S, M]) Changed() bool { return t.replaced || len(t.changed) > 0 }

// writeState stores the change, or else a snapshot, and adds it to the log.
func (t *Task[S, M]) writeState() error {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	log := &t.log
	if !t.replaced {
		*buf = t.appendChange((*buf)[:0])
		log.Changes += int64(len(*buf))
	}
	if t.replaced || log.Changes > log.Snapshot {
		*buf = t.types.appendState((*buf)[:0], t.State)
		*log, t.footprint = Log{Snapshot: int64(len(*buf))}, codec.Footprint(t.State)
	}

	out := newWriter(t.env)
	defer out.Close()
	extent := out.add(*buf)
	stored, err := out.finish()
	if err != nil {
		return err
	}
	if stored.Blob != "" {
		log.Changes += recordCost
	}
	log.Version = xxh3.HashSeed(binary.LittleEndian.AppendUint64(nil, extent.Sum), log.Version)
	log.Records = append(slices.Clip(log.Records), Piece{stored.Blob, stored.Data, extent})
	log.Stages = slices.Clone(log.Stages) // the merge appends to it, and tasks share the manifest
	return nil
}

// appendChange encodes the values that were Set. If the log's list has grown too large, it moves that into the record as well.
func (t *Task[S, M]) appendChange(buf []byte) []byte {
	record := Record[S]{At: t.changed, Values: make([]S, len(t.changed))}
	for k, i := range t.changed {
		record.Values[k] = t.State[i]
	}
	if t.types.Values.Refers() { // they may have grown, and measuring them all would cost more than the round
		t.footprint += codec.Footprint(record.Values)
	}
	inline := 0
	for _, earlier := range t.log.Records {
		inline += len(earlier.Data)
	}
	if len(t.log.Records) == maxRecords || inline > t.env.Inline {
		record.Earlier, t.log.Records = t.log.Records, nil
	}
	return t.types.Records.Append(buf, &record)
}
