package partition

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// inlineRound is how many bytes of a round's mail may ride in rows, for all partitions together, and as many of its changes.
	inlineRound = 24 << 10
	// Small messages wait for others with the same recipient, until all that wait come to outboxSize.
	smallMessage, outboxSize = 64 << 10, 8 << 20
)

// Types holds the codecs of some partitions' state and messages.
type Types[S, M any] struct {
	// Name is unique in the job.
	Name     string
	Values   *codec.Codec[S]
	Records  *codec.Codec[Record[S]]
	Messages *codec.Codec[M]
	// Count returns the records that a message stands for in a step's figures.
	Count func(*M) int64
}

// Task is one attempt's hold on a partition.
type Task[S, M any] struct {
	State []S

	rt       *runtime.Task
	types    *Types[S, M]
	manifest Manifest
	log      Log
	// footprint is about the memory that State takes.
	footprint int64
	// changed lists the values that were Set, and marked has a bit for each. Neither matters once the state is replaced.
	changed  []uint32
	marked   []uint64
	replaced bool

	env *shuffle.Env
	// out takes the mail.
	out *writer
	// waiting holds the encoded messages that are not written yet, by recipient.
	waiting      map[int][]byte
	waitingBytes int
	letters      []Letter
	shared       int
	// sent counts the records in the messages, once for each recipient.
	sent int64
}

// Open loads the state of the task's partition. The caller must Close the result.
func Open[S, M any](rt *runtime.Task, env *shuffle.Env, types *Types[S, M], manifest Manifest) (*Task[S, M], error) {
	if len(manifest) == 0 {
		manifest = make(Manifest, rt.Count)
	} else if len(manifest) != rt.Count {
		return nil, runtime.Permanent(fmt.Errorf("there were %d partitions and now there are %d: their splits must stay the same", len(manifest), rt.Count))
	}
	env.Inline = inlineRound / rt.Count
	t := &Task[S, M]{
		rt: rt, types: types, manifest: manifest, log: manifest[rt.Index].Log,
		env: env, out: newWriter(env), waiting: map[int][]byte{},
	}
	return t, t.loadState()
}

// Close releases the task, which has stored nothing unless Finish came first.
func (t *Task[S, M]) Close() { t.out.Close() }

// Receive passes each message and its sender to yield, until that returns false.
func (t *Task[S, M]) Receive(yield func(from int, message M) bool) error {
	inbox := t.manifest[t.rt.Index].Inbox
	var largest int64
	for _, letter := range inbox {
		largest = max(largest, letter.Size)
	}
	load := func(ctx context.Context, i int) ([]M, error) { return t.open(ctx, inbox[i]) }
	next := 0
	return inOrder(t.rt, len(inbox), largest, load, func(messages []M) bool {
		from := inbox[next].Peer
		read := ledger.Volume{BytesIn: inbox[next].Size}
		for i := range messages {
			read.RecordsIn += t.types.Count(&messages[i])
		}
		t.rt.Measure(read)
		next++
		for _, message := range messages {
			if !yield(from, message) {
				return false
			}
		}
		return true
	})
}

// open returns a letter's messages. A worker reads a shared letter once for all its tasks, if its cache has room.
func (t *Task[S, M]) open(ctx context.Context, letter Letter) ([]M, error) {
	sent := t.manifest[letter.Peer].Sent
	read := func() (messages []M, err error) {
		err = Piece{sent.Blob, sent.Data, letter.Extent}.read(ctx, t.rt.Store, func(data []byte) (err error) {
			messages, err = t.types.decodeLetter(data)
			return err
		})
		return messages, err
	}
	if letter.Shared == 0 || sent.Blob == "" {
		return read()
	}
	isLetter := func(sum any) bool { return sum == letter.Sum }
	held, key := t.rt.Held(fmt.Sprint(t.types.Name, "/", letter.Shared), letter.Peer)
	cached, _, err := held.Get(ctx, key, cache.Source{
		Current: isLetter,
		Parse: func() (any, any, error) {
			_, sentKey := t.sentCopy(letter.Shared, letter.Peer)
			if kept := held.Take(sentKey, cache.Source{Current: isLetter}); kept != nil {
				return kept.Value, letter.Sum, nil
			}
			messages, err := read()
			return messages, letter.Sum, err
		},
	})
	if err != nil {
		return nil, err
	}
	return cached.Value.([]M), nil
}

