package whorl

import (
	"fmt"
	"iter"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/codec"
)

// Vertex is one key of Propagate, during one round.
type Vertex[K, E, S, M any] struct {
	Key K
	// Edges holds the key's values in the input, in their order there. They must not be changed.
	Edges []E
	// State starts as the zero value, and is kept as the function leaves it. Visited is false until then.
	State   S
	Visited bool
	// Message combines all that were sent to the key in the previous round. Received is false in the first round, which has none.
	Message  M
	Received bool

	keys keyEncoder[K]
	sent mailbag[M]
}

// Send sends a message to any key, for the next round. The caller must not change it afterwards.
func (v *Vertex[K, E, S, M]) Send(to K, message M) { v.sent.add(string(v.keys.encode(to)), message) }

// Propagate keeps a state for each key and passes messages between keys, as Pregel does. The first
// round calls visit for each key of the input, or only for those in start, which the input must have.
// Each later one calls it for the keys that were sent a message, until no messages are left.
// The result holds the state of each key that was visited, sorted by key.
//
// Combine must be associative, and may return but not change its arguments. It gets messages in an order
// that depends only on the input and on the number of partitions, which --reducers can set.
func Propagate[K, E, S, M any](p *Plan, name string, in Dataset[Pair[K, E]],
	visit func(*Task, *Vertex[K, E, S, M]) error, combine func(a, b M) M, start ...K,
) Dataset[Pair[K, S]] {
	r := propagation[K, E, S, M]{keyCodecFor[K](p, name), visit, combine, start}
	static := Parse(p, name+"-edges", Shuffle(p, name+"-divide", in, HashPartition()), r.group)
	parts := NewPartitions[vertexSlot[S], vertexMail[M]](p, name, static)
	parts.Each(p, name+"-start", r.start)
	parts.WhileMail(p, func() { parts.Each(p, name, r.deliver) })
	return Shuffle(p, name+"-sort", FromPartitions(p, name+"-states", parts, r.states))
}

// propagation holds the callbacks of Propagate's steps. They keep keys encoded, so that keys are equal as in a shuffle.
type propagation[K, E, S, M any] struct {
	keys    *codec.Key[K]
	visit   func(*Task, *Vertex[K, E, S, M]) error
	combine func(a, b M) M
	first   []K
}

// vertexPartition has each key's edges as its static side, and a hash table of vertices as its state.
type vertexPartition[E, S, M any] = Partition[[]Pair[string, []E], vertexSlot[S], vertexMail[M]]

// vertexMail is the messages for the keys of one partition.
type vertexMail[M any] []Pair[string, M]

func (m vertexMail[M]) Records() int { return len(m) }

// vertexSlot is an entry of a partition's table.
type vertexSlot[S any] struct {
	Used, Visited bool
	Key           string
	// Edges is 1 more than the key's place in the static side, or 0 if it has none.
	Edges int
	State S
}

func (r propagation[K, E, S, M]) group(_ *Task, pairs iter.Seq[Pair[K, E]]) (groups []Pair[string, []E], _ error) {
	keys := keyEncoder[K]{codec: r.keys}
	for pair := range pairs {
		key := keys.encode(pair.Key)
		if len(groups) == 0 || groups[len(groups)-1].Key != string(key) {
			groups = append(groups, Pair[string, []E]{Key: string(key)})
		}
		last := &groups[len(groups)-1]
		last.Value = append(last.Value, pair.Value)
	}
	return groups, nil
}

func (r propagation[K, E, S, M]) start(t *Task, part *vertexPartition[E, S, M]) error {
	table, chosen := make([]vertexSlot[S], 2<<bits.Len(uint(len(part.Static)))), map[string]bool{}
	keys := keyEncoder[K]{codec: r.keys}
	for _, key := range r.first {
		chosen[string(keys.encode(key))] = true
	}
	var visits []Pair[string, M]
	for i, group := range part.Static {
		at, _ := findSlot(table, group.Key, len(table))
		table[at] = vertexSlot[S]{Used: true, Key: group.Key, Edges: i + 1}
		if len(chosen) == 0 || chosen[group.Key] {
			visits = append(visits, Pair[string, M]{Key: group.Key})
		}
	}
	for _, key := range r.first {
		encoded := string(keys.encode(key))
		if at, _ := findSlot(table, encoded, len(table)); !table[at].Used && ownerOf(t, encoded) == t.Index() {
			return Permanent(fmt.Errorf("cannot start at %#v: the input has no such key", key))
		}
	}
	part.Replace(table)
	return r.visitAll(t, part, visits, false)
}

