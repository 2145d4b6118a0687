package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

// A message's turn orders it, and hidden is when it reappears. Keeping the two
// apart means that setting the clock back cannot hide a waiting message.
type queues struct{ db DB }

func (q queues) Send(ctx context.Context, queue string, body []byte) error {
	const query = "INSERT INTO whorl.messages (queue, turn, hidden, receipt, body) VALUES ($1, whorl.now(), 0, $2, $3)"
	_, err := q.db.Change(ctx, &storage.Partition{Key: queue}, query, queue, token(), body)
	return err
}

func (q queues) Receive(ctx context.Context, queue string, n int, hide time.Duration) ([]storage.Message, error) {
	const (
		visible = "SELECT id FROM whorl.messages WHERE queue = $1 AND hidden <= whorl.now() ORDER BY turn"
		// Without MATERIALIZED, PostgreSQL may run the selection twice and take more than n.
		take = "WITH taken AS MATERIALIZED (" + visible + " LIMIT $2 FOR UPDATE SKIP LOCKED) " +
			"UPDATE whorl.messages SET hidden = whorl.now() + $3, receipt = $4 WHERE id IN (SELECT id FROM taken) RETURNING id, receipt, body"
	)
	// Most polls find nothing, and need not take a write lock.
	ids, err := collect(ctx, q.db, scanValue[int64], visible+" LIMIT 1", queue)
	if len(ids) == 0 {
		return nil, err
	}
	scan := func(row Row, m *storage.Message) error { return row.Scan(&m.ID, &m.Receipt, &m.Body) }
	return collect(ctx, q.db, scan, take, queue, n, int64(hide), token())
}

const held = " WHERE queue = $1 AND id = $2 AND receipt = $3"

func (q queues) Release(ctx context.Context, queue string, m storage.Message) error {
	const query = "UPDATE whorl.messages SET hidden = 0, turn = whorl.now(), receipt = $4" + held
	return checkReceipt(q.db.Change(ctx, &storage.Partition{Key: queue}, query, queue, m.ID, m.Receipt, token()))
}

func (q queues) Delete(ctx context.Context, queue string, m storage.Message) error {
	return checkReceipt(q.db.Change(ctx, nil, "DELETE FROM whorl.messages"+held, queue, m.ID, m.Receipt))
}

func checkReceipt(changed bool, err error) error {
	if err == nil && !changed {
		return fmt.Errorf("message receipt: %w", storage.ErrNotFound)
	}
	return err
}

func (q queues) Length(ctx context.Context, queue string) (int, error) {
	counts, err := collect(ctx, q.db, scanValue[int], "SELECT count(*) FROM whorl.messages WHERE queue = $1", queue)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}