func (types *Types[S, M]) decodeLetter(data []byte) (messages []M, err error) {
	for len(data) > 0 && err == nil {
		var zero M
		messages = append(messages, zero)
		data, err = types.Messages.Decode(data[1:], &messages[len(messages)-1]) // past the separator
	}
	return messages, err
}

// keepSent leaves a copy of a shared letter in the cache, so that this worker need not read it back in the next round.
func (t *Task[S, M]) keepSent(letter Letter, data []byte) error {
	messages, err := t.types.decodeLetter(data)
	if err == nil {
		held, key := t.sentCopy(letter.Shared, t.rt.Index)
		held.Put(key, cache.Split{Value: messages, Origin: letter.Sum, Size: codec.Footprint(messages)}, nil)
	}
	return err
}

// sentCopy says where that copy is. An opened letter has another key, since other tasks may still need the last round's.
func (t *Task[S, M]) sentCopy(shared, sender int) (*cache.Cache, cache.Key) {
	return t.rt.Held(fmt.Sprint(t.types.Name, "/sent/", shared), sender)
}

// Send encodes a message for some partitions. However many they are, it is stored once.
func (t *Task[S, M]) Send(message *M, to []int) error {
	for _, i := range to {
		if i < 0 || i >= t.rt.Count {
			return runtime.Permanent(fmt.Errorf("a message is for partition %d, which is not between 0 and %d", i, t.rt.Count-1))
		}
	}
	t.sent += t.types.Count(message) * int64(len(to))
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = t.types.Messages.Append(append((*buf)[:0], separator), message)
	if len(to) == 1 && len(*buf) < smallMessage {
		t.waiting[to[0]] = append(t.waiting[to[0]], *buf...)
		t.waitingBytes += len(*buf)
		if t.waitingBytes >= outboxSize {
			t.flushAll()
		}
		return t.out.err
	}
	for _, i := range to {
		t.flush(i)
	}
	var letter Letter
	if len(to) > 0 {
		letter.Extent = t.out.add(*buf)
	}
	if len(to) > 1 {
		t.shared++
		letter.Shared = t.shared
	}
	for _, letter.Peer = range to {
		t.letters = append(t.letters, letter)
	}
	if letter.Shared > 0 && len(*buf) >= smallMessage && t.out.err == nil {
		return t.keepSent(letter, *buf)
	}
	return t.out.err
}

// Everyone returns the numbers of all partitions.
func (t *Task[S, M]) Everyone() []int {
	all := make([]int, t.rt.Count)
	for i := range all {
		all[i] = i
	}
	return all
}

// separator comes before each message of a letter, so that even one of no bytes can be counted.
const separator = 0

// flush writes the messages that wait for one recipient.
func (t *Task[S, M]) flush(to int) {
	if data := t.waiting[to]; data != nil {
		t.letters = append(t.letters, Letter{Peer: to, Extent: t.out.add(data)})
		t.waitingBytes -= len(data)
		delete(t.waiting, to)
	}
}

func (t *Task[S, M]) flushAll() {
	for _, to := range slices.Sorted(maps.Keys(t.waiting)) {
		t.flush(to)
	}
}

// Finish stores the mail and the change to the state.
func (t *Task[S, M]) Finish() (Result, error) {
	t.flushAll()
	sent, err := t.out.finish()
	if err != nil {
		return Result{}, err
	}
	t.rt.Measure(ledger.Volume{RecordsOut: t.sent, BytesOut: sent.Size})
	result := Result{Partition: t.rt.Index, Sent: sent, Letters: t.letters}
	if t.Changed() {
		if err := t.writeState(); err != nil {
			return Result{}, err
		}
		result.Log = new(t.log)
	}
	return result, context.Cause(t.rt.Ctx)
}
