package memory

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

type message struct {
	storage.Message
	visible time.Time
}

type queues struct{ *client }

func queueCall(op, queue, key string) Call {
	return Call{Kind: Queue, Op: op, Name: queue, Key: key, Write: op != "Length"}
}

func (q queues) Send(ctx context.Context, queue string, body []byte) error {
	body = bytes.Clone(body)
	return q.call(ctx, queueCall("Send", queue, string(body)), int64(len(body)), func(*load) error {
		copies := 1
		if q.chance(q.opt.Faults.Lose, &q.stats.Injected.Lose) {
			copies = 0
		} else if q.chance(q.opt.Faults.Duplicate, &q.stats.Injected.Duplicate) {
			copies = 2
		}
		for range copies {
			m := storage.Message{ID: q.unique(), Receipt: q.unique(), Body: body}
			q.queues[queue] = append(q.queues[queue], &message{Message: m})
		}
		q.notify(storage.Partition{Key: queue})
		return nil
	})
}

func (q queues) Receive(ctx context.Context, queue string, n int, hide time.Duration) ([]storage.Message, error) {
	return result(ctx, q.client, queueCall("Receive", queue, ""), 0, func(l *load) (got []storage.Message, _ error) {
		now := time.Now()
		var taken []*message
		rest := slices.DeleteFunc(q.queues[queue], func(m *message) bool {
			take := len(taken) < n && !m.visible.After(now)
			if take {
				taken = append(taken, m)
			}
			return take
		})
		for _, m := range taken {
			m.Receipt = q.unique()
			if !q.chance(q.opt.Faults.Redeliver, &q.stats.Injected.Redeliver) {
				m.visible = now.Add(hide)
			}
			got = append(got, storage.Message{ID: m.ID, Receipt: m.Receipt, Body: bytes.Clone(m.Body)})
			l.bytes += int64(len(m.Body))
		}
		// Taken messages go to the back, so that released ones hide no others.
		q.queues[queue], l.rows = append(rest, taken...), len(taken)
		return got, nil
	})
}

func (q queues) Release(ctx context.Context, queue string, m storage.Message) error {
	return q.held(ctx, "Release", queue, m, func(i int) {
		held := q.queues[queue][i]
		held.Receipt, held.visible = q.unique(), time.Time{}
		q.notify(storage.Partition{Key: queue})
	})
}

func (q queues) Delete(ctx context.Context, queue string, m storage.Message) error {
	return q.held(ctx, "Delete", queue, m, func(i int) { q.queues[queue] = slices.Delete(q.queues[queue], i, i+1) })
}

// held calls change with the position of m, if its receipt is still good.
func (q queues) held(ctx context.Context, op, queue string, m storage.Message, change func(int)) error {
	return q.call(ctx, queueCall(op, queue, m.ID), 0, func(*load) error {
		i := slices.IndexFunc(q.queues[queue], func(held *message) bool { return held.ID == m.ID && held.Receipt == m.Receipt })
		if i < 0 {
			return storage.ErrNotFound
		}
		change(i)
		return nil
	})
}

func (q queues) Length(ctx context.Context, queue string) (int, error) {
	return result(ctx, q.client, queueCall("Length", queue, ""), 0, func(*load) (int, error) { return len(q.queues[queue]), nil })
}
