// Package taskqueue owns the global queues: task messages on map and reduce,
// and tokens on demand. It is part of the engine, and promises no stability.
//
// A message only keeps two workers from starting the same tasks. Its taker
// deletes it at once and lists the tasks in its heartbeat, which is the lease,
// so no message is ever renewed and a lost one is repaired from the tables.
package taskqueue

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
)

// The queues' names.
const (
	Map    = "map"
	Reduce = "reduce"
	Demand = "demand"
)

const (
	// hide covers the moment between receiving a message and deleting or releasing it.
	hide = time.Second
	// parallel is how many requests one call keeps in flight.
	parallel = 32
)

// Run is a message: some tasks of one stage.
type Run struct {
	Job   string   `json:"job"`
	Nonce string   `json:"nonce"`
	Stage int      `json:"stage"`
	Tasks span.Set `json:"tasks"`
	// Sent tells a message of a job that has gone from one of a job that is new.
	Sent time.Time `json:"sent,omitzero"`
}

// Message is one delivery of a run. One that cannot be read holds the zero Run.
type Message struct {
	Run
	delivery storage.Message
}

// Queue is one of the task queues.
type Queue struct {
	Queues storage.Queues
	Name   string
}

// Send enqueues a run as up to lanes messages.
func (q Queue) Send(ctx context.Context, run Run, lanes int) error {
	const mostRanges = 2000 // keeps a message under its limit
	lanes = min(max(lanes, 1, len(run.Tasks)/mostRanges), run.Tasks.Len())
	return async.Each(ctx, lanes, parallel, func(ctx context.Context, i int) error {
		lane := run
		lane.Tasks = run.Tasks.Share(i, lanes)
		body, err := json.Marshal(lane)
		if err != nil {
			return err
		}
		return q.Queues.Send(ctx, q.Name, body)
	})
}

// Receive takes up to n messages, which Settle must then delete or release.
func (q Queue) Receive(ctx context.Context, n int) ([]Message, error) {
	deliveries, err := q.Queues.Receive(ctx, q.Name, n, hide)
	messages := make([]Message, len(deliveries))
	for i, d := range deliveries {
		messages[i].delivery = d
		_ = json.Unmarshal(d.Body, &messages[i].Run) // no job claims the zero Run, so it is deleted
	}
	return messages, err
}

// Settle sends runs, deletes the messages that are used up, and releases others for another worker.
func (q Queue) Settle(ctx context.Context, send []Run, used, others []Message) error {
	return async.Each(ctx, len(send)+len(used)+len(others), parallel, func(ctx context.Context, i int) error {
		switch sent, deleted := len(send), len(send)+len(used); {
		case i < sent:
			return q.Send(ctx, send[i], 1)
		case i < deleted:
			return storage.UnlessMissing(q.Queues.Delete(ctx, q.Name, used[i-sent].delivery))
		default:
			return storage.UnlessMissing(q.Queues.Release(ctx, q.Name, others[i-deleted].delivery))
		}
	})
}

// Sweep removes the messages for which stale is true from the front of the queue.
func (q Queue) Sweep(ctx context.Context, stale func(Run) bool) error {
	for {
		messages, err := q.Receive(ctx, storage.MaxReceive)
		used := slices.DeleteFunc(slices.Clone(messages), func(m Message) bool { return !stale(m.Run) })
		others := slices.DeleteFunc(slices.Clone(messages), func(m Message) bool { return stale(m.Run) })
		if err := errors.Join(err, q.Settle(ctx, nil, used, others)); err != nil || len(messages) < storage.MaxReceive || len(used) == 0 {
			return err
		}
	}
}

// SetDemand brings the number of tokens on the demand queue to n.
func SetDemand(ctx context.Context, queues storage.Queues, n int) error {
	have, err := queues.Length(ctx, Demand)
	if err != nil {
		return err
	}
	for have > n {
		tokens, err := queues.Receive(ctx, Demand, min(have-n, storage.MaxReceive), hide)
		if err != nil {
			return err
		} else if len(tokens) == 0 {
			break
		}
		have -= len(tokens)
		err = async.Each(ctx, len(tokens), parallel, func(ctx context.Context, i int) error {
			return storage.UnlessMissing(queues.Delete(ctx, Demand, tokens[i]))
		})
		if err != nil {
			return err
		}
	}
	if n > 0 && have >= n {
		return EnsureDemand(ctx, queues)
	}
	return async.Each(ctx, n-have, parallel, func(ctx context.Context, _ int) error { return queues.Send(ctx, Demand, token) })
}

var token = []byte("1")

// EnsureDemand leaves at least one token on the demand queue. It looks at one, since the queue's count may be too high.
func EnsureDemand(ctx context.Context, queues storage.Queues) error {
	tokens, err := queues.Receive(ctx, Demand, 1, hide)
	switch {
	case err != nil:
		return err
	case len(tokens) == 0:
		return queues.Send(ctx, Demand, token)
	}
	return storage.UnlessMissing(queues.Release(ctx, Demand, tokens[0]))
}