func (r propagation[K, E, S, M]) deliver(t *Task, part *vertexPartition[E, S, M]) error {
	received := mailbag[M]{combine: r.combine}
	for _, messages := range part.Inbox() {
		for _, mail := range messages {
			received.add(mail.Key, mail.Value)
		}
	}
	return r.visitAll(t, part, received.messages, true)
}

// longestProbe is the length of search at which a table counts as full.
const longestProbe = 64

func (r propagation[K, E, S, M]) visitAll(t *Task, part *vertexPartition[E, S, M], visits []Pair[string, M], received bool) error {
	v := &Vertex[K, E, S, M]{keys: keyEncoder[K]{codec: r.keys}, sent: mailbag[M]{combine: r.combine}}
	for _, mail := range visits {
		at, found := findSlot(part.State(), mail.Key, longestProbe)
		if !found {
			part.Replace(doubled(part.State()))
			at, _ = findSlot(part.State(), mail.Key, len(part.State()))
		}
		slot := part.State()[at]
		v.Edges, v.State, v.Visited, v.Message, v.Received = nil, slot.State, slot.Visited, mail.Value, received
		if slot.Edges > 0 {
			v.Edges = part.Static[slot.Edges-1].Value
		}
		if _, err := r.keys.Decode([]byte(mail.Key), &v.Key); err != nil {
			return err
		}
		if err := r.visit(t, v); err != nil {
			return err
		}
		part.Set(at, vertexSlot[S]{true, true, mail.Key, slot.Edges, v.State})
	}
	byPartition := make([]vertexMail[M], t.Tasks())
	for _, mail := range v.sent.messages {
		to := ownerOf(t, mail.Key)
		byPartition[to] = append(byPartition[to], mail)
	}
	for to, messages := range byPartition {
		if len(messages) > 0 {
			part.Send(messages, to)
		}
	}
	return nil
}

func (r propagation[K, E, S, M]) states(_ *Task, part *vertexPartition[E, S, M], emit func(Pair[K, S])) error {
	for _, slot := range part.State() {
		if slot.Visited {
			pair := Pair[K, S]{Value: slot.State}
			if _, err := r.keys.Decode([]byte(slot.Key), &pair.Key); err != nil {
				return err
			}
			emit(pair)
		}
	}
	return nil
}

// ownerOf returns the partition that HashPartition gives an encoded key.
func ownerOf(t *Task, key string) int { return int(xxh3.HashString(key) % uint64(t.Tasks())) }

// findSlot returns the key's slot, or the free one that it would get, if it finds either within so many probes.
func findSlot[S any](table []vertexSlot[S], key string, probes int) (int, bool) {
	home := int(xxh3.HashStringSeed(key, 1) >> 1) // not the hash that chose the partition
	for probe := range probes {
		at := (home + probe) & (len(table) - 1)
		if !table[at].Used || table[at].Key == key {
			return at, true
		}
	}
	return 0, false
}

func doubled[S any](old []vertexSlot[S]) []vertexSlot[S] {
	table := make([]vertexSlot[S], 2*len(old))
	for _, slot := range old {
		if slot.Used {
			at, _ := findSlot(table, slot.Key, len(table))
			table[at] = slot
		}
	}
	return table
}

// mailbag combines messages by key, and keeps the keys in the order of their first messages.
type mailbag[M any] struct {
	messages []Pair[string, M]
	places   map[string]int
	combine  func(a, b M) M
}

func (b *mailbag[M]) add(key string, message M) {
	if i, ok := b.places[key]; ok {
		b.messages[i].Value = b.combine(b.messages[i].Value, message)
		return
	}
	if b.places == nil {
		b.places = map[string]int{}
	}
	b.places[key] = len(b.messages)
	b.messages = append(b.messages, Pair[string, M]{key, message})
}
